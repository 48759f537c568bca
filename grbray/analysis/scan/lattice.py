"""The positions of the first pass, in tiles that each share one exposure."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from grbray.analysis.stretch import Stretch
from grbray.sky.directions import Cone, cone_solid_angle
from grbray.sky.prior import spread_about
from grbray.stats.steady_sky import SteadySky

TILE = 6.0  # degrees
_SPACING = 1.3  # times the geometric mean of the PSF's core and its finest detail
_EXPOSURE_STEP = 3.0  # degrees
_EXPOSURE_ROWS = 4000


def _spread(cone: Cone, spacing: float) -> np.ndarray:
    points = math.ceil(cone_solid_angle(cone.radius) / math.radians(spacing) ** 2)
    return spread_about(cone.axis, cone.radius, points)


@dataclass(frozen=True, eq=False)
class Lattice:
    """It knows nothing of when each photon came, so it also serves for redrawn times."""

    stretch: Stretch

    @cached_property
    def spacing(self) -> float:
        optics = self.stretch.optics
        return _SPACING * math.sqrt(optics.core * optics.response.resolution)

    @cached_property
    def positions(self) -> np.ndarray:
        return _spread(self.stretch.cells.cone, self.spacing)

    @cached_property
    def tiles(self) -> list[np.ndarray]:
        """The positions of each."""
        owners = KDTree(_spread(self.stretch.cells.cone, TILE)).query(self.positions)[1]
        order = np.argsort(owners, kind="stable")
        return np.split(self.positions[order], np.flatnonzero(np.diff(owners[order])) + 1)

    @cached_property
    def intensity(self) -> np.ndarray:
        """The counts/cm²/s/sr of the steady sky at each photon, taken at the nearest position."""
        stretch, coarse = self.stretch, _spread(self.stretch.cells.cone, _EXPOSURE_STEP)
        history = stretch.history.weighted(stretch.rated_livetime)
        sparse = history[:: len(history.time) // _EXPOSURE_ROWS + 1]
        exposures = stretch.accepted.sums(coarse, sparse)[0] * history.livetime.sum() / sparse.livetime.sum()
        nearest, of_photon = np.unique(
            KDTree(self.positions).query(stretch.events.directions)[1], return_inverse=True
        )
        positions = self.positions[nearest]
        sky = SteadySky(stretch.events.directions, stretch.level)
        return sky.intensity(positions, exposures[KDTree(coarse).query(positions)[1]], stretch.finest)[
            of_photon
        ]
