"""Exposure from a pointing history."""

from dataclasses import dataclass

import numba
import numpy as np

from grbray.instrument.grid import GRID, Field, Grid
from grbray.instrument.response import ALBEDO_RADIUS, FIELD_OF_VIEW, Response

_AREA_TABLE_STEPS = 4096


@dataclass(frozen=True, eq=False)
class PointingHistory:
    """The rows that give exposure, in time order. Directions are J2000 unit vectors, of shape (n, 3)."""

    time: np.ndarray  # AGILE seconds at the start of each row
    livetime: np.ndarray  # seconds
    boresight: np.ndarray
    earth: np.ndarray


def exposure_towards(
    directions: np.ndarray, history: PointingHistory, response: Response, dispersion: bool
) -> np.ndarray:
    """Exposure in cm² s towards each J2000 unit vector."""
    # The area is tabulated against the chord, which is smooth on axis where the cosine is not.
    chords = (np.arange(_AREA_TABLE_STEPS) + 0.5) * 2 / _AREA_TABLE_STEPS
    areas = response.area(np.degrees(2 * np.arcsin(chords / 2)), dispersion)
    return _sum_rows(directions, history.livetime, history.boresight, history.earth, areas)


def exposure_map(
    field: Field, history: PointingHistory, response: Response, dispersion: bool, grid: Grid = GRID
) -> np.ndarray:
    """Exposure in cm² s sr of each pixel."""
    towards = exposure_towards(grid.directions @ field.equatorial_axes, history, response, dispersion)
    return (towards * grid.solid_angles).reshape(grid.shape)


@numba.njit(cache=True)
def _sum_rows(
    directions: np.ndarray, livetime: np.ndarray, boresight: np.ndarray, earth: np.ndarray, areas: np.ndarray
) -> np.ndarray:
    cos_field, cos_albedo = np.cos(np.radians(FIELD_OF_VIEW)), np.cos(np.radians(ALBEDO_RADIUS))
    total = np.zeros(len(directions))
    for row in range(len(livetime)):
        for point in range(len(directions)):
            x, y, z = directions[point, 0], directions[point, 1], directions[point, 2]
            on_axis = x * boresight[row, 0] + y * boresight[row, 1] + z * boresight[row, 2]
            if on_axis > cos_field and x * earth[row, 0] + y * earth[row, 1] + z * earth[row, 2] < cos_albedo:
                chord = np.sqrt(max(2 - 2 * on_axis, 0.0))
                total[point] += livetime[row] * areas[int(chord * len(areas) / 2)]
    return total
