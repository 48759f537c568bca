"""The paper's calibration: thresholds from plain background maps, and their fit across g_iso."""

from dataclasses import dataclass

import numpy as np

from grbray.stats.counting import p_value_of

TABLE_SIGMAS = np.array([3, 3.5, 4, 4.5, 5])
BINS_PER_UNIT = 256
MIN_EXPECTED_EXCEEDANCES = 2  # the paper's 1e7 maps hold 2.9 at 5σ
_LARGEST_SCORE = 1000


@dataclass(frozen=True, eq=False)
class ScoreHistogram:
    """Only filled bins are held, and scores are bounded, so its size does not grow with the maps."""

    bins: np.ndarray  # rising; bin i starts at the score i / BINS_PER_UNIT
    counts: np.ndarray

    @classmethod
    def of(cls, scores: np.ndarray) -> "ScoreHistogram":
        bins = np.floor(np.clip(scores, -_LARGEST_SCORE, _LARGEST_SCORE) * BINS_PER_UNIT).astype(np.int32)
        return cls(*np.unique(bins, return_counts=True))

    def __add__(self, other: "ScoreHistogram") -> "ScoreHistogram":
        bins, places = np.unique(np.append(self.bins, other.bins), return_inverse=True)
        return ScoreHistogram(
            bins, np.bincount(places, np.append(self.counts, other.counts)).astype(np.int64)
        )

    @property
    def n_maps(self) -> int:
        return int(self.counts.sum())

    @property
    def scores(self) -> np.ndarray:
        return self.bins / BINS_PER_UNIT

    @property
    def n_above(self) -> np.ndarray:
        """Maps at or above each of `scores`."""
        return np.cumsum(self.counts[::-1])[::-1]

    def threshold(self, sigma: float) -> tuple[float, int] | None:
        """The lowest score that background reaches no more often than `sigma` says, and the maps that did."""
        allowed = p_value_of(sigma) * self.n_maps
        too_common = int(np.sum(self.n_above > allowed))
        if allowed < MIN_EXPECTED_EXCEEDANCES or too_common == len(self.bins):
            return None
        return float(self.bins[too_common - 1] + 1) / BINS_PER_UNIT, int(self.n_above[too_common])


def fit_across_background(g_iso: np.ndarray, thresholds: np.ndarray) -> tuple[float, float] | None:
    """Intercept and slope of threshold against ln g_iso, if two levels or more resolve it."""
    if len(g_iso) < 2:
        return None
    slope, intercept = np.polyfit(np.log(g_iso), thresholds, 1)
    return float(intercept), float(slope)
