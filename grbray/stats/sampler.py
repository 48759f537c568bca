"""p-values by importance sampling, under any null.

Samples are drawn with bursts in them, and each is weighted by the inverse of its likelihood ratio under the
very mixture that drew it. That is unbiased for any detector, and reaches far into the tail with few samples.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

import numpy as np

from grbray.stats.counting import p_value_of, sigma_of

MAX_SIGMA = 8.0  # the ladder of strengths ends soon after
MAX_RELATIVE_ERROR = 0.2  # a p-value known less well than this is not resolved
# Burst strengths are set by their expected significance, so that one ladder suits every background.
LADDER_SIGMAS = np.arange(2.5, 10)
MAX_SAMPLES = 20_000  # gives a p-value to about 5%
_FIRST_SAMPLES = 400

Samples = TypeVar("Samples")


def log_sum_exp(values: np.ndarray) -> np.ndarray:
    """Over the last axis. Several times as fast as scipy's on short rows."""
    largest = values.max(axis=-1)
    return largest + np.log(np.exp(values - largest[..., None]).sum(axis=-1))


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

    def __init__(self, scores: np.ndarray, weights: np.ndarray, tie: float = 1e-3) -> None:
        """Scores within `tie` count as equal, so that rounding cannot break a tie in the burst's favour."""
        self._tie = tie
        order = np.argsort(-scores)
        self.scores = scores[order]
        self.p_values = np.cumsum(weights[order]) / weights.sum()
        squares = np.cumsum(weights[order] ** 2) / weights.sum() ** 2
        variance = squares * (1 - self.p_values) ** 2 + (squares[-1] - squares) * self.p_values**2
        self.errors = np.sqrt(variance)

    def _last_at_or_above(self, scores: np.ndarray) -> np.ndarray:
        return np.searchsorted(-self.scores, self._tie - scores, side="right") - 1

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
class Draws(Generic[Samples]):
    samples: Samples
    log_ratios: np.ndarray  # by sample and rung: exact, of a draw with such a burst against one without
    scores: np.ndarray  # by sample first: those of the likelihood ratio as a detector


class Null(Protocol[Samples]):
    def draw(self, rng: np.random.Generator, rungs: np.ndarray) -> Draws[Samples]:
        """A sample for each of `rungs`: with a burst of that rung of the ladder, or for -1 with none."""


class Sampler(Generic[Samples]):
    """Samples that, with their weights, stand for the background."""

    def __init__(self, null: Null[Samples], seed: int = 0) -> None:
        self._null, self._rng = null, np.random.default_rng(seed)
        self._allotted = np.zeros(1 + len(LADDER_SIGMAS), int)
        self._log_ratios: list[np.ndarray] = []

    def __len__(self) -> int:
        return int(self._allotted.sum())

    def draw(self, allotted: np.ndarray) -> Draws[Samples]:
        """`allotted` counts the samples without a burst, and then those of each rung."""
        draws = self._null.draw(self._rng, np.repeat(np.arange(len(allotted)) - 1, allotted))
        self._allotted += allotted
        self._log_ratios.append(draws.log_ratios)
        return draws

    @property
    def weights(self) -> np.ndarray:
        """Of every sample so far."""
        used = self._allotted > 0
        log_ratios = np.pad(np.concatenate(self._log_ratios), [(0, 0), (1, 0)])[:, used]
        return np.exp(-log_sum_exp(log_ratios + np.log(self._allotted[used] / len(self))))


def calibrate(
    null: Null[Samples],
    detector: Callable[[Draws[Samples]], np.ndarray],
    observed: np.ndarray,
    tie: float,
    most_at_once: int,
    most: int = MAX_SAMPLES,
) -> Significance:
    """The significance of each of several scores, from as many samples as the first one's error needs.

    Scores are log likelihood ratios, or near them. `detector` gives them by sample and score.
    """
    sampler = Sampler(null)
    scores: list[np.ndarray] = []

    def draw(count: int, shares: np.ndarray) -> None:
        batches = -(-count // most_at_once)
        scores.extend(
            detector(sampler.draw(np.ceil(shares * count / batches).astype(int))) for _ in range(batches)
        )

    def significance(column: int) -> Significance:
        return Tail(every[:, column], weights, tie).significance(observed[column : column + 1])

    draw(_FIRST_SAMPLES, _aimed_at(np.sqrt(2 * np.maximum(observed + 2, 0))))
    while True:
        every, weights = np.concatenate(scores), sampler.weights
        first = significance(0)
        wanted = min(_samples_needed(first, len(sampler)), most)
        if wanted <= len(sampler):
            break
        draw(max(wanted - len(sampler), _FIRST_SAMPLES), _aimed_at(first.sigma + np.isnan(first.p_value_err)))
    found = [first, *map(significance, range(1, len(observed)))]
    return Significance(
        *(np.concatenate(values) for values in zip(*(vars(one).values() for one in found), strict=True))
    )


def _aimed_at(sigmas: np.ndarray) -> np.ndarray:
    """The mixture that best resolves these significances. A tenth has no burst, which bounds the weights."""
    distances = np.minimum(sigmas, LADDER_SIGMAS[-1])[:, None] - np.append(0.5, LADDER_SIGMAS)
    shares = np.exp(-0.5 * distances**2) * (np.abs(distances) < 2.1)
    shares = 0.9 * (shares / shares.sum(axis=1, keepdims=True)).mean(axis=0)
    shares[0] += 0.1
    return shares


def _samples_needed(found: Significance, drawn: int) -> int:
    """For an error of 5% below p = 0.01, and of 0.05σ above. A bound below 8σ may yet be deepened."""
    (p_value,), (error,), (sigma,) = found.p_value, found.p_value_err, found.sigma
    if np.isnan(error):
        return drawn if p_value <= p_value_of(MAX_SIGMA) else 3 * drawn
    allowed = 0.05 * (p_value if p_value < 0.01 else np.exp(-0.5 * sigma**2) / np.sqrt(2 * np.pi))
    return drawn if error <= allowed else int(min(1.1 * (error / allowed) ** 2, 5) * drawn)
