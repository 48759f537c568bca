"""What a steady source that is too faint to resolve does to the false alarms.

Each photon's true chances are known here, from the source's flux. That gives the rate far more exactly than
whole data sets do, but with the search's own sampler, and its own laws for the isotropic background.
"""

from dataclasses import replace

import numpy as np
from scipy import stats

from benchmarks.validation.search.alarms import SIGMAS
from benchmarks.validation.search.skies import Scene
from grbray.analysis.background import Background
from grbray.analysis.significance import NetworkTerms, judge_observed
from grbray.analysis.stretch import Stretch
from grbray.analysis.timeline import Timeline
from grbray.analysis.view import View
from grbray.networks.model import Model
from grbray.sky.directions import separations
from grbray.sky.prior import SkyPrior
from grbray.sky.windows import DEFAULT_WINDOWS
from grbray.stats.sampler import Sampler, Tail
from grbray.stats.time_null import TimeNull

_SAMPLES = 1500 * np.array([2, 3, 3, 4, 3, 1, 0, 0, 0])  # without a burst, and by rung


def beside_source(scene: Scene, model: Model, skies: int, seed: int = 0) -> dict:
    rng, row = np.random.default_rng(seed), {}
    ratios = np.array([_ratios(scene, model, rng) for _ in range(skies)])
    for sigma, found in zip(SIGMAS, ratios.T, strict=True):
        row |= {f"{sigma}σ": found.mean(), f"{sigma}σ error": stats.sem(found)}
    return row


def _ratios(scene: Scene, model: Model, rng: np.random.Generator) -> np.ndarray:
    stretch = Stretch(replace(scene.observation, events=scene.sky.events(scene.observation, rng)))
    timeline, prior = Timeline(stretch.pointing, scene.time, DEFAULT_WINDOWS), SkyPrior.point(scene.direction)
    background, view = Background(stretch, timeline, prior), View(stretch.optics, timeline, prior)
    windows, pool, null, _ = judge_observed(background, view)
    network, psf = NetworkTerms(background, view, pool, null.bursts, windows, model), stretch.optics.psf

    flux = sum(source.flux for source in scene.sky.steady_sources)
    source = flux * np.interp(separations(pool.directions, scene.direction), psf.radii, psf.density[0, 0])
    area, accepted = (law(pool.directions, pool.channels) for law in (background.area, background.acceptance))
    true = source * area.on / area.total + stretch.level * accepted.on / accepted.total

    def tail(drawn_from: TimeNull) -> Tail:
        sampler = Sampler(drawn_from, int(rng.integers(2**31)))
        terms = network.terms(null.judge(sampler.draw(_SAMPLES).samples))
        return Tail(null.bursts.combined(terms), sampler.weights, 1e-4)

    stated = stats.norm.sf(SIGMAS)
    truly = tail(TimeNull(null.bursts, (true / (source + stretch.level)).T))
    return truly.significance(tail(null).threshold(stated)).p_value / stated
