"""Efficiency curves of all the detectors, at equal true false-alarm rates."""

import numpy as np
from astropy.table import Table, vstack

from grbray.instruments.agile import paper
from grbray.maps.grid import APERTURE
from grbray.networks.metrics import SensitivityProbe
from grbray.networks.model import Model
from grbray.stats import counting
from grbray.stats.map_likelihood import LikelihoodRatio

SIGMAS = (3, 5)
OFF_COUNTS = 12.0  # Li & Ma's off window: what 6 hours hold on average
LI_MA_TEN = "Li & Ma, ten-count rule"


def efficiency_curves(
    likelihood: LikelihoodRatio, expected_total: float, models: dict[str, Model], n_maps: int, seed: int = 1
) -> Table:
    """Columns: detector, sigma, photons (expected from the burst), flux, efficiency and f50 (in photons)."""
    templates = likelihood.templates
    probe = SensitivityProbe(likelihood, expected_total, n_maps, seed)
    n_on = probe.photons.total(APERTURE)
    expected_on = expected_total * templates.exposure[APERTURE].sum() / templates.exposure_sum
    n_off = np.random.default_rng(seed).poisson(OFF_COUNTS, len(n_on))
    li_ma = counting.li_ma(n_on, n_off, expected_on / OFF_COUNTS)
    scores = {
        name: model.network.score(probe.photons, templates.exposure, probe.density)
        for name, model in models.items()
    }
    scores |= {
        "likelihood ratio": probe.likelihood_scores,
        "Poisson count": n_on.astype(float),
        "Li & Ma": li_ma,
    }
    # The rule discards maps outright, so this detector cannot spend all of its false-alarm rate.
    scores[LI_MA_TEN] = np.where(n_on >= paper.MIN_COUNTS, li_ma, -1e9)

    curves = []
    for name, values in scores.items():
        for sigma in SIGMAS:
            efficiency = probe.efficiency(values, sigma)
            curve = Table({"photons": probe.strengths, "efficiency": efficiency})
            curve["flux"] = probe.strengths / templates.mean_acceptance
            curve["detector"], curve["sigma"], curve["f50"] = name, sigma, probe.f50(efficiency)
            curves.append(curve)
    return vstack(curves)
