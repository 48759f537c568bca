"""The zenithal equidistant (ARC) map grid, and its place on the sky."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from grbray.sky.directions import Field, deproject, project

if TYPE_CHECKING:
    from astropy.wcs import WCS

APERTURE_RADIUS = 10.0  # degrees: the paper's region for N_on, the background and Li & Ma


@dataclass(frozen=True)
class Grid:
    """A square of pixels. Pixel number = row * size + column; longitude grows leftwards."""

    size: int = 100
    pixel: float = 0.5  # degrees

    @property
    def shape(self) -> tuple[int, int]:
        return self.size, self.size

    @property
    def half_width(self) -> float:
        return self.size * self.pixel / 2

    @cached_property
    def centres(self) -> tuple[np.ndarray, np.ndarray]:
        """Map-plane x and y of each pixel, by pixel number."""
        axis = (np.arange(self.size) + 0.5) * self.pixel - self.half_width
        x, y = np.meshgrid(-axis, axis)
        return x.ravel(), y.ravel()

    @cached_property
    def directions(self) -> np.ndarray:
        return deproject(*self.centres)

    @cached_property
    def offsets(self) -> np.ndarray:
        """Degrees from the map centre, by pixel number."""
        return np.hypot(*self.centres)

    @cached_property
    def solid_angles(self) -> np.ndarray:
        return np.radians(self.pixel) ** 2 * np.sinc(self.offsets / 180)

    def central_exposure(self, exposure: np.ndarray) -> float:
        """Mean cm² s of a map in cm² s sr, over the four central pixels."""
        inside = self.offsets < self.pixel
        return float(exposure.ravel()[inside].sum() / self.solid_angles[inside].sum())

    def pixel_of(self, directions: np.ndarray) -> np.ndarray:
        """Pixel number of each map-frame direction, or -1 if it is off the map or NaN."""
        x, y = project(directions)
        column = np.floor((self.half_width - x) / self.pixel)
        row = np.floor((self.half_width + y) / self.pixel)
        inside = (column >= 0) & (column < self.size) & (row >= 0) & (row < self.size)
        return np.where(inside, row * self.size + column, -1).astype(np.int64)

    def wcs(self, field: Field) -> "WCS":
        from astropy.wcs import WCS

        wcs = WCS(naxis=2)
        wcs.wcs.ctype = ["GLON-ARC", "GLAT-ARC"]
        wcs.wcs.cunit = ["deg", "deg"]
        wcs.wcs.crval = [field.l, field.b]
        wcs.wcs.crpix = [self.size / 2 + 0.5] * 2
        wcs.wcs.cdelt = [-self.pixel, self.pixel]
        wcs.wcs.lonpole = 180
        return wcs


GRID = Grid()
APERTURE = GRID.offsets < APERTURE_RADIUS
