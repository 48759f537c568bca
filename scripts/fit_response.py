"""Fit the built-in response to the official H0025 files: python scripts/fit_response.py IRF_DIR"""

import json
import sys
from dataclasses import asdict
from pathlib import Path

import numpy as np
from scipy.optimize import least_squares

from grbray.instruments.agile.by_energy import IN_BAND, EnergyLaws, spectrum
from grbray.instruments.agile.response import (
    AREA_ANGLES,
    PHOTON_INDEX,
    PSF_OFF_AXIS,
    RING_SOLID_ANGLES,
    Response,
    king_mixture,
    load_response,
    read_irf,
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


def fit_energy_laws(folder: str) -> dict[str, float]:
    """To the photons that each channel records from three spectra, and to their containment curves."""
    node = np.searchsorted(AREA_ANGLES, PSF_OFF_AXIS)
    area, migration, psf = (read_irf(folder, kind)[1][node] for kind in ("sar", "edp", "psd"))

    def recorded(areas: np.ndarray, psf: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        photons = np.array([areas @ spectrum(index) for index in (PHOTON_INDEX, 1.5, 2.7)])
        enclosed = np.cumsum(areas * spectrum(PHOTON_INDEX) @ psf * RING_SOLID_ANGLES, axis=1)
        return photons / photons[0].sum(), enclosed / enclosed[:, -1:]

    shares, enclosed = recorded(area * migration[IN_BAND], psf[:, 0])

    def residuals(log_parameters: np.ndarray) -> np.ndarray:
        laws = EnergyLaws(*np.exp(log_parameters))
        own_shares, own_enclosed = recorded(laws.areas(), laws.psf())
        weighted = np.sqrt(shares[0])[:, None] * (own_enclosed - enclosed)
        return np.append(np.sqrt(shares) * np.log(own_shares / shares), weighted)

    start = np.log([0.8, 2, 1, 0.8, 0.5, 4, 2, 0.8, 0.2, 2])
    fitted = np.exp(least_squares(residuals, start, bounds=(-4, 3)).x)
    return asdict(EnergyLaws(*fitted.round(4).tolist()))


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
        "energy_laws": fit_energy_laws(sys.argv[1]),
    }
    TARGET.write_text(json.dumps(table, indent=1) + "\n")
