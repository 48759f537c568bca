"""From photon lists to the small padded arrays that a network takes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from grbray.maps.grid import GRID
from grbray.maps.photons import PhotonLists
from grbray.networks.architecture import LEVEL_STEP, TYPICAL_DENSITY, Architecture

_UNIT_EXPOSURE = 40e3  # cm² s at which one photon of an intensity map peaks at 1
_RANDOM_KEYS = np.random.default_rng(0).integers(0, 2**64, GRID.size**2 + 1, np.uint64)


def round_up(count: int) -> int:
    """To a power of four, since a compiling backend builds a program for every shape."""
    return 4 ** max(((count - 1).bit_length() + 1) // 2, 1)


@dataclass(frozen=True, eq=False)
class Encoder:
    architecture: Architecture
    exposure: np.ndarray

    @cached_property
    def cells(self) -> np.ndarray:
        """The network's input cell for each pixel, or -1 outside its crop."""
        size, half = self.architecture.size, self.architecture.crop / 2
        x, y = GRID.centres
        column, row = self.architecture.cells_along(-x), self.architecture.cells_along(y)
        inside = (np.abs(x) < half) & (np.abs(y) < half) & (self.exposure.ravel() > 0)
        return np.where(inside, row * size + column, -1).astype(np.int32)

    @cached_property
    def amplitudes(self) -> np.ndarray:
        """What one photon adds, by pixel."""
        if self.architecture.family == "compact":
            return np.ones(len(self.cells), np.float32)
        exposure = np.where(self.cells >= 0, self.exposure.ravel(), np.inf)
        return (_UNIT_EXPOSURE * GRID.solid_angles / exposure).astype(np.float32)

    def crop(self, photons: PhotonLists) -> PhotonLists:
        return photons.within(self.cells >= 0)

    def fingerprints(self, cropped: PhotonLists) -> np.ndarray:
        """Equal for maps that the network cannot tell apart: a sum of 64 random bits for each photon."""
        return cropped.total(
            _RANDOM_KEYS[self.cells] if self.architecture.family == "compact" else _RANDOM_KEYS
        )

    def encode(self, cropped: PhotonLists, density: np.ndarray, scale: np.ndarray) -> list[np.ndarray]:
        """`density` is each map's background per sr, and `scale` its exposure over this encoder's."""
        shape = len(cropped), round_up(int(cropped.sizes.max(initial=0)))
        cells, amplitudes = np.zeros(shape, np.int32), np.zeros(shape, np.float32)
        places = cropped.owners, np.arange(len(cropped.pixels)) - cropped.offsets[cropped.owners]
        cells[places], amplitudes[places] = self.cells[cropped.pixels], self.amplitudes[cropped.pixels]
        if self.architecture.family == "paper":
            amplitudes /= scale[:, None]
        level = np.log(density / TYPICAL_DENSITY) / LEVEL_STEP
        return [cells, amplitudes, level.astype(np.float32)[:, None]]
