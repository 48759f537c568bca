"""When an instrument was live, and where it and the Earth pointed."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from grbray.sky.intervals import Interval

DROPOUT = 0.35  # seconds: a shorter break between rows is dead time, and no gap in the good times


@dataclass(frozen=True, eq=False)
class PointingHistory:
    """The rows that give exposure, in time order. Directions are J2000 unit vectors, of shape (n, 3)."""

    time: np.ndarray  # AGILE seconds at the start of each row
    livetime: np.ndarray  # seconds
    boresight: np.ndarray
    earth: np.ndarray

    def between(self, tmin: float, tmax: float) -> "PointingHistory":
        return self[slice(*np.searchsorted(self.time, [tmin, tmax]))]

    def weighted(self, livetime: np.ndarray) -> "PointingHistory":
        return PointingHistory(self.time, livetime, self.boresight, self.earth)

    def __getitem__(self, rows: np.ndarray | slice) -> "PointingHistory":
        return PointingHistory(self.time[rows], self.livetime[rows], self.boresight[rows], self.earth[rows])


@dataclass(frozen=True, eq=False)
class Pointing:
    """Live time in disjoint rows, and the attitude at nodes between which it is interpolated.

    Times are AGILE seconds, in order. Every run of rows has a node at each of its ends.
    """

    start: np.ndarray
    stop: np.ndarray
    livetime: np.ndarray  # seconds, spread evenly over the row
    node_time: np.ndarray
    boresight: np.ndarray  # J2000 unit vectors by node, of shape (n, 3)
    earth: np.ndarray  # towards the Earth's centre

    @cached_property
    def good_times(self) -> list[Interval]:
        if not len(self.start):
            return []
        breaks = np.flatnonzero(self.start[1:] - self.stop[:-1] > DROPOUT)
        starts, stops = self.start[np.append(0, breaks + 1)], self.stop[np.append(breaks, -1)]
        return list(zip(starts.tolist(), stops.tolist(), strict=True))

    @cached_property
    def _live_before(self) -> np.ndarray:
        return np.cumsum(self.livetime, dtype=float) - self.livetime

    def live_until(self, time: np.ndarray) -> np.ndarray:
        """The live seconds from the first row to each time."""
        row = np.maximum(np.searchsorted(self.start, time, side="right") - 1, 0)
        share = np.clip((time - self.start[row]) / (self.stop[row] - self.start[row]), 0, 1)
        return self._live_before[row] + share * self.livetime[row]

    def time_at_live(self, live: np.ndarray) -> np.ndarray:
        """The inverse of `live_until`."""
        row = np.searchsorted(self._live_before, live, side="right") - 1
        share = np.minimum((live - self._live_before[row]) / np.maximum(self.livetime[row], 1e-30), 1)
        return self.start[row] + share * (self.stop[row] - self.start[row])

    def attitude(self, time: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The boresight and the Earth's direction."""
        node = np.clip(np.searchsorted(self.node_time, time), 1, len(self.node_time) - 1)
        before, after = self.node_time[node - 1], self.node_time[node]
        share = np.clip((time - before) / np.maximum(after - before, 1e-9), 0, 1)[:, None]
        boresight, earth = (
            vectors[node - 1] * (1 - share) + vectors[node] * share
            for vectors in (self.boresight, self.earth)
        )
        return _normalised(boresight), _normalised(earth)

    def sampled(self, start: np.ndarray, stop: np.ndarray) -> PointingHistory:
        """A row for each bin of time, with its exact live time and the attitude of its middle."""
        livetime = self.live_until(stop) - self.live_until(start)
        return PointingHistory(start, livetime, *self.attitude((start + stop) / 2))


def _normalised(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.sqrt(np.vecdot(vectors, vectors))[:, None]
