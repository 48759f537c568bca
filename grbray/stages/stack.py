"""The `stack` command: finished searches, or some of their rows, as one test."""

from collections import Counter
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from os import PathLike
from typing import Any

import numpy as np
from astropy.table import Table

from grbray import storage
from grbray.analysis.record import Record
from grbray.analysis.result import Status
from grbray.analysis.search_columns import table_of
from grbray.analysis.stack import StackResult, stack_window
from grbray.analysis.tally import Tally
from grbray.cluster.visibility import MANIFEST
from grbray.errors import GrbrayError
from grbray.sky.directions import separations, unit_vectors
from grbray.sky.time import utc_to_agile
from grbray.sky.windows import Window, parse_windows
from grbray.stages.records import provenance, read_record
from grbray.stages.search_tables import RESULTS
from grbray.stages.search_trigger import record_path
from grbray.stages.task_results import S3_REQUESTS_AT_ONCE, read_result
from grbray.stats.counting import DETECTION_SIGMA
from grbray.tables import read_table, require_table_name, write_table

_PSF_MARGIN = 20.0  # degrees: regions farther apart than this share no photon that counts
_MEANINGS = {
    "exposure": "summed over the triggers, for the photons that are counted",
    "flux": "most likely mean over the window and the triggers, each weighted by its exposure",
    "n_burst": "flux times exposure",
    "p_value": "chance of this excess or more without bursts, for this window alone",
}


@dataclass(frozen=True, eq=False)
class _Member:
    time: float
    time_uncertainty: float
    direction: np.ndarray
    radius: float
    tallies: dict[Window, Tally]


def stack(
    folders: storage.Location | Sequence[storage.Location],
    out: storage.Location | None = None,
    *,
    names: Table | str | Iterable[str] | None = None,
    undetected: bool = False,
) -> Table:
    """The joint significance and mean flux of finished searches: a row for each window.

    `names` selects rows: by their names, or as a part of a search's table. `undetected` keeps only
    those under 3σ. Only rows with the status `ok` are used. `out` names a table to write.

    >>> rows = grbray.search(archive=archive, time=time, ra=ra, dec=dec, window="0:200", out=folder)
    >>> grbray.stack(folder, undetected=True)["n_triggers"].tolist()
    [1]
    """
    folders = [folders] if isinstance(folders, str | PathLike) else list(folders)
    if not folders:
        raise GrbrayError("give the folder of at least one finished search")
    if out is not None:
        _require_free(out)
    searches = {storage.absolute(folder): _results_in(storage.absolute(folder)) for folder in folders}
    _require_alike(searches)
    wanted = _wanted_names(names, searches.values())
    members, left_out = [], Counter[str]()
    for folder, results in searches.items():
        chosen = np.isin(results["name"], wanted) if wanted is not None else np.ones(len(results), bool)
        chosen &= ~(undetected & (np.ma.filled(results["sigma"], 0) >= DETECTION_SIGMA))
        left_out.update(map(str, results["status"][chosen & (results["status"] != Status.OK)]))
        members += _members(folder, results, np.flatnonzero(chosen & (results["status"] == Status.OK)))
    if not members:
        raise GrbrayError("no chosen row has the status ok, so there is nothing to stack")

    members.sort(key=lambda member: (member.time, member.radius))
    rows = []
    for window in sorted({window for member in members for window in member.tallies}):
        exposed = [member for member in members if window in member.tallies]
        apart = _independent(exposed, window)
        rows.append(stack_window(*window, [member.tallies[window] for member in apart]))
        rows[-1].n_overlapping = len(exposed) - len(apart)
    table, first = table_of(StackResult, rows), next(iter(searches.values()))
    for name, meaning in _MEANINGS.items():
        table[name].description = meaning
    table.meta = provenance(
        stage="stack",
        searches=list(searches),
        names=wanted,
        undetected=undetected,
        left_out=dict(left_out),
        band=first.meta["band"],
        simulated=any(results.meta["simulated"] for results in searches.values()),
    )
    if out is not None:
        write_table(table, out)
    return table


def _require_free(out: storage.Location) -> None:
    require_table_name(out)
    if storage.exists(out):
        raise GrbrayError(f"{out} exists, and would be overwritten; choose another --out, or delete it")


def _results_in(folder: str) -> Table:
    manifest = storage.join(folder, MANIFEST)
    stored = read_record(manifest) if storage.exists(manifest) else {}
    if stored.get("configuration", {}).get("stage") != "search" or not stored.get("complete"):
        raise GrbrayError(f"{folder} is not the folder of a finished search")
    results = read_table(storage.join(folder, RESULTS))
    if "band" not in results.meta:
        raise GrbrayError(f"{folder} lacks what searches store for a stack from version 0.3.0; search again")
    return results


def _require_alike(searches: dict[str, Table]) -> None:
    def kind(results: Table) -> dict[str, Any]:
        return {
            "energy band": results.meta["band"],
            "kind of data, simulated or real": results.meta["simulated"],
        }

    (first, model), *others = ((folder, kind(results)) for folder, results in searches.items())
    for folder, other in others:
        for name in model:
            if other[name] != model[name]:
                raise GrbrayError(f"{first} and {folder} cannot be stacked: they differ in their {name}")


def _wanted_names(names: Table | str | Iterable[str] | None, searches: Iterable[Table]) -> list[str] | None:
    if names is None:
        return None
    if isinstance(names, Table) and "name" not in names.colnames:
        raise GrbrayError("a table of rows to stack needs the column 'name'")
    listed = names["name"] if isinstance(names, Table) else [names] if isinstance(names, str) else names
    wanted = sorted(set(map(str, listed)))
    if unknown := set(wanted).difference(*(results["name"].tolist() for results in searches)):
        raise GrbrayError(
            f"no search has a row named {min(unknown)!r}; {len(unknown)} of the names are unknown"
        )
    return wanted


def _members(folder: str, results: Table, rows: np.ndarray) -> list[_Member]:
    windows = parse_windows(results.meta["configuration"]["settings"]["window"])

    def tallies_of(row: int) -> dict[Window, Tally]:
        record, _ = read_result(record_path(folder, row), Record)
        return {windows[number]: tally for number, tally in record.tallies.items()}

    if not len(rows):
        return []
    chosen = results[rows]
    times, directions = utc_to_agile(chosen["trigger_time"]), unit_vectors(chosen["ra"], chosen["dec"])
    columns = (
        times.tolist(),
        chosen["time_uncertainty"].tolist(),
        directions,
        chosen["search_radius"].tolist(),
    )
    with ThreadPoolExecutor(S3_REQUESTS_AT_ONCE) as pool:
        return list(map(_Member, *columns, pool.map(tallies_of, rows.tolist())))


def _independent(members: list[_Member], window: Window) -> list[_Member]:
    """Of triggers in time order that may share photons of the window, as repeats do, only the first."""
    kept: list[_Member] = []
    open_ones: list[_Member] = []
    for member in members:
        open_ones = [
            one for one in open_ones if one.time + one.time_uncertainty + window.length > member.time
        ]
        reach = member.radius + _PSF_MARGIN
        if all(separations(one.direction, member.direction) > one.radius + reach for one in open_ones):
            kept.append(member)
            open_ones.append(member)
    return kept
