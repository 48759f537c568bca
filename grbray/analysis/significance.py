"""One score over a trigger's windows and positions, and its p-value under redrawn times."""

from dataclasses import dataclass

import numpy as np

from grbray.analysis.background import Background
from grbray.analysis.optics import SEARCHED_PSF
from grbray.analysis.pool import Pool, pool_of
from grbray.analysis.tally import Tally, tallies_of
from grbray.analysis.view import View
from grbray.maps.grid import GRID
from grbray.maps.photons import PhotonLists
from grbray.networks.model import BRIGHTEST_LOG_RATIO, Model
from grbray.sky.directions import Field, separations
from grbray.sky.exposure import AngularLaw
from grbray.sky.prior import SkyPrior
from grbray.stats.counting import p_value_of
from grbray.stats.footprints import footprints
from grbray.stats.psf import psf_table
from grbray.stats.sampler import MAX_SAMPLES, MAX_SIGMA, Draws, Significance, calibrate
from grbray.stats.templates import FLUX_LAW_POWER
from grbray.stats.time_null import Arrivals, Bursts, TimeNull

_NETWORK_ERROR_RADIUS = 1.0  # degrees, at 68%: the network was trained on bursts this close to the centre
_FLAT_RATIO = 1.5  # a sky that varies more within the PSF is not what the network was trained on
_TIE = 1e-4
_PHOTONS_AT_ONCE = 4_000_000
_CERTAIN = -np.log(p_value_of(MAX_SIGMA))
_EARLY_SECONDS = 64.0


@dataclass(frozen=True, eq=False)
class Scores:
    """Entry 0 is for all windows together, and entry 1 the same by the likelihood ratio; then each window."""

    windows: np.ndarray  # the numbers of those in view
    by_network: np.ndarray  # for each of them
    scores: np.ndarray
    significance: Significance
    tallies: dict[int, Tally]  # by window


def judge_observed(background: Background, view: View) -> tuple[np.ndarray, Pool, TimeNull, Draws[Arrivals]]:
    """The windows in view, the pool, its null, and the log likelihood ratios of the times as they came."""
    windows, pool = np.flatnonzero(view.shares > 0), pool_of(background)
    null = TimeNull(_bursts(background, view, pool, windows), pool.cautious_chances)
    seen = np.flatnonzero(pool.cells >= 0)
    observed = null.judge(
        Arrivals(np.array([0, len(seen)]), seen.astype(np.int32), pool.cells[seen].astype(np.int16))
    )
    return windows, pool, null, observed


def score_trigger(background: Background, view: View, model: Model | None) -> Scores:
    if not is_sharp(background.prior):
        model = None
    windows, pool, null, observed = judge_observed(background, view)
    network = NetworkTerms(background, view, pool, null.bursts, windows, model)
    if observed.scores.max() > BRIGHTEST_LOG_RATIO:
        network.usable[:] = False

    def detector(draws: Draws[Arrivals]) -> np.ndarray:
        terms = network.terms(draws)
        return np.column_stack([null.bursts.combined(terms), null.bursts.combined(draws.scores), terms])

    scores = detector(observed)[0]
    # Background reaches a likelihood ratio of L with a chance of at most 1/L.
    is_ratio = ~np.concatenate([[network.usable.any(), False], network.usable])
    certain = is_ratio & (scores > _CERTAIN)
    at_once = int(_PHOTONS_AT_ONCE / (pool.chances.sum() + 50)) + 1
    found = calibrate(null, detector, scores, _TIE, at_once, 0 if certain[0] else MAX_SAMPLES)
    bounded = certain | (is_ratio & np.isnan(found.p_value_err))
    bounds = np.minimum(found.p_value, np.exp(-np.clip(scores, 0, _CERTAIN)))
    significance = Significance(
        np.where(bounded, bounds, found.p_value), np.where(bounded, np.nan, found.p_value_err)
    )
    return Scores(windows, network.usable, scores, significance, tallies_of(null.bursts, pool, view, windows))


def _bursts(background: Background, view: View, pool: Pool, windows: np.ndarray) -> Bursts:
    stretch, prior, response = background.stretch, background.prior, background.stretch.optics.response
    psf = psf_table(response, prior.spacing)
    rows = psf.rows(pool.channels, _off_axis_in_windows(background, pool.directions))
    shares = np.array([response.shares(index) for index in response.indices]) / stretch.channel_shares
    exposures = view.exposures[windows]
    fluxes = (
        psf.ladder(pool.position_intensity * exposures) / np.where(exposures, exposures, np.inf)[..., None]
    )
    # Fainter bursts are more common, so a better exposed position is the likelier one.
    weights = prior.weights * np.where(exposures > 0, fluxes[..., 0], np.inf) ** FLUX_LAW_POWER
    return Bursts(
        footprints(pool.directions, rows, prior.directions, psf, SEARCHED_PSF),
        np.ascontiguousarray(shares[:, pool.channels] / pool.intensity),
        fluxes,
        first_cells=background.timeline.cell_ranges[windows, 0],
        stop_cells=background.timeline.cell_ranges[windows, 1],
        window_weights=view.shares[windows] / view.shares[windows].sum(),
        position_weights=weights / weights.sum(axis=1, keepdims=True),
    )


def _off_axis_in_windows(background: Background, directions: np.ndarray) -> np.ndarray:
    """The angle at which each direction is seen soonest. A photon's own angle would give its time away."""
    optics, timeline = background.stretch.optics, background.timeline
    if len(optics.response.psf_angles) == 1:
        return np.zeros(len(directions))
    delays = np.abs(timeline.history.time - timeline.time) + _EARLY_SECONDS
    history = timeline.history.weighted(timeline.history.livetime / delays**2)
    cuts = optics.selection.max_off_axis, optics.selection.min_earth_angle
    moment, total = (
        AngularLaw.of(*cuts, curve).sums(directions, history)[0] for curve in (np.positive, np.ones_like)
    )
    return moment / np.maximum(total, 1e-30)


def is_sharp(prior: SkyPrior) -> bool:
    return prior.radius(0.68) <= 1.05 * _NETWORK_ERROR_RADIUS


def is_flat(intensities: np.ndarray) -> bool:
    return bool(intensities.max() < _FLAT_RATIO * intensities.min())


def map_pixels(directions: np.ndarray, centre: np.ndarray) -> np.ndarray:
    """-1 beyond the map."""
    return GRID.pixel_of(directions @ Field.towards(centre).equatorial_axes.T)


class NetworkTerms:
    """The network's log likelihood ratio, for the windows whose maps are like those it was trained on."""

    def __init__(
        self,
        background: Background,
        view: View,
        pool: Pool,
        bursts: Bursts,
        windows: np.ndarray,
        model: Model | None,
    ) -> None:
        prior, self._bursts, self._model = background.prior, bursts, model
        self._densities = (view.exposures[windows] * pool.position_intensity) @ prior.weights
        self._exposures = view.exposures[windows] @ prior.weights
        self.usable = np.zeros(len(windows), bool)
        core = separations(pool.directions, prior.centre) < 2 * background.stretch.optics.core
        sky = np.append(pool.intensity[core], pool.position_intensity)
        if model and is_flat(sky):
            self.usable = np.array([model.covers(density) for density in self._densities])
            self._pixels = map_pixels(pool.directions, prior.centre)

    def terms(self, draws: Draws[Arrivals]) -> np.ndarray:
        terms, (offsets, photons, cells) = draws.scores.copy(), draws.samples
        for window in np.flatnonzero(self.usable):
            assert self._model is not None
            pixels = self._pixels[photons]
            kept = (cells >= self._bursts.first_cells[window]) & (cells < self._bursts.stop_cells[window])
            kept &= pixels >= 0
            maps = PhotonLists.from_sizes(np.diff(np.append(0, np.cumsum(kept))[offsets]), pixels[kept])
            exposure = self._exposures[window] * GRID.solid_angles
            terms[:, window] = self._model.network.score(maps, exposure, self._densities[window])
        return terms
