"""The fluxes that LAT's bursts would have in one GRID map, and their distribution (paper, section 4.1)."""

from dataclasses import dataclass

import numpy as np
from astropy.table import Column, Table
from numpy.typing import ArrayLike
from scipy.optimize import curve_fit
from scipy.special import exprel

from grbray.errors import GrbrayError
from grbray.maps.conditions import WINDOW_SECONDS
from grbray.triggers.catalogues import lat_name

MIN_FLUX = 6.6e-6  # ph/cm²/s: the paper fits the bursts above it
TYPICAL_DECAY = 1.0  # for bursts too faint to have a fitted light curve
BIN_WIDTH = 0.25  # dex

_LEAST_BURSTS = 10
_NEEDED = ("GCNNAME", "TL0", "TL100", "LIKE_LAT_FLUX", "LIKE_LAT_GRBINDEX", "LAT_SPL_IN1")


def _power_law_integral(start: ArrayLike, stop: ArrayLike, index: ArrayLike) -> np.ndarray:
    """The integral of x ** index, smooth through index = -1."""
    span, power = np.log(np.divide(stop, start)), np.add(index, 1.0)
    return np.power(start, power) * span * exprel(power * span)


def band_fraction(photon_index: ArrayLike) -> np.ndarray:
    """The share of 0.1-100 GeV photons that lie below 10 GeV. The index is negative."""
    return _power_law_integral(0.1, 10, photon_index) / _power_law_integral(0.1, 100, photon_index)


def window_flux(flux: ArrayLike, onset: ArrayLike, duration: ArrayLike, decay: ArrayLike) -> np.ndarray:
    """Mean flux in the first 200 s of an emission that starts at `onset` and falls as t ** -decay."""
    index = np.negative(decay)
    early = _power_law_integral(onset, np.add(onset, np.minimum(duration, WINDOW_SECONDS)), index)
    whole = _power_law_integral(onset, np.add(onset, duration), index)
    return np.multiply(flux, duration) * early / whole / WINDOW_SECONDS


def burst_fluxes(catalogue: Table) -> Table:
    """A row for each burst with a flux and a duration above 100 MeV. The catalogue writes 0 for none."""
    columns = {name.upper(): catalogue[name] for name in catalogue.colnames}
    if missing := [name for name in _NEEDED if name not in columns]:
        raise GrbrayError(f"not the second Fermi-LAT GRB catalogue: it lacks {', '.join(missing)}")
    values = np.array([np.ma.filled(columns[name].astype(float), 0) for name in _NEEDED[1:]])
    usable = (values[:3] > 0).all(axis=0) & (values[3] < 0)
    onset, duration, lat_flux, index, fitted_decay = values[:, usable]
    decay = np.where(fitted_decay == 0, TYPICAL_DECAY, fitted_decay)
    flux = lat_flux * band_fraction(index)
    unit = "ph / (cm2 s)"
    return Table(
        [
            Column([lat_name(str(name).strip()) for name in columns["GCNNAME"][usable]], "name", str),
            Column(onset, "onset", unit="s", description="First LAT photon, after the trigger"),
            Column(duration, "duration", unit="s", description="T100 in LAT"),
            Column(index, "photon_index"),
            Column(decay, "decay_index"),
            Column(fitted_decay == 0, "decay_assumed"),
            Column(lat_flux, "flux_lat", unit=unit, description="0.1-100 GeV, mean over the duration"),
            Column(flux, "flux_grid", unit=unit, description="0.1-10 GeV, mean over the duration"),
            Column(
                window_flux(flux, onset, duration, decay),
                "flux_200s",
                unit=unit,
                description="0.1-10 GeV, mean over the 200 s from the onset",
            ),
        ]
    )


@dataclass(frozen=True)
class FluxFit:
    """Bursts per bin = amplitude * exp(-log10(flux) / slope)."""

    amplitude: float
    slope: float
    slope_err: float
    slope_unbinned: float  # maximum likelihood, as a check that needs no bins
    edges: np.ndarray  # log10 of flux
    counts: np.ndarray

    def expected(self, log_flux: ArrayLike) -> np.ndarray:
        return self.amplitude * np.exp(-np.asarray(log_flux) / self.slope)


def fit_flux_law(fluxes: ArrayLike) -> FluxFit:
    """Levenberg-Marquardt fit to the histogram of log10(flux) above `MIN_FLUX`."""
    fluxes = np.asarray(fluxes)
    excess = np.log10(fluxes[fluxes > MIN_FLUX] / MIN_FLUX)
    if len(excess) < _LEAST_BURSTS or excess.max() < 2 * BIN_WIDTH:
        raise GrbrayError(f"the fit needs {_LEAST_BURSTS} bursts above {MIN_FLUX} ph/cm²/s, over three bins")
    counts, edges = np.histogram(excess, BIN_WIDTH * np.arange(excess.max() // BIN_WIDTH + 2))
    centres = edges[1:] - BIN_WIDTH / 2

    def law(x: np.ndarray, at_threshold: float, slope: float) -> np.ndarray:
        return at_threshold * np.exp(-x / slope)

    # Poisson errors come from the model, as those of the counts would favour the emptier bins.
    best = (len(excess) * BIN_WIDTH / excess.mean(), excess.mean())
    for _ in range(10):
        errors = np.sqrt(law(centres, *best))
        best, covariance = curve_fit(law, centres, counts, best, errors, absolute_sigma=True, method="lm")
    at_threshold, slope = map(float, best)
    return FluxFit(
        amplitude=at_threshold * float(np.exp(np.log10(MIN_FLUX) / slope)),
        slope=slope,
        slope_err=float(np.sqrt(covariance[1, 1])),
        slope_unbinned=float(excess.mean()),
        edges=edges + np.log10(MIN_FLUX),
        counts=counts,
    )
