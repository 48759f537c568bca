"""What was seen of a wide localisation: where, how deep and when."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.spatial import KDTree

from grbray.analysis.record import Coverage, Sky
from grbray.report.figures import DPI, drawable, flux_label
from grbray.report.formats import Row

_SIZE = (5.4, 7.2)
_MAP = (0.63, 0.25)  # as shares of the figure


def limits_and_coverage(row: Row, sky: Sky, coverage: list[Coverage]) -> Figure:
    figure = Figure(_SIZE, DPI)
    figure.text(0.5, 0.945, drawable(row["name"]), ha="center", size=14)
    limits, first = (np.array(values, float) for values in (sky.flux_ul, sky.first_in_view))
    typical = float(np.nanmedian(limits)) if np.isfinite(limits).any() else 1.0
    unit, label = flux_label("95% limit", typical)
    # The edge of the field has limits that would drown the rest.
    _map(figure, 0.68, sky, limits / unit, "viridis", label, 3 * typical / unit)
    _map(figure, 0.37, sky, first, "plasma", "First in view (s)", np.inf).set_xlabel("RA (deg)")

    axes = figure.add_axes((0.16, 0.07, _MAP[0], 0.21))
    times, shares = np.array([(0, 0), *((one.time, one.prior_seen) for one in coverage)], float).T
    end = max(1.15 * times[-1], 10)
    axes.step([*times, end], 100 * np.append(shares, shares[-1]), where="post", color="black")
    axes.set(xlim=(0, end), ylim=(0, 105), xlabel="Seconds from the trigger", ylabel="Seen so far (%)")
    return figure


def _map(
    figure: Figure, bottom: float, sky: Sky, values: np.ndarray, colours: str, label: str, cap: float
) -> Axes:
    axes = figure.add_axes((0.16, bottom, *_MAP))
    ra, dec, seen = _unwrapped(np.array(sky.ra)), np.array(sky.dec), np.isfinite(values)
    size = _frame(axes, ra, dec)
    axes.scatter(ra[~seen], dec[~seen], size[~seen], "0.8", lw=0)
    if seen.any():
        top = min(values[seen].max(), cap)
        shown = axes.scatter(ra[seen], dec[seen], size[seen], values[seen], cmap=colours, vmax=top, lw=0)
        extend = "max" if values[seen].max() > top else "neither"
        figure.colorbar(shown, figure.add_axes((0.81, bottom, 0.03, _MAP[1])), label=label, extend=extend)
    return axes


def _unwrapped(ra: np.ndarray) -> np.ndarray:
    """With the cut at the widest gap in RA, unless the positions go all the way round."""
    ordered = np.sort(ra)
    gaps = np.diff(ordered, append=ordered[0] + 360)
    return np.where(ra > ordered[gaps.argmax()], ra - 360, ra) if gaps.max() > 20 else ra


def _frame(axes: Axes, ra: np.ndarray, dec: np.ndarray) -> np.ndarray:
    """Set the axes' ranges, and return the size in square points at which each position meets the next."""
    axes.set(ylabel="Dec (deg)", xlim=(ra.max() + 2, ra.min() - 2))
    axes.set_ylim(max(dec.min() - 2, -90), min(dec.max() + 2, 90))
    axes.xaxis.set_major_formatter(lambda value, _: f"{value % 360:g}")
    axes.locator_params(nbins=5, steps=[1, 2, 3, 6, 10])
    points = axes.transData.transform(np.column_stack([ra, dec])) * 72 / DPI
    spacing = KDTree(points).query(points, [4])[0][:, 0]
    return np.clip(1.25 * spacing, 1.5, 2 * min(np.median(spacing) + 1, 15)) ** 2
