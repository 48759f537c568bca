"""The `scan` stage: the transients of a whole archive, with no trigger."""

import math
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from numbers import Integral
from typing import Any

import numpy as np
from astropy.table import Table

from grbray import storage
from grbray.analysis.scan.candidate import Candidate, each_once
from grbray.analysis.scan.rates import Chance
from grbray.archive import Archive
from grbray.cluster.fanout import fan_out
from grbray.errors import GrbrayError
from grbray.report.page import FIGURES, REPORT
from grbray.settings import require_positive
from grbray.sky.intervals import Interval, duration, within
from grbray.sky.time import DAY, Instant, utc_to_agile
from grbray.stages.records import provenance
from grbray.stages.scan_chunk import (
    ALWAYS_DRAWN,
    CHUNKS,
    CONTEXT,
    CORE,
    ChunkRecord,
    ChunkScan,
    Task,
    tasks_for,
)
from grbray.stages.scan_tables import CANDIDATES, RATES, candidate_table, rate_table
from grbray.stages.stage import Stage
from grbray.stages.task_results import S3_REQUESTS_AT_ONCE
from grbray.tables import write_table
from grbray.triggers.cuts import TriggerCuts
from grbray.triggers.read import Source, read_triggers
from grbray.triggers.steady_sources import read_sources

REDRAWS, MAX_REDRAWS = 10, 10_000
MOST_CANDIDATES = 20_000
_MOST_DETAILED = 60  # the report's pages, and their duplicates from neighbouring chunks
_SECONDS_PER_DAY = 0.5  # of one pass, for planning


def scan(
    archive: Archive | storage.Location | Sequence[storage.Location],
    out: storage.Location | None = None,
    *,
    files: Source | Sequence[Source] | None = None,
    columns: str | Mapping[str, str] | None = None,
    sources: storage.Location | None = None,
    start: Any = None,
    stop: Any = None,
    redraws: int = REDRAWS,
    seed: int = 0,
    irf: storage.Location | None = None,
    workers: int | None = None,
) -> Table:
    """Search every time and direction of `archive`: a row for each candidate, the most significant first.

    The arguments are the options of `grbray scan`. Without `out`, nothing is written.

    >>> candidates = grbray.scan(archive, redraws=1)
    >>> print(candidates["false_alarm_rate"].unit, candidates.meta["summary"]["instrument"])
    1 / yr AGILE-GRID
    """
    require_positive(workers=workers)
    if redraws not in range(1, MAX_REDRAWS + 1):
        raise GrbrayError(f"redraws must be a whole number from 1 to {MAX_REDRAWS}, not {redraws}")
    if not (isinstance(seed, Integral) and seed >= 0):
        raise GrbrayError(f"the seed must be a whole number from 0, not {seed}")
    redraws, seed, dates = int(redraws), int(seed), TriggerCuts.preset(start=start, stop=stop)
    triggers = None
    if files is not None and not (isinstance(files, Sequence) and not files):
        triggers = read_triggers(files, columns, outputs=[out] if out else [])
    steady_sources = None if sources is None else read_sources(sources)
    source = archive if isinstance(archive, Archive) else Archive(archive)
    limits = _seconds(dates.start, -math.inf), _seconds(dates.stop, math.inf)
    span = _span(source, limits)
    configuration = {
        "archive": source.name,
        "start": dates.start,
        "stop": dates.stop,
        "response": source.instrument.response_identity(irf),
        "seed": seed,
    }
    stage = None
    if out is not None:
        stage = Stage(out, "scan", configuration, [CANDIDATES, RATES, REPORT], redraws, [CHUNKS, FIGURES])
        stage.require_own_release()

    work = ChunkScan(
        stage.folder if stage else None, source, storage.absolute(irf) if irf else None, limits, seed
    )
    days = min(duration([span]), CORE + 2 * CONTEXT) / DAY
    candidates, chance, damaged = _gather(_scan_all(work, tasks_for(span, redraws), days, workers), redraws)
    if not chance.seconds:
        raise GrbrayError(
            f"{source.name} has no photons to scan at these times"
            + "".join(f"; {name} is damaged" for name in damaged[:3])
        )
    table = candidate_table(candidates, chance, triggers.table if triggers else None, steady_sources)
    named = [] if triggers is None else [str(names).split("; ") for names in triggers.table["sources"]]
    table.meta = provenance(
        configuration=configuration,
        inputs=sorted(
            {source.name, *(name for names in named for name in names), *([str(sources)] if sources else [])}
        ),
        band=list(source.instrument.band),
        simulated=source.is_simulated,
        summary={
            "instrument": source.instrument.name,
            "days": round(chance.seconds / DAY, 6),
            "redraws": redraws,
            "least_rate": float(chance.per_year(np.array(math.inf))),
            "damaged": damaged,
            "set_aside": len(triggers.rejected) if triggers else 0,
        },
    )
    if stage:
        _write(stage, table, rate_table(np.asarray(table["score"]), chance), candidates)
    return table


def _seconds(utc: str | None, otherwise: float) -> float:
    return otherwise if utc is None else float(utc_to_agile([utc])[0])


def _span(archive: Archive, limits: Interval) -> Interval:
    extent = archive.extent()
    if not (spans := within([extent], *limits)):
        first, last = (Instant(time).utc for time in extent)
        raise GrbrayError(f"the archive runs from {first} to {last}, which is outside --start and --stop")
    return spans[0]


def _scan_all(work: ChunkScan, tasks: list[Task], days: float, workers: int | None) -> Iterator[ChunkRecord]:
    remaining = []
    with ThreadPoolExecutor(S3_REQUESTS_AT_ONCE) as pool:
        # A few at a time, so that the records need not all be in memory.
        for first in range(0, len(tasks), S3_REQUESTS_AT_ONCE):
            some = tasks[first : first + S3_REQUESTS_AT_ONCE]
            for task, record in zip(some, pool.map(work.settled, some), strict=True):
                if record is None:
                    remaining.append(task)
                else:
                    yield record
    if len(remaining) <= 1:
        yield from map(work, remaining)
    else:
        seconds = _SECONDS_PER_DAY * days * sum(len(task.passes) for task in remaining)
        yield from fan_out(
            "scan", work.folder, work, remaining, "cpu", workers, seconds, work.archive.locations
        )


def _gather(records: Iterator[ChunkRecord], redraws: int) -> tuple[list[Candidate], Chance, list[str]]:
    """The same for any order of the records."""
    candidates, chance, damaged, seconds = list[Candidate](), Chance(redraws), set[str](), []
    for record in records:
        chance.add(record.chance_scores)
        damaged.update(record.damaged)
        seconds.append(record.seconds)
        candidates += record.candidates
        candidates.sort(key=lambda one: (-one.score, one.start, one.result.best_ra, not one.is_owned))
        del candidates[MOST_CANDIDATES:]
        for candidate in candidates[_MOST_DETAILED:]:
            candidate.details = None
    chance.seconds = math.fsum(seconds)
    return each_once(candidates), chance, sorted(damaged)


def _write(stage: Stage, table: Table, rates: Table, candidates: list[Candidate]) -> None:
    from grbray.report.scan_report import write_scan_report

    rates.meta = dict(table.meta)
    write_table(table, stage.path(CANDIDATES))
    write_table(rates, stage.path(RATES))
    write_scan_report(stage.folder, table, [candidate.details for candidate in candidates], ALWAYS_DRAWN)
    stage.finish()
