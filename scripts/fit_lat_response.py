"""Fit the built-in LAT response to the official CALDB: python scripts/fit_lat_response.py CALDB_DIR"""

import json
import re
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
from scipy.integrate import cumulative_trapezoid
from scipy.optimize import least_squares

from grbray.instruments.lat import built_in
from grbray.instruments.lat.built_in import AREA_KNOTS, DISPERSION_KNOTS, PSF_KNOTS, Knots
from grbray.instruments.lat.caldb import Grid, OfficialIrf, read_caldb
from grbray.instruments.lat.cuts import CONVERSIONS

CLASSES = ("SOURCE", "TRANSIENT010E", "TRANSIENT020")
TARGET = Path(__file__).parents[1] / "grbray" / "instruments" / "lat" / "response.json"
RADII = np.append(0, np.geomspace(1e-3, 90, 400))
SHARES = (0.34, 0.68, 0.95)
SHARE_WEIGHTS = (0.3, 1, 1)
PULL = 0.01
LOG_RATIOS = np.linspace(-0.8, 0.8, 41)


def nodes(grid: Grid) -> tuple[np.ndarray, np.ndarray]:
    """The official bins that lie within the splines."""
    low, *_, high = AREA_KNOTS[1]
    return grid.cosines, 10 ** grid.log_energies[(grid.log_energies > low) & (grid.log_energies < high)]


def design(knots: Knots, cosines: np.ndarray, energies: np.ndarray) -> tuple[np.ndarray, tuple[int, int]]:
    """The matrix from coefficients to values, both flattened, and the coefficients' shape."""
    by_cosine = built_in.spline_basis(cosines, knots[0])
    by_energy = built_in.spline_basis(np.log10(energies), knots[1])
    return np.kron(by_cosine, by_energy), (by_cosine.shape[1], by_energy.shape[1])


def fit_area(irf: OfficialIrf) -> np.ndarray:
    """The table counts simulated photons, so the fit is Poisson's, by reweighted least squares."""
    area = irf.area(*nodes(irf.aeff)).ravel()
    matrix, shape = design(AREA_KNOTS, *nodes(irf.aeff))
    model = area + 1
    for _ in range(10):
        working = np.log(model) + area / model - 1
        coefficients = np.linalg.lstsq(matrix * np.sqrt(model)[:, None], working * np.sqrt(model))[0]
        model = np.exp(matrix @ coefficients)
    return coefficients.reshape(shape)


def fit_surfaces(
    knots: Knots,
    at: tuple[np.ndarray, np.ndarray],
    start: np.ndarray,
    residuals: Callable[[np.ndarray], np.ndarray],
) -> np.ndarray:
    """`residuals` takes quantities by cosine and energy, like `start`, and gives a few for each such bin."""
    matrix, shape = design(knots, *at)
    first = np.linalg.lstsq(matrix, start.reshape(len(start), -1).T)[0].T.ravel()

    def values(coefficients: np.ndarray) -> np.ndarray:
        return (coefficients.reshape(len(start), -1) @ matrix.T).reshape(start.shape)

    def misfit(coefficients: np.ndarray) -> np.ndarray:
        # A weak pull to the start settles the coefficients that the tables hardly constrain.
        return np.append(residuals(values(coefficients)), PULL * (coefficients - first))

    def jacobian(coefficients: np.ndarray) -> np.ndarray:
        here, step = values(coefficients), 1e-4
        slopes = [
            (residuals(here + step * unit[:, None, None]) - residuals(here)).reshape(len(matrix), -1) / step
            for unit in np.eye(len(start))
        ]
        blocks = [(slope[..., None] * matrix[:, None]).reshape(-1, matrix.shape[1]) for slope in slopes]
        return np.vstack([np.hstack(blocks), PULL * np.eye(len(first))])

    return least_squares(misfit, first, jacobian, max_nfev=40).x.reshape(len(start), *shape)


def log_containment_radii(density: np.ndarray) -> np.ndarray:
    enclosed = cumulative_trapezoid(density * 2 * np.pi * np.radians(RADII), np.radians(RADII))
    shares = enclosed / enclosed[..., -1:]
    return np.apply_along_axis(lambda row: np.interp(SHARES, row, np.log(RADII[1:])), -1, shares)


def fit_psf(irf: OfficialIrf) -> np.ndarray:
    at = nodes(irf.rpsf)
    official = log_containment_radii(irf.psf(*at, RADII))
    weights = (irf.area(*at) / irf.area(*at).max(axis=0))[..., None] ** 0.25 * SHARE_WEIGHTS
    start = np.array([official[..., 1] - 0.9, official[..., 2] - 1.0, np.full(official.shape[:2], 0.5)])
    return fit_surfaces(
        PSF_KNOTS,
        at,
        start,
        lambda shape: weights * (log_containment_radii(built_in.two_kings(shape, RADII)) - official),
    )


def fit_dispersion(irf: OfficialIrf) -> np.ndarray:
    cosines, energies = nodes(irf.edisp)
    official = np.concatenate(
        [irf.recorded_below(cosines, energy, energy * np.exp(LOG_RATIOS)) for energy in energies[:, None]],
        axis=1,
    )
    start = np.multiply.outer([0, -2, 0, -0.2], np.ones(official.shape[:2]))
    return fit_surfaces(
        DISPERSION_KNOTS,
        (cosines, energies),
        start,
        lambda shape: built_in.sinh_arcsinh_below(shape, LOG_RATIOS) - official,
    )


def fit(irf: OfficialIrf) -> dict[str, list]:
    fitted = built_in.FittedIrf(fit_area(irf), fit_psf(irf), fit_dispersion(irf))
    return {name: values.round(3).tolist() for name, values in vars(fitted).items()}


if __name__ == "__main__":
    caldb = read_caldb(sys.argv[1])
    table = {
        name: {"fitted_to": caldb.names[name]} | {side: fit(caldb.irf(name, side)) for side in CONVERSIONS}
        for name in CLASSES
    }
    rows_on_one_line = re.sub(r"(?<=[\d,\[])\s+(?=-?\d)|(?<=\d)\s+(?=\])", "", json.dumps(table, indent=1))
    TARGET.write_text(rows_on_one_line + "\n")
