"""Simulated observations of Fermi-LAT in its sky survey, in memory."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from grbray.errors import GrbrayError
from grbray.instruments.lat.cuts import Cuts
from grbray.instruments.lat.instrument import Lat, selection_of
from grbray.instruments.lat.response import channel_response
from grbray.instruments.observation import Observation
from grbray.simulation import detection
from grbray.simulation.background import Background
from grbray.simulation.lat_survey import survey_pointing
from grbray.simulation.sky import Sky
from grbray.simulation.sources import Burst, SteadySource
from grbray.sky.directions import Cone
from grbray.sky.events import Events
from grbray.sky.exposure import AngularLaw
from grbray.sky.pointing import Pointing
from grbray.sky.time import DAY

MAX_DAYS = 8
SOURCE_CLASS = Cuts(classes=("SOURCE",))
# The limb needs no law: its photons are drawn where they come from, and the PSF carries some past the cut.
BACKGROUND = Background(
    2.8, ridge=8.0, off_axis=((0, 1.0), (45, 1.0), (75, 1.5)), limb=((0, 1.0),), orbit=0.1
)
LIMB_FLUX, LIMB_INDEX = 1e-3, 2.4  # ph/cm²/s, of the whole ring
LIMB_RADIUS = 67.0  # degrees from the Earth's centre


def empty_observation(
    pointing: Pointing, covered: tuple[float, float], cone: Cone | None = None
) -> Observation:
    nothing = Events(np.empty(0), np.empty((0, 3)), np.empty(0), np.empty(0, np.uint8))
    selection = selection_of(replace(SOURCE_CLASS, cone=cone))
    return Observation(Lat.name, nothing, pointing, channel_response(SOURCE_CLASS), selection, [covered])


def lat_exposure(directions: np.ndarray, time: float, seconds: float) -> np.ndarray:
    """In cm² s, of the simulated survey."""
    pointing, response = survey_pointing(time, time + seconds), channel_response(SOURCE_CLASS)
    cuts = selection_of(SOURCE_CLASS)
    law = AngularLaw.of(
        cuts.max_off_axis,
        cuts.min_earth_angle,
        lambda angle: response.area_at(response.indices[0], angle).sum(axis=0),
    )
    if not len(pointing.start):
        return np.zeros(len(directions))
    return law.sums(directions, pointing.sampled(pointing.start, pointing.stop))[0]


def limb_events(observation: Observation, rng: np.random.Generator) -> Events:
    start, stop = detection.span_of(observation.pointing)
    count = rng.poisson(LIMB_FLUX * detection.largest_area(observation.response, LIMB_INDEX) * (stop - start))
    time = np.sort(rng.uniform(start, stop, count))
    directions = detection.scatter(observation.pointing.attitude(time)[1], np.full(count, LIMB_RADIUS), rng)
    return detection.detect(observation, time, directions, LIMB_INDEX, rng)


def lat_events(observation: Observation, sky: Sky, rng: np.random.Generator) -> Events:
    limb = limb_events(observation, rng)
    return sky.events(observation, rng) + limb


def simulate_observation(
    start: float,
    stop: float,
    *,
    bursts: Sequence[Burst] = (),
    steady_sources: Sequence[SteadySource] = (),
    background: Background = BACKGROUND,
    cone: Cone | None = None,
    seed: int = 0,
) -> Observation:
    """Of the SOURCE class, between two AGILE times. With a `cone`, as from the query service."""
    if not (0 < stop - start <= MAX_DAYS * DAY and seed >= 0):
        raise GrbrayError(
            f"a simulated LAT observation lasts up to {MAX_DAYS} days and needs a seed of 0 or more, "
            f"but this one runs from {start} to {stop} with the seed {seed}"
        )
    empty = empty_observation(survey_pointing(start, stop), (start, stop), cone)
    sky = Sky(background, bursts, steady_sources)
    return replace(empty, events=lat_events(empty, sky, np.random.default_rng(seed)))
