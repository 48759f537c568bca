"""The same photons at other times, drawn from the search's null."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from grbray.analysis.stretch import Stretch, bins_within
from grbray.sky.pointing import PointingHistory
from grbray.stats.acceptance import angles

_ROW = 1.0  # seconds, over which the attitude is taken for constant
_TRIES_AT_ONCE = 100_000
_MOST_TRIES = 200_000  # a photon whose direction is in view more seldom than this keeps its time


@dataclass(frozen=True, eq=False)
class Redraws:
    """The isotropic background follows the acceptance and the orbit, and the rest of the sky the area."""

    stretch: Stretch
    intensity: np.ndarray  # of the steady sky, at each photon

    @cached_property
    def _rows(self) -> PointingHistory:
        pointing, good = self.stretch.pointing, self.stretch.pointing.good_times
        edges = [np.append(np.arange(start, stop, _ROW), stop) for start, stop in good]
        return pointing.sampled(*bins_within(pointing, np.concatenate(edges)))

    @cached_property
    def _rates(self) -> np.ndarray:
        return np.interp(self._rows.time, np.mean(self.stretch.bins, axis=0), self.stretch.rates)

    def draw(self, rng: np.random.Generator) -> tuple[Stretch, np.ndarray]:
        """Also the steady sky at the photons, in their new order."""
        stretch, pointing = self.stretch, self.stretch.pointing
        rows = self._draw_rows(rng, rng.random(len(stretch.events)) < stretch.level / self.intensity)
        live = pointing.live_until(self._rows.time[rows]) + rng.random(len(rows)) * self._rows.livetime[rows]
        time = np.where(rows < 0, stretch.events.time, pointing.time_at_live(live))
        order = np.argsort(time)
        return stretch.with_events(replace(stretch.events, time=time)[order]), self.intensity[order]

    def _draw_rows(self, rng: np.random.Generator, isotropic: np.ndarray) -> np.ndarray:
        """By rejection; -1 where none was found."""
        stretch, history, acceptance = self.stretch, self._rows, self.stretch.acceptance
        area, accepted, laws = stretch.optics.area, stretch.accepted, stretch.channels + 1
        peaks = history.livetime.max() * np.where(
            isotropic,
            accepted.off_axis.max(axis=1)[laws] * accepted.limb.max() * self._rates.max(),
            area.off_axis.max(axis=1)[laws],
        )
        found, waiting, tried = np.full(len(laws), -1), np.arange(len(laws)), 0
        while len(waiting) and tried < _MOST_TRIES:
            tries = min(_TRIES_AT_ONCE // len(waiting), 4 + tried) + 1
            photons = np.repeat(waiting, tries)
            rows = rng.integers(len(history.time), size=len(photons))
            off_axis, earth = angles(stretch.events.directions[photons], history[rows])
            seen = (off_axis < area.max_off_axis) & (earth > area.min_earth_angle)
            photons, rows, off_axis, earth = photons[seen], rows[seen], off_axis[seen], earth[seen]
            chances = history.livetime[rows] * np.where(
                isotropic[photons],
                accepted.off_axis_value(off_axis, laws[photons]) * acceptance.limb(earth) * self._rates[rows],
                area.off_axis_value(off_axis, laws[photons]),
            )
            kept = rng.random(len(rows)) * peaks[photons] < chances
            found[photons[kept]] = rows[kept]
            waiting, tried = waiting[found[waiting] < 0], tried + tries
        return found
