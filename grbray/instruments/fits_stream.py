"""FITS tables read front to back, so that a large gzipped file never has to fit in memory."""

import gzip
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from grbray import storage
from grbray.errors import GrbrayError
from grbray.instruments.columns import Columns, concatenated
from grbray.sky.intervals import Interval

if TYPE_CHECKING:
    from astropy.io.fits import Header

MAX_ROWS = 20_000_000  # five times a flight EVT file, or 23 days of LOG
MAX_ROW_BYTES = 100_000
_MAX_HEADER_BLOCKS = 500
_MAX_RESPONSE_BYTES = 2**24
_BLOCK, _CARD = 2880, 80
_CHUNK_BYTES = 2**20


class DamagedFile(GrbrayError):
    """An archive file that is corrupt, truncated, gone, or not what its name says."""

    def __init__(self, location: str, cause: str) -> None:
        super().__init__(location, cause)
        self.location, self.cause = location, cause

    def __str__(self) -> str:
        return f"cannot use {self.location}: {self.cause}"


class FitsStream:
    def __init__(self, stream: Any) -> None:
        self._stream = stream

    def header(self) -> "Header | None":
        """The next header, or None if the file ends here."""
        from astropy.io.fits import Header

        blocks = [self._stream.read(_BLOCK)]
        if not blocks[0]:
            return None
        if not blocks[0].startswith((b"SIMPLE  =", b"XTENSION=")):
            raise ValueError("it is not a FITS file")
        while not any(blocks[-1].startswith(b"END     ", card) for card in range(0, _BLOCK, _CARD)):
            if len(blocks) == _MAX_HEADER_BLOCKS:
                raise ValueError("a header has no end")
            blocks.append(self._read(_BLOCK))
        return Header.fromstring(b"".join(blocks))

    def chunks(self, header: "Header", names: Sequence[str]) -> Iterator[Columns]:
        """The named columns of the table that follows `header`, in at least one chunk."""
        rows, width = header["NAXIS2"], header["NAXIS1"]
        if not (0 <= rows <= MAX_ROWS and 0 < width <= MAX_ROW_BYTES):
            raise ValueError(
                f"it has {rows} rows of {width} bytes, and the limit is {MAX_ROWS} of {MAX_ROW_BYTES}"
            )
        layout, scaling = _row_layout(header, names)
        step = _CHUNK_BYTES // width
        for first in range(0, max(rows, 1), step):
            table = np.frombuffer(self._read(min(step, rows - first) * width), layout)
            chunk = {name: table[name].astype(layout[name].newbyteorder("=")) for name in names}
            yield chunk | {name: chunk[name] * scale + zero for name, (scale, zero) in scaling.items()}
        heap = header.get("PCOUNT", 0)
        self._stream.seek(heap + -(rows * width + heap) % _BLOCK, 1)

    def good_times(self) -> np.ndarray | None:
        """The rows of start and stop in the next GTI extension, if one follows."""
        while header := self.header():
            if "GTI" in str(header.get("EXTNAME")).upper():
                table = concatenated(self.chunks(header, ("START", "STOP")))
                return np.column_stack([table["START"], table["STOP"]])
            self.skip(header)
        return None

    def skip(self, header: "Header") -> None:
        """Pass over the data that follow `header`."""
        if header.data_size_padded < 0:
            raise ValueError("an extension has a negative size")
        self._stream.seek(header.data_size_padded, 1)

    def rest(self, limit: int) -> bytes:
        """All that is left, if it is no more than `limit` bytes."""
        content = self._stream.read(limit + 1)
        if len(content) > limit:
            raise ValueError(f"it is larger than the limit of {limit >> 20} MiB")
        return bytes(content)

    def finish(self) -> None:
        """Read to the end, where gzip checks its checksum."""
        while self._stream.read(_CHUNK_BYTES):
            pass

    def _read(self, size: int) -> bytes:
        content = self._stream.read(size)
        if len(content) < size:
            raise EOFError
        return bytes(content)


@contextmanager
def open_fits(location: str, read_ahead: int) -> Iterator[FitsStream]:
    """Faults of the content raise DamagedFile, and faults of the storage, which may pass, StorageError."""
    from astropy.io.fits import VerifyError

    system = storage.filesystem(location)
    with storage.naming_failures("read", location), system.open(location, block_size=read_ahead) as raw:
        try:
            yield FitsStream(storage.content_of(raw))
        except EOFError as error:
            raise DamagedFile(location, "it is truncated") from error
        except (gzip.BadGzipFile, zlib.error, VerifyError, KeyError, TypeError, ValueError) as error:
            raise DamagedFile(location, str(error).strip('"')) from error


def read_response_file(location: str) -> bytes:
    """Whole, and unpacked."""
    with open_fits(location, read_ahead=_MAX_RESPONSE_BYTES) as stream:
        return stream.rest(_MAX_RESPONSE_BYTES)


def stated_span(keywords: dict[str, Any]) -> Interval:
    """On the file's own clock."""
    start, stop = keywords.get("TSTART"), keywords.get("TSTOP")
    if start is None or stop is None or not -np.inf < float(start) <= float(stop) < np.inf:
        raise ValueError(f"its TSTART and TSTOP, {start} and {stop}, are not a span of time")
    return float(start), float(stop)


@lru_cache(maxsize=8192)
def creation_date(location: str, revision: str) -> str:
    """The later ISO `DATE` of the first two headers, or "". A new `revision` has them read again."""
    dates = []
    with suppress(DamagedFile), open_fits(location, read_ahead=2**16) as stream:
        dates = [str(header.get("DATE")) for header in (stream.header(), stream.header()) if header]
    return max((date for date in dates if date[:4].isdigit()), default="")


def is_marked_simulated(location: str) -> bool:
    """Whether a comment in the first header says so, as in the files of grbray's generator."""
    with open_fits(location, read_ahead=2**16) as stream:
        header = stream.header()
        return header is not None and "SIMULATED" in str(header.get("COMMENT"))


def _row_layout(header: "Header", names: Sequence[str]) -> tuple[np.dtype, dict[str, tuple[float, float]]]:
    """The dtype that picks `names` out of a row, and the scale and zero of the columns that have them."""
    from astropy.io.fits import Column

    fields, scaling, offset = {}, {}, 0
    for number in range(1, header["TFIELDS"] + 1):
        name = str(header.get(f"TTYPE{number}")).strip().upper()
        form = str(header[f"TFORM{number}"]).strip()
        dtype = np.dtype("u4") if form == "32X" else Column("field", form).dtype  # bits as one number
        if name in names and not dtype.shape:
            fields[name] = (dtype.newbyteorder(">"), offset)
            scale, zero = header.get(f"TSCAL{number}", 1), header.get(f"TZERO{number}", 0)
            if (scale, zero) != (1, 0):
                scaling[name] = (float(scale), float(zero))
        offset += dtype.itemsize
    if missing := [name for name in names if name not in fields]:
        raise ValueError(f"it has no column {', '.join(missing)}")
    if offset != header["NAXIS1"]:
        raise ValueError("its columns do not add up to the width of a row")
    formats, offsets = zip(*fields.values(), strict=True)
    return np.dtype(
        {"names": list(fields), "formats": formats, "offsets": offsets, "itemsize": offset}
    ), scaling
