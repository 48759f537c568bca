"""Simulated bursts added to an observation: the flux that the search needs, and what it says of fluences."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np
from scipy import optimize, stats

from benchmarks.validation.search.searcher import Searcher, random_trigger
from grbray.analysis.result import Result
from grbray.instruments.observation import Observation
from grbray.instruments.response import ChannelResponse
from grbray.simulation import detection
from grbray.simulation.bursts import add_burst, burst_events
from grbray.simulation.sources import Burst
from grbray.sky.directions import longitude_latitude, unit_vectors
from grbray.sky.events import Events
from grbray.sky.windows import DEFAULT_WINDOWS, PAPER_WINDOW, Window

BRIGHT = 20  # photons expected
_SAMPLE = 4000.0  # photons on the largest area, which stand for a burst
_CENTRAL = 0.75  # of the field of view's radius
_LEAST_IN_VIEW = 0.9
_LEAST_SEEN = 0.01  # of those photons


def _share_in_view(observation: Observation, time: float, direction: np.ndarray, seconds: float) -> float:
    times = time + seconds * (np.arange(100) + 0.5) / 100
    seen = detection.passes_cuts(observation, times, np.broadcast_to(direction, (len(times), 3)))
    return float(np.mean(seen & (detection.live_fraction(observation.pointing, times) > 0)))


def _sampled(seen_by: Observation, burst: Burst, rng: np.random.Generator) -> tuple[Events, float]:
    """Many events of such a burst, and the flux that would give as many."""
    area = detection.largest_area(seen_by.response, burst.index_for(seen_by.response))
    flux = burst.flux * _SAMPLE / (burst.photon_fluence() * area)
    return burst_events(seen_by, replace(burst, flux=flux), rng), flux


def sensitivity(search: Searcher, response: ChannelResponse, duration: float, n: int, seed: int = 0) -> dict:
    """For 50% detection at 5σ of flat bursts in view, with the default windows and with the paper's.

    Each burst's photons are added in a random order, and bisection finds how many it takes. Poisson's law
    then gives its chance of detection at every flux.
    """
    rng, observation, trials = np.random.default_rng(seed), search.observation, []
    while len(trials) < n:
        time, direction = random_trigger(observation, _CENTRAL * observation.selection.max_off_axis, rng)
        lengths = (duration, PAPER_WINDOW.length)
        if min(_share_in_view(observation, time, direction, length) for length in lengths) < _LEAST_IN_VIEW:
            continue
        burst = Burst(time, *longitude_latitude(direction), 1.0, duration)
        events, flux = _sampled(replace(observation, response=response), burst, rng)
        order = rng.permutation(len(events))
        needed = [
            _needed(search, burst, events, order, windows) for windows in (DEFAULT_WINDOWS, [PAPER_WINDOW])
        ]
        trials.append((len(events) / flux, *needed))

    def fluxes(trials: np.ndarray) -> np.ndarray:
        return np.array([_half_detected(trials[:, 0], counts) for counts in trials.T[1:]])

    table = np.array(trials)
    default, paper = fluxes(table)
    resampled = [np.divide(*fluxes(rng.choice(table, n))) for _ in range(100)]
    photons = table[:, 0].mean()
    return {
        "photons, default": default * photons,
        "photons, 0:200": paper * photons,
        "flux, default over 0:200": default / paper,
        "error": np.std(resampled),
    }


def _needed(
    search: Searcher, burst: Burst, events: Events, order: np.ndarray, windows: Sequence[Window]
) -> int:
    """How many of `events`, taken in this `order`, are first detected."""

    def is_detected(count: int) -> bool:
        photons = search.observation.events + events[order[:count]]
        return (
            search(burst.time, unit_vectors(burst.ra, burst.dec), events=photons, windows=windows).sigma >= 5
        )

    searched = min(burst.duration, max(window.stop for window in windows))
    ample = (16 + searched / 125) * burst.duration / searched
    return 1 + bisect_left(range(1, round(ample)), True, key=is_detected)


def _half_detected(photons_per_flux: np.ndarray, needed: np.ndarray) -> float:
    def surplus(photons: float) -> float:
        return stats.poisson.sf(needed - 1, photons * photons_per_flux / photons_per_flux.mean()).mean() - 0.5

    return optimize.brentq(surplus, 0, 1e4) / photons_per_flux.mean()


def searched_bursts(
    search: Searcher, response: ChannelResponse, shape: Burst, error: float, rng: np.random.Generator
) -> Iterator[tuple[Burst, float, Result]]:
    """Bursts with the light curve of `shape`, their expected photons (from 1 to 300), and their rows.

    Each lies anywhere in the field of view at some moment of its first minutes, so it may start out of view.
    """
    observation = search.observation
    seen_by = replace(observation, response=response)
    while True:
        moment, direction = random_trigger(observation, observation.selection.max_off_axis, rng)
        ra, dec = longitude_latitude(direction)
        burst = replace(shape, time=moment - rng.uniform(0, min(shape.duration, 300)), ra=ra, dec=dec)
        sample, flux = _sampled(seen_by, burst, rng)
        if len(sample) < _LEAST_SEEN * _SAMPLE:
            continue
        photons = 300 ** rng.random()
        burst = replace(burst, flux=flux * photons / len(sample))
        offset = rng.rayleigh(error / stats.rayleigh.ppf(0.68), 1)
        stated = detection.scatter(direction[None], offset, rng)[0]
        yield burst, photons, search(burst.time, stated, error, add_burst(seen_by, burst, rng).events)


def fluences(
    search: Searcher, response: ChannelResponse, shape: Burst, n: int, error: float = 0.1, seed: int = 0
) -> dict:
    """A burst that did not shine in its row's interval is set aside, since any limit would cover it."""
    found = []
    for burst, photons, row in islice(
        searched_bursts(search, response, shape, error, np.random.default_rng(seed)), n
    ):
        if row.fluence_ul is None:
            continue
        if true := burst.fluence(burst.time + row.t_start, burst.time + row.t_stop, response):
            found.append(
                (photons, np.nan if row.fluence is None else row.fluence / true, row.fluence_ul >= true)
            )
    photons, ratios, covered = np.array(found, float).T
    bright = ratios[(photons >= BRIGHT) & np.isfinite(ratios)]
    return {
        "bursts": len(found),
        "set aside": n - len(found),
        "95% limit": covered.mean(),
        "bright": len(bright),
        "fluence/true": bright.mean(),
        "error": stats.sem(bright),
    }
