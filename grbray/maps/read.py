"""Counts, exposure and background maps that users bring, as FITS files, arrays or a number."""

import gzip
import io
import os
import re
import warnings
import zlib
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from astropy import units
from astropy.io import fits
from astropy.utils.exceptions import AstropyWarning

from grbray import storage
from grbray.errors import GrbrayError
from grbray.instruments.agile.response import ENERGY_BAND
from grbray.instruments.fits_stream import GZIP_MAGIC
from grbray.maps.frame import Frame
from grbray.maps.grid import GRID
from grbray.maps.photons import PhotonLists
from grbray.maps.quantities import one_number, without_counts
from grbray.sky.directions import Field, separations

MAX_FILE_BYTES = 2**31
MAX_TOTAL_PHOTONS = 200_000_000
MIN_SIDE = 20  # pixels: a smaller map cannot tell a burst from the background
EXPOSURE_RANGE = (1e-6, 1e12)  # cm² s; the whole mission gave a position about 1e10
_MAX_CONTRAST = 1e6  # within a background map
_MAPS_AT_ONCE = 256
_GRID_CARDS = {
    "CTYPE1": "GLON-ARC",
    "CTYPE2": "GLAT-ARC",
    **dict.fromkeys(("CDELT1", "CD1_1"), -GRID.pixel),
    **dict.fromkeys(("CDELT2", "CD2_2"), GRID.pixel),
    **dict.fromkeys(("PC1_1", "PC2_2"), 1),
    **dict.fromkeys(("PC1_2", "PC2_1", "CD1_2", "CD2_1", "CROTA2"), 0),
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
_NUMBER_CARDS = (*_SHARED_CARDS, "CRVAL1", "CRVAL2", "FILTERCO")


@dataclass(frozen=True, eq=False)
class SkyMap:
    name: str
    values: np.ndarray
    header: dict[str, Any]
    frame: Frame  # of the map as it was given
    unit: units.UnitBase | None = None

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
    """One map or a stack, as shape (n, rows, columns). Its values are not yet placed on the grid."""
    counts = _read(source, "counts")
    if counts.unit not in (None, units.one):
        raise GrbrayError(f"{counts.name} is in {counts.unit}, so it is not a counts map")
    if counts.values.ndim not in (2, 3) or not counts.values.size:
        raise GrbrayError(
            f"{counts.name} must be one map or a stack of maps, but has shape {counts.values.shape}"
        )
    return replace(counts, values=counts.values.reshape(-1, *counts.frame.shape))


def is_map(source: Any) -> bool:
    """Whether it is a file or an array, and not a number."""
    if isinstance(source, str):
        with suppress(ValueError):
            float(source)
            return False
    return isinstance(source, str | os.PathLike | list | tuple) or bool(getattr(source, "ndim", 0))


def read_exposure(source: Any, frame: Frame | None = None) -> SkyMap:
    """On the grid, in cm² s sr. A number is a flat exposure in cm² s, over `frame`."""
    if is_map(source):
        exposure = _one_on_grid(source, "exposure")
    else:
        frame, flat = frame or Frame(), one_number(source, "the exposure", "cm2 s", 0, EXPOSURE_RANGE[1])
        exposure = SkyMap("the exposure", flat * frame.solid_angles, {}, frame)
    values, unit, solid_angles = exposure.values, exposure.unit, GRID.solid_angles.reshape(GRID.shape)
    if unit == units.one or (unit is None and "FILTERCO" in exposure.header):
        raise GrbrayError(f"{exposure.name} is a counts map, not an exposure map in cm² s sr")
    if unit is not None and unit.is_equivalent("cm2 s"):
        values = unit.to("cm2 s", values) * solid_angles
    elif unit is not None and unit.is_equivalent("cm2 s sr"):
        values = unit.to("cm2 s sr", values)
    elif unit is not None:
        raise GrbrayError(f"{exposure.name} has the wrong unit: {unit} does not convert to cm2 s sr")
    with np.errstate(over="ignore"):
        if values.any():
            one_number(
                (values / solid_angles).max(), f"the peak of {exposure.name}", "cm2 s", *EXPOSURE_RANGE
            )
    return replace(exposure, values=values)


def read_background(source: Any, counts: SkyMap, exposure: SkyMap, mean_count: float) -> np.ndarray:
    """The background's intensity on the grid, over its mean, from an intensity or expected counts."""
    background = _one_on_grid(source, "background")
    for other in (counts, exposure):
        # A model of the sky serves any time.
        require_matching(other, replace(background, header=_cards(background, "CRVAL1", "CRVAL2")))
    exposed = exposure.values > 0
    values, weights, unit = background.values[exposed], exposure.values[exposed], background.unit
    intensity = np.ones(GRID.shape)
    if not exposed.any():
        return intensity
    if not 0 < values.max() / _MAX_CONTRAST < values.min():
        raise GrbrayError(
            f"{background.name} must be a smooth model: wherever there is exposure, it must be "
            f"positive and above {1 / _MAX_CONTRAST:g} of its peak"
        )
    per_area = weights / GRID.solid_angles[exposed.ravel()]
    could_be_counts = values.max() < 10 * (mean_count + 3) and values.sum() < 10 * (mean_count + 3)
    if unit is None and could_be_counts and per_area.max() > 1.05 * per_area.min():
        raise GrbrayError(
            f"{background.name} could hold an intensity or expected counts; "
            "set its unit (BUNIT) to 'cm-2 s-1 sr-1' or to 'count'"
        )
    if unit is not None and not unit.is_equivalent((units.one, "1 / (cm2 s sr)")):
        raise GrbrayError(f"{background.name} has the wrong unit: {unit} is neither counts nor an intensity")
    values = values / values.max()
    if unit is not None and unit.is_equivalent(units.one):
        values = values / np.maximum(weights / weights.max(), 1 / _MAX_CONTRAST)
    intensity[exposed] = values / np.average(values, weights=weights)
    return intensity


def _cards(sky_map: SkyMap, *names: str) -> dict[str, Any]:
    return {name: sky_map.header[name] for name in names if name in sky_map.header}


def _one_on_grid(source: Any, kind: str) -> SkyMap:
    sky_map = _read(source, kind)
    if sky_map.values.ndim != 2:
        raise GrbrayError(f"{sky_map.name} must be one map, but has shape {sky_map.values.shape}")
    values = sky_map.frame.place(sky_map.values).astype(float)
    _require_countable(values, sky_map.name)
    return replace(sky_map, values=values)


def require_matching(counts: SkyMap, exposure: SkyMap) -> None:
    mismatch = f"{counts.name} and {exposure.name} do not match"
    if counts.frame != exposure.frame:
        raise GrbrayError(f"{mismatch}: their shapes are {counts.frame.shape} and {exposure.frame.shape}")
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
        maps = counts.frame.place(counts.values[start : start + _MAPS_AT_ONCE])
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
    name = f"the {kind} map"
    header: dict[str, Any] = {}
    if isinstance(source, str | os.PathLike):
        name, (values, header) = f"{name} {source}", _read_fits(source)
    else:
        try:
            values = np.asarray(source)
        except (TypeError, ValueError):
            raise GrbrayError(f"{name} is not a regular array") from None
        if np.any(getattr(source, "mask", False)):
            raise GrbrayError(f"{name} has masked pixels; set the exposure to 0 there instead")
    if values.dtype.kind not in "biuf":
        raise GrbrayError(f"{name} does not hold numbers")
    _require_on_grid(name, values.shape, header)
    unit = _unit(name, getattr(source, "unit", None) or header.get("BUNIT"))
    sky_map = SkyMap(name, values, header, Frame(values.shape[-2:]), unit)
    for card, value in _cards(sky_map, *_NUMBER_CARDS).items():
        limit = 90 if card == "CRVAL2" else 1e12
        if not isinstance(value, int | float) or abs(value) > limit:
            raise GrbrayError(f"{name} has an impossible {card}: {value!r}")
    if sky_map.duration is not None and sky_map.duration < 0:
        raise GrbrayError(f"{name} has a TSTOP before its TSTART")
    return sky_map


def _require_on_grid(name: str, shape: tuple[int, ...], header: dict[str, Any]) -> None:
    wrong_grid = f"{name} is not on the grid: 0.5° pixels (Galactic, ARC), {MIN_SIDE} or more a side"
    if len(shape) < 2 or min(shape[-2:]) < MIN_SIDE:
        raise GrbrayError(f"{wrong_grid}: its shape is {shape}")
    middle = {"CRPIX1": shape[-1] / 2 + 0.5, "CRPIX2": shape[-2] / 2 + 0.5}
    for card, wanted in (_GRID_CARDS | middle).items():
        found = header.get(card, wanted)
        if (round(found, 6) if isinstance(found, float) else found) != wanted:
            raise GrbrayError(f"{wrong_grid}: {card} is {found}, not {wanted}")


def _unit(name: str, given: Any) -> units.UnitBase | None:
    if not isinstance(given, str):
        return without_counts(given) if isinstance(given, units.UnitBase) else None
    text = re.sub(r"\b(counts?|cts?|photons|events)\b(\s*(/|per)\s*pix(el)?)?", "ct", given.lower().strip())
    text = re.sub(r"^(\(.*\))\*\*\(?-1\)?$", r"1/\1", text)
    with suppress(ValueError), warnings.catch_warnings(action="ignore", category=units.UnitsWarning):
        return without_counts(units.Unit(text)) if text else None
    if re.search("cm|sr", text):
        raise GrbrayError(f"{name} has a unit (BUNIT) that is not understood: {given!r}")
    return None


def _read_fits(location: storage.Location) -> tuple[np.ndarray, dict[str, Any]]:
    try:
        with storage.open_file(location) as stream:
            gzipped = stream.read(2) == GZIP_MAGIC
            stream.seek(0)
            content = (gzip.GzipFile(fileobj=stream) if gzipped else stream).read(MAX_FILE_BYTES + 1)
        if len(content) > MAX_FILE_BYTES:
            raise GrbrayError(f"{location} is over the limit of {MAX_FILE_BYTES} bytes")
        with warnings.catch_warnings(action="ignore", category=AstropyWarning):
            values, header = fits.getdata(io.BytesIO(content), header=True)
            cards = {card: value for card, value in header.items() if value is not None}
    except (
        OSError,
        EOFError,
        TypeError,
        IndexError,
        KeyError,
        ValueError,
        fits.VerifyError,
        zlib.error,
    ) as error:
        cause = str(error).partition(". ")[0]  # astropy goes on to advise its own options
        raise GrbrayError(f"{location} is not a whole FITS image: {cause}") from error
    return values, cards
