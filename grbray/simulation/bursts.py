"""A point source's photons, as an observation of any instrument would have recorded them."""

from dataclasses import replace

import numpy as np

from grbray.instruments.observation import Observation
from grbray.instruments.response import ChannelResponse
from grbray.simulation.detection import detect, largest_area, require_drawable, span_of
from grbray.simulation.sources import Burst
from grbray.sky.directions import unit_vectors
from grbray.sky.events import Events


def photons_to_draw(observation: Observation, burst: Burst) -> float:
    """How many are expected on the largest area. Too many are refused."""
    area = largest_area(observation.response, burst.index_for(observation.response))
    return require_drawable(burst.photon_fluence(*span_of(observation.pointing)) * area, burst)


def burst_events(observation: Observation, burst: Burst, rng: np.random.Generator) -> Events:
    shares = rng.random(rng.poisson(photons_to_draw(observation, burst)))
    time = burst.time_of_share(shares, *span_of(observation.pointing))
    directions = np.broadcast_to(unit_vectors(burst.ra, burst.dec), (len(time), 3))
    return detect(observation, time, directions, burst.index_for(observation.response), rng)


def add_burst(
    observation: Observation, burst: Burst, rng: np.random.Generator, response: ChannelResponse | None = None
) -> Observation:
    """The photons are drawn with `response`, which may be finer than the observation's own."""
    seen_by = observation if response is None else replace(observation, response=response)
    return replace(observation, events=observation.events + burst_events(seen_by, burst, rng))
