"""Steady sources, which break the isotropic background that the detectors assume."""

from dataclasses import dataclass

import numpy as np

from grbray.instruments.agile.response import Response
from grbray.maps.conditions import Conditions, PositionPrior
from grbray.maps.grid import APERTURE_RADIUS, GRID, Grid
from grbray.sky.directions import separations
from grbray.stats.counting import on_off_p_value
from grbray.stats.sampler import log_sum_exp
from grbray.stats.templates import blurred_psf, look_up, psf_overlap

CONFUSED_ODDS = 5.0  # about one empty field in a hundred reaches these odds
PLANE_HALF_WIDTH = 5.0  # degrees of latitude within which the Galaxy outshines the background
_SOURCE_PHOTONS = np.geomspace(3, 3000, 9)
_NEAR = 3.0  # degrees: a source this close to a searched position mimics a burst


@dataclass(frozen=True, eq=False)
class OffField:
    """The sky before a trigger, on a grid of its own about the same centre."""

    grid: Grid
    exposure: np.ndarray  # cm² s sr
    pixels: np.ndarray  # of each photon


def background_radius(prior: PositionPrior) -> float:
    """The searched region, plus the PSF."""
    return APERTURE_RADIUS + (prior.radius() if prior.is_wide else 0)


def confusion(off: OffField, observation: Conditions) -> str:
    """Why the field cannot be taken for empty, or nothing. It never looks at the trigger's own photons."""
    if observation.centre and abs(observation.centre.b) - observation.prior.radius(0.9) < PLANE_HALF_WIDTH:
        return "the searched region reaches the Galactic plane"
    if steady_source_log_odds(off, observation.prior, observation.response) > np.log(CONFUSED_ODDS):
        return "a source or a gradient shows before the trigger"
    return ""


def steady_source_log_odds(off: OffField, prior: PositionPrior, response: Response) -> float:
    """The likelihood ratio of one point source against none, given the number of photons."""
    if not len(off.pixels):
        return 0.0
    grid, profile = off.grid, blurred_psf(response, off.grid.pixel, off.grid.pixel)
    overlap = psf_overlap(off.exposure, profile, grid).ravel()
    places = np.flatnonzero(
        (grid.offsets < background_radius(prior) + _NEAR) & (overlap > 1e-3 * overlap.max())
    )
    if not len(places):
        return 0.0
    # Half of the prior lies where a source would do the most harm.
    near = grid.offsets[places] < prior.radius(0.68) + _NEAR
    weights = 1 / len(places) + near / max(near.sum(), 1)
    pixels, counts = np.unique(off.pixels, return_counts=True)
    shapes = (
        look_up(profile, separations(grid.directions[places], grid.directions[pixels]))
        / overlap[places, None]
    )
    contrasts = _SOURCE_PHOTONS / counts.sum()
    log_ratios = np.array([np.log1p(c * shapes) @ counts - counts.sum() * np.log1p(c) for c in contrasts])
    shares = (1 / _SOURCE_PHOTONS)[:, None] * weights
    return float(log_sum_exp((log_ratios + np.log(shares / shares.sum())).ravel()))


def steady_sky_p_value(on_pixels: np.ndarray, observation: Conditions, off: OffField) -> float | None:
    """The exact on/off test, which holds wherever steady sources lie. None if nothing can be compared."""
    radius = max(APERTURE_RADIUS, observation.prior.radius(0.9))
    cells = off.grid.pixel_of(GRID.directions)  # the off pixel under each on pixel
    inside = (cells >= 0) & (off.grid.offsets[cells] < radius)
    on_exposure = np.bincount(cells[inside], observation.exposure.ravel()[inside], off.grid.size**2)
    off_exposure = off.exposure.ravel()
    region = (on_exposure > 0) & (off_exposure > 0.1 * off_exposure.max())
    if not region.any():
        return None
    # The largest ratio of exposures covers a source at the least favourable place.
    alpha = float((on_exposure[region] / off_exposure[region]).max())
    n_on = (inside & region[cells])[on_pixels].sum()
    return float(on_off_p_value(n_on, region[off.pixels].sum(), alpha))
