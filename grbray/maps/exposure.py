"""AGILE's exposure on maps and in apertures."""

from functools import cache, partial

import numpy as np

from grbray.instruments.agile.response import ALBEDO_RADIUS, FIELD_OF_VIEW, Response
from grbray.maps.grid import GRID, Grid
from grbray.sky.directions import Field, cone_solid_angle, spread_over_cone
from grbray.sky.exposure import AngularLaw
from grbray.sky.pointing import PointingHistory

_AREA_TABLE_STEPS = 4096


def exposure_towards(
    directions: np.ndarray, history: PointingHistory, response: Response, dispersion: bool
) -> np.ndarray:
    """Exposure in cm² s towards each J2000 unit vector."""
    return _area_law(response, dispersion).sums(directions, history)[0]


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


@cache
def _area_law(response: Response, dispersion: bool) -> AngularLaw:
    area = partial(response.area, dispersion=dispersion)
    return AngularLaw.of(FIELD_OF_VIEW, ALBEDO_RADIUS, area, steps=_AREA_TABLE_STEPS)
