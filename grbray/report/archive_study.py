"""The paper's Figures 1 to 3: how a field is exposed, and its background."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from grbray.instruments.agile import paper
from grbray.maps.conditions import WINDOW_SECONDS
from grbray.maps.survey import Survey
from grbray.report.figures import new_figure
from grbray.sky.time import Instant


def exposure_pattern(survey: Survey) -> Figure:
    figure, axes = _figure(survey)
    time, exposure = np.asarray(survey.pattern["time"]), np.asarray(survey.pattern["exposure"])
    axes.stairs(exposure, np.append(time, time[-1] + 1) - time[0])
    # Of the windows that hold nearly all they can, the middle one is centred on the pass.
    held = np.convolve(exposure, np.ones(round(WINDOW_SECONDS)), "valid")
    best = np.flatnonzero(held >= 0.999 * held.max())
    start = best[len(best) // 2]
    axes.vlines([start, start + WINDOW_SECONDS], 0, exposure.max(), "tab:red", ":", label="200 s window")
    axes.set(xlabel=f"Seconds from {Instant(time[0])}", ylabel="Exposure in 1 s (cm$^2$ s)")
    axes.legend()
    return figure


def exposure_distribution(survey: Survey) -> Figure:
    figure, axes = _figure(survey)
    exposure, mean = np.asarray(survey.exposures["exposure"]), survey.well_exposed.mean()
    axes.hist(exposure, bins=40, color="0.75", label=f"{len(exposure)} windows, mean {exposure.mean():.0f}")
    axes.axvline(paper.MIN_EXPOSURE * survey.gain, color="0.3", linestyle=":", label="the paper's cut")
    axes.axvline(mean, label=f"mean above the cut: {mean:.0f}")
    published = paper.EXPOSURE * survey.gain
    axes.axvline(
        published, color="tab:orange", linestyle="--", label=f"paper, in this convention: {published:.0f}"
    )
    axes.set(xlabel="Exposure in 200 s (cm$^2$ s)", ylabel="Windows")
    axes.legend()
    return figure


def background_distribution(survey: Survey) -> Figure:
    figure, axes = _figure(survey)
    levels = survey.well_measured
    axes.hist(
        levels, bins="auto", color="0.75", label=f"{len(levels)} windows of {paper.MIN_COUNTS} counts or more"
    )
    axes.axvline(
        levels.mean(), label=f"mean {levels.mean():.1f}, standard deviation {levels.std(ddof=1):.1f}"
    )
    mean, spread = paper.G_ISO / survey.gain, paper.G_ISO_STD / survey.gain
    axes.axvline(
        mean, color="tab:orange", linestyle="--", label=f"paper, in this convention: {mean:.1f}, {spread:.1f}"
    )
    axes.set(xlabel=r"$g_\mathrm{iso}$ in 6 h ($10^{-5}$ cts cm$^{-2}$ s$^{-1}$ sr$^{-1}$)", ylabel="Windows")
    axes.legend()
    return figure


def _figure(survey: Survey) -> tuple[Figure, Axes]:
    figure = new_figure(7, 4.8)
    axes = figure.subplots()
    axes.set_title(f"Within 10°, {'with' if survey.dispersion else 'without'} energy dispersion")
    axes.set_ymargin(0.35)  # room for the legend
    return figure, axes
