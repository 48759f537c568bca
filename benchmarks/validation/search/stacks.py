"""Stacks of triggers on fresh simulated skies, without bursts and with faint ones."""

from dataclasses import replace

import numpy as np
from scipy import optimize, stats
from scipy.special import softmax

from benchmarks.validation.search.alarms import PLANE, SIGMAS, uniformity
from benchmarks.validation.search.searcher import Searcher, random_trigger
from grbray.analysis.stack import stack_window
from grbray.analysis.tally import CONTRAST_STEP
from grbray.analysis.trigger import Trigger
from grbray.simulation.sky import Sky
from grbray.simulation.sources import Burst
from grbray.sky.directions import equatorial_to_galactic, longitude_latitude, separations
from grbray.sky.prior import SkyPrior
from grbray.sky.windows import Window

MEMBERS = 4
_ROUNDS_PER_SKY, _STACKS = 8, 600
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


def false_alarms(
    search: Searcher, sky: Sky, window: Window, on_plane: bool, n_triggers: int, size: int = 10, seed: int = 0
) -> dict:
    """True over stated rates, for stacks of `size` drawn from empty triggers.

    Triggers with an excess are drawn more often, and each stack is weighted by the inverse of that favour.
    """
    rng, tallies = np.random.default_rng(seed), []
    while len(tallies) < n_triggers:
        members = [one for _ in range(_ROUNDS_PER_SKY) for one in _members(search, window, on_plane, rng)]
        outcomes = search.outcomes(members, sky.events(search.observation, rng))
        tallies += [tally for outcome in outcomes for tally in outcome.tallies.values()]
    exposure = np.median([one.exposure for one in tallies])
    weights = [np.log1p(np.exp(CONTRAST_STEP * np.array(one.bins)) / exposure) for one in tallies]
    excess = np.array(
        [w @ np.subtract(one.seen, one.chances) for w, one in zip(weights, tallies, strict=True)]
    )
    found = {"triggers": len(tallies), "σ of all": stack_window(*window, tallies).sigma}
    for sigma in SIGMAS:
        tilt = optimize.brentq(
            lambda tilt, aim=sigma**2 / 2: (
                size * stats.entropy(softmax(tilt * excess), np.ones(len(excess))) - aim
            ),
            0,
            50,
        )
        chances = softmax(tilt * excess)
        picks = rng.choice(len(tallies), (_STACKS, size), p=chances)
        alarms = np.array([stack_window(*window, [tallies[k] for k in one]).sigma >= sigma for one in picks])
        ratios = alarms / (chances[picks] * len(tallies)).prod(axis=1) / stats.norm.sf(sigma)
        # The triggers' own mean is uncertain too, and moves every stack alike.
        error = np.hypot(stats.sem(ratios), ratios.mean() * sigma * np.sqrt(size / len(tallies)))
        found |= {f"{sigma}σ": ratios.mean(), f"{sigma}σ error": error}
    return found
