"""The Sun and the Moon, which shine in gamma rays and move, so that a scan sees them as transients."""

import numpy as np

from grbray.sky.time import DAY, EPOCH_MJD

_BODIES = {"Sun": (1.02, 0.3), "Moon": (15.4, 1.4)}  # degrees a day at most; radius and parallax in degrees


def bodies_near(
    start: np.ndarray, stop: np.ndarray, directions: np.ndarray, radii: np.ndarray
) -> list[list[str]]:
    """Those that may have come within `radii` degrees of each direction, between two AGILE times."""
    from astropy.coordinates import get_body_barycentric
    from astropy.time import Time

    found: list[list[str]] = [[] for _ in start]
    # The minute between the time scales does not matter here.
    time = Time(EPOCH_MJD + (start + stop) / 2 / DAY, format="mjd", scale="tdb")
    earth = get_body_barycentric("earth", time, "builtin")
    for name, (speed, size) in _BODIES.items():
        towards = get_body_barycentric(name, time, "builtin") - earth
        closeness = np.vecdot((towards / towards.norm()).xyz.value.T, directions)
        reach = radii + size + speed * (stop - start) / DAY / 2
        for number in np.flatnonzero(closeness > np.cos(np.radians(reach))):
            found[number].append(name)
    return found
