"""Counts and exposure maps that users bring, as FITS files, arrays or a number."""

import io
import os
import warnings
import zlib
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from astropy import units
from astropy.io import fits
from astropy.utils.exceptions import AstropyWarning

from grbray import storage
from grbray.errors import GrbrayError
from grbray.instruments.agile.response import ENERGY_BAND
from grbray.maps.grid import GRID
from grbray.maps.photons import PhotonLists
from grbray.sky.directions import Field, separations

MAX_FILE_BYTES = 2**31
MAX_TOTAL_PHOTONS = 200_000_000
_MAPS_AT_ONCE = 256
_GRID_CARDS = {
    "CTYPE1": "GLON-ARC",
    "CTYPE2": "GLAT-ARC",
    "CDELT1": -GRID.pixel,
    "CDELT2": GRID.pixel,
    "CRPIX1": GRID.size / 2 + 0.5,
    "CRPIX2": GRID.size / 2 + 0.5,
}
# Cards on which a counts map and its exposure map must agree, with the difference that rounding explains.
_SHARED_CARDS = {
    "TSTART": 1,
    "TSTOP": 1,
    "MINENG": 0,
    "MAXENG": 0,
    "FOV": 0,
    "FOVMIN": 0,
    "ALBEDO": 0,
    "PHASECOD": 0,
}
_PHOTON_CLASS_ONLY = 5


@dataclass(frozen=True, eq=False)
class SkyMap:
    name: str
    values: np.ndarray
    header: dict[str, Any]

    @property
    def centre(self) -> Field | None:
        if not {"CRVAL1", "CRVAL2"} <= set(self.header):
            return None
        return Field(self.header["CRVAL1"], self.header["CRVAL2"])

    @property
    def duration(self) -> float | None:
        return (
            self.header["TSTOP"] - self.header["TSTART"] if {"TSTART", "TSTOP"} <= set(self.header) else None
        )

    @property
    def dispersion(self) -> bool | None:
        if "EDPFILE" not in self.header:
            return None
        return str(self.header["EDPFILE"]).strip().lower() not in ("none", "")

    @property
    def other_band(self) -> str:
        """How its photons differ from those that the response describes, if they do."""
        low, high = self.header.get("MINENG", ENERGY_BAND[0]), self.header.get("MAXENG", ENERGY_BAND[1])
        # Photons above the band are 0.6% of those in it.
        if low != ENERGY_BAND[0] or high < ENERGY_BAND[1]:
            return (
                f"the map's energy band, {low:g}-{high:g} MeV, is not the model's, "
                f"{ENERGY_BAND[0]:g}-{ENERGY_BAND[1]:g} MeV"
            )
        if self.header.get("FILTERCO", _PHOTON_CLASS_ONLY) != _PHOTON_CLASS_ONLY:
            return "the map holds other event classes than the model's class G"
        return ""


def read_counts(source: Any) -> SkyMap:
    """One map or a stack, as shape (n, 100, 100)."""
    counts = _read(source, "counts")
    if "sr" in str(counts.header.get("BUNIT", "")):
        raise GrbrayError(f"{counts.name} is in {counts.header['BUNIT']}, so it is not a counts map")
    if counts.values.ndim not in (2, 3) or not counts.values.size:
        raise GrbrayError(
            f"{counts.name} must be one map or a stack of maps, but has shape {counts.values.shape}"
        )
    return SkyMap(counts.name, counts.values.reshape(-1, *GRID.shape), counts.header)


def read_exposure(source: Any) -> SkyMap:
    """A map in cm² s sr. A number is a flat exposure in cm² s."""
    try:
        if isinstance(source, units.Quantity):
            source = source.to_value("cm2 s sr" if source.ndim else "cm2 s")
    except units.UnitsError as error:
        raise GrbrayError(f"the exposure has the wrong unit: {error}") from error
    with suppress(TypeError, ValueError):
        source = float(source) * GRID.solid_angles.reshape(GRID.shape)
    exposure = _read(source, "exposure")
    if exposure.values.ndim != 2:
        raise GrbrayError(f"{exposure.name} must be one map, but has shape {exposure.values.shape}")
    if "FILTERCO" in exposure.header and "sr" not in str(exposure.header.get("BUNIT", "")):
        raise GrbrayError(f"{exposure.name} is a counts map, not an exposure map in cm² s sr")
    _require_countable(exposure.values, exposure.name)
    return SkyMap(exposure.name, exposure.values.astype(float), exposure.header)


def require_matching(counts: SkyMap, exposure: SkyMap) -> None:
    mismatch = f"{counts.name} and {exposure.name} do not match"
    if counts.centre and exposure.centre:
        distance = float(separations(counts.centre.galactic_axes[2], exposure.centre.galactic_axes[2]))
        if distance > 0.01:
            raise GrbrayError(f"{mismatch}: their centres are {distance:.2f}° apart")
    for card, tolerance in _SHARED_CARDS.items():
        first, second = counts.header.get(card), exposure.header.get(card)
        if first is not None and second is not None and abs(first - second) > tolerance:
            raise GrbrayError(f"{mismatch}: {card} is {first} in one and {second} in the other")


def photons_of(counts: SkyMap, limit: int) -> PhotonLists:
    """`limit` is the most photons that one map may hold."""
    parts, total = [], 0
    for start in range(0, len(counts.values), _MAPS_AT_ONCE):
        maps = counts.values[start : start + _MAPS_AT_ONCE]
        filled = np.flatnonzero(maps != 0)
        values = maps.ravel()[filled]
        _require_countable(values, counts.name)
        if (values % 1).any():
            raise GrbrayError(f"{counts.name} has fractional counts, such as {values[values % 1 != 0][0]:g}")
        sizes = np.bincount(filled // GRID.size**2, values.astype(float), len(maps))
        total += sizes.sum()
        if sizes.max() > limit or total > MAX_TOTAL_PHOTONS:
            raise GrbrayError(
                f"{counts.name} is over the limit of {limit} photons a map, or {MAX_TOTAL_PHOTONS} in all"
            )
        parts.append(
            PhotonLists.from_sizes(sizes.astype(int), np.repeat(filled % GRID.size**2, values.astype(int)))
        )
    return PhotonLists.concatenate(parts)


def _require_countable(values: np.ndarray, name: str) -> None:
    if not np.isfinite(values).all():
        raise GrbrayError(f"{name} has NaN or infinite values")
    if (values < 0).any():
        raise GrbrayError(f"{name} has negative values")


def _read(source: Any, kind: str) -> SkyMap:
    if isinstance(source, str | os.PathLike):
        sky_map = SkyMap(f"the {kind} map {source}", *_read_fits(source))
    elif np.ma.is_masked(source):
        raise GrbrayError(f"the {kind} map has masked pixels; set the exposure to 0 there instead")
    else:
        sky_map = SkyMap(f"the {kind} map", np.asarray(source), {})
    if sky_map.values.dtype.kind not in "biuf":
        raise GrbrayError(f"{sky_map.name} does not hold numbers")
    wrong_grid = f"{sky_map.name} is not on the grid of 100 x 100 pixels of 0.5° (Galactic, ARC)"
    if sky_map.values.shape[-2:] != GRID.shape:
        raise GrbrayError(f"{wrong_grid}: its shape is {sky_map.values.shape}")
    for card, wanted in _GRID_CARDS.items():
        if sky_map.header.get(card, wanted) != wanted:
            raise GrbrayError(f"{wrong_grid}: {card} is {sky_map.header[card]}, not {wanted}")
    return sky_map


def _read_fits(location: storage.Location) -> tuple[np.ndarray, dict[str, Any]]:
    try:
        with storage.open_file(location, compression="infer") as stream:
            content = stream.read(MAX_FILE_BYTES + 1)
        if len(content) > MAX_FILE_BYTES:
            raise GrbrayError(f"{location} is over the limit of {MAX_FILE_BYTES} bytes")
        with warnings.catch_warnings(action="ignore", category=AstropyWarning):
            values, header = fits.getdata(io.BytesIO(content), header=True)
    except (OSError, EOFError, TypeError, IndexError, zlib.error) as error:
        cause = str(error).partition(". ")[0]  # astropy goes on to advise its own options
        raise GrbrayError(f"{location} is not a whole FITS image: {cause}") from error
    return values, dict(header)
