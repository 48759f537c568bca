"""Detectors and statistics: array functions with no Ray and no files."""
