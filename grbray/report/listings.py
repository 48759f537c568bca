"""The sortable tables of a page."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from grbray.report import formats
from grbray.report.formats import MISSING, Row
from grbray.stats.counting import DETECTION_SIGMA

STATUS_MEANINGS = {
    "ok": "searched, with the background measured before the trigger",
    "no_background": "searched, with too little earlier data to rule out a steady source",
    "confused": "the field is not empty, so it gets only an on/off test, and no flux, limit or position",
    "low_exposure": "too little exposure to search",
    "no_exposure": "the position was not exposed",
    "no_data": "the archive does not cover the window",
    "damaged_file": "a file that the search needs is damaged",
    "cut_error": "the position error is over the cut",
    "cut_latitude": "too close to the Galactic plane",
    "cut_date": "outside the dates searched",
}


class Cell(NamedTuple):
    text: str
    value: float | None = None  # what a column of numbers is sorted by
    anchor: str | None = None


@dataclass(frozen=True)
class Column:
    title: str
    cell: Callable[[Row], Cell]
    unit: str = ""
    kind: str = "number"  # or "text", or "prose", which wraps


@dataclass(frozen=True, eq=False)
class Listing:
    columns: Sequence[Column]
    rows: Sequence[Row]


def text_column(title: str, name: str, unit: str = "", kind: str = "text") -> Column:
    return Column(title, lambda row: Cell(row[name] or MISSING), unit, kind)


def number_column(title: str, name: str, spec: str = "g", unit: str = "") -> Column:
    return Column(title, lambda row: Cell(formats.number(row[name], spec), row[name]), unit)


def is_detection(row: Row) -> bool:
    return row["sigma"] is not None and row["sigma"] >= DETECTION_SIGMA


def _measurement_or_limit(row: Row, name: str) -> Cell:
    if row[name] is None:
        return Cell(MISSING)
    if is_detection(row):
        return Cell(formats.with_error(row[name], row[f"{name}_err"]), row[name])
    return Cell(f"< {formats.upper_limit(row[f'{name}_ul'])}", row[f"{name}_ul"])


NAME = Column("Name", lambda row: Cell(row["name"] or MISSING, anchor=row.get("anchor")), kind="prose")
TIME = text_column("Trigger", "trigger_time", "UTC")
STATUS = text_column("Status", "status")
SIGMA = Column("Significance", lambda row: Cell(formats.sigma(row), row["sigma"]), "σ")
P_VALUE = Column("p-value", lambda row: Cell(formats.probability(row, "p_value"), row["p_value"]))
Q_VALUE = Column("q-value", lambda row: Cell(formats.probability(row, "q_value"), row["q_value"]))
FLUX = Column("Flux or limit", lambda row: _measurement_or_limit(row, "flux"), "ph/cm²/s")
FLUENCE = Column("Fluence or limit", lambda row: _measurement_or_limit(row, "fluence"), "erg/cm²")
N_ON = number_column("Photons", "n_on", "d", "in 10°")
EXPOSURE = number_column("Exposure", "exposure", ".0f", "cm² s")
DETECTOR = text_column("Detector", "detector")
G_ISO = number_column("g_iso", "g_iso", ".1f", "1e-5 cts/cm²/s/sr")
LI_MA = number_column("Li & Ma", "sigma_lima", ".1f", "σ")

DETECTION_COLUMNS = (NAME, SIGMA, Q_VALUE, FLUX, N_ON, STATUS, TIME)
MEASURED_COLUMNS = (SIGMA, P_VALUE, Q_VALUE, FLUX, FLUENCE, N_ON, EXPOSURE, G_ISO, LI_MA, DETECTOR)
TRIGGER_COLUMNS = (
    NAME,
    STATUS,
    *MEASURED_COLUMNS[:4],
    TIME,
    *MEASURED_COLUMNS[4:],
    number_column("RA", "ra", ".3f", "deg"),
    number_column("Dec", "dec", ".3f", "deg"),
    number_column("Error", "error_radius", ".3g", "deg"),
    number_column("Row", "row", "d"),
    text_column("Note", "note"),
)
PHOTON_COLUMNS = (
    number_column("Time", "time", ".2f", "s after the trigger"),
    number_column("Energy", "energy", ".0f", "MeV"),
    number_column("RA", "ra", ".2f", "deg"),
    number_column("Dec", "dec", ".2f", "deg"),
    number_column("From the burst", "burst_probability", ".3f", "probability"),
)
SET_ASIDE_COLUMNS = [text_column(name.title(), name, kind="prose") for name in ("source", "name", "reason")]


def status_counts(rows: list[Row]) -> list[tuple[str, int, str]]:
    counts = Counter(row["status"] for row in rows)
    return [(status, count, STATUS_MEANINGS.get(status, "")) for status, count in counts.most_common()]
