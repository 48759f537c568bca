"""Where a detected burst lies, from its photons alone."""

from dataclasses import dataclass, replace

import numpy as np

from grbray.analysis.background import Background
from grbray.analysis.window_photons import WindowPhotons
from grbray.sky.directions import cone_solid_angle, separations
from grbray.sky.prior import gaussian_width, spread_about
from grbray.stats.footprints import log_products
from grbray.stats.mixture import fit_count, memberships
from grbray.stats.psf import psf_table

CONTAINMENT = 0.9
_POINTS, _MAP_POINTS = 800, 1500
_NEGLIGIBLE = 9.0  # in log, below the peak
_MOST_STEPS = 14
_ENOUGH_PHOTONS = 4000  # of the burst: with more, the instrument's own error rules
_MOST_TIMES = 48  # of photons, at which the cuts' effect on the PSF is taken
_LEAST_CONTAINMENT = 0.03
_LEAST_IN_VIEW = 0.75  # of the posterior, when the photons came
_FAR_BRIGHTER = 1.5  # than at the best position, to give as many photons inside the cuts


@dataclass(frozen=True, eq=False)
class Position:
    direction: np.ndarray
    radius: float  # degrees that hold 90% of the posterior
    lattice: np.ndarray
    posterior: np.ndarray  # at each point of the lattice; they add up to 1
    may_be_hidden: bool  # a few photons by an edge may as well be the tail of a brighter burst beyond it
    blur: float  # degrees: the Gaussian width of the instrument's own error and of the lattice's spacing

    def smoothed(self) -> tuple[np.ndarray, np.ndarray, float]:
        """The posterior with that blur: directions, their weights, and their spacing in degrees."""
        radius = float(separations(self.lattice[self.posterior > 1e-7], self.direction).max()) + 4 * self.blur
        directions = spread_about(self.direction, radius, _MAP_POINTS)
        weights = np.exp(-0.5 * (separations(directions, self.lattice) / self.blur) ** 2) @ self.posterior
        return directions, weights / weights.sum(), _spacing(radius, _MAP_POINTS)


def _spacing(radius: float, points: int) -> float:
    return float(np.degrees(np.sqrt(cone_solid_angle(radius) / points)))


def locate(background: Background, rows: slice, start: np.ndarray, reach: float) -> Position:
    """With a flat prior within `reach` degrees of `start`, which moves if the photons point beyond it."""
    optics, history = background.stretch.optics, background.timeline.history[rows]
    centre, radius, best = start, reach, start
    for step in range(_MOST_STEPS):
        if step == 0 or radius == reach:
            photons = WindowPhotons.about(background, centre, radius)
            photons = photons[photons.during(rows)]
        lattice = spread_about(centre, radius, _POINTS)
        spacing = _spacing(radius, _POINTS)
        psf = psf_table(optics.response, spacing)
        exposure = max(optics.source().sums(best[None], history)[0, 0], 1e-30)
        odds = photons.psf_at(best, psf) * photons.gains / exposure
        count = max(float(fit_count(odds)[0]), 1)
        if (stride := int(count / _ENOUGH_PHOTONS)) > 1:
            photons, odds, count = (
                photons[np.arange(0, len(photons), stride)],
                odds[::stride] * stride,
                count / stride,
            )
            photons = replace(photons, gains=photons.gains * stride)
        # Photons that an edge has cut away would otherwise push the position inwards.
        times = photons.events.time[_typical(memberships(odds, count))]
        kept = optics.containment().values(np.vstack([lattice, best]), background.stretch.rows_at(times))
        logs = np.log(np.maximum(kept, _LEAST_CONTAINMENT)).sum(axis=0) / max(len(times), 1)
        fluxes = count / exposure * np.exp(logs[-1] - logs[:-1])
        likelihood = log_products(photons.footprints(lattice, psf), photons.gains, fluxes[:, None])[:, 0]
        best, likelihood = lattice[likelihood.argmax()], likelihood - likelihood.max()
        needed = float(separations(lattice[likelihood > -_NEGLIGIBLE], best).max()) + 1.5 * spacing
        if separations(best, centre) > radius - spacing:
            centre = best
        elif needed < 0.7 * radius:
            centre, radius = best, max(needed, radius / 5)
        else:
            break
    posterior = np.exp(likelihood) / np.exp(likelihood).sum()
    offsets = separations(lattice, best)
    order = np.argsort(offsets)
    enclosing = np.interp(CONTAINMENT, np.cumsum(posterior[order]), offsets[order])
    error = optics.response.position_error
    blur = np.hypot(gaussian_width(error, CONTAINMENT), spacing / 2)
    seen = optics.in_view(lattice, background.stretch.rows_at(times)) @ posterior
    in_view = float(seen.mean()) if len(seen) else 1.0
    far_brighter = posterior @ (fluxes > _FAR_BRIGHTER * fluxes[likelihood.argmax()])
    may_be_hidden = bool(in_view < _LEAST_IN_VIEW or far_brighter > 1 - CONTAINMENT)
    return Position(best, float(np.hypot(enclosing, error)), lattice, posterior, may_be_hidden, float(blur))


def _typical(weights: np.ndarray) -> np.ndarray:
    """Indices, repeated in proportion to `weights`."""
    if not weights.sum() > 0:
        return np.zeros(0, int)
    return np.searchsorted(np.cumsum(weights), (np.arange(_MOST_TIMES) + 0.5) / _MOST_TIMES * weights.sum())
