"""Probability over the sky, on HEALPix cells of many sizes."""

import io
import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import astropy_healpix as healpix
import numpy as np
from astropy.io import fits
from scipy.spatial import KDTree

from grbray.errors import GrbrayError
from grbray.sky.directions import equatorial_to_galactic
from grbray.sky.prior import SEARCHED_SHARE, SkyPrior
from grbray.sky.time import Instant

DEEPEST = 29  # the level of HEALPix's smallest cells
NEGLIGIBLE = 1e-6  # four pixels of a flat map become one cell where together they hold less

_BASE_WIDTH = math.degrees(math.sqrt(math.pi / 3))  # of a cell at level 0


def _areas(levels: np.ndarray) -> np.ndarray:
    return math.pi / 3 / 4.0**levels


def _starts(levels: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    """The first of the deepest cells within each cell."""
    return pixels << 2 * (DEEPEST - levels)


def _centres(levels: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    return np.stack(healpix.healpix_to_xyz(pixels, 1 << levels, order="nested"), axis=-1)


def _pixels_at(directions: np.ndarray, levels: np.ndarray | int) -> np.ndarray:
    x, y, z = np.moveaxis(directions, -1, 0)
    return np.asarray(healpix.xyz_to_healpix(x, y, z, 1 << levels, order="nested"))


def _level_for(spacing: float) -> int:
    """The coarsest level whose cells are at most `spacing` degrees wide."""
    return min(max(math.ceil(math.log2(_BASE_WIDTH / spacing)), 0), DEEPEST)


def _descendants(pixels: np.ndarray, depths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The cells `depths` levels below each cell, and the index of the cell that holds each."""
    counts = 1 << 2 * depths
    parents = np.repeat(np.arange(len(pixels)), counts)
    return np.arange(len(parents)) + ((pixels << 2 * depths) - (np.cumsum(counts) - counts))[parents], parents


def _tiling(levels: np.ndarray, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The fewest cells that cover the sky and are nowhere coarser than the given ones."""
    tiles = []
    divided = np.empty(0, np.int64)
    for level in range(levels.max(), -1, -1):
        parents = (
            np.unique(np.concatenate([divided, pixels[levels == level]]) >> 2) if level else np.arange(3)
        )
        leaves = np.setdiff1d((4 * parents[:, None] + np.arange(4)).ravel(), divided, assume_unique=True)
        tiles.append((np.full(len(leaves), level), leaves))
        divided = parents
    return np.concatenate([tile[0] for tile in tiles]), np.concatenate([tile[1] for tile in tiles])


@dataclass(frozen=True, eq=False)
class SkyMap:
    """Cells in J2000 that cover the sky once, in nested order, and whose probabilities add up to 1."""

    levels: np.ndarray
    pixels: np.ndarray
    density: np.ndarray  # per steradian

    @classmethod
    def _normalised(
        cls, levels: np.ndarray, pixels: np.ndarray, density: np.ndarray
    ) -> tuple["SkyMap", float]:
        total = float(density @ _areas(levels))
        if not 0 < total < math.inf:
            raise GrbrayError("the map holds no probability")
        order = np.argsort(_starts(levels, pixels))
        return cls(levels[order], pixels[order], density[order] / total), total

    @classmethod
    def of_cells(cls, uniq: np.ndarray, values: np.ndarray, per_steradian: bool) -> tuple["SkyMap", float]:
        """From NUNIQ numbers, which may leave gaps. Also gives the total probability as it came."""
        uniq = uniq.astype(np.int64) & (2**63 - 1)  # FITS marks an unsigned column by the highest bit
        if not len(uniq) or uniq.min() < 4 or uniq.max() >= 4 ** (DEEPEST + 2):
            raise GrbrayError("the map's UNIQ column does not number HEALPix cells")
        levels = np.searchsorted(4 << 2 * np.arange(DEEPEST + 1), uniq, side="right") - 1
        pixels = uniq - (4 << 2 * levels)
        listed, total = cls._normalised(levels, pixels, values if per_steradian else values / _areas(levels))
        ends = _starts(listed.levels, listed.pixels + 1)
        if np.any(ends[:-1] > listed._first[1:]):
            raise GrbrayError("the map's cells overlap")
        levels, pixels = _tiling(levels, pixels)
        cells = listed._cells_at(starts := _starts(levels, pixels))
        density = np.where((cells >= 0) & (starts < ends[cells]), listed.density[cells], 0)
        return cls._normalised(levels, pixels, density)[0], total

    @classmethod
    def of_pixels(cls, probabilities: np.ndarray) -> tuple["SkyMap", float]:
        """From a flat map in nested order. Also gives the total probability as it came."""
        least = NEGLIGIBLE * probabilities.sum(dtype=float)
        whole = np.ones(len(probabilities), bool)  # the cells that need not be divided
        found = []
        for level in range(round(math.log(len(probabilities) / 12, 4)), -1, -1):
            a, b, c, d = (probabilities[i::4] for i in range(4))
            alike = (a == b) & (a == c) & (a == d) & whole[0::4] & whole[1::4] & whole[2::4] & whole[3::4]
            sums = a + b + c + d
            joined = ((sums < least) | alike) & (level > 0)
            pixels = np.flatnonzero(whole & ~np.repeat(joined, 4))
            found.append((np.full(len(pixels), level), pixels, probabilities[pixels].astype(float)))
            probabilities, whole = sums, joined
        levels, pixels, values = (np.concatenate(parts) for parts in zip(*found, strict=True))
        return cls._normalised(levels, pixels, values / _areas(levels))

    @classmethod
    def of_points(cls, directions: np.ndarray, weights: np.ndarray, spacing: float) -> "SkyMap":
        """From J2000 positions that each stand for a cell `spacing` degrees wide, as a SkyPrior's do."""
        level = _level_for(max(spacing, 1e-6) / 2)
        pixels = _pixels_at(directions, level)
        for _ in range(4):  # a spacing is at most four cells
            with np.errstate(invalid="ignore"):  # a few cells have only seven
                around = healpix.neighbours(pixels, 1 << level, order="nested")
            pixels = np.union1d(pixels, around[around >= 0])
        levels, pixels = _tiling(np.full(len(pixels), level), pixels)
        reach = math.radians(max(spacing, 1e-6)) * 0.8  # just past the corner of a square cell
        nearest = KDTree(directions).query(_centres(levels, pixels), distance_upper_bound=reach)[1]
        return cls._normalised(levels, pixels, np.append(weights, 0)[nearest] * (levels == level))[0]

    def from_galactic(self) -> "SkyMap":
        """The J2000 map of one whose cells were in Galactic coordinates, on cells of half the width."""
        rotation = equatorial_to_galactic()
        filled = np.flatnonzero(self.density)
        pixels, parents = _descendants(self.pixels[filled], np.ones(len(filled), np.int64))
        levels = self.levels[filled][parents] + 1
        finer = np.minimum(levels, DEEPEST)
        directions = _centres(finer, pixels >> 2 * (levels - finer)) @ rotation
        levels, pixels = _tiling(finer, _pixels_at(directions, finer))
        return self._normalised(levels, pixels, self.density_at(_centres(levels, pixels) @ rotation.T))[0]

    @cached_property
    def _first(self) -> np.ndarray:
        return _starts(self.levels, self.pixels)

    def _cells_at(self, deepest: np.ndarray) -> np.ndarray:
        return np.searchsorted(self._first, deepest, side="right") - 1

    @cached_property
    def probabilities(self) -> np.ndarray:
        return self.density * _areas(self.levels)

    @cached_property
    def _densest_first(self) -> np.ndarray:
        return np.argsort(-self.density, kind="stable")[: np.count_nonzero(self.density)]

    def density_at(self, directions: np.ndarray) -> np.ndarray:
        """Probability per steradian at J2000 unit vectors."""
        return self.density[self._cells_at(_pixels_at(directions, DEEPEST))]

    @property
    def best_direction(self) -> np.ndarray:
        """The centre of the densest cell; of several, the one nearest their middle."""
        densest = np.flatnonzero(self.density == self.density.max())
        centres = _centres(self.levels[densest], self.pixels[densest])
        return centres[np.argmax(centres @ (self.probabilities[densest] @ centres))]

    def credible_area(self, share: float) -> float:
        """Square degrees of the smallest region that holds `share` of the probability."""
        order = self._densest_first
        shares, areas = (
            np.cumsum(np.append(0, one[order])) for one in (self.probabilities, _areas(self.levels))
        )
        return float(np.interp(share, shares, areas)) * math.degrees(1) ** 2

    def equal_radius(self, share: float) -> float:
        """Degrees: the radius of a circle of the credible area."""
        return 2 * math.degrees(
            math.asin(min(math.radians(math.sqrt(self.credible_area(share) / math.pi)) / 2, 1))
        )

    def prior(self, spacing: float, share: float = SEARCHED_SHARE) -> SkyPrior:
        """The fewest cells at most `spacing` degrees wide that hold `share`, each at its centre of weight."""
        level = _level_for(spacing)
        # Some way beyond the region, so that the cells on its edge get their whole weight.
        order = self._densest_first
        kept = order[: np.searchsorted(np.cumsum(self.probabilities[order]), 1 - (1 - share) / 10) + 1]
        depths = np.maximum(level - self.levels[kept], 0)
        pixels, parents = _descendants(self.pixels[kept], depths)
        levels = (self.levels[kept] + depths)[parents]
        parts = self.density[kept][parents] * _areas(levels)
        cells = np.unique(pixels >> 2 * (levels - level), return_inverse=True)[1]
        weights = np.bincount(cells, parts)
        moments = np.stack([np.bincount(cells, parts * axis) for axis in _centres(levels, pixels).T], axis=-1)
        order = np.argsort(-weights, kind="stable")
        chosen = np.sort(order[: np.searchsorted(np.cumsum(weights[order]), share) + 1])
        directions = moments[chosen] / weights[chosen, None]
        directions /= np.linalg.norm(directions, axis=-1, keepdims=True)
        return SkyPrior(
            self.best_direction,
            directions,
            weights[chosen] / weights[chosen].sum(),
            _BASE_WIDTH / 2**level,
            is_round=False,
        )

    def to_fits(self, time: Instant, keywords: Mapping[str, str | float] | None = None) -> bytes:
        """A multi-order map in the layout of the LIGO-Virgo-KAGRA alerts."""
        uniq = (4 << 2 * self.levels) + self.pixels
        order = np.argsort(uniq)
        table = fits.BinTableHDU.from_columns(
            [
                fits.Column("UNIQ", "K", array=uniq[order]),
                fits.Column("PROBDENSITY", "D", unit="sr-1", array=self.density[order]),
            ]
        )
        for key, value in (keywords or {}).items():
            table.header[key] = value.encode("unicode_escape").decode() if isinstance(value, str) else value
        table.header.update(PIXTYPE="HEALPIX", ORDERING="NUNIQ", COORDSYS="C", INDXSCHM="EXPLICIT")
        table.header.update({"MOCORDER": int(self.levels.max()), "DATE-OBS": time.utc, "MJD-OBS": time.mjd})
        content = io.BytesIO()
        table.writeto(content)
        return content.getvalue()
