"""A search's tables, with what a catalogue adds: chance detections and false-discovery rates."""

from typing import Any

import numpy as np
from astropy.table import MaskedColumn, Table, hstack

from grbray.analysis.columns import COLUMNS, masked_column
from grbray.stats.counting import DETECTION_SIGMA, p_value_of, q_values

_SEARCH_COLUMNS: dict[str, tuple[type, str | None, str]] = {
    "window": (float, "s", "length of the searched window, from trigger_time"),
    "covered": (float, "s", "how much of the window the archive's files cover"),
    "background_window": (float, "s", "length of the window before the trigger"),
    "search_radius": (float, "deg", "radius of the searched positions"),
}
_PHOTON_UNITS = {"time": "s", "energy": "MeV", "ra": "deg", "dec": "deg", "burst_probability": None}


def result_rows(triggers: Table, rows: list[dict[str, Any]]) -> Table:
    """The triggers, each with its row."""
    found = Table()
    for name, details in (COLUMNS | _SEARCH_COLUMNS).items():
        found[name] = masked_column(np.array([row.get(name) for row in rows], object), *details)
    return hstack([triggers, found])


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


def photon_table(results: Table, detections: dict[int, dict[str, Any]]) -> Table:
    """Every photon on the map of a detection. `time` counts from the trigger."""
    rows = [row for row, details in detections.items() for _ in details["photons"]["time"]]
    table = Table({"row": np.array(rows, int), "name": results["name"][rows]})
    for name, unit in _PHOTON_UNITS.items():
        values = np.array(
            [value for details in detections.values() for value in details["photons"][name]], float
        )
        table[name] = MaskedColumn(values, mask=np.isnan(values), unit=unit)
    return table
