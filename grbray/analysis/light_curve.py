"""A burst's light curve in Bayesian blocks, and each photon's chance of being the burst's."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from grbray.analysis.optics import MEASURED_PSF
from grbray.analysis.view import View
from grbray.analysis.window_photons import WindowPhotons
from grbray.sky.intervals import running_total
from grbray.stats.mixture import fit_count, memberships

_CORE = 0.68  # of the PSF: the photons within it decide where the blocks change
_FALSE_CHANGE = 0.02
_PULSE_WAITS = 3.0
_MOST_PHOTONS = 1500  # the method takes the square of their number; more are taken in groups


@dataclass(slots=True)
class Block:
    t_start: float  # seconds from the trigger
    t_stop: float
    exposure: float
    n_burst: float
    flux: float
    flux_err: float


def light_curve(toward: View, photons: WindowPhotons, rows: slice) -> tuple[list[Block], np.ndarray]:
    """Over all the windows. The blocks are found on a clock of exposure, and also end where `rows` do."""
    optics, timeline, position = toward.optics, toward.timeline, toward.prior.centre
    by_row = optics.source(toward.index).values(position[None], timeline.history)[:, 0]
    times, clock = running_total(timeline.bins, by_row)
    read = np.interp(photons.events.time, times, clock)
    contrasts = photons.psf_at(position, optics.psf, MEASURED_PSF) * photons.gains
    contrasts *= toward.spectral_gains(photons.channels)
    in_core = photons.psf_at(position, optics.psf, _CORE) > 0

    blocks, probabilities, likeliest = [], np.zeros(len(photons)), (-np.inf, np.zeros(0, int), np.zeros(0))
    for first, stop in pairwise([0, rows.start, rows.stop, len(by_row)]):
        exposed = first + np.flatnonzero(by_row[first:stop])
        if not len(exposed):
            continue
        span = timeline.span(slice(exposed[0], exposed[-1] + 1))
        changes = _changes(read[in_core & photons.during(slice(first, stop))], *np.interp(span, times, clock))
        for start, end in pairwise([span[0], *np.interp(changes, clock, times), span[1]]):
            exposure = max(float(np.diff(np.interp([start, end], times, clock))[0]), 1e-30)
            members = np.arange(*np.searchsorted(photons.events.time, [start, end]))
            odds = contrasts[members] / exposure
            count, strength = map(float, fit_count(odds, MEASURED_PSF))
            # Except in the detection's best block, a photon must not vouch for itself.
            probabilities[members] = memberships(odds, max(count - 1, 0))
            if first == rows.start and strength > likeliest[0]:
                likeliest = strength, members, memberships(odds, count)
            information = np.sum((odds / (1 + max(count, 1) * odds)) ** 2)
            error = min(information**-0.5 if information else 1.0, np.sqrt(len(odds) + 1))
            edges = [round(float(time - timeline.time), 6) for time in (start, end)]
            blocks.append(
                Block(edges[0], edges[1], exposure, count, count / exposure, float(max(error, 1) / exposure))
            )
    probabilities[likeliest[1]] = likeliest[2]
    return blocks, probabilities


def _changes(read: np.ndarray, start: float, stop: float) -> np.ndarray:
    """Where on the clock the rate changes."""
    if len(read) < 2:
        return np.empty(0)
    from astropy.stats import bayesian_blocks

    group = len(read) // _MOST_PHOTONS + 1
    # The method ends its outer blocks at the outermost photons, so the ends stand in as two more.
    points, places = np.unique([start, *read[group // 2 :: group], stop], return_inverse=True)
    counts = np.bincount(places, [1, *[group] * (len(places) - 2), 1])
    if len(points) <= 2:
        return np.empty(0)
    edges = bayesian_blocks(points, counts, p0=_FALSE_CHANGE)
    rates = np.histogram(points, edges, weights=counts)[0] / np.diff(edges)
    changes = edges[1:-1]
    # It also gives a pulse's outermost photon to the quiet block beside it, for that photon's long wait.
    falls, after = rates[:-1] > rates[1:], np.searchsorted(points, changes)
    outermost, next_one = (
        points[after - 1 + falls],
        points[np.clip(after - 2 + 3 * falls, 0, len(points) - 1)],
    )
    wait = 1 / np.maximum(rates[:-1], rates[1:])
    beyond = outermost + np.clip((next_one - outermost) / 2, -wait, wait)
    changes = np.unique(np.where(np.abs(outermost - changes) < _PULSE_WAITS * group * wait, beyond, changes))
    return changes[(changes > start) & (changes < stop)]
