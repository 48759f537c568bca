"""For each position of a wide localisation: when it came into view, and its own limit in that pass."""

from dataclasses import dataclass

import numpy as np

from grbray.analysis.optics import MEASURED_PSF
from grbray.analysis.view import VALUES_AT_ONCE, View, good_rows
from grbray.analysis.window_photons import WindowPhotons
from grbray.stats.flux import flux_posterior
from grbray.stats.footprints import log_products
from grbray.stats.psf import psf_table

_MOST_AT_ONCE = 2000  # positions


@dataclass(frozen=True, eq=False)
class SkyLimits:
    """By position; NaN where it never came into view. Times are seconds from the trigger."""

    first_in_view: np.ndarray
    t_start: np.ndarray
    t_stop: np.ndarray
    flux_ul: np.ndarray
    fluence_ul: np.ndarray


def sky_limits(view: View, photons: WindowPhotons) -> SkyLimits:
    positions = view.prior.directions
    step = min(VALUES_AT_ONCE // len(view.timeline.cells) + 1, _MOST_AT_ONCE)
    parts = [
        _limits(view, photons, positions[first : first + step]) for first in range(0, len(positions), step)
    ]
    return SkyLimits(*np.hstack(parts))


def _limits(view: View, photons: WindowPhotons, positions: np.ndarray) -> np.ndarray:
    optics, timeline = view.optics, view.timeline
    start, stop = (edges - timeline.time for edges in timeline.bins)
    seen = optics.in_view(positions, timeline.instants)
    after = seen & (stop > 0)[:, None]
    seen = np.where(after.any(axis=0), after, seen)
    # Each position's first pass ends at its first row out of view, or at a break in the data.
    breaks = np.cumsum(~seen | timeline.after_gap[:, None], axis=0, dtype=np.int32)
    entered, columns = seen.argmax(axis=0), np.arange(len(positions))
    areas = optics.source(view.index).values(positions, timeline.instants)
    opens_in_view = entered == np.argmax(stop > 0)
    used = good_rows(areas * (seen & (breaks == breaks[entered, columns])), opens_in_view)
    first, last = used.argmax(axis=0), len(used) - 1 - used[::-1].argmax(axis=0)
    exposures = np.maximum((stop - start) @ (areas * used), 1e-30)
    yields = np.maximum(np.where(used, areas, areas.max()).min(axis=0) * (stop[last] - start[first]), 1e-30)

    prints = photons.footprints(positions, psf_table(optics.response, view.prior.spacing), MEASURED_PSF)
    counted = used[np.repeat(photons.rows, np.diff(prints.offsets)), prints.positions]
    prints = prints._replace(values=prints.values * counted)
    gains = photons.gains * view.spectral_gains(photons.channels)
    counts = flux_posterior(
        lambda counts: log_products(prints, gains, counts / exposures[:, None]) - MEASURED_PSF * counts,
        2 * np.bincount(prints.positions, counted, len(positions)) + 20,
    )
    flux = counts.upper_limit / yields
    fluence = flux * (stop[last] - start[first]) * optics.response.mean_photon_erg(view.photon_index)
    return np.where(used.any(axis=0), [start[entered], start[first], stop[last], flux, fluence], np.nan)
