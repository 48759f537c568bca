"""The smoothing of the maps that are shown."""

import numpy as np
from scipy.ndimage import gaussian_filter

from grbray.maps.grid import GRID
from grbray.networks.architecture import SMOOTHING_RADIUS, SMOOTHING_WIDTH


def smoothed(image: np.ndarray) -> np.ndarray:
    """By a Gaussian of σ = 2°, cut at 6°, which keeps the sum."""
    return gaussian_filter(
        image.astype(float),
        SMOOTHING_WIDTH / GRID.pixel,
        mode="constant",
        radius=round(SMOOTHING_RADIUS / GRID.pixel),
    )
