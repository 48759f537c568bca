"""Photons that skip the convolutions.

If no other photon of its map reaches the same outputs of the last convolution, a photon adds to the first
dense layer just what it would add on an empty map. Over half of a usual map's photons are so lone.
"""

import numba
import numpy as np

from grbray.stats.lanes import add_scaled, filled, load, store

UNIT_LANES = 64  # a dense layer's units are taken this many at once


def reach_masks(reaches: np.ndarray) -> np.ndarray:
    """By input cell, a bit for each output that it changes. `reaches` says so for one axis.

    Outputs share the 64 bits, which can only make a photon seem less lone than it is.
    """
    bits = np.uint64(1) << np.arange(reaches.shape[1] ** 2, dtype=np.uint64) % 64
    return np.bitwise_or.reduce(np.kron(reaches, reaches) * bits, axis=1)


@numba.njit(cache=True, nogil=True)
def set_aside(
    offsets: np.ndarray, cells: np.ndarray, masks: np.ndarray, alone: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The offsets and cells of the other photons, and by map the sum of the lone ones' rows of `alone`."""
    n_maps, units = len(offsets) - 1, alone.shape[1]
    kept_offsets, kept = np.zeros(n_maps + 1, np.int64), np.empty(offsets[-1] - offsets[0] + 1, cells.dtype)
    sums, n_kept = np.empty((n_maps, units), np.float32), np.uint64(0)
    for index in range(n_maps):
        first, stop = np.uint64(offsets[index]), np.uint64(offsets[index + 1])
        once = twice = np.uint64(0)
        for photon in range(first, stop):
            cell = np.uint32(cells[photon])
            twice |= once & masks[cell]
            once |= masks[cell]
        for photon in range(first, stop):
            kept[n_kept] = cell = np.uint32(cells[photon])
            n_kept += np.uint64(masks[cell] & twice != 0)
        kept_offsets[index + 1] = n_kept
        for k in range(0, units, UNIT_LANES):
            total = filled(0, UNIT_LANES)
            for photon in range(first, stop):
                cell = np.uint32(cells[photon])
                is_lone = np.float32(masks[cell] & twice == 0)
                total = add_scaled(total, is_lone, load(alone, cell * units + k, UNIT_LANES))
            store(sums, index * units + k, total)
    return kept_offsets, kept[:n_kept], sums
