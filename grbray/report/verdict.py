"""What a row may be called."""

from enum import StrEnum

from grbray.analysis.result import Status
from grbray.report.formats import Row
from grbray.stats.counting import DETECTION_SIGMA

STATUS_MEANINGS = {
    Status.OK: "searched, with the background measured outside the windows",
    Status.POSITION_EXCLUDED: "an excess where the trigger's error rules it out, so not that trigger's burst",
    Status.FLAGGED_TIME: "searched, but the files flag some of the time as bad",
    Status.NO_BACKGROUND: "searched on a flat sky, with too little other data to rule out a steady source",
    Status.OUT_OF_VIEW: "an excess from just outside the field of view, which may be the Earth's limb",
    Status.LOW_EXPOSURE: "less exposure than the cut",
    Status.NO_EXPOSURE: "never in view during the windows",
    Status.NO_DATA: "the archive does not cover the windows",
    Status.DAMAGED_FILE: "a file that the search needs is damaged",
    Status.INVALID: "the trigger cannot be searched as given",
    Status.CUT_ERROR: "the position error is over the cut",
    Status.CUT_LATITUDE: "too close to the Galactic plane",
    Status.CUT_DATE: "outside the dates searched",
}


class Verdict(StrEnum):
    CANDIDATE = "candidate counterpart"
    UNRELATED = "excess outside the localisation"
    OUT_OF_VIEW = "excess outside the field of view"
    LIMIT = "upper limit"
    UNSCORED = "not tested"


def is_detection(row: Row) -> bool:
    return row["sigma"] is not None and row["sigma"] >= DETECTION_SIGMA


def has_flux(row: Row) -> bool:
    """If not, a scored row is shown by its upper limit."""
    return is_detection(row) and row["flux"] is not None


def verdict(row: Row) -> Verdict:
    if not is_detection(row):
        return Verdict.UNSCORED if row["sigma"] is None else Verdict.LIMIT
    doubts = {Status.POSITION_EXCLUDED: Verdict.UNRELATED, Status.OUT_OF_VIEW: Verdict.OUT_OF_VIEW}
    return doubts.get(row["status"], Verdict.CANDIDATE)
