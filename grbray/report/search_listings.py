"""The columns of a search's tables, and the facts shown of one trigger."""

from collections.abc import Callable

from grbray.report import formats
from grbray.report.formats import MISSING, Row
from grbray.report.listings import AFTER_TRIGGER, Cell, Column, interval_column, number_column, text_column
from grbray.report.verdict import has_flux

_FLUX, _FLUENCE = "ph/cm²/s", "erg/cm²"


def _limit(value: float | None) -> Cell:
    return Cell(MISSING if value is None else f"< {formats.upper_limit(value)}", value)


def _measurement_or_limit(row: Row, name: str) -> Cell:
    if has_flux(row):
        return Cell(formats.with_error(row[name], row[f"{name}_err"]), row[name])
    return _limit(row[f"{name}_ul"])


def _limit_column(title: str, name: str, unit: str) -> Column:
    return Column(title, lambda row: _limit(row[name]), unit)


def _share_column(title: str, name: str) -> Column:
    return Column(title, lambda row: Cell(formats.share(row[name]), row[name]), "of the localisation")


def _fact(title: str, needs: str, text: Callable[[Row], str], unit: str = "", kind: str = "text") -> Column:
    """Missing unless the row has a value for `needs`."""
    return Column(title, lambda row: Cell(MISSING if row[needs] is None else text(row)), unit, kind)


def _photons_near(row: Row) -> str:
    seen, expected = f"{row['n_near']} in {row['near_radius']:.2g}°", row["n_near_expected"]
    return seen if expected is None else f"{seen}, against {formats.rough(expected)} expected"


def _view_at_trigger(row: Row) -> str:
    if row["off_axis_at_trigger"] is None:
        return "no data taken"
    return (
        f"{'in' if row['in_view_at_trigger'] else 'out of'} view, {row['off_axis_at_trigger']:.0f}° off axis"
    )


def _trigger_position(row: Row) -> str:
    if row["skymap"]:
        return "a sky map"
    radius = row["error_radius"]
    level = "assumed" if row["error_assumed"] else formats.containment(row["error_containment"])
    return f"{formats.position(row['ra'], row['dec'], radius)} ± {radius:.3g}° ({level})"


def _best_position(row: Row) -> str:
    return f"{formats.region(row['best_ra'], row['best_dec'], row['best_radius'])} (90%)"


def _fitted_flux(row: Row) -> str:
    return formats.with_error(row["fitted_flux"], row["fitted_flux_err"])


def _hardest_photon(row: Row) -> str:
    return f"{row['max_energy']:.0f} MeV, at {formats.seconds(row['max_energy_time'])} s"


NAME = Column("Name", lambda row: Cell(row["name"] or MISSING, link=row["link"]), kind="prose")
TIME = text_column("Trigger", "trigger_time", "UTC")
STATUS = text_column("Status", "status")
SIGMA = Column("Significance", lambda row: Cell(formats.sigma(row), row["sigma"]), "σ")
P_VALUE = Column("p-value", lambda row: Cell(formats.probability(row, "p_value"), row["p_value"]))
Q_VALUE = Column("q-value", lambda row: Cell(formats.probability(row, "q_value"), row["q_value"]))
FLUX = Column("Flux or limit", lambda row: _measurement_or_limit(row, "flux"), _FLUX)
FLUENCE = Column("Fluence or limit", lambda row: _measurement_or_limit(row, "fluence"), _FLUENCE)
INTERVAL = interval_column("Interval", "t_start", "t_stop")
COVERED = _share_column("Covered", "prior_covered")
N_NEAR = number_column("Photons", "n_near", "d", "in the interval")
OFF_AXIS = number_column("Off axis", "off_axis", ".0f", "deg, in the interval")
EXPOSURE = number_column("Exposure", "exposure", ".0f", "cm² s")
DETECTOR = text_column("Detector", "detector")
LI_MA = number_column("Li & Ma", "sigma_lima", ".1f", "σ")

DETECTION_COLUMNS = (NAME, TIME, SIGMA, FLUX, INTERVAL, Q_VALUE, N_NEAR, STATUS)
TRIGGER_COLUMNS = (
    *(NAME, STATUS, SIGMA, FLUX, INTERVAL, COVERED, TIME, FLUENCE, P_VALUE, Q_VALUE, N_NEAR, OFF_AXIS),
    number_column("RA", "ra", ".3f", "deg"),
    number_column("Dec", "dec", ".3f", "deg"),
    number_column("Error", "error_radius", ".3g", "deg"),
    number_column("Row", "row", "d"),
    text_column("Note", "note", kind="note"),
)
FACTS = (
    *(SIGMA, P_VALUE, Q_VALUE, DETECTOR, FLUX, FLUENCE, INTERVAL, COVERED),
    number_column("Index of the flux", "photon_index"),
    _fact("Fitted index", "fitted_index", formats.fitted_index),
    _fact("Flux at the fitted index", "fitted_flux", _fitted_flux, _FLUX),
    _fact("Photons", "n_near", _photons_near, "in the interval"),
    OFF_AXIS,
    _fact("At the trigger", "in_view_at_trigger", _view_at_trigger),
    _fact("Trigger's position", "ra", _trigger_position, "RA, Dec"),
    _fact("Best position", "best_ra", _best_position, "RA, Dec"),
    _fact(
        "Probable photons",
        "first_photon",
        lambda row: formats.interval(row["first_photon"], row["last_photon"]),
        AFTER_TRIGGER,
    ),
    _fact("Duration", "duration", lambda row: formats.seconds(row["duration"], row["duration"]), "s"),
    _fact("Most energetic", "max_energy", _hardest_photon),
    _fact("Times in view", "times_in_view", formats.times_in_view, AFTER_TRIGGER, "prose"),
    text_column("Steady sources nearby", "nearby_sources", kind="prose"),
)
WINDOW_COLUMNS = (
    interval_column("Window", "window_start", "window_stop"),
    Column("Significance", SIGMA.cell, "σ, alone"),
    number_column("Photons", "n_on", "d", "in 10°"),
    number_column("Expected", "n_expected", ".3g", "in 10°"),
    EXPOSURE,
    interval_column("First pass", "t_start", "t_stop"),
    _limit_column("Its flux", "flux_ul", _FLUX),
    _limit_column("Its fluence", "fluence_ul", _FLUENCE),
    COVERED,
    _limit_column("Constant flux", "steady_flux_ul", _FLUX),
    _share_column("Covered", "steady_prior_covered"),
)
PHOTON_COLUMNS = (
    number_column("Time", "time", ".3f", AFTER_TRIGGER),
    number_column("Energy", "energy", ".0f", "MeV"),
    number_column("RA", "ra", ".2f", "deg"),
    number_column("Dec", "dec", ".2f", "deg"),
    number_column("From the burst", "burst_probability", ".3f", "probability"),
)
SET_ASIDE_COLUMNS = [text_column(name.title(), name, kind="prose") for name in ("name", "source", "reason")]
