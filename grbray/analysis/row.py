"""Filling a trigger's rows from what was measured."""

import math

import numpy as np
from scipy.special import expit, gammainc

from grbray.analysis.aperture import SOLID_ANGLE, Aperture, count_near
from grbray.analysis.background import Background
from grbray.analysis.burst import Detection
from grbray.analysis.limits import Measurement
from grbray.analysis.result import Result, Status, WindowResult
from grbray.analysis.significance import Scores
from grbray.analysis.view import View
from grbray.instruments.response import ChannelResponse
from grbray.maps.conditions import G_ISO_UNIT
from grbray.sky.directions import Field, longitude_latitude, project, separations
from grbray.sky.intervals import duration, inside, within
from grbray.stats import counting

FLAGGED_NOTE = "the files flag some of the searched time as bad"
PROBABLE = 0.9  # a photon with this chance is called the burst's
_MOST_PASSES_LISTED = 12
_UNSEEN_EXCESS = 1e-7  # p-value
_ONE_SIDED_95 = 1.645


def add_view_at_trigger(result: Result, background: Background) -> None:
    stretch, prior, time = background.stretch, background.prior, np.array([background.timeline.time])
    result.search_radius, result.in_view_at_trigger = prior.radius(), False
    if inside(stretch.pointing.good_times, time)[0]:
        now = stretch.rows_at(time)
        result.in_view_at_trigger = bool(
            stretch.optics.in_view(prior.directions, now)[0] @ prior.weights >= 0.5
        )
        result.off_axis_at_trigger = float(separations(now.boresight[0], prior.centre))


def add_why_unseen(result: Result, background: Background) -> None:
    if not background.stretch.optics.inside_cone(background.prior.directions).any():
        result.note = "the position lies outside the cone to which the photon file was cut"
    elif background.is_flagged:
        result.note = FLAGGED_NOTE
    elif not len(background.timeline.bins[0]):
        result.note = "the instrument was not taking data, or its events are lost"


def add_unseen_excess(result: Result, view: View, aperture: Aperture) -> None:
    """A bright burst just outside the field still sends photons into it, in a window that is not searched."""
    for number in np.flatnonzero((view.shares == 0) & (aperture.n_on > 0)).tolist():
        expected, count = aperture.expected(number), aperture.n_on[number]
        if expected is not None and gammainc(count, expected + 1e-3) < _UNSEEN_EXCESS:
            window = view.timeline.windows[number]
            note = f"{count} photons came within 10 deg in {window} s, with the position out of view"
            result.note = f"{result.note}; {note}" if result.note else note
            return


def add_passes(result: Result, view: View) -> None:
    spans = np.array([view.timeline.span(rows) for rows in view.passes()]) - view.timeline.time
    listed = [f"{start:z.10g}:{stop:z.10g}" for start, stop in spans[:_MOST_PASSES_LISTED].round(1)]
    result.times_in_view = " ".join(listed + ["..."] * (len(spans) > len(listed)))
    if len(later := spans[spans[:, 1] > 0]):
        result.first_in_view = max(round(float(later[0, 0]), 3), 0.0)


def add_window(result: Result, background: Background, number: int) -> None:
    time, window = background.timeline.time, background.timeline.windows[number]
    result.window_start, result.window = window.start, window.length
    covered = within(background.stretch.observation.covered, time + window.start, time + window.stop)
    result.covered = round(duration(covered), 6)


def add_significance(result: Result, scores: Scores) -> None:
    found = scores.significance
    result.detector, result.score = _detector(scores.by_network.any()), float(scores.scores[0])
    result.cv = float(expit(result.score)) if scores.by_network.any() else None
    result.p_value, result.sigma = float(found.p_value[0]), float(found.sigma[0])
    result.sigma_is_lower_bound = bool(np.isnan(found.p_value_err[0]))
    result.p_value_err = None if result.sigma_is_lower_bound else float(found.p_value_err[0])
    result.sigma_likelihood = float(found.sigma[1])


def _detector(by_network: np.bool_) -> str:
    return "cnn" if by_network else "likelihood"


def add_detection(result: Result, background: Background, detection: Detection) -> None:
    direction, axes = detection.position.direction, Field.towards(background.prior.centre).equatorial_axes
    result.best_ra, result.best_dec = map(float, longitude_latitude(direction))
    result.best_x, result.best_y = map(float, project(axes @ direction))
    result.best_radius, result.n_burst = detection.position.radius, float(detection.probabilities.sum())
    if len(probable := detection.photons.events[detection.probabilities >= PROBABLE]):
        time = probable.time - background.timeline.time
        result.first_photon, result.last_photon = float(time[0]), float(time[-1])
        result.duration = float(time[-1] - time[0])
        result.max_energy, result.max_energy_time = (
            float(probable.energy.max()),
            float(time[probable.energy.argmax()]),
        )
    if fitted := detection.fitted:
        measured, response = fitted.measurement, background.stretch.optics.response
        result.fitted_index, result.fitted_index_err = fitted.index, fitted.index_error
        result.fitted_flux, result.fitted_flux_err = measured.flux, measured.error
        result.fitted_fluence, result.fitted_fluence_err, _ = _fluence(
            measured, response, fitted.index, fitted.index_error
        )


def add_flux(result: Result, view: View, measured: Measurement, index_error: float | None) -> None:
    result.t_start, result.t_stop = _from_trigger(measured, view)
    result.prior_covered, result.photon_index = measured.prior_covered, view.photon_index
    result.flux, result.flux_lo, result.flux_hi = measured.flux, measured.low, measured.high
    result.flux_err, result.flux_ul = measured.error, measured.upper_limit
    result.fluence, result.fluence_err, result.fluence_ul = _fluence(
        measured, view.optics.response, result.photon_index, index_error
    )


def _fluence(
    measured: Measurement, response: ChannelResponse, index: float, index_error: float | None
) -> tuple[float, float, float]:
    """The best, its error and its limit. Those hold the error of a fitted index too."""
    per_flux = duration([measured.interval]) * response.mean_photon_erg(index)
    harder = response.mean_photon_erg(index - (index_error or 0)) / response.mean_photon_erg(index)
    error = math.hypot(measured.error, measured.flux * math.log(harder))
    room = math.hypot(measured.upper_limit - measured.flux, measured.flux * (harder**_ONE_SIDED_95 - 1))
    return measured.flux * per_flux, error * per_flux, (measured.flux + room) * per_flux


def _from_trigger(measured: Measurement, view: View) -> tuple[float, float]:
    start, stop = (round(time - view.timeline.time, 6) + 0.0 for time in measured.interval)
    return start, stop


def add_counts(result: Result, background: Background, aperture: Aperture, window: int) -> None:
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


def add_quoted_position(
    result: Result, background: Background, view: View, rows: slice, towards: np.ndarray
) -> None:
    history = view.timeline.history[rows]
    weights = history.livetime * (view.row_shares[rows] + 1e-9) + 1e-30
    result.off_axis = float(np.average(separations(history.boresight, towards), weights=weights))
    result.near_radius, result.n_near, result.n_near_expected = count_near(background, towards, rows)


def add_status(
    result: Result, background: Background, detection: Detection | None, measured: Measurement
) -> None:
    """The gravest caution becomes the status, and each gives a note."""
    cautions = []
    if detection and not detection.mostly_in_view:
        note = "the excess may well come from just outside the field of view, where no flux can be measured"
        cautions.append((Status.OUT_OF_VIEW, note))
    if detection and not detection.flux:
        result.flux = result.flux_lo = result.flux_hi = result.flux_err = result.fluence = (
            result.fluence_err
        ) = None
    if detection and not background.prior.allows(detection.position.direction, detection.position.radius):
        note = "the trigger's error excludes the best position, so this is not its counterpart"
        cautions.insert(0, (Status.POSITION_EXCLUDED, note))
    if background.is_flagged:
        cautions.append((Status.FLAGGED_TIME, FLAGGED_NOTE))
    if not background.is_measured:
        note = (
            "too little data outside the windows: the sky is taken for flat, and no steady source ruled out"
        )
        cautions.append((Status.NO_BACKGROUND, note))
    notes = [note for _, note in cautions]
    if result.in_view_at_trigger is False and result.off_axis_at_trigger is None:  # a scan has no trigger
        notes.append("there are no live data at the time of the trigger")
    response = background.stretch.optics.response
    low, high = response.energy_edges[[0, -1]]
    if low > response.band[0] or high < response.band[1]:
        notes.append(f"only photons of {low:g} to {high:g} MeV were searched, so fluxes are extrapolated")
    if measured.is_steady:
        notes.append("the flux is taken for constant, since the interval holds times out of view")
    for start, _ in background.outbursts:
        notes.append(f"a burst at {start - background.timeline.time:+.0f} s was left out of the background")
    result.status, result.note = cautions[0][0] if cautions else Status.OK, "; ".join(notes) or None


def window_rows(
    view: View,
    aperture: Aperture,
    scores: Scores,
    first_passes: dict[int, Measurement],
    constant: dict[int, Measurement],
) -> list[WindowResult]:
    rows = [
        WindowResult(
            window_start=window.start,
            window_stop=window.stop,
            exposure=float(aperture.exposures[number]),
            n_on=int(aperture.n_on[number]),
            n_expected=aperture.expected(number),
        )
        for number, window in enumerate(view.timeline.windows)
    ]
    found, sigmas, index = scores.significance, scores.significance.sigma, view.photon_index
    photon_energy = view.optics.response.mean_photon_erg(index)
    for place, number in enumerate(scores.windows.tolist()):
        row, first, whole, entry = rows[number], first_passes[number], constant[number], place + 2
        row.detector, row.score = _detector(scores.by_network[place]), float(scores.scores[entry])
        row.p_value, row.sigma = float(found.p_value[entry]), float(sigmas[entry])
        row.sigma_is_lower_bound = bool(np.isnan(found.p_value_err[entry]))
        row.t_start, row.t_stop = _from_trigger(first, view)
        row.prior_covered, row.flux_ul, row.photon_index = first.prior_covered, first.upper_limit, index
        row.fluence_ul = first.upper_limit * duration([first.interval]) * photon_energy
        row.steady_flux, row.steady_flux_err = whole.flux, whole.error
        row.steady_flux_ul, row.steady_prior_covered = whole.upper_limit, whole.prior_covered
    return rows
