"""The network's score of one window's map, to be read against the paper's Table 1."""

import numpy as np

from grbray.analysis.background import Background
from grbray.analysis.significance import Scores, is_flat, is_sharp, map_pixels
from grbray.analysis.view import View
from grbray.maps.grid import GRID
from grbray.maps.photons import PhotonLists
from grbray.networks.model import BRIGHTEST_LOG_RATIO, Model
from grbray.sky.prior import spread_about

_SKY_POINTS = 100
_TRUSTED_SHARE = 0.95  # of them: chance alone raises one now and then


def paper_score(
    background: Background, view: View, scores: Scores, window: int, model: Model
) -> float | None:
    """None where Table 1 cannot apply: out of view, for a wide error, or on a sky that is not flat.

    A bright burst's own photons make the search's sky uneven. Here it is that outside the windows.
    """
    if window not in scores.windows or not is_sharp(view.prior):
        return None
    place = int(np.searchsorted(scores.windows, window))
    score = float(scores.scores[2 + place])
    if scores.by_network[place]:
        return score
    stretch, centre, radius = background.stretch, view.prior.centre, 2 * view.optics.core
    points = spread_about(centre, radius, _SKY_POINTS)
    sky = background.steady_sky(radius, False).intensity(
        points, background.acceptance(points).off, stretch.finest
    )
    exposure = view.exposures[window] @ view.prior.weights
    if not (
        is_flat(np.quantile(sky, [0, _TRUSTED_SHARE]))
        and model.covers(density := float(exposure * sky.mean()))
    ):
        return None
    if score > BRIGHTEST_LOG_RATIO:  # beyond the network's training, and every threshold
        return score
    events = background.on_events[view.timeline.members[window, background.cell_of(background.on_events)]]
    pixels = map_pixels(stretch.events.directions[events], centre)
    photons = PhotonLists.from_sizes([int(np.sum(pixels >= 0))], pixels[pixels >= 0])
    return float(model.network.score(photons, exposure * GRID.solid_angles, density)[0])
