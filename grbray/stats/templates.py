"""What a burst looks like on one exposure map, at each position that its trigger allows."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from grbray.instruments.agile.response import PSF_RADIUS, Response
from grbray.maps.conditions import Conditions
from grbray.maps.grid import GRID, Grid
from grbray.maps.photons import first_above
from grbray.sky.directions import deproject, separations

FLUX_LAW_POWER = -0.83  # bursts per unit log flux go as flux to this power: the paper's b = 0.523
PROFILE_STEP = 0.02  # degrees
_LATTICE_STEPS = 10  # from the centre of a wide prior to its edge


@lru_cache
def blurred_psf(response: Response, *cell_sizes: float) -> np.ndarray:
    """The PSF averaged over square cells (a pixel, a step in position), every PROFILE_STEP degrees."""
    radii = np.arange(0, PSF_RADIUS + 2 * sum(cell_sizes), PROFILE_STEP)
    profile = response.psf(radii)
    steps = (np.arange(12) + 0.5) / 12 - 0.5
    # Seen from a bearing of 22.5°, a square is at its most typical.
    points = (steps[:, None] + 1j * steps).ravel() * np.exp(1j * np.pi / 8)
    for size in cell_sizes:
        profile = np.interp(np.abs(radii[:, None] + size * points), radii, profile).mean(axis=1)
    return profile


def look_up(profile: np.ndarray, separation: np.ndarray) -> np.ndarray:
    return profile[np.minimum((separation / PROFILE_STEP + 0.5).astype(np.intp), len(profile) - 1)]


def psf_overlap(exposure: np.ndarray, profile: np.ndarray, grid: Grid) -> np.ndarray:
    """For a source on each pixel, the mean of its PSF over the exposure."""
    lags = np.fft.fftfreq(2 * grid.size, 1 / (2 * grid.size)) * grid.pixel
    kernel = look_up(profile, np.hypot(lags[:, None], lags))
    product = np.fft.rfft2(exposure / exposure.sum(), kernel.shape) * np.fft.rfft2(kernel)
    return np.fft.irfft2(product)[: grid.size, : grid.size]


def lattice(radius: float, spacing: float) -> tuple[np.ndarray, np.ndarray]:
    """Map-plane x and y of the square lattice's points within `radius` degrees of the centre."""
    steps = np.ceil(radius / spacing)
    x, y = np.meshgrid(*2 * [(np.arange(-steps, steps) + 0.5) * spacing])
    inside = np.hypot(x, y) <= radius
    return x[inside], y[inside]


@lru_cache(maxsize=8)
def _psf_table(response: Response, radius: float) -> tuple[np.ndarray, np.ndarray]:
    spacing = max(GRID.pixel, radius / _LATTICE_STEPS)
    x, y = lattice(radius, spacing)
    profile = blurred_psf(response, GRID.pixel, spacing)
    return np.hypot(x, y), look_up(profile, separations(GRID.directions, deproject(x, y)))


@dataclass(frozen=True, eq=False)
class Templates:
    """A burst of flux F at position k adds F · psf[p, k] · exposure[p] counts to pixel p."""

    psf: np.ndarray  # per sr, of shape (pixels, positions)
    exposure: np.ndarray  # cm² s sr, by pixel
    prior: np.ndarray  # by position

    @classmethod
    def of(cls, observation: Conditions) -> "Templates":
        offsets, psf = _psf_table(observation.response, float(np.ceil(observation.prior.radius())))
        if observation.sky_shape is not None:
            # Moved from one factor to the other, it shapes the background and leaves a burst as it was.
            psf = psf / observation.sky_shape[:, None].astype(psf.dtype)
        return cls(psf, observation.background_exposure, observation.prior.density(offsets))

    @cached_property
    def exposure_sum(self) -> float:
        return float(self.exposure.sum())

    @cached_property
    def acceptance(self) -> np.ndarray:
        """Photons on the map per unit flux, in cm² s, by position."""
        return self.exposure @ self.psf

    @cached_property
    def mean_acceptance(self) -> float:
        return float(np.average(self.acceptance, weights=self.prior))

    @cached_property
    def weights(self) -> np.ndarray:
        """Where a burst that gives a set number of photons lies: better exposed places see more bursts."""
        weights = self.prior * self.acceptance**-FLUX_LAW_POWER
        return weights / weights.sum()

    @cached_property
    def normalisation(self) -> np.ndarray:
        """psf[p, k] times this is ψ/b, the ratio of the burst's and the background's unit shapes."""
        seen = self.acceptance > 0
        return np.divide(self.exposure_sum, self.acceptance, out=np.zeros(len(seen)), where=seen)

    def background_density(self, expected_total: np.ndarray | float) -> np.ndarray:
        """Background counts per sr under the PSF: all that a network must know of an observation."""
        return np.asarray(expected_total) * self.mean_acceptance / self.exposure_sum

    @cached_property
    def _cumulative_shapes(self) -> np.ndarray:
        shapes = self.psf.T * self.exposure * (self.normalisation / self.exposure_sum)[:, None]
        return np.cumsum(shapes).reshape(shapes.shape)

    def draw_pixels(self, rng: np.random.Generator, positions: np.ndarray) -> np.ndarray:
        """The pixel of one burst photon from each of `positions`."""
        cumulative = self._cumulative_shapes
        edges = np.append(0, cumulative[:, -1])
        picks = rng.uniform(edges[positions], edges[positions + 1])
        return first_above(cumulative.ravel(), picks) % cumulative.shape[1]
