"""What a search keeps of each window, so that many triggers can later be tested together."""

from dataclasses import dataclass

import numpy as np

from grbray.analysis.optics import SEARCHED_PSF
from grbray.analysis.pool import Pool
from grbray.analysis.view import View
from grbray.stats.time_null import Bursts

CONTRAST_STEP = 0.25  # in its logarithm


@dataclass(slots=True)
class Tally:
    """The pool's photons, in bins of their contrast for a unit flux from anywhere in the prior."""

    exposure: float  # cm² s, for the part of the PSF that the pool holds
    off_exposure: float  # the same, as the photons outside the window measure it
    bins: list[int]  # the contrast is exp(CONTRAST_STEP · bin)
    seen: list[int]  # in the window
    chances: list[float]  # of falling in the window, summed
    squares: list[float]  # their squares, summed


def tallies_of(bursts: Bursts, pool: Pool, view: View, windows: np.ndarray) -> dict[int, Tally]:
    """With the plain chances: over many triggers, the cautious ones would pass for a deficit."""
    cells, prints, members = pool.cells, bursts.footprints, view.timeline.members[windows]
    owners = np.repeat(np.arange(len(cells)), np.diff(prints.offsets))
    contrasts = np.bincount(owners, prints.values * view.prior.weights[prints.positions], len(cells))
    kept = contrasts > 0
    contrasts, cells = (contrasts * bursts.gains[0])[kept], cells[kept]
    bins, places = np.unique(np.round(np.log(contrasts) / CONTRAST_STEP).astype(int), return_inverse=True)
    tallies = {}
    for window, holds, chances in zip(windows.tolist(), members, members @ pool.chances[kept].T, strict=True):
        seen = np.append(holds, False)[cells]
        odds = chances / np.maximum(1 - chances, 0.01)
        tallies[window] = Tally(
            float(SEARCHED_PSF * view.exposures[window] @ view.prior.weights),
            float((contrasts * odds)[~seen].sum()),
            bins.tolist(),
            np.bincount(places[seen], minlength=len(bins)).tolist(),
            *(np.bincount(places, chances**power, len(bins)).tolist() for power in (1, 2)),
        )
    return tallies
