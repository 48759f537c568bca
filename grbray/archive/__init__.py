"""AGILE's own files: events, logs and sky maps."""
