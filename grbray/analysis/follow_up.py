"""One trigger's result, from its own window and from the hours before it."""

from dataclasses import replace

import numpy as np
from astropy.table import Table

from grbray.analysis.columns import result_table
from grbray.analysis.confusion import OffField, confusion, steady_sky_p_value
from grbray.analysis.one_map import Analysis, analyse, aperture_counts
from grbray.maps.conditions import Conditions, MeasuredBackground
from grbray.maps.grid import APERTURE_RADIUS, GRID
from grbray.maps.photons import PhotonLists
from grbray.networks.model import Model
from grbray.stats.counting import p_value_of, sigma_of
from grbray.stats.sampler import MAX_SIGMA

MIN_OFF_RATIO = 5.0  # of exposure before the trigger to exposure after it; 6 hours give about 30


def follow_up(
    pixels: np.ndarray,
    observation: Conditions,
    off: OffField,
    background: MeasuredBackground,
    model: Model | None,
) -> Analysis:
    """Which test is used depends only on the exposures and on the photons before the trigger."""
    photons = PhotonLists.from_sizes([len(pixels)], pixels)
    measured = replace(observation, background=background if background.exposure > 0 else None)
    if reason := confusion(off, observation):
        return Analysis(_confused_row(photons, measured, off, reason), np.full(len(pixels), np.nan))
    on_exposure = GRID.central_exposure(observation.exposure, APERTURE_RADIUS)
    if off.grid.central_exposure(off.exposure, APERTURE_RADIUS) >= MIN_OFF_RATIO * on_exposure:
        return analyse(photons, measured, model)
    analysis = analyse(photons, replace(observation, background=None), model)
    if analysis.table["status"][0] == "ok":
        note = "too little data before the trigger, so a steady source is not ruled out"
        analysis.table.update(result_table(1, status="no_background", note=note)["status", "note"])
    return analysis


def _confused_row(photons: PhotonLists, observation: Conditions, off: OffField, reason: str) -> Table:
    row = aperture_counts(photons, observation) | {
        "status": "confused",
        "note": reason,
        "exposure": GRID.central_exposure(observation.exposure, APERTURE_RADIUS),
        "dispersion": observation.dispersion,
    }
    # Li & Ma compares regions of different sizes here, which only an isotropic sky allows.
    if observation.prior.is_wide or observation.background is None:
        row |= {"sigma_lima": None, "sigma_lima_ten": None}
    if (p_value := steady_sky_p_value(photons.pixels, observation, off)) is not None:
        resolved = max(p_value, float(p_value_of(MAX_SIGMA)))
        row |= {"detector": "on_off", "p_value": resolved, "sigma": sigma_of(resolved)}
        row["sigma_is_lower_bound"] = resolved > p_value
    return result_table(1, **row)
