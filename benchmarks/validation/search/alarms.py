"""True false-alarm rates of the search, over the stated ones."""

import numpy as np
from scipy import stats

from benchmarks.validation.search.rare_skies import Pool
from benchmarks.validation.search.searcher import Searcher, random_trigger
from benchmarks.validation.search.skies import Scene
from grbray.networks.model import Model
from grbray.sky.directions import equatorial_to_galactic
from grbray.sky.windows import DEFAULT_WINDOWS

SIGMAS = (3, 5)
LEVELS = (0.5, 0.1, 0.01, 0.00135)
PLANE = 10.0  # degrees of latitude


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
            **{f"p<{level}": np.mean(p_values[chosen] < level) / level for level in LEVELS},
            "KS distance": stats.kstest(p_values[chosen], "uniform").statistic,
            "highest σ": stats.norm.isf(p_values[chosen].min(initial=1)),
        }

    return {
        "all": summary(np.ones(n, bool)) | {"others without exposure": unexposed},
        f"|b| < {PLANE:g}°": summary(on_plane),
        f"|b| > {PLANE:g}°": summary(~on_plane),
    }
