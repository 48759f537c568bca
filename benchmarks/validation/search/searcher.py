"""The search under test, as the validations call it, and random triggers to call it on."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from grbray.analysis.result import Result
from grbray.analysis.stretch import Stretch
from grbray.analysis.trigger import Outcome, Trigger, analyse_trigger
from grbray.instruments.observation import Observation
from grbray.networks.model import Model
from grbray.simulation.detection import scatter
from grbray.sky.directions import longitude_latitude
from grbray.sky.events import Events
from grbray.sky.prior import SkyPrior
from grbray.sky.windows import DEFAULT_WINDOWS, Window


@dataclass(eq=False)
class Searcher:
    observation: Observation
    model: Model | None  # with none, the likelihood ratio is the detector

    def __post_init__(self) -> None:
        self._stretch = Stretch(self.observation)

    def __call__(
        self,
        time: float,
        direction: np.ndarray,
        error: float = 0.1,
        events: Events | None = None,
        windows: Sequence[Window] = DEFAULT_WINDOWS,
    ) -> Result:
        """The result row. `events` replace those of the observation."""
        ra, dec = map(float, longitude_latitude(direction))
        prior = SkyPrior.circle(ra, dec, error, resolution=self.observation.response.resolution)
        return self.outcomes([Trigger(time, prior, tuple(windows))], events)[0].result

    def outcomes(self, triggers: Sequence[Trigger], events: Events | None = None) -> list[Outcome]:
        stretch = self._stretch if events is None else self._stretch.with_events(events)
        return [analyse_trigger(stretch, trigger, self.model) for trigger in triggers]


def random_trigger(
    observation: Observation, off_axis: float, rng: np.random.Generator
) -> tuple[float, np.ndarray]:
    """Any live time, and any direction within `off_axis` degrees of the boresight, occulted or not."""
    pointing = observation.pointing
    live = np.cumsum(pointing.livetime, dtype=float)
    row = np.searchsorted(live, rng.uniform(0, live[-1]))
    time = rng.uniform(pointing.start[row], pointing.stop[row], 1)
    offset = np.degrees(np.arccos(rng.uniform(np.cos(np.radians(off_axis)), 1, 1)))
    return float(time[0]), scatter(pointing.attitude(time)[0], offset, rng)[0]
