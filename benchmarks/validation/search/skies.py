"""The data that the search is validated on: a day of flight photons, and hard places on a simulated sky."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from grbray.archive import Archive
from grbray.instruments.observation import Observation
from grbray.simulation.agile import agile_sky, simulate_observation
from grbray.simulation.detection import live_fraction
from grbray.simulation.sky import Sky
from grbray.simulation.sources import SteadySource
from grbray.sky.directions import equatorial_to_galactic, longitude_latitude, separations, spread_over_cone

MIDDLE = 446412600.0  # AGILE seconds: the start of 5400 live ones


@cache
def flight_day(reference: Path) -> Observation:
    """Flight events, with a LOG file that was rebuilt from them."""
    archive = Archive([*reference.glob("flight/*.EVT.gz"), *reference.glob("rebuilt/*.LOG.gz")])
    return archive.observe(*archive.extent())


@cache
def spinning(hours: float) -> Observation:
    """Without photons."""
    return simulate_observation(MIDDLE - 1800 * hours, MIDDLE + 1800 * hours, g_iso=0)


@dataclass(frozen=True, eq=False)
class Scene:
    """A trigger on a steady sky."""

    observation: Observation
    sky: Sky
    time: float
    direction: np.ndarray
    error: float  # degrees, at 68%


def agile_scene(
    hours: float = 32,
    error: float = 0.1,
    steady: float = 0.0,
    off_axis: float = 15.0,
    earth_angle: float = 140.0,
    on_plane: bool = False,
) -> Scene:
    """Of all places and times, that which comes nearest to these angles at its closest to the boresight."""
    observation = spinning(hours)
    directions, times = spread_over_cone(180, 40_000), MIDDLE + np.arange(0, 5400, 20.0)
    l, b = longitude_latitude(directions @ equatorial_to_galactic().T)
    directions = directions[(np.abs(b) < 1) & (np.minimum(l, 360 - l) < 40) if on_plane else np.abs(b) > 30]
    times = times[
        live_fraction(observation.pointing, times) * live_fraction(observation.pointing, times + 200) > 0
    ]
    boresight, earth = observation.pointing.attitude(times)
    later = observation.pointing.attitude(times + 30)[0]
    misses = sum(
        (separations(directions, axis) - angle) ** 2
        for axis, angle in ((boresight, off_axis), (later, off_axis), (earth, earth_angle))
    )
    place, moment = np.unravel_index(np.argmin(misses), misses.shape)
    sources = [SteadySource(*map(float, longitude_latitude(directions[place])), steady)] if steady else []
    return Scene(observation, agile_sky(steady_sources=sources), times[moment], directions[place], error)


SCENES = {
    "ordinary, 32 h": {},
    "ordinary, 6 h": {"hours": 6},
    "inner Galactic plane": {"on_plane": True},
    "steady source of 2e-6": {"steady": 2e-6},
    "steady source of 2e-6, 6 h": {"steady": 2e-6, "hours": 6},
    "steady source of 2e-5": {"steady": 2e-5},
    "limb": {"earth_angle": 82},
    "edge of the field": {"off_axis": 57},
    "10° error": {"error": 10},
}
