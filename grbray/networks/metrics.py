"""How well scores separate bursts from background."""

import numpy as np

from grbray.maps.photons import PhotonLists
from grbray.stats.counting import p_value_of
from grbray.stats.map_likelihood import LikelihoodRatio
from grbray.stats.map_null import sample_background
from grbray.stats.totals import PoissonTotal


def roc_curve(scores: np.ndarray, background: np.ndarray, burst: np.ndarray) -> tuple[np.ndarray, ...]:
    """False and true positive rates, and their thresholds, from each map's weight under either hypothesis.

    Tied maps enter together, so interpolating the curve gives the randomised test of any exact size.
    `burst` may have a column for each of several kinds of burst.
    """
    order = np.argsort(-scores)
    ends = np.append(np.diff(scores[order]) != 0, True)
    rates = [np.cumsum(weights[order], axis=0)[ends] for weights in (background, burst)]
    return (
        *(np.insert(rate / rate[-1], 0, 0, axis=0) for rate in rates),
        np.append(np.inf, scores[order][ends]),
    )


def best_threshold(scores: np.ndarray, labels: np.ndarray) -> float:
    false_rate, true_rate, thresholds = roc_curve(scores, 1.0 - labels, labels.astype(float))
    return float(thresholds[np.argmax(true_rate * labels.mean() - false_rate * (1 - labels.mean()))])


def accuracy(scores: np.ndarray, labels: np.ndarray, threshold: float) -> float:
    return float(np.mean((scores >= threshold) == labels))


def area_under_curve(scores: np.ndarray, labels: np.ndarray) -> float:
    false_rate, true_rate, _ = roc_curve(scores, 1.0 - labels, labels.astype(float))
    return float(np.trapezoid(true_rate, false_rate))


class SensitivityProbe:
    """One weighted sample, which gives any detector's efficiency at an exact false-alarm rate."""

    def __init__(self, likelihood: LikelihoodRatio, expected_total: float, n_maps: int, seed: int) -> None:
        self.density = float(likelihood.templates.background_density(expected_total))
        sample = sample_background(likelihood, PoissonTotal(expected_total), n_maps, seed)
        self.photons = PhotonLists.concatenate(sample.chunks)
        self.likelihood_scores = sample.likelihood_scores
        ladder = likelihood.ladder(expected_total) * expected_total
        self.strengths = np.geomspace(ladder[0] / 4, ladder[-1] * 1.6, 48)  # expected burst photons
        log_ratios = (
            likelihood.log_shape_ratios(self.photons, self.strengths / expected_total) - self.strengths
        )
        self._weights = sample.weights, sample.weights[:, None] * np.exp(log_ratios)

    def efficiency(self, scores: np.ndarray, sigma: float) -> np.ndarray:
        """The share of bursts detected, at each of `strengths`."""
        false_rate, true_rates, _ = roc_curve(scores, *self._weights)
        return np.array([np.interp(p_value_of(sigma), false_rate, rate) for rate in true_rates.T])

    def f50(self, efficiency: np.ndarray) -> float:
        """The expected photons at which half of the bursts are detected; at most the largest strength."""
        return float(np.interp(0.5, np.maximum.accumulate(efficiency), self.strengths))
