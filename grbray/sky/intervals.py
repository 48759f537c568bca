"""Sets of times, as sorted lists of disjoint half-open intervals in AGILE seconds."""

from collections.abc import Iterable

import numpy as np

Interval = tuple[float, float]

# Rounding leaves shorter slivers than this between files that abut.
SLIVER = 1e-6


def within(intervals: list[Interval], start: float, stop: float) -> list[Interval]:
    clipped = [(max(low, start), min(high, stop)) for low, high in intervals]
    return [(low, high) for low, high in clipped if high - low > SLIVER]


def subtract(intervals: list[Interval], removed: Iterable[Interval]) -> list[Interval]:
    """What is left of `intervals`. Those `removed` may overlap, and come in any order."""
    left: list[Interval] = []
    cuts = sorted((start, stop) for start, stop in removed if start < stop)
    for low, high in intervals:
        for start, stop in cuts:
            if start < high and stop > low:
                left.append((low, start))
                low = stop
        left.append((low, high))
    return [(low, high) for low, high in left if high - low > SLIVER]


def duration(intervals: list[Interval]) -> float:
    return float(sum(stop - start for start, stop in intervals))


def inside(intervals: list[Interval], time: np.ndarray) -> np.ndarray:
    return np.searchsorted(np.ravel(intervals), time, side="right") % 2 == 1


def running_total(bins: tuple[np.ndarray, np.ndarray], amounts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each bin's start and stop in turn, and the sum of the bins' amounts up to each of those times."""
    ends = np.cumsum(amounts)
    return np.column_stack(bins).ravel(), np.column_stack([ends - amounts, ends]).ravel()
