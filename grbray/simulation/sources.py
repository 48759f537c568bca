"""Point sources to simulate. A flux counts the photons whose true energy is in the instrument's band."""

import math
from dataclasses import dataclass

import numpy as np

from grbray.errors import GrbrayError
from grbray.instruments.response import ChannelResponse, power_law_integral
from grbray.maps.conditions import WINDOW_SECONDS

MAX_INDEX = MAX_DECAY = 10.0


def power_law_quantile(
    low: np.ndarray | float, high: np.ndarray | float, power: float, shares: np.ndarray
) -> np.ndarray:
    """Where the integral of x to the `power` reaches these shares of that from `low` to `high`."""
    if power == -1:
        return low * (high / low) ** shares
    return ((1 - shares) * low ** (power + 1) + shares * high ** (power + 1)) ** (1 / (power + 1))


@dataclass(frozen=True)
class Burst:
    """For `duration` seconds, its flux t seconds after `time` is flux * (1 + t / decay_seconds) ** -decay."""

    time: float  # AGILE seconds
    ra: float
    dec: float
    flux: float  # ph/cm²/s at its start
    duration: float = WINDOW_SECONDS
    index: float | None = None  # photons go as energy ** -index; None is the index that fluxes are quoted for
    decay: float = 0.0
    decay_seconds: float = 5.0

    def __post_init__(self) -> None:
        if not (math.isfinite(self.time + self.ra) and abs(self.dec) <= 90 and self.duration > 0):
            raise GrbrayError(f"{self} has no valid time, position or duration")
        if not 0 <= self.flux < math.inf:
            raise GrbrayError(f"{self} must have a finite flux of 0 or more photons per cm² and second")
        if self.index is not None and not 0 <= self.index <= MAX_INDEX:
            raise GrbrayError(f"{self} must have an index from 0 to {MAX_INDEX:g}: write E^-2 as 2")
        if not (0 <= self.decay <= MAX_DECAY and 0 < self.decay_seconds < math.inf):
            raise GrbrayError(f"{self} must have a decay from 0 to {MAX_DECAY:g}, and positive decay_seconds")

    def index_for(self, response: ChannelResponse) -> float:
        return response.indices[0] if self.index is None else self.index

    def photon_fluence(self, start: float = -math.inf, stop: float = math.inf) -> float:
        """Photons per cm² between two AGILE times."""
        return float(
            self.flux * self.decay_seconds * power_law_integral(*self._ages(start, stop), -self.decay)
        )

    def fluence(self, start: float, stop: float, response: ChannelResponse) -> float:
        """erg/cm² between two AGILE times, in the band of `response`."""
        return self.photon_fluence(start, stop) * response.mean_photon_erg(self.index_for(response))

    def time_of_share(self, shares: np.ndarray, start: float, stop: float) -> np.ndarray:
        """The times by which these shares of its photons between `start` and `stop` have come."""
        ages = power_law_quantile(*self._ages(start, stop), -self.decay, shares)
        return self.time + (ages - 1) * self.decay_seconds

    def _ages(self, start: float, stop: float) -> tuple[float, float]:
        """1 + t / decay_seconds, at the ends of the part of an interval in which it shines."""
        first = min(max(start - self.time, 0), self.duration)
        last = min(max(stop - self.time, first), self.duration)
        return 1 + first / self.decay_seconds, 1 + last / self.decay_seconds


@dataclass(frozen=True)
class SteadySource:
    ra: float
    dec: float
    flux: float  # ph/cm²/s
    index: float | None = None

    def between(self, start: float, stop: float) -> Burst:
        return Burst(start, self.ra, self.dec, self.flux, stop - start, self.index)
