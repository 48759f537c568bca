"""From the data around one trigger to its result."""

import math
from dataclasses import dataclass, field

import numpy as np
from scipy.special import expit

from grbray.analysis import limits
from grbray.analysis.aperture import SOLID_ANGLE, Aperture, count_aperture
from grbray.analysis.background import Background
from grbray.analysis.burst import LONGEST_PASS, Detection, characterise
from grbray.analysis.limits import Measurement
from grbray.analysis.optics import MEASURED_PSF, optics_of
from grbray.analysis.result import Result, Status, WindowResult
from grbray.analysis.significance import Scores, score_trigger
from grbray.analysis.stretch import Stretch
from grbray.analysis.timeline import Timeline
from grbray.analysis.view import View
from grbray.analysis.window_photons import WindowPhotons
from grbray.instruments.response import ChannelResponse
from grbray.maps.conditions import G_ISO_UNIT
from grbray.networks.model import Model
from grbray.sky.directions import Field, longitude_latitude, project, separations
from grbray.sky.intervals import duration, inside, within
from grbray.sky.prior import SkyPrior
from grbray.sky.windows import DEFAULT_WINDOWS, PAPER_WINDOW, Window
from grbray.stats import counting
from grbray.stats.footprints import Footprints
from grbray.stats.psf import psf_table

_MOST_PASSES_LISTED = 12
_ONE_SIDED_95 = 1.645


@dataclass(frozen=True, eq=False)
class Trigger:
    time: float  # AGILE seconds
    prior: SkyPrior
    windows: tuple[Window, ...] = DEFAULT_WINDOWS


@dataclass(frozen=True, eq=False)
class Options:
    min_exposure: float = 0.0  # cm² s within 10°, in the best exposed window
    index: float | None = None  # of the spectrum for which limits are given
    undispersed: ChannelResponse | None = None  # to give `exposure` and `g_iso` without energy dispersion


@dataclass(frozen=True, eq=False)
class Outcome:
    result: Result
    windows: list[WindowResult] = field(default_factory=list)
    view: View | None = None
    detection: Detection | None = None


def analyse_trigger(
    stretch: Stretch, trigger: Trigger, model: Model | None, options: Options | None = None
) -> Outcome:
    """With no model, the likelihood ratio is the detector."""
    observation, options = stretch.observation, options or Options()
    timeline = Timeline(stretch.pointing, trigger.time, trigger.windows)
    result = Result(status=Status.NO_EXPOSURE, instrument=observation.instrument, exposure=0.0)
    result.search_radius = trigger.prior.radius()
    result.in_view_at_trigger, result.off_axis_at_trigger = _view_at_trigger(stretch, trigger)
    view = View(stretch.optics, timeline, trigger.prior, options.index)
    if not len(timeline.bins[0]) or not view.shares.any():
        _add_window(
            result, stretch, trigger, _nearest_to_paper(trigger.windows, np.ones(len(trigger.windows)))
        )
        if any(within(observation.flagged, *searched) for searched in timeline.searched):
            result.note = "the files flag some of this time as bad"
        return Outcome(result)

    background = Background(stretch, timeline, trigger.prior)
    aperture = count_aperture(
        background, optics_of(options.undispersed or observation.response, observation.selection)
    )
    result.dispersion = options.undispersed is None
    _add_passes(result, view)
    window = _nearest_to_paper(trigger.windows, view.shares)
    if aperture.exposures.max() < options.min_exposure:
        result.status, result.exposure = Status.LOW_EXPOSURE, float(aperture.exposures[window])
        _add_window(result, stretch, trigger, window)
        return Outcome(result)

    scores = score_trigger(background, view, model)
    _add_significance(result, scores)
    reach = trigger.prior.radius() + stretch.optics.psf.containment(MEASURED_PSF).max()
    photons = WindowPhotons.about(background, trigger.prior.centre, reach)
    psf = psf_table(observation.response, trigger.prior.spacing)
    prints = photons.footprints(trigger.prior.directions, psf, MEASURED_PSF)
    first_passes, constant = _measure_windows(view, photons, prints, scores.windows.tolist())

    result.status, notes, detection = Status.OK, [], None
    is_steady = trigger.windows[window].length > LONGEST_PASS
    measurement = (constant if is_steady else first_passes)[window]
    index, index_error, towards = options.index or stretch.optics.index, None, trigger.prior.centre
    if scores.significance.sigma[0] >= counting.DETECTION_SIGMA:
        detection = characterise(background, view, photons, prints)
        window = detection.window
        _add_position(result, trigger.prior, detection)
        if flux := detection.flux:
            measurement, is_steady, index, index_error = vars(flux).values()
            towards = detection.position.direction
        if not detection.mostly_in_view:
            notes.append("most of the excess came while its position was just outside the field of view")
    _add_flux(result, measurement, trigger.time, observation.response, index, index_error)
    _add_window(result, stretch, trigger, window)
    _add_aperture(result, aperture, window, background)
    result.off_axis = _mean_off_axis(view, measurement.rows, towards)
    if is_steady:
        notes.append("the flux is taken for constant, since the interval holds times out of view")
    notes += _add_status(result, background, detection)
    result.note = "; ".join(notes) or None

    energy = observation.response.mean_photon_erg(options.index or stretch.optics.index)
    rows = _window_rows(trigger, aperture, scores, first_passes, constant, energy)
    return Outcome(result, rows, view, detection)


def _view_at_trigger(stretch: Stretch, trigger: Trigger) -> tuple[bool, float | None]:
    if not inside(stretch.pointing.good_times, np.array(trigger.time)):
        return False, None
    row, prior = stretch.rows_at(np.array([trigger.time])), trigger.prior
    share = stretch.optics.in_view(prior.directions, row)[0] @ prior.weights
    return bool(share >= 0.5), float(separations(row.boresight[0], prior.centre))


def _nearest_to_paper(windows: tuple[Window, ...], shares: np.ndarray) -> int:
    """The window whose limit a row quotes: after the trigger, in view, and as near 200 s long as can be."""
    return min(
        np.flatnonzero(shares >= shares.max() / 2).tolist(),
        key=lambda one: (windows[one].start < 0, abs(math.log(windows[one].length / PAPER_WINDOW.length))),
    )


def _measure_windows(
    view: View, photons: WindowPhotons, prints: Footprints, windows: list[int]
) -> tuple[dict[int, Measurement], dict[int, Measurement]]:
    """Each window's first pass, and the whole of it for a constant flux."""
    firsts = {window: view.first_interval(window) for window in windows}
    distinct = {(rows.start, rows.stop): rows for rows in firsts.values()}
    cases = [limits.steady(view, window) for window in windows]
    cases += [limits.any_light_curve(view, rows) for rows in distinct.values()]
    found = limits.measure(view, photons, prints, cases)
    by_rows = dict(zip(distinct, found[len(windows) :], strict=True))
    return (
        {window: by_rows[rows.start, rows.stop] for window, rows in firsts.items()},
        dict(zip(windows, found, strict=False)),
    )


def _add_passes(result: Result, view: View) -> None:
    spans = np.array([view.timeline.span(rows) for rows in view.passes()]) - view.timeline.time
    listed = [
        f"{round(start, 1):z.10g}:{round(stop, 1):z.10g}" for start, stop in spans[:_MOST_PASSES_LISTED]
    ]
    result.times_in_view = " ".join(listed + ["..."] * (len(spans) > len(listed)))
    if len(later := spans[spans[:, 1] > 0]):
        result.first_in_view = max(round(float(later[0, 0]), 3), 0.0)


def _add_significance(result: Result, scores: Scores) -> None:
    found = scores.significance
    result.detector, result.score = _detector(scores.by_network.any()), float(scores.scores[0])
    result.cv = float(expit(result.score)) if scores.by_network.any() else None
    result.p_value, result.sigma = float(found.p_value[0]), float(found.sigma[0])
    result.sigma_is_lower_bound = bool(np.isnan(found.p_value_err[0]))
    result.p_value_err = None if result.sigma_is_lower_bound else float(found.p_value_err[0])
    result.sigma_likelihood = float(found.sigma[1])


def _detector(by_network: np.bool_) -> str:
    return "cnn" if by_network else "likelihood"


def _add_position(result: Result, prior: SkyPrior, detection: Detection) -> None:
    direction = detection.position.direction
    result.best_ra, result.best_dec = map(float, longitude_latitude(direction))
    result.best_x, result.best_y = map(
        float, project(Field.towards(prior.centre).equatorial_axes @ direction)
    )
    result.best_radius, result.n_burst = detection.position.radius, float(detection.probabilities.sum())


def _add_flux(
    result: Result,
    measured: Measurement,
    time: float,
    response: ChannelResponse,
    index: float,
    index_error: float | None,
) -> None:
    result.t_start, result.t_stop = _from_trigger(measured, time)
    result.prior_covered, result.flux_err = measured.prior_covered, (measured.high - measured.low) / 2
    result.flux, result.flux_lo, result.flux_hi = measured.flux, measured.low, measured.high
    result.flux_ul, result.photon_index, result.photon_index_err = measured.upper_limit, index, index_error
    per_flux = duration([measured.interval]) * response.mean_photon_erg(index)
    result.fluence = measured.flux * per_flux
    harder = response.mean_photon_erg(index - (index_error or 0)) / response.mean_photon_erg(index)
    result.fluence_err = math.hypot(result.flux_err * per_flux, result.fluence * math.log(harder))
    room = (measured.upper_limit - measured.flux) * per_flux, result.fluence * (harder**_ONE_SIDED_95 - 1)
    result.fluence_ul = result.fluence + math.hypot(*room)


def _from_trigger(measured: Measurement, time: float) -> tuple[float, float]:
    return round(measured.interval[0] - time, 6) + 0.0, round(measured.interval[1] - time, 6) + 0.0


def _add_window(result: Result, stretch: Stretch, trigger: Trigger, number: int) -> None:
    window = trigger.windows[number]
    result.window_start, result.window = window.start, window.length
    covered = within(stretch.observation.covered, trigger.time + window.start, trigger.time + window.stop)
    result.covered = round(duration(covered), 6)


def _add_aperture(result: Result, aperture: Aperture, window: int, background: Background) -> None:
    result.n_on, result.exposure = int(aperture.n_on[window]), float(aperture.exposures[window])
    result.background = "measured" if background.is_measured else "conditioned"
    result.background_window, result.n_off = background.off_seconds, aperture.n_off
    result.n_expected = aperture.expected(window)
    if aperture.off_exposure > 0:
        result.g_iso = aperture.n_off / aperture.off_exposure / SOLID_ANGLE / G_ISO_UNIT
    if aperture.off_exposure > 0 and result.exposure > 0:
        counts = result.n_on, aperture.n_off
        result.sigma_lima = float(counting.li_ma(*counts, result.exposure / aperture.off_exposure))
        result.sigma_lima_ten = result.sigma_lima if counting.meets_ten_count_rule(*counts) else None


def _mean_off_axis(view: View, rows: slice, towards: np.ndarray) -> float:
    history = view.timeline.history[rows]
    weights = history.livetime * (view.row_shares[rows] + 1e-9) + 1e-30
    return float(np.average(separations(history.boresight, towards), weights=weights))


def _add_status(result: Result, background: Background, detection: Detection | None) -> list[str]:
    """The gravest caution becomes the status. Each gives a note."""
    cautions, observation, timeline = [], background.stretch.observation, background.timeline
    if detection and not background.prior.allows(detection.position.direction, detection.position.radius):
        note = "the trigger's error excludes the best position, so this is not its counterpart"
        cautions.append((Status.POSITION_EXCLUDED, note))
    if any(within(observation.flagged, *searched) for searched in timeline.searched):
        cautions.append((Status.FLAGGED_TIME, "the files flag some of the searched time as bad"))
    if not background.is_measured:
        note = (
            "too little data outside the windows: the sky is taken for flat, and no steady source ruled out"
        )
        cautions.append((Status.NO_BACKGROUND, note))
    if cautions:
        result.status = cautions[0][0]
    left_out = [
        f"a burst in the background hours, from {start - timeline.time:.0f} s, was left out"
        for start, _ in background.outbursts
    ]
    return [note for _, note in cautions] + left_out


def _window_rows(
    trigger: Trigger,
    aperture: Aperture,
    scores: Scores,
    first_passes: dict[int, Measurement],
    constant: dict[int, Measurement],
    photon_energy: float,
) -> list[WindowResult]:
    rows = [
        WindowResult(
            window_start=window.start,
            window_stop=window.stop,
            exposure=float(aperture.exposures[number]),
            n_on=int(aperture.n_on[number]),
            n_expected=aperture.expected(number),
        )
        for number, window in enumerate(trigger.windows)
    ]
    found, sigmas = scores.significance, scores.significance.sigma
    for place, number in enumerate(scores.windows.tolist()):
        row, first, whole, entry = rows[number], first_passes[number], constant[number], place + 2
        row.detector, row.score = _detector(scores.by_network[place]), float(scores.scores[entry])
        row.p_value, row.sigma = float(found.p_value[entry]), float(sigmas[entry])
        row.sigma_is_lower_bound = bool(np.isnan(found.p_value_err[entry]))
        row.t_start, row.t_stop = _from_trigger(first, trigger.time)
        row.prior_covered, row.flux_ul = first.prior_covered, first.upper_limit
        row.fluence_ul = first.upper_limit * duration([first.interval]) * photon_energy
        row.steady_flux, row.steady_flux_err = whole.flux, (whole.high - whole.low) / 2
        row.steady_flux_ul, row.steady_prior_covered = whole.upper_limit, whole.prior_covered
    return rows
