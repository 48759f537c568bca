"""The scan's false-alarm rates, its sensitivity, and what its first pass loses."""

import argparse
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import optimize, special

from benchmarks.validation.sections import Rows
from grbray.analysis.scan.candidate import Candidate, each_once
from grbray.analysis.scan.lattice import Lattice
from grbray.analysis.scan.passes import Scanner
from grbray.analysis.scan.rates import Chance
from grbray.analysis.scan.score import disc_about, score_seed
from grbray.analysis.scan.seeds import find_seeds
from grbray.analysis.stretch import Stretch
from grbray.instruments.observation import Observation
from grbray.simulation import agile, lat
from grbray.simulation.bursts import burst_events
from grbray.simulation.demo import DEMO_START
from grbray.simulation.sources import Burst, SteadySource
from grbray.sky.directions import longitude_latitude, separations, unit_vectors
from grbray.sky.time import DAY
from grbray.stages.scan_chunk import CONTEXT, CORE

# As bright as Vela, Geminga and the Crab, and two blazars.
SOURCES = [
    SteadySource(128.84, -45.18, 1e-5),
    SteadySource(98.48, 17.77, 4e-6),
    SteadySource(83.63, 22.01, 3e-6),
    SteadySource(343.49, 16.15, 2e-6),
    SteadySource(194.05, -5.79, 1e-6),
]
DURATIONS = (1, 60, 2000, DAY)
_TAIL = 15  # redrawn candidates, from which the rate is taken to fall as exp(-score)
_BURSTS, _APART = 24, 22.0  # in one chunk; degrees
_FLUX_RANGE = 2.5  # either side of a guess
_LEAST_AREA = 0.25  # of the peak, at a burst's middle

Simulate = Callable[..., Observation]


def _chunk(simulate: Simulate, number: int, seed: int) -> Scanner:
    start = DEMO_START + number * CORE
    observation = simulate(start - CONTEXT, start + CORE + CONTEXT, seed=1000 * seed + number)
    return Scanner(Stretch(observation), [(start, start + CORE)])


def _scan(simulate: Simulate, redraws: int, seed: int, number: int) -> tuple[list[Candidate], list[float]]:
    scanner, rng = _chunk(simulate, number, seed), np.random.default_rng([seed, number])
    found = [replace(one, details=None) for one in scanner.candidates() if one.is_owned]
    return found, [score for _ in range(redraws) for score in scanner.chance_scores(rng)]


def _alarms(scans: Iterable[tuple[list[Candidate], list[float]]], chance: Chance) -> tuple[dict, float]:
    """Also the score of one false alarm a year."""
    found = []
    for candidates, scores in scans:
        found += candidates
        chance.add(scores)
    found = each_once(sorted(found, key=lambda one: -one.score))
    expected = chance.expected(np.array([one.score for one in found]))
    levels = [level for level in (1, 3, 10, 30, 100) if level < len(found) / 2]
    row: dict = {f"of {level} stated": int((expected <= level).sum()) for level in levels}
    best = unit_vectors(*np.array([(one.result.best_ra, one.result.best_dec) for one in found[:30]]).T)
    sources = unit_vectors(*np.array([(one.ra, one.dec) for one in SOURCES]).T)
    row["best 30 within 3° of a source"] = int((separations(best, sources).min(axis=1) < 3).sum())
    anchor = chance.scores[chance.reaching(chance.scores) >= _TAIL][-1]
    threshold = float(anchor + np.log(chance.per_year(anchor)))
    return row | {
        "score of 1 a year": threshold,
        "redrawn above it": int(chance.reaching(np.array(threshold))),
    }, threshold


def _bursts(scanner: Scanner, duration: float, rng: np.random.Generator) -> Iterator[tuple[Burst, float]]:
    """With the photons expected of each for a unit of flux. Their fluxes lie about the threshold."""
    stretch, places = scanner.stretch, list[np.ndarray]()
    optics, (start, stop) = stretch.optics, scanner.core[0]
    while len(places) < _BURSTS:
        time, direction = rng.uniform(start, stop - duration), rng.normal(size=(1, 3))
        direction /= np.linalg.norm(direction)
        area = optics.source().sums(direction, stretch.rows_at(np.array([time + duration / 2])))[0, 0]
        edges = np.linspace(time, time + duration, int(duration / 7) + 9)
        exposure = optics.source().sums(direction, stretch.pointing.sampled(edges[:-1], edges[1:]))[0, 0]
        is_clear = all(separations(direction[0], other) > _APART for other in places)
        if area > _LEAST_AREA * optics.area.off_axis[0].max() and exposure > 0 and is_clear:
            places.append(direction[0])
            count = 2 + optics.psf.ladder(np.array(stretch.level * exposure))[3]
            flux = count / exposure * _FLUX_RANGE ** rng.uniform(-1, 1)
            yield Burst(time, *longitude_latitude(direction[0]), flux, duration), exposure


def _trials(scanner: Scanner, duration: float, rng: np.random.Generator) -> Iterator[tuple[float, ...]]:
    """Each burst's flux, exposure and score, and the better of that score and one seeded at the truth."""
    observation, bursts = scanner.stretch.observation, list(_bursts(scanner, duration, rng))
    seen_by, events = (
        replace(observation, response=observation.by_energy or observation.response),
        observation.events,
    )
    for burst, _ in bursts:
        events += burst_events(seen_by, burst, rng)
    stretch = scanner.stretch.with_events(events)
    lattice = Lattice(stretch)
    seeds = find_seeds(stretch, lattice, lattice.intensity)

    def score(start: float, stop: float, direction: np.ndarray) -> float:
        scored = score_seed(stretch, start, stop, disc_about(direction, lattice.spacing))
        return scored.score if scored else -np.inf

    for burst, exposure in bursts:
        truth = burst.time, burst.time + duration, unit_vectors(burst.ra, burst.dec)
        own = (seeds.start < truth[1]) & (seeds.stop > truth[0])
        own = seeds[own & (separations(seeds.directions, truth[2]) < 2 * stretch.optics.core)]
        found = max(map(score, own.start, own.stop, own.directions), default=-np.inf)
        yield burst.flux, exposure, found, max(found, score(*truth))


def _half_detected(values: np.ndarray, detected: np.ndarray) -> float:
    """By a logistic fit in the logarithm."""
    logs, signs = np.log(values), np.where(detected, 1, -1)

    def cost(middle_and_slope: np.ndarray) -> float:
        middle, slope = middle_and_slope
        return float(-special.log_expit(signs * slope * (logs - middle)).sum())

    return float(np.exp(optimize.minimize(cost, [logs.mean(), 3], bounds=[(None, None), (0.5, 20)]).x[0]))


def _sensitivity(trials: np.ndarray, threshold: float, rng: np.random.Generator) -> dict:
    def figures(trials: np.ndarray) -> tuple[float, float, float]:
        flux, exposure, found, best = trials.T
        photons, ideal = (_half_detected(flux * exposure, scores >= threshold) for scores in (found, best))
        return photons / np.median(exposure), photons, 1 - ideal / photons

    flux, photons, lost = figures(trials)
    errors = np.std([figures(rng.choice(trials, len(trials))) for _ in range(50)], axis=0)
    return {
        "bursts": len(trials),
        "flux at the median exposure": flux,
        "photons": photons,
        "error": errors[1],
        "lost by the first pass": lost,
        "its error": errors[2],
    }


def _round(simulate: Simulate, seed: int, number: int) -> list[list[tuple[float, ...]]]:
    scanner, rng = _chunk(simulate, number, seed), np.random.default_rng([seed, number, 1])
    return [list(_trials(scanner, duration, rng)) for duration in DURATIONS]


def _validate(
    simulate: Simulate, chunks: int, redraws: int, rounds: int, options: argparse.Namespace
) -> Rows:
    simulate, seed = partial(simulate, steady_sources=SOURCES), options.seed
    chunks, rounds = (max(round(count * options.scale), 1) for count in (chunks, rounds))
    with ProcessPoolExecutor() as pool:
        scans = pool.map(partial(_scan, simulate, redraws, seed), range(chunks))
        trials = pool.map(partial(_round, simulate, seed), np.arange(rounds) * chunks // rounds)
        row, threshold = _alarms(scans, Chance(redraws, chunks * CORE))
        yield (f"{chunks * CORE / DAY:g} days, {redraws} redraws",), row
        for duration, table in zip(DURATIONS, np.concatenate(list(trials), axis=1), strict=True):
            yield (f"{duration:g} s",), _sensitivity(table, threshold, np.random.default_rng(seed))


def scan_agile(options: argparse.Namespace) -> Rows:
    """Candidates against their stated number, and 50% detection at one false alarm a year. Simulated."""
    return _validate(agile.simulate_observation, 20, 2, 3, options)


def scan_lat(options: argparse.Namespace) -> Rows:
    """The same for LAT's simulated survey."""
    return _validate(lat.simulate_observation, 2, 2, 2, options)


SECTIONS = (scan_agile, scan_lat)
