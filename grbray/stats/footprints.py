"""Which positions each photon may have come from, and the products over photons that likelihoods need."""

from typing import NamedTuple

import numba
import numpy as np

from grbray.stats.psf import NODES, PsfTable

HUGE = 1e200  # a running product moves into its logarithm beyond this
_NEGLIGIBLE = 25.0  # in log, below the largest term of a sum


class Footprints(NamedTuple):
    """A sparse matrix: photon i has the PSF `values[offsets[i] : offsets[i + 1]]` at those `positions`."""

    offsets: np.ndarray
    positions: np.ndarray
    values: np.ndarray  # per sr


def footprints(
    directions: np.ndarray, psf_rows: np.ndarray, positions: np.ndarray, psf: PsfTable, share: float = 1.0
) -> Footprints:
    """Each photon's PSF is followed out to the radius that holds `share` of its channel."""
    reach = np.radians(psf.containment(share))[psf_rows // psf.density.shape[1]]
    order = np.argsort(positions[:, 2])
    return Footprints(
        *_footprints(
            np.ascontiguousarray(directions),
            psf_rows,
            reach,
            np.ascontiguousarray(positions[order].T),
            order,
            psf.density.reshape(-1, NODES),
            np.radians(psf.radii[-1]),
        )
    )


@numba.njit(cache=True, nogil=True)
def _footprints(
    directions: np.ndarray,
    psf_rows: np.ndarray,
    reach: np.ndarray,
    positions: np.ndarray,
    numbers: np.ndarray,
    density: np.ndarray,
    last_radius: float,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """`positions` are sorted by height, so that each photon looks only at a band of them."""
    xs, ys, zs = positions[0], positions[1], positions[2]
    offsets = np.zeros(len(directions) + 1, np.int64)
    found, values, filled = np.empty(len(xs), np.int32), np.empty(len(xs), np.float32), 0
    for photon in range(len(directions)):
        x, y, z = directions[photon]
        profile, widest = density[psf_rows[photon]], (2 * np.sin(reach[photon] / 2)) ** 2
        if filled + len(xs) > len(found):
            found, values = np.concatenate((found, found)), np.concatenate((values, values))
        for k in range(np.searchsorted(zs, z - reach[photon]), np.searchsorted(zs, z + reach[photon])):
            square = (xs[k] - x) ** 2 + (ys[k] - y) ** 2 + (zs[k] - z) ** 2
            if square < widest:
                angle = np.sqrt(square) * (1 + square / 24)  # from the chord
                place = min(np.sqrt(angle / last_radius) * (NODES - 1), NODES - 1.001)
                node = int(place)
                found[filled] = numbers[k]
                values[filled] = profile[node] + (place - node) * (profile[node + 1] - profile[node])
                filled += 1
        offsets[photon + 1] = filled
    return offsets, found[:filled], values[:filled]


def transposed(prints: Footprints, n_positions: int) -> Footprints:
    """With a row for each position, whose `positions` are its photons, in order."""
    return Footprints(*_transposed(prints, n_positions))


@numba.njit(cache=True, nogil=True)
def _transposed(prints: Footprints, n_positions: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    offsets = np.zeros(n_positions + 1, np.int64)
    offsets[1:] = np.cumsum(np.bincount(prints.positions, minlength=n_positions))
    places, photons, values = offsets.copy(), np.empty_like(prints.positions), np.empty_like(prints.values)
    for photon in range(len(prints.offsets) - 1):
        for entry in range(prints.offsets[photon], prints.offsets[photon + 1]):
            place = places[prints.positions[entry]]
            photons[place], values[place] = photon, prints.values[entry]
            places[prints.positions[entry]] += 1
    return offsets, photons, values


@numba.njit(cache=True, nogil=True, fastmath={"contract", "nsz"})
def log_products(prints: Footprints, gains: np.ndarray, amplitudes: np.ndarray) -> np.ndarray:
    """log Π over photons i of (1 + amplitudes[k, j] gains[i] psf[i, k]), for amplitudes that rise with j."""
    products, logs = np.ones(amplitudes.shape), np.zeros(amplitudes.shape)
    width = amplitudes.shape[1]
    for photon in range(len(gains)):
        if gains[photon] == 0:
            continue
        for entry in range(prints.offsets[photon], prints.offsets[photon + 1]):
            k, contrast = np.uint32(prints.positions[entry]), gains[photon] * prints.values[entry]
            for j in range(np.uint32(width)):
                products[k, j] *= 1 + amplitudes[k, j] * contrast
            if products[k, width - 1] > HUGE:
                for j in range(width):
                    logs[k, j] += np.log(products[k, j])
                    products[k, j] = 1
    for place in range(len(products)):
        if products[place, width - 1] != 1:
            for j in range(width):
                logs[place, j] += np.log(products[place, j])
    return logs


@numba.njit(cache=True, nogil=True, fastmath={"contract", "nsz", "reassoc"})
def log_mean_products(
    prints: Footprints,
    gains: np.ndarray,
    scales: np.ndarray,
    costs: np.ndarray,
    weights: np.ndarray,
    fluxes: np.ndarray,
) -> np.ndarray:
    """log Σ_k weights[k] exp(-F costs[k]) Π_i (1 + F scales[k] gains[i] psf[i, k]), for rising fluxes F.

    Every array but the footprints has a row for each case.
    """
    result = np.empty(fluxes.shape)
    for case in range(len(fluxes)):
        used = np.flatnonzero(weights[case])
        logs = log_products(prints, gains[case], np.outer(scales[case], fluxes[case]))[used]
        logs -= np.outer(costs[case][used], fluxes[case])
        for j in range(fluxes.shape[1]):
            largest, total = logs[:, j].max(), 0.0
            for place, k in enumerate(used):
                if logs[place, j] > largest - _NEGLIGIBLE:
                    total += weights[case, k] * np.exp(logs[place, j] - largest)
            result[case, j] = largest + np.log(total)
    return result
