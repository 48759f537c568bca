"""Fit the built-in response to the official H0025 files: python scripts/fit_response.py IRF_DIR"""

import json
import sys
from pathlib import Path

import numpy as np
from scipy.optimize import least_squares

from grbray.instruments.agile.response import (
    AREA_ANGLES,
    RING_SOLID_ANGLES,
    Response,
    king_mixture,
    load_response,
)

AREA_KNOTS = [0, 25, 30, 35, 40, 45, 50, 55, 60]  # the area is a straight line out to 25 degrees
TARGET = Path(__file__).parents[1] / "grbray" / "instruments" / "agile" / "response.json"


def fit_area(area: np.ndarray) -> list[float]:
    start = np.interp(AREA_KNOTS, AREA_ANGLES, area)
    fit = least_squares(lambda knots: np.interp(AREA_ANGLES, AREA_KNOTS, knots) / area - 1, start)
    return fit.x.round(1).tolist()


def fit_psf(official: Response) -> dict[str, list[float]]:
    # Each ring is weighted by the photons that it holds.
    weight = np.sqrt(official.psf_rings * RING_SOLID_ANGLES)

    def residuals(log_parameters: np.ndarray) -> np.ndarray:
        return weight * np.log(king_mixture(*np.exp(log_parameters).reshape(3, -1)) / official.psf_rings)

    start = np.log([0.1, 0.4, 0.5, 0.3, 1.0, 3.0, 2, 2, 2])
    weights, widths, tails = np.exp(least_squares(residuals, start, bounds=(-6, 3)).x).reshape(3, -1)
    fitted = {"weight": weights / weights.sum(), "width_deg": widths, "tail": tails}
    return {name: values.round(4).tolist() for name, values in fitted.items()}


if __name__ == "__main__":
    response = load_response(sys.argv[1])
    area = {
        "off_axis_deg": AREA_KNOTS,
        "plain": fit_area(response.area_plain),
        "dispersed": fit_area(response.area_dispersed),
    }
    table = {
        "fitted_to": f"{response.name} (AGILE team)",
        "area_cm2": area,
        "king_profiles": fit_psf(response),
    }
    TARGET.write_text(json.dumps(table, indent=1) + "\n")
