"""The rows of simulated EVT and LOG files, in the flight formats."""

import gzip
import io

import numpy as np
from astropy.io import fits

from grbray import storage
from grbray.instruments.agile.response import ENERGY_BAND, PHOTON_INDEX
from grbray.instruments.agile.selection import ATTITUDE, ROW_SECONDS
from grbray.simulation.sources import power_law_quantile
from grbray.simulation.spinning import LIVE_FRACTION, in_saa, spinning_attitude
from grbray.sky.directions import angles_between, longitude_latitude, unit_vectors
from grbray.sky.events import Events
from grbray.sky.time import DAY, EPOCH_MJD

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
_UNITS = {"TIME": "s", "ENERGY": "MeV", "LIVETIME": "ms"} | dict.fromkeys(
    ("THETA", "PHI", "RA", "DEC", "PH_EARTH", *ATTITUDE), "deg"
)
# Each value fails one standard cut.
_FAULTS = (("EVSTATUS", b"L"), ("EVSTATUS", b"S"), ("ENERGY", 70), ("ENERGY", 20000), ("PH_EARTH", np.nan))


def write_log(
    location: str, start: float, stop: float, flight_size: bool, random: np.random.Generator
) -> None:
    rows = _log_rows(start, stop, random, _FLIGHT_RATEMETERS * flight_size)
    _write_file(location, {"LOG": rows}, start, rows["TIME"][-1])


def write_evt(
    location: str, start: float, stop: float, photons: Events, flight_size: bool, random: np.random.Generator
) -> None:
    """No data are lost: the good time is the whole file, and rejected events fill every silence."""
    rows = np.concatenate(
        [
            _event_rows(photons.time, photons.directions, photons.energy, random),
            _rejected_events(start, stop, flight_size, random),
        ]
    )
    good_times = np.array([(start, stop)], [("START", "f8"), ("STOP", "f8")])
    _write_file(location, {"EVENTS": rows[np.argsort(rows["TIME"])], "STDGTI": good_times}, start, stop)


def _log_rows(start: float, stop: float, random: np.random.Generator, ratemeters: int) -> np.ndarray:
    number = np.arange(round(start / ROW_SECONDS), round(stop / ROW_SECONDS))
    time = number / round(1 / ROW_SECONDS)
    flags = ("PHASE", "MODE", "LOG_STATUS", *(f"RATEM_{meter}" for meter in range(ratemeters)))
    layout = [
        ("TIME", "f8"),
        *((name, "f4") for name in ("LIVETIME", *ATTITUDE)),
        *((name, "i2") for name in flags),
    ]
    rows = np.zeros(len(time), layout)
    rows["TIME"], rows["PHASE"], rows["MODE"] = time, in_saa(time), 2
    rows["LIVETIME"] = 1000 * LIVE_FRACTION * ROW_SECONDS
    boresight, earth = spinning_attitude(time)
    for name, angle in zip(
        ATTITUDE, (*longitude_latitude(boresight), *longitude_latitude(earth)), strict=True
    ):
        rows[name] = np.where(number % _LOST_ATTITUDE_EVERY, angle, np.nan)
    for name in flags[3:]:
        rows[name] = random.integers(0, 64, len(time), np.int16)
    return rows


def _rejected_events(start: float, stop: float, flight_size: bool, random: np.random.Generator) -> np.ndarray:
    count = random.poisson((_FLIGHT_REJECTED_RATE if flight_size else _REJECTED_RATE) * (stop - start))
    directions = unit_vectors(
        random.uniform(0, 360, count), np.degrees(np.arcsin(random.uniform(-1, 1, count)))
    )
    energy = power_law_quantile(*ENERGY_BAND, -PHOTON_INDEX, random.random(count))
    events = _event_rows(random.uniform(start, stop, count), directions, energy, random)
    fault = random.integers(len(_FAULTS), size=count)
    for number, (name, value) in enumerate(_FAULTS):
        events[name][fault == number] = value
    for name in ("ERROR", "BRPROB01", "BRPROB02", "X") if flight_size else ():
        events[name] = random.random(count, np.float32)
    return events


def _event_rows(
    time: np.ndarray, directions: np.ndarray, energy: np.ndarray, random: np.random.Generator
) -> np.ndarray:
    """Class G events, whose angles follow from the attitude of their LOG row."""
    events = np.zeros(len(time), _EVENT)
    row_time = np.floor(time / ROW_SECONDS) * ROW_SECONDS
    for name, axis in zip(("THETA", "PH_EARTH"), spinning_attitude(row_time), strict=True):
        events[name] = angles_between(directions, axis)
    events["TIME"], events["PHASE"], events["EVSTATUS"] = time, in_saa(row_time), b"G"
    events["RA"], events["DEC"] = longitude_latitude(directions)
    events["PHI"], events["ENERGY"] = random.uniform(-180, 180, len(time)), energy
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
