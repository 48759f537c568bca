"""A detection: its window, its position, the pass that it is measured in, and its flux there."""

from dataclasses import dataclass, replace

import numpy as np

from grbray.analysis.background import Background
from grbray.analysis.burst_flux import BurstFlux, burst_flux
from grbray.analysis.optics import MEASURED_PSF
from grbray.analysis.position import WHOLE_PSF, Position, locate
from grbray.analysis.view import View
from grbray.analysis.window_photons import WindowPhotons
from grbray.sky.directions import separations
from grbray.sky.prior import SkyPrior
from grbray.stats.footprints import Footprints, log_products
from grbray.stats.mixture import fit_count, memberships
from grbray.stats.psf import psf_table

LONGEST_PASS = 5000.0  # seconds: over a longer window, the flux is taken for constant
_STRONG_CELL = 4.5  # in log likelihood: a neighbouring cell with such an excess joins the window
_STRENGTHS = 12
_LIKELY = 5.0  # in log, below the prior's likeliest position


@dataclass(frozen=True, eq=False)
class Detection:
    window: int
    rows: slice  # of the timeline: the window, and the cells beside it in which the burst still shows
    position: Position
    photons: WindowPhotons  # near the position, in any window
    probabilities: np.ndarray  # that each of them is the burst's
    flux: BurstFlux | None  # None if its position was never in view
    mostly_in_view: bool


def characterise(background: Background, view: View, photons: WindowPhotons, prints: Footprints) -> Detection:
    optics, timeline = background.stretch.optics, background.timeline
    window, start, reach = _likeliest(view, photons, prints)
    rows = timeline.rows_of(*timeline.cell_ranges[window])
    position = locate(background, rows, start, reach)
    photons = WindowPhotons.about(background, position.direction, optics.psf.containment(WHOLE_PSF).max())
    contrasts = photons.psf_at(position.direction, optics.psf, MEASURED_PSF) * photons.gains
    exposures = optics.source().sums(
        position.direction[None], timeline.history, timeline.cells, timeline.n_cells
    )
    cells, exposures = timeline.cells[photons.rows], np.maximum(exposures[:, 0], 1e-30)

    def strong(cell: int) -> bool:
        return (
            0 <= cell < timeline.n_cells
            and fit_count(contrasts[cells == cell] / exposures[cell])[1] > _STRONG_CELL
        )

    first, stop = timeline.cell_ranges[window]
    while strong(first - 1):
        first -= 1
    while strong(stop):
        stop += 1
    if (wider := timeline.rows_of(first, stop)) != rows:
        rows, position = wider, locate(background, wider, position.direction, 3 * position.radius)

    probabilities = np.zeros(len(photons))
    for cell in range(first, stop):
        odds = contrasts[cells == cell] / exposures[first:stop].sum()
        count = fit_count(contrasts[photons.during(rows)] / exposures[first:stop].sum())[0]
        # A cell's own flux serves where it has photons enough to fit one.
        own, strength = fit_count(contrasts[cells == cell] / exposures[cell])
        if strength > _STRONG_CELL:
            count = own * exposures[first:stop].sum() / exposures[cell]
        probabilities[cells == cell] = memberships(odds, float(count))

    toward = View(optics, timeline, SkyPrior.point(position.direction))
    passes = timeline.passes(toward.row_shares > 0, rows)
    if not passes:
        return Detection(window, rows, position, photons, probabilities, None, False)
    counts = np.array([probabilities[photons.during(one)].sum() for one in passes])
    is_steady = timeline.windows[window].length > LONGEST_PASS and len(passes) > 1
    # Choosing the fullest pass would bias its flux upwards.
    measured = toward.while_seen(rows) if is_steady else passes[int(np.argmax(counts >= counts.max() / 2))]
    flux = burst_flux(background, toward, photons[photons.during(measured)], measured, is_steady)
    seen = view.optics.seconds_in_view(view.prior.directions, timeline.history[measured])[0] > 0
    covered = min(float(view.prior.weights @ seen), 1)
    flux = replace(flux, measurement=replace(flux.measurement, prior_covered=covered))
    return Detection(
        window, rows, position, photons, probabilities, flux, counts.sum() >= probabilities.sum() / 2
    )


def _likeliest(view: View, photons: WindowPhotons, prints: Footprints) -> tuple[int, np.ndarray, float]:
    """The window, the prior's best position in it, and the degrees about that which hold its rivals."""
    prior, timeline, best = view.prior, view.timeline, (-np.inf, 0, view.prior.centre, 0.0)
    psf = psf_table(view.optics.response, prior.spacing)
    for window in np.flatnonzero(view.shares > 0).tolist():
        gains = photons.gains * photons.during(timeline.rows_of(*timeline.cell_ranges[window]))
        exposures = np.where(view.exposures[window] > 0, view.exposures[window], np.inf)
        counts = np.geomspace(1, np.count_nonzero(gains) + 2, _STRENGTHS)
        logs = (log_products(prints, gains, counts / exposures[:, None]) - counts).max(axis=1)
        logs = np.where(np.isfinite(exposures), logs + np.log(np.maximum(prior.weights, 1e-300)), -np.inf)
        place = int(logs.argmax())
        direction = prior.directions[place]
        strength = fit_count(photons.psf_at(direction, psf, MEASURED_PSF) * gains / exposures[place])[1]
        strength += np.log(prior.weights[place] / prior.weights.max())
        if strength > best[0]:
            rivals = separations(prior.directions[logs > logs[place] - _LIKELY], direction).max()
            best = (float(strength), window, direction, min(float(rivals), 2 * view.optics.core))
    return best[1], best[2], best[3] + prior.spacing + 0.7 * view.optics.core
