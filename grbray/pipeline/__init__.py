"""The stages and their storage. The only package that imports Ray."""
