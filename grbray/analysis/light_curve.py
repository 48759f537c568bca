"""A burst's light curve in Bayesian blocks, and each photon's chance of being the burst's."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from grbray.analysis.optics import MEASURED_PSF
from grbray.analysis.view import View
from grbray.analysis.window_photons import WindowPhotons
from grbray.stats.mixture import STRONG, fit_count, memberships

_CORE = 0.68  # of the PSF: the photons within it decide where the blocks change
_FALSE_CHANGE = 0.02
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
    ends = np.cumsum(by_row)
    times, clock = np.column_stack(timeline.bins).ravel(), np.column_stack([ends - by_row, ends]).ravel()
    read = np.interp(photons.events.time, times, clock)
    contrasts = photons.psf_at(position, optics.psf, MEASURED_PSF) * photons.gains
    contrasts *= toward.spectral_gains(photons.channels)
    in_core = photons.psf_at(position, optics.psf, _CORE) > 0

    blocks, probabilities = [], np.zeros(len(photons))
    for first, stop in pairwise([0, rows.start, rows.stop, len(by_row)]):
        exposed = first + np.flatnonzero(by_row[first:stop])
        if not len(exposed):
            continue
        span = timeline.span(slice(exposed[0], exposed[-1] + 1))
        limits = np.interp(span, times, clock)
        changes = _changes(read[in_core & photons.during(slice(first, stop))], *limits)
        for start, end in pairwise([span[0], *np.interp(changes, clock, times), span[1]]):
            exposure = float(np.diff(np.interp([start, end], times, clock))[0])
            members = (photons.events.time >= start) & (photons.events.time < end)
            odds = contrasts[members] / max(exposure, 1e-30)
            count, strength = map(float, fit_count(odds, MEASURED_PSF))
            # Outside the detection, a lone photon must not vouch for itself.
            trusted = count if strength > STRONG or first == rows.start else max(count - 1, 0)
            probabilities[members] = memberships(odds, trusted)
            information = np.sum((odds / (1 + max(count, 1) * odds)) ** 2)
            error = min(information**-0.5 if information else 1.0, np.sqrt(len(odds) + 1))
            edges = (round(float(time - timeline.time), 6) for time in (start, end))
            blocks.append(Block(*edges, exposure, count, count / exposure, float(max(error, 1) / exposure)))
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
    return bayesian_blocks(points, counts, p0=_FALSE_CHANGE)[1:-1] if len(points) > 2 else np.empty(0)
