"""grbray's own parametrisation of the response, which scripts/fit_lat_response.py fits.

Every quantity is a cubic spline in the cosine off axis and in the logarithm of the true energy.
"""

import hashlib
import json
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

import numpy as np

from grbray.errors import GrbrayError
from grbray.instruments.lat.irf import king

Knots = tuple[tuple[float, ...], tuple[float, ...]]  # in the cosine, and in log10 of MeV

# The outer cosines are the centres of the official tables' outer bins.
AREA_KNOTS: Knots = (
    (0.2125, 0.3, 0.4, 0.55, 0.7, 0.82, 0.91, 0.9875),
    (1.5, 1.8, 2, 2.15, 2.3, 2.5, 2.75, 3, 3.25, 3.45, 3.6, 3.8, 4, 4.25, 4.5, 4.8, 5.5),
)
PSF_KNOTS: Knots = ((0.25, 0.5, 0.75, 0.95), (1.5, 2.3, 2.8, 3.2, 3.6, 4, 4.4, 4.8, 5.5))
DISPERSION_KNOTS: Knots = ((0.25, 0.95), (1.5, 2.1, 2.7, 3.5, 5.5))
CORE_TAIL, WING_TAIL = 2.9, 2.4  # of the PSF's two King profiles


def spline_basis(values: np.ndarray, knots: tuple[float, ...]) -> np.ndarray:
    """By value and coefficient. The splines are level beyond their knots."""
    from scipy.interpolate import BSpline

    return BSpline.design_matrix(np.clip(values, knots[0], knots[-1]), np.pad(knots, 3, "edge"), 3).toarray()


def surfaces(coefficients: np.ndarray, knots: Knots, cosines: np.ndarray, energies: np.ndarray) -> np.ndarray:
    return spline_basis(cosines, knots[0]) @ coefficients @ spline_basis(np.log10(energies), knots[1]).T


def two_kings(shape: np.ndarray, radii: np.ndarray) -> np.ndarray:
    """Per sr. `shape` has the logarithms of two widths in degrees, and of the odds of the first profile."""
    core, wing, odds = np.exp(shape)[..., None]
    return (
        (odds * king(radii, core, CORE_TAIL) + king(radii, wing, WING_TAIL)) / (odds + 1) * np.degrees(1) ** 2
    )


def sinh_arcsinh_below(shape: np.ndarray, log_ratios: np.ndarray) -> np.ndarray:
    """A Gaussian with a skew and heavier tails, in the logarithm of the recorded over the true energy."""
    from scipy.special import ndtr

    centre, log_width, skew, log_tail = shape[..., None]
    return ndtr(np.sinh(np.exp(log_tail) * np.arcsinh((log_ratios - centre) / np.exp(log_width)) - skew))


@dataclass(frozen=True, eq=False)
class FittedIrf:
    log_area: np.ndarray
    psf_shape: np.ndarray
    dispersion_shape: np.ndarray

    def area(self, cosines: np.ndarray, energies: np.ndarray) -> np.ndarray:
        return np.exp(surfaces(self.log_area, AREA_KNOTS, cosines, energies))

    def psf(self, cosines: np.ndarray, energies: np.ndarray, radii: np.ndarray) -> np.ndarray:
        return two_kings(surfaces(self.psf_shape, PSF_KNOTS, cosines, energies), radii)

    def recorded_below(self, cosines: np.ndarray, energies: np.ndarray, edges: np.ndarray) -> np.ndarray:
        shape = surfaces(self.dispersion_shape, DISPERSION_KNOTS, cosines, energies)
        return sinh_arcsinh_below(shape, np.log(edges / energies[:, None]))


@dataclass(frozen=True, eq=False)
class BuiltIn:
    names: dict[str, str]  # by class
    digest: str
    fits: dict[str, dict]

    def irf(self, event_class: str, conversion: str) -> FittedIrf:
        if event_class not in self.names:
            raise GrbrayError(
                f"the photons have been cut to the class {event_class}, and the built-in response has only "
                f"{', '.join(self.names)}: give the official CALDB with --irf, or use the uncut file"
            )
        return FittedIrf(
            **{name: np.array(values) for name, values in self.fits[event_class][conversion].items()}
        )


@cache
def built_in() -> BuiltIn:
    content = (files("grbray.instruments.lat") / "response.json").read_bytes()
    fits = json.loads(content)
    names = {event_class: f"{fit['fitted_to']} (built-in)" for event_class, fit in fits.items()}
    return BuiltIn(names, hashlib.sha256(content).hexdigest()[:16], fits)
