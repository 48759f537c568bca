"""Sensitivity, and the coverage of limits, intervals and positions."""

import numpy as np
from astropy.table import Table

from benchmarks.validation.scenes import burst_maps, exposure_of
from grbray.analysis.one_map import analyse
from grbray.maps.conditions import G_ISO_UNIT, Conditions, KnownBackground, PositionPrior
from grbray.maps.grid import GRID
from grbray.networks.comparison import efficiency_curves
from grbray.networks.metrics import SensitivityProbe
from grbray.networks.model import Model
from grbray.sky.directions import deproject
from grbray.stages.models import load_model
from grbray.stats.map_likelihood import LikelihoodRatio
from grbray.stats.templates import Templates


def curves(shape: str, centre: float, g_iso: float, n: int, models: dict[str, Model]) -> Table:
    exposure = exposure_of(shape, centre)
    likelihood = LikelihoodRatio(Templates.of(Conditions(exposure)))
    return efficiency_curves(likelihood, g_iso * G_ISO_UNIT * exposure.sum(), models, n)


def f50(table: Table) -> dict[tuple[str, int], float]:
    return {(row["detector"], row["sigma"]): row["f50"] for row in table}


def sensitivity(shape: str, centre: float, g_iso: float, n: int, model: Model | None = None) -> dict:
    needed = f50(curves(shape, centre, g_iso, n, {"cnn": model or load_model()}))
    row = {f"ideal F50 {sigma}σ": needed["likelihood ratio", sigma] for sigma in (3, 5)}
    return row | {
        f"CNN/ideal {sigma}σ": needed["cnn", sigma] / needed["likelihood ratio", sigma] for sigma in (3, 5)
    }


def at_density(density: float, n: int, model: Model) -> dict:
    """On a flat exposure, as in a search, with a background of `density` counts per sr."""
    exposure = GRID.solid_angles.reshape(GRID.shape)
    likelihood = LikelihoodRatio(Templates.of(Conditions(exposure)))
    probe = SensitivityProbe(likelihood, density * exposure.sum(), n, seed=1)
    scores, row = model.network.score(probe.photons, exposure, probe.density), {}
    for sigma in (3, 5):
        ideal, cnn = (probe.f50(probe.efficiency(one, sigma)) for one in (probe.likelihood_scores, scores))
        row |= {f"ideal F50 {sigma}σ": ideal, f"CNN/ideal {sigma}σ": cnn / ideal}
    errors = (scores - probe.likelihood_scores)[probe.likelihood_scores < 20]
    return row | {"mean error": errors.mean(), "scatter": errors.std()}


def coverage(
    shape: str,
    centre: float,
    g_iso: float,
    photons: float,
    n: int,
    known: bool = True,
    prior: PositionPrior | None = None,
) -> dict:
    """For simulated bursts of `photons` expected photons, placed as the prior says."""
    background = KnownBackground(g_iso) if known else None
    observation = Conditions(exposure_of(shape, centre), background, prior or PositionPrior())
    flux = photons / Templates.of(observation).mean_acceptance
    maps, x, y = burst_maps(np.random.default_rng(5), observation, g_iso, flux, n)
    rows = analyse(maps, observation, load_model()).table
    placed = ~rows["best_x"].mask
    cosines = (deproject(rows["best_x"].filled(0), rows["best_y"].filled(0)) * deproject(x, y)).sum(axis=1)
    inside = np.degrees(np.arccos(np.minimum(cosines, 1))) <= rows["best_radius"].filled(0)
    return {
        "at 3σ": np.mean(rows["sigma"] >= 3),
        "at 5σ": np.mean(rows["sigma"] >= 5),
        "mean flux/true": rows["flux"].mean() / flux,
        "68% interval": np.mean((rows["flux_lo"] <= flux) & (flux <= rows["flux_hi"])),
        "95% limit": np.mean(rows["flux_ul"] >= flux),
        "90% region": inside[placed].mean() if placed.any() else np.nan,
    }
