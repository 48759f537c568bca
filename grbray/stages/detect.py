"""`grbray.detect`: score counts maps, each calibrated on its own exposure and background. Starts no Ray."""

import os
from typing import Any

import numpy as np
from astropy.table import Table

from grbray import storage
from grbray.analysis.one_map import MAX_PHOTONS, analyse
from grbray.errors import GrbrayError
from grbray.instruments.agile.response import load_response
from grbray.maps.conditions import G_ISO_UNIT_NAME, WINDOW_SECONDS, Conditions, KnownBackground, PositionPrior
from grbray.maps.grid import GRID
from grbray.maps.photons import PhotonLists
from grbray.maps.quantities import one_number
from grbray.maps.read import is_map, photons_of, read_background, read_counts, read_exposure, require_matching
from grbray.sky.directions import deproject, longitude_latitude
from grbray.stages.models import load_model
from grbray.stages.records import provenance

G_ISO_RANGE = (0.01, 1e6)  # about 10 is usual, so 1e-4 is that without its factor of 1e-5


def detect(
    counts: Any,
    exposure: Any,
    g_iso: Any = None,
    *,
    background: Any = None,
    model: storage.Location | None = None,
    irf: storage.Location | None = None,
    error_radius: Any = 0.0,
    return_photons: bool = False,
) -> Any:
    """Look for a burst at the centre of each map, and return an astropy Table with a row for each.

    Args:
        counts: a map of 0.5° pixels, a stack of shape (n, rows, columns), or a FITS file.
        exposure: a map in cm² s sr, a FITS file, or a number for a flat exposure in cm² s.
        g_iso: the background in 1e-5 cts/cm²/s/sr. Without it, each map's test is conditioned on its total.
        background: the same, or a map of the background's intensity or expected counts, whose level is
            left free. Near the Galactic plane there is no significance without such a map.
        model: the folder of a trained model, instead of the shipped one.
        irf: a folder of official response files, instead of the built-in response.
        error_radius: the trigger's 68% error radius in degrees. Up to 1°, the paper's disc is searched.
        return_photons: also return a table of the detections' photons, with their burst probabilities.

    Numbers and arrays may be Quantities.

    >>> counts = np.zeros((100, 100))
    >>> counts[49:51, 49:51] = 1
    >>> bool(grbray.detect(counts, 40e3, g_iso=10.4)["sigma"][0] > 5)
    True
    """
    if g_iso is not None and background is not None:
        raise GrbrayError("give g_iso or background, not both")
    background, g_iso, sky_shape = g_iso if background is None else background, None, None
    error_radius = one_number(error_radius, "the error radius", "deg", 0, 180)
    counts_map = read_counts(counts)
    exposure_map = read_exposure(exposure, counts_map.frame)
    require_matching(counts_map, exposure_map)
    photons = photons_of(counts_map, MAX_PHOTONS)
    if is_map(background):
        sky_shape = read_background(background, counts_map, exposure_map, photons.sizes.mean()).ravel()
    elif background is not None:
        g_iso = one_number(background, "the background g_iso", G_ISO_UNIT_NAME, *G_ISO_RANGE)
    observation = Conditions(
        exposure_map.values,
        None if g_iso is None else KnownBackground(g_iso),
        PositionPrior.from_error(error_radius),
        load_response(irf),
        dispersion=exposure_map.dispersion,
        duration=counts_map.duration or exposure_map.duration or WINDOW_SECONDS,
        centre=counts_map.centre or exposure_map.centre,
        other_band=counts_map.other_band or exposure_map.other_band,
        frame=counts_map.frame,
        sky_shape=sky_shape,
    )
    trained = load_model(model)
    analysis = analyse(photons, observation, trained)
    inputs = {
        name: str(value) if isinstance(value, str | os.PathLike) or not is_map(value) else "array"
        for name, value in (("counts", counts), ("exposure", exposure), ("background", background))
        if name != "background" or sky_shape is not None
    }
    analysis.table.meta = provenance(
        configuration={"g_iso": g_iso, "error_radius": error_radius, "seed": 0},
        inputs=inputs,
        model=trained.digest,
        response=observation.response.name,
    )
    if return_photons:
        return analysis.table, _photon_table(photons, observation, analysis.membership)
    return analysis.table


def _photon_table(photons: PhotonLists, observation: Conditions, membership: np.ndarray) -> Table:
    listed = ~np.isnan(membership)
    pixels = photons.pixels[listed]
    x, y = observation.frame.from_grid(*(axis[pixels] for axis in GRID.centres))
    angles = {"x": x, "y": y}
    if observation.centre is not None:
        angles["ra"], angles["dec"] = longitude_latitude(deproject(x, y) @ observation.centre.equatorial_axes)
    columns = {"map": photons.owners[listed], **angles, "burst_probability": membership[listed]}
    return Table(columns, units=dict.fromkeys(angles, "deg"))
