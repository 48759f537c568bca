"""How a network learned, was chosen, and tells bursts from background."""

from typing import Any

import numpy as np
from astropy.table import Table
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from grbray.networks.comparison import SIGMAS
from grbray.report.figures import new_figure
from grbray.stats.counting import p_value_of


def learning_curves(history: list[dict[str, float]]) -> Figure:
    figure = new_figure()
    loss, quality = figure.subplots(2, sharex=True)
    curves = (
        (loss, "loss", "training, mean over the epoch"),
        (loss, "validation_loss", "validation"),
        (quality, "validation_accuracy", "accuracy"),
        (quality, "validation_auc", "AUC"),
    )
    for axes, name, label in curves:
        axes.plot(
            [epoch["epoch"] for epoch in history], [epoch[name] for epoch in history], "o-", label=label
        )
        axes.legend()
    loss.set(ylabel="Loss", ylim=(0, None))
    quality.set(xlabel="Epoch", ylabel="On validation maps")
    quality.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    return figure


def roc(test: dict[str, Any]) -> Figure:
    figure = new_figure()
    axes = figure.subplots()
    # The logarithmic axis has no place for the first point, at a rate of 0.
    false_rate, true_rate = (test["roc"][f"{kind}_positive_rate"][1:] for kind in ("false", "true"))
    axes.plot(false_rate, true_rate, label=f"{test['maps']} test maps: AUC = {test['auc']:.4f}")
    axes.set(xscale="log", xlabel="False positive rate", ylabel="True positive rate")
    axes.legend(loc="lower right")
    return figure


def pareto_front(trials: Table) -> Figure:
    figure = new_figure()
    axes = figure.subplots()
    trials = trials[np.argsort(trials["multiply_adds"])]
    cost, ratio = np.asarray(trials["multiply_adds"]), np.ma.filled(trials["flux_ratio"].data, np.nan)
    for status, colour in {"stopped": "0.7", "complete": "tab:blue"}.items():
        if (kind := np.asarray(trials["status"] == status)).any():
            axes.scatter(cost[kind], ratio[kind], 14, colour, label=f"{status} ({kind.sum()})")
    front, chosen = np.asarray(trials["pareto"]), np.asarray(trials["chosen"])
    axes.step(cost[front], ratio[front], "tab:orange", where="post", label="Pareto front")
    axes.scatter(cost[chosen], ratio[chosen], 160, "tab:red", marker="*", label="chosen", zorder=3)
    axes.axhline(1, color="0.3", linestyle=":", label="likelihood ratio")
    axes.set(xscale="log", xlabel="Multiply-adds per map", ylabel="Flux needed, over the likelihood ratio's")
    # Untrained networks need so much flux that they would flatten the front.
    top = min(np.nanmax(ratio), max(1.5, 1.2 * ratio[chosen].max()))
    axes.set_ylim(min(np.nanmin(ratio), 1) - 0.02, top + 0.02)
    axes.legend()
    return figure


def p_value_curves(curves: Table, thresholds: Table) -> Figure:
    figure = new_figure()
    axes = figure.subplots()
    for curve in curves.group_by("g_iso").groups:
        g_iso, score = curve["g_iso"][0], np.asarray(curve["score"])
        (line,) = axes.step(score, np.asarray(curve["p_value"]), label=rf"$g_\mathrm{{iso}}$ = {g_iso:g}")
        levels = thresholds[thresholds["g_iso"] == g_iso]
        sampled = np.asarray(levels["sampled_threshold"]), np.asarray(levels["p_value"])
        axes.plot(*sampled, "o", markerfacecolor="none", color=line.get_color())
    axes.plot([], [], color="0.3", label=f"{thresholds['n_maps'][0]:,} plain maps")
    axes.plot([], [], "o", markerfacecolor="none", color="0.3", label="importance sampling")
    for sigma in SIGMAS:
        axes.axhline(float(p_value_of(sigma)), color="0.6", linestyle=":")
        axes.text(
            0.01, float(p_value_of(sigma)), f"{sigma}σ", transform=axes.get_yaxis_transform(), va="bottom"
        )
    axes.set(yscale="log", xlabel="Score (logit)", ylabel="p-value")
    axes.legend(loc="upper right")
    return figure


def efficiency_curves(curves: Table) -> Figure:
    figure = new_figure(5.6, 5.6)
    panels = figure.subplots(len(SIGMAS), sharex=True)
    for axes, sigma in zip(panels, SIGMAS, strict=True):
        for detector in dict.fromkeys(curves["detector"]):
            curve = curves[(curves["detector"] == detector) & (curves["sigma"] == sigma)]
            style = {"color": "black", "linestyle": ":"} if detector == "likelihood ratio" else {}
            axes.plot(curve["photons"], curve["efficiency"], label=detector, **style)
        axes.axhline(0.5, color="0.8", linewidth=0.8, zorder=0)
        axes.set(
            xlim=(0, min(20, curves["photons"].max())), ylim=(0, 1.02), ylabel=f"Share detected at {sigma}σ"
        )
    panels[-1].set_xlabel("Photons expected from the burst")
    panels[-1].xaxis.set_major_locator(MaxNLocator(integer=True))
    panels[0].legend(loc="lower right", fontsize=10)
    return figure
