"""Both passes over one stretch of data, as it came or with its times redrawn."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from grbray.analysis.scan.candidate import Candidate, measure
from grbray.analysis.scan.lattice import Lattice
from grbray.analysis.scan.redraw import Redraws
from grbray.analysis.scan.score import Scored, disc_about, score_seed
from grbray.analysis.scan.seeds import find_seeds
from grbray.analysis.stretch import Stretch
from grbray.sky.intervals import Interval, inside, within
from grbray.sky.prior import SkyPrior
from grbray.sky.windows import LONGEST


@dataclass(frozen=True, eq=False)
class Scanner:
    stretch: Stretch
    core: list[Interval]  # an excess is this scanner's own if its middle lies here

    @cached_property
    def _lattice(self) -> Lattice:
        return Lattice(self.stretch)

    @cached_property
    def _redraws(self) -> Redraws:
        return Redraws(self.stretch, self._lattice.intensity)

    def candidates(self) -> list[Candidate]:
        """With those that only reach into the core, which a neighbour may place on this side of the edge."""
        found = self._scored(self.stretch, self._lattice.intensity, lambda *span: within(self.core, *span))
        return [measure(self.stretch, scored, prior, self._owns(*scored.interval)) for scored, prior in found]

    def chance_scores(self, rng: np.random.Generator) -> list[float]:
        """Those of one redraw."""
        found = self._scored(*self._redraws.draw(rng), self._may_own)
        return [scored.score for scored, _ in found if self._owns(*scored.interval)]

    def _owns(self, start: float, stop: float) -> bool:
        return bool(inside(self.core, np.array((start + stop) / 2)))

    def _may_own(self, start: float, stop: float) -> bool:
        return self._owns(start, stop) or stop - start > LONGEST

    def _scored(
        self, stretch: Stretch, intensity: np.ndarray, is_wanted: Callable[[float, float], object]
    ) -> Iterator[tuple[Scored, SkyPrior]]:
        seeds = find_seeds(stretch, self._lattice, intensity)
        for start, stop, direction in zip(
            seeds.start.tolist(), seeds.stop.tolist(), seeds.directions, strict=True
        ):
            if is_wanted(start, stop):
                prior = disc_about(direction, self._lattice.spacing)
                if scored := score_seed(stretch, start, stop, prior):
                    yield scored, prior
