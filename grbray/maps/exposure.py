"""Exposure from a pointing history."""

import numba
import numpy as np

from grbray.instruments.agile.response import ALBEDO_RADIUS, FIELD_OF_VIEW, Response
from grbray.maps.grid import GRID, Grid
from grbray.sky.directions import Field, cone_solid_angle, separations, spread_over_cone
from grbray.sky.pointing import PointingHistory

_AREA_TABLE_STEPS = 4096
_EDGE_CHORD = 2 * np.sin(np.radians(FIELD_OF_VIEW / 2))


def exposure_towards(
    directions: np.ndarray, history: PointingHistory, response: Response, dispersion: bool
) -> np.ndarray:
    """Exposure in cm² s towards each J2000 unit vector."""
    near = _may_see(directions, history.boresight)
    rows = np.column_stack([history.boresight, history.earth, history.livetime])[near]
    # The area is tabulated against the chord, which is smooth on axis where the cosine is not.
    chords = (np.arange(_AREA_TABLE_STEPS) + 0.5) * _EDGE_CHORD / _AREA_TABLE_STEPS
    areas = np.append(response.area(np.degrees(2 * np.arcsin(chords / 2)), dispersion), 0)
    return _sum_rows(*(np.array(values, np.float32, order="C") for values in (directions.T, rows, areas)))


def exposure_map(
    field: Field, history: PointingHistory, response: Response, dispersion: bool, grid: Grid = GRID
) -> np.ndarray:
    """Exposure in cm² s sr of each pixel."""
    towards = exposure_towards(grid.directions @ field.equatorial_axes, history, response, dispersion)
    return (towards * grid.solid_angles).reshape(grid.shape)


def aperture_exposure(
    field: Field,
    history: PointingHistory,
    response: Response,
    dispersion: bool,
    radius: float,
    points: int = 2048,
) -> float:
    """Exposure in cm² s sr within `radius` degrees of the field's centre: a true circle, not pixels."""
    directions = spread_over_cone(radius, points) @ field.equatorial_axes
    return float(
        exposure_towards(directions, history, response, dispersion).mean() * cone_solid_angle(radius)
    )


def _may_see(directions: np.ndarray, boresight: np.ndarray) -> np.ndarray:
    """Rows whose field of view touches a cone that holds all the directions."""
    axis = directions.sum(axis=0)
    length = np.linalg.norm(axis)
    if not length > 0:
        return np.ones(len(boresight), bool)
    reach = separations(directions, axis / length).max() + FIELD_OF_VIEW + 0.01
    return separations(boresight, axis / length) <= reach


@numba.njit(cache=True, fastmath={"contract", "nsz"})
def _sum_rows(directions: np.ndarray, rows: np.ndarray, areas: np.ndarray) -> np.ndarray:
    """The last entry of `areas` is 0, and serves whatever is outside the field or behind the Earth."""
    cos_albedo = np.float32(np.cos(np.radians(ALBEDO_RADIUS)))
    two, unseen = np.float32(2), np.float32(_AREA_TABLE_STEPS)
    steps_per_chord = np.float32(_AREA_TABLE_STEPS / _EDGE_CHORD)
    xs, ys, zs = directions[0], directions[1], directions[2]
    total, entries = np.zeros(len(xs)), np.empty(len(xs), np.uint32)
    for row in range(len(rows)):
        axis_x, axis_y, axis_z, earth_x, earth_y, earth_z, livetime = rows[row]
        # Kept apart from the table look-up, this loop compiles to vector instructions.
        for point in range(len(xs)):
            x, y, z = xs[point], ys[point], zs[point]
            entry = np.sqrt(abs(two - two * (x * axis_x + y * axis_y + z * axis_z))) * steps_per_chord
            seen = (entry < unseen) & (x * earth_x + y * earth_y + z * earth_z < cos_albedo)
            entries[point] = np.int32(entry if seen else unseen)
        for point in range(len(xs)):
            total[point] += livetime * areas[entries[point]]
    return total
