"""HEALPix maps from FITS: flat or multi-order, ring or nested, whole or partial."""

import base64
import io
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import IO, Any

import numpy as np
from astropy.io import fits
from astropy_healpix import HEALPix

from grbray import storage
from grbray.errors import GrbrayError
from grbray.sky.healpix import SkyMap
from grbray.triggers import files
from grbray.triggers.declared import declared_by_keywords

MAX_NSIDE = 4096  # of a flat map
MAX_CELLS = 2**23  # of a map that lists its cells
MAX_MAP_BYTES = 4 * 2**30

_CHUNK_BYTES = 2**24
_PROBABILITIES = ("PROBDENSITY", "PROB", "PROBABILITY")
_EQUATORIAL = ("C", "Q", "ICRS", "FK5", "EQUATORIAL", "CELESTIAL")
_UNSEEN = -1e30  # HEALPix marks an empty pixel with -1.6375e30


@dataclass(frozen=True)
class MapFile:
    sky: SkyMap
    keywords: Mapping[str, Any]


def read_map(location: storage.Location) -> MapFile:
    with storage.open_unpacked(location) as stream:
        return _read(stream)


def decode_map(text: str) -> MapFile:
    try:
        content = base64.b64decode("".join(text.split()), validate=True)
    except ValueError as error:
        raise GrbrayError(f"its sky map is not valid base64: {error}") from None
    with storage.unpacked(io.BytesIO(content)) as stream:
        return _read(stream)


def _read(stream: IO[bytes]) -> MapFile:
    with files.parsing("FITS"):
        headers = files.map_headers(stream)
        if headers is None:
            raise GrbrayError("not a HEALPix map")
        keys = {key: value for header in headers for key, value in header.items() if value is not None}
        frame = str(keys.get("COORDSYS", "C")).upper()
        if frame not in (*_EQUATORIAL, "G", "GALACTIC"):
            raise GrbrayError(f"the map's COORDSYS is {frame}, neither equatorial (C) nor Galactic (G)")
        equinox = declared_by_keywords(keys).frame
        if frame in _EQUATORIAL and re.match(r"B\d|J(?!2000)\d", equinox):
            raise GrbrayError(f"the map is in the equinox {equinox}, not J2000")
        sky = _sky(stream, headers[-1])
        return MapFile(sky if frame in _EQUATORIAL else sky.from_galactic(), keys)


def _sky(stream: IO[bytes], header: fits.Header) -> SkyMap:
    layout = _layout(header)
    names = list(layout.names or ())
    index = next((name for name in ("UNIQ", "PIXEL") if name in names), None)
    named = next((name for name in _PROBABILITIES if name in names), None)
    column = named or next(name for name in names if name != index)
    ordering = str(header.get("ORDERING")).upper()
    count = header["NAXIS2"] * int(np.prod(layout[column].shape))
    if index != "UNIQ" and ordering not in ("RING", "NESTED", "NEST"):
        raise GrbrayError(f"the map's ORDERING is {ordering}, not RING, NESTED or NUNIQ")
    if (
        count > (MAX_CELLS if index else 12 * MAX_NSIDE**2)
        or layout.itemsize * header["NAXIS2"] > MAX_MAP_BYTES
    ):
        raise GrbrayError(
            f"the map exceeds the limit of nside {MAX_NSIDE}, {MAX_CELLS} listed cells or 4 GiB"
        )
    chunks = _chunks(stream, layout, header["NAXIS2"])
    if index == "UNIQ":
        rows = np.concatenate([chunk[[index, column]] for chunk in chunks])
        sky, total = SkyMap.of_cells(rows[index].ravel(), _values(rows[column]), column == "PROBDENSITY")
    else:
        nside = int(header.get("NSIDE", round((count / 12) ** 0.5)))
        if not 0 < nside <= MAX_NSIDE or nside & (nside - 1) or (not index and count != 12 * nside**2):
            raise GrbrayError(f"{count} pixels at NSIDE {nside} are no map of a power of 2 up to {MAX_NSIDE}")
        sky, total = SkyMap.of_pixels(_pixels(chunks, column, index, nside, ordering == "RING"))
    if not named and abs(total - 1) > 0.01:
        raise GrbrayError(
            f"the map has no column PROB, and its column {column} adds up to {total:.4g}, not 1"
        )
    return sky


def _layout(header: fits.Header) -> np.dtype:
    """Astropy would decompress a whole map at once, so its rows are read in chunks by this type."""
    numbers = range(1, header["TFIELDS"] + 1)
    columns = [fits.Column(str(header.get(f"TTYPE{n}", n)).upper(), header[f"TFORM{n}"]) for n in numbers]
    layout = fits.ColDefs(columns).dtype.newbyteorder(">")
    scaled = any(
        header.get(f"TSCAL{n}", 1) != 1 or header.get(f"TZERO{n}", 0) not in (0, 2**63) for n in numbers
    )
    if scaled or layout.itemsize != header["NAXIS1"]:
        raise GrbrayError("a map with scaled or packed columns is not read")
    return layout


def _chunks(stream: IO[bytes], layout: np.dtype, rows: int) -> Iterator[np.ndarray]:
    step = max(_CHUNK_BYTES // layout.itemsize, 1)
    for start in range(0, rows, step):
        size = min(step, rows - start) * layout.itemsize
        if len(content := stream.read(size)) < size:
            raise GrbrayError("the map is cut short")
        yield np.frombuffer(content, layout)


def _values(column: np.ndarray) -> np.ndarray:
    values = column.astype(float).ravel()
    values[values < _UNSEEN] = 0
    if not np.all(np.isfinite(values) & (values >= 0)):
        raise GrbrayError("the map has probabilities that are negative or not numbers")
    return values


def _pixels(
    chunks: Iterator[np.ndarray], column: str, index: str | None, nside: int, ring: bool
) -> np.ndarray:
    """The probability of every pixel, in nested order."""
    pixels, start = np.zeros(12 * nside**2, np.float32), 0
    for chunk in chunks:
        values = _values(chunk[column])
        filled = np.flatnonzero(values > np.finfo(np.float32).tiny)
        places = chunk[index].ravel()[filled].astype(np.int64) if index else start + filled
        if len(places) and not 0 <= places.min() <= places.max() < len(pixels):
            raise GrbrayError(f"the map lists pixels beyond NSIDE {nside}")
        pixels[HEALPix(nside).ring_to_nested(places) if ring else places] = values[filled]
        start += len(values)
    return pixels
