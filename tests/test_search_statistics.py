"""The search's arithmetic, against plain versions of it."""

import itertools

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from scipy import optimize, stats

from grbray.sky.cells import WHOLE_SKY, SkyCells
from grbray.sky.directions import Cone, cone_solid_angle, separations
from grbray.sky.prior import SkyPrior
from grbray.stats.flux import flux_posterior
from grbray.stats.footprints import Footprints
from grbray.stats.mixture import fit_count
from grbray.stats.outbursts import find_outbursts
from grbray.stats.sampler import calibrate
from grbray.stats.time_null import Arrivals, Bursts, TimeNull
from grbray.stats.weighted_sum import tail_chance

SEEDS = st.integers(0, 2**32 - 1)


def test_the_sampler_matches_a_sum_over_every_way_to_place_the_photons():
    rng, count = np.random.default_rng(0), 9
    prints = Footprints(
        np.arange(count + 1), np.zeros(count, np.int32), rng.uniform(1, 30, count).astype("f4")
    )
    fluxes = np.geomspace(0.3, 300, 8) * np.array([10.0, 1.0])[:, None, None]
    bursts = Bursts(
        prints,
        np.ones((1, count)),
        fluxes,
        np.array([0, 0]),
        np.array([1, 2]),
        np.full(2, 0.5),
        np.ones((2, 1)),
    )
    null = TimeNull(bursts, rng.uniform(0.5, 1, (count, 2)) * [0.002, 0.03])
    places = np.array(list(itertools.product([0, 1, 2], repeat=count)))
    chances = np.column_stack([null.chances, 1 - null.chances.sum(axis=1)])[np.arange(count), places].prod(
        axis=1
    )
    samples, photons = np.nonzero(places < 2)
    offsets = np.searchsorted(samples, np.arange(len(places) + 1))
    every = null.judge(Arrivals(offsets, photons.astype("i4"), places[samples, photons].astype("i2")))
    assert chances @ np.exp(every.log_ratios) == pytest.approx(1, rel=1e-6)

    scores = bursts.combined(every.scores)
    for score in (2.0, 8.0, 16.0):
        found = calibrate(
            null, lambda draws: bursts.combined(draws.scores)[:, None], np.array([score]), 0, 10_000
        )
        assert found.p_value[0] == pytest.approx(chances[scores >= score].sum(), rel=0.15)


@pytest.mark.parametrize(
    ("trials", "chance", "seen"), [(60, 0.01, 9), (5000, 0.1, 640), (5000, 0.1, 480), (3, 1e-4, 2)]
)
def test_one_weight_gives_the_binomial_tail(trials, chance, seen):
    found = tail_chance(*(np.array([value]) for value in (2.5, seen, trials * chance, trials * chance**2)))
    assert found == pytest.approx(stats.binom.sf(seen - 1, trials, chance), rel=1e-3)


@given(SEEDS)
@example(170)
def test_a_weighted_sum_has_the_tail_of_a_direct_convolution(seed):
    rng = np.random.default_rng(seed)
    weights, trials, chances = np.array([1.0, 2, 8]), rng.integers(5, 400, 3), 10 ** rng.uniform(-3, -1, 3)
    seen, mass = np.minimum(rng.binomial(trials, chances) + rng.integers(0, 5, 3), trials), np.ones(1)
    for weight, count, chance in zip(weights.astype(int), trials, chances, strict=True):
        spread = np.zeros(weight * count + 1)
        spread[::weight] = stats.binom.pmf(np.arange(count + 1), count, chance)
        mass = np.convolve(mass, spread)
    # Rounding the weights may break a tie either way.
    low, high = (mass[max(int(weights @ seen) + step, 0) :].sum() for step in (1, 0))
    assert 0.98 * low <= tail_chance(weights, seen, trials * chances, trials * chances**2) <= 1.02 * high


@given(SEEDS)
def test_the_fitted_count_is_the_maximum(seed):
    rng = np.random.default_rng(seed)
    odds = 10 ** rng.uniform(-4, rng.uniform(-3, 8), rng.integers(0, 300))
    best = optimize.minimize_scalar(lambda count: count - np.log1p(count * odds).sum(), bounds=(0, 301))
    assert fit_count(odds)[1] == pytest.approx(-best.fun, abs=1e-4)


@pytest.mark.parametrize("count", [0, 1, 7, 100_000])
def test_the_limit_without_background_is_the_gamma_quantile(count):
    flux = flux_posterior(
        lambda mean: count * np.log(mean + 1e-300) - mean if count != 1 else np.log1p(1e4 * mean) - mean,
        np.array([2.0 * count + 20]),
    )
    assert flux.upper_limit[0] == pytest.approx(stats.gamma.ppf(0.95, count + 1), rel=0.02)
    assert flux.best[0] == pytest.approx(count, abs=0.05 * np.sqrt(count + 1))


def test_an_outburst_is_found_and_steady_photons_are_left_alone():
    rng, edges = np.random.default_rng(0), np.linspace(0, 1e5, 5001)
    steady = [np.sort(rng.uniform(0, 1e5, 100)) for _ in range(300)]
    assert sum(bool(find_outbursts(time, edges, edges)) for time in steady) <= 2
    ((start, stop),) = find_outbursts(
        np.sort(np.append(steady[0], rng.uniform(5e4, 5e4 + 100, 12))), edges, edges
    )
    assert 5e4 - 2000 < start < 5e4 + 10
    assert 5e4 + 100 < stop < 5e4 + 4000


@pytest.mark.parametrize("cone", [WHOLE_SKY, Cone(200, -40, 10)])
def test_sky_cells_tile_their_cone(cone):
    cells = SkyCells(cone)
    assert cells.solid_angles.sum() == pytest.approx(cone_solid_angle(cone.radius))
    assert list(cells.cell_of(cells.directions)) == list(range(len(cells.directions)))


@pytest.mark.parametrize("radius", [0.3, 0.9, 4, 20])
@pytest.mark.parametrize("containment", [0.68, 0.9])
def test_a_radius_holds_its_published_share_at_every_size(radius, containment):
    prior = SkyPrior.circle(10, 80, radius, containment, resolution=0.02)
    assert prior.weights[separations(prior.directions, prior.centre) < radius].sum() == pytest.approx(
        containment, abs=0.02
    )
