"""Fluxes and their limits where no position is known, from the likelihood averaged over the prior."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from grbray.analysis.optics import MEASURED_PSF
from grbray.analysis.view import View
from grbray.analysis.window_photons import WindowPhotons
from grbray.sky.intervals import Interval
from grbray.stats.flux import flux_posterior
from grbray.stats.footprints import Footprints, log_mean_products

_LEAST_EXPOSURE = 0.25  # of the mean: a limit is not weakened for the sake of positions barely seen


class Case(NamedTuple):
    """A flux F gives F · `yields` photons at each position. Where the yield is 0, nothing is claimed."""

    rows: slice
    exposures: np.ndarray
    yields: np.ndarray
    is_steady: bool


@dataclass(frozen=True)
class Measurement:
    """The mean flux over an interval, in ph/cm²/s."""

    rows: slice
    interval: Interval
    is_steady: bool  # whether that flux is taken for constant
    prior_covered: float
    flux: float
    low: float
    high: float
    upper_limit: float

    @property
    def error(self) -> float:
        return (self.high - self.low) / 2


def measure_windows(
    view: View, photons: WindowPhotons, prints: Footprints, windows: list[int]
) -> tuple[dict[int, Measurement], dict[int, Measurement]]:
    """Each window's first pass, and the whole of it for a constant flux."""
    firsts = {window: view.first_interval(window) for window in windows}
    distinct = {(rows.start, rows.stop): rows for rows in firsts.values()}
    cases = [_steady(view, window) for window in windows]
    cases += [_any_light_curve(view, rows) for rows in distinct.values()]
    found = _measure(view, photons, prints, cases)
    by_rows = dict(zip(distinct, found[len(windows) :], strict=True))
    return (
        {window: by_rows[rows.start, rows.stop] for window, rows in firsts.items()},
        dict(zip(windows, found, strict=False)),
    )


def _any_light_curve(view: View, rows: slice) -> Case:
    """The burst may have come just when the area was least."""
    exposures, least = view.over(rows)
    start, stop = view.timeline.span(rows)
    return Case(rows, exposures, least * (stop - start), False)


def _steady(view: View, window: int) -> Case:
    exposures, weights = view.exposures[window], view.prior.weights
    covered = exposures >= _LEAST_EXPOSURE * (exposures @ weights) / view.shares[window]
    rows = view.timeline.rows_of(*view.timeline.cell_ranges[window])
    return Case(view.while_seen(rows), exposures, exposures * covered, True)


def _measure(view: View, photons: WindowPhotons, prints: Footprints, cases: list[Case]) -> list[Measurement]:
    yields = np.array([case.yields for case in cases])
    scales = yields / np.maximum([case.exposures for case in cases], 1e-30)
    weights = view.prior.weights * (yields > 0)
    covered = weights.sum(axis=1)
    during = np.array([photons.during(case.rows) for case in cases])
    gains = during * photons.gains * view.spectral_gains(photons.channels)

    def log_likelihood(fluxes: np.ndarray) -> np.ndarray:
        return log_mean_products(prints, gains, scales, MEASURED_PSF * yields, weights, fluxes)

    least = np.where(yields > 0, yields, np.inf).min(axis=1)
    flux = flux_posterior(log_likelihood, (2 * during.sum(axis=1) + 20) / least)
    values = np.column_stack(
        [np.minimum(covered, 1), flux.best, flux.low, flux.high, flux.upper_limit]
    ).tolist()
    return [
        Measurement(case.rows, view.timeline.span(case.rows), case.is_steady, *row)
        for case, row in zip(cases, values, strict=True)
    ]
