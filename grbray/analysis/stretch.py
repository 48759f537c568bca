"""What is learnt once from the hours of data that neighbouring triggers share."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from grbray.analysis.optics import optics_of
from grbray.instruments.observation import Observation
from grbray.sky.cells import WHOLE_SKY, SkyCells
from grbray.sky.events import Events
from grbray.sky.exposure import AngularLaw
from grbray.sky.intervals import Interval, duration, inside
from grbray.sky.pointing import Pointing, PointingHistory
from grbray.stats.acceptance import Acceptance, fit_acceptance
from grbray.stats.steady_sky import SteadySky, isotropic_level

_BINS, _SHORTEST_BIN, _LONGEST_BIN = 4000, 1.0, 20.0  # seconds
_FITTED_EVENTS = 6000
_LEAST_ISOTROPIC_SHARE = 0.3  # an event that is more likely a source's tells little of the acceptance
_PRIOR_EVENTS = 20  # the weight of the response's own spectrum against the measured one
_PRIOR_CELL_EVENTS = 5


def bins_within(pointing: Pointing, edges: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The starts and stops of the bins between `edges`, cut to the good times."""
    good = np.ravel(pointing.good_times)
    edges = np.union1d(edges, good[(good > edges.min()) & (good < edges.max())])
    kept = inside(pointing.good_times, (edges[1:] + edges[:-1]) / 2) & (np.diff(edges) > 1e-6)
    return edges[:-1][kept], edges[1:][kept]


class Stretch:
    def __init__(self, observation: Observation) -> None:
        self.observation = observation
        self.events, self.pointing = observation.events, observation.pointing
        self.optics = optics_of(observation.response, observation.selection)

    def with_events(self, events: Events) -> "Stretch":
        """The same pointing, with other photons."""
        other = Stretch(replace(self.observation, events=events))
        other.bins, other.history, other.cells = self.bins, self.history, self.cells
        other._cell_exposures = self._cell_exposures
        return other

    @cached_property
    def by_energy(self) -> "Stretch":
        """With a response that tells spectra apart."""
        finer = self.observation.by_energy
        return self if finer is None else Stretch(replace(self.observation, response=finer, by_energy=None))

    @cached_property
    def bins(self) -> tuple[np.ndarray, np.ndarray]:
        """Of uneven lengths, so that they cannot beat against the spin."""
        good = self.pointing.good_times
        step = np.clip(duration(good) / _BINS, _SHORTEST_BIN, _LONGEST_BIN)
        edges = np.arange(good[0][0] - step, good[-1][1] + 2 * step, step)
        return bins_within(self.pointing, edges + np.random.default_rng(0).uniform(0, step / 2, len(edges)))

    @cached_property
    def history(self) -> PointingHistory:
        return self.pointing.sampled(*self.bins)

    def live_within(self, intervals: list[Interval]) -> np.ndarray:
        """Each bin's live seconds that lie in `intervals`."""
        (start, stop), live = self.bins, np.zeros(len(self.bins[0]))
        for low, high in intervals:
            rows = slice(np.searchsorted(stop, low), np.searchsorted(start, high))
            ends = [self.pointing.live_until(np.clip(edge[rows], low, high)) for edge in (start, stop)]
            live[rows] += ends[1] - ends[0]
        return live

    def rows_at(self, time: np.ndarray) -> PointingHistory:
        """A row of one live second for each time."""
        return PointingHistory(time, np.ones(len(time)), *self.pointing.attitude(time))

    @cached_property
    def channels(self) -> np.ndarray:
        return self.optics.response.channel_of(self.events)

    @cached_property
    def channel_shares(self) -> np.ndarray:
        """The background's spectrum."""
        counts = np.bincount(self.channels, minlength=len(self.optics.shares))
        return (counts + _PRIOR_EVENTS * self.optics.shares) / (counts.sum() + _PRIOR_EVENTS)

    @cached_property
    def cells(self) -> SkyCells:
        return SkyCells(self.observation.selection.cone or WHOLE_SKY)

    @cached_property
    def event_cells(self) -> np.ndarray:
        return self.cells.cell_of(self.events.directions)

    @cached_property
    def _cell_counts(self) -> np.ndarray:
        return np.bincount(self.event_cells, minlength=len(self.cells.directions))

    @cached_property
    def _cell_exposures(self) -> np.ndarray:
        return self.optics.area.sums(self.cells.directions, self.history)[0] * self.cells.solid_angles

    @cached_property
    def level(self) -> float:
        """The isotropic background, in counts/cm²/s/sr."""
        return isotropic_level(self._cell_counts, self._cell_exposures)

    @cached_property
    def cell_rates(self) -> np.ndarray:
        """The events that each cell gives for one cm² s of acceptance."""
        exposures = self.accepted.sums(self.cells.directions, self.history.weighted(self.rated_livetime))[0]
        prior = _PRIOR_CELL_EVENTS / (self.level * self.cells.solid_angles)
        return (self._cell_counts + _PRIOR_CELL_EVENTS) / (exposures + prior)

    @cached_property
    def finest(self) -> float:
        """Degrees to which the steady sky is resolved."""
        return float(np.clip(self.optics.psf.containment(0.35).min(), 1, 2))

    @cached_property
    def acceptance(self) -> Acceptance:
        chosen = np.arange(0, len(self.events), len(self.events) // _FITTED_EVENTS + 1)
        events, sparse = self.events[chosen], self.history[::4]
        sparse = sparse.weighted(sparse.livetime * self.history.livetime.sum() / sparse.livetime.sum())
        exposures = self.optics.area.sums(events.directions, sparse)[0]
        sky = SteadySky(self.events.directions, self.level)
        shares = self.level / sky.intensity(events.directions, exposures, self.finest)
        kept = shares > _LEAST_ISOTROPIC_SHARE
        return fit_acceptance(
            events.directions[kept],
            self.channels[chosen[kept]] + 1,
            self.rows_at(events.time[kept]),
            shares[kept],
            self.history,
            self.optics.area,
            self.observation.selection,
        )

    @cached_property
    def accepted(self) -> AngularLaw:
        """What `Optics.area` is for sources, for the isotropic background."""
        return self.optics.recorded(self.acceptance.off_axis, self.acceptance.limb)

    @cached_property
    def rates(self) -> np.ndarray:
        """The isotropic background's factor along the orbit, by bin."""
        return self.acceptance.rate(self.history)

    @cached_property
    def rated_livetime(self) -> np.ndarray:
        return self.history.livetime * self.rates
