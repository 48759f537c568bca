"""A model of Fermi's sky survey, which supplies simulated pointing."""

import numpy as np

from grbray.simulation.spinning import spinning_pointing
from grbray.sky.directions import unit_vectors
from grbray.sky.pointing import Pointing
from grbray.sky.time import DAY

ROW_SECONDS = 30.0
LIVE_FRACTION = 0.91
_ORBIT_PERIOD = 5710.0
_INCLINATION = 25.6
_PRECESSION_PERIOD = 53.4 * DAY
_ROCK_ANGLE = 50.0  # degrees from the zenith: north for one orbit, and south for the next
_SLEW_SECONDS = 420.0


def survey_attitude(time: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """J2000 unit vectors of the boresight and of the Earth's centre, at AGILE times."""
    node_longitude, orbits = -360 * (time / _PRECESSION_PERIOD % 1), time / _ORBIT_PERIOD
    node = unit_vectors(node_longitude, np.zeros_like(time))
    pole = unit_vectors(node_longitude - 90, np.full_like(time, 90 - _INCLINATION))
    phase = 2 * np.pi * (orbits % 1)[:, None]
    zenith = np.cos(phase) * node + np.sin(phase) * np.cross(pole, node)
    side = np.clip(np.sin(np.pi * (orbits % 2)) / np.sin(np.pi * _SLEW_SECONDS / _ORBIT_PERIOD / 2), -1, 1)
    rock = np.radians(_ROCK_ANGLE) * side[:, None]
    return np.cos(rock) * zenith + np.sin(rock) * pole, -zenith


def survey_pointing(start: float, stop: float, step: float = ROW_SECONDS) -> Pointing:
    """In rows of at most `step` seconds, and none in the SAA, whose passages are those of `Background`."""
    rows = spinning_pointing(start, stop, step)
    livetime = LIVE_FRACTION * (rows.stop - rows.start)
    return Pointing(rows.start, rows.stop, livetime, rows.node_time, *survey_attitude(rows.node_time))
