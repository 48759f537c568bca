"""Stacks of triggers on fresh simulated skies, without bursts and with faint ones."""

from dataclasses import replace

import numpy as np

from benchmarks.validation.search.alarms import PLANE, uniformity
from benchmarks.validation.search.searcher import Searcher, random_trigger
from grbray.analysis.stack import stack_window
from grbray.analysis.trigger import Trigger
from grbray.simulation.sky import Sky
from grbray.simulation.sources import Burst
from grbray.sky.directions import equatorial_to_galactic, longitude_latitude, separations
from grbray.sky.prior import SkyPrior
from grbray.sky.windows import Window

MEMBERS = 4
_APART = 25.0  # degrees, so that members share no photon


def _members(search: Searcher, window: Window, on_plane: bool, rng: np.random.Generator) -> list[Trigger]:
    observation = search.observation
    members: list[Trigger] = []
    while len(members) < MEMBERS:
        time, direction = random_trigger(observation, observation.selection.max_off_axis, rng)
        latitude = abs(longitude_latitude(equatorial_to_galactic() @ direction)[1])
        fits = latitude < PLANE / 3 if on_plane else latitude > PLANE
        if fits and all(separations(one.prior.centre, direction) > _APART for one in members):
            members.append(Trigger(time, SkyPrior.point(direction), (window,)))
    return members


def stacked(
    search: Searcher, sky: Sky, window: Window, on_plane: bool, flux: float, n: int, seed: int = 0
) -> dict:
    """`n` stacks whose members each shine with `flux` throughout the window, and then all of them as one."""
    rng, stacks = np.random.default_rng(seed), []
    while len(stacks) < n:
        members = _members(search, window, on_plane, rng)
        bursts = [
            Burst(one.time + window.start, *longitude_latitude(one.prior.centre), flux, window.length)
            for one in members
        ]
        outcomes = search.outcomes(members, replace(sky, bursts=bursts).events(search.observation, rng))
        if tallies := [tally for outcome in outcomes for tally in outcome.tallies.values()]:
            stacks.append(tallies)
    rows = [stack_window(*window, tallies) for tallies in stacks]
    whole = stack_window(*window, [tally for tallies in stacks for tally in tallies])
    if not flux:
        return {"stacks": n, **uniformity(np.array([row.p_value for row in rows])), "σ of all": whole.sigma}
    return {
        "stacks": n,
        "95% limit": np.mean([row.flux_ul >= flux for row in rows]),
        "flux/true of all": whole.flux / flux,
        "error": whole.flux_err / flux,
    }
