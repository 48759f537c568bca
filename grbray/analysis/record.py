"""All that is kept of one trigger's search, as plain data."""

from dataclasses import dataclass, field

import numpy as np

from grbray.analysis.burst import Detection
from grbray.analysis.light_curve import Block
from grbray.analysis.result import Result, WindowResult
from grbray.analysis.row import PROBABLE
from grbray.analysis.sky_limits import SkyLimits
from grbray.analysis.tally import Tally
from grbray.analysis.trigger import Outcome
from grbray.analysis.view import View
from grbray.sky.directions import longitude_latitude
from grbray.sky.prior import SkyPrior

_COVERAGE_STEP = 0.05
_MOST_POSITIONS = 3000


@dataclass(slots=True)
class Photon:
    time: float  # seconds from the trigger
    energy: float
    ra: float
    dec: float
    burst_probability: float


@dataclass(slots=True)
class Steps:
    """A function of time that is 0 outside its steps. Times are seconds from the trigger."""

    start: list[float]
    stop: list[float]
    value: list[float]


@dataclass(slots=True)
class Details:
    """Of a detection, over the times in which it shows."""

    photons: list[Photon]  # within the PSF's reach of the best position
    area: Steps  # cm² towards the best position
    light_curve: list[Block]  # over all the windows


@dataclass(slots=True)
class Coverage:
    time: float  # seconds from the trigger
    prior_seen: float


@dataclass(slots=True)
class Sky:
    """Some of a wide localisation's positions, for a figure. None marks one that never came into view."""

    ra: list[float]
    dec: list[float]
    probability: list[float]
    flux_ul: list[float | None]
    first_in_view: list[float | None]


@dataclass(slots=True)
class Record:
    result: Result
    windows: list[WindowResult] = field(default_factory=list)
    details: Details | None = None
    coverage: list[Coverage] = field(default_factory=list)  # wherever it grows
    sky: Sky | None = None
    tallies: dict[int, Tally] = field(default_factory=dict)  # by window
    paper_score: float | None = None


def record_of(outcome: Outcome, limits: SkyLimits | None = None) -> Record:
    record = Record(outcome.result, outcome.windows, tallies=outcome.tallies, paper_score=outcome.paper_score)
    if view := outcome.view:
        record.details = details_of(outcome.detection) if outcome.detection else None
        record.coverage, record.sky = _coverage(view), _sky(view.prior, limits) if limits else None
    return record


def details_of(detection: Detection) -> Details:
    timeline, probabilities = detection.toward.timeline, detection.probabilities
    probable = detection.photons.rows[probabilities >= PROBABLE].tolist()
    rows = slice(min([detection.rows.start, *probable]), max([detection.rows.stop - 1, *probable]) + 1)
    during = detection.photons.during(rows)
    events = detection.photons.events[during]
    columns = events.time - timeline.time, events.energy, *longitude_latitude(events.directions)
    photons = [Photon(*row) for row in np.column_stack([*columns, probabilities[during]]).tolist()]
    start, stop = (np.round(edges[rows] - timeline.time, 6).tolist() for edges in timeline.bins)
    return Details(
        photons, Steps(start, stop, detection.toward.row_areas[rows].round(1).tolist()), detection.blocks
    )


def _coverage(view: View) -> list[Coverage]:
    shares, times = view.seen_so_far(), np.maximum(view.timeline.bins[0] - view.timeline.time, 0)
    grown = np.diff(np.floor(shares / _COVERAGE_STEP + 1e-6), prepend=0) > 0
    grown[shares.argmax()] = shares.max() > 0
    return [Coverage(*row) for row in np.column_stack([times, shares])[grown].round(3).tolist()]


def _sky(prior: SkyPrior, limits: SkyLimits) -> Sky:
    thinned = slice(None, None, len(prior.weights) // _MOST_POSITIONS + 1)
    ra, dec = np.round(longitude_latitude(prior.directions[thinned]), 2).tolist()
    flux_ul, first = (
        np.ma.masked_invalid(values[thinned]).tolist() for values in (limits.flux_ul, limits.first_in_view)
    )
    return Sky(ra, dec, prior.weights[thinned].tolist(), flux_ul, first)
