"""The exposure maps that the statistics are validated on, and simulated maps of them."""

from functools import cache

import numpy as np
from scipy import sparse
from scipy.special import logsumexp

from grbray.analysis.one_map import significances
from grbray.instruments.agile.response import Response, load_response
from grbray.maps.conditions import G_ISO_UNIT, Conditions, PositionPrior
from grbray.maps.grid import GRID
from grbray.maps.photons import PhotonLists, scatter_photons
from grbray.simulation.maps import burst_photons, draw_positions
from grbray.simulation.spinning import reference_exposure
from grbray.sky.directions import deproject, separations
from grbray.stages.models import load_model
from grbray.stats.map_likelihood import LikelihoodRatio
from grbray.stats.templates import Templates

# shape, exposure at the centre in cm² s, g_iso
CONDITIONS = [
    ("pass", 5e3, 3.0),
    ("pass", 5e3, 30.0),
    ("pass", 2e4, 7.4),
    ("pass", 4e4, 10.4),
    ("pass", 2e5, 3.0),
    ("pass", 2e5, 30.0),
    ("earth", 1e4, 5.0),
    ("earth", 1e5, 20.0),
    ("edge", 5e3, 10.4),
    ("edge", 4e4, 30.0),
]


@cache
def exposure_of(shape: str, centre: float) -> np.ndarray:
    """A whole pass; one cut by the Earth 3° from the centre; one that fades to the field's edge at 6°."""
    x, y = GRID.centres
    factor = {
        "pass": 1.0,
        "earth": 0.6 * x + 0.8 * y < 3,
        "edge": np.where(x > -6, 1 + x / 10, 0),
        "aperture": GRID.offsets < 10,
    }[shape]
    exposure = (reference_exposure(load_response()).ravel() * factor).reshape(GRID.shape)
    return exposure * centre / GRID.central_exposure(exposure)


def stated_sigmas(photons: PhotonLists, observation: Conditions) -> dict[str, np.ndarray]:
    return significances(photons, observation, LikelihoodRatio(Templates.of(observation)), load_model())


def true_positions(rng: np.random.Generator, prior: PositionPrior, n: int) -> tuple[np.ndarray, np.ndarray]:
    if not prior.is_wide:
        return draw_positions(rng, n)
    x, y = rng.standard_normal((2, n)) * prior.width
    return x, y


def background_maps(rng: np.random.Generator, exposure: np.ndarray, g_iso: float, n: int) -> PhotonLists:
    return scatter_photons(rng, rng.poisson(g_iso * G_ISO_UNIT * exposure.sum(), n), exposure)


def burst_maps(
    rng: np.random.Generator, observation: Conditions, g_iso: float, flux: float, n: int
) -> tuple[PhotonLists, np.ndarray, np.ndarray]:
    x, y = true_positions(rng, observation.prior, n)
    bursts = burst_photons(rng, np.full(n, flux), x, y, observation.exposure, observation.response)
    return background_maps(rng, observation.exposure, g_iso, n) + bursts, x, y


def tilted_maps(
    rng: np.random.Generator, observation: Conditions, g_iso: float, n: int
) -> tuple[PhotonLists, np.ndarray]:
    """Maps whose weights add up to the background's probabilities, far into the tail.

    This shares no code with the sampler under test: each map is a Poisson draw from one of a list of
    `expected_counts` models, and its weight comes from the Poisson probabilities of its pixels.
    """
    exposure, response = observation.exposure, observation.response
    background = (g_iso * G_ISO_UNIT * exposure).ravel()
    unit = np.sqrt(1 + 0.06 * background.sum())
    photons = np.tile(np.array([0, 0.7, 1.5, 2.5, 4, 6]) * unit, 120 if observation.prior.is_wide else 6)
    sources = deproject(*true_positions(rng, observation.prior, len(photons)))
    means = np.empty((len(photons), len(background)))
    for mean, count, source in zip(means, photons, sources, strict=True):
        shape = expected_counts(exposure, 0, 1, source, response).ravel()
        mean[:] = background + count * shape / max(shape.sum(), 1e-9)
    each = n // len(means)
    maps = PhotonLists.concatenate(
        [scatter_photons(rng, rng.poisson(mean.sum(), each), mean) for mean in means]
    )
    counts = sparse.csr_array(
        (np.ones(len(maps.pixels)), maps.pixels, maps.offsets), (len(maps), len(background))
    )
    seen = background > 0
    log_ratios = counts[:, seen] @ np.log(means[:, seen] / background[seen]).T - (means - background).sum(
        axis=1
    )
    return maps, np.exp(np.log(len(means)) - logsumexp(log_ratios, axis=1)) / len(maps)


def expected_counts(
    exposure: np.ndarray, g_iso: float, flux: float, source: np.ndarray, response: Response
) -> np.ndarray:
    """The mean of the simulated maps, for a burst in the map-frame direction `source`."""
    psf = response.psf(separations(GRID.directions, source)).reshape(GRID.shape)
    return (g_iso * G_ISO_UNIT + flux * psf) * exposure


def dense_counts(photons: PhotonLists) -> np.ndarray:
    """Of shape (n, 100, 100)."""
    counts = np.zeros((len(photons), GRID.size**2), np.int32)
    np.add.at(counts, (photons.owners, photons.pixels), 1)
    return counts.reshape(-1, *GRID.shape)
