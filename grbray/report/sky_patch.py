"""A square of sky on plain axes, with a grid of RA and Dec. Astropy's WCSAxes take several times as long."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from grbray.sky.directions import deproject, longitude_latitude, project, unit_vectors

_POINTS = 97  # along a line
_FARTHEST = 150.0  # degrees from the centre: beyond, the projection tears


@dataclass(frozen=True)
class SkyPatch:
    """In the equidistant projection about `ra`, `dec`, with north up and east to the left."""

    ra: float
    dec: float
    half_width: float  # degrees

    @cached_property
    def _axes(self) -> np.ndarray:
        return unit_vectors([self.ra + 90, self.ra, self.ra], [0, self.dec + 90, self.dec])

    def place(self, ra: ArrayLike, dec: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """Degrees east and north of the centre."""
        x, y = project(unit_vectors(*np.broadcast_arrays(ra, dec)) @ self._axes.T)
        return np.where(np.hypot(x, y) < _FARTHEST, x, np.nan), y

    def coordinates(self, x: ArrayLike, y: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        return longitude_latitude(deproject(*np.broadcast_arrays(x, y)) @ self._axes)

    def circle(self, ra: float, dec: float, radius: float) -> tuple[np.ndarray, np.ndarray]:
        bearings = np.linspace(0, 2 * np.pi, 4 * _POINTS)
        about = SkyPatch(ra, dec, radius)
        return self.place(*about.coordinates(radius * np.cos(bearings), radius * np.sin(bearings)))

    def frame(self, axes: Axes) -> None:
        half, edge = self.half_width, np.linspace(-self.half_width, self.half_width, _POINTS)
        ra, dec = self.coordinates(edge[:, None], edge)
        ra = (ra - self.ra + 180) % 360 - 180 + self.ra
        holds_pole = abs(self.dec) + half >= 90
        meridians = np.arange(0, 360, 45.0) if holds_pole else _grid_values(ra, ra[:, 0])
        parallels = _grid_values(dec, dec[-1])
        along_ra, along_dec = (np.linspace(one.min(), one.max(), _POINTS) for one in (ra, dec))
        gap = (np.array([np.nan]),) * 2
        lines = [self.place(value, along_dec) for value in meridians]
        lines += [self.place(along_ra, value) for value in parallels]
        axes.plot(*np.hstack([part for line in lines for part in (line, gap)]), color="0.8", lw=0.5, zorder=1)

        axes.set_xticks(*_crossings(edge, np.unwrap(ra[:, 0], period=360), meridians, 360))
        axes.set_yticks(*_crossings(edge, dec[-1], parallels))
        axes.set(xlim=(half, -half), ylim=(-half, half), xlabel="RA (J2000)", ylabel="Dec (J2000)")


def _grid_values(everywhere: np.ndarray, along_edge: np.ndarray) -> np.ndarray:
    """Near a pole, the labelled edge spans so little that it needs values of its own."""
    values, low, high = _round_values(everywhere.min(), everywhere.max()), along_edge.min(), along_edge.max()
    return (
        values if np.any((low < values) & (values < high)) else np.union1d(values, _round_values(low, high))
    )


def _round_values(low: float, high: float) -> np.ndarray:
    values = np.asarray(MaxNLocator(5, steps=[1, 2, 3, 5, 10]).tick_values(low, high))
    return values[(low <= values) & (values <= high)]


def _crossings(
    edge: np.ndarray, along: np.ndarray, values: np.ndarray, period: float | None = None
) -> tuple[list[float], list[str]]:
    """Where a coordinate, which is `along` at the points of an `edge`, takes each value; and the labels."""
    places: list[float] = []
    labels = []
    for value in values:
        offsets = (along - value + period / 2) % period - period / 2 if period else along - value
        for step in np.flatnonzero((offsets[:-1] < 0) != (offsets[1:] < 0)):
            before, after = offsets[step : step + 2]
            place = edge[step] + (edge[1] - edge[0]) * before / (before - after)
            is_clear = all(abs(place - other) > edge[-1] / 4 for other in places)
            if abs(before - after) < 180 and is_clear:
                places.append(float(place))
                label = round(value, 6) % period if period else round(value, 6)
                labels.append(f"{label:z.7g}°".replace("-", "−"))
    return places, labels
