"""The background of one trigger: which times stand for it, and how it falls into the windows."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from grbray.analysis.optics import MEASURED_PSF
from grbray.analysis.stretch import Stretch
from grbray.analysis.timeline import Timeline
from grbray.sky.directions import separations
from grbray.sky.intervals import Interval, duration, inside, running_total, subtract, within
from grbray.sky.pointing import PointingHistory
from grbray.sky.prior import SkyPrior, spread_about
from grbray.stats.acceptance import angles
from grbray.stats.outbursts import find_outbursts
from grbray.stats.steady_sky import WIDEST_SCALE, SteadySky, trusted_ratio

_LEAST_EXPOSURE_RATIO = 0.5  # outside the windows over inside them
_ENOUGH_SECONDS, _ENOUGH_TIME_RATIO = 3000.0, 5.0  # either will do
_SURGE_SIGMA = 2.5


class Exposure(NamedTuple):
    """In cm² s."""

    on: np.ndarray  # by cell and direction
    off: np.ndarray  # by direction

    @property
    def total(self) -> np.ndarray:
        return self.on.sum(axis=0) + self.off


@dataclass(frozen=True, eq=False)
class Background:
    stretch: Stretch
    timeline: Timeline
    prior: SkyPrior

    def near(self, centre: np.ndarray, radius: float) -> np.ndarray:
        """The numbers of the stretch's events within `radius` degrees."""
        closeness = self.stretch.events.directions @ centre
        return np.flatnonzero(closeness >= np.cos(np.radians(radius)) - (radius >= 180))

    def beside(self, margins: np.ndarray) -> np.ndarray:
        """The numbers of the events within these degrees, by channel, of any of the prior's positions."""
        events = self.near(self.prior.centre, self.prior.radius() + margins.max())
        distances = self.prior.distances(self.stretch.events.directions[events], margins.max())
        return events[distances <= margins[self.stretch.channels[events]]]

    @cached_property
    def is_flagged(self) -> bool:
        return any(within(self.stretch.observation.flagged, *searched) for searched in self.timeline.searched)

    def _other_than(self, intervals: list[Interval]) -> list[Interval]:
        return subtract([(-np.inf, np.inf)], intervals)

    @cached_property
    def outbursts(self) -> list[Interval]:
        """Outside the windows. Left among the background, they would hide a burst at the same place."""
        stretch, radius = self.stretch, min(self.prior.radius(0.68) + self.stretch.optics.core, 180)
        unused = [*self.timeline.searched, *stretch.observation.flagged]
        time = stretch.events.time[self.near(self.prior.centre, radius)]
        history = stretch.history.weighted(self._live_outside(unused))
        directions = spread_about(self.prior.centre, radius, 8 + int(radius))
        exposure = stretch.accepted.values(directions, history).sum(axis=1) * stretch.rates
        return find_outbursts(
            time[inside(self._other_than(unused), time)], *running_total(stretch.bins, exposure)
        )

    def _live_outside(self, intervals: list[Interval]) -> np.ndarray:
        merged = self._other_than(self._other_than(intervals))
        live = self.stretch.history.livetime - self.stretch.live_within(merged)
        return np.where(live > 1e-6, live, 0)

    @cached_property
    def _unused(self) -> list[Interval]:
        return [*self.timeline.searched, *self.stretch.observation.flagged, *self.outbursts]

    @cached_property
    def off_history(self) -> PointingHistory:
        return self.stretch.history.weighted(self._live_outside(self._unused))

    @cached_property
    def off_seconds(self) -> float:
        """Of files, live or not."""
        return round(duration(subtract(self.stretch.observation.covered, self._unused)), 3)

    def is_off(self, events: np.ndarray) -> np.ndarray:
        return inside(self._other_than(self._unused), self.stretch.events.time[events])

    def is_used(self, events: np.ndarray) -> np.ndarray:
        """In a window, or among the background."""
        return self.is_off(events) | (self.cell_of(events) >= 0)

    def cell_of(self, events: np.ndarray) -> np.ndarray:
        return self.timeline.cell_of(self.stretch.events.time[events])

    @cached_property
    def on_events(self) -> np.ndarray:
        """The numbers of all events in the windows, from any direction."""
        ranges = np.searchsorted(self.stretch.events.time, self.timeline.searched)
        return np.concatenate([np.arange(*ends) for ends in ranges])

    @cached_property
    def surges(self) -> np.ndarray:
        """By cell, the factor by which the rest of the field of view was busier than the orbit explains."""
        stretch, timeline = self.stretch, self.timeline
        margin = stretch.optics.psf.containment(MEASURED_PSF).max()
        far = self.prior.distances(stretch.cells.directions, margin) > margin
        if not far.any():
            return np.ones(timeline.n_cells)
        exposures = stretch.accepted.sums(
            stretch.cells.directions[far], self._rated_history, None, timeline.cells, timeline.n_cells
        )
        events = self.on_events[far[stretch.event_cells[self.on_events]]]
        seen = np.bincount(self.cell_of(events), minlength=timeline.n_cells).astype(float)
        pairs = zip(seen, exposures @ stretch.cell_rates[far], strict=True)
        return np.array([max(trusted_ratio(*pair, _SURGE_SIGMA), 1) for pair in pairs])

    @cached_property
    def _rated_history(self) -> PointingHistory:
        history = self.timeline.history
        return history.weighted(history.livetime * self.stretch.acceptance.rate(history))

    def area(self, directions: np.ndarray, channels: np.ndarray | None = None) -> Exposure:
        """What a steady source's photons follow."""
        law, timeline, rows = self.stretch.optics.area, self.timeline, _law_rows(channels)
        on = law.sums(directions, timeline.history, rows, timeline.cells, timeline.n_cells)
        return Exposure(on, law.sums(directions, self.off_history, rows)[0])

    def acceptance(self, directions: np.ndarray, channels: np.ndarray | None = None) -> Exposure:
        """What the isotropic background follows."""
        law, timeline, rows = self.stretch.accepted, self.timeline, _law_rows(channels)
        on = (
            law.sums(directions, self._rated_history, rows, timeline.cells, timeline.n_cells)
            * self.surges[:, None]
        )
        off = self.off_history.weighted(self.off_history.livetime * self.stretch.rates)
        return Exposure(on, law.sums(directions, off, rows)[0])

    @cached_property
    def at_positions(self) -> Exposure:
        return self.acceptance(self.prior.directions)

    @cached_property
    def is_measured(self) -> bool:
        """Whether enough data lie outside the windows. If not, the sky is taken for flat."""
        on, off = self.at_positions.on.sum(axis=0), self.at_positions.off
        seconds = min(_ENOUGH_SECONDS, _ENOUGH_TIME_RATIO * self.timeline.history.livetime.sum())
        return bool(
            self.off_history.livetime.sum() >= seconds
            and self.prior.weights @ off >= _LEAST_EXPOSURE_RATIO * (self.prior.weights @ on)
        )

    def steady_sky(self, radius: float, with_windows: bool) -> SteadySky:
        """Within `radius` degrees of the trigger's position."""
        events = self.near(self.prior.centre, radius + WIDEST_SCALE)
        used = self.is_used(events) if with_windows else self.is_off(events)
        return SteadySky(self.stretch.events.directions[events[used]], self.stretch.level)

    def beneath(self, events: np.ndarray) -> np.ndarray:
        """The counts/cm²/s/sr at events in the windows, for each one's channel over its usual share.

        The sky comes from outside the windows, so that a burst is not subtracted from itself.
        """
        stretch, chosen = self.stretch, self.stretch.events[events]
        intensity = np.full(len(events), stretch.level)
        if self.is_measured and len(events):
            reach = float(separations(chosen.directions, self.prior.centre).max())
            exposures = self.acceptance(chosen.directions).off
            intensity = self.steady_sky(reach, False).intensity(chosen.directions, exposures, stretch.finest)
        arrivals, acceptance = stretch.rows_at(chosen.time), stretch.acceptance
        off_axis, earth = angles(chosen.directions, arrivals)
        factor = acceptance.off_axis(off_axis) * acceptance.limb(earth) * acceptance.rate(arrivals)
        intensity += stretch.level * (factor * self.surges[self.cell_of(events)] - 1)
        return intensity * (stretch.channel_shares / stretch.optics.shares)[stretch.channels[events]]


def _law_rows(channels: np.ndarray | None) -> np.ndarray | None:
    return None if channels is None else channels + 1
