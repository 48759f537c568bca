"""Synthetic archives: EVT and LOG files in the flight formats, with known sources in them."""

import gzip
import io
import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

import numpy as np
from astropy.io import fits

from grbray import storage
from grbray.errors import GrbrayError
from grbray.instruments.agile import paper
from grbray.instruments.agile.response import (
    ENERGY_BAND,
    FIELD_OF_VIEW,
    PHOTON_INDEX,
    Response,
    load_response,
)
from grbray.instruments.agile.selection import ROW_SECONDS
from grbray.maps.conditions import G_ISO_UNIT, WINDOW_SECONDS
from grbray.simulation.spinning import LIVE_FRACTION, spinning_attitude
from grbray.sky.directions import Field, longitude_latitude, unit_vectors
from grbray.sky.pointing import PointingHistory
from grbray.sky.time import DAY, EPOCH_MJD, Instant

MAX_DAYS = 400
MAX_FILE_SECONDS = {"LOG": 3 * DAY, "EVT": 32 * DAY}
MAX_PHOTONS = 10_000_000  # drawn for one source in one file

_SAA_PERIOD, _SAA_SECONDS = 6170.0, 750.0  # one orbit as seen from the turning Earth
_LOST_ATTITUDE_EVERY = 1009  # rows
_REJECTED_RATE, _FLIGHT_REJECTED_RATE = 0.2, 2.9  # events per second
_FLIGHT_RATEMETERS = 84

# The columns of a flight EVT file, in its order.
_EVENT = np.dtype(
    [("TIME", "f8")]
    + [(name, "f4") for name in ("THETA", "PHI", "RA", "DEC", "ENERGY", "ERROR")]
    + [(f"BRNAME0{number}", "S8") for number in (1, 2, 3)]
    + [(f"BRPROB0{number}", "f4") for number in (1, 2, 3)]
    + [("EVSTATUS", "S1"), ("PH_EARTH", "f4"), ("PHASE", "i2"), ("X", "f8"), ("Y", "f8"), ("TIMEBAR", "f8")]
)
_ATTITUDE = ("ATTITUDE_RA_Y", "ATTITUDE_DEC_Y", "EARTH_RA", "EARTH_DEC")
_UNITS = {"TIME": "s", "ENERGY": "MeV", "LIVETIME": "ms"} | dict.fromkeys(
    ("THETA", "PHI", "RA", "DEC", "PH_EARTH", *_ATTITUDE), "deg"
)
# Each value fails one standard cut.
_FAULTS = (("EVSTATUS", b"L"), ("EVSTATUS", b"S"), ("ENERGY", 70), ("ENERGY", 20000), ("PH_EARTH", np.nan))


@dataclass(frozen=True)
class Burst:
    time: float  # AGILE seconds
    ra: float
    dec: float
    flux: float  # ph/cm²/s, constant for `duration` seconds
    duration: float = WINDOW_SECONDS


@dataclass(frozen=True)
class SteadySource:
    ra: float
    dec: float
    flux: float  # ph/cm²/s


def write_archive(
    folder: storage.Location,
    start: float,
    stop: float,
    *,
    bursts: Sequence[Burst] = (),
    steady_sources: Sequence[SteadySource] = (),
    g_iso: float = paper.G_ISO,
    seed: int = 0,
    dispersion: bool = True,
    response: Response | None = None,
    log_seconds: float = DAY,
    evt_seconds: float = 16 * DAY,
    flight_size: bool = False,
    kinds: Sequence[str] = ("LOG", "EVT"),
) -> list[str]:
    """Write files of `kinds` from `start` to `stop`, in AGILE seconds, and return their locations.

    Expected counts are (g_iso * 1e-5 + flux * PSF) * exposure. `flight_size` adds unused LOG columns
    and rejected events until a file is as large as a flight one.
    """
    sources = [*bursts, *(Burst(start, one.ra, one.dec, one.flux, stop - start) for one in steady_sources)]
    response = response or load_response()
    lengths = {"LOG": log_seconds, "EVT": evt_seconds}
    files = {kind: plan_files(folder, kind, start, stop, lengths[kind]) for kind in kinds}
    _require_drawable(sources, g_iso, seed, min(evt_seconds, stop - start), response)
    for kind, spans in files.items():
        for location, (first, last) in spans.items():
            random = np.random.default_rng([seed, round(first), kind == "LOG"])
            if kind == "LOG":
                rows = _log_rows(first, last, random, _FLIGHT_RATEMETERS * flight_size)
                _write_file(location, {"LOG": rows}, first, rows["TIME"][-1])
                continue
            photons = _photons(first, last, sources, g_iso, response, dispersion, random)
            events = np.concatenate([*photons, _rejected_events(first, last, flight_size, random)])
            good_times = np.array([(first, last)], [("START", "f8"), ("STOP", "f8")])
            _write_file(
                location, {"EVENTS": events[np.argsort(events["TIME"])], "STDGTI": good_times}, first, last
            )
    return [location for spans in files.values() for location in spans]


def plan_files(
    folder: storage.Location, kind: str, start: float, stop: float, seconds: float
) -> dict[str, tuple[float, float]]:
    """The span of each file, by its location. Files begin and end on the rows' grid of 0.1 s."""
    if not (start >= 1e8 and start + 1 <= stop <= min(start + MAX_DAYS * DAY, 1e9)):
        raise GrbrayError(
            f"a simulated archive lasts from 1 s to {MAX_DAYS} days, between AGILE times 1e8 and 1e9, "
            f"but this one runs from {start} to {stop}"
        )
    if not 60 <= seconds <= MAX_FILE_SECONDS[kind]:
        raise GrbrayError(
            f"a simulated {kind} file lasts from 60 to {MAX_FILE_SECONDS[kind]:.0f} s, not {seconds}"
        )
    edges = np.unique(np.append(np.arange(start, stop, seconds), stop).round(1)).tolist()
    files = {}
    for span in itertools.pairwise(edges):
        dates = "_".join(f"{datetime.fromisoformat(Instant(edge).utc):%y%m%d%H%M}" for edge in span)
        name = f"ag-{int(span[0])}_SIMULATED.LOG.gz" if kind == "LOG" else f"ag{dates}_SIMULATED_FM.EVT.gz"
        files[storage.join(storage.absolute(folder), kind, name)] = span
    return files


def live_history(start: float, seconds: float, step: float = 1.0) -> PointingHistory:
    """The pointing history of every synthetic archive, sampled every `step` seconds."""
    time = np.arange(start + step / 2, start + seconds, step)
    time = time[~_in_saa(time)]
    return PointingHistory(time, np.full(len(time), LIVE_FRACTION * step), *spinning_attitude(time))


def _require_drawable(
    sources: list[Burst], g_iso: float, seed: int, seconds: float, response: Response
) -> None:
    if seed < 0:
        raise GrbrayError(f"the seed must not be negative, but is {seed}")
    for source in sources:
        if not (math.isfinite(source.time + source.ra) and abs(source.dec) <= 90 and source.duration > 0):
            raise GrbrayError(f"{source} has no valid time, position or duration")
    fluences = [(f"g_iso = {g_iso}", g_iso * G_ISO_UNIT * 4 * np.pi * seconds)]
    fluences += [(str(source), source.flux * min(source.duration, seconds)) for source in sources]
    for label, fluence in fluences:
        if not 0 <= fluence * response.area_dispersed.max() <= MAX_PHOTONS:
            raise GrbrayError(f"{label} must give from 0 to {MAX_PHOTONS:.0e} photons in a file")


def _in_saa(time: np.ndarray) -> np.ndarray:
    # Half a row early, so that rounding cannot put an edge on either side of a row's time.
    return (time + ROW_SECONDS / 2) % _SAA_PERIOD < _SAA_SECONDS


def _log_rows(start: float, stop: float, random: np.random.Generator, ratemeters: int) -> np.ndarray:
    number = np.arange(round(start / ROW_SECONDS), round(stop / ROW_SECONDS))
    time = number / round(1 / ROW_SECONDS)
    flags = ("PHASE", "MODE", "LOG_STATUS", *(f"RATEM_{meter}" for meter in range(ratemeters)))
    layout = [
        ("TIME", "f8"),
        *((name, "f4") for name in ("LIVETIME", *_ATTITUDE)),
        *((name, "i2") for name in flags),
    ]
    rows = np.zeros(len(time), layout)
    rows["TIME"], rows["PHASE"], rows["MODE"] = time, _in_saa(time), 2
    rows["LIVETIME"] = 1000 * LIVE_FRACTION * ROW_SECONDS
    boresight, earth = spinning_attitude(time)
    for name, angle in zip(
        _ATTITUDE, (*longitude_latitude(boresight), *longitude_latitude(earth)), strict=True
    ):
        rows[name] = np.where(number % _LOST_ATTITUDE_EVERY, angle, np.nan)
    for name in flags[3:]:
        rows[name] = random.integers(0, 64, len(time), np.int16)
    return rows


def _photons(
    start: float,
    stop: float,
    sources: list[Burst],
    g_iso: float,
    response: Response,
    dispersion: bool,
    random: np.random.Generator,
) -> Iterator[np.ndarray]:
    """Events of the background and of each source: drawn for the largest area, then thinned."""
    largest = response.area(np.arange(FIELD_OF_VIEW), dispersion).max()

    def arrivals(flux: float, first: float, last: float) -> np.ndarray:
        seconds = max(last - first, 0)
        return first + seconds * random.random(random.poisson(flux * largest * LIVE_FRACTION * seconds))

    def detected(time: np.ndarray, directions: np.ndarray) -> np.ndarray:
        events = _events(time, directions, random)
        # Those beyond the field of view, near the Earth or in the SAA stay, for the reader to cut.
        area = response.area(events["THETA"], dispersion) * (events["THETA"] < FIELD_OF_VIEW + 10)
        return events[random.random(len(time)) * largest < area]

    time = arrivals(g_iso * G_ISO_UNIT * 4 * np.pi, start, stop)
    yield detected(time, _isotropic(len(time), random))
    for source in sources:
        time = arrivals(source.flux, max(start, source.time), min(stop, source.time + source.duration))
        offsets = response.containment_radius(random.random(len(time)))
        scattered = unit_vectors(random.uniform(0, 360, len(time)), 90 - offsets)
        yield detected(time, scattered @ Field.from_equatorial(source.ra, source.dec).equatorial_axes)


def _rejected_events(start: float, stop: float, flight_size: bool, random: np.random.Generator) -> np.ndarray:
    count = random.poisson((_FLIGHT_REJECTED_RATE if flight_size else _REJECTED_RATE) * (stop - start))
    events = _events(random.uniform(start, stop, count), _isotropic(count, random), random)
    fault = random.integers(len(_FAULTS), size=count)
    for number, (name, value) in enumerate(_FAULTS):
        events[name][fault == number] = value
    for name in ("ERROR", "BRPROB01", "BRPROB02", "X") if flight_size else ():
        events[name] = random.random(count, np.float32)
    return events


def _isotropic(count: int, random: np.random.Generator) -> np.ndarray:
    return unit_vectors(random.uniform(0, 360, count), np.degrees(np.arcsin(random.uniform(-1, 1, count))))


def _events(time: np.ndarray, directions: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Class G events in the energy band, whose angles follow from the attitude of their LOG row."""
    events = np.zeros(len(time), _EVENT)
    row_time = np.floor(time / ROW_SECONDS) * ROW_SECONDS
    for name, axis in zip(("THETA", "PH_EARTH"), spinning_attitude(row_time), strict=True):
        events[name] = np.degrees(np.arccos(np.clip(np.vecdot(directions, axis), -1, 1)))
    events["TIME"], events["PHASE"], events["EVSTATUS"] = time, _in_saa(row_time), b"G"
    events["RA"], events["DEC"] = longitude_latitude(directions)
    events["PHI"] = random.uniform(-180, 180, len(time))
    power = 1 - PHOTON_INDEX
    events["ENERGY"] = random.uniform(ENERGY_BAND[1] ** power, ENERGY_BAND[0] ** power, len(time)) ** (
        1 / power
    )
    return events


def _write_file(location: str, tables: dict[str, np.ndarray], start: float, stop: float) -> None:
    keywords = {"TELESCOP": "AGILE", "INSTRUME": "GRID", "DATAMODE": "SIMULATED", "CREATOR": "grbray"}
    timing = {"TSTART": start, "TSTOP": stop, "TIMESYS": "TT", "TIMEUNIT": "s", "MJDREFI": EPOCH_MJD}
    hdus = fits.HDUList(
        [fits.PrimaryHDU(), *(fits.BinTableHDU(rows, name=name) for name, rows in tables.items())]
    )
    for hdu in hdus:
        hdu.header.update(keywords | timing | {"MJDREFF": 67.184 / DAY})
        hdu.header.add_comment("SIMULATED data, not an observation.")
    for column in hdus[1].columns:
        column.unit = _UNITS.get(column.name)
    buffer = io.BytesIO()
    hdus.writeto(buffer)
    storage.write_bytes(location, gzip.compress(buffer.getbuffer(), compresslevel=1, mtime=0))
