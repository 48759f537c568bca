"""A trigger's windows in fine rows of time. The windows' edges divide time into cells."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from grbray.analysis.stretch import bins_within
from grbray.sky.intervals import Interval
from grbray.sky.pointing import DROPOUT, Pointing, PointingHistory
from grbray.sky.windows import Window

_FEWEST_ROWS, _USUAL_ROWS = 8, 128  # in a window
_FINE, _COARSE = 1.0, 8.0  # seconds


@dataclass(frozen=True, eq=False)
class Timeline:
    pointing: Pointing
    time: float  # of the trigger
    windows: tuple[Window, ...]

    @cached_property
    def edges(self) -> np.ndarray:
        return np.unique(self.time + np.array(self.windows))

    @property
    def n_cells(self) -> int:
        return len(self.edges) - 1

    @cached_property
    def cell_ranges(self) -> np.ndarray:
        """Each window's first cell, and the cell after its last."""
        return np.searchsorted(self.edges, self.time + np.array(self.windows))

    @cached_property
    def members(self) -> np.ndarray:
        """Whether each window holds each cell."""
        cells = np.arange(self.n_cells)
        return (self.cell_ranges[:, :1] <= cells) & (cells < self.cell_ranges[:, 1:])

    @cached_property
    def searched(self) -> list[Interval]:
        return [(self.edges[first], self.edges[stop]) for first, stop in runs(self.members.sum(axis=0) > 0)]

    def cell_of(self, time: np.ndarray) -> np.ndarray:
        """-1 outside every window."""
        cells = np.searchsorted(self.edges, time, side="right") - 1
        return np.where(np.append(self.members.any(axis=0), False)[cells], cells, -1)

    @cached_property
    def bins(self) -> tuple[np.ndarray, np.ndarray]:
        lengths = np.array([window.length for window in self.windows])
        steps = np.minimum(lengths / _FEWEST_ROWS, np.clip(lengths / _USUAL_ROWS, _FINE, _COARSE))
        counts = np.ceil(np.diff(self.edges) / np.where(self.members, steps[:, None], np.inf).min(axis=0))
        places = np.append(0, np.cumsum(np.maximum(counts, 1)))
        start, stop = bins_within(self.pointing, np.interp(np.arange(places[-1] + 1), places, self.edges))
        kept = self.cell_of((start + stop) / 2) >= 0
        return start[kept], stop[kept]

    @cached_property
    def cells(self) -> np.ndarray:
        """Of each row."""
        return self.cell_of(np.mean(self.bins, axis=0))

    @cached_property
    def history(self) -> PointingHistory:
        return self.pointing.sampled(*self.bins)

    @cached_property
    def instants(self) -> PointingHistory:
        """The rows with their live fractions for live times, so that a sum over one row is an area."""
        (start, stop), good = self.bins, np.array(self.pointing.good_times)
        # Over less than a second or two, dead time comes in lumps that no light curve follows.
        middle, half = (start + stop) / 2, np.maximum((stop - start) / 2, 1)
        first, last = good[np.searchsorted(good[:, 0], middle) - 1].T
        low, high = np.maximum(middle - half, first), np.minimum(middle + half, last)
        live = self.pointing.live_until(high) - self.pointing.live_until(low)
        return self.history.weighted(live / (high - low))

    @cached_property
    def after_gap(self) -> np.ndarray:
        """Whether each row follows a break in the data."""
        return np.append(False, self.bins[0][1:] - self.bins[1][:-1] > DROPOUT)

    def rows_of(self, first_cell: int, stop_cell: int) -> slice:
        return slice(*np.searchsorted(self.cells, [first_cell, stop_cell]).tolist())

    def span(self, rows: slice) -> Interval:
        """In AGILE seconds."""
        return float(self.bins[0][rows.start]), float(self.bins[1][rows.stop - 1])

    def passes(self, seen: np.ndarray, rows: slice) -> list[slice]:
        """The unbroken runs among `rows` in which `seen`, given for every row, holds."""
        seen, joined = seen[rows], np.zeros(rows.stop - rows.start + 1, bool)
        joined[1:-1] = seen[1:] & seen[:-1] & ~self.after_gap[rows][1:]
        firsts, lasts = (rows.start + np.flatnonzero(seen & ~link) for link in (joined[:-1], joined[1:]))
        return [slice(first, last + 1) for first, last in zip(firsts.tolist(), lasts.tolist(), strict=True)]


def runs(chosen: np.ndarray) -> list[list[int]]:
    """The first index of each run of true values, and the index after its last."""
    return np.flatnonzero(np.diff(chosen, prepend=False, append=False)).reshape(-1, 2).tolist()
