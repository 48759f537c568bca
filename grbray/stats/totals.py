"""The law of a map's total count without a burst, for each state of knowledge about the background.

A burst of *contrast* c adds c photons for each background photon. Every law can draw totals with a burst,
and gives the `log_penalty` that, added to Σ log(1 + c ψ/b), is the exact log likelihood ratio of that draw.
"""

from dataclasses import dataclass

import numpy as np

from grbray.maps.conditions import G_ISO_UNIT, KnownBackground, MeasuredBackground


@dataclass(frozen=True)
class PoissonTotal:
    mean: float

    def draw(self, rng: np.random.Generator, contrast: np.ndarray) -> np.ndarray:
        return rng.poisson(self.mean * (1 + contrast))

    def log_penalty(self, total: np.ndarray, contrast: np.ndarray) -> np.ndarray:
        return -contrast * self.mean


@dataclass(frozen=True)
class PredictedTotal:
    """The negative binomial law that an off window predicts.

    With a shape of n_off + 1 its tail is that of the exact on/off test for a window of fixed length,
    and errs on the safe side for a window that was extended until it held its counts.
    """

    shape: int
    alpha: float  # on exposure over off exposure

    @property
    def mean(self) -> float:
        return self.shape * self.alpha

    def draw(self, rng: np.random.Generator, contrast: np.ndarray) -> np.ndarray:
        return rng.negative_binomial(self.shape, 1 / (1 + self.alpha * (1 + contrast)))

    def log_penalty(self, total: np.ndarray, contrast: np.ndarray) -> np.ndarray:
        return -(total + self.shape) * np.log1p(contrast * self.alpha / (1 + self.alpha))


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


TotalLaw = PoissonTotal | PredictedTotal | FixedTotal


def law_of(background: KnownBackground | MeasuredBackground, exposure_sum: float) -> TotalLaw:
    if isinstance(background, KnownBackground):
        return PoissonTotal(background.g_iso * G_ISO_UNIT * exposure_sum)
    return PredictedTotal(background.counts + 1, exposure_sum / background.exposure)
