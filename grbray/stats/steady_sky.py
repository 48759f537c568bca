"""How bright the steady sky is, from the photons' directions alone."""

from dataclasses import dataclass
from functools import cached_property

import numba
import numpy as np

from grbray.sky.directions import longitude_latitude

WIDEST_SCALE = 8.0  # degrees
_EXCESS_SIGMAS = (3.0, 1.0)  # from which an excess is trusted, and from which it is suspected
_DEFICIT_SIGMA = 1.0  # a deficit only takes back an excess that was found at a wider scale
_ENOUGH_COUNTS = 150.0  # in one disc; a denser sky is thinned
_BAND, _KEYS_PER_BAND = 0.05, 8.0  # radians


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
        return self.trusted_and_suspected(directions, exposures, finest)[0]

    def trusted_and_suspected(
        self, directions: np.ndarray, exposures: np.ndarray, finest: float
    ) -> np.ndarray:
        """The `intensity`, and the same if every slight excess were a source."""
        radii = np.radians(WIDEST_SCALE / 2 ** np.arange(int(np.log2(WIDEST_SCALE / finest)) + 1))
        places = np.column_stack([directions, *np.radians(longitude_latitude(directions))])
        return _intensity(*self._in_bands, self.level, places, exposures, radii)

    @cached_property
    def _in_bands(self) -> tuple[np.ndarray, np.ndarray]:
        """Rising keys, by band of latitude and then longitude, and the photons in that order."""
        longitude, latitude = np.radians(longitude_latitude(self.photons))
        keys = np.floor(latitude / _BAND) * _KEYS_PER_BAND + longitude
        order = np.argsort(keys)
        return keys[order], np.ascontiguousarray(self.photons[order].T)


@numba.njit(cache=True, nogil=True, fastmath={"contract", "reassoc"})
def _intensity(
    keys: np.ndarray,
    photons: np.ndarray,
    level: float,
    places: np.ndarray,
    exposures: np.ndarray,
    radii: np.ndarray,
) -> np.ndarray:
    xs, ys, zs, turn = photons[0], photons[1], photons[2], 2 * np.pi
    result = np.full((len(_EXCESS_SIGMAS), len(places)), level)
    for index in range(len(places)):
        x, y, z, longitude, latitude = places[index]
        for radius in radii:
            cosine = np.cos(radius)
            exposure = exposures[index] * turn * (1 - cosine)
            stride, seen = max(int(result[0, index] * exposure / _ENOUGH_COUNTS), 1), 0
            width = (
                np.arcsin(np.sin(radius) / np.cos(latitude)) if abs(latitude) + radius < np.pi / 2 else np.pi
            )
            for band in range(
                int(np.floor((latitude - radius) / _BAND)), int(np.floor((latitude + radius) / _BAND)) + 1
            ):
                for middle in (longitude - turn, longitude, longitude + turn):
                    low, high = max(middle - width, 0.0), min(middle + width, turn)
                    if low >= high:
                        continue
                    first = np.searchsorted(keys, band * _KEYS_PER_BAND + low)
                    stop = np.searchsorted(keys, band * _KEYS_PER_BAND + high)
                    for other in range(first + -first % stride, stop, stride):
                        closeness = xs[other] * x + ys[other] * y + zs[other] * z
                        seen += (closeness > cosine) & (closeness < 1 - 1e-14)
            for kind, excess_sigma in enumerate(_EXCESS_SIGMAS):
                expected = result[kind, index] * exposure / stride
                ratio = trusted_ratio(
                    float(seen), expected, excess_sigma if seen > expected else _DEFICIT_SIGMA
                )
                result[kind, index] = max(result[kind, index] * ratio, level)
    return result
