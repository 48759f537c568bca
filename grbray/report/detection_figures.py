"""A detection on the sky and in time. The layouts are fixed, since solving them would double the time."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Polygon

from grbray.analysis.record import Details
from grbray.analysis.row import PROBABLE
from grbray.report import formats
from grbray.report.figures import DPI, drawable, flux_label
from grbray.report.formats import Row
from grbray.report.sky_patch import SkyPatch
from grbray.sky.directions import separations, unit_vectors

_SIZE = (5.4, 5.4)
_ZOOM = (5.0, 15.0)  # the map's least and greatest half-width, in radii of our 90% region
_WIDEST = 40.0  # degrees
_MANY = 10  # photons


def sky_map(row: Row, details: Details, title: str = "") -> Figure:
    """About the best position, and wide enough for the trigger's circle unless ours would vanish."""
    best, radius = (row["best_ra"], row["best_dec"]), row["best_radius"]
    offset = float(separations(unit_vectors(*best), unit_vectors(row["ra"], row["dec"])))
    reach = 0 if row["skymap"] else 1.15 * (offset + row["error_radius"])
    patch = SkyPatch(*best, min(float(np.clip(reach, *np.multiply(_ZOOM, radius))), _WIDEST))

    figure = Figure(_SIZE, DPI)
    axes = figure.add_axes((0.2, 0.235, 0.68, 0.68))
    patch.frame(axes)
    axes.xaxis.set_label_coords(0.5, -0.09)
    axes.yaxis.set_label_coords(-0.22, 0.5)
    ra, dec = np.array([(one.ra, one.dec) for one in details.photons]).reshape(-1, 2).T
    _mark_photons(axes, *patch.place(ra, dec), details)
    axes.plot(*patch.circle(*best, radius), color="tab:red", lw=1.4, label=f"our 90% region, {radius:.2g}°")
    if not row["skymap"]:
        label = f"trigger ± {row['error_radius']:.3g}°, {formats.rough(offset)}° away"
        x, y = np.column_stack(
            [
                patch.place(row["ra"], row["dec"]),
                (np.nan, np.nan),
                patch.circle(row["ra"], row["dec"], row["error_radius"]),
            ]
        )
        axes.plot(x, y, "+--", color="darkgreen", markevery=[0], ms=9, lw=1.2, label=label)
    _finish(figure, row, title)
    return figure


def light_curve(row: Row, details: Details, title: str = "", origin: str = "the trigger") -> Figure:
    """The flux in Bayesian blocks, above the photons and the effective area."""
    figure = Figure(_SIZE, DPI)
    fluxes, arrivals = figure.add_axes((0.15, 0.6, 0.81, 0.315)), figure.add_axes((0.15, 0.235, 0.81, 0.345))
    times = details.area.start[0], details.area.stop[-1]
    _draw_blocks(fluxes, details, times)

    time, energy = np.array([(one.time, one.energy / 1e3) for one in details.photons]).reshape(-1, 2).T
    _shade_area(arrivals, details)
    _mark_photons(arrivals, time, energy, details)
    arrivals.set(xlabel=f"Seconds from {origin}", ylabel="Energy (GeV)", yscale="log")
    for axes in (fluxes, arrivals):
        _scale_time(axes, details, *times)
        axes.yaxis.set_label_coords(-0.115, 0.5)
    fluxes.xaxis.set_visible(False)
    arrivals.xaxis.set_label_coords(0.5, -0.18)
    _set_log_range(arrivals, 0.75 * energy.min(initial=0.1), 1.5 * energy.max(initial=3))
    _finish(figure, row, title)
    return figure


def _scale_time(axes: Axes, details: Details, start: float, stop: float) -> None:
    """Logarithmic away from the trigger, if the burst's photons would otherwise crowd about it."""
    own = [abs(one.time) for one in details.photons if one.burst_probability >= 0.5]
    if len(own) >= _MANY and np.median(own) < (stop - start) / 15:
        linear = 10 ** np.floor(np.log10(max(np.quantile(own, 0.1), 1e-3)))
        decades = linear * 10.0 ** np.arange(10)
        ticks = [one for one in (*-decades[1::2], 0, *decades) if start <= one <= stop]
        axes.set_xscale("symlog", linthresh=linear, linscale=0.6)
        axes.set_xticks(ticks, [f"{one:g}".replace("-", "−") for one in ticks])
        axes.set_xlim(start, stop)
    else:
        axes.locator_params("x", nbins=5)
        axes.set_xlim(start - 0.02 * (stop - start), stop + 0.02 * (stop - start))


def _draw_blocks(axes: Axes, details: Details, times: tuple[float, float]) -> None:
    blocks = np.array([(one.t_start, one.t_stop, one.flux, one.flux_err) for one in details.light_curve])
    blocks = blocks.reshape(-1, 4)
    start, stop, flux, error = blocks[(blocks[:, 1] > times[0]) & (blocks[:, 0] < times[1])].T
    start, stop = np.clip([start, stop], *times)
    top = np.minimum(flux + error, 2 * flux).max(initial=1e-9)  # an empty, brief block has a huge error
    unit, label = flux_label("Flux", top)
    flux, error, gap = flux / unit, error / unit, np.full(len(flux), np.nan)
    middle = (start + stop) / 2
    x = np.column_stack([start, stop, gap, middle, middle, gap])
    y = np.column_stack([flux, flux, gap, flux - error, flux + error, gap])
    axes.plot(x.ravel(), y.ravel(), color="black", lw=1.2, label="Bayesian blocks")
    faintest = flux[flux > error].min(initial=top / unit)
    if top / unit < 30 * faintest:
        axes.set(ylim=(-0.04 * top / unit, 1.1 * top / unit), ylabel=label)
        axes.locator_params("y", nbins=4)
    else:
        axes.set(yscale="log", ylabel=label)
        _set_log_range(axes, faintest / 3, 2 * top / unit)


def _set_log_range(axes: Axes, low: float, high: float) -> None:
    """With plain labels, which spare the start-up of Matplotlib's mathematics."""
    steps = (1, 3) if high / low < 200 else (1,)
    ticks = [tick for power in range(-9, 9) for step in steps if low <= (tick := step * 10.0**power) <= high]
    axes.set_yticks(ticks, [f"{tick:g}" for tick in ticks])
    axes.set_ylim(low, high)
    axes.minorticks_off()


def _shade_area(axes: Axes, details: Details) -> None:
    start, stop, area = map(np.array, (details.area.start, details.area.stop, details.area.value))
    heights = 0.95 * area / max(area.max(), 1e-9)
    x, y = np.column_stack([start, start, stop, stop]), np.outer(heights, [0, 1, 1, 0])
    label = f"effective area, up to {area.max():.0f} cm²"
    outline = np.column_stack([x.ravel(), y.ravel()])
    axes.add_artist(Polygon(outline, color="0.88", lw=0, transform=axes.get_xaxis_transform()))
    axes.plot([], [], color="0.88", lw=8, solid_capstyle="butt", label=label)


def _mark_photons(axes: Axes, x: np.ndarray, y: np.ndarray, details: Details) -> None:
    chance = np.array([one.burst_probability for one in details.photons])
    kinds = (
        (chance < 0.5, "none", "0.4", "other photons"),
        ((chance >= 0.5) & (chance < PROBABLE), "lightblue", "tab:blue", "photons 50% likely"),
        (chance >= PROBABLE, "tab:blue", "tab:blue", f"photons {PROBABLE:.0%} likely"),
    )
    for chosen, face, edge, label in kinds:
        if chosen.any():
            size = float(np.clip(60 / np.sqrt(chosen.sum()), 1.5, 4.5))
            axes.plot(x[chosen], y[chosen], "o", ms=size, mfc=face, mec=edge, mew=size / 7, label=label)


def _finish(figure: Figure, row: Row, title: str) -> None:
    figure.text(0.555, 0.93, title or f"{drawable(row['name'])}: {formats.sigma(row)}σ", ha="center", size=14)
    # A key that is placed by hand costs a third of what a legend does.
    lines = [line for axes in figure.axes for line in axes.lines if not str(line.get_label()).startswith("_")]
    lines.sort(key=lambda line: line.get_marker() != "o")
    photons = sum(line.get_marker() == "o" for line in lines)
    for number, line in enumerate(lines):
        x, y = (0.08, 0.1 - 0.037 * number) if number < photons else (0.47, 0.1 - 0.037 * (number - photons))
        sample = Line2D([x, x + 0.025, x + 0.05], [y] * 3, markevery=[1])
        sample.update_from(line)
        sample.set(transform=figure.transFigure, clip_on=False)
        figure.add_artist(sample)
        figure.text(x + 0.07, y - 0.009, str(line.get_label()), size=11)
