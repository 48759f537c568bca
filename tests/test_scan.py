"""The scan's passes, on observations in memory: simulated ones, and the flight day."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from grbray.analysis.result import Result, Status
from grbray.analysis.scan.candidate import Candidate, each_once
from grbray.analysis.scan.lattice import Lattice
from grbray.analysis.scan.passes import Scanner
from grbray.analysis.scan.rates import Chance
from grbray.analysis.scan.redraw import Redraws
from grbray.analysis.scan.score import YEAR, windows_about
from grbray.analysis.stretch import Stretch
from grbray.archive import Archive
from grbray.simulation.agile import simulate_observation
from grbray.simulation.bursts import add_burst
from grbray.simulation.demo import visible_position
from grbray.simulation.sources import Burst, SteadySource
from grbray.sky.bodies import bodies_near
from grbray.sky.directions import separations, unit_vectors
from grbray.sky.intervals import inside
from grbray.sky.time import DAY, utc_to_agile
from grbray.sky.windows import LONGEST
from grbray.stats.acceptance import angles
from grbray.stats.cusum import FLUXES, find_runs
from grbray.stats.footprints import Footprints

LIVE = 446412700.0  # AGILE seconds, at which the simulated satellite takes data for an hour
SPAN = LIVE - 20_000, LIVE + 20_000
RARE = -6.0  # a score that chance gives a few times a year


@pytest.fixture(scope="module")
def quiet():
    return simulate_observation(*SPAN)


@pytest.fixture(scope="module")
def flight(reference):
    archive = Archive([reference / "flight", reference / "rebuilt"])
    return archive.observe(*archive.extent())


def scanned(observation):
    found = Scanner(Stretch(observation), observation.covered).candidates()
    return each_once(sorted(found, key=lambda one: -one.score))


def offset(candidate, ra, dec):
    return separations(
        unit_vectors(candidate.result.best_ra, candidate.result.best_dec), unit_vectors(ra, dec)
    )


def with_burst(observation, burst, seed=0):
    return add_burst(observation, burst, np.random.default_rng(seed), observation.by_energy)


@given(st.integers(0, 10**6))
def test_the_best_run_is_that_of_trying_every_run(seed):
    rng, count, whole, fluxes = np.random.default_rng(seed), 40, 1000.0, (0.1, 10.0)
    clock = np.sort(np.append(rng.uniform(0, whole, count - 6), rng.uniform(500, 502, 6)))
    # These contrasts are on the table's own steps, so nothing is rounded.
    contrasts = 1e-4 * np.exp(rng.integers(80, 110, count) / 8)
    prints = Footprints(np.array([0, count]), np.arange(count, dtype=np.int32), np.ones(count, np.float32))
    runs = find_runs(prints, contrasts, clock, np.append(clock, whole), fluxes, 1.0, (1.0, 1.0), 3.0)

    first, last = np.triu_indices(count)
    flux = np.geomspace(*fluxes, FLUXES)[:, None]
    sums = np.pad(np.log1p(flux * contrasts).cumsum(axis=1), [(0, 0), (1, 0)])
    shares = (clock[last] - clock[first]) / whole
    ratios = sums[:, last + 1] - sums[:, first] - flux * contrasts.sum() * shares
    best = np.unravel_index(ratios.argmax(), ratios.shape)[1]
    found = (runs.firsts == first[best]) & (runs.lasts == last[best])
    assert runs.scores[found].max() == pytest.approx(ratios.max() / (1 - shares[best]), rel=1e-4)


@given(st.floats(1e8, 9e8), st.floats(0, np.log(4 * LONGEST)))
def test_some_window_fits_any_seed(start, log_length):
    length = np.exp(log_length)
    low, high = np.array(windows_about(start, start + length)).T
    shared = np.minimum(high, start + length) - np.maximum(low, start)
    assert (shared / np.maximum(high - low, min(length, LONGEST))).max() > 0.65
    assert (high - low).min() > 0.999 and (high - low).max() < 1.001 * LONGEST and len(low) < 60


@given(st.lists(st.floats(-30, 30), max_size=40), st.floats(-31, 31), st.integers(1, 50))
def test_a_rate_is_never_below_the_count_of_redraws_or_their_resolution(scores, score, redraws):
    chance = Chance(redraws, YEAR / 2)
    chance.add(scores)
    least, most = (sum(one >= score - margin for one in scores) + 1 for margin in (-1e-9, 0.0101))
    assert least - 1e-9 <= chance.per_year(np.array(score)) * redraws / 2 <= most + 1e-9


def test_a_transient_that_neighbours_both_find_is_kept_once():
    def at(start, ra, is_owned):
        place = Result(status=Status.OK, best_ra=ra, best_dec=0.0, best_radius=1.0)
        return Candidate(0.0, start, start + 10, place, is_owned)

    disowned, owned, elsewhere, later = at(0, 0, False), at(2, 1, True), at(0, 9, True), at(21, 0, True)
    assert each_once([disowned, owned, at(3, 0, True), elsewhere, later]) == [owned, elsewhere, later]
    assert each_once([disowned, at(1, 0, False)]) == [disowned]
    assert each_once([disowned]) == each_once([]) == []


def test_the_sun_and_the_moon_are_named_where_they_were():
    """The total eclipse of 2017, beside Regulus; and a day later."""
    eclipse = utc_to_agile(["2017-08-21T18:26:00"])[0]
    start, place = (
        eclipse + np.array([0, DAY, DAY, -DAY]),
        np.array([(150.8, 12.0)] * 2 + [(330.8, -12.0), (140, 15)]),
    )
    stop = start + np.array([1, 1, 1, 2 * DAY])
    assert bodies_near(start, stop, unit_vectors(*place.T), np.ones(4)) == [
        ["Sun", "Moon"],
        ["Sun"],
        [],
        ["Moon"],
    ]


def test_redrawn_photons_are_like_the_flight_day_s_own(flight):
    stretch = Stretch(flight)
    redrawn, _ = Redraws(stretch, Lattice(stretch).intensity).draw(np.random.default_rng(0))
    assert sorted(redrawn.events.directions.tolist()) == sorted(flight.events.directions.tolist())
    assert inside(flight.pointing.good_times, redrawn.events.time).all()
    assert not np.isin(redrawn.events.time, flight.events.time).any()
    real, drawn = (
        (one.time, angles(one.directions, stretch.rows_at(one.time))[1])
        for one in (flight.events, redrawn.events)
    )
    assert min(stats.ks_2samp(*pair).pvalue for pair in zip(real, drawn, strict=True)) > 0.01


def test_the_flight_day_s_candidates_follow_chance(flight):
    scanner, chance = Scanner(Stretch(flight), flight.covered), Chance(6)
    for redraw in range(chance.redraws):
        chance.add(scanner.chance_scores(np.random.default_rng(redraw)))
    scores = np.array([one.score for one in scanned(flight)])
    assert scores.max() < RARE
    assert 1 <= (chance.expected(scores) <= 5).sum() <= 10


def test_bursts_added_to_the_flight_day_lead(flight):
    stretch, observation, bursts = Stretch(flight), flight, []
    cases = ((1, 12, 80.0, -30.0), (60, 12, 100.0, -40.0), (2000, 25, 65.0, -15.0))
    for number, (duration, photons, ra, dec) in enumerate(cases):
        areas = stretch.optics.source().values(unit_vectors(ra, dec)[None], stretch.history)[:, 0]
        rows = int(duration / np.median(stretch.history.livetime)) + 3
        clear = np.convolve(areas > 0, np.ones(rows), "valid") == rows
        clear &= areas[: 1 - rows] > 0.5 * areas.max()
        clear &= stretch.history.time[rows - 1 :] - stretch.history.time[: 1 - rows] < 1.3 * duration + 60
        row = np.flatnonzero(clear)[(2 * number + 1) * clear.sum() // 6]
        area = areas[row : row + rows].sum() / stretch.history.livetime[row : row + rows].sum()
        bursts.append(Burst(stretch.history.time[row], ra, dec, photons / area / duration, duration))
        observation = with_burst(observation, bursts[-1], number)
    found = scanned(observation)
    assert found[2].score > RARE > found[3].score
    for burst in bursts:
        (own,) = (one for one in found[:3] if offset(one, burst.ra, burst.dec) < 3)
        assert own.start - burst.time == pytest.approx(0, abs=0.5 * burst.duration)
        assert own.stop - own.start == pytest.approx(burst.duration, rel=0.5)
        assert own.result.status == Status.OK
        assert own.result.flux == pytest.approx(burst.flux, abs=3 * own.result.flux_err)


def test_a_burst_from_behind_the_limb_is_not_called_ok(flight):
    stretch, direction = Stretch(flight), unit_vectors(80.0, -30.0)
    time = stretch.history.time[np.abs(angles(direction[None], stretch.history)[1] - 74).argmin()] + 1
    best = scanned(with_burst(flight, Burst(time, 80.0, -30.0, 0.5, 1)))[0]
    assert best.score > RARE and best.result.status == Status.OUT_OF_VIEW and best.result.flux is None


def test_a_bright_burst_with_its_afterglow_is_one_candidate(quiet):
    ra, dec = visible_position(LIVE)
    first, second, *_ = scanned(with_burst(quiet, Burst(LIVE, ra, dec, 2.0, 3000, decay=1, decay_seconds=2)))
    assert first.score > 100 and offset(first, ra, dec) < 1 and second.score < RARE


def test_a_source_that_bursts_twice_gives_two_candidates(quiet):
    (ra, dec), stretch = visible_position(LIVE), Stretch(quiet)
    areas = stretch.optics.source().values(unit_vectors(ra, dec)[None], stretch.history)[:, 0]
    times = stretch.history.time[areas > 0.7 * areas.max()][[10, -10]]
    for time in times:
        quiet = with_burst(quiet, Burst(time, ra, dec, 0.02, 5))
    assert sorted(one.start for one in scanned(quiet) if one.score > RARE) == pytest.approx(times, abs=3)


def test_a_very_bright_steady_source_makes_no_candidate():
    source = SteadySource(*visible_position(LIVE), 1e-3)
    assert scanned(simulate_observation(*SPAN, steady_sources=[source]))[0].score < RARE


@pytest.mark.parametrize(("seconds", "g_iso"), [(10, 3000), (300, 100), (3000, 30)])
def test_a_surge_over_the_whole_field_makes_no_candidate(quiet, seconds, g_iso):
    surge = simulate_observation(LIVE, LIVE + seconds, g_iso=g_iso, seed=1).events
    assert len(surge) > 100
    assert scanned(replace(quiet, events=quiet.events + surge))[0].score < RARE


def test_a_burst_in_flagged_time_is_marked(quiet):
    bursting = with_burst(quiet, Burst(LIVE, *visible_position(LIVE), 1e-3))
    assert scanned(bursting)[0].result.status == Status.OK
    best = scanned(replace(bursting, flagged=[(LIVE - 50, LIVE + 300)]))[0]
    assert best.score > RARE and best.result.status == Status.FLAGGED_TIME
