"""HEALPix localisations as triggers: from FITS files, and from inside JSON alerts."""

import base64
import binascii
import io
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import PurePath
from typing import IO, Any

import numpy as np
from astropy.io import fits
from astropy_healpix import HEALPix

from grbray import storage
from grbray.errors import GrbrayError
from grbray.sky.directions import longitude_latitude
from grbray.sky.healpix import SkyMap
from grbray.sky.time import CLOCKS, SCALES, Instant
from grbray.triggers import files
from grbray.triggers.cells import number
from grbray.triggers.declared import declared_by_keywords
from grbray.triggers.missions import FINAL, Instrument
from grbray.triggers.notices import Notice, time_of_issue
from grbray.triggers.sighting import GBM, LVK, OTHER_MAP, WITH_SYSTEMATIC, Position

CONTAINMENT = 0.9  # of the area for which a map's radius stands
MAX_NSIDE = 4096  # of a flat map
MAX_CELLS = 2**23  # of a map that lists its cells
MAX_MAP_BYTES = 4 * 2**30

_CHUNK_BYTES = 2**24
_PROBABILITIES = ("PROBDENSITY", "PROB", "PROBABILITY")
_EQUATORIAL = ("C", "Q", "ICRS", "FK5", "EQUATORIAL", "CELESTIAL")
_UNSEEN = -1e30  # HEALPix marks an empty pixel with -1.6375e30
_MAP_STAGE = FINAL + 1  # GBM's map follows its final position


@dataclass(frozen=True)
class MapFile:
    sky: SkyMap
    keywords: Mapping[str, Any]


def load_skymap(address: str) -> SkyMap:
    """The map of a trigger, from its `skymap` column: a file, with `#N` for the Nth of several alerts."""
    place = re.fullmatch(r"(.*)#(\d+)", address)
    location, index = (place[1], int(place[2]) - 1) if place and not storage.exists(address) else (address, 0)
    with files.naming(location):
        content = files.load(location)
        if isinstance(content, files.HealpixFile):
            return read_map(location).sky
        alerts = content[index : index + 1] if isinstance(content, list) else []
        if not (alerts and isinstance(alerts[0], dict) and (encoded := encoded_map(alerts[0]))):
            raise GrbrayError("holds no sky map")
        return decoded(encoded).sky


def read_map(location: storage.Location) -> MapFile:
    with files.opened(location) as stream:
        return _read(stream)


def encoded_map(alert: dict[str, Any]) -> str:
    event = alert.get("event")
    return str(alert.get("healpix_file") or (isinstance(event, dict) and event.get("skymap")) or "")


def decoded(text: str) -> MapFile:
    try:
        content = base64.b64decode("".join(text.split()), validate=True)
    except (binascii.Error, ValueError) as error:
        raise GrbrayError(f"its sky map is not valid base64: {error}") from None
    with files.unpacked(io.BytesIO(content)) as stream:
        return _read(stream)


def position_of(sky: SkyMap, instrument: Instrument, address: str) -> Position:
    ra, dec = (round(float(angle), 6) for angle in longitude_latitude(sky.best_direction))
    # GBM's maps are convolved with its systematic error.
    source = instrument.name + WITH_SYSTEMATIC * (instrument.name == GBM) or OTHER_MAP
    return Position(ra, dec, round(sky.equal_radius(CONTAINMENT), 6), CONTAINMENT, source, skymap=address)


def from_map(location: storage.Location, source: str, time: Instant | None = None) -> Notice:
    """A map is the latest word on its trigger, like a notice. `time` overrules its own."""
    found = read_map(location)
    keys = found.keywords
    sender = f"{keys.get('TELESCOP', '')} {keys.get('ORIGIN', '')}"
    instrument = Instrument.named(
        sender, str(keys.get("INSTRUME", "")), fallback=str(keys.get("TELESCOP", ""))
    )
    name = str(
        keys.get("OBJECT") or re.sub(r"(?i)(\.multiorder)?\.fits?(\.gz)?(,\d+)?$", "", PurePath(source).name)
    )
    position, trigger = position_of(found.sky, instrument, storage.absolute(location)), name
    if instrument.name == GBM and isinstance(keys.get("TRIGTIME"), float):
        trigger = str(int(keys["TRIGTIME"]))
    elif not keys.get("OBJECT") or (instrument.mission == LVK and not re.match(r"\w*\d{5}", name)):
        trigger = position.skymap  # many files are called bayestar.fits
    sequence = (_MAP_STAGE * (instrument.name == GBM), 0, time_of_issue(keys.get("DATE")), True)
    notice = Notice(source, instrument, trigger, "alert", sequence, title=name)
    return notice.completed(lambda: (time or _time(keys), 0.0, position))


def _time(keys: Mapping[str, Any]) -> Instant:
    declared = declared_by_keywords(keys)
    scale = declared.scale or "UTC"
    if scale not in SCALES:
        raise GrbrayError(f"cannot use what the map declares, {scale}: give --time")
    # In GBM's maps, DATE-OBS is the start of the data, minutes before the trigger.
    if "TRIGTIME" in keys and declared.clock:
        return Instant.from_count(number(keys["TRIGTIME"], "TRIGTIME"), declared.clock)
    times = []
    if ":" in (written := f"{keys.get('DATE-OBS', '')} {keys.get('TIME-OBS', '')}".strip()):
        times.append(Instant.from_calendar(written, scale))
    if not number(keys.get("MJD-OBS", 0), "MJD-OBS").is_integer():
        times.append(Instant.from_count(keys["MJD-OBS"], CLOCKS["MJD"].on(scale)))
    if not times:
        raise GrbrayError("the map has no time in DATE-OBS: give it with --time")
    if abs(times[0].agile - times[-1].agile) > 10:
        raise GrbrayError(f"DATE-OBS gives {times[0]}, but MJD-OBS gives {times[-1]}: give --time")
    return times[0]


def _read(stream: IO[bytes]) -> MapFile:
    def read() -> MapFile:
        headers = files.map_headers(stream)
        if headers is None:
            raise GrbrayError("not a HEALPix map")
        keys = {key: value for header in headers for key, value in header.items() if value is not None}
        frame = str(keys.get("COORDSYS", "C")).upper()
        if frame not in (*_EQUATORIAL, "G", "GALACTIC"):
            raise GrbrayError(f"the map's COORDSYS is {frame}, neither equatorial (C) nor Galactic (G)")
        sky = _sky(stream, headers[-1])
        return MapFile(sky if frame in _EQUATORIAL else sky.from_galactic(), keys)

    return files.parsed("FITS", read)


def _sky(stream: IO[bytes], header: fits.Header) -> SkyMap:
    layout = _layout(header)
    names = list(layout.names or ())
    index = next((name for name in ("UNIQ", "PIXEL") if name in names), None)
    named = next((name for name in _PROBABILITIES if name in names), None)
    column = named or next(name for name in names if name != index)
    ordering, count = (
        str(header.get("ORDERING")).upper(),
        header["NAXIS2"] * int(np.prod(layout[column].shape)),
    )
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
