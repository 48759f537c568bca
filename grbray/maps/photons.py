"""Maps held as photon lists. A 200 s map has about three photons in ten thousand pixels."""

from dataclasses import dataclass
from functools import cached_property

import numba
import numpy as np


@dataclass(frozen=True, eq=False)
class PhotonLists:
    """Many maps. Map i holds the pixel numbers `pixels[offsets[i] : offsets[i + 1]]`."""

    offsets: np.ndarray
    pixels: np.ndarray

    @classmethod
    def from_sizes(cls, sizes: np.ndarray | list[int], pixels: np.ndarray) -> "PhotonLists":
        return cls(np.append(0, np.cumsum(sizes, dtype=np.int64)), pixels.astype(np.uint16, copy=False))

    @classmethod
    def from_owners(cls, owners: np.ndarray, pixels: np.ndarray, n_maps: int) -> "PhotonLists":
        """From the map number and the pixel number of each photon."""
        return cls.from_sizes(
            np.bincount(owners, minlength=n_maps), pixels[np.argsort(owners, kind="stable")]
        )

    @classmethod
    def concatenate(cls, parts: list["PhotonLists"]) -> "PhotonLists":
        sizes, pixels = zip(*((part.sizes, part.pixels) for part in parts), strict=True)
        return cls.from_sizes(np.concatenate(sizes), np.concatenate(pixels))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __add__(self, other: "PhotonLists") -> "PhotonLists":
        """The photons of both, map by map."""
        owners = np.concatenate([self.owners, other.owners])
        return self.from_owners(owners, np.concatenate([self.pixels, other.pixels]), len(self))

    def __getitem__(self, selection: np.ndarray | slice) -> "PhotonLists":
        sizes = self.sizes[selection]
        shifts = self.offsets[:-1][selection] - (np.cumsum(sizes) - sizes)
        return self.from_sizes(sizes, self.pixels[np.repeat(shifts, sizes) + np.arange(sizes.sum())])

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.diff(self.offsets)

    @cached_property
    def owners(self) -> np.ndarray:
        """The map number of each photon."""
        return np.repeat(np.arange(len(self)), self.sizes)

    def total(self, pixel_values: np.ndarray) -> np.ndarray:
        """For each map, the sum over its photons of an integer or boolean given by pixel number."""
        running = np.cumsum(pixel_values[self.pixels])
        return np.diff(np.concatenate([np.zeros(1, running.dtype), running])[self.offsets])

    def within(self, pixel_mask: np.ndarray) -> "PhotonLists":
        return self.from_sizes(self.total(pixel_mask), self.pixels[pixel_mask[self.pixels]])


def scatter_photons(rng: np.random.Generator, sizes: np.ndarray, pixel_weights: np.ndarray) -> PhotonLists:
    """Maps of the given sizes, whose photons fall on each pixel in proportion to its weight."""
    cumulative = np.cumsum(pixel_weights / pixel_weights.sum(), dtype=float)
    cumulative /= cumulative[-1]
    return PhotonLists.from_sizes(sizes, first_above(cumulative, rng.random(int(sizes.sum()))))


@numba.njit(cache=True, nogil=True)
def first_above(cumulative: np.ndarray, picks: np.ndarray) -> np.ndarray:
    """`searchsorted` from the right, for picks from 0 to the last value: a table says where to start."""
    if not 0 < cumulative[-1] < np.inf:  # compiled code does not check its indices
        raise ValueError("the weights must have a positive, finite sum")
    last, scale = len(cumulative) - 1, len(cumulative) / cumulative[-1]
    starts, index = np.empty(last + 2, np.int32), 0
    for bucket in range(len(starts)):
        while index < last and int(cumulative[index] * scale) < bucket:
            index += 1
        starts[bucket] = index
    found = np.empty(len(picks), np.int32)
    for place, pick in enumerate(picks):
        index = starts[int(pick * scale)]
        for _ in range(2):  # most end here, with no branch for the processor to foresee
            index += (index < last) & (cumulative[index] <= pick)
        while index < last and cumulative[index] <= pick:
            index += 1
        found[place] = index
    return found
