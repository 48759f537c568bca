"""The likelihood ratio of burst against background: the best that any detector of maps can do."""

from functools import cached_property

import numba
import numpy as np

from grbray.maps.photons import PhotonLists
from grbray.stats.sampler import LADDER_SIGMAS, log_sum_exp
from grbray.stats.templates import FLUX_LAW_POWER, Templates
from grbray.stats.totals import TotalLaw

_SAFE_PRODUCT = 1e200


def log_mean_product(
    photons: PhotonLists, templates: Templates, amplitudes: np.ndarray, scale: np.ndarray, cost: np.ndarray
) -> np.ndarray:
    """log Σ_k weight[k] exp(-a cost[k]) Π_photons (1 + a scale[k] psf[pixel, k]), by map and amplitude a.

    `amplitudes` has a row for each map, or one for all. `cost` has a row for each map, or is empty.
    """
    rows = np.array(np.broadcast_to(amplitudes, (len(photons), amplitudes.shape[-1])), order="C")
    largest = float(templates.psf.max() * scale.max())
    return _log_mean_product(
        photons.offsets, photons.pixels, templates.psf, templates.weights, rows, scale, cost, largest
    )


@numba.njit(cache=True, fastmath={"contract", "reassoc"}, nogil=True)
def _log_mean_product(
    offsets: np.ndarray,
    pixels: np.ndarray,
    psf: np.ndarray,
    weights: np.ndarray,
    amplitudes: np.ndarray,
    scale: np.ndarray,
    cost: np.ndarray,
    largest: float,
) -> np.ndarray:
    n_positions = len(weights)
    log_weights = np.log(weights)
    result = np.empty(amplitudes.shape)
    product, logs, factor = np.empty(n_positions), np.empty(n_positions), np.empty(n_positions)
    for index in range(amplitudes.shape[0]):
        first, stop = offsets[index], offsets[index + 1]
        for rung in range(amplitudes.shape[1]):
            amplitude = amplitudes[index, rung]
            # Multiplying is far cheaper than adding logarithms, so take them only to avoid overflow.
            run = int(np.log(_SAFE_PRODUCT) / np.log(2 + amplitude * largest))
            in_logs = len(cost) > 0 or stop - first > run
            for k in range(n_positions):
                factor[k] = amplitude * scale[k]
                logs[k] = log_weights[k]
            if len(cost) > 0:
                for k in range(n_positions):
                    logs[k] -= amplitude * cost[index, k]
            for start in range(first, max(stop, first + 1), run):
                product[:] = 1.0
                end = min(start + run, stop)
                for photon in range(start, end - 1, 2):  # in pairs, which halves the stores
                    row, other = psf[pixels[photon]], psf[pixels[photon + 1]]
                    for k in range(n_positions):
                        product[k] *= (1.0 + factor[k] * row[k]) * (1.0 + factor[k] * other[k])
                if (end - start) % 2:
                    row = psf[pixels[end - 1]]
                    for k in range(n_positions):
                        product[k] *= 1.0 + factor[k] * row[k]
                if in_logs:
                    for k in range(n_positions):
                        logs[k] += np.log(product[k])
            total, shift = 0.0, 0.0
            if in_logs:
                shift = logs.max()
                for k in range(n_positions):
                    total += np.exp(logs[k] - shift)
            else:
                for k in range(n_positions):
                    total += weights[k] * product[k]
            result[index, rung] = shift + np.log(total)
    return result


class LikelihoodRatio:
    """Averaged over the position prior, and over a ladder of strengths weighted by the flux law."""

    def __init__(self, templates: Templates) -> None:
        self.templates = templates

    @cached_property
    def _log_divergences(self) -> tuple[np.ndarray, np.ndarray]:
        """The expected log likelihood ratio per background photon, against log contrast."""
        templates, position = self.templates, self.templates.weights.argmax()
        log_contrasts = np.linspace(-8, 24, 49)
        seen = templates.psf[:, position] > 0
        excess = (
            np.exp(log_contrasts)[:, None] * templates.psf[seen, position] * templates.normalisation[position]
        )
        divergence = ((1 + excess) * np.log1p(excess) - excess) @ templates.exposure[seen]
        return np.log(divergence / templates.exposure_sum), log_contrasts

    def ladder(self, expected_total: np.ndarray | float) -> np.ndarray:
        """The contrast of each rung, along a new last axis."""
        wanted = LADDER_SIGMAS**2 / 2 / np.asarray(expected_total, float)[..., None]
        return np.exp(np.interp(np.log(wanted), *self._log_divergences))

    def log_shape_ratios(self, photons: PhotonLists, contrasts: np.ndarray) -> np.ndarray:
        """log of the mean over positions of Π (1 + c ψ/b), for each map and contrast c."""
        return log_mean_product(
            photons, self.templates, contrasts, self.templates.normalisation, np.empty((0, 0))
        )

    def log_ratios(self, photons: PhotonLists, law: TotalLaw) -> np.ndarray:
        """The log likelihood ratio of each map, for each rung."""
        contrasts = self.ladder(law.mean)
        return self.log_shape_ratios(photons, contrasts) + law.log_penalty(photons.sizes[:, None], contrasts)

    def score(self, photons: PhotonLists, law: TotalLaw) -> np.ndarray:
        return average_over_ladder(self.log_ratios(photons, law), self.ladder(law.mean))

    def score_each(self, photons: PhotonLists, expected_totals: np.ndarray) -> np.ndarray:
        """As `score`, with a known background that differs from map to map."""
        contrasts = self.ladder(expected_totals)
        log_ratios = self.log_shape_ratios(photons, contrasts) - contrasts * expected_totals[:, None]
        return average_over_ladder(log_ratios, contrasts)


def average_over_ladder(log_ratios: np.ndarray, contrasts: np.ndarray) -> np.ndarray:
    shares = contrasts**FLUX_LAW_POWER * (np.gradient(np.log(contrasts), axis=-1) + 1e-9)
    return log_sum_exp(log_ratios + np.log(shares / shares.sum(axis=-1, keepdims=True)))
