"""A burst's flux, its interval and its upper limit, from a likelihood and a flat prior from zero."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

INTERVAL_LEVEL = 0.6827
UPPER_LIMIT_LEVEL = 0.95
_NEGLIGIBLE = 12.0  # this far below its peak in log, the likelihood is left out
_NODES = 40
_FINE_NODES = 400


@dataclass(frozen=True, eq=False)
class Flux:
    """In ph/cm²/s, for each of several likelihoods."""

    best: np.ndarray
    low: np.ndarray
    high: np.ndarray
    upper_limit: np.ndarray


def flux_posterior(log_likelihood: Callable[[np.ndarray], np.ndarray], highest: np.ndarray) -> Flux:
    """`log_likelihood` takes rising fluxes, a row for each likelihood; none matters beyond its `highest`."""
    # Nodes are even in the root of the flux, in which a Poisson likelihood has one width everywhere.
    steps, rows = np.linspace(0, 1, _NODES), np.arange(len(highest))
    low, high = np.zeros(len(highest)), np.sqrt(highest)
    for _ in range(3):
        roots = low[:, None] + (high - low)[:, None] * steps
        values = log_likelihood(roots**2)
        peak = values.max(axis=1, keepdims=True)
        matters = values - peak > -_NEGLIGIBLE
        low = roots[rows, np.maximum(matters.argmax(axis=1) - 1, 0)]
        high = roots[rows, np.minimum(_NODES - matters[:, ::-1].argmax(axis=1), _NODES - 1)]
    return Flux(*_summarise(roots, values - peak))


def _summarise(
    roots: np.ndarray, log_likelihood: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    from scipy.interpolate import CubicSpline

    steps, rows = np.linspace(0, 1, _FINE_NODES), np.arange(len(roots))
    roots = roots[:, :1] + (roots[:, -1:] - roots[:, :1]) * steps
    density = np.exp(CubicSpline(np.linspace(0, 1, _NODES), log_likelihood, axis=1)(steps))
    mass = density * roots / (density * roots).sum(axis=1, keepdims=True)
    fluxes = roots**2

    by_density = np.argsort(-density, axis=1)
    enough = (np.take_along_axis(mass, by_density, axis=1).cumsum(axis=1) >= INTERVAL_LEVEL).argmax(axis=1)
    inside = density >= density[rows, by_density[rows, enough]][:, None]
    limit = np.minimum((mass.cumsum(axis=1) >= UPPER_LIMIT_LEVEL).argmax(axis=1) + 1, _FINE_NODES - 1)
    return (
        fluxes[rows, by_density[:, 0]],
        np.where(inside, fluxes, np.inf).min(axis=1),
        np.where(inside, fluxes, 0).max(axis=1),
        fluxes[rows, limit],
    )
