"""A detection: its window, its position, its light curve, and the pass in which its flux is measured."""

from dataclasses import dataclass, replace

import numpy as np

from grbray.analysis.background import Background
from grbray.analysis.burst_flux import BurstFlux, burst_flux
from grbray.analysis.light_curve import Block, light_curve
from grbray.analysis.optics import MEASURED_PSF
from grbray.analysis.position import CONTAINMENT, Position, locate
from grbray.analysis.view import View
from grbray.analysis.window_photons import WindowPhotons
from grbray.sky.directions import separations
from grbray.sky.prior import SkyPrior
from grbray.stats.footprints import Footprints, log_products
from grbray.stats.mixture import STRONG, fit_count
from grbray.stats.psf import psf_table

LONGEST_PASS = 5000.0  # seconds: over a longer window, the flux is taken for constant
_ONE_PASS_SHARE = 0.4  # of the photons: a source with more in one pass, and twice its due, is not constant
_STRENGTHS = 12
_LIKELY = 5.0  # in log, below the prior's likeliest position


@dataclass(frozen=True, eq=False)
class Detection:
    window: int
    rows: slice  # of the timeline: the window, and the cells beside it in which the burst still shows
    position: Position
    toward: View  # of the position at which it is measured
    photons: WindowPhotons  # near it, in any window
    probabilities: np.ndarray  # that each of them is the burst's
    blocks: list[Block]
    mostly_in_view: bool = False
    flux: BurstFlux | None = None  # None if its position was never in view
    fitted: BurstFlux | None = None  # with the index left free


def characterise(
    background: Background, view: View, photons: WindowPhotons, prints: Footprints, has_trigger: bool = True
) -> Detection:
    timeline = background.timeline
    window, start, reach = _likeliest(view, photons, prints)
    rows = timeline.rows_of(*timeline.cell_ranges[window])
    position = locate(background, rows, start, reach)
    if (wider := _widened(background, position.direction, window)) != rows:
        rows, position = wider, locate(background, wider, position.direction, 3 * position.radius)

    # The trigger may know the position better than the photons do, above all beside an edge of the field.
    prior, source = view.prior, position.direction
    is_sharper = has_trigger and prior.radius(CONTAINMENT) < position.radius
    if is_sharper and prior.allows(position.direction, position.radius):
        source = start
    photons, toward = WindowPhotons.about(background, source), replace(view, prior=SkyPrior.point(source))
    blocks, probabilities = light_curve(toward, photons, rows)
    found = Detection(window, rows, position, toward, photons, probabilities, blocks)
    passes = timeline.passes(toward.row_shares > 0, rows)
    if not passes:
        return found
    counts = np.array([probabilities[photons.during(one)].sum() for one in passes])
    exposures = np.array([toward.row_areas[one].mean() * np.ptp(timeline.span(one)) for one in passes])
    due = max(_ONE_PASS_SHARE, 2 * exposures[counts.argmax()] / exposures.sum()) * counts.sum()
    is_steady = timeline.windows[window].length > LONGEST_PASS and len(passes) > 1 and counts.max() <= due
    # Choosing the fullest pass would bias its flux upwards.
    measured = toward.while_seen(rows) if is_steady else passes[int(np.argmax(counts >= counts.max() / 3))]
    seen = view.optics.seconds_in_view(view.prior.directions, timeline.history[measured])[0] > 0
    arguments = source, measured, is_steady, min(float(view.prior.weights @ seen), 1)

    by_energy = background.stretch.by_energy
    spectral = background if by_energy is background.stretch else replace(background, stretch=by_energy)
    flux = fitted = burst_flux(spectral, *arguments, None)
    if view.index or len(view.optics.response.indices) == 1:
        flux = burst_flux(background, *arguments, view.photon_index)
    if flux.index != view.photon_index:
        blocks, probabilities = light_curve(replace(toward, index=flux.index), photons, rows)
    in_view = counts.sum() >= found.probabilities[photons.during(rows)].sum() / 2
    in_view &= source is start or not position.may_be_hidden
    return replace(
        found, probabilities=probabilities, blocks=blocks, mostly_in_view=in_view, flux=flux, fitted=fitted
    )


def _widened(background: Background, position: np.ndarray, window: int) -> slice:
    """The window's rows, with those of the cells next to it that hold an excess of their own."""
    optics, timeline = background.stretch.optics, background.timeline
    photons = WindowPhotons.about(background, position)
    contrasts, cells = (
        photons.psf_at(position, optics.psf, MEASURED_PSF) * photons.gains,
        timeline.cells[photons.rows],
    )
    exposures = optics.source().sums(position[None], timeline.history, timeline.cells, timeline.n_cells)[:, 0]

    def is_strong(cell: int) -> bool:
        exposed = 0 <= cell < timeline.n_cells and exposures[cell] > 0
        return exposed and bool(fit_count(contrasts[cells == cell] / exposures[cell])[1] > STRONG)

    first, stop = timeline.cell_ranges[window]
    while is_strong(first - 1):
        first -= 1
    while is_strong(stop):
        stop += 1
    return timeline.rows_of(first, stop)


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
