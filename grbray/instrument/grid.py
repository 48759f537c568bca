"""The zenithal equidistant (ARC) map grid, and its place on the sky.

Directions in the *map frame* are unit vectors with z at the map centre, x towards growing Galactic
longitude and y towards the Galactic north. Statistics done in it cannot depend on where the map lies.
"""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

if TYPE_CHECKING:
    from astropy.wcs import WCS

APERTURE_RADIUS = 10.0  # degrees: the paper's region for N_on, the background and Li & Ma


def unit_vectors(longitude: ArrayLike, latitude: ArrayLike) -> np.ndarray:
    lon, lat = np.radians(longitude, dtype=float), np.radians(latitude, dtype=float)
    return np.stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)], axis=-1)


def longitude_latitude(vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    x, y, z = np.moveaxis(vectors, -1, 0)
    return np.degrees(np.arctan2(y, x)) % 360, np.degrees(np.arctan2(z, np.hypot(x, y)))


def separations(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Degrees between every vector of `first` and every vector of `second`."""
    return np.degrees(np.arccos(np.clip(first @ second.T, -1, 1)))


def deproject(x: ArrayLike, y: ArrayLike) -> np.ndarray:
    """Map-frame directions of points on the map plane, given in degrees."""
    x, y = np.radians(x), np.radians(y)
    distance = np.hypot(x, y)
    shrink = np.sinc(distance / np.pi)
    return np.stack([x * shrink, y * shrink, np.cos(distance)], axis=-1)


def project(directions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Map-plane position, in degrees, of map-frame directions."""
    x, y, z = np.moveaxis(directions, -1, 0)
    sine = np.sqrt(x * x + y * y)
    # The antipode has no bearing; dividing by zero sends it off the map as NaN.
    with np.errstate(invalid="ignore", divide="ignore"):
        stretch = np.degrees(np.arctan2(sine, z)) / np.where((sine == 0) & (z > 0), 1, sine)
        return x * stretch, y * stretch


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

    def central_exposure(self, exposure: np.ndarray, radius: float | None = None) -> float:
        """Mean cm² s of a map in cm² s sr, within `radius` degrees or over the four central pixels."""
        inside = self.offsets < (radius or self.pixel)
        return float(exposure.ravel()[inside].sum() / self.solid_angles[inside].sum())

    def pixel_of(self, directions: np.ndarray) -> np.ndarray:
        """Pixel number of each map-frame direction, or -1 if it is off the map or NaN."""
        x, y = project(directions)
        column = np.floor((self.half_width - x) / self.pixel)
        row = np.floor((self.half_width + y) / self.pixel)
        inside = (column >= 0) & (column < self.size) & (row >= 0) & (row < self.size)
        return np.where(inside, row * self.size + column, -1).astype(np.int64)


GRID = Grid()


@cache
def equatorial_to_galactic() -> np.ndarray:
    """Rotation matrix from J2000 (FK5) to Galactic unit vectors."""
    from astropy.coordinates import FK5, CartesianRepresentation, Galactic

    return np.asarray(FK5(CartesianRepresentation(np.eye(3))).transform_to(Galactic()).cartesian.xyz)


@dataclass(frozen=True)
class Field:
    """The Galactic position, in degrees, of a map's centre."""

    l: float
    b: float

    @classmethod
    def from_equatorial(cls, ra: float, dec: float) -> "Field":
        l, b = longitude_latitude(equatorial_to_galactic() @ unit_vectors(ra, dec))
        return cls(float(l), float(b))

    @cached_property
    def galactic_axes(self) -> np.ndarray:
        """The map frame's axes as rows: `directions @ galactic_axes` gives Galactic vectors."""
        return unit_vectors([self.l + 90, self.l, self.l], [0, self.b + 90, self.b])

    @cached_property
    def equatorial_axes(self) -> np.ndarray:
        """As `galactic_axes`, for J2000. `vectors @ equatorial_axes.T` goes back to the map frame."""
        return self.galactic_axes @ equatorial_to_galactic()

    def wcs(self, grid: Grid = GRID) -> "WCS":
        from astropy.wcs import WCS

        wcs = WCS(naxis=2)
        wcs.wcs.ctype = ["GLON-ARC", "GLAT-ARC"]
        wcs.wcs.cunit = ["deg", "deg"]
        wcs.wcs.crval = [self.l, self.b]
        wcs.wcs.crpix = [grid.size / 2 + 0.5] * 2
        wcs.wcs.cdelt = [-grid.pixel, grid.pixel]
        wcs.wcs.lonpole = 180
        return wcs
