"""The columns of a result row. A value that was not measured is masked, and `status` says why."""

from typing import Any

import numpy as np
from astropy.table import MaskedColumn, Table

from grbray.maps.conditions import G_ISO_UNIT_NAME

_FLUX = "1 / (cm2 s)"

# name: (type, unit, description)
COLUMNS: dict[str, tuple[type, str | None, str]] = {
    "status": (str, None, "ok, or why a value is missing or was found in another way"),
    "detector": (str, None, "what gave p_value and sigma: cnn or likelihood"),
    "exposure": (float, "cm2 s", "mean within 10 deg"),
    "dispersion": (bool, None, "whether exposure and g_iso are on the scale with energy dispersion"),
    "background": (str, None, "known, conditioned (on the total count), or map (its shape is given)"),
    "g_iso": (float, G_ISO_UNIT_NAME, "isotropic background"),
    "n_on": (int, None, "photons within 10 deg"),
    "n_off": (int, None, "photons behind the background of sigma_lima"),
    "score": (float, None, "the detector's logit, or log likelihood ratio"),
    "cv": (float, None, "the network's output between 0 and 1; for display only"),
    "p_value": (float, None, "chance of this score or more without a burst"),
    "p_value_err": (float, None, "standard error of p_value from sampling"),
    "sigma": (float, None, "one-sided significance of p_value, never below 0"),
    "sigma_is_lower_bound": (bool, None, "the significance is beyond what was resolved"),
    "sigma_likelihood": (float, None, "significance of the likelihood ratio, at most 8"),
    "sigma_lima": (float, None, "Li & Ma in 10 deg, signed, for any counts"),
    "sigma_lima_ten": (float, None, "Li & Ma where both windows hold ten counts"),
    "flux": (float, _FLUX, "most likely photon flux, 100-10000 MeV, averaged over the exposure"),
    "flux_err": (float, _FLUX, "half the width of the 68% interval"),
    "flux_lo": (float, _FLUX, "lower end of the 68% interval"),
    "flux_hi": (float, _FLUX, "upper end of the 68% interval"),
    "flux_ul": (float, _FLUX, "95% upper limit"),
    "fluence": (float, "erg / cm2", "flux times the window's length, for a photon index of 2.1"),
    "fluence_err": (float, "erg / cm2", "half the width of the 68% interval"),
    "fluence_ul": (float, "erg / cm2", "95% upper limit"),
    "best_x": (float, "deg", "best position on the map plane, towards growing longitude"),
    "best_y": (float, "deg", "best position on the map plane, towards the Galactic north"),
    "best_ra": (float, "deg", "best position, J2000"),
    "best_dec": (float, "deg", "best position, J2000"),
    "best_radius": (float, "deg", "radius of the 90% region about the best position; statistical only"),
    "note": (str, None, "details of the status"),
}


def masked_column(values: Any, kind: type, unit: str | None, description: str) -> MaskedColumn:
    """Masked wherever a value is None or NaN. A number that loses its mask is NaN, and not 0."""
    values = np.asarray(values)
    missing = values != values
    if values.dtype == object:
        missing |= np.equal(values, np.array(None))
    data: np.ndarray = np.where(missing, np.nan if kind is float else kind(), values).astype(kind)
    return MaskedColumn(data, mask=missing, unit=unit, description=description)


def result_table(n_rows: int, **values: Any) -> Table:
    """Every column, from a value for each row or one for all. Those not given are masked."""
    table = Table()
    for name, details in COLUMNS.items():
        table[name] = masked_column(np.broadcast_to(values.pop(name, None), n_rows), *details)
    assert not values, f"unknown columns: {list(values)}"
    return table
