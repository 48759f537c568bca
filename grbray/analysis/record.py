"""All that is kept of one trigger's search, as plain data."""

from dataclasses import dataclass, field

import numpy as np

from grbray.analysis.burst import Detection
from grbray.analysis.result import Result, WindowResult
from grbray.analysis.trigger import Outcome
from grbray.analysis.view import View
from grbray.sky.directions import longitude_latitude
from grbray.sky.prior import SkyPrior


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
    """Of a detection, over the window in which it shows."""

    photons: list[Photon]  # within the PSF's reach of the best position
    area: Steps  # cm² towards the best position


@dataclass(slots=True)
class Record:
    result: Result
    windows: list[WindowResult] = field(default_factory=list)
    details: Details | None = None


def record_of(outcome: Outcome) -> Record:
    details = _details(outcome.view, outcome.detection) if outcome.view and outcome.detection else None
    return Record(outcome.result, outcome.windows, details)


def _details(view: View, detection: Detection) -> Details:
    timeline, during = view.timeline, detection.photons.during(detection.rows)
    events = detection.photons.events[during]
    columns = events.time - timeline.time, events.energy, *longitude_latitude(events.directions)
    photons = np.column_stack([*columns, detection.probabilities[during]]).tolist()
    areas = View(view.optics, timeline, SkyPrior.point(detection.position.direction)).row_areas
    start, stop = (np.round(edges[detection.rows] - timeline.time, 6).tolist() for edges in timeline.bins)
    return Details(
        [Photon(*row) for row in photons], Steps(start, stop, areas[detection.rows].round(1).tolist())
    )
