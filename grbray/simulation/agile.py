"""Simulated observations of AGILE in its spinning mode, in memory."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from grbray.errors import GrbrayError
from grbray.instruments.agile import paper
from grbray.instruments.agile.by_energy import response_by_energy
from grbray.instruments.agile.instrument import Agile
from grbray.instruments.agile.response import (
    ALBEDO_RADIUS,
    FIELD_OF_VIEW,
    Response,
    channel_response,
    load_response,
)
from grbray.instruments.observation import Observation, Selection
from grbray.simulation.background import Background
from grbray.simulation.sky import Sky
from grbray.simulation.sources import Burst, SteadySource
from grbray.simulation.spinning import spinning_pointing
from grbray.sky.events import Events
from grbray.sky.pointing import Pointing
from grbray.sky.time import DAY

MAX_OBSERVATION_DAYS = 32


def agile_sky(
    bursts: Sequence[Burst] = (),
    steady_sources: Sequence[SteadySource] = (),
    g_iso: float = paper.G_ISO,
    realistic: bool = True,
    dispersion: bool = True,
    response: Response | None = None,
) -> Sky:
    """Unless it is `realistic`, the background is flat and all photons share the band's PSF."""
    response = response or load_response()
    if realistic:
        return Sky(Background(g_iso), bursts, steady_sources, response_by_energy(response, dispersion))
    return Sky(Background.flat(g_iso), bursts, steady_sources, channel_response(response, dispersion))


def empty_observation(
    pointing: Pointing,
    covered: tuple[float, float],
    dispersion: bool = True,
    response: Response | None = None,
) -> Observation:
    return Observation(
        Agile.name,
        Events(np.empty(0), np.empty((0, 3)), np.empty(0), np.empty(0, np.uint8)),
        pointing,
        channel_response(response or load_response(), dispersion),
        Selection(FIELD_OF_VIEW, ALBEDO_RADIUS),
        [covered],
        by_energy=response_by_energy(response or load_response(), dispersion),
    )


def simulate_observation(
    start: float,
    stop: float,
    *,
    bursts: Sequence[Burst] = (),
    steady_sources: Sequence[SteadySource] = (),
    g_iso: float = paper.G_ISO,
    seed: int = 0,
    realistic: bool = True,
    dispersion: bool = True,
    response: Response | None = None,
) -> Observation:
    """What `Archive.observe` would give for an archive of `write_archive`, with other random photons."""
    if not (0 < stop - start <= MAX_OBSERVATION_DAYS * DAY and seed >= 0):
        raise GrbrayError(
            f"a simulated observation lasts up to {MAX_OBSERVATION_DAYS} days and needs a seed of 0 or more, "
            f"but this one runs from {start} to {stop} with the seed {seed}"
        )
    empty = empty_observation(spinning_pointing(start, stop), (start, stop), dispersion, response)
    sky = agile_sky(bursts, steady_sources, g_iso, realistic, dispersion, response)
    return replace(empty, events=sky.events(empty, np.random.default_rng(seed)))
