"""The paper's Figures 4 and 5: fluxes of LAT bursts, and the law fitted to them."""

import numpy as np
from astropy.table import Table
from matplotlib.figure import Figure

from grbray.instruments.agile import paper
from grbray.maps.conditions import WINDOW_SECONDS
from grbray.report.figures import new_figure
from grbray.triggers.lat_fluxes import MIN_FLUX, FluxFit

_FLUX_LABEL = "flux at 0.1–10 GeV (ph cm$^{-2}$ s$^{-1}$)"


def flux_against_duration(bursts: Table) -> Figure:
    figure = new_figure(7, 4.8)
    axes = figure.subplots()
    duration, catalogued, in_window = (np.asarray(bursts[k]) for k in ("duration", "flux_grid", "flux_200s"))
    axes.vlines(duration, catalogued, in_window, color="0.85", linewidth=0.6, zorder=0)
    axes.scatter(duration, catalogued, s=14, color="tab:red", label="over the LAT duration")
    axes.scatter(duration, in_window, s=16, color="tab:green", marker="^", label="over 200 s")
    axes.axvline(WINDOW_SECONDS, color="0.4", linestyle=":")
    axes.axhline(MIN_FLUX, color="0.4", linestyle="--", label="least flux in the fit")
    axes.set(xscale="log", yscale="log", xlabel="LAT duration $T_{100}$ (s)", ylabel=f"Mean {_FLUX_LABEL}")
    axes.legend()
    return figure


def flux_distribution(fit: FluxFit) -> Figure:
    figure = new_figure(7, 5.6)
    top, bottom = figure.subplots(2, sharex=True, height_ratios=(3, 1))
    centres, smooth = (fit.edges[1:] + fit.edges[:-1]) / 2, np.linspace(fit.edges[0], fit.edges[-1], 200)
    published = (
        np.exp(-smooth / paper.FLUX_SLOPE) * fit.counts.sum() / np.exp(-centres / paper.FLUX_SLOPE).sum()
    )
    top.stairs(fit.counts, 10**fit.edges, fill=True, color="0.8", label=f"{fit.counts.sum()} LAT bursts")
    top.plot(10**smooth, fit.expected(smooth), label=f"fit: b = {fit.slope:.3f} ± {fit.slope_err:.3f}")
    top.plot(10**smooth, published, "--", label=f"paper: b = {paper.FLUX_SLOPE}, for as many bursts")
    top.set(xscale="log", ylabel="Bursts per bin")
    top.legend()
    expected = fit.expected(centres)
    bottom.errorbar(10**centres, fit.counts - expected, np.sqrt(expected), fmt="o", markersize=4)
    bottom.axhline(0, color="0.4", linewidth=0.8)
    bottom.set(xlabel=f"200 s {_FLUX_LABEL}", ylabel="Data − fit")
    return figure
