"""Plain counts in a circle: the paper's within 10° of the trigger, and those about a quoted position."""

from dataclasses import dataclass

import numpy as np

from grbray.analysis.background import Background
from grbray.analysis.optics import Optics
from grbray.maps.grid import APERTURE_RADIUS
from grbray.sky.directions import cone_solid_angle
from grbray.sky.intervals import inside
from grbray.sky.prior import spread_about

SOLID_ANGLE = cone_solid_angle(APERTURE_RADIUS)
_POINTS = 96
_NEAR_SHARE = 0.85  # of a source's photons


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
    timeline, events = background.timeline, background.near(background.prior.centre, APERTURE_RADIUS)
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


def count_near(background: Background, centre: np.ndarray, rows: slice) -> tuple[float, int, float]:
    """A radius that suits the PSF, the photons within it during `rows`, and the background expected."""
    stretch, optics = background.stretch, background.stretch.optics
    radius = float(np.ceil(optics.shares @ optics.psf.containment(_NEAR_SHARE)))
    events, points = background.near(centre, radius), spread_about(centre, radius, _POINTS // 4)
    points, time = points[optics.inside_cone(points)], stretch.events.time[events]
    seen = np.sum(inside([background.timeline.span(rows)], time) & (background.cell_of(events) >= 0))
    on = stretch.accepted.sums(points, background.timeline.history[rows]).sum()
    # The isotropic level counts as one more photon, and is all there is to go by on a flat sky.
    one_photon = (_POINTS // 4) / (stretch.level * cone_solid_angle(radius))
    n_off, off = 0, 0.0
    if background.is_measured:
        n_off, off = (
            background.is_off(events).sum(),
            stretch.accepted.sums(points, background.off_history).sum(),
        )
    return radius, int(seen), float(on * (n_off + 1) / (off + one_photon))
