"""The first pass: where and when the search's likelihood is worth its cost."""

from collections.abc import Iterator

import numpy as np

from grbray.analysis.optics import LEAST_AREA, SEARCHED_PSF
from grbray.analysis.scan.excess import SECONDS, SHORTEST, Excesses
from grbray.analysis.scan.lattice import Lattice
from grbray.analysis.stretch import Stretch
from grbray.sky.directions import separations
from grbray.sky.time import DAY
from grbray.sky.windows import LONGEST
from grbray.stats.cusum import find_runs
from grbray.stats.footprints import footprints, transposed
from grbray.stats.psf import psf_table

SURE_SCORE = 26.0  # every seed above it is kept, so that flares cannot crowd each other out
SEEDS_A_DAY, FEWEST_SEEDS = 3, 12  # below it
_LEAST_SCORE = 15.0  # for one day of the whole sky
_FLUXES = 12
_BRIGHTEST = 6.0  # photons in the shortest time, on axis
_USUAL_OFF_AXIS = 40.0  # degrees
_TILES_AT_ONCE = 32


def find_seeds(stretch: Stretch, lattice: Lattice, intensity: np.ndarray) -> Excesses:
    """`intensity` is that of the steady sky at each of the stretch's photons."""
    optics, events, channels = stretch.optics, stretch.events, stretch.channels
    psf = psf_table(optics.response, lattice.spacing)
    psf_rows = psf.rows(channels, np.full(len(events), _USUAL_OFF_AXIS))
    gains = (optics.shares / stretch.channel_shares)[channels] / intensity
    reaches, peak = psf.containment(SEARCHED_PSF), float(optics.area.off_axis[0].max())
    (start, stop), found = stretch.bins, []
    rows = np.maximum(np.searchsorted(start, events.time, side="right") - 1, 0)
    to_come = np.clip((stop[rows] - events.time) / (stop - start)[rows], 0, 1)
    days = max(stop[-1] - start[0], SHORTEST) / DAY
    least_score = _LEAST_SCORE + np.log(days * stretch.cells.solid_angles.sum() / (4 * np.pi))
    width = float(np.median(stop - start))
    by_axis = np.ascontiguousarray(events.directions.T, np.float32)

    for positions, centre, exposures, whole in _clocks(stretch, lattice):
        cosines = np.cos(np.radians(reaches + separations(positions, centre).max())).astype(np.float32)
        closeness = centre.astype(np.float32) @ by_axis
        near = np.flatnonzero(closeness > cosines.min())
        near = near[closeness[near] > cosines[channels[near]]]
        if len(near) < 2 or not whole[-1] > 0:
            continue
        time = events.time[near]
        steps = np.diff(
            whole[rows[near]] - to_come[near] * exposures[rows[near]], prepend=0, append=whole[-1]
        )
        # Photons show that the tile was in view, whatever its clock says of their bin.
        least = LEAST_AREA * peak * np.minimum(np.diff(time), width)
        steps[1:-1] = np.where(steps[1:-1] > 0, steps[1:-1], least)
        mean_area = whole[-1] / (days * DAY)
        longest = min(mean_area * LONGEST, whole[-1] / 2)
        faintest = psf.ladder(np.median(intensity[near]) * longest)[1] / longest
        brightest = _BRIGHTEST / (peak * SHORTEST)
        prints = footprints(events.directions[near], psf_rows[near], positions, psf, SEARCHED_PSF)
        runs = find_runs(
            transposed(prints, len(positions)),
            gains[near],
            time,
            np.cumsum(steps),
            np.geomspace(min(faintest, brightest / 2), brightest, _FLUXES),
            mean_area,
            SECONDS,
            least_score,
        )
        first, last = time[runs.firsts], time[runs.lasts]
        # An excess lasts longer than from its first photon to its last.
        margin = np.maximum((last - first) / np.maximum(runs.counts, 2) / 2, (SHORTEST - (last - first)) / 2)
        found.append(
            Excesses(first - margin, last + margin, positions[runs.positions], runs.counts, runs.scores)
        )
    return Excesses.joined(found).leaders(optics, SURE_SCORE, max(round(SEEDS_A_DAY * days), FEWEST_SEEDS))


def _clocks(stretch: Stretch, lattice: Lattice) -> Iterator[tuple[np.ndarray, ...]]:
    """Each tile's positions and centre, its exposure in each bin, and its exposure up to each bin's end."""
    history, law = stretch.history.weighted(stretch.rated_livetime), stretch.optics.source().law
    for first in range(0, len(lattice.tiles), _TILES_AT_ONCE):
        tiles = lattice.tiles[first : first + _TILES_AT_ONCE]
        centres = np.array([tile.mean(axis=0) for tile in tiles])
        centres /= np.linalg.norm(centres, axis=1, keepdims=True)
        exposures = law.values(centres, history)
        yield from zip(tiles, centres, exposures.T, exposures.cumsum(axis=0).T, strict=True)
