"""How bright the steady sky is, from the photons' directions alone."""

from dataclasses import dataclass

import numba
import numpy as np

WIDEST_SCALE = 8.0  # degrees
_EXCESS_SIGMA = 3.0  # below this an excess is taken for chance
_DEFICIT_SIGMA = 1.0  # a deficit only takes back an excess that was found at a wider scale
_ENOUGH_COUNTS = 150.0  # in one disc; a denser sky is thinned


@numba.njit(cache=True, nogil=True)
def trusted_ratio(seen: float, expected: float, sigma: float) -> float:
    """Seen over expected: 1 unless they differ by `sigma`, and nearer the plain ratio the more they do."""
    if not expected > 0:
        return 1.0
    square = 2 * ((seen * np.log(seen / expected) if seen > 0 else 0.0) - seen + expected)
    return 1.0 if square <= sigma**2 else 1 + (1 - sigma**2 / square) * (seen / expected - 1)


def isotropic_level(counts: np.ndarray, exposures: np.ndarray) -> float:
    """Counts over exposure, in those cells of the sky that hold no excess."""
    quiet = exposures > 0
    for _ in range(8):
        level = (counts[quiet].sum() + 0.5) / max(exposures[quiet].sum(), 1)
        expected = level * exposures
        quiet &= counts <= expected + 2.5 * np.sqrt(expected) + 1
    return float(level)


@dataclass(frozen=True, eq=False)
class SteadySky:
    """A flat level, raised wherever discs of shrinking size hold more photons than it explains."""

    photons: np.ndarray  # unit vectors
    level: float  # counts/cm²/s/sr

    def intensity(self, directions: np.ndarray, exposures: np.ndarray, finest: float) -> np.ndarray:
        """In counts/cm²/s/sr, resolved to about `finest` degrees. A photon is not its own neighbour."""
        radii = np.radians(WIDEST_SCALE / 2 ** np.arange(int(np.log2(WIDEST_SCALE / finest)) + 1))
        by_height = np.ascontiguousarray(self.photons[np.argsort(self.photons[:, 2])].T)
        return _intensity(by_height, self.level, np.ascontiguousarray(directions), exposures, radii)


@numba.njit(cache=True, nogil=True, fastmath={"contract", "reassoc"})
def _intensity(
    photons: np.ndarray, level: float, directions: np.ndarray, exposures: np.ndarray, radii: np.ndarray
) -> np.ndarray:
    xs, ys, zs = photons[0], photons[1], photons[2]
    result = np.full(len(directions), level)
    for index in range(len(directions)):
        x, y, z = directions[index]
        for radius in radii:
            cosine = np.cos(radius)
            expected = result[index] * exposures[index] * 2 * np.pi * (1 - cosine)
            stride, seen = max(int(expected / _ENOUGH_COUNTS), 1), 0
            first, stop = np.searchsorted(zs, z - radius), np.searchsorted(zs, z + radius)
            for step in range((stop - first + stride - 1) // stride):
                other = np.uint64(first + step * stride)
                closeness = xs[other] * x + ys[other] * y + zs[other] * z
                seen += (closeness > cosine) & (closeness < 1 - 1e-14)
            sigma = _EXCESS_SIGMA if seen * stride > expected else _DEFICIT_SIGMA
            result[index] = max(result[index] * trusted_ratio(float(seen), expected / stride, sigma), level)
    return result
