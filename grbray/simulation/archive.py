"""Synthetic archives: EVT and LOG files in the flight formats, with known sources in them."""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

import numpy as np

from grbray import storage
from grbray.errors import GrbrayError
from grbray.instruments.agile import paper
from grbray.instruments.agile.response import FIELD_OF_VIEW, Response
from grbray.instruments.observation import Observation, Selection
from grbray.instruments.response import FADE
from grbray.simulation.agile import agile_sky, empty_observation
from grbray.simulation.agile_files import write_evt, write_log
from grbray.simulation.sources import Burst, SteadySource
from grbray.simulation.spinning import spinning_pointing
from grbray.sky.time import DAY, Instant

__all__ = ["Burst", "SteadySource", "plan_files", "write_archive"]

MAX_DAYS = 400
MAX_FILE_SECONDS = {"LOG": 3 * DAY, "EVT": 32 * DAY}
_ATTITUDE_STEP = 5.0  # seconds; interpolating over it is good to 0.001°


def write_archive(
    folder: storage.Location,
    start: float,
    stop: float,
    *,
    bursts: Sequence[Burst] = (),
    steady_sources: Sequence[SteadySource] = (),
    g_iso: float = paper.G_ISO,
    seed: int = 0,
    realistic: bool = True,
    dispersion: bool = True,
    response: Response | None = None,
    log_seconds: float = DAY,
    evt_seconds: float = 16 * DAY,
    flight_size: bool = False,
    kinds: Sequence[str] = ("LOG", "EVT"),
) -> list[str]:
    """Write files of `kinds` from `start` to `stop`, in AGILE seconds, and return their locations.

    A `realistic` sky has the laws and the Galactic ridge of `Background`, and a PSF by energy. `flight_size`
    adds unused LOG columns and rejected events until a file is as large as a flight one.
    """
    lengths = {"LOG": log_seconds, "EVT": evt_seconds}
    files = {kind: plan_files(folder, kind, start, stop, lengths[kind]) for kind in kinds}
    if seed < 0:
        raise GrbrayError(f"the seed must not be negative, but is {seed}")
    sky = agile_sky(bursts, steady_sources, g_iso, realistic, dispersion, response)
    for span in files.get("EVT", {}).values():
        sky.require_drawable(_uncut(*span, step=DAY))
    for kind, spans in files.items():
        for location, (first, last) in spans.items():
            random = np.random.default_rng([seed, round(first), kind == "LOG"])
            if kind == "LOG":
                write_log(location, first, last, flight_size, random)
            else:
                photons = sky.events(_uncut(first, last), random.spawn(1)[0])
                write_evt(location, first, last, photons, flight_size, random)
    return [location for spans in files.values() for location in spans]


def _uncut(start: float, stop: float, step: float = _ATTITUDE_STEP) -> Observation:
    """Events beyond the field of view, near the Earth or in the SAA stay, for the reader to cut."""
    pointing = spinning_pointing(start, stop, step, live_in_saa=True)
    return replace(empty_observation(pointing, (start, stop)), selection=Selection(FIELD_OF_VIEW + FADE, 0.0))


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
