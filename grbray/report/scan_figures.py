"""A scan's candidates on the sky, and their number against chance."""

import numpy as np
from astropy.table import Table
from matplotlib.figure import Figure
from scipy.stats import poisson

from grbray.report.figures import new_figure
from grbray.report.formats import number

_LABELLED = 10


def candidate_map(table: Table) -> Figure:
    figure = new_figure(7.0, 4.4)
    axes = figure.add_subplot(projection="hammer")
    x, y = -np.radians((np.asarray(table["l"]) + 180) % 360 - 180), np.radians(np.asarray(table["b"]))
    rare = np.asarray(table["expected_by_chance"]) < 1
    axes.plot(x[~rare], y[~rare], ".", color="0.55", ms=3, label="chance gives one or more")
    axes.plot(x[rare], y[rare], "o", color="tab:red", ms=5, label="chance gives fewer")
    for rank in np.flatnonzero(rare)[:_LABELLED]:
        axes.annotate(str(rank + 1), (x[rank], y[rank]), (4, 3), textcoords="offset points")
    longitudes = np.arange(-120, 121, 60)
    axes.set_xticks(np.radians(longitudes), [f"{-one % 360}°" for one in longitudes], color="0.4")
    axes.set_yticks(np.radians([-60, -30, 0, 30, 60]))
    axes.grid(color="0.85")
    axes.set_title("Galactic coordinates", size=12)
    figure.legend(loc="outside lower center", ncols=2, frameon=False)
    return figure


def rate_curve(table: Table) -> Figure:
    figure, summary = new_figure(), table.meta["summary"]
    axes = figure.add_subplot(xscale="log", yscale="log")
    rates, least = np.asarray(table["false_alarm_rate"]), summary["least_rate"]
    grid = np.geomspace(least / 2, 2 * rates.max(initial=10 * least), 300)
    expected = grid / least / summary["redraws"]
    axes.fill_between(
        grid, *poisson.interval(0.95, expected), color="0.88", lw=0, label="95% of scans by chance"
    )
    axes.plot(grid, expected, "--", color="0.3", label="chance")
    axes.plot(rates, np.arange(1, len(rates) + 1), "o-", drawstyle="steps-post", ms=3, label="candidates")
    axes.axvline(least, color="tab:red", lw=0.8, label="least rate that the redraws resolve")
    axes.set(
        xlim=grid[[0, -1]],
        ylim=(0.3, None),
        xlabel="False-alarm rate (per year)",
        ylabel="Candidates at this rate or less",
    )
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(lambda value, _: number(value))
    axes.minorticks_off()
    figure.legend(frameon=False, fontsize=10, loc="outside lower center", ncols=2)
    return figure
