"""AGILE's response by recorded energy, for spectra and simulations.

A few smooth laws of the true energy share out the band's area and PSF. They are scaled so that, for the
standard photon index, the channels add up to exactly the band's response.
"""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from scipy.special import stdtr

from grbray.instruments.agile.response import (
    AREA_ANGLES,
    ENERGY_BAND,
    PHOTON_INDEX,
    RING_SOLID_ANGLES,
    Response,
    built_in_fit,
    channel_response,
    king_mixture,
)
from grbray.instruments.response import ChannelResponse, power_law_integral

# The channels of the official response files, in MeV.
TRUE_EDGES = np.array([10, 35, 50, 71, 100, 173, 300, 548, 1000, 1732, 3000, 5477, 10000, 20000, 50000.0])
IN_BAND = (TRUE_EDGES[:-1] >= ENERGY_BAND[0]) & (TRUE_EDGES[:-1] < ENERGY_BAND[1])
RECORDED_EDGES = np.append(TRUE_EDGES[:-1][IN_BAND], ENERGY_BAND[1])
_PIVOT = 100.0  # MeV
_ENERGIES = np.sqrt(TRUE_EDGES[1:] * TRUE_EDGES[:-1]) / _PIVOT
_SCALINGS = 100


@dataclass(frozen=True)
class EnergyLaws:
    """x is the true energy over 100 MeV."""

    half_area: float  # the area goes as 1 / (1 + (half_area / x) ** area_slope)
    area_slope: float
    recorded: float  # the recorded x has a median of recorded * x ** recorded_slope
    recorded_slope: float
    recorded_spread: float  # and its logarithm follows Student's t, of this scale
    recorded_freedom: float
    width_deg: float  # the PSF is a King profile of width hypot(width_deg / x ** width_slope, floor_deg)
    width_slope: float
    floor_deg: float
    tail: float

    def areas(self, dispersion: bool = True) -> np.ndarray:
        """In arbitrary units, by recorded and true energy."""
        median = self.recorded * _ENERGIES**self.recorded_slope
        deviations = np.log(RECORDED_EDGES[:, None] / _PIVOT / median) / self.recorded_spread
        spread = np.diff(stdtr(self.recorded_freedom, deviations), axis=0)
        migration = spread if dispersion else np.eye(len(_ENERGIES))[IN_BAND]
        return migration / (1 + (self.half_area / _ENERGIES) ** self.area_slope)

    def psf(self) -> np.ndarray:
        """Per sr, by true energy and ring."""
        widths = np.hypot(self.width_deg / _ENERGIES**self.width_slope, self.floor_deg)
        return np.array([king_mixture([1], [width], [self.tail]) for width in widths])


def spectrum(index: float) -> np.ndarray:
    """Photons by true energy, for each one in the band."""
    return power_law_integral(TRUE_EDGES[:-1], TRUE_EDGES[1:], -index) / power_law_integral(
        *ENERGY_BAND, -index
    )


@cache
def response_by_energy(response: Response, dispersion: bool = True) -> ChannelResponse:
    laws = EnergyLaws(**built_in_fit()["energy_laws"])
    areas = laws.areas(dispersion)
    areas /= (areas @ spectrum(PHOTON_INDEX)).sum()
    recorded = areas * spectrum(PHOTON_INDEX)
    shares, photons = recorded.sum(axis=1), recorded @ laws.psf()
    for _ in range(_SCALINGS):  # in turn, to the band's PSF and to each channel's share
        photons *= response.psf_rings / photons.sum(axis=0)
        photons *= (shares / (photons @ RING_SOLID_ANGLES))[:, None]
    return replace(
        channel_response(response, dispersion),
        energy_edges=RECORDED_EDGES,
        true_edges=TRUE_EDGES,
        areas=areas[..., None] * response.area(AREA_ANGLES, dispersion),
        psf=(photons / shares[:, None])[:, None],
    )
