"""A search's tables, with what a catalogue adds: chance detections and false-discovery rates."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from astropy.table import MaskedColumn, Table, hstack

from grbray.analysis.result import Result
from grbray.analysis.search_columns import table_of
from grbray.stats.counting import DETECTION_SIGMA, p_value_of, q_values

RESULTS, WINDOWS, PHOTONS = "results.ecsv", "windows.ecsv", "photons.ecsv"
LIGHT_CURVES, COVERAGE = "lightcurves.ecsv", "coverage.ecsv"
REJECTED, CONTROL = "rejected.ecsv", "control.ecsv"


def result_rows(triggers: Table, rows: Sequence[Result]) -> Table:
    """The triggers, each with its row."""
    return hstack([triggers, table_of(Result, rows)])


def add_catalogue_statistics(results: Table) -> None:
    scored = ~results["p_value"].mask
    q = np.ma.masked_all(len(results))
    q[scored] = q_values(np.asarray(results["p_value"][scored]))
    column = MaskedColumn(q, description="the least false-discovery rate at which this row is a discovery")
    results.add_column(column, name="q_value", index=results.index_column("sigma") + 1)
    results.meta["summary"] = {
        "triggers": len(results),
        "scored": int(scored.sum()),
        "detection_sigma": DETECTION_SIGMA,
        "detections": int((results["sigma"].filled(0) >= DETECTION_SIGMA).sum()),
        "expected_by_chance": float(scored.sum() * p_value_of(DETECTION_SIGMA)),
    }


def table_by_trigger(results: Table, kind: type, members: Mapping[int, Sequence[Any]]) -> Table:
    """Instances of the dataclass `kind`, each with the number and name of its row of `results`."""
    rows = np.array([row for row, listed in members.items() for _ in listed], int)
    table = table_of(kind, [member for listed in members.values() for member in listed])
    table.add_columns([rows, results["name"][rows]], [0, 0], ["row", "name"])
    return table
