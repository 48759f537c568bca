"""Small, seeded versions of benchmarks/validation/lat.py. `make test-full` runs more.

With so few searches, a figure is held to its target within its own error.
"""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from benchmarks.validation import lat
from benchmarks.validation.search import added_bursts, alarms
from benchmarks.validation.search.rare_skies import Pool
from benchmarks.validation.search.searcher import Searcher
from benchmarks.validation.search.sections import light_curve
from benchmarks.validation.search.skies import MIDDLE
from grbray.simulation.lat import simulate_observation
from grbray.simulation.lat_survey import survey_pointing
from grbray.sky.directions import angles_between

slow = pytest.mark.slow


@pytest.mark.parametrize("scene", [{"steady": 2e-5}, pytest.param({"on_plane": True}, marks=slow)])
def test_the_samplers_sky_is_the_simulators_at_every_energy(scene):
    scene, times = lat.lat_scene(hours=3, **scene), 200
    span, sky = (scene.time, scene.time + 200), scene.sky
    near = Pool.of(scene, [(0, 200)], 1).near
    brighter = replace(
        sky,
        background=replace(sky.background, g_iso=sky.background.g_iso * times),
        steady_sources=[replace(one, flux=one.flux * times) for one in sky.steady_sources],
    )
    events = brighter.events(
        replace(scene.observation, pointing=survey_pointing(*span)), np.random.default_rng(0)
    )

    def counts(events, weights=None):
        offsets = angles_between(events.directions, scene.direction)
        return np.histogram2d(offsets, events.energy, ([0, 1, 4, 15], [100, 400, 1e5]), weights=weights)[0]

    during = slice(*np.searchsorted(near.places.time, span))
    seen, due = counts(events), times * counts(near.places[during], near.expected[during])
    # The places are a sample too, good to some 4%.
    assert stats.chi2.sf(((seen - due) ** 2 / (due + (0.04 * due) ** 2)).sum(), due.size) > 1e-3


@slow
@pytest.mark.parametrize("scene", ["ordinary, 6 h", "Galactic plane"])
def test_false_alarms(scene):
    found = alarms.in_scene(lat.lat_scene(**lat.SCENES[scene]), None, 100)
    for sigma in alarms.SIGMAS:
        ratio, error = found[f"{sigma}σ"], min(found[f"{sigma}σ error"], 0.35)
        assert 0.5 * scene.startswith("ordinary") - error < ratio < 1.25 + error


@pytest.mark.parametrize("n", [30, pytest.param(300, marks=slow)])
def test_random_triggers_in_the_novas_field_have_uniform_p_values_and_limits(reference, n):
    found = alarms.at_random(Searcher(lat.nova_field(reference), None), n)
    assert found["all"]["with a limit"] == n
    assert found["|b| < 10°"]["triggers"] > n / 3
    for level in alarms.LEVELS:
        least, most = stats.binom.interval(0.998, n, level)
        assert least <= round(found["all"][f"p<{level}"] * level * n) <= most


@pytest.mark.parametrize("n", [10, pytest.param(100, marks=slow)])
def test_limits_cover_and_bright_fluences_are_unbiased(n):
    search = Searcher(simulate_observation(MIDDLE, MIDDLE + 8 * 3600), None)
    shapes = [light_curve(duration, duration > 1) for duration in (0.1, 30, 2000)]
    response = search.observation.response
    rows = [added_bursts.fluences(search, response, shape, n, seed=seed) for seed, shape in enumerate(shapes)]
    bursts = sum(row["bursts"] for row in rows)
    assert bursts > 2 * n
    assert round(sum(row["95% limit"] * row["bursts"] for row in rows)) >= stats.binom.ppf(0.05, bursts, 0.93)
    error = np.sqrt(sum(row["error"] ** 2 for row in rows)) / len(rows)
    assert np.mean([row["fluence/true"] for row in rows]) == pytest.approx(1, abs=0.1 + error)
