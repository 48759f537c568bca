"""Changes to a steady sky that make false alarms common, each with its exact likelihood ratio.

Multiplying each place's mean m by 1 + r makes a data set exp(-Σ m r) Π (1 + r) times as likely, the product
being over its photons.
"""

from dataclasses import dataclass

import numpy as np

from benchmarks.validation.search.neighbourhood import Neighbourhood
from grbray.sky.directions import separations

_STRENGTHS = np.array([2.0, 3, 4, 5, 6])  # expected significances of the excesses
_GATHERED = np.array([1.5, 2.5, 4, 6, 9])  # photons expected in each disc, over the whole stretch
_LEFT = 0.15  # the share of them that stays outside the window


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

    def applied(self, places: np.ndarray, expected: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        position, flux = rng.choice(len(self.photons), p=self.shares), rng.choice(self.fluxes)
        means = expected[self.first :][: len(self.contrasts)] * self.contrasts[:, position] * flux
        return np.append(places, self.first + poisson_places(np.cumsum(means), rng))

    def log_ratios(self, places: np.ndarray) -> np.ndarray:
        """By strength."""
        rows = places[(self.first <= places) & (places < self.first + len(self.contrasts))] - self.first
        fluxes = self.fluxes[:, None].astype(np.float32)
        logs = np.log1p(fluxes * self.contrasts[rows, None]).sum(axis=0, dtype=float) - fluxes * self.photons
        peak = np.where(self.photons > 0, logs, -np.inf).max(axis=1)
        return peak + np.log(np.exp(np.minimum(logs - peak[:, None], 0)) @ self.shares)


def poisson_places(cumulative: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return np.searchsorted(cumulative, rng.uniform(0, cumulative[-1], rng.poisson(cumulative[-1])))


@dataclass(frozen=True, eq=False)
class Gathering:
    """For one window, into which most photons of a disc move. With few photons, that is the usual alarm."""

    discs: np.ndarray  # by place, the first of the growing discs that holds it
    during: np.ndarray  # whether each place is in the window
    on: np.ndarray  # photons expected in the window, by disc
    off: np.ndarray

    @classmethod
    def of(cls, near: Neighbourhood, start: float, stop: float) -> "Gathering":
        order = np.argsort(separations(near.places.directions, near.scene.direction))
        discs = np.empty(len(order), int)
        discs[order] = np.searchsorted(_GATHERED, np.cumsum(near.expected[order]))
        during = (start <= near.places.time) & (near.places.time < stop)
        return cls(discs, during, *(_by_disc(discs, near.expected * part) for part in (during, ~during)))

    @property
    def gains(self) -> np.ndarray:
        """The r of places in the window."""
        return (1 - _LEFT) * self.off / self.on

    def applied(self, places: np.ndarray, expected: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        disc = rng.integers(len(_GATHERED))
        stays = self.during[places] | (self.discs[places] > disc) | (rng.random(len(places)) < _LEFT)
        open_to = np.flatnonzero(self.during & (self.discs <= disc))
        added = open_to[poisson_places(np.cumsum(expected[open_to]) * self.gains[disc], rng)]
        return np.append(places[stays], added)

    def log_ratios(self, places: np.ndarray) -> np.ndarray:
        """By disc. Photons only move, so Σ m r is 0."""
        discs, during = self.discs[places], self.during[places]
        return _by_disc(discs, during) * np.log1p(self.gains) + _by_disc(discs, ~during) * np.log(_LEFT)


def _by_disc(discs: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return np.bincount(discs, weights, len(_GATHERED) + 1)[:-1].cumsum()
