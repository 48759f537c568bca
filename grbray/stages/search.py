"""The `search` stage: a row for each trigger, as in the paper's Table 2."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
from astropy.table import MaskedColumn, Table

from grbray import storage
from grbray.analysis.light_curve import Block
from grbray.analysis.record import Coverage, Photon, Record
from grbray.analysis.result import Result, Status, WindowResult
from grbray.archive import Archive
from grbray.cluster.fanout import fan_out
from grbray.cluster.placement import Device
from grbray.cluster.visibility import MANIFEST
from grbray.errors import GrbrayError
from grbray.instruments.agile.response import load_response
from grbray.maps.quantities import one_number
from grbray.report.page import CIRCULARS, FIGURES, JOURNAL_TABLE, REPORT
from grbray.settings import require_positive
from grbray.sky.prior import SEARCHED_SHARE, SkyPrior, spacing_for
from grbray.sky.time import utc_to_agile
from grbray.sky.windows import LONGEST, PAPER_WINDOW
from grbray.stages.calibration_tables import PaperCalibration
from grbray.stages.models import load_model
from grbray.stages.records import provenance
from grbray.stages.search_skymaps import SKYMAPS
from grbray.stages.search_tables import (
    CONTROL,
    COVERAGE,
    LIGHT_CURVES,
    PHOTONS,
    REJECTED,
    RESULTS,
    WINDOWS,
    add_catalogue_statistics,
    result_rows,
    table_by_trigger,
)
from grbray.stages.search_trigger import RECORDS, SearchSettings, Target, TriggerSearch
from grbray.stages.stage import Stage, digest_of
from grbray.stages.task_results import S3_REQUESTS_AT_ONCE
from grbray.tables import write_table
from grbray.triggers.cuts import TriggerCuts, failed_cuts
from grbray.triggers.read import Source, given_triggers
from grbray.triggers.steady_sources import SteadySources, read_sources

SHIFT_SECONDS = 1350.0  # three spins, so that a control is often exposed as its trigger is
MAX_SHIFTS = 1000
_OUTPUTS = (RESULTS, WINDOWS, PHOTONS, LIGHT_CURVES, COVERAGE, REJECTED, REPORT, CIRCULARS, JOURNAL_TABLE)
_FINEST_MAP_SPACING = 0.2  # degrees
SOURCE_MARGIN = 1.4  # from a 90% radius to a 99% one
_TARGET_COLUMNS = (
    "time_uncertainty",
    "ra",
    "dec",
    "error_radius",
    "error_containment",
    "position_source",
    "skymap",
)


def search(
    files: Source | Sequence[Source] | None = None,
    archive: Archive | storage.Location | Sequence[storage.Location] | None = None,
    out: storage.Location | None = None,
    *,
    time: Any = None,
    ra: Any = None,
    dec: Any = None,
    error_radius: Any = None,
    columns: str | Mapping[str, str] | None = None,
    window: str | Iterable[Any] | None = None,
    index: float | None = None,
    sources: storage.Location | None = None,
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

    >>> rows = grbray.search(archive=archive, time=time, ra=ra, dec=dec, window=["0:10", "0:200"])
    >>> print(rows["status"][0], rows["instrument"][0], rows["flux_ul"].unit)
    ok AGILE-GRID 1 / (s cm2)
    """
    require_positive(workers=workers)
    max_error, min_latitude = (
        _number(max_error, "max_error", "deg"),
        _number(min_latitude, "min_latitude", "deg"),
    )
    min_exposure = _number(min_exposure, "min_exposure", "cm2 s")
    max_background_hours = _number(max_background_hours, "max_background_hours", "h")
    if archive is None:
        raise GrbrayError(
            "give the archive to search: a folder of event and pointing files, or an index file"
        )
    if shifts not in range(MAX_SHIFTS + 1) or (shifts and out is None):
        raise GrbrayError(f"shifts must be from 0 to {MAX_SHIFTS}, and need an output folder")
    cuts = TriggerCuts.preset(preset, max_error=max_error, min_latitude=min_latitude, start=start, stop=stop)
    settings = SearchSettings.preset(
        preset,
        window=window,
        index=index,
        min_exposure=min_exposure,
        max_background_hours=max_background_hours,
        dispersion=dispersion,
    )
    own_files = [storage.join(out, name) for name in (*_OUTPUTS, CONTROL, MANIFEST)] if out else []
    triggers = given_triggers(files, time, ra, dec, error_radius, columns, outputs=own_files)
    steady_sources = None if sources is None else read_sources(sources)
    trained, source = load_model(model), archive if isinstance(archive, Archive) else Archive(archive)
    paper_table = None if calibration is None else PaperCalibration.open(calibration, trained)
    if paper_table and not (source.instrument.has_network and PAPER_WINDOW in settings.window):
        raise GrbrayError(f"--calibration is for the network's scores in the window {PAPER_WINDOW}")

    configuration = {
        "triggers": digest_of(
            [triggers.table[name].tolist() for name in ("name", "trigger_time", *_TARGET_COLUMNS)]
        ),
        "archive": source.name,
        "cuts": cuts.model_dump(),
        "settings": settings.model_dump(mode="json"),
        "model": trained.digest,
        "response": source.instrument.response_identity(irf),
        "seed": 0,
    }
    stage = (
        None
        if out is None
        else Stage(out, "search", configuration, _OUTPUTS, resumed=[RECORDS, FIGURES, SKYMAPS, CONTROL])
    )
    if stage:
        stage.require_own_release()
    failed = failed_cuts(triggers.table, cuts)
    searcher = TriggerSearch(
        stage.folder if stage else None, source, settings, storage.absolute(irf) if irf else None, trained
    )
    targets = _targets(triggers.table, failed == "", int(shifts), settings)
    found = dict(_search_all(searcher, targets, device, workers))

    records = [Record(Result(status=Status(cut or "ok"))) for cut in failed]
    for target, record in found.items():
        if not target.shift:
            records[target.row] = record
    if steady_sources:
        _name_sources(records, steady_sources)
    results = result_rows(triggers.table, [record.result for record in records])
    inputs = sorted({name for sources in triggers.table["sources"] for name in str(sources).split("; ")})
    results.meta = provenance(
        configuration=configuration,
        inputs=inputs,
        band=list(source.instrument.band),
        simulated=source.is_simulated,
    )
    add_catalogue_statistics(results)
    results.meta["summary"]["set_aside"] = len(triggers.rejected)
    if paper_table is not None:
        results["sigma_paper_table"] = _table_sigma(records, paper_table, searcher)
    if stage is not None:
        _write(stage, results, records, triggers.rejected, _controls(triggers.table, found))
    return results


def _number(value: Any, name: str, unit: str) -> float | None:
    return None if value is None else one_number(value, name, unit, 0, np.inf)


def _targets(triggers: Table, kept: np.ndarray, shifts: int, settings: SearchSettings) -> list[Target]:
    """In time order, so that neighbours share their data. A control's windows end before its trigger's."""
    times, targets = utc_to_agile(triggers["trigger_time"]), []
    columns = [triggers[name].tolist() for name in _TARGET_COLUMNS]
    for row in np.flatnonzero(kept).tolist():
        values = [column[row] for column in columns]
        span = max(settings.span.stop, 0) - min(settings.span.start, 0) + min(values[0], LONGEST)
        spacing = math.ceil(span / SHIFT_SECONDS) * SHIFT_SECONDS
        offsets = (spacing * -step for step in range(shifts + 1))
        targets += [Target(row, shift, float(times[row]) + shift, *values) for shift in offsets]
    return sorted(targets, key=lambda target: target.time)


def _search_all(
    searcher: TriggerSearch, targets: list[Target], device: Device, workers: int | None
) -> Iterator[tuple[Target, Record]]:
    with ThreadPoolExecutor(S3_REQUESTS_AT_ONCE) as pool:
        settled = dict(zip(targets, pool.map(searcher.settled, targets), strict=True))
    yield from ((target, record) for target, record in settled.items() if record is not None)
    remaining, prior_of = [], cache(sky_map_prior)
    for target in (target for target, record in settled.items() if record is None):
        try:
            # A worker on another machine may not see the map's file.
            remaining.append(replace(target, prior=prior_of(target.skymap)) if target.skymap else target)
        except GrbrayError as error:
            yield target, Record(searcher.unsearched(Status.INVALID, str(error)))
    if len(remaining) <= 1 and device != "gpu":
        yield from map(searcher, remaining)
    elif remaining:
        network, others = searcher.seconds(remaining)
        plan = device, workers, network + others, searcher.archive.locations
        share = network / (network + others)
        yield from fan_out("search", searcher.folder, searcher, remaining, *plan, network_share=share)


def sky_map_prior(address: str) -> SkyPrior:
    from grbray.triggers.skymaps import load_skymap

    sky = load_skymap(address)
    return sky.prior(spacing_for(sky.equal_radius(SEARCHED_SHARE), _FINEST_MAP_SPACING))


def _name_sources(records: list[Record], sources: SteadySources) -> None:
    for result in (record.result for record in records):
        if result.best_ra is not None and result.best_dec is not None and result.best_radius is not None:
            names = sources.near(result.best_ra, result.best_dec, SOURCE_MARGIN * result.best_radius)
            result.nearby_sources = "; ".join(names) or None


def _table_sigma(
    records: list[Record], paper_table: PaperCalibration, searcher: TriggerSearch
) -> MaskedColumn:
    sigma, response = np.ma.masked_all(len(records)), load_response(searcher.irf)
    for row, record in enumerate(records):
        if record.paper_score is not None and (g_iso := record.result.g_iso):
            sigma[row] = paper_table.sigma(record.paper_score, g_iso, searcher.settings.dispersion, response)
    description = (
        "the paper's method: the level of Table 1 that is reached, whatever the exposure; not calibrated"
    )
    return MaskedColumn(sigma, description=description)


def _controls(triggers: Table, found: dict[Target, Record]) -> Table | None:
    shifted = sorted(
        (target for target in found if target.shift), key=lambda target: (target.row, -target.shift)
    )
    if not shifted:
        return None
    labels = triggers[[target.row for target in shifted]]["name", "trigger_time"]
    labels["shift"] = MaskedColumn([target.shift for target in shifted], unit="s")
    controls = result_rows(labels, [found[target].result for target in shifted])
    add_catalogue_statistics(controls)
    return controls


def _write(
    stage: Stage, results: Table, records: list[Record], rejected: Table, controls: Table | None
) -> None:
    from grbray.report.search_report import write_search_report

    details = {row: record.details for row, record in enumerate(records) if record.details}
    tables = {
        RESULTS: results,
        WINDOWS: table_by_trigger(results, WindowResult, dict(enumerate(one.windows for one in records))),
        PHOTONS: table_by_trigger(results, Photon, {row: one.photons for row, one in details.items()}),
        LIGHT_CURVES: table_by_trigger(
            results, Block, {row: one.light_curve for row, one in details.items()}
        ),
        COVERAGE: table_by_trigger(results, Coverage, dict(enumerate(one.coverage for one in records))),
        REJECTED: rejected,
        CONTROL: controls,
    }
    shared = {key: value for key, value in results.meta.items() if key != "summary"}
    for name, table in tables.items():
        if table is not None:
            table.meta |= shared
            write_table(table, stage.path(name))
        elif storage.exists(stage.path(name)):
            storage.remove(stage.path(name))
    write_search_report(stage.folder, results, records, rejected, controls)
    stage.finish()
