"""The law of a map's total count without a burst, for each state of knowledge about the background.

A burst of *contrast* c adds c photons for each background photon. Every law can draw totals with a burst,
and gives the `log_penalty` that, added to Σ log(1 + c ψ/b), is the exact log likelihood ratio of that draw.
"""

from dataclasses import dataclass

import numpy as np

from grbray.maps.conditions import G_ISO_UNIT, KnownBackground


@dataclass(frozen=True)
class PoissonTotal:
    mean: float

    def draw(self, rng: np.random.Generator, contrast: np.ndarray) -> np.ndarray:
        return rng.poisson(self.mean * (1 + contrast))

    def log_penalty(self, total: np.ndarray, contrast: np.ndarray) -> np.ndarray:
        return -contrast * self.mean


@dataclass(frozen=True)
class FixedTotal:
    """Conditioned on the count that was seen, which makes the background level irrelevant."""

    count: int

    @property
    def mean(self) -> float:
        return max(self.count, 1)

    def draw(self, rng: np.random.Generator, contrast: np.ndarray) -> np.ndarray:
        return np.full(len(contrast), self.count)

    def log_penalty(self, total: np.ndarray, contrast: np.ndarray) -> np.ndarray:
        return -total * np.log1p(contrast)


TotalLaw = PoissonTotal | FixedTotal


def law_of(background: KnownBackground, exposure_sum: float) -> PoissonTotal:
    return PoissonTotal(background.g_iso * G_ISO_UNIT * exposure_sum)
