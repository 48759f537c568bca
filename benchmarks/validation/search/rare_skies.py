"""Whole data sets of a steady sky in which chance has made something like a burst, with their probabilities.

This shares no code with the sampler under test, and rests on another law: that one redraws the times of
given photons, and this one draws a Poisson process of known intensity. It draws from tilted skies, and
weights each data set by the inverse of its likelihood ratio.

Such draws are cheap and a search is not, so a large pool is drawn and only those are searched that may lie
near a threshold. Each stands for the others in inverse proportion to its chance of being picked.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import stats
from scipy.special import expit, logsumexp

from benchmarks.validation.search.neighbourhood import Neighbourhood, Sight
from benchmarks.validation.search.skies import Scene
from benchmarks.validation.search.tilts import Excess, Gathering, poisson_places
from grbray.sky.directions import Field, deproject
from grbray.sky.events import Events

_PLAIN_SHARE = 0.05
_PSF_SHARE = 0.97  # that the neighbourhood holds, for the outermost position
# How fast the chance of being picked falls below a threshold. Any value is unbiased; over 1, it ends.
_FALL = 1.6


@dataclass(frozen=True, eq=False)
class Pool:
    """In order of rising `scores`."""

    near: Neighbourhood
    draws: list[np.ndarray]  # the places that hold a photon
    probabilities: np.ndarray  # that each stands for, on the steady sky
    scores: np.ndarray  # they only guide the choice of which to search

    @classmethod
    def of(cls, scene: Scene, windows: Sequence[tuple[float, float]], size: int, seed: int = 0) -> "Pool":
        rng, spans = np.random.default_rng(seed), scene.time + np.array(windows)
        near, contrasts = _contrasts(scene, spans)
        excesses = [Excess.of(near, contrasts, *span) for span in spans]
        excesses = [excess for excess in excesses if excess.photons.any()]
        gatherings = [Gathering.of(near, *span) for span in spans]
        tilts = [*excesses, *(gathering for gathering in gatherings if gathering.on.all())]
        cumulative = np.cumsum(near.expected)
        draws = [poisson_places(cumulative, rng) for _ in range(size)]
        for number in np.flatnonzero(rng.random(size) > _PLAIN_SHARE):
            draws[number] = tilts[rng.integers(len(tilts))].applied(draws[number], near.expected, rng)
        log_ratios = np.array([[tilt.log_ratios(draw) for tilt in tilts] for draw in draws])
        raised = logsumexp(log_ratios, axis=(1, 2), b=(1 - _PLAIN_SHARE) / log_ratios[0].size)
        probabilities = np.exp(-np.logaddexp(raised, np.log(_PLAIN_SHARE))) / size
        scores = _rough_scores(near, contrasts, excesses, draws)
        order = np.argsort(scores)
        return cls(near, [draws[number] for number in order], probabilities[order], scores[order])

    def rates(
        self, p_value_of: Callable[[Events], float], levels: np.ndarray, searches: int, seed: int = 0
    ) -> tuple[np.ndarray, np.ndarray]:
        """How often the steady sky gives a p-value at or below each level, and the standard errors."""
        rng, tail = np.random.default_rng(seed), np.cumsum(self.probabilities[::-1])
        above = np.log(levels / tail[::-1, None])
        wanted = self.probabilities[:, None] * expit(2 * _FALL * above) ** 0.5
        chances = (wanted / wanted.sum(axis=0)).mean(axis=1)
        picks = np.searchsorted(np.cumsum(chances), (np.arange(searches) + rng.random(searches)) / searches)
        p_values = np.array([p_value_of(self.near.data_set(self.draws[pick], rng)) for pick in picks])
        terms = (self.probabilities / chances)[picks, None] / searches * (p_values[:, None] <= levels)
        # Neighbouring picks are from like strata, so their differences give the variance within one.
        of_picks = (np.diff(terms, axis=0) ** 2).sum(axis=0) / 2
        of_pool = self.probabilities[picks] @ terms
        return terms.sum(axis=0), np.sqrt(of_picks + of_pool)


def _rough_scores(
    near: Neighbourhood, contrasts: np.ndarray, excesses: list[Excess], draws: list[np.ndarray]
) -> np.ndarray:
    """Each window against the other hours, at one strength. It foretells a log p-value to about 1."""
    in_all = np.maximum(near.expected @ contrasts, 1e-30)
    fluxes = np.float32([excess.fluxes[1:3].mean() for excess in excesses])[:, None, None]
    diluted = fluxes * np.float32([excess.photons / in_all for excess in excesses])[:, None]
    firsts, stops = np.array([(one.first, one.first + len(one.contrasts)) for one in excesses]).T[..., None]
    shares, scores = np.array([excess.shares for excess in excesses]), []
    for places in draws:
        rows, during = contrasts[places], (firsts <= places) & (places < stops)
        some = during.any(axis=0)
        logs = (np.log1p(fluxes * rows[some]) * during[:, some, None]).sum(axis=1)
        scores.append(
            np.logaddexp.reduce(
                (logs - np.log1p(diluted * rows).sum(axis=1) + np.log(shares + 1e-30)).ravel()
            )
        )
    return np.array(scores)


def _contrasts(scene: Scene, edges: np.ndarray) -> tuple[Neighbourhood, np.ndarray]:
    """A burst of unit flux over the diffuse sky, by place and by position within the trigger's error."""
    observation, response = scene.observation, scene.observation.response
    width = np.hypot(scene.error / stats.rayleigh.ppf(0.68), response.resolution)
    count = int(np.clip(30 * width, 12, 200))
    offsets, turns = stats.rayleigh.ppf((np.arange(count) + 0.5) / count) * width, 2.4 * np.arange(count)
    local = deproject(offsets * np.cos(turns), offsets * np.sin(turns))
    positions = local @ Field.towards(scene.direction).equatorial_axes
    reach = response.psf_radii[np.argmax(response.enclosed.min(axis=(0, 1)) >= _PSF_SHARE)]
    near = Neighbourhood.of(scene, offsets[-1] + reach, edges)
    sight, blur = Sight(observation, near.places), 2.5 * width / np.sqrt(count)
    contrasts = np.empty((len(near.places), count), np.float32, order="F")
    for number, position in enumerate(positions):
        contrasts[:, number] = sight.source(position, blur) / near.diffuse
    return near, np.ascontiguousarray(contrasts)
