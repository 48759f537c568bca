"""A model of AGILE's spinning mode, which supplies simulated pointing histories."""

from functools import cache

import numpy as np

from grbray.instruments.agile import paper
from grbray.instruments.agile.response import Response
from grbray.instruments.agile.selection import ROW_SECONDS
from grbray.maps.conditions import WINDOW_SECONDS
from grbray.maps.exposure import exposure_map
from grbray.maps.grid import GRID
from grbray.sky.directions import Field, unit_vectors
from grbray.sky.pointing import Pointing, PointingHistory

SPIN_RATE = 0.8  # degrees per second, about the direction of the Sun
ORBIT_PERIOD = 96 * 60.0
ORBIT_INCLINATION = 2.5
LIVE_FRACTION = 0.88
SAA_PERIOD, SAA_SECONDS = 6170.0, 750.0  # one orbit as seen from the turning Earth, and the passage

PAPER_FIELD = Field(45.0, 30.0)

_OBLIQUITY = 23.44
_YEAR = 365.2422 * 86400
_SUN_LONGITUDE_AT_EPOCH = 280.0
_SPRING_2018 = 446466000.0  # the spin plane then passes close to the paper's field


def _on_tilted_circle(angle: np.ndarray, tilt: float) -> np.ndarray:
    """Unit vectors along the equator, tilted about the equinox."""
    x, y, _ = np.moveaxis(unit_vectors(angle, np.zeros_like(angle)), -1, 0)
    return np.stack([x, y * np.cos(np.radians(tilt)), y * np.sin(np.radians(tilt))], axis=-1)


def spinning_attitude(time: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """J2000 unit vectors of the boresight and of the Earth's centre, at AGILE times."""
    sun_longitude = _SUN_LONGITUDE_AT_EPOCH + 360 * time / _YEAR
    sun, ahead = (_on_tilted_circle(sun_longitude + lead, _OBLIQUITY) for lead in (0, 90))
    spin = np.radians(SPIN_RATE * time % 360)[..., None]
    boresight = np.cos(spin) * ahead + np.sin(spin) * np.cross(sun, ahead)
    return boresight, -_on_tilted_circle(360 * (time / ORBIT_PERIOD % 1), ORBIT_INCLINATION)


def spinning_history(start: float, duration: float = WINDOW_SECONDS) -> PointingHistory:
    time = start + ROW_SECONDS * np.arange(round(duration / ROW_SECONDS))
    return PointingHistory(time, np.full(len(time), LIVE_FRACTION * ROW_SECONDS), *spinning_attitude(time))


def in_saa(time: np.ndarray) -> np.ndarray:
    # Half a row early, so that rounding cannot put an edge on either side of a row's time.
    return (time + ROW_SECONDS / 2) % SAA_PERIOD < SAA_SECONDS


def live_history(start: float, seconds: float, step: float = 1.0) -> PointingHistory:
    """The pointing history of every synthetic archive, sampled every `step` seconds."""
    time = np.arange(start + step / 2, start + seconds, step)
    time = time[~in_saa(time)]
    return PointingHistory(time, np.full(len(time), LIVE_FRACTION * step), *spinning_attitude(time))


def spinning_pointing(start: float, stop: float, step: float = 1.0, live_in_saa: bool = False) -> Pointing:
    """That of every synthetic archive, in rows of at most `step` seconds."""
    entries = SAA_PERIOD * np.arange(start // SAA_PERIOD, stop // SAA_PERIOD + 1)
    edges = np.concatenate([np.arange(start, stop, step), [stop], entries, entries + SAA_SECONDS])
    edges = np.unique(edges.clip(start, stop))
    live = live_in_saa | ((edges[1:] + edges[:-1]) / 2 % SAA_PERIOD >= SAA_SECONDS)
    first, last = edges[:-1][live], edges[1:][live]
    # A LOG row holds the attitude of its start, which the reader takes for that of its middle.
    attitude = spinning_attitude(edges - ROW_SECONDS / 2)
    return Pointing(first, last, LIVE_FRACTION * (last - first), edges, *attitude)


@cache
def reference_exposure(response: Response) -> np.ndarray:
    """The paper's exposure map: a whole pass over its field, far from the Earth, scaled to its level."""
    times = _SPRING_2018 + np.arange(4 * ORBIT_PERIOD)
    boresight, earth = spinning_attitude(times)
    centre = PAPER_FIELD.equatorial_axes[2]
    closest = times[np.argmax(np.where(earth @ centre < -0.7, boresight @ centre, -1))]
    history = spinning_history(closest - WINDOW_SECONDS / 2)
    exposure = exposure_map(PAPER_FIELD, history, response, dispersion=False)
    return exposure * paper.EXPOSURE / GRID.central_exposure(exposure)
