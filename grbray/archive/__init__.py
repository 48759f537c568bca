"""An instrument's files, found and read by time."""

from grbray.archive.reader import Archive
from grbray.instruments.fits_stream import DamagedFile

__all__ = ["Archive", "DamagedFile"]
