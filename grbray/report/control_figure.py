"""Stated against observed p-values, at times with no trigger."""

import numpy as np
from matplotlib.figure import Figure
from scipy.special import betaincinv

from grbray.report.figures import new_figure

_MOST_POINTS = 400


def stated_against_observed(p_values: np.ndarray) -> Figure:
    count = len(p_values)
    spread = np.geomspace(1, count, _MOST_POINTS) if count > _MOST_POINTS else np.arange(1, count + 1)
    ranks = np.unique(spread.round().astype(int))
    stated, observed = np.sort(p_values)[ranks - 1], ranks / count
    # The k-th smallest of n uniform numbers has a beta distribution.
    low, high = (betaincinv(ranks, count + 1 - ranks, level) for level in (0.025, 0.975))

    figure = new_figure(5.4, 5.0)
    axes = figure.subplots()
    label = "95% band for exact p-values"
    axes.fill_betweenx(observed, low, high, color="0.85", linewidth=4 * (count == 1), label=label)
    axes.plot([0.5 / count, 1], [0.5 / count, 1], color="0.3", linewidth=0.8, label="observed = stated")
    axes.plot(stated, observed, "o", markersize=3.5, label=f"controls ({count})")
    axes.set(xscale="log", yscale="log", xlabel="Stated p-value", ylabel="Share of controls at or below it")
    figure.legend(loc="outside lower center", ncols=2, frameon=False)
    return figure
