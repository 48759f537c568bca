"""The smoothing of the maps that are shown."""

import numpy as np
from scipy.ndimage import gaussian_filter

from grbray.instrument.grid import GRID

_WIDTH, _RADIUS = 2.0, 6.0  # degrees


def smoothed(image: np.ndarray) -> np.ndarray:
    """By a Gaussian of σ = 2°, cut at 6°, which keeps the sum."""
    return gaussian_filter(
        image.astype(float), _WIDTH / GRID.pixel, mode="constant", radius=round(_RADIUS / GRID.pixel)
    )
