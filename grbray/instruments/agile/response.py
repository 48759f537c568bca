"""Effective area and point-spread function, averaged over 100-10000 MeV for a photon index of 2.1."""

import hashlib
import io
import json
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.resources import files
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from grbray import storage
from grbray.errors import GrbrayError
from grbray.instruments.fits_stream import read_response_file
from grbray.instruments.response import ChannelResponse

ENERGY_BAND = (100.0, 10000.0)  # MeV
PHOTON_INDEX = 2.1
FIELD_OF_VIEW = 60.0  # degrees off axis
ALBEDO_RADIUS = 80.0  # degrees from the Earth's centre
PSF_OFF_AXIS = 30.0  # the angle at which AGILE analyses take the PSF, by convention
PSF_RADIUS = 20.0

AREA_ANGLES = np.arange(0.0, FIELD_OF_VIEW + 1, 5)
RING_EDGES = np.linspace(0, PSF_RADIUS, 201)
RING_CENTRES = (RING_EDGES[1:] + RING_EDGES[:-1]) / 2
RING_SOLID_ANGLES = -2 * np.pi * np.diff(np.cos(np.radians(RING_EDGES)))
_IRF_SHAPES = {"sar": (8, 19, 14), "edp": (8, 19, 14, 14), "psd": (8, 19, 14, 4, 200)}


@dataclass(frozen=True, eq=False)
class Response:
    name: str
    area_plain: np.ndarray  # cm² at AREA_ANGLES, without energy dispersion
    area_dispersed: np.ndarray  # the same with it
    psf_rings: np.ndarray  # per sr at RING_CENTRES, normalised within PSF_RADIUS

    def area(self, off_axis: ArrayLike, dispersion: bool) -> np.ndarray:
        nodes = self.area_dispersed if dispersion else self.area_plain
        return np.interp(np.asarray(off_axis), AREA_ANGLES, nodes)

    def psf(self, separation: ArrayLike) -> np.ndarray:
        """Probability per steradian at a separation in degrees."""
        return np.interp(np.asarray(separation), RING_CENTRES, self.psf_rings, right=0)

    def containment_radius(self, fraction: ArrayLike) -> np.ndarray:
        enclosed = np.append(0, np.cumsum(self.psf_rings * RING_SOLID_ANGLES))
        return np.interp(np.asarray(fraction), enclosed, RING_EDGES)

    @cached_property
    def dispersion_gain(self) -> float:
        """Exposure with energy dispersion over exposure without, for a pass through the whole field."""
        return float(np.trapezoid(self.area_dispersed) / np.trapezoid(self.area_plain))

    @cached_property
    def digest(self) -> str:
        values = np.concatenate([self.area_plain, self.area_dispersed, self.psf_rings])
        return hashlib.sha256(values.astype("<f4").tobytes()).hexdigest()[:16]


@cache
def channel_response(response: Response, dispersion: bool) -> ChannelResponse:
    """One channel for the whole band: recorded energies would add only 2-3% to the sensitivity."""
    band = np.array(ENERGY_BAND)
    return ChannelResponse(
        response.name,
        response.digest,
        ENERGY_BAND,
        indices=(PHOTON_INDEX,),
        energy_edges=band,
        true_edges=band,
        area_angles=AREA_ANGLES,
        areas=response.area(AREA_ANGLES, dispersion)[None, None],
        psf_angles=np.array([PSF_OFF_AXIS]),
        psf_radii=RING_CENTRES,
        psf=response.psf_rings[None, None],
        resolution=0.4,
        position_error=0.1,
    )


def king_mixture(weights: ArrayLike, widths: ArrayLike, tails: ArrayLike) -> np.ndarray:
    """A weighted sum of King profiles at RING_CENTRES, each normalised within PSF_RADIUS."""
    width, tail = np.asarray(widths)[:, None], np.asarray(tails)[:, None]
    profiles = (1 + RING_CENTRES**2 / (2 * tail * width**2)) ** -tail
    mixture = (np.asarray(weights) / (profiles @ RING_SOLID_ANGLES)) @ profiles
    return mixture / (mixture @ RING_SOLID_ANGLES)


def load_response(irf: storage.Location | None = None) -> Response:
    """The built-in parametrisation of H0025, or the official files in the folder `irf`."""
    return _built_in_response() if irf is None else _official_response(storage.absolute(irf))


def built_in_fit() -> dict[str, Any]:
    return json.loads((files("grbray.instruments.agile") / "response.json").read_text())


@cache
def _built_in_response() -> Response:
    fit = built_in_fit()
    area, king = fit["area_cm2"], fit["king_profiles"]
    return Response(
        "H0025 (built-in)",
        np.interp(AREA_ANGLES, area["off_axis_deg"], area["plain"]),
        np.interp(AREA_ANGLES, area["off_axis_deg"], area["dispersed"]),
        king_mixture(king["weight"], king["width_deg"], king["tail"]),
    )


@cache
def _official_response(folder: str) -> Response:
    # Only the plane at azimuth 0 is used, as in the official maps.
    name, area, energies = read_irf(folder, "sar")
    migration = read_irf(folder, "edp")[1]
    channel_psf = read_irf(folder, "psd")[1]

    spectrum = -np.diff(np.append(energies, 50000.0) ** (1 - PHOTON_INDEX))
    band = (energies >= ENERGY_BAND[0]) & (energies < ENERGY_BAND[1])
    weighted = area[: len(AREA_ANGLES)] * spectrum / spectrum[band].sum()
    observed = weighted * migration[: len(AREA_ANGLES), band].sum(axis=1)
    node = int(np.searchsorted(AREA_ANGLES, PSF_OFF_AXIS))
    psf = observed[node] @ channel_psf[node, :, 0]
    return Response(
        name, weighted[:, band].sum(axis=1), observed.sum(axis=1), psf / (psf @ RING_SOLID_ANGLES)
    )


def read_irf(folder: str, kind: str) -> tuple[str, np.ndarray, np.ndarray]:
    """The file's stem, its array at azimuth 0, and its energy channels."""
    from astropy.io import fits

    names = [name for name in storage.list_files(folder) if name.removesuffix(".gz").endswith(f".{kind}")]
    if len(names) != 1:
        raise GrbrayError(f"{folder} must hold exactly one .{kind} response file, but holds {len(names)}")
    location = storage.join(folder, names[0])
    content = read_response_file(location)
    try:
        with fits.open(io.BytesIO(content)) as hdus:
            values = hdus[0].data.astype(float)
            energies = hdus[2].data["TRUE_ENERGY" if kind == "edp" else "ENERGY"][0].astype(float)
    except (OSError, KeyError, IndexError, AttributeError, TypeError) as error:
        raise GrbrayError(f"{location} is not an AGILE .{kind} response file: {error}") from error
    if values.shape != (shape := _IRF_SHAPES[kind]):
        raise GrbrayError(f"{location} has shape {values.shape}, but a .{kind} response has {shape}")
    return names[0].split(f".{kind}")[0], values[0], energies
