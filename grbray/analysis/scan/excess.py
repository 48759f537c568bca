"""An excess of photons in time and direction, and which of several are one and the same."""

from dataclasses import dataclass

import numpy as np

from grbray.analysis.optics import SEARCHED_PSF, Optics
from grbray.sky.directions import separations
from grbray.sky.windows import LONGEST

SHORTEST = 1.0  # seconds
SECONDS = SHORTEST, LONGEST
_SAME_PLACE = 1.3  # in radii of the PSF's core
_FADING = 1.0  # of its own length, for which an excess may go on after its best run
_NEARLY_AS_STRONG = 0.6
_DISTANCES = np.arange(60.0)  # degrees
_BORROWED = 0.3  # an excess with this share of another's photons is part of it


def overlap(starts: np.ndarray, stops: np.ndarray, start: float, stop: float) -> np.ndarray:
    """Whether each interval meets an excess, or the time in which that fades."""
    return (stops > start) & (starts < stop + _FADING * (stop - start))


@dataclass(frozen=True, eq=False)
class Excesses:
    start: np.ndarray  # AGILE seconds
    stop: np.ndarray
    directions: np.ndarray
    counts: np.ndarray  # photons above the background
    scores: np.ndarray

    def __len__(self) -> int:
        return len(self.start)

    def __getitem__(self, chosen: np.ndarray | slice) -> "Excesses":
        return Excesses(*(values[chosen] for values in vars(self).values()))

    @classmethod
    def joined(cls, parts: list["Excesses"]) -> "Excesses":
        none = cls(np.empty(0), np.empty(0), np.empty((0, 3)), np.empty(0), np.empty(0))
        columns = zip(*(vars(part).values() for part in [none, *parts]), strict=True)
        return cls(*map(np.concatenate, columns))

    def leaders(self, optics: Optics, sure_score: float, most_others: int) -> "Excesses":
        """The strongest of each group, strongest first: all that reach `sure_score`, and the next best."""
        left, found = self[np.argsort(-self.scores, kind="stable")], list[Excesses]()
        lent = _lent_shares(optics)
        while len(left) and most_others:
            found.append(left[np.arange(1)])
            most_others -= bool(left.scores[0] < sure_score)
            left = left[~left._part_of_first(optics.core, lent)]
        return Excesses.joined(found)

    def _part_of_first(self, core: float, lent_shares: np.ndarray) -> np.ndarray:
        distances = separations(self.directions, self.directions[0])
        shared = np.minimum(self.stop, self.stop[0]) - np.maximum(self.start, self.start[0])
        beside = distances < _SAME_PLACE * core
        # Fainter fluxes give longer runs, which reach to the end of an afterglow.
        same = beside & (shared > 0) & (self.scores >= _NEARLY_AS_STRONG * self.scores[0])
        same[0] = True
        during = overlap(self.start, self.stop, self.start[same].min(), self.stop[same].max())
        lent = self.counts[0] * np.interp(distances, _DISTANCES, lent_shares)
        return (beside & during) | (lent * shared / (self.stop[0] - self.start[0]) > _BORROWED * self.counts)


def _lent_shares(optics: Optics) -> np.ndarray:
    """At most this share of a source's photons counts at a position `_DISTANCES` away."""
    psf = optics.psf
    by_channel = zip(psf.containment(SEARCHED_PSF), psf.enclosed, strict=True)
    return 1 - optics.shares @ [np.interp(_DISTANCES - reach, psf.radii, held) for reach, held in by_channel]
