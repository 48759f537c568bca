"""The null of one map, whose total count has a known law or is fixed at what was seen."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from grbray.maps.photons import PhotonLists, scatter_photons
from grbray.stats.map_likelihood import LikelihoodRatio, average_over_ladder
from grbray.stats.sampler import LADDER_SIGMAS, MAX_SAMPLES, Draws, Sampler, Tail
from grbray.stats.totals import TotalLaw

_PLAIN_SHARE = 0.1  # of maps without a burst: no weight can exceed its inverse
_PHOTONS_AT_ONCE = 2_000_000
_PHOTON_BUDGET = 40_000_000


@dataclass(frozen=True, eq=False)
class MapNull:
    likelihood: LikelihoodRatio
    law: TotalLaw

    def draw(self, rng: np.random.Generator, rungs: np.ndarray) -> Draws[list[PhotonLists]]:
        ladder = self.likelihood.ladder(self.law.mean)
        n_chunks = int(len(rungs) * self.law.mean / _PHOTONS_AT_ONCE) + 1
        chunks = [self._maps(rng, part) for part in np.array_split(np.append(ladder, 0)[rungs], n_chunks)]
        log_ratios = np.concatenate([self.likelihood.log_ratios(chunk, self.law) for chunk in chunks])
        return Draws(chunks, log_ratios, average_over_ladder(log_ratios, ladder))

    def _maps(self, rng: np.random.Generator, contrasts: np.ndarray) -> PhotonLists:
        templates = self.likelihood.templates
        totals = self.law.draw(rng, contrasts)
        from_burst = rng.binomial(totals, contrasts / (1 + contrasts))
        positions = rng.choice(len(templates.weights), len(totals), p=templates.weights)
        pixels = templates.draw_pixels(rng, np.repeat(positions, from_burst))
        bursts = PhotonLists.from_sizes(from_burst, pixels)
        return scatter_photons(rng, totals - from_burst, templates.exposure) + bursts


@dataclass(frozen=True, eq=False)
class WeightedSample:
    """Maps that, with their weights, stand for the background."""

    chunks: list[PhotonLists]
    weights: np.ndarray
    likelihood_scores: np.ndarray

    def tail(self, detector: Callable[[PhotonLists], np.ndarray] | None = None) -> Tail:
        """For `detector`, or with none for the likelihood ratio."""
        if detector is None:
            return Tail(self.likelihood_scores, self.weights)
        return Tail(np.concatenate([detector(chunk) for chunk in self.chunks]), self.weights)


def sample_background(
    likelihood: LikelihoodRatio, law: TotalLaw, n_maps: int = MAX_SAMPLES, seed: int = 0
) -> WeightedSample:
    """Even over the ladder, since one sample serves a whole stack of maps."""
    n_maps, n_rungs = min(n_maps, max(int(_PHOTON_BUDGET / law.mean), 4000)), len(LADDER_SIGMAS)
    per_rung = int(n_maps * (1 - _PLAIN_SHARE) / n_rungs)
    sampler = Sampler(MapNull(likelihood, law), seed)
    draws = sampler.draw(np.array([n_maps - per_rung * n_rungs, *[per_rung] * n_rungs]))
    return WeightedSample(draws.samples, sampler.weights, draws.scores)
