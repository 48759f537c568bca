"""Synthetic LAT archives: photon and spacecraft files laid out like the weekly ones."""

import io
import itertools
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from astropy.io import fits

from grbray import storage
from grbray.errors import GrbrayError
from grbray.instruments.lat.cuts import ENERGY_BAND, MAX_OFF_AXIS
from grbray.instruments.lat.headers import EPOCH_MJD
from grbray.instruments.lat.rows import ATTITUDE
from grbray.instruments.observation import Observation, Selection
from grbray.instruments.response import FADE
from grbray.simulation.background import Background
from grbray.simulation.lat import BACKGROUND, empty_observation, lat_events
from grbray.simulation.lat_survey import survey_attitude, survey_pointing
from grbray.simulation.sky import Sky
from grbray.simulation.sources import Burst, SteadySource
from grbray.sky.directions import angles_between, equatorial_to_galactic, longitude_latitude
from grbray.sky.events import Events
from grbray.sky.intervals import Interval
from grbray.sky.time import DAY, agile_to_fermi_met

MAX_DAYS = 400
FILE_SECONDS = 7 * DAY
_DRAWN_SECONDS = DAY / 2  # at a time, which bounds the memory
_ATTITUDE_STEP = 5.0  # seconds; finer than the file's rows, so that the reader has to interpolate
_SOURCE_AND_WIDER_CLASSES = 255
_CUTS = (
    ("TIME", "TABLE"),
    ("BIT_MASK(EVENT_CLASS,128,P8R3)", "1:1"),
    ("ENERGY", "{:g}:{:g}".format(*ENERGY_BAND)),
)


def write_archive(
    folder: storage.Location,
    start: float,
    stop: float,
    *,
    bursts: Sequence[Burst] = (),
    steady_sources: Sequence[SteadySource] = (),
    background: Background = BACKGROUND,
    seed: int = 0,
) -> list[str]:
    """Write the files from `start` to `stop`, in AGILE seconds, and return their locations."""
    files, sky = plan_files(folder, start, stop), Sky(background, bursts, steady_sources)
    if seed < 0:
        raise GrbrayError(f"the seed must not be negative, but is {seed}")
    for piece in _pieces(start, stop, _DRAWN_SECONDS):
        sky.require_drawable(_uncut(*piece, step=DAY))
    for (photons, spacecraft), span in files.items():
        drawn = [
            lat_events(_uncut(*piece), sky, np.random.default_rng([seed, round(piece[0])]))
            for piece in _pieces(*span, _DRAWN_SECONDS)
        ]
        good = np.reshape(agile_to_fermi_met(survey_pointing(*span).good_times), (-1, 2))
        good_times = _table("GTI", {"START": ("D", good[:, 0]), "STOP": ("D", good[:, 1])})
        _write(photons, [_events_table(sum(drawn[1:], drawn[0])), good_times], span)
        _write(spacecraft, [_spacecraft_table(span)], span)
    return [location for pair in files for location in pair]


def plan_files(folder: storage.Location, start: float, stop: float) -> dict[tuple[str, ...], Interval]:
    """The span of each photon file and its spacecraft file, by their locations."""
    if not (start >= 1e8 and start + 1 <= stop <= min(start + MAX_DAYS * DAY, 1e9)):
        raise GrbrayError(
            f"a simulated LAT archive lasts from 1 s to {MAX_DAYS} days, between AGILE times 1e8 and 1e9, "
            f"but this one runs from {start} to {stop}"
        )

    def location(kind: str, first: float) -> str:
        name = f"lat_{kind}_{agile_to_fermi_met(first):.0f}_SIMULATED.fits"
        return storage.join(storage.absolute(folder), kind, name)

    return {
        (location("photon", span[0]), location("spacecraft", span[0])): span
        for span in _pieces(start, stop, FILE_SECONDS)
    }


def _pieces(start: float, stop: float, seconds: float) -> list[Interval]:
    return list(itertools.pairwise([*np.arange(start, stop, seconds).tolist(), stop]))


def _uncut(start: float, stop: float, step: float = _ATTITUDE_STEP) -> Observation:
    """Events from the limb and beyond the field of view stay, for the reader to cut."""
    observation = empty_observation(survey_pointing(start, stop, step), (start, stop))
    return replace(observation, selection=Selection(MAX_OFF_AXIS + FADE, 0.0))


def _events_table(events: Events) -> fits.BinTableHDU:
    boresight, earth = survey_attitude(events.time)
    galactic = events.directions @ equatorial_to_galactic().T
    position = (*longitude_latitude(events.directions), *longitude_latitude(galactic))
    columns = {
        "ENERGY": ("E", events.energy),
        **{name: ("E", angle) for name, angle in zip(("RA", "DEC", "L", "B"), position, strict=True)},
        "THETA": ("E", angles_between(events.directions, boresight)),
        "ZENITH_ANGLE": ("E", angles_between(events.directions, -earth)),
        "TIME": ("D", agile_to_fermi_met(events.time)),
        "EVENT_CLASS": ("32X", _bits(np.full(len(events), _SOURCE_AND_WIDER_CLASSES))),
        "EVENT_TYPE": ("32X", _bits(1 << events.event_type)),
        "CONVERSION_TYPE": ("I", events.event_type),
    }
    table = _table("EVENTS", columns)
    table.header.update(PASS_VER="P8R3", NDSKEYS=len(_CUTS), DSREF1=":GTI")
    for number, (kind, value) in enumerate(_CUTS, 1):
        table.header.update({f"DSTYP{number}": kind, f"DSVAL{number}": value})
    return table


def _bits(numbers: np.ndarray) -> np.ndarray:
    return np.unpackbits(numbers.astype(">u4").view(np.uint8)).reshape(-1, 32).view(bool)


def _spacecraft_table(span: Interval) -> fits.BinTableHDU:
    rows = survey_pointing(*span)
    boresight, earth = survey_attitude(rows.start)
    names = (name for pair in ATTITUDE.values() for name in pair)
    angles = (*longitude_latitude(boresight), *longitude_latitude(-earth))
    columns = {
        "START": ("D", agile_to_fermi_met(rows.start)),
        "STOP": ("D", agile_to_fermi_met(rows.stop)),
        **{name: ("E", angle) for name, angle in zip(names, angles, strict=True)},
        "LAT_CONFIG": ("B", np.ones(len(rows.start))),
        "DATA_QUAL": ("I", np.ones(len(rows.start))),
        "LIVETIME": ("D", rows.livetime),
    }
    return _table("SC_DATA", columns)


def _table(name: str, columns: dict[str, tuple[str, np.ndarray]]) -> fits.BinTableHDU:
    described = [fits.Column(column, form, array=values) for column, (form, values) in columns.items()]
    return fits.BinTableHDU.from_columns(described, name=name)


def _write(location: str, tables: list[fits.BinTableHDU], span: Interval) -> None:
    start, stop = agile_to_fermi_met(span).tolist()
    hdus = fits.HDUList([fits.PrimaryHDU(), *tables])
    for hdu in hdus:
        hdu.header.update(TELESCOP="GLAST", INSTRUME="LAT", CREATOR="grbray", TSTART=start, TSTOP=stop)
        hdu.header.update(TIMESYS="TT", TIMEUNIT="s", MJDREFI=EPOCH_MJD, MJDREFF=64.184 / DAY)
        hdu.header.add_comment("SIMULATED data, not an observation.")
    buffer = io.BytesIO()
    hdus.writeto(buffer)
    storage.write_bytes(location, buffer.getvalue())
