"""A response under a selection's cuts, as laws that can be summed over a pointing history."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from grbray.instruments.observation import Selection
from grbray.instruments.response import FADE, ChannelResponse
from grbray.sky.directions import separations
from grbray.sky.exposure import AngularLaw, Curve
from grbray.sky.pointing import PointingHistory
from grbray.stats.psf import PsfTable, psf_table

LEAST_AREA = 0.05  # of the peak: with less, a position is not in view
SEARCHED_PSF = 0.92  # of each photon's PSF; the rest adds nothing to a significance
MEASURED_PSF = 0.98  # for fluxes, whose exposures are scaled to it
_WHOLE_PSF = 0.995


@dataclass(frozen=True, eq=False)
class Optics:
    response: ChannelResponse
    selection: Selection

    @property
    def index(self) -> float:
        return self.response.indices[0]

    @cached_property
    def psf(self) -> PsfTable:
        return psf_table(self.response)

    @cached_property
    def shares(self) -> np.ndarray:
        return np.maximum(self.response.shares(self.index), 1e-9)

    @cached_property
    def core(self) -> float:
        """Degrees that hold about two thirds of a source's photons."""
        return float(self.shares @ self.psf.containment(0.68))

    @cached_property
    def reach(self) -> float:
        """Degrees that hold all but a few of them, in every channel."""
        return float(self.psf.containment(_WHOLE_PSF).max())

    def recorded(self, off_axis: Curve = np.ones_like, limb: Curve = np.ones_like) -> AngularLaw:
        """The area towards a recorded direction, times two factors.

        Row 0 is for all photons. Row 1 + c has the shape of channel c, on the scale of row 0.
        """

        def areas(angle: np.ndarray) -> np.ndarray:
            by_channel = self.response.area_at(self.index, angle)
            return np.vstack([by_channel.sum(axis=0), by_channel / self.shares[:, None]]) * off_axis(angle)

        return AngularLaw.of(self.selection.max_off_axis, self.selection.min_earth_angle, areas, limb)

    @cached_property
    def area(self) -> AngularLaw:
        return self.recorded()

    @cached_property
    def _view(self) -> AngularLaw:
        table = self.area.off_axis[:1]
        seen = (table >= LEAST_AREA * table.max()).astype(np.float32)
        return AngularLaw(self.selection.max_off_axis, self.selection.min_earth_angle, seen, self.area.limb)

    def inside_cone(self, directions: np.ndarray) -> np.ndarray:
        cone = self.selection.cone
        return np.ones(len(directions), bool) if cone is None else cone.depth(directions) > 0

    def seconds_in_view(
        self,
        positions: np.ndarray,
        history: PointingHistory,
        cells: np.ndarray | None = None,
        n_cells: int = 1,
    ) -> np.ndarray:
        """Live seconds inside every cut, by cell and position."""
        return self._view.sums(positions, history, None, cells, n_cells) * self.inside_cone(positions)

    def in_view(self, positions: np.ndarray, history: PointingHistory) -> np.ndarray:
        """By row and position."""
        return self.seconds_in_view(positions, history, np.arange(len(history.time)), len(history.time)) > 0

    def source(self, index: float | None = None) -> "SourceArea":
        return _source_area(self, self.index if index is None else index, True)

    def containment(self) -> "SourceArea":
        """The share of a source's photons that pass the cuts."""
        return _source_area(self, self.index, False)


@dataclass(frozen=True, eq=False)
class SourceArea:
    """The area at a source's true angle, times the share of its PSF that stays inside the cuts."""

    optics: Optics
    index: float
    law: AngularLaw

    def sums(
        self,
        positions: np.ndarray,
        history: PointingHistory,
        cells: np.ndarray | None = None,
        n_cells: int = 1,
    ) -> np.ndarray:
        sums, cone = self.law.sums(positions, history, None, cells, n_cells), self.optics.selection.cone
        if cone is None:
            return sums
        shares = self.optics.response.shares(self.index)
        return sums * self.optics.psf.inside_cone(separations(positions, cone.axis), cone.radius, shares)

    def values(self, positions: np.ndarray, history: PointingHistory) -> np.ndarray:
        return self.sums(positions, history, np.arange(len(history.time)), len(history.time))


@lru_cache(maxsize=32)
def optics_of(response: ChannelResponse, selection: Selection) -> Optics:
    return Optics(response, selection)


@lru_cache(maxsize=256)
def _source_area(optics: Optics, index: float, with_area: bool) -> SourceArea:
    edge, limb = optics.selection.max_off_axis, optics.selection.min_earth_angle
    shares = optics.response.shares(index)

    def off_axis(angle: np.ndarray) -> np.ndarray:
        weights = optics.response.area_at(index, angle) if with_area else shares[:, None]
        return (weights * optics.psf.inside_edge(edge - angle)).sum(axis=0)

    def above_limb(angle: np.ndarray) -> np.ndarray:
        return shares @ optics.psf.inside_edge(angle - limb)

    law = AngularLaw.of(min(edge + FADE, 180), max(limb - FADE, 0), off_axis, above_limb)
    return SourceArea(optics, index, law)
