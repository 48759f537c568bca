"""A calibration's tables, and the paper's way of reading a significance from them."""

from dataclasses import dataclass

import numpy as np
from astropy.table import Table, vstack
from scipy.special import expit

from grbray import storage
from grbray.errors import GrbrayError
from grbray.instruments.agile.response import Response
from grbray.maps.conditions import G_ISO_UNIT_NAME
from grbray.networks.model import Model
from grbray.stats.counting import p_value_of
from grbray.stats.sampler import Tail
from grbray.stats.thresholds import TABLE_SIGMAS, ScoreHistogram, fit_across_background
from grbray.tables import read_table

THRESHOLDS, CURVE, FIT = "thresholds.ecsv", "p_values.ecsv", "fit.ecsv"
_UNITS = {"g_iso": G_ISO_UNIT_NAME}


def _masking_nan(rows: list[dict[str, float]]) -> Table:
    return Table({name: np.ma.masked_invalid([row[name] for row in rows]) for name in rows[0]}, masked=True)


def threshold_table(histograms: dict[float, ScoreHistogram], tails: dict[float, Tail]) -> Table:
    """Table 1. The `sampled_` columns are the importance sampler's view of the same thresholds."""
    rows = []
    for g_iso, histogram in histograms.items():
        for sigma in TABLE_SIGMAS:
            threshold, n_above = histogram.threshold(sigma) or (np.nan, np.nan)
            sampled = tails[g_iso].significance(np.array([threshold]))
            unresolved = 0 * threshold
            rows.append(
                {
                    "g_iso": g_iso,
                    "sigma": sigma,
                    "p_value": float(p_value_of(sigma)),
                    "threshold": threshold,
                    "one_minus_cv": expit(-threshold),
                    "n_maps": histogram.n_maps,
                    "n_above": n_above,
                    "sampled_p_value": sampled.p_value[0] + unresolved,
                    "sampled_p_value_err": sampled.p_value_err[0] + unresolved,
                    "sampled_threshold": float(tails[g_iso].threshold(p_value_of(sigma))),
                }
            )
    table = _masking_nan(rows)
    table["n_above"] = np.ma.array(table["n_above"].filled(0), dtype=int, mask=table["n_above"].mask)
    table["g_iso"].unit = _UNITS["g_iso"]
    return table


def curve_table(histograms: dict[float, ScoreHistogram], tails: dict[float, Tail]) -> Table:
    """The p-value at every score that a map reached."""
    curves = []
    for g_iso, histogram in histograms.items():
        columns = {
            "g_iso": np.full(len(histogram.bins), g_iso),
            "score": histogram.scores,
            "n_above": histogram.n_above,
            "p_value": histogram.n_above / histogram.n_maps,
            "sampled_p_value": tails[g_iso].significance(histogram.scores).p_value,
        }
        curves.append(Table(columns, units=_UNITS))
    return vstack(curves)


def fit_table(thresholds: Table) -> Table:
    """threshold = intercept + slope · ln g_iso."""
    rows = []
    for sigma in TABLE_SIGMAS:
        resolved = thresholds[(thresholds["sigma"] == sigma) & ~thresholds["threshold"].mask]
        fit = fit_across_background(np.asarray(resolved["g_iso"]), np.asarray(resolved["threshold"]))
        intercept, slope = fit or (np.nan, np.nan)
        rows.append({"sigma": sigma, "intercept": intercept, "slope": slope})
    return _masking_nan(rows)


@dataclass(frozen=True, eq=False)
class PaperCalibration:
    fit: Table
    dispersion: bool

    @classmethod
    def open(cls, folder: storage.Location, model: Model) -> "PaperCalibration":
        fit = read_table(storage.join(folder, FIT))
        configuration = fit.meta["configuration"]
        if configuration["model"] != model.digest:
            raise GrbrayError(
                f"{folder} calibrates the model {configuration['model']}, not this one, {model.digest}"
            )
        resolved = fit[~np.ma.getmaskarray(fit["slope"])]
        if not len(resolved):
            raise GrbrayError(
                f"{folder} has no fit across g_iso: it needs two levels, with enough maps for 3σ"
            )
        return cls(resolved, configuration["dispersion"])

    def sigma(self, score: float, g_iso: float, dispersion: bool, response: Response) -> float:
        """The highest level of Table 1 that `score` reaches, or 0. It takes no account of the exposure."""
        converted = g_iso * response.dispersion_gain ** (int(dispersion) - int(self.dispersion))
        reached = score >= self.fit["intercept"] + self.fit["slope"] * np.log(converted)
        return float(np.max(np.asarray(self.fit["sigma"])[reached], initial=0))
