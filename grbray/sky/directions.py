"""Directions as unit vectors.

The *map frame* of a field has z at its centre, x towards growing Galactic longitude and y towards the
Galactic north. Statistics done in it cannot depend on where the field lies.
"""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from numpy.typing import ArrayLike

_GOLDEN_ANGLE = 180 * (3 - np.sqrt(5))


def unit_vectors(longitude: ArrayLike, latitude: ArrayLike) -> np.ndarray:
    lon, lat = np.radians(longitude, dtype=float), np.radians(latitude, dtype=float)
    return np.stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)], axis=-1)


def longitude_latitude(vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    x, y, z = np.moveaxis(vectors, -1, 0)
    return np.degrees(np.arctan2(y, x)) % 360, np.degrees(np.arctan2(z, np.hypot(x, y)))


def separations(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Degrees between every vector of `first` and every vector of `second`."""
    return np.degrees(np.arccos(np.clip(first @ second.T, -1, 1)))


def angles_between(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Degrees between unit vectors, pair by pair."""
    return np.degrees(np.arccos(np.clip(np.vecdot(first, second), -1, 1)))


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


def cone_solid_angle(radius: float) -> float:
    return float(2 * np.pi * (1 - np.cos(np.radians(radius))))


def spread_over_cone(radius: float, points: int) -> np.ndarray:
    """Unit vectors within `radius` degrees of the z axis, each standing for the same solid angle."""
    number = np.arange(points)
    height = 1 - (number + 0.5) / points * cone_solid_angle(radius) / (2 * np.pi)
    return unit_vectors(number * _GOLDEN_ANGLE, np.degrees(np.arcsin(height)))


@cache
def equatorial_to_galactic() -> np.ndarray:
    """Rotation matrix from J2000 (FK5) to Galactic unit vectors."""
    from astropy.coordinates import FK5, CartesianRepresentation, Galactic

    return np.asarray(FK5(CartesianRepresentation(np.eye(3))).transform_to(Galactic()).cartesian.xyz)


@dataclass(frozen=True)
class Field:
    """The Galactic position, in degrees, of a field's centre."""

    l: float
    b: float

    @cached_property
    def galactic_axes(self) -> np.ndarray:
        """The map frame's axes as rows: `directions @ galactic_axes` gives Galactic vectors."""
        return unit_vectors([self.l + 90, self.l, self.l], [0, self.b + 90, self.b])

    @cached_property
    def equatorial_axes(self) -> np.ndarray:
        """As `galactic_axes`, for J2000. `vectors @ equatorial_axes.T` goes back to the map frame."""
        return self.galactic_axes @ equatorial_to_galactic()

    @classmethod
    def towards(cls, direction: np.ndarray) -> "Field":
        """About a J2000 unit vector."""
        return cls(*map(float, longitude_latitude(equatorial_to_galactic() @ direction)))


@dataclass(frozen=True)
class Cone:
    """A circle on the sky, in J2000 degrees."""

    ra: float
    dec: float
    radius: float

    @cached_property
    def axis(self) -> np.ndarray:
        return unit_vectors(self.ra, self.dec)

    def depth(self, directions: np.ndarray) -> np.ndarray:
        """Degrees by which each direction lies inside the edge; negative outside."""
        return self.radius - separations(directions, self.axis)

    def holds(self, other: "Cone") -> bool:
        return bool(self.depth(other.axis) >= other.radius - 1e-3)
