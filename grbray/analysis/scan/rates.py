"""False-alarm rates, from the scores that redrawn times gave."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from grbray.analysis.scan.score import YEAR

_STEPS = 100  # in one unit of score. Counting them keeps memory the same for any length of archive


@dataclass
class Chance:
    redraws: int
    seconds: float = 0.0  # scanned in each
    _counts: Counter[int] = field(default_factory=Counter)

    def add(self, scores: Iterable[float]) -> None:
        """Rounded up, so that no rate is understated."""
        self._counts.update(np.ceil(np.fromiter(scores, float) * _STEPS).astype(int).tolist())

    @property
    def scores(self) -> np.ndarray:
        """The distinct ones, rising."""
        return np.array(sorted(self._counts)) / _STEPS

    def reaching(self, scores: np.ndarray) -> np.ndarray:
        """How many of all the redraws' candidates have at least each score."""
        counts = [self._counts[step] for step in sorted(self._counts)]
        return np.cumsum([0, *counts[::-1]])[::-1][np.searchsorted(self.scores, scores)]

    def expected(self, scores: np.ndarray) -> np.ndarray:
        """In one scan. The one that is added stands for the candidate itself, and sets the least rate."""
        return (self.reaching(scores) + 1) / self.redraws

    def per_year(self, scores: np.ndarray) -> np.ndarray:
        return self.expected(scores) * YEAR / self.seconds
