"""The paper's Figures 7 to 10: what the simulated maps hold."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from scipy.ndimage import gaussian_filter

from grbray.maps.grid import GRID
from grbray.maps.photons import PhotonLists
from grbray.networks.architecture import SMOOTHING_RADIUS, SMOOTHING_WIDTH
from grbray.report.figures import new_figure
from grbray.report.formats import counted, number
from grbray.simulation.maps import SimulatedMaps

_INTENSITY = "Smoothed intensity (ph/cm²/s/sr)"


def example_maps(maps: SimulatedMaps, exposure: np.ndarray) -> Figure:
    """The first two maps of each kind, on one colour scale."""
    chosen = np.concatenate([np.flatnonzero(kind)[:2] for kind in _kinds(maps).values()])
    images = [_mean_intensity(maps.photons[index : index + 1], exposure) for index in chosen]
    figure = new_figure(5.6, 4.9)
    panels = figure.subplots(2, 2, sharex=True, sharey=True).ravel()
    for axes, index, image in zip(panels, chosen, images, strict=True):
        shown = _show(axes, image, np.max(images))
        kind = f"burst of {number(maps.flux[index], '.1e')}" if maps.flux[index] else "background"
        axes.set_title(f"{kind}, {counted(maps.photons.sizes[index], 'photon')}", size=11)
    figure.colorbar(shown, ax=panels, label=_INTENSITY, aspect=35)
    return figure


def counts_histograms(maps: SimulatedMaps) -> Figure:
    figure = new_figure()
    axes, sizes = figure.subplots(), maps.photons.sizes
    top = int(np.quantile(sizes, 0.99))
    for (name, kind), colour in zip(_kinds(maps).items(), ("tab:red", "tab:blue"), strict=True):
        counts = np.bincount(sizes[kind], minlength=top + 1)[: top + 1]
        label = f"{name}: mean {sizes[kind].mean():.1f}"
        axes.stairs(counts, np.arange(top + 2) - 0.5, fill=True, alpha=0.5, color=colour, label=label)
    axes.set(xlabel="Photons in a map (the fullest 1% lie beyond the axis)", ylabel="Maps")
    axes.legend()
    return figure


def stacked_maps(maps: SimulatedMaps, exposure: np.ndarray) -> Figure:
    figure = new_figure(5.6, 4.3)
    for axes, (name, kind) in zip(figure.subplots(1, 2, sharey=True), _kinds(maps).items(), strict=True):
        image = _mean_intensity(maps.photons[kind], exposure)
        bar = figure.colorbar(_show(axes, 1e3 * image, 1e3 * image.max()), ax=axes, location="bottom")
        bar.set_label("$10^{-3}$ ph/cm²/s/sr")
        axes.set_title(f"{name}, {kind.sum()} maps", size=11)
    return figure


def _kinds(maps: SimulatedMaps) -> dict[str, np.ndarray]:
    return {"background only": maps.flux == 0, "with a burst": maps.flux > 0}


def _mean_intensity(photons: PhotonLists, exposure: np.ndarray) -> np.ndarray:
    counts = np.bincount(photons.pixels, minlength=exposure.size).reshape(exposure.shape)
    # Smoothing both keeps the edges of the map, and of the exposure, unbiased.
    return _smoothed(counts) / np.maximum(_smoothed(exposure), np.finfo(float).tiny) / len(photons)


def _smoothed(image: np.ndarray) -> np.ndarray:
    """As the paper's network sees a map."""
    width, radius = SMOOTHING_WIDTH / GRID.pixel, round(SMOOTHING_RADIUS / GRID.pixel)
    return gaussian_filter(image.astype(float), width, mode="constant", radius=radius)


def _show(axes: Axes, image: np.ndarray, top: float) -> AxesImage:
    edge = GRID.half_width
    axes.set(xlabel="Offset in l (deg)", ylabel="Offset in b (deg)")
    axes.label_outer()
    extent = (edge, -edge, -edge, edge)
    return axes.imshow(image, "magma", origin="lower", extent=extent, vmin=0, vmax=top, interpolation="none")
