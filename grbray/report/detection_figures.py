"""A detection on the sky and in time."""

from typing import Any

import numpy as np
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Circle

from grbray.analysis.record import Details
from grbray.maps.grid import APERTURE_RADIUS, GRID
from grbray.report import formats
from grbray.report.figures import DPI, drawable
from grbray.report.formats import Row
from grbray.report.smoothing import smoothed
from grbray.sky.directions import Field, project, unit_vectors

# The layouts are fixed, since solving them would double the time that a detection takes.
_SIZE = (5.4, 5.4)
_PALE = LinearSegmentedColormap.from_list("pale", ["white", "#6fb3ec"])  # so that the marks stand out
_MARGIN = 9.0  # degrees shown beyond the searched positions


def sky_map(row: Row, details: Details) -> Figure:
    field, photons = Field.from_equatorial(row["ra"], row["dec"]), details.photons
    directions = (
        unit_vectors([one.ra for one in photons], [one.dec for one in photons]) @ field.equatorial_axes.T
    )
    pixels = GRID.pixel_of(directions)
    counts = np.bincount(pixels[pixels >= 0], minlength=GRID.size**2).reshape(GRID.shape)

    figure = Figure(_SIZE, DPI)
    axes: Any = figure.add_axes((0.135, 0.235, 0.675, 0.675), projection=GRID.wcs(field))
    image = axes.imshow(
        smoothed(counts) / GRID.pixel**2, cmap=_PALE, origin="lower", vmin=0, interpolation="none"
    )
    figure.colorbar(image, figure.add_axes((0.825, 0.235, 0.03, 0.675)), label="Photons per deg², smoothed")
    size = float(np.clip(600 / (len(pixels) + 1), 1, 14))
    axes.scatter(*_to_pixels(*project(directions)), size, "black", ec="white", lw=size / 35, label="photons")

    circles = [(0, 0, row["error_radius"], "darkgreen", "-", f"trigger's error, {row['error_radius']:.3g}°")]
    if row["search_radius"] > row["error_radius"]:
        circles.append((0, 0, row["search_radius"], "darkgreen", "--", "searched positions"))
    if row["best_radius"] is not None:
        label = f"our 90% region, {row['best_radius']:.2f}°"
        circles.append((row["best_x"], row["best_y"], row["best_radius"], "red", "-", label))
    for x, y, radius, colour, style, label in circles:
        axes.add_patch(Circle(_to_pixels(x, y), radius / GRID.pixel, fill=False, ec=colour, ls=style, lw=1.3))
        axes.plot([], [], color=colour, ls=style, label=label)

    reach = min(max(APERTURE_RADIUS + 2, row["search_radius"] + _MARGIN), GRID.half_width)
    limits = _to_pixels(reach, reach)
    axes.set(xlim=limits, ylim=limits, title=_title(row))
    for coordinate, name in zip(axes.coords, ("longitude", "latitude"), strict=True):
        coordinate.set_axislabel(f"Galactic {name}", minpad=0.6)
        coordinate.set_major_formatter("d")
        coordinate.set_ticklabel(exclude_overlapping=True)
    axes.coords.grid(color="0.5", alpha=0.4, linewidth=0.5)
    figure.legend(loc="lower center", ncols=2, frameon=False)
    return figure


def exposure_and_arrivals(row: Row, details: Details) -> Figure:
    figure = Figure(_SIZE, DPI)
    live = figure.add_axes((0.135, 0.2, 0.715, 0.7))
    start, stop = np.array(details.area.start), np.array(details.area.stop)
    live.bar(start, details.area.value, stop - start, align="edge", color="0.85", label="effective area")
    live.set(xlabel="Seconds after the trigger", ylabel="Effective area (cm²)", title=_title(row))
    arrivals = live.twinx()
    time, energy, chance = np.array(
        [(one.time, one.energy, one.burst_probability) for one in details.photons]
    ).T
    own, label = chance >= 0.5, "probably the burst's"
    arrivals.scatter(time[own], energy[own], 14, "tab:blue", label=label)
    arrivals.scatter(time[~own], energy[~own], 14, "none", ec="0.3", label="other photons")
    arrivals.set(yscale="log", ylim=(80, 12e3), ylabel="Energy (MeV)")
    # Plain labels spare the start-up of Matplotlib's mathematics.
    arrivals.set_yticks([100, 300, 1000, 3000, 10000], ["100", "300", "1000", "3000", "10000"])
    arrivals.minorticks_off()
    figure.legend(loc="lower center", ncols=3, frameon=False, fontsize=11)
    return figure


def _to_pixels(x: Any, y: Any) -> tuple[Any, Any]:
    """From degrees on the map plane."""
    return (GRID.half_width - x) / GRID.pixel - 0.5, (GRID.half_width + y) / GRID.pixel - 0.5


def _title(row: Row) -> str:
    return f"{drawable(row['name'])}: {formats.sigma(row)}σ"
