"""A candidate, with the position and flux that a search would give it."""

from dataclasses import dataclass, replace

import numpy as np

from grbray.analysis import row
from grbray.analysis.burst import characterise
from grbray.analysis.optics import MEASURED_PSF
from grbray.analysis.record import Details, Steps, details_of
from grbray.analysis.result import Result, Status
from grbray.analysis.scan.excess import overlap
from grbray.analysis.scan.score import OwnBackground, Scored
from grbray.analysis.stretch import Stretch
from grbray.analysis.timeline import Timeline
from grbray.analysis.view import View
from grbray.analysis.window_photons import WindowPhotons
from grbray.sky.directions import longitude_latitude, separations, unit_vectors
from grbray.sky.prior import SkyPrior
from grbray.sky.windows import Window
from grbray.stats.psf import psf_table

_MOST_PHOTONS, _MOST_STEPS = 1000, 500  # kept for figures
_SAME_PLACE = 1.5  # in 90% radii


@dataclass(slots=True)
class Candidate:
    score: float
    start: float  # AGILE seconds
    stop: float
    result: Result  # its times count from `start`
    is_owned: bool  # whether its middle lies in the core of the stretch that found it
    details: Details | None = None


def measure(stretch: Stretch, scored: Scored, prior: SkyPrior, is_owned: bool) -> Candidate:
    start, stop = scored.interval
    timeline = Timeline(stretch.pointing, start, (Window(0.0, stop - start),))
    background, view = OwnBackground(stretch, timeline, prior), View(stretch.optics, timeline, prior)
    result = Result(status=Status.OUT_OF_VIEW, note="the excess came from just outside the field of view")
    result.best_ra, result.best_dec = map(float, longitude_latitude(prior.centre))
    result.best_radius = stretch.optics.core
    candidate = Candidate(scored.score, start, stop, result, is_owned)
    if not len(timeline.bins[0]) or not view.shares.any():
        return candidate

    photons = WindowPhotons.beside_prior(background)
    psf = psf_table(stretch.optics.response, prior.spacing)
    prints = photons.footprints(prior.directions, psf, MEASURED_PSF)
    detection = characterise(background, view, photons, prints, has_trigger=False)
    row.add_detection(result, background, detection)
    candidate.details = _thinned(details_of(detection))
    # No trigger is there to exclude a position.
    background = replace(background, prior=SkyPrior.point(detection.position.direction))
    if burst := detection.flux:
        row.add_flux(result, replace(view, index=burst.index), burst.measurement, burst.index_error)
        row.add_quoted_position(
            result, background, detection.toward, burst.measurement.rows, detection.position.direction
        )
        row.add_status(result, background, detection, burst.measurement)
    return candidate


def _thinned(details: Details) -> Details:
    photons = sorted(details.photons, key=lambda photon: -photon.burst_probability)[:_MOST_PHOTONS]
    start, stop, area = map(np.array, (details.area.start, details.area.stop, details.area.value))
    firsts = np.arange(0, len(start), len(start) // _MOST_STEPS + 1)
    stops = np.maximum.reduceat(stop, firsts)
    means = np.add.reduceat(area * (stop - start), firsts) / np.maximum(stops - start[firsts], 1e-6)
    steps = Steps(start[firsts].tolist(), stops.tolist(), means.round(1).tolist())
    return Details(sorted(photons, key=lambda photon: photon.time), steps, details.light_curve)


def each_once(candidates: list[Candidate]) -> list[Candidate]:
    """Of those at one time and place, the first that its stretch owns. They come strongest first.

    One that two stretches each leave to the other is kept too.
    """
    start, stop, ra, dec, radius = np.reshape(
        [
            (one.start, one.stop, one.result.best_ra, one.result.best_dec, one.result.best_radius)
            for one in candidates
        ],
        (-1, 5),
    ).T
    directions, left, kept = unit_vectors(ra, dec), np.ones(len(start), bool), []
    for first in range(len(candidates)):
        if not left[first]:
            continue
        group = np.flatnonzero(left & overlap(start, stop, start[first], stop[first]))
        apart = separations(directions[group], directions[first])
        group = group[apart <= _SAME_PLACE * np.hypot(radius[group], radius[first])]
        left[group] = False
        owned = [number for number in group.tolist() if candidates[number].is_owned]
        if owned or len(group) > 1:
            kept.append(owned[0] if owned else first)
    return [candidates[number] for number in sorted(kept)]
