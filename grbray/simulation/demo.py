"""A small synthetic archive with a table of triggers, some of which have a burst."""

from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

import numpy as np
from astropy.table import Table

from grbray import storage
from grbray.errors import GrbrayError
from grbray.instruments.agile import paper
from grbray.instruments.agile.response import load_response
from grbray.instruments.registry import INSTRUMENTS
from grbray.maps.conditions import WINDOW_SECONDS
from grbray.maps.exposure import exposure_towards
from grbray.simulation import archive, lat_files
from grbray.simulation.lat import lat_exposure
from grbray.simulation.sources import Burst
from grbray.simulation.spinning import live_history
from grbray.sky.directions import (
    equatorial_to_galactic,
    longitude_latitude,
    separations,
    spread_over_cone,
    unit_vectors,
)
from grbray.sky.time import DAY, Instant
from grbray.tables import write_table

DEMO_START = 446385532.0  # February 2018, when the spin plane passes close to the paper's field
MIN_HOURS = 7
MAX_TRIGGERS = 1000
_QUIET_SECONDS = paper.MIN_BACKGROUND_HOURS * 3600.0  # before the first trigger, for its background
_ERROR_RADIUS = 0.1
_MIN_LATITUDE = 20.0
_CLEARANCE = 30.0  # degrees


class _Demo(NamedTuple):
    fluxes: tuple[float, ...]  # ph/cm²/s, in turn
    exposure: Callable[[np.ndarray, float, float], np.ndarray]  # towards directions, from a time, for seconds
    planned: Callable[[storage.Location, float, float], Collection[str]]
    write: Callable[..., list[str]]


def _agile_exposure(directions: np.ndarray, time: float, seconds: float) -> np.ndarray:
    return exposure_towards(directions, live_history(time, seconds), load_response(), dispersion=True)


def _agile_files(folder: storage.Location, start: float, stop: float) -> list[str]:
    lengths = {"LOG": DAY, "EVT": 16 * DAY}
    return [path for kind in lengths for path in archive.plan_files(folder, kind, start, stop, lengths[kind])]


def _lat_files(folder: storage.Location, start: float, stop: float) -> list[str]:
    return [path for pair in lat_files.plan_files(folder, start, stop) for path in pair]


_DEMOS = {
    "agile": _Demo(
        (1e-3, 0, 3e-4, 0, 5e-4, 0, 1.5e-4, 0), _agile_exposure, _agile_files, archive.write_archive
    ),
    "lat": _Demo((2e-4, 0, 2e-5, 0, 5e-5, 0, 1e-5, 0), lat_exposure, _lat_files, lat_files.write_archive),
}


def visible_position(
    time: float, seed: int = 0, avoid: Sequence[tuple[float, float]] = (), instrument: str = "agile"
) -> tuple[float, float]:
    """An (ra, dec) at |b| > 20° that a synthetic archive exposes well in the 200 s after `time`.

    It keeps as clear as it can of the (ra, dec) in `avoid`.
    """
    sky = spread_over_cone(180, 4000)
    sky = sky[np.abs(sky @ equatorial_to_galactic()[2]) > np.sin(np.radians(_MIN_LATITUDE))]
    exposure = _DEMOS[instrument].exposure(sky, time, WINDOW_SECONDS)
    if not exposure.any():
        raise GrbrayError(f"nothing is exposed after {Instant(time)}: the satellite is in the SAA")
    sky = sky[exposure >= 0.75 * exposure.max()]
    clearance = separations(sky, unit_vectors(*np.reshape(avoid, (-1, 2)).T)).min(axis=1, initial=_CLEARANCE)
    ra, dec = longitude_latitude(np.random.default_rng(seed).choice(sky[clearance == clearance.max()]))
    return float(ra), float(dec)


def live_times(start: float, stop: float, count: int) -> np.ndarray:
    """Evenly spread times whose next 200 s end by `stop` and are clear of the SAA."""
    live = live_history(start, stop - start, step=10.0).time
    ahead = round(WINDOW_SECONDS / 10) + 1
    clear = live[:-ahead][live[ahead:] - live[:-ahead] < WINDOW_SECONDS + 15]
    chosen = clear[((np.arange(count) + 0.5) * len(clear) / count).astype(int)] if len(clear) else clear
    if len(chosen) < count or (np.diff(chosen) < WINDOW_SECONDS).any():
        raise GrbrayError(
            f"{count} windows of 200 s do not fit in {(stop - start) / 3600:.3g} hours of triggers"
        )
    return chosen


def write_demo(
    folder: storage.Location, hours: float = 12, n_triggers: int = 6, seed: int = 0, instrument: str = "agile"
) -> str:
    """Write the archive and `triggers.ecsv`, and return that table's location."""
    if not (hours >= MIN_HOURS and 1 <= n_triggers <= MAX_TRIGGERS and seed >= 0):
        raise GrbrayError(
            f"a demonstration needs at least {MIN_HOURS} hours, 1 to {MAX_TRIGGERS} triggers and a seed "
            f"of 0 or more, but got {hours} hours, {n_triggers} triggers and the seed {seed}"
        )
    if instrument not in _DEMOS:
        raise GrbrayError(f"the instrument must be {' or '.join(_DEMOS)}, not {instrument!r}")
    demo, start, stop = _DEMOS[instrument], DEMO_START, DEMO_START + hours * 3600
    _require_no_other_archive(folder, demo.planned(folder, start, stop))
    location = storage.join(storage.absolute(folder), "triggers.ecsv")
    if storage.exists(location) and b"simulated: true" not in storage.read_bytes(location):
        raise GrbrayError(f"{location} is not simulated, and would be overwritten: choose an empty folder")
    triggers: list[Burst] = []
    for number, time in enumerate(live_times(start + _QUIET_SECONDS, stop, n_triggers)):
        # An earlier burst nearby would lie in this trigger's background window.
        earlier = [(one.ra, one.dec) for one in triggers if one.flux and one.time > time - 2 * DAY]
        ra, dec = visible_position(time, seed * MAX_TRIGGERS + number, earlier, instrument)
        flux = float(demo.fluxes[number % len(demo.fluxes)])
        triggers.append(Burst(float(time), round(ra, 3), round(dec, 3), flux))
    demo.write(folder, start, stop, bursts=triggers, seed=seed)
    table = Table(
        rows=[
            (f"SIM{number:03}", Instant(one.time).utc, one.ra, one.dec, _ERROR_RADIUS, one.flux)
            for number, one in enumerate(triggers, 1)
        ],
        names=("name", "trigger_time", "ra", "dec", "error_radius", "true_flux"),
        units=(None, None, "deg", "deg", "deg", "ph / (cm2 s)"),
        meta={"simulated": True, "seed": seed},
    )
    write_table(table, location)
    return location


def _require_no_other_archive(folder: storage.Location, planned: Collection[str]) -> None:
    """Other files would be read in place of the new ones, or mix simulated data with real."""
    paths = [storage.join(storage.absolute(folder), name) for name in storage.list_files(folder)]
    others = [path for path in paths if path not in planned]
    for instrument in INSTRUMENTS.values():
        if files := instrument.recognise(others):
            raise GrbrayError(
                f"{folder} already holds another archive ({files[0].location}): choose an empty folder"
            )
