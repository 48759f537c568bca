"""LAT's response as functions, whether from the official tables or from grbray's own fit."""

from typing import Protocol

import numpy as np


class Irf(Protocol):
    """Of one class and conversion type. Results are by `cosines` off axis and true `energies` in MeV."""

    def area(self, cosines: np.ndarray, energies: np.ndarray) -> np.ndarray:
        """In cm²."""

    def psf(self, cosines: np.ndarray, energies: np.ndarray, radii: np.ndarray) -> np.ndarray:
        """Per sr, with a last axis of `radii` in degrees."""

    def recorded_below(self, cosines: np.ndarray, energies: np.ndarray, edges: np.ndarray) -> np.ndarray:
        """The share of photons whose recorded energy is below each of `edges`, along a last axis."""


def king(offset: np.ndarray, width: np.ndarray, tail: np.ndarray | float) -> np.ndarray:
    """Normalised over the plane."""
    return (1 - 1 / tail) * (1 + offset**2 / (2 * tail * width**2)) ** -tail / (2 * np.pi * width**2)
