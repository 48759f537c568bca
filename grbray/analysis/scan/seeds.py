"""The first pass: where and when the search's likelihood is worth its cost."""

import numpy as np

from grbray.analysis.optics import LEAST_AREA, SEARCHED_PSF
from grbray.analysis.scan.excess import SECONDS, SHORTEST, Excesses
from grbray.analysis.scan.lattice import Lattice
from grbray.analysis.stretch import Stretch
from grbray.sky.directions import cone_solid_angle, separations
from grbray.sky.time import DAY
from grbray.sky.windows import LONGEST
from grbray.stats.cusum import find_runs
from grbray.stats.footprints import footprints, transposed
from grbray.stats.psf import PsfTable, psf_table

SURE_SCORE = 26.0  # every seed above it is kept, so that flares cannot crowd each other out
SEEDS_A_DAY, FEWEST_SEEDS = 3, 12  # below it
_CHECKED = 5  # times as many get an exposure of their own
_LEAST_SCORE = 15.0  # for one day of the whole sky
_BRIGHTEST = 6.0  # photons in the shortest time, on axis
_USUAL_OFF_AXIS = 40.0  # degrees
_TILES_AT_ONCE = 32


def find_seeds(stretch: Stretch, lattice: Lattice, intensity: np.ndarray) -> Excesses:
    """`intensity` is that of the steady sky at each of the stretch's photons."""
    sweep = _Sweep(stretch, psf_table(stretch.optics.response, lattice.spacing), intensity)
    wanted = max(round(SEEDS_A_DAY * sweep.seconds / DAY), FEWEST_SEEDS)
    rough = sweep.excesses(lattice.tiles).leaders(stretch.optics, SURE_SCORE, _CHECKED * wanted)
    # Along the limb and the edge of the field, a position's exposure is far from its tile's.
    checked = sweep.excesses(list(np.unique(rough.directions, axis=0)[:, None]))
    return checked.leaders(stretch.optics, SURE_SCORE, wanted)


class _Sweep:
    def __init__(self, stretch: Stretch, psf: PsfTable, intensity: np.ndarray) -> None:
        events, (start, stop) = stretch.events, stretch.bins
        self._stretch, self._psf, self._intensity = stretch, psf, intensity
        self.seconds = max(float(stop[-1] - start[0]), SHORTEST)
        sky_share = stretch.cells.solid_angles.sum() / cone_solid_angle(180)
        self._least_score = _LEAST_SCORE + float(np.log(self.seconds / DAY * sky_share))
        self._psf_rows = psf.rows(stretch.channels, np.full(len(events), _USUAL_OFF_AXIS))
        self._gains = (stretch.optics.shares / stretch.channel_shares)[stretch.channels] / intensity
        self._reaches = psf.containment(SEARCHED_PSF)
        self._by_axis = np.ascontiguousarray(events.directions.T, np.float32)
        self._rows = np.maximum(np.searchsorted(start, events.time, side="right") - 1, 0)
        self._to_come = np.clip((stop[self._rows] - events.time) / (stop - start)[self._rows], 0, 1)
        self._bin_seconds = float(np.median(stop - start))
        self._peak_area = float(stretch.optics.area.off_axis[0].max())

    def excesses(self, tiles: list[np.ndarray]) -> Excesses:
        """The positions of a tile all take the exposure of its centre."""
        stretch, found = self._stretch, []
        history, law = stretch.history.weighted(stretch.rated_livetime), stretch.optics.source().law
        for first in range(0, len(tiles), _TILES_AT_ONCE):
            some = tiles[first : first + _TILES_AT_ONCE]
            centres = np.array([tile.mean(axis=0) for tile in some])
            centres /= np.linalg.norm(centres, axis=1, keepdims=True)
            exposures = law.values(centres, history)
            for tile, centre, by_bin, so_far in zip(
                some, centres, exposures.T, exposures.cumsum(axis=0).T, strict=True
            ):
                if so_far[-1] > 0 and len(photons := self._near(centre, separations(tile, centre).max())):
                    found.append(self._in_tile(tile, photons, self._clock(photons, by_bin, so_far)))
        return Excesses.joined(found)

    def _near(self, centre: np.ndarray, radius: float) -> np.ndarray:
        cosines = np.cos(np.radians(self._reaches + radius)).astype(np.float32)
        closeness = centre.astype(np.float32) @ self._by_axis
        near = np.flatnonzero(closeness > cosines.min())
        return near[closeness[near] > cosines[self._stretch.channels[near]]]

    def _clock(self, photons: np.ndarray, by_bin: np.ndarray, so_far: np.ndarray) -> np.ndarray:
        """The exposure up to each photon, and then the whole."""
        rows = self._rows[photons]
        steps = np.diff(so_far[rows] - self._to_come[photons] * by_bin[rows], prepend=0, append=so_far[-1])
        # Photons show that the tile was in view, whatever the middle of their bin says.
        seconds = np.minimum(np.diff(self._stretch.events.time[photons]), self._bin_seconds)
        steps[1:-1] = np.where(steps[1:-1] > 0, steps[1:-1], LEAST_AREA * self._peak_area * seconds)
        return np.cumsum(steps)

    def _in_tile(self, positions: np.ndarray, photons: np.ndarray, clock: np.ndarray) -> Excesses:
        events, mean_area = self._stretch.events[photons], clock[-1] / self.seconds
        longest = min(mean_area * LONGEST, clock[-1] / 2)
        faintest = self._psf.ladder(self._intensity[photons].mean() * longest)[0] / longest
        brightest = _BRIGHTEST / (self._peak_area * SHORTEST)
        prints = footprints(events.directions, self._psf_rows[photons], positions, self._psf, SEARCHED_PSF)
        runs = find_runs(
            transposed(prints, len(positions)),
            self._gains[photons],
            events.time,
            clock,
            (min(faintest, brightest / 2), brightest),
            mean_area,
            SECONDS,
            self._least_score,
        )
        first, last = events.time[runs.firsts], events.time[runs.lasts]
        # An excess lasts longer than from its first photon to its last.
        margin = np.maximum((last - first) / np.maximum(runs.counts, 2), SHORTEST - (last - first)) / 2
        return Excesses(first - margin, last + margin, positions[runs.positions], runs.counts, runs.scores)
