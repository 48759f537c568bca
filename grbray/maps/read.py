"""Counts, exposure and background maps that users bring, as FITS files, arrays or a number."""

import os
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from astropy import units

from grbray.errors import GrbrayError
from grbray.maps.frame import Frame
from grbray.maps.grid import GRID
from grbray.maps.images import SHARED_CARDS, MapImage, read_image
from grbray.maps.photons import PhotonLists
from grbray.maps.quantities import one_number
from grbray.sky.directions import separations

MAX_TOTAL_PHOTONS = 200_000_000
EXPOSURE_RANGE = (1e-6, 1e12)  # cm² s; the whole mission gave a position about 1e10
_MAX_CONTRAST = 1e6  # within a background map
_MAPS_AT_ONCE = 256


def read_counts(source: Any) -> MapImage:
    """One map or a stack, as shape (n, rows, columns). Its values are not yet placed on the grid."""
    counts = read_image(source, "counts")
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


def read_exposure(source: Any, frame: Frame | None = None) -> MapImage:
    """On the grid, in cm² s sr. A number is a flat exposure in cm² s, over `frame`."""
    if is_map(source):
        exposure = _one_on_grid(source, "exposure")
    else:
        frame, flat = frame or Frame(), one_number(source, "the exposure", "cm2 s", 0, EXPOSURE_RANGE[1])
        exposure = MapImage("the exposure", flat * frame.solid_angles, {}, frame)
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


def read_background(source: Any, counts: MapImage, exposure: MapImage, mean_count: float) -> np.ndarray:
    """The background's intensity on the grid, over its mean, from an intensity or expected counts."""
    background = _one_on_grid(source, "background")
    for other in (counts, exposure):
        # A model of the sky serves any time.
        require_matching(other, replace(background, header=background.cards("CRVAL1", "CRVAL2")))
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


def _one_on_grid(source: Any, kind: str) -> MapImage:
    image = read_image(source, kind)
    if image.values.ndim != 2:
        raise GrbrayError(f"{image.name} must be one map, but has shape {image.values.shape}")
    values = image.frame.place(image.values).astype(float)
    _require_countable(values, image.name)
    return replace(image, values=values)


def require_matching(counts: MapImage, exposure: MapImage) -> None:
    mismatch = f"{counts.name} and {exposure.name} do not match"
    if counts.frame != exposure.frame:
        raise GrbrayError(f"{mismatch}: their shapes are {counts.frame.shape} and {exposure.frame.shape}")
    if counts.centre and exposure.centre:
        distance = float(separations(counts.centre.galactic_axes[2], exposure.centre.galactic_axes[2]))
        if distance > 0.01:
            raise GrbrayError(f"{mismatch}: their centres are {distance:.2f}° apart")
    for card, tolerance in SHARED_CARDS.items():
        first, second = counts.header.get(card), exposure.header.get(card)
        if first is not None and second is not None and abs(first - second) > tolerance:
            raise GrbrayError(f"{mismatch}: {card} is {first} in one and {second} in the other")


def photons_of(counts: MapImage, limit: int) -> PhotonLists:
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
