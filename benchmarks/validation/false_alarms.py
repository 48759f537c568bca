"""True false-alarm rates, over the stated ones."""

from functools import partial

import numpy as np

from benchmarks.validation.scenes import background_maps, exposure_of, stated_sigmas, tilted_maps
from grbray.instruments.agile import paper
from grbray.maps.conditions import Conditions, KnownBackground, PositionPrior
from grbray.networks.model import Model
from grbray.stages.models import load_model
from grbray.stats.counting import p_value_of
from grbray.stats.map_likelihood import LikelihoodRatio
from grbray.stats.map_null import sample_background
from grbray.stats.sampler import MAX_SAMPLES, Tail
from grbray.stats.templates import Templates
from grbray.stats.totals import law_of

SIGMAS = np.array([3.0, 5.0])


def _ratios(sigma: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return weights @ (sigma[:, None] >= SIGMAS) / p_value_of(SIGMAS)


def known(shape: str, centre: float, g_iso: float, n: int, prior: PositionPrior | None = None) -> dict:
    rng = np.random.default_rng(1)
    observation = Conditions(exposure_of(shape, centre), KnownBackground(g_iso), prior or PositionPrior())
    maps, weights = tilted_maps(rng, observation, g_iso, n)
    found = stated_sigmas(maps, observation)
    at_3, at_5 = _ratios(found["sigma"], weights)
    return {
        "detector": found["detector"][0],
        "3σ": at_3,
        "5σ": at_5,
        "error at 7σ": _error_at(observation, 7),
    }


def _tail(observation: Conditions, model: Model, n: int = MAX_SAMPLES) -> Tail:
    likelihood = LikelihoodRatio(Templates.of(observation))
    law = law_of(observation.background, likelihood.templates.exposure_sum)
    density = float(likelihood.templates.background_density(law.mean))
    network = partial(model.network.score, exposure=observation.exposure, density=density)
    return sample_background(likelihood, law, n).tail(None if observation.prior.is_wide else network)


def _error_at(observation: Conditions, sigma: float) -> float:
    tail = _tail(observation, load_model())
    found = tail.significance(tail.threshold(p_value_of(np.array([sigma]))))
    return float(found.p_value_err[0] / found.p_value[0])


def conditioned(shape: str, centre: float, g_iso: float, n: int) -> dict:
    """With no background given."""
    observation = Conditions(exposure_of(shape, centre))
    maps, weights = tilted_maps(np.random.default_rng(2), observation, g_iso, n)
    return dict(zip(("3σ", "5σ"), _ratios(stated_sigmas(maps, observation)["sigma"], weights), strict=True))


def plain(shape: str, centre: float, g_iso: float, n: int) -> dict:
    """Counted among plain background maps, with no weights at all."""
    observation = Conditions(exposure_of(shape, centre), KnownBackground(g_iso))
    maps = background_maps(np.random.default_rng(3), observation.exposure, g_iso, n)
    alarms = int((stated_sigmas(maps, observation)["sigma"] >= 3).sum())
    return {"alarms": alarms, "3σ": alarms / n / p_value_of(3)}


def drift(
    model: Model, exposures: tuple[float, ...], g_iso: float = 10.4, n: int = 12_000
) -> dict[float, dict]:
    def tail(centre: float) -> Tail:
        observation = Conditions(exposure_of("pass", centre), KnownBackground(g_iso))
        return _tail(observation, model, n)

    thresholds, rows = tail(paper.EXPOSURE).threshold(p_value_of(SIGMAS)), {}
    for centre in exposures:
        true = tail(centre).significance(thresholds)
        rows[centre] = {
            f"{sigma:g}σ is really": found for sigma, found in zip(SIGMAS, true.sigma, strict=True)
        }
        rows[centre] |= {f"{s:g}σ rate": p / p_value_of(s) for s, p in zip(SIGMAS, true.p_value, strict=True)}
    return rows
