"""From photon lists to what a network takes."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numba
import numpy as np

from grbray.maps.grid import GRID
from grbray.maps.photons import PhotonLists
from grbray.networks.architecture import LEVEL_STEP, TYPICAL_DENSITY, Architecture

_UNIT_EXPOSURE = 40e3  # cm² s at which one photon of an intensity map peaks at 1


@dataclass(frozen=True, eq=False)
class Inputs:
    """Map i adds `amplitudes` to `cells` of the image, from `offsets[i]` to `offsets[i + 1]` in each."""

    offsets: np.ndarray
    cells: np.ndarray
    amplitudes: np.ndarray
    level: np.ndarray  # of the background, in a column

    def __len__(self) -> int:
        return len(self.level)

    def in_batches(self, batch_size: int, size: int) -> tuple[np.ndarray, np.ndarray]:
        """Where each batch's photons start, and each photon's place in its batch's stack of images."""
        images = np.arange(len(self), dtype=np.int32) % batch_size * size**2
        starts = np.append(self.offsets[:-1:batch_size], self.offsets[-1])
        return starts, self.cells + np.repeat(images, np.diff(self.offsets))


@lru_cache(maxsize=8)
def _layout(architecture: Architecture) -> tuple[np.ndarray, np.ndarray]:
    """By pixel: its input cell or -1, and random bits that are equal where photons count the same."""
    half, (x, y) = architecture.crop / 2, GRID.centres
    column, row = architecture.cells_along(-x), architecture.cells_along(y)
    inside = (np.abs(x) < half) & (np.abs(y) < half)
    cells = np.where(inside, row * architecture.size + column, -1).astype(np.int32)
    keys = np.random.default_rng(0).integers(0, 2**64, len(cells), np.uint64)
    return cells, keys if architecture.family == "paper" else keys[cells]


@dataclass(frozen=True, eq=False)
class Encoder:
    architecture: Architecture
    exposure: np.ndarray

    @cached_property
    def cells(self) -> np.ndarray:
        """The network's input cell for each pixel, or -1 outside its crop."""
        return np.where(self.exposure.ravel() > 0, _layout(self.architecture)[0], np.int32(-1))

    @cached_property
    def amplitudes(self) -> np.ndarray:
        """What one photon adds, by pixel."""
        if self.architecture.family == "compact":
            return np.ones(len(self.cells), np.float32)
        exposure = np.where(self.cells >= 0, self.exposure.ravel(), np.inf)
        return (_UNIT_EXPOSURE * GRID.solid_angles / exposure).astype(np.float32)

    def encode(
        self, photons: PhotonLists, density: np.ndarray | float, scale: np.ndarray | float
    ) -> tuple[Inputs, np.ndarray]:
        """The inputs, and which of them each map is.

        `density` is the background per sr, and `scale` the exposure over this encoder's. Given one of each,
        maps that the network could not tell apart are merged: most hold only a photon or two.
        """
        paper, merged = self.architecture.family == "paper", np.ndim(density) == np.ndim(scale) == 0
        _, keys = _layout(self.architecture)
        offsets, pixels, copies = _cropped(photons.offsets, photons.pixels, self.cells >= 0, keys, merged)
        n_inputs, amplitudes = len(offsets) - 1, self.amplitudes.take(pixels)
        if paper:
            amplitudes /= np.repeat(np.broadcast_to(scale, n_inputs), np.diff(offsets))
        level = np.full(n_inputs, np.log(density / TYPICAL_DENSITY) / LEVEL_STEP, np.float32)
        return Inputs(offsets, self.cells.take(pixels), amplitudes, level[:, None]), copies


@numba.njit(cache=True, nogil=True)
def _cropped(
    offsets: np.ndarray, pixels: np.ndarray, inside: np.ndarray, keys: np.ndarray, merged: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Maps count as equal if their photons' 64 random bits have the same sum."""
    n_maps, n_kept = len(offsets) - 1, 0
    kept_offsets, kept = np.zeros(n_maps + 1, np.int64), np.empty(len(pixels) + 1, np.uint16)
    copies, sums = np.empty(n_maps, np.int32), np.empty(n_maps, np.uint64)
    table = np.full(2 ** int(np.log2(n_maps + 1) + 1.5), -1, np.int32)
    last_slot = np.uint64(len(table) - 1)
    for index in range(n_maps):
        stop, total = kept_offsets[n_kept], np.uint64(0)
        for photon in range(offsets[index], offsets[index + 1]):
            pixel = kept[stop] = pixels[photon]
            stop += inside[pixel]
            total += keys[pixel] * np.uint64(inside[pixel])
        slot = total & last_slot
        while merged and table[slot] >= 0 and sums[table[slot]] != total:
            slot = (slot + np.uint64(1)) & last_slot
        if not merged or table[slot] < 0:
            table[slot], sums[n_kept] = n_kept, total
            n_kept += 1
            kept_offsets[n_kept] = stop
        copies[index] = table[slot]
    return kept_offsets[: n_kept + 1], kept[: kept_offsets[n_kept]], copies
