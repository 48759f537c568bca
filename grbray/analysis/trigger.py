"""From the data around one trigger to its result."""

import math
from dataclasses import dataclass, field, replace

from grbray.analysis import limits, row
from grbray.analysis.aperture import count_aperture
from grbray.analysis.background import Background
from grbray.analysis.burst import LONGEST_PASS, Detection, characterise
from grbray.analysis.optics import MEASURED_PSF, optics_of
from grbray.analysis.paper_score import paper_score
from grbray.analysis.result import Result, Status, WindowResult
from grbray.analysis.significance import score_trigger
from grbray.analysis.stretch import Stretch
from grbray.analysis.tally import Tally
from grbray.analysis.timeline import Timeline
from grbray.analysis.view import View
from grbray.analysis.window_photons import WindowPhotons
from grbray.instruments.response import ChannelResponse
from grbray.networks.model import Model
from grbray.sky.prior import SkyPrior
from grbray.sky.windows import DEFAULT_WINDOWS, PAPER_WINDOW, Window
from grbray.stats.counting import DETECTION_SIGMA
from grbray.stats.psf import psf_table
from grbray.stats.threads import on_one_thread


@dataclass(frozen=True, eq=False)
class Trigger:
    time: float  # AGILE seconds
    prior: SkyPrior
    windows: tuple[Window, ...] = DEFAULT_WINDOWS


@dataclass(frozen=True, eq=False)
class Options:
    min_exposure: float = 0.0  # cm² s within 10°, in the best exposed window
    index: float | None = None  # of the spectrum for which fluxes and limits are given
    undispersed: ChannelResponse | None = None  # to give `exposure` and `g_iso` without energy dispersion
    paper_window: int | None = None  # the number of the one whose map is scored for the paper's Table 1


@dataclass(frozen=True, eq=False)
class Outcome:
    result: Result
    windows: list[WindowResult] = field(default_factory=list)
    view: View | None = None
    photons: WindowPhotons | None = None
    detection: Detection | None = None
    tallies: dict[int, Tally] = field(default_factory=dict)
    paper_score: float | None = None


@on_one_thread
def analyse_trigger(
    stretch: Stretch, trigger: Trigger, model: Model | None, options: Options | None = None
) -> Outcome:
    """With no model, the likelihood ratio is the detector."""
    observation, prior, options = stretch.observation, trigger.prior, options or Options()
    timeline = Timeline(stretch.pointing, trigger.time, trigger.windows)
    background, view = Background(stretch, timeline, prior), View(stretch.optics, timeline, prior)
    result = Result(status=Status.NO_EXPOSURE, instrument=observation.instrument, exposure=0.0)
    row.add_view_at_trigger(result, background)
    if not len(timeline.bins[0]) or not view.shares.any():
        row.add_window(result, background, _nearest_to_paper(trigger.windows)[0])
        row.add_why_unseen(result, background)
        if len(timeline.bins[0]):
            row.add_unseen_excess(result, view, count_aperture(background, stretch.optics))
        return Outcome(result)

    aperture = count_aperture(
        background, optics_of(options.undispersed or observation.response, observation.selection)
    )
    result.dispersion, window = options.undispersed is None, _quoted_window(view)
    row.add_passes(result, view)
    if aperture.exposures.max() < options.min_exposure:
        result.status, result.exposure = Status.LOW_EXPOSURE, float(aperture.exposures[window])
        row.add_window(result, background, window)
        return Outcome(result)

    scores = score_trigger(background, view, model)
    row.add_significance(result, scores)
    measured, searched = background, view
    if options.index is not None:
        measured = Background(stretch.by_energy, timeline, prior)
        view = View(measured.stretch.optics, timeline, prior, options.index)
    photons = WindowPhotons.beside_prior(measured)
    prints = photons.footprints(
        prior.directions, psf_table(view.optics.response, prior.spacing), MEASURED_PSF
    )
    detection = None
    if scores.significance.sigma[0] >= DETECTION_SIGMA:
        detection = characterise(measured, view, photons, prints)
        row.add_detection(result, background, detection)
    burst = detection.flux if detection else None
    if burst:
        view, photons = replace(view, index=burst.index), replace(photons, gains=photons.gains / burst.level)
    first_passes, constant = limits.measure_windows(view, photons, prints, scores.windows.tolist())

    if detection and burst:
        window, measurement, towards = detection.window, burst.measurement, detection.position.direction
    else:
        measurement = (constant if trigger.windows[window].length > LONGEST_PASS else first_passes)[window]
        towards = prior.centre
    row.add_flux(result, view, measurement, burst.index_error if burst else None)
    row.add_window(result, background, window)
    row.add_counts(result, background, aperture, window)
    row.add_quoted_position(result, background, view, measurement.rows, towards)
    row.add_status(result, background, detection, measurement)
    if not detection:
        row.add_unseen_excess(result, view, aperture)
    for_table = None
    if model and options.paper_window is not None:
        for_table = paper_score(background, searched, scores, options.paper_window, model)
    return Outcome(
        result,
        row.window_rows(view, aperture, scores, first_passes, constant),
        view,
        photons,
        detection,
        scores.tallies,
        for_table,
    )


def _nearest_to_paper(windows: tuple[Window, ...]) -> list[int]:
    """Their numbers: first those after the trigger, and of these the nearest to 200 s long."""
    return sorted(
        range(len(windows)),
        key=lambda one: (windows[one].start < 0, abs(math.log(windows[one].length / PAPER_WINDOW.length))),
    )


def _quoted_window(view: View) -> int:
    """The window whose limit a row quotes. One that ends as a pass begins gives way to a longer one."""
    windows = view.timeline.windows
    first, *others = (one for one in _nearest_to_paper(windows) if view.shares[one] >= view.shares.max() / 2)
    for one in others:
        if windows[one].start == windows[first].start and windows[one].stop > windows[first].stop:
            least, better = (view.row_areas[view.first_interval(window)].min() for window in (first, one))
            return one if least < better / 2 else first
    return first
