"""When a trigger's positions were in view, and the intervals to which limits can belong."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from grbray.analysis.optics import Optics
from grbray.analysis.timeline import Timeline
from grbray.sky.prior import SkyPrior

_REPRESENTATIVES = 96
_KEPT_SHARE = 0.9  # of the positions in view at an interval's start, which must stay so to its end
VALUES_AT_ONCE = 2_000_000


@dataclass(frozen=True, eq=False)
class View:
    optics: Optics
    timeline: Timeline
    prior: SkyPrior
    index: float | None = None  # of the spectrum, if not the response's usual one

    @property
    def photon_index(self) -> float:
        return self.optics.index if self.index is None else self.index

    @cached_property
    def exposures(self) -> np.ndarray:
        """A source's cm² s, by window and position; 0 where it never came into view."""
        arguments = self.prior.directions, self.timeline.history, self.timeline.cells, self.timeline.n_cells
        seen = self.timeline.members @ self.optics.seconds_in_view(*arguments) > 0
        return self.timeline.members @ self.optics.source(self.index).sums(*arguments) * seen

    @cached_property
    def shares(self) -> np.ndarray:
        """Of the prior, which comes into view in each window."""
        return (self.exposures > 0) @ self.prior.weights

    @cached_property
    def _representatives(self) -> tuple[np.ndarray, np.ndarray]:
        """A few positions with their weights. Each window that sees any position sees one of these."""
        weights = self.prior.weights
        picks = np.searchsorted(np.cumsum(weights), (np.arange(_REPRESENTATIVES) + 0.5) / _REPRESENTATIVES)
        counts = np.bincount(np.minimum(picks, len(weights) - 1), minlength=len(weights)).astype(float)
        counts[(self.exposures * weights).argmax(axis=1)] += 1e-3
        return self.prior.directions[counts > 0], counts[counts > 0] / counts.sum()

    @cached_property
    def _seen(self) -> np.ndarray:
        return self.optics.in_view(self._representatives[0], self.timeline.instants)

    @cached_property
    def row_shares(self) -> np.ndarray:
        """Of the prior, in view in each row."""
        return self._seen @ self._representatives[1]

    @cached_property
    def row_areas(self) -> np.ndarray:
        """cm², averaged over the prior."""
        positions, weights = self._representatives
        return (
            self.optics.source(self.index).values(positions, self.timeline.instants) * self._seen
        ) @ weights

    def passes(self) -> list[slice]:
        """The runs of rows with at least half as much of the prior in view as there ever is."""
        shares = self.row_shares
        return self.timeline.passes(shares >= max(shares.max() / 2, 1e-9), slice(0, len(shares)))

    def seen_so_far(self) -> np.ndarray:
        """By row, the share of the prior that has been in view since the trigger."""
        after = self.timeline.bins[1] > self.timeline.time
        return np.logical_or.accumulate(self._seen & after[:, None]) @ self._representatives[1]

    def while_seen(self, rows: slice) -> slice:
        """From the first of `rows` with any position in view to the last."""
        seen = rows.start + np.flatnonzero(self.row_shares[rows])
        return slice(int(seen[0]), int(seen[-1]) + 1)

    def spectral_gains(self, channels: np.ndarray) -> np.ndarray:
        """A channel's photons for this spectrum, over those for the response's usual one."""
        response = self.optics.response
        usual = np.maximum(response.yields(self.optics.index), 1e-30)
        return (response.yields(self.photon_index) / usual)[channels]

    def first_interval(self, window: int) -> slice:
        """The window's first unbroken rows in good view. If it opens in view, they start with it."""
        rows = self.timeline.rows_of(*self.timeline.cell_ranges[window])
        shares, areas = self.row_shares[rows], self.row_areas[rows]
        first = 0
        if shares[0] < shares.max() / 2:
            wide = shares >= _KEPT_SHARE * shares.max()
            first = int(np.argmax(wide & (areas >= areas[wide].max() / 2)))
        start = rows.start + first
        staying = np.logical_and.accumulate(self._seen[start : rows.stop]) @ self._representatives[1]
        going_on = staying >= _KEPT_SHARE * staying[0]
        going_on[1:] &= ~self.timeline.after_gap[start + 1 : rows.stop]
        areas = areas[first:][: np.append(going_on, False).argmin()]
        return slice(start, start + int(good_rows(areas[:, None], np.array([True])).sum()))

    def over(self, rows: slice) -> tuple[np.ndarray, np.ndarray]:
        """Each position's exposure, and its least area, which is 0 if it was ever out of view."""
        positions, source = self.prior.directions, self.optics.source(self.index)
        least, step = np.full(len(positions), np.inf), VALUES_AT_ONCE // len(positions) + 1
        for start in range(rows.start, rows.stop, step):
            instants = self.timeline.instants[start : min(start + step, rows.stop)]
            areas = source.values(positions, instants) * self.optics.in_view(positions, instants)
            least = np.minimum(least, areas.min(axis=0))
        return source.sums(positions, self.timeline.history[rows])[0], least


def good_rows(areas: np.ndarray, keeps_start: np.ndarray) -> np.ndarray:
    """Of each column's one pass, the rows without its faint ends, which would only weaken a limit."""
    columns, in_pass = np.arange(areas.shape[1]), areas > 0
    least = areas.max(axis=0) / 2
    least = np.where(keeps_start, np.minimum(least, 0.98 * areas[in_pass.argmax(axis=0), columns]), least)
    good = in_pass & (areas >= least)
    return np.logical_or.accumulate(good) & np.logical_or.accumulate(good[::-1])[::-1]
