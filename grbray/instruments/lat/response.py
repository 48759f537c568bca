"""LAT's response by channel of recorded energy and conversion type."""

from functools import lru_cache

import numpy as np

from grbray import storage
from grbray.instruments.lat.built_in import BuiltIn, built_in
from grbray.instruments.lat.caldb import Caldb, read_caldb
from grbray.instruments.lat.cuts import CONVERSIONS, ENERGY_BAND, MAX_OFF_AXIS, Cuts
from grbray.instruments.lat.irf import Irf
from grbray.instruments.response import ChannelResponse, power_law_integral

INDICES = (2.1, 1.6, 2.8)
# Six bins a decade, and fewer above 10 GeV, where the PSF has nearly stopped shrinking.
RECORDED_EDGES = np.append(np.logspace(2, 4, 13), np.logspace(4, 5, 4)[1:])
AREA_ANGLES = np.linspace(0, MAX_OFF_AXIS, 31)
PSF_COSINES = np.array([0.95, 0.8, 0.65, 0.5, 0.35])
PSF_RADII = 30 * np.linspace(0, 1, 256) ** 2
_TRUE_EDGES = np.logspace(1.5, 5.5, 97)
_NARROWEST_BIN = 1.02  # a ratio of energies


def _source(irf: storage.Location | None) -> BuiltIn | Caldb:
    return built_in() if irf is None else read_caldb(storage.absolute(irf))


def response_identity(irf: storage.Location | None) -> dict[str, str]:
    source = _source(irf)
    return {"name": ", ".join(source.names.values()), "digest": source.digest}


def channel_response(
    cuts: Cuts, irf: storage.Location | None = None, dispersion: bool = True
) -> ChannelResponse:
    """A flux is for the whole band, also where the photons' energies have been cut to a part of it."""
    return _channel_response(_source(irf), cuts.event_class, cuts.conversions, cuts.energies, dispersion)


@lru_cache(maxsize=16)
def _channel_response(
    source: BuiltIn | Caldb,
    event_class: str,
    conversions: tuple[int, ...],
    energies: tuple[float, float],
    dispersion: bool,
) -> ChannelResponse:
    low, high = energies
    inner = RECORDED_EDGES[(low * _NARROWEST_BIN < RECORDED_EDGES) & (high / _NARROWEST_BIN > RECORDED_EDGES)]
    edges = np.concatenate([[low], inner, [high]])
    true_edges = np.unique(np.append(_TRUE_EDGES, energies).round(6))
    irfs = [source.irf(event_class, CONVERSIONS[number]) for number in conversions]
    remarks = [f"{low:g}-{high:g} MeV"] * (energies != ENERGY_BAND)
    remarks += [CONVERSIONS[conversions[0]]] * (len(conversions) == 1)
    cosines = np.cos(np.radians(AREA_ANGLES))
    return ChannelResponse(
        ", ".join([source.names[event_class], *remarks]),
        source.digest,
        ENERGY_BAND,
        INDICES,
        edges,
        true_edges,
        AREA_ANGLES,
        areas=np.concatenate([_areas(irf, cosines, true_edges, edges, dispersion) for irf in irfs]),
        psf_angles=np.degrees(np.arccos(PSF_COSINES)),
        psf_radii=PSF_RADII,
        psf=np.concatenate([_psf(irf, true_edges, edges, dispersion) for irf in irfs]),
        resolution=0.1,
        position_error=0.05,
    )


def _centres(edges: np.ndarray) -> np.ndarray:
    return np.sqrt(edges[1:] * edges[:-1])


def _areas(
    irf: Irf, cosines: np.ndarray, true_edges: np.ndarray, edges: np.ndarray, dispersion: bool
) -> np.ndarray:
    """By recorded energy, true energy and cosine."""
    energies = _centres(true_edges)
    below = irf.recorded_below(cosines, energies, edges) if dispersion else 1.0 * (energies[:, None] < edges)
    return (irf.area(cosines, energies)[..., None] * np.diff(below)).T


def _psf(irf: Irf, true_edges: np.ndarray, edges: np.ndarray, dispersion: bool) -> np.ndarray:
    """By recorded energy, cosine and radius: the mean over the true energies of the first spectrum."""
    spectrum = power_law_integral(true_edges[:-1], true_edges[1:], -INDICES[0])
    photons = _areas(irf, PSF_COSINES, true_edges, edges, dispersion) * spectrum[:, None]
    density = np.einsum("etc,ctr->ecr", photons, irf.psf(PSF_COSINES, _centres(true_edges), PSF_RADII))
    return density / np.trapezoid(density, -2 * np.pi * np.cos(np.radians(PSF_RADII)))[..., None]
