"""True false-alarm rates of the search, over the stated ones."""

import numpy as np
from scipy import stats

from benchmarks.validation.search.rare_skies import Pool
from benchmarks.validation.search.searcher import Searcher, random_trigger
from benchmarks.validation.search.skies import Scene
from grbray.analysis.trigger import Trigger
from grbray.networks.model import Model
from grbray.simulation.detection import scatter
from grbray.simulation.sky import Sky
from grbray.sky.directions import equatorial_to_galactic, spread_over_cone
from grbray.sky.prior import WIDEST_SPACING, SkyPrior
from grbray.sky.windows import DEFAULT_WINDOWS

SIGMAS = (3, 5)
LEVELS = (0.5, 0.1, 0.01, 0.00135)
PLANE = 10.0  # degrees of latitude
_SKY_POINTS = round(41253 / WIDEST_SPACING**2)


def in_scene(scene: Scene, model: Model | None, searches: int, seed: int = 0) -> dict:
    search, stated = Searcher(scene.observation, model), stats.norm.sf(SIGMAS)
    pool = Pool.of(scene, DEFAULT_WINDOWS, 60 * searches, seed)
    rates = pool.rates(
        lambda events: search(scene.time, scene.direction, scene.error, events).p_value,
        stated,
        searches,
        seed,
    )
    row = {}
    for sigma, ratio, error in zip(SIGMAS, *(np.array(rates) / stated), strict=True):
        row |= {f"{sigma}σ": ratio, f"{sigma}σ error": error}
    return row


def uniformity(p_values: np.ndarray) -> dict:
    return {
        **{f"p<{level}": np.mean(p_values < level) / level for level in LEVELS},
        "KS distance": stats.kstest(p_values, "uniform").statistic,
        "highest σ": stats.norm.isf(p_values.min(initial=1)),
    }


def in_region(search: Searcher, sky: Sky, half_width: float, n: int, seed: int = 0) -> dict:
    """On fresh skies, for a flat map within `half_width` degrees of a great circle near the boresight."""
    rng, everywhere, p_values = np.random.default_rng(seed), spread_over_cone(180, _SKY_POINTS), []
    for _ in range(n):
        time, centre = random_trigger(search.observation, 30, rng)
        pole = scatter(centre[None], np.array([90.0]), rng)[0]
        directions = everywhere[np.abs(everywhere @ pole) <= np.sin(np.radians(half_width))]
        weights = np.full(len(directions), 1 / len(directions))
        prior = SkyPrior(centre, directions, weights, WIDEST_SPACING, is_round=False)
        (outcome,) = search.outcomes([Trigger(time, prior)], sky.events(search.observation, rng))
        p_values.append(outcome.result.p_value)
    return {"triggers": n, **uniformity(np.array(p_values, float))}


def at_random(search: Searcher, n: int, seed: int = 0) -> dict[str, dict]:
    """Of `n` triggers with exposure, anywhere in the field of view of data that hold no burst."""
    rng, found, unexposed = np.random.default_rng(seed), [], 0
    while len(found) < n:
        time, direction = random_trigger(search.observation, search.observation.selection.max_off_axis, rng)
        row = search(time, direction)
        if row.status == "no_exposure":
            unexposed += 1
        else:
            found.append((row.p_value, row.fluence_ul, direction @ equatorial_to_galactic()[2]))
    p_values, limits, heights = np.array(found, float).T
    on_plane = np.abs(heights) < np.sin(np.radians(PLANE))

    def summary(chosen: np.ndarray) -> dict:
        return {
            "triggers": int(chosen.sum()),
            "with a limit": int((np.isfinite(limits + p_values) & (limits > 0))[chosen].sum()),
            **uniformity(p_values[chosen]),
        }

    return {
        "all": summary(np.ones(n, bool)) | {"others without exposure": unexposed},
        f"|b| < {PLANE:g}°": summary(on_plane),
        f"|b| > {PLANE:g}°": summary(~on_plane),
    }
