"""Where a trigger says that its burst may lie."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from grbray.sky.directions import Field, cone_solid_angle, separations, spread_over_cone, unit_vectors

if TYPE_CHECKING:
    from scipy.spatial import KDTree

# GBM's systematic error as (share of bursts, 68% radius in degrees): Connaughton et al. 2015.
GBM_SYSTEMATIC_ERROR = ((0.9, 3.7), (0.1, 14.0))
SEARCHED_SHARE = 0.997
WIDEST_SPACING = 2.0  # degrees
_STEPS = 10  # from the centre of a circle to its edge, where the spacing's bounds allow
_FEWEST_POINTS = 7


def gaussian_width(radius: float, containment: float) -> float:
    return radius / math.sqrt(-2 * math.log1p(-containment))


def spacing_for(reach: float, finest: float) -> float:
    """Degrees between the positions of a region as large as a circle of `reach` degrees."""
    return min(max(reach / _STEPS, finest), WIDEST_SPACING)


def spread_about(centre: np.ndarray, radius: float, points: int) -> np.ndarray:
    """J2000 unit vectors within `radius` degrees, each standing for the same solid angle."""
    return spread_over_cone(radius, points) @ Field.towards(centre).equatorial_axes


@dataclass(frozen=True, eq=False)
class SkyPrior:
    """Positions that each stand for a cell of the same size."""

    centre: np.ndarray  # J2000 unit vector of the trigger's own position
    directions: np.ndarray
    weights: np.ndarray  # they add up to 1
    spacing: float  # degrees
    is_round: bool = True  # whether the positions fill a circle about the centre

    @classmethod
    def point(cls, direction: np.ndarray, spacing: float = 0.0) -> "SkyPrior":
        return cls(direction, direction[None], np.ones(1), spacing)

    @classmethod
    def circle(
        cls,
        ra: float,
        dec: float,
        radius: float,
        containment: float = 0.68,
        *,
        resolution: float,
        gbm: bool = False,
    ) -> "SkyPrior":
        """A Gaussian that holds `containment` within `radius` degrees. `gbm` adds that systematic error."""
        statistical = gaussian_width(radius, containment)
        shares, radii = np.array(GBM_SYSTEMATIC_ERROR if gbm else [(1.0, 0.0)]).T
        widths = np.hypot(statistical, radii * gaussian_width(1, 0.68))
        centre = unit_vectors(ra, dec)
        if widths.max() < resolution / 8:
            return cls.point(centre, 2 * float(widths.max()))

        offsets = np.linspace(0, min(4 * widths.max(), 180), 400)
        outside = np.exp(-0.5 * (offsets[:, None] / widths) ** 2) @ shares
        reach = float(np.interp(SEARCHED_SHARE, 1 - outside, offsets))
        area = cone_solid_angle(reach) * np.degrees(1) ** 2
        spacing = spacing_for(reach, min(resolution, widths.min()))
        points = max(math.ceil(area / spacing**2), _FEWEST_POINTS)
        directions = spread_about(centre, reach, points)
        offsets = separations(directions, centre)
        density = np.exp(-0.5 * (offsets[:, None] / widths) ** 2) @ (shares / widths**2)
        # On the sphere, rings are shorter than on the plane for which the containment holds.
        weights = density / np.maximum(np.sinc(offsets / 180), 0.5)
        return cls(centre, directions, weights / weights.sum(), math.sqrt(area / points))

    @cached_property
    def offsets(self) -> np.ndarray:
        return separations(self.directions, self.centre)

    @cached_property
    def _enclosed(self) -> tuple[np.ndarray, np.ndarray]:
        order = np.argsort(self.offsets)
        return np.cumsum(self.weights[order]), self.offsets[order]

    def radius(self, share: float = 1.0) -> float:
        """Degrees about the centre that hold `share` of the weight."""
        return float(np.interp(share, *self._enclosed))

    def distances(self, directions: np.ndarray, farthest: float) -> np.ndarray:
        """Degrees to the nearest position. Beyond `farthest`, they need only be greater than it."""
        if self.is_round:
            return separations(directions, self.centre) - self.radius()
        chords = self._tree.query(directions, distance_upper_bound=np.radians(farthest))[0]
        return np.degrees(2 * np.arcsin(np.minimum(chords / 2, 1)))

    @cached_property
    def _tree(self) -> "KDTree":
        from scipy.spatial import KDTree

        return KDTree(self.directions)

    def allows(self, direction: np.ndarray, radius: float) -> bool:
        """Whether a position with a 90% error of `radius` degrees can be this trigger's burst."""
        order = np.argsort(self.weights)
        beyond = np.cumsum(self.weights[order])  # the weight outside the contour through each position
        width = math.hypot(gaussian_width(radius, 0.9), self.spacing / 2)
        agreement = np.exp(-0.5 * (separations(self.directions[order], direction) / width) ** 2)
        return bool((beyond * agreement).max() >= (1 - SEARCHED_SHARE) / 3)
