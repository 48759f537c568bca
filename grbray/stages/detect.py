"""`grbray.detect`: score counts maps, each calibrated on its own exposure and background. Starts no Ray."""

import os
from typing import Any

import numpy as np
from astropy.table import Table

from grbray import storage
from grbray.analysis.one_map import MAX_PHOTONS, analyse
from grbray.errors import GrbrayError
from grbray.instruments.agile.response import load_response
from grbray.maps.conditions import WINDOW_SECONDS, Conditions, KnownBackground, PositionPrior
from grbray.maps.grid import GRID
from grbray.maps.photons import PhotonLists
from grbray.maps.read import photons_of, read_counts, read_exposure, require_matching
from grbray.sky.directions import longitude_latitude
from grbray.stages.models import load_model
from grbray.stages.records import provenance


def detect(
    counts: Any,
    exposure: Any,
    g_iso: float | None = None,
    *,
    model: storage.Location | None = None,
    irf: storage.Location | None = None,
    error_radius: float = 0.0,
    return_photons: bool = False,
) -> Any:
    """Look for a burst at the centre of each map, and return an astropy Table with a row for each.

    Args:
        counts: a 100 x 100 map, a stack of shape (n, 100, 100), or a FITS file.
        exposure: a map in cm² s sr, a FITS file, or a number for a flat exposure in cm² s.
        g_iso: the background in 1e-5 cts/cm²/s/sr. Without it, each map's test is conditioned on its total.
        model: the folder of a trained model, instead of the shipped one.
        irf: a folder of official response files, instead of the built-in response.
        error_radius: the trigger's 68% error radius in degrees. Up to 1°, the paper's disc is searched.
        return_photons: also return a table of the detections' photons, with their burst probabilities.
    """
    if g_iso is not None and not (np.ndim(g_iso) == 0 and 0 < g_iso < np.inf):
        raise GrbrayError(f"the background g_iso must be one positive number, not {g_iso}")
    if not 0 <= error_radius <= 180:
        raise GrbrayError(f"the error radius must be between 0 and 180 degrees, not {error_radius}")
    counts_map, exposure_map = read_counts(counts), read_exposure(exposure)
    require_matching(counts_map, exposure_map)
    photons = photons_of(counts_map, MAX_PHOTONS)
    observation = Conditions(
        exposure_map.values,
        None if g_iso is None else KnownBackground(float(g_iso)),
        PositionPrior.from_error(error_radius),
        load_response(irf),
        dispersion=exposure_map.dispersion,
        duration=counts_map.duration or exposure_map.duration or WINDOW_SECONDS,
        centre=counts_map.centre or exposure_map.centre,
        other_band=counts_map.other_band or exposure_map.other_band,
    )
    trained = load_model(model)
    analysis = analyse(photons, observation, trained)
    inputs = {
        name: str(value) if isinstance(value, str | os.PathLike | float | int) else "array"
        for name, value in (("counts", counts), ("exposure", exposure))
    }
    analysis.table.meta = provenance(
        configuration={"g_iso": g_iso and float(g_iso), "error_radius": float(error_radius), "seed": 0},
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
    angles = {"x": GRID.centres[0][pixels], "y": GRID.centres[1][pixels]}
    if observation.centre is not None:
        angles["ra"], angles["dec"] = longitude_latitude(
            GRID.directions[pixels] @ observation.centre.equatorial_axes
        )
    columns = {"map": photons.owners[listed], **angles, "burst_probability": membership[listed]}
    return Table(columns, units=dict.fromkeys(angles, "deg"))
