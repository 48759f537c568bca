"""The runs of photons that a source of constant flux explains best, whatever their length.

Photon i has the contrast c at a position for each unit of flux, and the exposure x has passed when it comes.
For a flux F, a run has the log likelihood ratio Σ log(1 + F c) - F C Δx, where C is the sum of c over all the
photons, per unit of exposure. That is the time null's ratio to first order in the run's share of the
exposure, so no steady sky raises it. Page's cumulative sum finds the best runs in one sweep.
"""

from typing import NamedTuple

import numba
import numpy as np

from grbray.stats.footprints import Footprints

_LEVELS, _LEVELS_PER_E_FOLD = 256, 8  # contrasts are rounded, so that their logarithms come from a table
_FAINTEST = 1e-3  # contrast at the highest flux
_LONGEST_RUN = 200.0  # source photons: only sets which sums are too low to look at
_LARGEST_SHARE = 0.5


class Runs(NamedTuple):
    positions: np.ndarray
    firsts: np.ndarray  # photons
    lasts: np.ndarray
    counts: np.ndarray  # of the source's photons
    scores: np.ndarray  # log of the likelihood ratio times the run's seconds


def find_runs(
    by_position: Footprints,
    gains: np.ndarray,
    time: np.ndarray,
    clock: np.ndarray,
    fluxes: np.ndarray,
    mean_area: float,
    seconds: tuple[float, float],
    least_score: float,
) -> Runs:
    """The runs that reach `least_score`, for rising `fluxes`.

    `by_position` lists each position's photons in time order. `clock` has the exposure at each photon, and
    then the whole. A run counts as lasting between the two `seconds`.
    """
    contrasts = _FAINTEST / fluxes[-1] * np.exp(np.arange(_LEVELS) / _LEVELS_PER_E_FOLD)
    levels = np.log(np.maximum(gains[by_position.positions] * by_position.values / contrasts[0], 1))
    longest = np.clip(_LONGEST_RUN / (fluxes * mean_area), *seconds)
    found = _runs(
        by_position.offsets,
        by_position.positions,
        np.minimum(levels * _LEVELS_PER_E_FOLD + 0.5, _LEVELS - 1).astype(np.uint8),
        contrasts,
        np.log1p(np.outer(contrasts, fluxes)),
        time,
        clock,
        fluxes,
        (least_score - np.log(longest)) * np.clip(1 - longest * mean_area / clock[-1], _LARGEST_SHARE, 1),
        mean_area,
        seconds,
        least_score,
    )
    positions, firsts, lasts = found[:, :3].T.astype(int)
    return Runs(positions, firsts, lasts, found[:, 3], found[:, 4])


@numba.njit(cache=True, nogil=True, fastmath={"contract", "nsz", "nnan", "ninf"})
def _runs(
    offsets: np.ndarray,
    photons: np.ndarray,
    levels: np.ndarray,
    contrasts: np.ndarray,
    terms: np.ndarray,
    time: np.ndarray,
    clock: np.ndarray,
    fluxes: np.ndarray,
    least_sums: np.ndarray,
    mean_area: float,
    seconds: tuple[float, float],
    least_score: float,
) -> np.ndarray:
    found, filled = np.empty((16, 5)), 0
    steps = np.empty(len(time))
    for position in range(len(offsets) - 1):
        own, level = (
            photons[offsets[position] : offsets[position + 1]],
            levels[offsets[position] : offsets[position + 1]],
        )
        total = 0.0
        for entry in range(len(own)):
            total += contrasts[level[entry]]
            steps[entry] = clock[own[entry]] - clock[own[max(entry - 1, 0)]]
        for rung, flux in enumerate(fluxes):
            drift, least, running, first = flux * total / clock[-1], least_sums[rung], 0.0, 0
            entry = 0
            while entry < len(own):
                running -= drift * steps[entry]
                first = entry if running <= 0 else first
                running = max(running, 0.0) + terms[level[entry], rung]
                entry += 1
                if running <= least:
                    continue
                # Follow the run to its end, keeping its peak.
                peak, last = running, entry - 1
                while entry < len(own) and running > drift * steps[entry]:
                    running += terms[level[entry], rung] - drift * steps[entry]
                    if running > peak:
                        peak, last = running, entry
                    entry += 1
                exposure = clock[own[last]] - clock[own[first]]
                # A run that spans a time out of view is no likelier for that.
                length = min(time[own[last]] - time[own[first]], exposure / mean_area)
                score = peak / max(1 - exposure / clock[-1], _LARGEST_SHARE)
                score += np.log(min(max(length, seconds[0]), seconds[1]))
                if score > least_score:
                    count = 0.0
                    for member in range(first, last + 1):
                        count += 1 - 1 / (1 + flux * contrasts[level[member]])
                    if filled == len(found):
                        found = np.concatenate((found, found))
                    found[filled, 0], found[filled, 1], found[filled, 2] = position, own[first], own[last]
                    found[filled, 3], found[filled, 4] = count, score
                    filled += 1
    return found[:filled]
