"""AGILE's own files: events, logs and sky maps."""

from grbray.archive.fits_stream import DamagedFile
from grbray.archive.reader import Archive

__all__ = ["Archive", "DamagedFile"]
