"""Catalogues and notices, merged into one row per burst."""
