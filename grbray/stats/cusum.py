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

FLUXES = 16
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
    flux_range: tuple[float, float],
    mean_area: float,
    seconds: tuple[float, float],
    least_score: float,
) -> Runs:
    """The runs of two photons or more that reach `least_score`, for a ladder of fluxes.

    `by_position` lists each position's photons in time order. `clock` has the exposure at each photon, and
    then the whole. A run counts as lasting between the two `seconds`.
    """
    fluxes = np.geomspace(*flux_range, FLUXES)
    contrasts = _FAINTEST / fluxes[-1] * np.exp(np.arange(_LEVELS) / _LEVELS_PER_E_FOLD)
    levels = np.log(np.maximum(gains[by_position.positions] * by_position.values / contrasts[0], 1))
    rounded = np.minimum(levels * _LEVELS_PER_E_FOLD + 0.5, _LEVELS - 1).astype(np.uint8)
    longest = np.clip(_LONGEST_RUN / (fluxes * mean_area), *seconds)
    found = _runs(
        (by_position.offsets, by_position.positions, rounded),
        contrasts,
        np.log1p(np.outer(contrasts, fluxes)).astype(np.float32),
        time,
        clock,
        fluxes,
        (least_score - np.log(longest)) * np.clip(1 - longest * mean_area / clock[-1], _LARGEST_SHARE, 1),
        mean_area,
        seconds,
        least_score,
    )
    positions, firsts, lasts, counts, scores = np.reshape(found, (-1, 5)).T
    return Runs(positions.astype(int), firsts.astype(int), lasts.astype(int), counts, scores)


@numba.njit(cache=True, nogil=True, fastmath={"contract", "nsz", "nnan", "ninf"})
def _runs(
    by_position: tuple[np.ndarray, np.ndarray, np.ndarray],
    contrasts: np.ndarray,
    terms: np.ndarray,
    time: np.ndarray,
    clock: np.ndarray,
    fluxes: np.ndarray,
    least_sums: np.ndarray,
    mean_area: float,
    seconds: tuple[float, float],
    least_score: float,
) -> list[tuple[int, int, int, float, float]]:
    offsets, photons, all_levels = by_position
    found = []
    costs, sums = np.empty(len(time), np.float32), np.empty((len(time) + 1, FLUXES), np.float32)
    rungs, highest = fluxes.astype(np.float32), np.empty(FLUXES, np.float32)
    for position in range(len(offsets) - 1):
        own = photons[offsets[position] : offsets[position + 1]]
        levels = all_levels[offsets[position] : offsets[position + 1]]
        total = 0.0
        for level in levels:
            total += contrasts[level]
        for entry in range(len(own)):
            costs[entry] = total / clock[-1] * (clock[own[entry]] - clock[own[max(entry - 1, 0)]])
        _accumulate(levels, costs, rungs, terms, sums, highest)
        for rung in range(FLUXES):
            entry = 0 if highest[rung] > least_sums[rung] else len(own)
            while entry < len(own):
                first, last, entry = entry, entry, entry + 1
                if sums[first + 1, rung] <= least_sums[rung]:
                    continue
                while first and sums[first, rung] > rungs[rung] * costs[first]:
                    first -= 1
                while entry < len(own) and sums[entry, rung] > rungs[rung] * costs[entry]:
                    last = entry if sums[entry + 1, rung] > sums[last + 1, rung] else last
                    entry += 1
                exposure = clock[own[last]] - clock[own[first]]
                # A run that spans a time out of view is no likelier for that.
                length = min(time[own[last]] - time[own[first]], exposure / mean_area)
                score = sums[last + 1, rung] / max(1 - exposure / clock[-1], _LARGEST_SHARE)
                score += np.log(min(max(length, seconds[0]), seconds[1]))
                if score > least_score and last > first:
                    count = np.sum(1 - 1 / (1 + fluxes[rung] * contrasts[levels[first : last + 1]]))
                    found.append((position, own[first], own[last], count, score))
    return found


@numba.njit(cache=True, nogil=True, fastmath={"contract", "nsz", "nnan", "ninf"})
def _accumulate(
    levels: np.ndarray,
    costs: np.ndarray,
    fluxes: np.ndarray,
    terms: np.ndarray,
    sums: np.ndarray,
    highest: np.ndarray,
) -> None:
    """Row i + 1 of `sums` becomes the best sum of a run that ends with photon i, for each flux."""
    sums[0], highest[:] = 0, 0
    for entry in range(len(levels)):
        level, cost = levels[entry], costs[entry]
        for rung in range(FLUXES):
            value = max(sums[entry, rung] - fluxes[rung] * cost, np.float32(0)) + terms[level, rung]
            sums[entry + 1, rung], highest[rung] = value, max(highest[rung], value)
