"""Aperture statistics, and the conversion between p-values and one-sided significance."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr, ndtri, xlogy

from grbray.instruments.agile import paper

DETECTION_SIGMA = 3.0


def sigma_of(p_value: ArrayLike) -> np.ndarray:
    """One-sided: 1.35e-3 is 3σ. A map that is no brighter than the median background map has 0σ."""
    return np.maximum(-ndtri(p_value), 0.0) + 0.0  # adding 0 turns -0 into 0


def p_value_of(sigma: ArrayLike) -> np.ndarray:
    return ndtr(np.negative(sigma))


def li_ma(n_on: ArrayLike, n_off: ArrayLike, alpha: ArrayLike) -> np.ndarray:
    """Equation 17 of Li & Ma (1983), negative for a deficit and defined for zero counts."""
    n_on, n_off, alpha = np.broadcast_arrays(n_on, n_off, alpha)
    total = np.maximum(n_on + n_off, 1)
    half_square = xlogy(n_on, (1 + alpha) / alpha * n_on / total) + xlogy(n_off, (1 + alpha) * n_off / total)
    return np.sign(n_on - alpha * n_off) * np.sqrt(2 * np.maximum(half_square, 0))


def li_ma_known_background(n_on: ArrayLike, expected: float) -> np.ndarray:
    """The limit of `li_ma` for an endless off window."""
    n_on = np.asarray(n_on)
    half_square = xlogy(n_on, n_on / expected) - n_on + expected
    return np.sign(n_on - expected) * np.sqrt(2 * np.maximum(half_square, 0))


def meets_ten_count_rule(n_on: ArrayLike, n_off: ArrayLike) -> np.ndarray:
    return np.minimum(n_on, n_off) >= paper.MIN_COUNTS


def q_values(p_values: np.ndarray) -> np.ndarray:
    """Benjamini and Hochberg's. scipy.stats has them, but takes a second to import."""
    order = np.argsort(-p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.minimum.accumulate(p_values[order] * len(order) / np.arange(len(order), 0, -1))
    return adjusted
