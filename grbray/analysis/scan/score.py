"""The second pass: the search's own likelihood ratio about a seed, with the trials of the scan taken off."""

import math
from typing import NamedTuple

import numpy as np

from grbray.analysis.background import Background
from grbray.analysis.scan.excess import SHORTEST
from grbray.analysis.significance import judge_observed
from grbray.analysis.stretch import Stretch
from grbray.analysis.timeline import Timeline
from grbray.analysis.view import View
from grbray.sky.directions import cone_solid_angle
from grbray.sky.intervals import Interval
from grbray.sky.prior import SkyPrior, spread_about
from grbray.sky.time import DAY
from grbray.sky.windows import LONGEST, Window
from grbray.stats.sampler import log_sum_exp

YEAR = 365.25 * DAY
DURATIONS = np.geomspace(SHORTEST, LONGEST, 18)  # about twofold steps
_STEP = 0.25  # of a window, between it and the next
_NEAR = 2.5  # the largest ratio of a window's length to the seed's
_LEAST_OVERLAP = 0.6  # of the shorter of the two
_LEAST_LOG_RATIO = 2.0
_POINTS, _RADIUS = 37, 2.0  # in spacings of the lattice


class OwnBackground(Background):
    """Never a flat sky, on which a steady source would be a candidate. Few data only weaken the test."""

    is_measured = True


class Scored(NamedTuple):
    score: float
    interval: Interval  # the seed's, unless that is too long


def disc_about(direction: np.ndarray, spacing: float) -> SkyPrior:
    radius = _RADIUS * spacing
    weights, step = np.full(_POINTS, 1 / _POINTS), radius * math.sqrt(math.pi / _POINTS)
    return SkyPrior(direction, spread_about(direction, radius, _POINTS), weights, step)


def windows_about(start: float, stop: float) -> list[Interval]:
    """Those of a fixed grid of times and durations that resemble the interval."""
    length, found = min(stop - start, LONGEST), []
    for seconds in DURATIONS[np.abs(np.log(DURATIONS / length)) < math.log(_NEAR)].tolist():
        overlap, step = _LEAST_OVERLAP * min(seconds, length), _STEP * seconds
        numbers = range(
            math.ceil((start + overlap - seconds) / step), math.floor((stop - overlap) / step) + 1
        )
        found += [(number * step, (number + 1 / _STEP) * step) for number in numbers]
    return found


def score_seed(stretch: Stretch, start: float, stop: float, prior: SkyPrior) -> Scored | None:
    """The log of this neighbourhood's share in the mean likelihood ratio of a year of the whole sky.

    Each duration has the same weight. None if nothing was in view, or no window shows an excess.
    """
    spans = np.array(windows_about(start, stop))
    timeline = Timeline(stretch.pointing, 0.0, tuple(Window(*span) for span in spans.tolist()))
    view = View(stretch.optics, timeline, prior)
    if not len(timeline.bins[0]) or not view.shares.any():
        return None
    seen, _, _, observed = judge_observed(OwnBackground(stretch, timeline, prior), view)
    if observed.scores.max() < _LEAST_LOG_RATIO:
        return None
    sky = cone_solid_angle(prior.spacing) / math.pi * len(prior.weights) / cone_solid_angle(180)
    times = _STEP * np.diff(spans[seen])[:, 0] / YEAR / len(DURATIONS)
    terms = observed.scores[0] + np.log(times * sky * view.shares[seen])
    if stop - start > LONGEST:
        start, stop = spans[seen[terms.argmax()]].tolist()
    return Scored(float(log_sum_exp(terms)), (start, stop))
