"""How a map of any size, with the grid's pixels, lies on the grid."""

from dataclasses import dataclass

import numpy as np

from grbray.maps.grid import GRID


@dataclass(frozen=True)
class Frame:
    """The two share their middle, to half a pixel if a side is odd."""

    shape: tuple[int, ...] = GRID.shape

    def place(self, values: np.ndarray) -> np.ndarray:
        """Maps on the last two axes, cut to the grid or filled up to it with zeros."""
        margins = [(GRID.size - side) // 2 for side in self.shape]
        rows, columns = (slice(max(-margin, 0), GRID.size - margin) for margin in margins)
        kept = values[..., rows, columns]
        if kept.shape[-2:] == GRID.shape:
            return kept
        pads = [
            (max(margin, 0), GRID.size - max(margin, 0) - side)
            for margin, side in zip(margins, kept.shape[-2:], strict=True)
        ]
        return np.pad(kept, [(0, 0)] * (values.ndim - 2) + pads)

    @property
    def solid_angles(self) -> np.ndarray:
        """Of the grid's pixels, and 0 beyond the map."""
        return self.place(np.broadcast_to(1.0, self.shape)) * GRID.solid_angles.reshape(GRID.shape)

    def from_grid(self, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Degrees on the map's own plane."""
        odd_rows, odd_columns = (side % 2 * GRID.pixel / 2 for side in self.shape)
        return x - odd_columns, y + odd_rows
