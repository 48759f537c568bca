"""A trigger's result. What was not measured is None; `columns` has the units and meanings."""

from dataclasses import dataclass
from enum import StrEnum


class Status(StrEnum):
    OK = "ok"
    NO_BACKGROUND = "no_background"
    FLAGGED_TIME = "flagged_time"
    POSITION_EXCLUDED = "position_excluded"
    OUT_OF_VIEW = "out_of_view"
    LOW_EXPOSURE = "low_exposure"
    NO_EXPOSURE = "no_exposure"
    NO_DATA = "no_data"
    DAMAGED_FILE = "damaged_file"
    INVALID = "invalid"
    CUT_ERROR = "cut_error"
    CUT_LATITUDE = "cut_latitude"
    CUT_DATE = "cut_date"


@dataclass(kw_only=True, slots=True)
class Result:
    status: Status
    instrument: str | None = None
    detector: str | None = None
    score: float | None = None
    cv: float | None = None
    p_value: float | None = None
    p_value_err: float | None = None
    sigma: float | None = None
    sigma_is_lower_bound: bool | None = None
    sigma_likelihood: float | None = None

    t_start: float | None = None
    t_stop: float | None = None
    prior_covered: float | None = None
    flux: float | None = None
    flux_err: float | None = None
    flux_lo: float | None = None
    flux_hi: float | None = None
    flux_ul: float | None = None
    fluence: float | None = None
    fluence_err: float | None = None
    fluence_ul: float | None = None
    photon_index: float | None = None

    best_x: float | None = None
    best_y: float | None = None
    best_ra: float | None = None
    best_dec: float | None = None
    best_radius: float | None = None
    n_burst: float | None = None
    nearby_sources: str | None = None
    first_photon: float | None = None
    last_photon: float | None = None
    duration: float | None = None
    max_energy: float | None = None
    max_energy_time: float | None = None
    fitted_index: float | None = None
    fitted_index_err: float | None = None
    fitted_flux: float | None = None
    fitted_flux_err: float | None = None
    fitted_fluence: float | None = None
    fitted_fluence_err: float | None = None

    near_radius: float | None = None
    n_near: int | None = None
    n_near_expected: float | None = None

    in_view_at_trigger: bool | None = None
    off_axis_at_trigger: float | None = None
    off_axis: float | None = None
    first_in_view: float | None = None
    times_in_view: str | None = None
    search_radius: float | None = None

    window_start: float | None = None
    window: float | None = None
    covered: float | None = None
    exposure: float | None = None
    dispersion: bool | None = None
    background: str | None = None
    background_window: float | None = None
    g_iso: float | None = None
    n_on: int | None = None
    n_expected: float | None = None
    n_off: int | None = None
    sigma_lima: float | None = None
    sigma_lima_ten: float | None = None

    archive_files: str | None = None
    note: str | None = None


@dataclass(kw_only=True, slots=True)
class WindowResult:
    """Its significance takes no account of the other windows."""

    window_start: float
    window_stop: float
    exposure: float
    n_on: int
    n_expected: float | None = None
    detector: str | None = None
    score: float | None = None
    p_value: float | None = None
    sigma: float | None = None
    sigma_is_lower_bound: bool | None = None
    t_start: float | None = None
    t_stop: float | None = None
    prior_covered: float | None = None
    flux_ul: float | None = None
    fluence_ul: float | None = None
    photon_index: float | None = None
    steady_flux: float | None = None
    steady_flux_err: float | None = None
    steady_flux_ul: float | None = None
    steady_prior_covered: float | None = None
