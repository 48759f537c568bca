"""An instrument's response as tables, by channel: a bin of recorded energy, for one event type."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from grbray.sky.events import Events

ERG_PER_MEV = 1.602176634e-6
FADE = 10.0  # degrees beyond the last tabulated angle, over which the area falls to nothing


def power_law_integral(low: np.ndarray | float, high: np.ndarray | float, power: float) -> np.ndarray:
    """Of E to the `power`."""
    if power == -1:
        return np.log(np.divide(high, low))
    return (np.power(high, power + 1) - np.power(low, power + 1)) / (power + 1)


@dataclass(frozen=True, eq=False)
class ChannelResponse:
    """Channel number = event type * number of energy bins + energy bin."""

    name: str
    digest: str
    band: tuple[float, float]  # MeV: the true energies that a flux counts
    indices: tuple[float, ...]  # photon indices that the search tries; fluxes are for the first
    energy_edges: np.ndarray  # of the recorded energy's bins, MeV
    true_edges: np.ndarray  # of the true energy's bins
    area_angles: np.ndarray  # degrees off axis, between which `areas` is linear
    areas: np.ndarray  # cm² for a photon to be recorded, by channel, true energy and angle
    psf_angles: np.ndarray  # degrees off axis; a photon takes the nearest
    psf_radii: np.ndarray  # degrees, rising from 0 or near it, between which `psf` is linear
    psf: np.ndarray  # per sr, by channel, angle and radius; normalised within the last radius
    resolution: float  # degrees: positions closer than this need not be searched apart
    position_error: float  # degrees: the 90% radius to which even the brightest burst is placed

    def channel_of(self, events: Events) -> np.ndarray:
        n_bins = len(self.energy_edges) - 1
        bins = np.searchsorted(self.energy_edges[1:-1], events.energy, side="right")
        return events.event_type.astype(np.intp) * n_bins + bins

    def psf_nodes(self, off_axis: np.ndarray) -> np.ndarray:
        """The nearest of `psf_angles`."""
        return np.searchsorted((self.psf_angles[1:] + self.psf_angles[:-1]) / 2, off_axis)

    def area(self, index: float) -> np.ndarray:
        """cm² for each photon in the band, by channel and `area_angles`, for a power-law spectrum."""
        return _power_law_area(self, index)

    def area_at(self, index: float, off_axis: np.ndarray) -> np.ndarray:
        """As `area`, at any angles."""
        angles = np.append(self.area_angles, self.area_angles[-1] + FADE)
        return np.array([np.interp(off_axis, angles, np.append(row, 0)) for row in self.area(index)])

    def yields(self, index: float) -> np.ndarray:
        """By channel, in proportion to the photons that a flux gives over the field of view."""
        return self.area(index) @ np.sin(np.radians(self.area_angles))

    def shares(self, index: float) -> np.ndarray:
        """How a source's recorded photons divide among the channels."""
        return self.yields(index) / self.yields(index).sum()

    def mean_photon_erg(self, index: float) -> float:
        energy, number = (power_law_integral(*self.band, power) for power in (1 - index, -index))
        return float(ERG_PER_MEV * energy / number)

    @cached_property
    def enclosed(self) -> np.ndarray:
        """The share of photons within each of `psf_radii`, by channel and angle."""
        rings = -np.diff(np.cos(np.radians(self.psf_radii)), prepend=1)
        inner = np.concatenate([self.psf[..., :1], self.psf[..., :-1]], axis=-1)
        enclosed = np.cumsum((self.psf + inner) * rings, axis=-1)
        return enclosed / enclosed[..., -1:]


@lru_cache(maxsize=256)
def _power_law_area(response: ChannelResponse, index: float) -> np.ndarray:
    spectrum = power_law_integral(response.true_edges[:-1], response.true_edges[1:], -index)
    area = spectrum @ response.areas / power_law_integral(*response.band, -index)
    area.flags.writeable = False  # every caller gets this one
    return area
