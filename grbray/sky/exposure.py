"""Sums over a pointing history of anything that depends on the angles to the boresight and to the Earth."""

from collections.abc import Callable
from dataclasses import dataclass

import numba
import numpy as np

from grbray.sky.directions import separations
from grbray.sky.pointing import PointingHistory

Curve = Callable[[np.ndarray], np.ndarray]  # of an angle in degrees
_LIMB_STEPS = 1024


@dataclass(frozen=True, eq=False)
class AngularLaw:
    """A product of two tables, which is zero beyond `max_off_axis` and within `min_earth_angle`."""

    max_off_axis: float
    min_earth_angle: float
    off_axis: np.ndarray  # by channel and chord, which is smooth on axis where the cosine is not; ends in 0
    limb: np.ndarray  # by cosine, from the cut to the zenith

    @classmethod
    def of(
        cls,
        max_off_axis: float,
        min_earth_angle: float,
        off_axis: Curve,
        limb: Curve = np.ones_like,
        steps: int = 512,
    ) -> "AngularLaw":
        """`off_axis` gives one row of values, or a row for each channel."""
        chords = (np.arange(steps) + 0.5) * _chord(max_off_axis) / steps
        table = np.pad(np.atleast_2d(off_axis(np.degrees(2 * np.arcsin(chords / 2)))), [(0, 0), (0, 1)])
        cosines = np.linspace(np.cos(np.radians(min_earth_angle)), -1, 2 * _LIMB_STEPS + 1)[1::2]
        factors = limb(np.degrees(np.arccos(cosines)))
        return cls(max_off_axis, min_earth_angle, table.astype(np.float32), factors.astype(np.float32))

    def sums(
        self,
        directions: np.ndarray,
        history: PointingHistory,
        channels: np.ndarray | None = None,
        cells: np.ndarray | None = None,
        n_cells: int = 1,
    ) -> np.ndarray:
        """The law times the live time, by cell and direction. `cells` gives the cell of each row."""
        near = self._may_see(directions, history.boresight)
        rows = np.column_stack([history.boresight, history.earth, history.livetime])[near]
        steps = self.off_axis.shape[1] - 1
        return _sum_rows(
            np.array(directions.T, np.float32, order="C"),
            np.array(rows, np.float32, order="C"),
            (np.zeros(len(directions)) if channels is None else channels * (steps + 1)).astype(np.uint32),
            np.zeros(len(rows), np.intp) if cells is None else cells[near],
            n_cells,
            self.off_axis,
            self.limb,
            np.float32(steps / _chord(self.max_off_axis)),
            np.float32(np.cos(np.radians(self.min_earth_angle))),
        )

    def values(self, directions: np.ndarray, history: PointingHistory) -> np.ndarray:
        """The law times the live time, by row and direction."""
        return self.sums(directions, history, None, np.arange(len(history.time)), len(history.time))

    def off_axis_value(self, angle: np.ndarray, channels: np.ndarray) -> np.ndarray:
        steps = self.off_axis.shape[1] - 1
        entries = np.minimum(_chord(angle) / _chord(self.max_off_axis) * steps, steps)
        return self.off_axis[channels, entries.astype(np.intp)]

    def _may_see(self, directions: np.ndarray, boresight: np.ndarray) -> np.ndarray:
        """Rows whose field of view touches a cone that holds all the directions."""
        axis = directions.sum(axis=0)
        length = np.linalg.norm(axis)
        if not length > 0:
            return np.ones(len(boresight), bool)
        reach = separations(directions, axis / length).max() + self.max_off_axis + 0.01
        return boresight @ (axis / length) >= np.cos(np.radians(reach)) - 2 * (reach >= 180)


def _chord(angle: np.ndarray | float) -> np.ndarray:
    return 2 * np.sin(np.radians(angle / 2))


@numba.njit(cache=True, fastmath={"contract", "nsz"}, nogil=True)
def _sum_rows(
    directions: np.ndarray,
    rows: np.ndarray,
    firsts: np.ndarray,
    cells: np.ndarray,
    n_cells: int,
    off_axis: np.ndarray,
    limb: np.ndarray,
    steps_per_chord: np.float32,
    cos_cut: np.float32,
) -> np.ndarray:
    zero, two, unseen = np.float32(0), np.float32(2), np.float32(off_axis.shape[1] - 1)
    steps_per_cosine = np.float32((len(limb) - 0.01) / (cos_cut + 1))
    xs, ys, zs, areas = directions[0], directions[1], directions[2], off_axis.ravel()
    totals = np.zeros((n_cells, len(xs)))
    entries, heights = np.empty(len(xs), np.uint32), np.empty(len(xs), np.uint32)
    for row in range(len(rows)):
        axis_x, axis_y, axis_z, earth_x, earth_y, earth_z, livetime = rows[row]
        # Kept apart from the table look-up, this loop compiles to vector instructions.
        for point in range(len(xs)):
            x, y, z = xs[point], ys[point], zs[point]
            entry = np.sqrt(abs(two - two * (x * axis_x + y * axis_y + z * axis_z))) * steps_per_chord
            height = cos_cut - (x * earth_x + y * earth_y + z * earth_z)
            seen = (entry < unseen) & (height > zero)
            entries[point] = firsts[point] + np.int32(entry if seen else unseen)
            heights[point] = np.int32(height * steps_per_cosine if seen else zero)
        total = totals[cells[row]]
        for point in range(len(xs)):
            total[point] += livetime * (areas[entries[point]] * limb[heights[point]])
    return totals
