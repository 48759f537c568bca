"""The photons whose times the null redraws, each with its chance of falling in each cell."""

from dataclasses import dataclass

import numpy as np

from grbray.analysis.background import Background
from grbray.analysis.optics import SEARCHED_PSF
from grbray.sky.directions import cone_solid_angle
from grbray.sky.prior import spread_about

_LEVEL_MARGIN = 15.0  # degrees beyond the pool, within which a flat sky's level is measured
_GHOSTS, _LEAST_GHOST_RATIO, _MOST_GHOST_RATIO = 3000, 3.0, 300.0
_LEVEL_POINTS = 400


@dataclass(frozen=True, eq=False)
class Pool:
    directions: np.ndarray
    channels: np.ndarray
    cells: np.ndarray  # in which each was seen, or -1
    chances: np.ndarray  # by photon and cell
    cautious_chances: np.ndarray  # raised where they would be if a slight excess were a steady source
    intensity: np.ndarray  # counts/cm²/s/sr of the steady sky, at each photon
    position_intensity: np.ndarray  # the same at each of the prior's positions


def pool_of(background: Background) -> Pool:
    stretch, prior = background.stretch, background.prior
    margins = stretch.optics.psf.containment(SEARCHED_PSF)
    events, reaches = background.beside(margins), prior.radius() + margins
    events = events[background.is_used(events)]
    directions, channels = stretch.events.directions[events], stretch.channels[events]
    cells = background.cell_of(events)
    if not background.is_measured:
        return _on_flat_sky(background, directions, channels, cells, reaches)

    accepted, sky = background.acceptance(directions, channels), background.steady_sky(reaches.max(), True)
    intensity, suspected = sky.trusted_and_suspected(directions, accepted.total, stretch.finest)
    chances = accepted.on / np.maximum(accepted.total, 1e-30)
    cautious, bright = chances.copy(), np.flatnonzero(np.maximum(intensity, suspected) > stretch.level)
    if len(bright):
        area = background.area(directions[bright], channels[bright])
        for mixed, total in ((chances, intensity), (cautious, suspected)):
            isotropic = stretch.level / total[bright]
            mixed[:, bright] *= isotropic
            mixed[:, bright] += (1 - isotropic) * area.on / np.maximum(area.total, 1e-30)
    cautious = np.maximum(cautious, chances)
    cautious /= np.maximum(cautious.sum(axis=0), 1)
    at_positions = sky.intensity(prior.directions, background.at_positions.total, stretch.finest)
    return _possible(Pool(directions, channels, cells, chances.T, cautious.T, intensity, at_positions))


def _on_flat_sky(
    background: Background,
    directions: np.ndarray,
    channels: np.ndarray,
    cells: np.ndarray,
    reaches: np.ndarray,
) -> Pool:
    """Ghost photons, spread as a flat sky would spread them, stand in for the missing hours."""
    stretch, prior = background.stretch, background.prior

    def spread(radius: float, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Directions, and the cm² s sr that each stands for."""
        points = spread_about(prior.centre, min(radius, 180), count)
        exposure = background.acceptance(points).total * stretch.optics.inside_cone(points)
        return points, exposure * cone_solid_angle(min(radius, 180)) / count

    wider = reaches.max() + _LEVEL_MARGIN
    around = background.near(prior.centre, wider)
    seen = np.sum(background.is_used(around))
    # Few photons give the level, so it is taken on the high side.
    level = (seen + 1 + np.sqrt(seen)) / max(spread(wider, _LEVEL_POINTS)[1].sum(), 1e-30)
    expected = level * spread(reaches.max(), _LEVEL_POINTS)[1].sum()
    ratio = np.clip(_GHOSTS / max(expected, 1e-9), _LEAST_GHOST_RATIO, _MOST_GHOST_RATIO)
    points, exposure = spread(reaches.max(), int(4 * ratio * expected) + _LEVEL_POINTS)
    counts = np.diff(np.round(np.cumsum(ratio * level * exposure)), prepend=0).astype(int)
    ghosts = np.repeat(points, counts, axis=0)
    ghost_channels = np.random.default_rng(0).choice(
        len(reaches), len(ghosts), p=stretch.channel_shares / stretch.channel_shares.sum()
    )
    kept = prior.distances(ghosts, reaches.max()) <= reaches[ghost_channels] - prior.radius()
    directions, channels = np.vstack([directions, ghosts[kept]]), np.append(channels, ghost_channels[kept])
    accepted = background.acceptance(directions, channels)
    chances = accepted.on / np.maximum(accepted.total, 1e-30) / (1 + ratio)
    cells = np.append(cells, np.full(kept.sum(), -1))
    flat = np.full(len(cells), level), np.full(len(prior.weights), level)
    return _possible(Pool(directions, channels, cells, chances.T, chances.T, *flat))


def _possible(pool: Pool) -> Pool:
    """Without photons that cannot fall in a window, or that came where the pointing says none can."""
    own = pool.chances[np.arange(len(pool.cells)), pool.cells]
    kept = np.where(pool.cells >= 0, own, pool.chances.sum(axis=1)) > 0
    *by_photon, position_intensity = vars(pool).values()
    directions, channels, cells, chances, cautious, intensity = (values[kept] for values in by_photon)
    return Pool(directions, channels, cells, chances, cautious, intensity, position_intensity)
