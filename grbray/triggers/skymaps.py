"""HEALPix localisations as triggers: from FITS files, and from inside JSON alerts."""

import re
from collections.abc import Mapping
from pathlib import PurePath
from typing import Any

from grbray import storage
from grbray.errors import GrbrayError
from grbray.sky.directions import longitude_latitude
from grbray.sky.healpix import SkyMap
from grbray.sky.time import CLOCKS, DAY, SCALES, Instant
from grbray.triggers import files
from grbray.triggers.cells import last_digit, number
from grbray.triggers.declared import declared_by_keywords
from grbray.triggers.healpix_files import decode_map, read_map
from grbray.triggers.missions import FINAL, Instrument
from grbray.triggers.notices import Notice, Precedence, time_of_issue
from grbray.triggers.sighting import GBM, LVK, OTHER_MAP, WITH_SYSTEMATIC, Position
from grbray.triggers.table_times import Reading

CONTAINMENT = 0.9  # of the area for which a map's radius stands
_MAP_STAGE = FINAL + 1  # GBM's map follows its final position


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
        return decode_map(encoded).sky


def encoded_map(alert: dict[str, Any]) -> str:
    event = alert.get("event")
    return str(alert.get("healpix_file") or (isinstance(event, dict) and event.get("skymap")) or "")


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
    if instrument.name == GBM and isinstance(keys.get("TRIGTIME"), int | float):
        trigger = str(int(keys["TRIGTIME"]))
    elif not keys.get("OBJECT") or (instrument.mission == LVK and not re.match(r"\w*\d{5}", name)):
        trigger = position.skymap  # many files are called bayestar.fits
    precedence = Precedence(_MAP_STAGE * (instrument.name == GBM), 0, time_of_issue(keys.get("DATE")), True)
    notice = Notice(source, instrument, trigger, "alert", precedence, title=name)
    return notice.completed(lambda: (*(Reading(time) if time else _time(keys, instrument)), position))


def _time(keys: Mapping[str, Any], instrument: Instrument) -> Reading:
    declared = declared_by_keywords(keys)
    scale = declared.scale or "UTC"
    if scale not in SCALES:
        raise GrbrayError(f"cannot use what the map declares, {scale}: give --time")
    # In GBM's maps, DATE-OBS is the start of the data, minutes before the trigger.
    clock = declared.clock or (CLOCKS["MET"] if instrument.name == GBM else None)
    if "TRIGTIME" in keys and clock:
        return Reading(Instant.from_count(number(keys["TRIGTIME"], "TRIGTIME"), clock))
    times = []
    if ":" in (written := f"{keys.get('DATE-OBS', '')} {keys.get('TIME-OBS', '')}".strip()):
        has_seconds = re.search(r"\d:\d\d:\d", written)
        times.append(Reading(Instant.from_calendar(written, scale), 0.0 if has_seconds else 60.0))
    if not (mjd := number(keys.get("MJD-OBS", 0), "MJD-OBS")).is_integer():
        times.append(Reading.rounded(Instant.from_count(mjd, CLOCKS["MJD"].on(scale)), last_digit(mjd) * DAY))
    if not times:
        raise GrbrayError("the map has no time in DATE-OBS: give it with --time")
    first, last = times[0], times[-1]
    if abs(first.earliest.agile - last.earliest.agile) > 10 + first.uncertainty + last.uncertainty:
        raise GrbrayError(f"DATE-OBS gives {first.earliest}, but MJD-OBS gives {last.earliest}: give --time")
    return min(times, key=lambda reading: reading.uncertainty)
