"""Small, seeded versions of the search's validations, and cases that one 200 s image got wrong.

With so few searches, a rate is held to its target within its error. `make test-full` runs more.
"""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

from benchmarks.validation.search import added_bursts, alarms, stacks
from benchmarks.validation.search.faint_sources import beside_source
from benchmarks.validation.search.rare_skies import Pool
from benchmarks.validation.search.searcher import Searcher
from benchmarks.validation.search.sections import BY_ENERGY, light_curve
from benchmarks.validation.search.skies import SCENES, agile_scene, flight_day, spinning
from grbray.simulation.agile import agile_sky, simulate_observation
from grbray.simulation.bursts import add_burst
from grbray.simulation.detection import passes_cuts, scatter
from grbray.simulation.sources import Burst
from grbray.sky.directions import angles_between, longitude_latitude, unit_vectors
from grbray.sky.windows import Window
from grbray.stages.models import load_model

OUT_OF_VIEW, AT_THE_EDGE, IN_VIEW = 446410000.0, 446410185.0, 446410100.0
PLACE = (237.881, -18.225)
FLUENCE = 1.31e-4  # erg/cm², of 0.2 ph/cm²


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


@pytest.fixture(scope="module")
def search():
    return Searcher(simulate_observation(OUT_OF_VIEW - 6 * 3600, OUT_OF_VIEW + 4400), load_model())


@pytest.fixture(scope="module")
def flight(reference):
    return Searcher(flight_day(reference), load_model())


def rows_for(search, burst, count=1, delay=0.0):
    direction, rng = unit_vectors(burst.ra, burst.dec), np.random.default_rng(0)
    data = [add_burst(search.observation, burst, rng, BY_ENERGY).events for _ in range(count)]
    return [search(burst.time + delay, direction, events=events) for events in data]


def test_a_burst_out_of_view_is_said_to_be_and_its_limit_is_for_a_later_time(search):
    (row,) = rows_for(search, Burst(OUT_OF_VIEW, *PLACE, 0.2, 1.0))
    assert not row.in_view_at_trigger and row.off_axis_at_trigger > 70
    assert row.sigma < 3 and 1 < row.first_in_view <= row.t_start < row.t_stop
    assert row.fluence_ul > 0


@pytest.mark.parametrize("time", [IN_VIEW, 446410170.0, AT_THE_EDGE])
def test_a_flash_has_its_fluence_at_any_phase_of_the_spin(search, time):
    rows = rows_for(search, Burst(time, *PLACE, 0.2, 1.0), 8)
    assert {(row.status, row.t_start, row.sigma > 5) for row in rows} == {("ok", 0, True)}
    assert np.mean([row.fluence for row in rows]) == pytest.approx(FLUENCE, rel=0.15)
    assert np.mean([row.fluence_ul > FLUENCE for row in rows]) > 0.7


def test_the_tail_of_a_burst_beyond_the_edge_is_seldom_taken_for_a_faint_burst_in_view(search):
    rng, passed = np.random.default_rng(0), []
    boresight, _ = search.observation.pointing.attitude(np.array([IN_VIEW]))
    while len(passed) < 15:
        true = scatter(boresight, rng.uniform(62, 66, 1), rng)
        burst = Burst(IN_VIEW, *longitude_latitude(true[0]), 0.3, 0.1 * rng.uniform(1, 5))
        events = add_burst(search.observation, burst, rng, BY_ENERGY).events
        if len(events) - len(search.observation.events) >= 3:
            passed.append(search(IN_VIEW, true[0], 10, events).status == "ok")
    assert sum(passed) <= 1


def test_a_source_too_faint_to_resolve_gives_no_more_false_alarms():
    found = beside_source(agile_scene(steady=2e-6), load_model(), skies=8)
    assert 0.9 < found["5σ"] < 1.15  # the isotropic background's chances alone would give 1.3


def assert_measured(row, burst, delay):
    assert row.status == "ok" and row.sigma > 5
    assert row.t_start <= -delay and 1 - delay <= row.t_stop
    assert abs(row.fluence - FLUENCE) < 3 * row.fluence_err < FLUENCE / 2
    assert angles_between(unit_vectors(row.best_ra, row.best_dec), unit_vectors(burst.ra, burst.dec)) < 1


@pytest.mark.parametrize("delay", [3, 50])
def test_a_burst_before_its_trigger_is_measured(search, delay):
    burst = Burst(IN_VIEW, *PLACE, 0.2, 1.0)
    assert_measured(rows_for(search, burst, delay=delay)[0], burst, delay)


def test_a_precursor_does_not_hide_its_burst(search):
    precursor, burst = Burst(IN_VIEW - 20, *PLACE, 0.05, 1.0), Burst(IN_VIEW, *PLACE, 0.2, 1.0)
    earlier = add_burst(search.observation, precursor, np.random.default_rng(1), BY_ENERGY)
    (row,) = rows_for(Searcher(earlier, search.model), burst)
    true = sum(
        one.fluence(IN_VIEW + row.t_start, IN_VIEW + row.t_stop, BY_ENERGY) for one in (precursor, burst)
    )
    assert row.status == "ok" and row.sigma > 5 and true > 0.99 * FLUENCE
    assert abs(row.fluence - true) < 3 * row.fluence_err


def test_a_burst_on_the_galactic_plane_is_measured():
    scene = agile_scene(hours=6, on_plane=True)
    events = scene.sky.events(scene.observation, np.random.default_rng(0))
    search = Searcher(replace(scene.observation, events=events), load_model())
    burst = Burst(scene.time, *longitude_latitude(scene.direction), 0.2, 1.0)
    assert_measured(rows_for(search, burst)[0], burst, 0)
    empty = search(scene.time, scene.direction)
    assert empty.status == "ok" and empty.sigma < 3 and empty.fluence_ul > 0


def test_a_limit_says_how_much_of_a_wide_error_it_holds_for_and_covers_that_much():
    scene, rng = agile_scene(hours=6, earth_angle=81, error=10), np.random.default_rng(0)
    events = scene.sky.events(scene.observation, rng)
    search = Searcher(replace(scene.observation, events=events), load_model())
    offsets = rng.rayleigh(10 / stats.rayleigh.ppf(0.68), 2000)
    true = scatter(np.tile(scene.direction, (len(offsets), 1)), offsets, rng)
    seen = passes_cuts(scene.observation, np.full(len(true), scene.time), true)
    assert seen.mean() == pytest.approx(0.56, abs=0.05)
    row = search(scene.time, scene.direction, 10)
    assert row.t_start == 0 and 0.8 * seen.mean() < row.prior_covered < seen.mean() + 0.03
    # Bursts just over that limit must give higher ones.
    flux, covered = 1.02 * row.fluence_ul / FLUENCE * 0.2, []
    for direction in true[seen][:20]:
        burst = Burst(scene.time, *longitude_latitude(direction), flux, 1.0)
        found = search(
            scene.time, scene.direction, 10, add_burst(search.observation, burst, rng, BY_ENERGY).events
        )
        covered.append(found.fluence_ul >= burst.fluence(scene.time + found.t_start, np.inf, BY_ENERGY))
    assert sum(covered) >= stats.binom.ppf(0.01, 20, 0.93)


@pytest.mark.parametrize(
    "scene", [{"on_plane": True}, {"steady": 2e-5}, {"earth_angle": 82}, {"off_axis": 57}]
)
def test_the_samplers_sky_is_the_simulators(scene):
    scene, times = agile_scene(hours=6, **scene), 4000
    span = scene.time, scene.time + 200
    near = Pool.of(scene, [(0, 200)], 1).near
    sources = [replace(one, flux=one.flux * times) for one in scene.sky.steady_sources]
    sky = agile_sky(steady_sources=sources, g_iso=scene.sky.background.g_iso * times)
    events = sky.events(simulate_observation(*span, g_iso=0), np.random.default_rng(0))
    rings = [0, 1, 2, 4, 8, near.radius]
    seen = np.histogram(angles_between(events.directions, scene.direction), rings)[0]
    during = slice(*np.searchsorted(near.places.time, span))
    offsets = angles_between(near.places.directions[during], scene.direction)
    due = times * np.histogram(offsets, rings, weights=near.expected[during])[0]
    assert stats.chi2.sf(((seen - due) ** 2 / due).sum(), len(due)) > 1e-3


def test_the_sampler_finds_the_exact_false_alarm_rates_of_an_on_off_test():
    scene, levels = agile_scene(hours=6), stats.norm.sf([3, 5])
    pool = Pool.of(scene, [(0, 200)], 6000)

    def counts(events, weights=None):
        near = angles_between(events.directions, scene.direction) < 5
        during = (scene.time <= events.time) & (events.time < scene.time + 200)
        return np.bincount(near * (2 - during), weights, 3)[1:]

    means = counts(pool.near.places, pool.near.expected)

    def p_value(on, off):
        return stats.binom.sf(on - 1, on + off, means[0] / means.sum())

    on, off = np.mgrid[:30, :40]
    chances = stats.poisson.pmf(on, means[0]) * stats.poisson.pmf(off, means[1])
    exact = np.array([chances[p_value(on, off) <= level].sum() for level in levels])
    p_values = p_value(*np.array([counts(pool.near.places[draw]) for draw in pool.draws]).T)
    assert pool.probabilities @ (p_values[:, None] <= levels) == pytest.approx(exact, rel=0.25)


def test_a_few_picks_give_the_rates_of_a_detector_that_follows_the_scores_loosely():
    tails, levels = np.geomspace(1, 1e-12, 20_000), stats.norm.sf([3, 5])
    loosely = SimpleNamespace(data_set=lambda tail, rng: tail * rng.lognormal())
    pool = Pool(loosely, tails, -np.diff(tails, append=0), -tails)
    found = np.array([pool.rates(float, levels, 300, seed) for seed in range(60)]) / levels
    assert found[:, 0].mean(axis=0) == pytest.approx([np.exp(0.5)] * 2, rel=0.07)
    assert found[:, 1].mean(axis=0) == pytest.approx(found[:, 0].std(axis=0), rel=0.3)


@pytest.mark.parametrize(
    ("scene", "searches"),
    [("steady source of 2e-6, 6 h", 150), *(slow(name, 300) for name in ("inner Galactic plane", "limb"))],
)
def test_false_alarms(scene, searches):
    found = alarms.in_scene(agile_scene(**SCENES[scene]), load_model(), searches)
    for sigma in alarms.SIGMAS:
        ratio, error = found[f"{sigma}σ"], min(found[f"{sigma}σ error"], 0.35)
        assert 0.5 * scene.startswith("ordinary") - error < ratio < 1.25 + error


@pytest.mark.parametrize("n", [100, slow(1000)])
def test_random_triggers_on_the_flight_day_have_uniform_p_values_and_limits(flight, n):
    found = alarms.at_random(flight, n)
    assert found["all"]["with a limit"] == n > 10 * found["all"]["others without exposure"]
    assert found["|b| < 10°"]["triggers"] > n / 10
    assert found["all"]["KS distance"] < stats.kstwo.isf(0.01, n)
    assert found["all"]["p<0.01"] * 0.01 * n <= stats.binom.isf(0.01, n, 0.01)


@pytest.mark.parametrize(
    ("duration", "most", "n"),
    [(1, 1 / 1.8, 3), slow(1, 1 / 1.8, 20), slow(200, 1.25, 20), slow(2000, 1 / 2.5, 20)],
)
def test_the_default_windows_against_the_papers(flight, duration, most, n):
    assert added_bursts.sensitivity(flight, BY_ENERGY, duration, n)["flux, default over 0:200"] <= most


@pytest.mark.parametrize(("n", "durations"), [(8, (0.1, 200, 2000)), slow(60, (0.1, 2, 30, 200, 2000))])
def test_limits_cover_and_bright_fluences_are_unbiased(search, n, durations):
    shapes = [light_curve(duration, decaying) for duration in durations for decaying in (False, True)]
    rows = [
        added_bursts.fluences(search, BY_ENERGY, shape, n, seed=seed) for seed, shape in enumerate(shapes)
    ]

    def mean(name, count):
        return np.average([row[name] for row in rows], weights=[row[count] for row in rows])

    assert sum(row["bursts"] for row in rows) > 0.8 * n * len(rows)
    assert mean("95% limit", "bursts") >= 0.93
    assert mean("fluence/true", "bright") == pytest.approx(1, abs=0.1)


@pytest.mark.slow
def test_a_wide_sky_map_has_uniform_p_values():
    found = alarms.in_region(Searcher(spinning(6), load_model()), agile_sky(), 1.39, 30)
    assert found["KS distance"] < stats.kstwo.isf(0.01, 30) and found["highest σ"] < 3.5


@pytest.mark.slow
@pytest.mark.parametrize("on_plane", [False, True])
def test_stacks_find_a_faint_common_flux_and_nothing_else(on_plane):
    case = Searcher(spinning(6), load_model()), agile_sky(), Window(0, 200), on_plane
    empty, shining = (stacks.stacked(*case, flux, 25) for flux in (0, 4e-5))
    assert empty["σ of all"] < 3 and empty["highest σ"] < 3.5
    assert abs(shining["flux/true of all"] - 1) < 3 * shining["error"] < 0.6
    assert shining["95% limit"] * 25 >= stats.binom.ppf(0.01, 25, 0.93)
