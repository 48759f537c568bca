"""The `search` stage: the paper's Table 2 for any list of triggers."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from astropy.table import MaskedColumn, Table

from grbray import storage
from grbray.archive import Archive
from grbray.cluster.fanout import fan_out
from grbray.cluster.placement import Device
from grbray.errors import GrbrayError
from grbray.instruments.agile.response import load_response
from grbray.report.page import FIGURES, REPORT
from grbray.settings import require_positive
from grbray.sky.time import utc_to_agile
from grbray.stages.calibration_tables import PaperCalibration
from grbray.stages.models import load_model
from grbray.stages.records import provenance
from grbray.stages.search_tables import add_catalogue_statistics, photon_table, result_rows
from grbray.stages.search_trigger import RECORDS, Record, SearchSettings, Target, TriggerSearch
from grbray.stages.stage import Stage, digest_of
from grbray.tables import write_table
from grbray.triggers.cuts import TriggerCuts, failed_cuts
from grbray.triggers.read import Source, given_triggers

RESULTS, PHOTONS, REJECTED, CONTROL = "results.ecsv", "photons.ecsv", "rejected.ecsv", "control.ecsv"
SHIFT_SECONDS = 1350.0  # three spins, so that a control is often exposed as its trigger is
MAX_SHIFTS = 1000
_S3_REQUESTS_AT_ONCE = 10  # the size of boto's pool of connections
_TARGET_COLUMNS = ("time_uncertainty", "ra", "dec", "error_radius", "error_containment", "position_source")


def search(
    files: Source | Sequence[Source] | None = None,
    archive: storage.Location | Sequence[storage.Location] | None = None,
    out: storage.Location | None = None,
    *,
    time: Any = None,
    ra: Any = None,
    dec: Any = None,
    error_radius: Any = None,
    preset: str = "default",
    max_error: float | None = None,
    min_latitude: float | None = None,
    start: Any = None,
    stop: Any = None,
    min_exposure: float | None = None,
    max_background_hours: float | None = None,
    dispersion: bool | None = None,
    shifts: int = 0,
    calibration: storage.Location | None = None,
    model: storage.Location | None = None,
    irf: storage.Location | None = None,
    workers: int | None = None,
    device: Device = "auto",
) -> Table:
    """Search `archive` for the triggers in `files`, or for one at `time`, `ra`, `dec`: a row for each.

    The arguments are the options of `grbray search`. Without `out`, nothing is written.
    """
    require_positive(workers=workers)
    if archive is None:
        raise GrbrayError("give the archive to search: a folder of EVT and LOG files, or an index file")
    if not 0 <= shifts <= MAX_SHIFTS or (shifts and out is None):
        raise GrbrayError(f"shifts must be from 0 to {MAX_SHIFTS}, and need an output folder")
    cuts = TriggerCuts.preset(preset, max_error=max_error, min_latitude=min_latitude, start=start, stop=stop)
    settings = SearchSettings.preset(
        preset, min_exposure=min_exposure, max_background_hours=max_background_hours, dispersion=dispersion
    )
    triggers = given_triggers(files, time, ra, dec, error_radius)
    trained, response = load_model(model), load_response(irf)
    paper_table = None if calibration is None else PaperCalibration.open(calibration, trained)
    source = Archive(archive)

    configuration = {
        "triggers": digest_of(
            [triggers.table[name].tolist() for name in ("name", "trigger_time", *_TARGET_COLUMNS)]
        ),
        "archive": source.name,
        "cuts": cuts.model_dump(),
        "settings": settings.model_dump(),
        "model": trained.digest,
        "response": {"name": response.name, "digest": response.digest},
        "seed": 0,
    }
    outputs = [RESULTS, PHOTONS, REJECTED, CONTROL, REPORT]
    stage = None if out is None else Stage(out, "search", configuration, outputs, resumed=[RECORDS, FIGURES])
    failed = failed_cuts(triggers.table, cuts)
    searcher = TriggerSearch(stage.folder if stage else None, source, settings, response, trained)
    found = dict(_search_all(searcher, _targets(triggers.table, failed == "", shifts), device, workers))

    records = {target.row: record for target, record in found.items() if not target.shift}
    results = result_rows(
        triggers.table,
        [records[row]["row"] if not cut else {"status": cut} for row, cut in enumerate(failed)],
    )
    inputs = sorted({name for sources in triggers.table["sources"] for name in str(sources).split("; ")})
    results.meta = provenance(configuration=configuration, inputs=inputs, simulated=source.is_simulated)
    add_catalogue_statistics(results)
    results.meta["summary"]["set_aside"] = len(triggers.rejected)
    if paper_table is not None:
        _add_table_sigma(results, paper_table, searcher)
    if stage is not None:
        detections = {
            row: record["detection"] for row, record in sorted(records.items()) if "detection" in record
        }
        _write(stage, results, detections, triggers.rejected, _controls(triggers.table, found))
    return results


def _targets(triggers: Table, kept: np.ndarray, shifts: int) -> list[Target]:
    """In time order, so that neighbours share the archive's files. Controls lie before their trigger."""
    times = utc_to_agile(triggers["trigger_time"])
    columns = [triggers[name].tolist() for name in _TARGET_COLUMNS]
    targets = [
        Target(row, shift, float(times[row]) + shift, *(column[row] for column in columns))
        for row in np.flatnonzero(kept).tolist()
        for shift in (SHIFT_SECONDS * -step for step in range(shifts + 1))
    ]
    return sorted(targets, key=lambda target: target.time)


def _search_all(
    searcher: TriggerSearch, targets: list[Target], device: Device, workers: int | None
) -> Iterator[tuple[Target, Record]]:
    with ThreadPoolExecutor(_S3_REQUESTS_AT_ONCE) as pool:
        settled = dict(zip(targets, pool.map(searcher.settled, targets), strict=True))
    yield from ((target, record) for target, record in settled.items() if record is not None)
    remaining = [target for target, record in settled.items() if record is None]
    if len(remaining) <= 1:
        yield from map(searcher, remaining)
    else:
        locations, seconds = searcher.archive.locations, searcher.seconds(remaining)
        yield from fan_out(
            "search", searcher.folder, searcher, remaining, device, workers, seconds, locations
        )


def _add_table_sigma(results: Table, paper_table: PaperCalibration, searcher: TriggerSearch) -> None:
    usable = (results["detector"] == "cnn").filled(False) & (results["g_iso"] > 0).filled(False)
    dispersion, response = searcher.settings.dispersion, searcher.response
    sigma = np.ma.masked_all(len(results))
    sigma[usable] = [
        paper_table.sigma(row["score"], row["g_iso"], dispersion, response) for row in results[usable]
    ]
    description = (
        "the paper's method: the level of Table 1 that is reached, whatever the exposure; not calibrated"
    )
    results["sigma_paper_table"] = MaskedColumn(sigma, description=description)


def _controls(triggers: Table, found: dict[Target, Record]) -> Table | None:
    shifted = sorted(
        (target for target in found if target.shift), key=lambda target: (target.row, -target.shift)
    )
    if not shifted:
        return None
    labels = triggers[[target.row for target in shifted]]["name", "trigger_time"]
    labels["shift"] = MaskedColumn([target.shift for target in shifted], unit="s")
    controls = result_rows(labels, [found[target]["row"] for target in shifted])
    add_catalogue_statistics(controls)
    return controls


def _write(
    stage: Stage, results: Table, detections: dict[int, Record], rejected: Table, controls: Table | None
) -> None:
    from grbray.report.search_report import write_search_report

    tables = {
        RESULTS: results,
        PHOTONS: photon_table(results, detections),
        REJECTED: rejected,
        CONTROL: controls,
    }
    shared = {key: value for key, value in results.meta.items() if key != "summary"}
    for name, table in tables.items():
        if table is not None:
            table.meta |= shared
            write_table(table, stage.path(name))
    write_search_report(stage.folder, results, detections, rejected, controls)
    stage.finish()
