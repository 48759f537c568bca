"""All that shines on a simulated observation of any instrument."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from grbray.instruments.observation import Observation
from grbray.instruments.response import ChannelResponse
from grbray.simulation.background import Background
from grbray.simulation.bursts import burst_events, photons_to_draw
from grbray.simulation.detection import span_of
from grbray.simulation.sources import Burst, SteadySource
from grbray.sky.events import Events


@dataclass(frozen=True, eq=False)
class Sky:
    background: Background
    bursts: Sequence[Burst] = ()
    steady_sources: Sequence[SteadySource] = ()
    response: ChannelResponse | None = None  # to draw with, if finer than the observation's own

    def sources(self, start: float, stop: float) -> list[Burst]:
        """The bursts come last, so that adding one leaves the other photons as they were."""
        return [*(one.between(start, stop) for one in self.steady_sources if start < stop), *self.bursts]

    def seen_by(self, observation: Observation) -> Observation:
        return replace(observation, response=self.response or observation.response)

    def require_drawable(self, observation: Observation) -> None:
        self.background.require_drawable(self.seen_by(observation))
        for source in self.sources(*span_of(observation.pointing)):
            photons_to_draw(self.seen_by(observation), source)

    def events(self, observation: Observation, rng: np.random.Generator) -> Events:
        """New events, for the pointing and the cuts of `observation`."""
        observation = self.seen_by(observation)
        events = self.background.events(observation, rng)
        drawn = [burst_events(observation, one, rng) for one in self.sources(*span_of(observation.pointing))]
        return events + sum(drawn, events[:0])
