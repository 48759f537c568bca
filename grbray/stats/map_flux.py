"""A burst's flux, its interval and its upper limit, from the likelihood averaged over position."""

from dataclasses import astuple

import numpy as np

from grbray.maps.photons import PhotonLists
from grbray.stats.flux import Flux, flux_posterior
from grbray.stats.map_likelihood import LikelihoodRatio, log_mean_product
from grbray.stats.templates import Templates

_MAPS_AT_ONCE = 2000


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

    return flux_posterior(
        lambda fluxes: log_mean_product(photons, templates, fluxes / intensity, unscaled, cost),
        10 * (photons.sizes + 10) / (templates.weights @ templates.acceptance),
    )
