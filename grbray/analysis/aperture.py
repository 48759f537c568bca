"""The paper's counts within 10° of the trigger, for each window."""

from dataclasses import dataclass

import numpy as np

from grbray.analysis.background import Background
from grbray.analysis.optics import Optics
from grbray.maps.grid import APERTURE_RADIUS
from grbray.sky.directions import cone_solid_angle
from grbray.sky.prior import spread_about

SOLID_ANGLE = cone_solid_angle(APERTURE_RADIUS)
_POINTS = 96


@dataclass(frozen=True, eq=False)
class Aperture:
    """Exposures are means over the aperture, in cm² s."""

    n_on: np.ndarray  # by window
    exposures: np.ndarray  # by window
    n_off: int
    off_exposure: float

    def expected(self, window: int) -> float | None:
        return float(self.n_off * self.exposures[window] / self.off_exposure) if self.off_exposure else None


def count_aperture(background: Background, optics: Optics) -> Aperture:
    timeline, events = background.timeline, background.near(APERTURE_RADIUS)
    points = spread_about(background.prior.centre, APERTURE_RADIUS, _POINTS)
    points = points[optics.inside_cone(points)]
    on = optics.area.sums(points, timeline.history, None, timeline.cells, timeline.n_cells).sum(axis=1)
    counts = np.bincount(background.cell_of(events) + 1, minlength=timeline.n_cells + 1)[1:]
    return Aperture(
        timeline.members @ counts,
        timeline.members @ on / _POINTS,
        int(background.is_off(events).sum()),
        float(optics.area.sums(points, background.off_history).sum() / _POINTS),
    )
