"""Where a detected burst lies, from its photons alone, and which photons are its own."""

from dataclasses import dataclass

import numba
import numpy as np

from grbray.maps.conditions import Conditions
from grbray.maps.grid import GRID
from grbray.maps.photons import PhotonLists
from grbray.stats.templates import PROFILE_STEP, blurred_psf, look_up, psf_overlap

CONTAINMENT = 0.9
MARGIN = 3.0  # degrees beyond the trigger's region over which the prior is flat, so that the photons decide
PIXEL_ERROR = 0.04  # degrees: how well a PSF on 0.5° pixels can place even the brightest burst
_NODES = 41
_NEGLIGIBLE = 9.0


@dataclass(frozen=True, eq=False)
class Localisation:
    x: np.ndarray  # on the map plane, in degrees, for each map
    y: np.ndarray
    radius: np.ndarray  # of the circle about (x, y) that holds 90% of the posterior
    membership: np.ndarray  # for each photon, the probability that it came from the burst


def localise(photons: PhotonLists, observation: Conditions, contrast: np.ndarray) -> Localisation:
    """`contrast` is each map's fitted number of burst photons per background photon."""
    profile = blurred_psf(observation.response, GRID.pixel)
    overlap = psf_overlap(observation.exposure, profile, GRID)
    # Where almost none of a burst's photons would be seen, it cannot be placed.
    overlap = np.maximum(overlap, 1e-3 * overlap.max())
    widest = GRID.half_width - GRID.pixel

    # A photon says less of a burst where the background is bright.
    weights = np.ones(GRID.size**2) if observation.sky_shape is None else 1 / observation.sky_shape

    def scan(maps: PhotonLists, contrasts: np.ndarray, reach: float) -> np.ndarray:
        photon_x, photon_y = (axis[maps.pixels] for axis in GRID.centres)
        return _scan(
            maps.offsets, photon_x, photon_y, weights[maps.pixels], contrasts, profile, overlap, reach
        )

    reach = min(observation.prior.radius() + MARGIN, widest)
    found = scan(photons, contrast, reach)
    # A burst that is not where the trigger says must not be pinned to the edge of the scan.
    stray = np.abs(found[:, :2]).max(axis=1) > reach - GRID.pixel
    found[stray] = scan(photons[stray], contrast[stray], widest)
    x, y, radius, amplitude = found.T
    photon_x, photon_y = (axis[photons.pixels] for axis in GRID.centres)
    owners = photons.owners
    odds = amplitude[owners] * look_up(profile, np.hypot(photon_x - x[owners], photon_y - y[owners]))
    odds *= weights[photons.pixels]
    return Localisation(x, y, np.hypot(radius, PIXEL_ERROR), odds / (1 + odds))


_HALF_WIDTH, _PIXEL = GRID.half_width, GRID.pixel


@numba.njit(cache=True, inline="always")
def _interpolate(image: np.ndarray, x: float, y: float) -> float:
    column, row = (_HALF_WIDTH - x) / _PIXEL - 0.5, (_HALF_WIDTH + y) / _PIXEL - 0.5
    i, j = int(column), int(row)
    u, v = column - i, row - j
    below, above = (
        image[j, i] * (1 - u) + image[j, i + 1] * u,
        image[j + 1, i] * (1 - u) + image[j + 1, i + 1] * u,
    )
    return below * (1 - v) + above * v


@numba.njit(cache=True, fastmath=True)
def _scan(
    offsets: np.ndarray,
    photon_x: np.ndarray,
    photon_y: np.ndarray,
    weights: np.ndarray,
    contrast: np.ndarray,
    profile: np.ndarray,
    overlap: np.ndarray,
    reach: float,
) -> np.ndarray:
    """Evaluate the posterior on a lattice, and close in on it until the lattice resolves it."""
    result = np.empty((len(contrast), 4))
    size, rings = _NODES**2, 30 * _NODES
    xs, ys, amplitudes, logs = np.empty(size), np.empty(size), np.empty(size), np.empty(size)
    for index in range(len(contrast)):
        left, right, bottom, top = -reach, reach, -reach, reach
        while True:
            step_x, step_y = (right - left) / (_NODES - 1), (top - bottom) / (_NODES - 1)
            best = 0
            for node in range(size):
                x, y = left + node % _NODES * step_x, bottom + node // _NODES * step_y
                amplitude = contrast[index] / _interpolate(overlap, x, y)
                total, product = 0.0, 1.0
                for photon in range(offsets[index], offsets[index + 1]):
                    ring = int(
                        np.sqrt((photon_x[photon] - x) ** 2 + (photon_y[photon] - y) ** 2) / PROFILE_STEP
                        + 0.5
                    )
                    product *= 1 + amplitude * weights[photon] * profile[min(ring, len(profile) - 1)]
                    if product > 1e200:
                        total, product = total + np.log(product), 1.0
                xs[node], ys[node], amplitudes[node], logs[node] = x, y, amplitude, total + np.log(product)
                if logs[node] > logs[best]:
                    best = node
            width = right - left + top - bottom
            left, right, bottom, top = reach, -reach, reach, -reach
            for node in range(size):
                if logs[node] > logs[best] - _NEGLIGIBLE:
                    left, right = min(left, xs[node] - step_x), max(right, xs[node] + step_x)
                    bottom, top = min(bottom, ys[node] - step_y), max(top, ys[node] + step_y)
            left, right, bottom, top = (
                max(left, -reach),
                min(right, reach),
                max(bottom, -reach),
                min(top, reach),
            )
            if right - left + top - bottom > 0.6 * width or width < 0.1:
                break
        mass, total = np.zeros(rings), 0.0
        for node in range(size):
            distance = np.sqrt((xs[node] - xs[best]) ** 2 + (ys[node] - ys[best]) ** 2)
            share = np.exp(logs[node] - logs[best])
            mass[min(int(distance / width * rings), rings - 1)] += share
            total += share
        ring, enclosed = 0, 0.0
        while enclosed < CONTAINMENT * total:
            ring, enclosed = ring + 1, enclosed + mass[ring]
        result[index, 0], result[index, 1] = xs[best], ys[best]
        result[index, 2], result[index, 3] = ring * width / rings, amplitudes[best]
    return result
