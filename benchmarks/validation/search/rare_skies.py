"""Whole data sets of a steady sky in which chance has made something like a burst, with their probabilities.

This shares no code with the sampler under test, and rests on another law: that one redraws the times of
given photons, and this one draws a Poisson process of known intensity. Raising each place's mean m by a
factor 1 + r makes a data set exp(-Σ m r) Π (1 + r) times as likely, the product being over its photons.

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
from grbray.sky.directions import Field, deproject
from grbray.sky.events import Events

_STRENGTHS = np.array([2.0, 3, 4, 5, 6])  # expected significances of the excesses
_PLAIN_SHARE = 0.05
_PSF_SHARE = 0.97  # that the neighbourhood holds, for the outermost position
# How fast the chance of being picked falls below a threshold. Any value is unbiased; over 1, it ends.
_FALL = 1.6


@dataclass(frozen=True, eq=False)
class Excess:
    """For one window. The excess of position k and strength j has r = contrasts[place, k] * fluxes[j]."""

    first: int  # of the places
    contrasts: np.ndarray
    photons: np.ndarray  # Σ m r at unit flux, by position
    fluxes: np.ndarray

    @classmethod
    def of(cls, near: Neighbourhood, contrasts: np.ndarray, start: float, stop: float) -> "Excess":
        first, last = np.searchsorted(near.places.time, [start, stop])
        contrasts, expected = contrasts[first:last], near.expected[first:last]
        photons = expected @ contrasts
        if not photons.any():
            return cls(first, contrasts, photons, np.zeros(len(_STRENGTHS)))
        typical = np.argmin(np.abs(photons - np.average(photons, weights=photons)))
        fluxes = np.geomspace(0.05, 500, 30) / photons[typical]
        raised = fluxes[:, None] * contrasts[:, typical]
        sigmas = np.sqrt(2 * ((1 + raised) * np.log1p(raised) - raised) @ expected)
        return cls(first, contrasts, photons, np.exp(np.interp(_STRENGTHS, sigmas, np.log(fluxes))))

    @property
    def shares(self) -> np.ndarray:
        return self.photons / self.photons.sum()

    def draw(self, expected: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        position, flux = rng.choice(len(self.photons), p=self.shares), rng.choice(self.fluxes)
        means = expected[self.first :][: len(self.contrasts)] * self.contrasts[:, position] * flux
        return self.first + _poisson_places(np.cumsum(means), rng)

    def log_ratios(self, places: np.ndarray) -> np.ndarray:
        """By strength."""
        rows = places[(self.first <= places) & (places < self.first + len(self.contrasts))] - self.first
        fluxes = self.fluxes[:, None].astype(np.float32)
        logs = np.log1p(fluxes * self.contrasts[rows, None]).sum(axis=0, dtype=float) - fluxes * self.photons
        peak = np.where(self.photons > 0, logs, -np.inf).max(axis=1)
        return peak + np.log(np.exp(np.minimum(logs - peak[:, None], 0)) @ self.shares)


def _poisson_places(cumulative: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return np.searchsorted(cumulative, rng.uniform(0, cumulative[-1], rng.poisson(cumulative[-1])))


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
        cumulative = np.cumsum(near.expected)
        draws = [_poisson_places(cumulative, rng) for _ in range(size)]
        for number in np.flatnonzero(rng.random(size) > _PLAIN_SHARE):
            extra = excesses[rng.integers(len(excesses))].draw(near.expected, rng)
            draws[number] = np.append(draws[number], extra)
        log_ratios = np.array([[excess.log_ratios(draw) for excess in excesses] for draw in draws])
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
