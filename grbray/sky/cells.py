"""A coarse division of the sky, or of a cone, for counting events."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from grbray.sky.directions import Cone, Field, longitude_latitude, unit_vectors

WHOLE_SKY = Cone(0.0, 90.0, 180.0)
_WIDEST_RING = 7.5  # degrees
_FEWEST_RINGS = 8


@dataclass(frozen=True, eq=False)
class SkyCells:
    """Rings about the cone's axis, each cut into nearly square cells."""

    cone: Cone

    @cached_property
    def _edges(self) -> np.ndarray:
        return np.linspace(0, self.cone.radius, 1 + max(int(self.cone.radius / _WIDEST_RING), _FEWEST_RINGS))

    @cached_property
    def _middles(self) -> np.ndarray:
        cosines = np.cos(np.radians(self._edges))
        return np.degrees(np.arccos((cosines[1:] + cosines[:-1]) / 2))

    @cached_property
    def _per_ring(self) -> np.ndarray:
        return np.ceil(360 * np.sin(np.radians(self._middles)) / self._edges[1]).astype(int)

    @cached_property
    def _axes(self) -> np.ndarray:
        return Field.towards(self.cone.axis).equatorial_axes

    @cached_property
    def directions(self) -> np.ndarray:
        bearings = np.concatenate([(np.arange(count) + 0.5) * 360 / count for count in self._per_ring])
        return unit_vectors(bearings, 90 - np.repeat(self._middles, self._per_ring)) @ self._axes

    @cached_property
    def solid_angles(self) -> np.ndarray:
        rings = -2 * np.pi * np.diff(np.cos(np.radians(self._edges)))
        return np.repeat(rings / self._per_ring, self._per_ring)

    def cell_of(self, directions: np.ndarray) -> np.ndarray:
        """A direction outside the cone counts in the outermost ring."""
        bearing, height = longitude_latitude(directions @ self._axes.T)
        ring = np.minimum(((90 - height) / self._edges[1]).astype(int), len(self._per_ring) - 1)
        count = self._per_ring[ring]
        return np.cumsum(self._per_ring)[ring] - count + (bearing / 360 * count).astype(int) % count
