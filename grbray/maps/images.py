"""An image on the map grid, from a FITS file or an array, and what its header says."""

import io
import os
import re
import warnings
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
from grbray.maps.frame import Frame
from grbray.maps.grid import GRID
from grbray.maps.quantities import without_counts
from grbray.sky.directions import Field

MAX_FILE_BYTES = 2**31
MIN_SIDE = 20  # pixels: a smaller map cannot tell a burst from the background
_GRID_CARDS = {
    "CTYPE1": "GLON-ARC",
    "CTYPE2": "GLAT-ARC",
    "LONPOLE": 180,  # any other turns the map about its centre
    **dict.fromkeys(("CDELT1", "CD1_1"), -GRID.pixel),
    **dict.fromkeys(("CDELT2", "CD2_2"), GRID.pixel),
    **dict.fromkeys(("PC1_1", "PC2_2"), 1),
    **dict.fromkeys(("PC1_2", "PC2_1", "CD1_2", "CD2_1", "CROTA2"), 0),
}
# Cards on which a counts map and its exposure map must agree, with the difference that rounding explains.
SHARED_CARDS = {
    "TSTART": 1,
    "TSTOP": 1,
    "MINENG": 0,
    "MAXENG": 0,
    "FOV": 0,
    "FOVMIN": 0,
    "ALBEDO": 0,
    "PHASECOD": 0,
}
CLASS_G_ONLY = 5  # as the card FILTERCO says it
_NUMBER_CARDS = (*SHARED_CARDS, "CRVAL1", "CRVAL2", "FILTERCO")


@dataclass(frozen=True, eq=False)
class MapImage:
    name: str
    values: np.ndarray
    header: dict[str, Any]
    frame: Frame  # of the map as it was given
    unit: units.UnitBase | None = None

    def cards(self, *names: str) -> dict[str, Any]:
        return {name: self.header[name] for name in names if name in self.header}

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
        if self.header.get("FILTERCO", CLASS_G_ONLY) != CLASS_G_ONLY:
            return "the map holds other event classes than the model's class G"
        return ""


def read_image(source: Any, kind: str) -> MapImage:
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
    image = MapImage(name, values, header, Frame(values.shape[-2:]), unit)
    for card, value in image.cards(*_NUMBER_CARDS).items():
        limit = 90 if card == "CRVAL2" else 1e12
        if not isinstance(value, int | float) or abs(value) > limit:
            raise GrbrayError(f"{name} has an impossible {card}: {value!r}")
    if image.duration is not None and image.duration < 0:
        raise GrbrayError(f"{name} has a TSTOP before its TSTART")
    return image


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
        with storage.open_unpacked(location) as stream:
            content = stream.read(MAX_FILE_BYTES + 1)
        if len(content) <= MAX_FILE_BYTES:
            with warnings.catch_warnings(action="ignore", category=AstropyWarning):
                values, header = fits.getdata(io.BytesIO(content), header=True)
                return values, {card: value for card, value in header.items() if value is not None}
    except storage.StorageError:
        raise
    except (OSError, EOFError, TypeError, LookupError, ValueError, fits.VerifyError) as error:
        cause = str(error).partition(". ")[0]  # astropy goes on to advise its own options
        raise GrbrayError(f"{location} is not a whole FITS image: {cause}") from error
    raise GrbrayError(f"{location} is over the limit of {MAX_FILE_BYTES} bytes")
