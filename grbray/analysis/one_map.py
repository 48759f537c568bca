"""From the photons of an observation to its result rows."""

import os
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from astropy.table import Table
from scipy.special import expit
from threadpoolctl import threadpool_limits

from grbray.analysis.columns import result_table
from grbray.errors import GrbrayError
from grbray.instruments.agile.response import PHOTON_INDEX, channel_response
from grbray.maps.conditions import G_ISO_UNIT, Conditions, KnownBackground
from grbray.maps.grid import APERTURE
from grbray.maps.photons import PhotonLists
from grbray.networks.model import BRIGHTEST_LOG_RATIO, Model
from grbray.sky.directions import deproject, longitude_latitude
from grbray.stats import counting
from grbray.stats.counting import DETECTION_SIGMA
from grbray.stats.flux import Flux
from grbray.stats.map_flux import fit_background_total, measure_flux
from grbray.stats.map_likelihood import LikelihoodRatio
from grbray.stats.map_null import sample_background
from grbray.stats.map_position import localise
from grbray.stats.sampler import MAX_SIGMA, Significance
from grbray.stats.templates import Templates
from grbray.stats.totals import FixedTotal, TotalLaw, law_of

MAX_PHOTONS = 100_000  # in one map, seen or expected
_MAX_THREADS = 4  # each holds a calibration's maps
_PLANE_NOTE = "the Galaxy's glow would pass for a burst here: give --background a map of it, or use search"


@dataclass(frozen=True, eq=False)
class Analysis:
    table: Table  # a row for each map
    membership: np.ndarray  # for each photon of a detection, the chance that it is the burst's; else NaN


def analyse(photons: PhotonLists, observation: Conditions, model: Model | None) -> Analysis:
    """With no model, the likelihood ratio is the detector."""
    exposed = observation.exposure.ravel() > 0
    membership, counted = np.full(len(photons.pixels), np.nan), exposed[photons.pixels]
    photons = photons.within(exposed)
    templates = Templates.of(observation)
    row: dict[str, Any] = {
        "exposure": observation.exposure.ravel()[APERTURE].sum()
        / observation.frame.solid_angles.ravel()[APERTURE].sum(),
        "dispersion": observation.dispersion,
    }
    if templates.mean_acceptance == 0 or (row["exposure"] == 0 and not observation.prior.is_wide):
        return Analysis(result_table(len(photons), status="no_exposure", **row), membership)

    if observation.near_plane and observation.sky_shape is None:
        row |= {"status": "near_galactic_plane", "n_on": photons.total(APERTURE), "note": _PLANE_NOTE}
        return Analysis(result_table(len(photons), **row), membership)

    likelihood = LikelihoodRatio(templates)
    row |= aperture_counts(photons, observation)
    row |= significances(photons, observation, likelihood, model)

    if observation.background is None:
        background_total = fit_background_total(photons, likelihood)
    else:
        background_total = np.full(len(photons), law_of(observation.background, templates.exposure_sum).mean)
    flux = measure_flux(photons, templates, background_total)
    if observation.other_band:
        row |= {"status": "other_energy_band", "note": f"{observation.other_band}, so no flux is quoted"}
    else:
        row |= {"status": "ok", **_flux_columns(observation, flux)}

    detected = row["sigma"] >= DETECTION_SIGMA
    if detected.any():
        burst_total = np.maximum(flux.best * (templates.weights @ templates.acceptance), 1)
        found = localise(photons[detected], observation, (burst_total / background_total)[detected])
        membership[np.flatnonzero(counted)[detected[photons.owners]]] = found.membership
        x, y = observation.frame.from_grid(found.x, found.y)
        position = {"best_x": x, "best_y": y, "best_radius": found.radius}
        if observation.centre is not None:
            equatorial = deproject(x, y) @ observation.centre.equatorial_axes
            position["best_ra"], position["best_dec"] = longitude_latitude(equatorial)
        for name, values in position.items():
            row[name] = np.full(len(photons), np.nan)
            row[name][detected] = values
    return Analysis(result_table(len(photons), **row), membership)


def significances(
    photons: PhotonLists, observation: Conditions, likelihood: LikelihoodRatio, model: Model | None
) -> dict[str, np.ndarray]:
    """Maps that share a law for their total count share one calibration."""
    groups: list[tuple[TotalLaw, np.ndarray]]
    if observation.background is None:
        groups = [(FixedTotal(int(size)), photons.sizes == size) for size in np.unique(photons.sizes)]
    else:
        groups = [(law_of(observation.background, likelihood.templates.exposure_sum), photons.sizes >= 0)]
    expected = max(law.mean for law, _ in groups)
    if expected > MAX_PHOTONS:
        raise GrbrayError(
            f"this background and exposure give {expected:.3g} photons in a map, over the limit of "
            f"{MAX_PHOTONS}; g_iso is in 1e-5 cts/cm²/s/sr, and an exposure map in cm² s sr"
        )
    columns: dict[str, np.ndarray] = defaultdict(lambda: np.full(len(photons), np.nan))

    def calibrate(group: tuple[TotalLaw, np.ndarray]) -> dict[str, np.ndarray]:
        return _calibrate(photons[group[1]], observation, likelihood, group[0], model)

    # The matrices are small, and BLAS's own threads would only wait for each other.
    with threadpool_limits(1, "blas"), ThreadPoolExecutor(min(os.cpu_count() or 1, _MAX_THREADS)) as pool:
        for (_, members), found in zip(groups, pool.map(calibrate, groups), strict=True):
            for name, values in found.items():
                columns[name][members] = values
    by_network = columns.pop("by_network") == 1
    return {
        **columns,
        "detector": np.where(by_network, "cnn", "likelihood"),
        "cv": np.where(by_network, expit(columns["score"]), np.nan),
        "sigma": counting.sigma_of(columns["p_value"]),
        "sigma_is_lower_bound": np.isnan(columns["p_value_err"]),
    }


def _calibrate(
    photons: PhotonLists,
    observation: Conditions,
    likelihood: LikelihoodRatio,
    law: TotalLaw,
    model: Model | None,
) -> dict[str, np.ndarray]:
    scores = likelihood.score(photons, law)
    density = float(likelihood.templates.background_density(law.mean))
    as_trained = not observation.prior.is_wide and observation.sky_shape is None
    in_range = model is not None and model.covers(density) and as_trained
    by_network = in_range & (scores < BRIGHTEST_LOG_RATIO)

    # Background reaches a likelihood ratio of L with a chance of at most 1/L.
    if not by_network.any() and scores.min() > -np.log(counting.p_value_of(MAX_SIGMA)):
        ideal = Significance.beyond_resolution(len(photons))
    else:
        sample = sample_background(likelihood, law)
        ideal = sample.tail().significance(scores)
    p_value, p_value_err = ideal.p_value.copy(), ideal.p_value_err.copy()

    if model is not None and by_network.any():
        network = partial(model.network.score, exposure=observation.exposure, density=density)
        scores[by_network] = network(photons[by_network])
        learned = sample.tail(network).significance(scores[by_network])
        p_value[by_network], p_value_err[by_network] = learned.p_value, learned.p_value_err
    return {
        "by_network": by_network,
        "score": scores,
        "p_value": p_value,
        "p_value_err": p_value_err,
        "sigma_likelihood": ideal.sigma,
    }


def aperture_counts(photons: PhotonLists, observation: Conditions) -> dict[str, Any]:
    n_on, background = photons.total(APERTURE), observation.background
    on_exposure = observation.background_exposure[APERTURE].sum()
    row: dict[str, Any] = {"n_on": n_on}
    if isinstance(background, KnownBackground):
        n_off, off_exposure = np.full(len(photons), np.inf), np.inf
        row |= {"background": "known", "g_iso": background.g_iso}
    else:
        n_off, off_exposure = photons.sizes - n_on, observation.background_exposure[~APERTURE].sum()
        row |= {"background": "conditioned" if observation.sky_shape is None else "map", "n_off": n_off}
    if on_exposure > 0 and off_exposure > 0:
        if isinstance(background, KnownBackground):
            sigma = counting.li_ma_known_background(n_on, background.g_iso * G_ISO_UNIT * on_exposure)
        else:
            sigma = counting.li_ma(n_on, n_off, on_exposure / off_exposure)
        row["sigma_lima"] = sigma
        row["sigma_lima_ten"] = np.where(counting.meets_ten_count_rule(n_on, n_off), sigma, np.nan)
    return row


def _flux_columns(observation: Conditions, flux: Flux) -> dict[str, np.ndarray]:
    fluxes = {
        "flux": flux.best,
        "flux_err": (flux.high - flux.low) / 2,
        "flux_lo": flux.low,
        "flux_hi": flux.high,
        "flux_ul": flux.upper_limit,
    }
    columns = {name: values * observation.flux_correction for name, values in fluxes.items()}
    photon_energy = channel_response(observation.response, True).mean_photon_erg(PHOTON_INDEX)
    for suffix in ("", "_err", "_ul"):
        columns[f"fluence{suffix}"] = columns[f"flux{suffix}"] * observation.duration * photon_energy
    return columns
