"""Units and meanings of the columns of a search, where they add to or differ from those of one map."""

from collections.abc import Sequence
from dataclasses import fields
from typing import Any

import numpy as np
from astropy.table import Table

from grbray.analysis.columns import COLUMNS, masked_column

_FLUX, _FLUENCE = "1 / (cm2 s)", "erg / cm2"

SEARCH_COLUMNS: dict[str, tuple[type, str | None, str]] = COLUMNS | {
    "instrument": (str, None, "whose data were searched"),
    "score": (float, None, "log of the mean likelihood ratio, or the network's estimate of it"),
    "t_start": (float, "s", "from the trigger: start of the interval that fluxes and limits belong to"),
    "t_stop": (float, "s", "from the trigger: end of that interval"),
    "prior_covered": (float, None, "share of the localisation that the limits hold for"),
    "flux": (
        float,
        _FLUX,
        "most likely photon flux in the instrument's band, averaged from t_start to t_stop",
    ),
    "fluence": (float, _FLUENCE, "from t_start to t_stop, for photon_index"),
    "photon_index": (float, None, "of the spectrum E^-index that the fluxes are for"),
    "fitted_index": (float, None, "photon index fitted to a detection, from t_start to t_stop"),
    "fitted_index_err": (float, None, "its standard error"),
    "fitted_flux": (float, _FLUX, "the flux for fitted_index"),
    "fitted_flux_err": (float, _FLUX, "half the width of its 68% interval"),
    "fitted_fluence": (float, _FLUENCE, "the fluence for fitted_index"),
    "fitted_fluence_err": (float, _FLUENCE, "its standard error, with that of the index"),
    "first_photon": (float, "s", "from the trigger: the first that is the burst's with a chance of 90%"),
    "last_photon": (float, "s", "from the trigger: the last such photon"),
    "duration": (float, "s", "from first_photon to last_photon"),
    "max_energy": (float, "MeV", "the highest recorded energy of such a photon"),
    "max_energy_time": (float, "s", "from the trigger: when it came"),
    "near_radius": (float, "deg", "about the best position, or else the trigger's"),
    "n_near": (int, None, "photons within near_radius, from t_start to t_stop"),
    "n_near_expected": (float, None, "background expected among n_near"),
    "prior_seen": (float, None, "share of the localisation that has been in view since the trigger"),
    "best_radius": (float, "deg", "radius of the 90% region about the best position"),
    "n_burst": (float, None, "the burst's photons: the sum of their probabilities"),
    "nearby_sources": (str, None, "steady sources that could be behind a detection, nearest first"),
    "in_view_at_trigger": (
        bool,
        None,
        "whether half of the localisation was in view, with the instrument live",
    ),
    "off_axis_at_trigger": (float, "deg", "angle of the trigger's position from the boresight"),
    "off_axis": (float, "deg", "mean angle from the boresight, from t_start to t_stop"),
    "first_in_view": (float, "s", "from the trigger: the first time in view at or after it"),
    "times_in_view": (
        str,
        None,
        "START:STOP of the first passes within the windows, seconds from the trigger",
    ),
    "search_radius": (float, "deg", "radius of the searched positions"),
    "window_start": (float, "s", "from the trigger: start of the window"),
    "window_stop": (float, "s", "from the trigger: end of the window"),
    "window": (float, "s", "length of the window that the counts and exposure belong to"),
    "covered": (float, "s", "how much of the window the archive's files cover"),
    "exposure": (float, "cm2 s", "mean within 10 deg, over the window"),
    "background": (str, None, "measured (outside the windows) or conditioned (on a flat sky)"),
    "background_window": (float, "s", "time outside the windows that stands for the background"),
    "g_iso": (float, COLUMNS["g_iso"][1], "background within 10 deg, outside the windows"),
    "n_on": (int, None, "photons within 10 deg of the trigger's position, in the window"),
    "n_expected": (float, None, "background expected among n_on"),
    "archive_files": (str, None, "the files that were chosen for the windows"),
    "steady_flux": (float, _FLUX, "most likely flux, if it was constant over the whole window"),
    "steady_flux_err": (float, _FLUX, "half the width of its 68% interval"),
    "steady_flux_ul": (float, _FLUX, "its 95% upper limit"),
    "steady_prior_covered": (float, None, "share of the localisation that this limit holds for"),
    "n_triggers": (int, None, "in view in this window, and stacked"),
    "n_overlapping": (int, None, "left out, since they may share photons with an earlier trigger"),
    "probability": (float, None, "the share of the localisation that this position stands for"),
    "time": (float, "s", "from the trigger"),
    "energy": (float, "MeV", "as recorded"),
    "ra": (float, "deg", "J2000"),
    "dec": (float, "deg", "J2000"),
    "burst_probability": (float, None, "chance that the photon is the burst's"),
}


def table_of(kind: type, rows: Sequence[Any]) -> Table:
    """A column for each field of the dataclass `kind`."""
    names = [field.name for field in fields(kind)]
    values = (np.array([getattr(row, name) for row in rows], object) for name in names)
    columns = [
        masked_column(column, *SEARCH_COLUMNS[name]) for name, column in zip(names, values, strict=True)
    ]
    return Table(columns, names=names, copy=False)
