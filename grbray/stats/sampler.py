"""p-values by importance sampling, on the observation's own exposure and background.

Maps are drawn with bursts in them, and each is weighted by the inverse of its likelihood ratio under the very
mixture that drew it. That is unbiased for any detector, and reaches far into the tail with few maps.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from grbray.maps.photons import PhotonLists, scatter_photons
from grbray.stats.counting import p_value_of, sigma_of
from grbray.stats.map_likelihood import LikelihoodRatio, average_over_ladder, log_sum_exp
from grbray.stats.totals import TotalLaw

MAX_SIGMA = 8.0  # the ladder of strengths ends soon after
MAX_RELATIVE_ERROR = 0.2  # a p-value known less well than this is not resolved
SAMPLED_MAPS = 20_000  # gives a p-value to about 5%
_PLAIN_SHARE = 0.1  # of maps without a burst: no weight can exceed its inverse
_TIE = 1e-3  # scores this close count as equal, so that rounding cannot break a tie in the map's favour
_PHOTONS_AT_ONCE = 2_000_000
_PHOTON_BUDGET = 40_000_000

Detector = Callable[[PhotonLists], np.ndarray]


@dataclass(frozen=True, eq=False)
class Significance:
    p_value: np.ndarray
    p_value_err: np.ndarray  # NaN where the p-value is only an upper bound

    @classmethod
    def beyond_resolution(cls, n_maps: int) -> "Significance":
        return cls(np.full(n_maps, p_value_of(MAX_SIGMA)), np.full(n_maps, np.nan))

    @property
    def sigma(self) -> np.ndarray:
        return sigma_of(self.p_value)


class Tail:
    """The chance that background alone reaches each score."""

    def __init__(self, scores: np.ndarray, weights: np.ndarray) -> None:
        order = np.argsort(-scores)
        self.scores = scores[order]
        self.p_values = np.cumsum(weights[order]) / weights.sum()
        squares = np.cumsum(weights[order] ** 2) / weights.sum() ** 2
        variance = squares * (1 - self.p_values) ** 2 + (squares[-1] - squares) * self.p_values**2
        self.errors = np.sqrt(variance)

    def _last_at_or_above(self, scores: np.ndarray) -> np.ndarray:
        return np.searchsorted(-self.scores, _TIE - scores, side="right") - 1

    def significance(self, scores: np.ndarray) -> Significance:
        """Beyond the deepest score that is resolved, the p-value there stands as an upper bound."""
        resolved = self.errors <= MAX_RELATIVE_ERROR * self.p_values
        deepest = self._last_at_or_above(self.scores[resolved.argmax()])
        index = self._last_at_or_above(scores)
        used = np.maximum(index, deepest)
        p_value = np.clip(self.p_values[used], p_value_of(MAX_SIGMA), 1)
        bounded = (index < deepest) | (p_value > self.p_values[used])
        return Significance(p_value, np.where(bounded, np.nan, self.errors[used]))

    def threshold(self, p_value: np.ndarray | float) -> np.ndarray:
        """The score at which the tail first exceeds `p_value`."""
        return self.scores[np.minimum(np.searchsorted(self.p_values, p_value), len(self.scores) - 1)]


@dataclass(frozen=True, eq=False)
class WeightedSample:
    """Maps that, with their weights, stand for the background."""

    chunks: list[PhotonLists]
    weights: np.ndarray
    likelihood_scores: np.ndarray

    def tail(self, detector: Detector | None = None) -> Tail:
        """For `detector`, or with none for the likelihood ratio."""
        if detector is None:
            return Tail(self.likelihood_scores, self.weights)
        return Tail(np.concatenate([detector(chunk) for chunk in self.chunks]), self.weights)


def sample_background(
    likelihood: LikelihoodRatio, law: TotalLaw, n_maps: int = SAMPLED_MAPS, seed: int = 0
) -> WeightedSample:
    rng = np.random.default_rng(seed)
    ladder = likelihood.ladder(law.mean)
    n_maps = min(n_maps, max(int(_PHOTON_BUDGET / law.mean), 4000))
    per_rung = int(n_maps * (1 - _PLAIN_SHARE) / len(ladder))
    allotted = np.array([n_maps - per_rung * len(ladder), *[per_rung] * len(ladder)])
    contrasts = np.repeat([0, *ladder], allotted)

    n_chunks = int(n_maps * law.mean / _PHOTONS_AT_ONCE) + 1
    chunks = [_draw_with_bursts(rng, likelihood, law, part) for part in np.array_split(contrasts, n_chunks)]
    log_ratios = np.concatenate([likelihood.log_ratios(chunk, law) for chunk in chunks])
    log_mixture = log_sum_exp(np.pad(log_ratios, [(0, 0), (1, 0)]) + np.log(allotted / n_maps))
    return WeightedSample(chunks, np.exp(-log_mixture), average_over_ladder(log_ratios, ladder))


def _draw_with_bursts(
    rng: np.random.Generator, likelihood: LikelihoodRatio, law: TotalLaw, contrasts: np.ndarray
) -> PhotonLists:
    templates = likelihood.templates
    totals = law.draw(rng, contrasts)
    from_burst = rng.binomial(totals, contrasts / (1 + contrasts))
    positions = rng.choice(len(templates.weights), len(totals), p=templates.weights)
    bursts = PhotonLists.from_sizes(from_burst, templates.draw_pixels(rng, np.repeat(positions, from_burst)))
    return scatter_photons(rng, totals - from_burst, templates.exposure) + bursts
