"""A located burst's flux and spectrum, from the area at the times when its photons came."""

from dataclasses import dataclass

import numpy as np

from grbray.analysis.background import Background
from grbray.analysis.limits import Measurement
from grbray.analysis.optics import MEASURED_PSF
from grbray.analysis.window_photons import WindowPhotons
from grbray.sky.directions import cone_solid_angle
from grbray.sky.prior import spread_about
from grbray.stats.acceptance import angles
from grbray.stats.flux import flux_posterior
from grbray.stats.mixture import fit_count, memberships

INDEX_PRIOR_WIDTH = 0.6  # about the response's usual index; a narrower prior would bias hard bursts low
_INDICES = np.arange(0.5, 4.6, 0.25)
_UNSEEN_PHOTONS = 3.0  # the 95% limit on a flash that gave none
_LEVEL_POINTS, _LEVEL_STEPS = 2000, 12


@dataclass(frozen=True)
class BurstFlux:
    measurement: Measurement
    index: float
    index_error: float | None  # None if the index is assumed
    level: float  # the factor on the background that fits best beside it; 1 unless the sky is taken for flat


def burst_flux(
    background: Background,
    direction: np.ndarray,
    rows: slice,
    is_steady: bool,
    covered: float,
    index: float | None,
) -> BurstFlux:
    """With no `index`, it is fitted."""
    optics, timeline, position = background.stretch.optics, background.timeline, direction[None]
    photons = WindowPhotons.about(background, direction)
    photons = photons[photons.during(rows)]
    exposure = optics.source().sums(position, timeline.history[rows])[0, 0]
    odds = photons.psf_at(direction, optics.psf, MEASURED_PSF) * photons.gains / exposure
    level = 1.0 if background.is_measured else _level_beside_source(background, direction, rows, odds)
    odds /= level
    photons, odds = photons[odds > 0], odds[odds > 0]
    arrivals = background.stretch.rows_at(photons.events.time).weighted(
        timeline.instants.livetime[photons.rows]
    )

    def areas(index: float) -> np.ndarray:
        return np.maximum(optics.source(index).values(position, arrivals)[:, 0], 1e-9)

    def channel_chances(index: float) -> np.ndarray:
        """Each photon's chance of its own channel, given its time, but for a factor common to all spectra."""
        by_channel = optics.response.area_at(index, angles(position, arrivals)[0])
        return np.maximum(by_channel[photons.channels, np.arange(len(photons))], 1e-30) / areas(index)

    odds, index_error = odds / channel_chances(optics.index), None
    if index is None:
        likelihood = fit_count(np.array([odds * channel_chances(one) for one in _INDICES]), MEASURED_PSF)[1]
        index, index_error = _fitted_index(likelihood, optics.index)
    odds *= channel_chances(index)

    count = flux_posterior(
        lambda counts: np.log1p(counts[..., None] * odds).sum(axis=-1) - MEASURED_PSF * counts,
        np.array([2.0 * len(odds) + 20]),
    )
    best, low, high, limit = (float(one[0]) for one in (count.best, count.low, count.high, count.upper_limit))
    start, stop = timeline.span(rows)
    if is_steady:
        exposure = optics.source(index).sums(position, timeline.history[rows])[0, 0]
        fluxes = np.array([best, low, high, limit]) / exposure
    else:
        least = optics.source(index).values(position, timeline.instants[rows]).min()
        weights = memberships(odds, max(best, 1))
        fluxes = _fluences(best, low, high, limit, weights, np.maximum(areas(index), least / 2), least)
        fluxes /= stop - start
    return BurstFlux(
        Measurement(rows, (start, stop), is_steady, covered, *fluxes.tolist()), index, index_error, level
    )


def _fluences(
    best: float, low: float, high: float, limit: float, weights: np.ndarray, areas: np.ndarray, least: float
) -> np.ndarray:
    """From photons to photons per cm². Each counts as one over its own area, whatever the light curve."""
    inverses = np.append(1 / areas, 1 / least)
    weights = np.append(weights, 1e-9)
    mean, scatter = (np.average(inverses**power, weights=weights) ** (1 / power) for power in (1, 2))
    unseen = min(limit - best, _UNSEEN_PHOTONS)
    room = np.hypot(unseen / least, np.sqrt((limit - best) ** 2 - unseen**2) * scatter)
    return np.maximum(best * mean + np.array([0, (low - best) * scatter, (high - best) * scatter, room]), 0)


def _fitted_index(log_likelihood: np.ndarray, usual: float) -> tuple[float, float]:
    from scipy.interpolate import CubicSpline

    indices = np.arange(_INDICES[0], _INDICES[-1], 0.002)
    logs = CubicSpline(_INDICES, log_likelihood)(indices) - 0.5 * ((indices - usual) / INDEX_PRIOR_WIDTH) ** 2
    weights = np.exp(logs - logs.max())
    mean = np.average(indices, weights=weights)
    return round(float(mean), 2), float(np.sqrt(np.average((indices - mean) ** 2, weights=weights)))


def _level_beside_source(
    background: Background, position: np.ndarray, rows: slice, odds: np.ndarray
) -> float:
    """The factor on a flat sky's level that fits best together with the source, whose tails had raised it."""
    stretch = background.stretch
    radius = min(stretch.optics.reach, 2 * stretch.cells.cone.radius)
    points = spread_about(position, radius, _LEVEL_POINTS)
    exposures = stretch.optics.area.sums(points, background.timeline.history[rows])[0]
    solid_angle = cone_solid_angle(radius)
    expected = stretch.level * solid_angle * np.mean(exposures * stretch.optics.inside_cone(points))
    factor = 1.0
    for _ in range(_LEVEL_STEPS):
        count = float(fit_count(odds / factor, MEASURED_PSF)[0])
        factor = (len(odds) - memberships(odds / factor, count).sum() + 1) / (expected + 1)
    return factor
