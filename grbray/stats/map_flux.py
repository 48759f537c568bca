"""A burst's flux, its interval and its upper limit, from the likelihood averaged over position."""

from dataclasses import astuple, dataclass

import numpy as np

from grbray.instruments.agile.response import ENERGY_BAND, PHOTON_INDEX
from grbray.maps.photons import PhotonLists
from grbray.stats.map_likelihood import LikelihoodRatio, log_mean_product
from grbray.stats.templates import Templates

INTERVAL_LEVEL = 0.6827
UPPER_LIMIT_LEVEL = 0.95
_NEGLIGIBLE = 12.0  # this far below its peak in log, the likelihood is left out
_NODES = 40
_FINE_NODES = 400
_MAPS_AT_ONCE = 2000
_ERG_PER_MEV = 1.602176634e-6


def _band_integral(power: float) -> float:
    return (ENERGY_BAND[1] ** power - ENERGY_BAND[0] ** power) / power


MEAN_PHOTON_ERG = _ERG_PER_MEV * _band_integral(2 - PHOTON_INDEX) / _band_integral(1 - PHOTON_INDEX)


@dataclass(frozen=True, eq=False)
class Flux:
    """In ph/cm²/s, for each map."""

    best: np.ndarray
    low: np.ndarray
    high: np.ndarray
    upper_limit: np.ndarray


def fit_background_total(photons: PhotonLists, likelihood: LikelihoodRatio) -> np.ndarray:
    """How many of each map's photons are background, when nothing else tells. Not for significances."""
    contrasts = np.geomspace(1e-3, 1e4, 57)
    fit = likelihood.log_shape_ratios(photons, contrasts) - photons.sizes[:, None] * np.log1p(contrasts)
    return np.maximum(photons.sizes / (1 + contrasts[fit.argmax(axis=1)]), 0.5)


def measure_flux(photons: PhotonLists, templates: Templates, background_total: np.ndarray) -> Flux:
    """With a flat prior on flux from zero, so that a limit is positive and finite for any count."""
    chunks = [slice(start, start + _MAPS_AT_ONCE) for start in range(0, len(photons), _MAPS_AT_ONCE)]
    parts = [_measure(photons[chunk], templates, background_total[chunk]) for chunk in chunks]
    return Flux(*np.hstack([astuple(part) for part in parts]))


def _measure(photons: PhotonLists, templates: Templates, background_total: np.ndarray) -> Flux:
    intensity = (background_total / templates.exposure_sum)[:, None]
    cost, unscaled = intensity * templates.acceptance, np.ones(len(templates.weights))

    def log_likelihood(fluxes: np.ndarray) -> np.ndarray:
        values = log_mean_product(photons, templates, fluxes / intensity, unscaled, cost)
        return values - values.max(axis=1, keepdims=True)

    # Nodes are even in the root of the flux, in which a Poisson likelihood has one width everywhere.
    steps, rows = np.linspace(0, 1, _NODES), np.arange(len(photons))
    low = np.zeros(len(photons))
    high = np.sqrt(10 * (photons.sizes + 10) / (templates.weights @ templates.acceptance))
    for _ in range(3):
        roots = low[:, None] + (high - low)[:, None] * steps
        values = log_likelihood(roots**2)
        matters = values > -_NEGLIGIBLE
        low = roots[rows, np.maximum(matters.argmax(axis=1) - 1, 0)]
        high = roots[rows, np.minimum(_NODES - matters[:, ::-1].argmax(axis=1), _NODES - 1)]
    return _summarise(roots, values)


def _summarise(roots: np.ndarray, log_likelihood: np.ndarray) -> Flux:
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
    return Flux(
        best=fluxes[rows, by_density[:, 0]],
        low=np.where(inside, fluxes, np.inf).min(axis=1),
        high=np.where(inside, fluxes, 0).max(axis=1),
        upper_limit=fluxes[rows, limit],
    )
