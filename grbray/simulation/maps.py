"""Simulated 200 s maps: an isotropic background, and bursts within 1° of the centre (paper section 5.1)."""

import hashlib
from dataclasses import dataclass
from operator import not_
from typing import Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator
from scipy.special import ndtr, ndtri

from grbray.instruments.agile import paper
from grbray.instruments.agile.response import Response
from grbray.maps.conditions import G_ISO_UNIT, PAPER_ERROR_RADIUS
from grbray.maps.grid import GRID
from grbray.maps.photons import PhotonLists, scatter_photons
from grbray.sky.directions import deproject

LOWEST_G_ISO = 0.5  # where the normal distribution of g_iso is cut, to keep it positive
_PSF_QUANTILES = 2**16


class Population(BaseModel):
    """The distributions that maps are drawn from. The defaults are the paper's."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    grb_fraction: float = Field(0.5, ge=0, le=1)
    g_iso_mean: float = Field(paper.G_ISO, gt=0, le=1000)
    g_iso_std: float = Field(paper.G_ISO_STD, ge=0, le=1000)
    flux_slope: float = Field(paper.FLUX_SLOPE, gt=0)
    min_flux: float = Field(1e-4, gt=0)
    max_flux: float = Field(5e-3, le=0.1)
    # Each map's exposure is scaled by a log-uniform factor in this range, and its flux by the inverse.
    exposure_scale: tuple[float, float] = (1.0, 1.0)
    # A burst's photons grow as 1 + that factor, to this power. Unset, it is no part of a data set's digest.
    burst_growth: float = Field(0.0, ge=0, le=1, exclude_if=not_)

    @model_validator(mode="after")
    def _ranges_are_ordered(self) -> Self:
        if self.min_flux > self.max_flux or not 0 < self.exposure_scale[0] <= self.exposure_scale[1] <= 1000:
            raise ValueError("the ranges of flux and exposure_scale must be positive and rising")
        return self

    @property
    def mean_exposure_scale(self) -> float:
        low, high = self.exposure_scale
        return low if low == high else (high - low) / float(np.log(high / low))


# A compact network sees only the product of exposure and background, so one scale spans both:
# from 5e3 cm² s at g_iso = 3 to 2e5 cm² s at 30, with a margin. Faint bursts set its thresholds.
SURVEY = Population(grb_fraction=0.75, g_iso_std=0, min_flux=5e-5, exposure_scale=(0.025, 18.0))
# From a glimpse within 1 s to 4096 s of a bright sky. Bursts grow with the threshold of detection.
ALL_WINDOWS = Population(
    grb_fraction=0.75, g_iso_std=0, min_flux=3e-5, exposure_scale=(1e-4, 250.0), burst_growth=0.3
)


@dataclass(frozen=True, eq=False)
class SimulatedMaps:
    photons: PhotonLists
    g_iso: np.ndarray
    exposure_scale: np.ndarray
    flux: np.ndarray  # ph/cm²/s; 0 for a map without a burst
    x: np.ndarray  # the burst's place on the map plane, in degrees
    y: np.ndarray


def random_stream(seed: int, *labels: object) -> np.random.Generator:
    """A generator that no other combination of seed and labels shares."""
    digest = hashlib.sha256(repr((seed, *labels)).encode()).digest()
    return np.random.default_rng(np.frombuffer(digest, "<u4"))


def simulate_maps(
    rng: np.random.Generator, n_maps: int, population: Population, exposure: np.ndarray, response: Response
) -> SimulatedMaps:
    g_iso = _draw_g_iso(rng, n_maps, population)
    low, high = population.exposure_scale
    scale = np.full(n_maps, low) if low == high else low * (high / low) ** rng.random(n_maps)
    photons = scatter_photons(rng, rng.poisson(g_iso * scale * (G_ISO_UNIT * exposure.sum())), exposure)
    flux, x, y = np.zeros((3, n_maps))
    if population.grb_fraction > 0:
        bursts = rng.random(n_maps) < population.grb_fraction
        flux[bursts] = _draw_fluxes(rng, int(bursts.sum()), population)
        flux *= (1 + scale) ** population.burst_growth
        x[bursts], y[bursts] = draw_positions(rng, int(bursts.sum()))
        photons += burst_photons(rng, flux, x, y, exposure, response)
    return SimulatedMaps(
        photons, *(values.astype(np.float32) for values in (g_iso, scale, flux / scale, x, y))
    )


def _draw_g_iso(rng: np.random.Generator, n_maps: int, population: Population) -> np.ndarray:
    mean, spread = population.g_iso_mean, population.g_iso_std
    if spread == 0:
        return np.full(n_maps, mean)
    return mean + spread * ndtri(rng.uniform(ndtr((min(LOWEST_G_ISO, mean) - mean) / spread), 1, n_maps))


def _draw_fluxes(rng: np.random.Generator, n_bursts: int, population: Population) -> np.ndarray:
    power = -1 / (population.flux_slope * np.log(10))
    low, high = population.min_flux**power, population.max_flux**power
    return (low + (high - low) * rng.random(n_bursts)) ** (1 / power)


def draw_positions(rng: np.random.Generator, n_bursts: int) -> tuple[np.ndarray, np.ndarray]:
    radius, bearing = PAPER_ERROR_RADIUS * np.sqrt(rng.random(n_bursts)), rng.uniform(0, 2 * np.pi, n_bursts)
    return radius * np.cos(bearing), radius * np.sin(bearing)


def burst_photons(
    rng: np.random.Generator,
    flux: np.ndarray,
    x: np.ndarray,
    y: np.ndarray,
    exposure: np.ndarray,
    response: Response,
) -> PhotonLists:
    """One map for each burst: photons spread by the PSF, then thinned by the exposure where they land."""
    area_time = exposure.ravel() / GRID.solid_angles
    sizes = rng.poisson(flux * area_time.max())
    owners = np.repeat(np.arange(len(flux)), sizes)
    # Single precision is good to 1e-5°, and its sines are several times as fast.
    quantiles = response.containment_radius((np.arange(_PSF_QUANTILES) + 0.5) / _PSF_QUANTILES)
    offsets = np.radians(quantiles, dtype=np.float32)[rng.integers(_PSF_QUANTILES, size=len(owners))]
    bearings = rng.random(len(owners), np.float32) * np.float32(2 * np.pi)
    local = np.cos(offsets), np.sin(offsets) * np.cos(bearings), np.sin(offsets) * np.sin(bearings)
    directions = np.zeros((3, len(owners)), np.float32)
    for axis, share in zip(_axes_at(x[sizes > 0], y[sizes > 0]), local, strict=True):
        directions += np.repeat(axis.T.astype(np.float32), sizes[sizes > 0], axis=1) * share
    pixels = GRID.pixel_of(directions.T)
    kept = (pixels >= 0) & (rng.random(len(owners)) * area_time.max() < area_time[pixels])
    return PhotonLists.from_owners(owners[kept], pixels[kept], len(flux))


def _axes_at(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Towards each source, and two directions at right angles to it."""
    sources = deproject(x, y)
    across = np.cross([0.0, 1.0, 0.0], sources)
    across /= np.linalg.norm(across, axis=1, keepdims=True)
    return sources, across, np.cross(sources, across)
