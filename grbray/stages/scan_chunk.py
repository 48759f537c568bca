"""Scanning one chunk of an archive. Its record is stored, so that a rerun need not repeat it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from grbray import storage
from grbray.analysis.scan.candidate import Candidate
from grbray.analysis.scan.passes import Scanner
from grbray.analysis.stretch import Stretch
from grbray.archive import Archive
from grbray.sky.directions import Cone
from grbray.sky.intervals import Interval, duration, subtract, within
from grbray.sky.time import DAY
from grbray.stages.search_data import without_damaged
from grbray.stages.stage import digest_of
from grbray.stages.task_results import kept_result, write_result
from grbray.stats.threads import on_one_thread

CHUNKS = "chunks"
CORE, CONTEXT = 5 * DAY, 1.5 * DAY  # the context is read on each side
ALWAYS_DRAWN = 3  # candidates
_PASSES_AT_ONCE = 16  # the scan itself and its redraws, which share one reading of the files
_FEWEST_EVENTS = 2


class Task(NamedTuple):
    chunk: int  # counted from AGILE time 0, so that a growing archive keeps its chunks
    passes: range  # 0 is the scan itself, and the rest are redraws


@dataclass(slots=True)
class ChunkRecord:
    seconds: float = 0.0  # that the files cover; counted with pass 0
    candidates: list[Candidate] = field(default_factory=list)
    chance_scores: list[float] = field(default_factory=list)
    damaged: list[str] = field(default_factory=list)


def tasks_for(span: Interval, redraws: int) -> list[Task]:
    passes = range(redraws + 1)
    return [
        Task(chunk, passes[first : first + _PASSES_AT_ONCE])
        for chunk in range(math.floor(span[0] / CORE), math.ceil(span[1] / CORE))
        for first in passes[::_PASSES_AT_ONCE]
    ]


@dataclass(frozen=True, eq=False)
class ChunkScan:
    folder: str | None  # for the records
    archive: Archive
    irf: str | None
    limits: Interval  # of the times to scan
    seed: int

    @on_one_thread
    def __call__(self, task: Task) -> ChunkRecord:
        inputs = self._inputs(task) if self.folder else ""
        record = without_damaged(self.archive, lambda archive, damaged: self._scan(task, archive, damaged))
        if self.folder:
            write_result(self._path(task), record, inputs)
        return record

    def settled(self, task: Task) -> ChunkRecord | None:
        """The record, if no file has these times, or an earlier run saw the same files."""
        if not self.archive.cones(*self._core(task)):
            return ChunkRecord()
        return kept_result(self._path(task), ChunkRecord, lambda: self._inputs(task)) if self.folder else None

    def _core(self, task: Task) -> Interval:
        return max(task.chunk * CORE, self.limits[0]), min((task.chunk + 1) * CORE, self.limits[1])

    def _reach(self, task: Task) -> Interval:
        """What an archive lacks on one side of the core is taken from the other."""
        start, stop = self._core(task)
        return start - CORE - 2 * CONTEXT, stop + CORE + 2 * CONTEXT

    def _path(self, task: Task) -> str:
        return storage.join(str(self.folder), CHUNKS, f"{task.chunk:05}-{task.passes.start:05}.json")

    def _inputs(self, task: Task) -> str:
        return digest_of([task.passes.stop, self.archive.revisions(*self._reach(task))])

    def _scan(self, task: Task, archive: Archive, damaged: list[str]) -> ChunkRecord:
        record, unscanned = ChunkRecord(damaged=damaged), [self._core(task)]
        for number, (part, core) in enumerate(_fields(archive, self._core(task))):
            observation = part.observe(*self._span(task, part), self.irf)
            if len(observation.events) < _FEWEST_EVENTS:
                continue
            scanner = Scanner(Stretch(observation), core)
            unscanned = subtract(unscanned, observation.covered)
            for redraw in task.passes:
                if redraw:
                    rng = np.random.default_rng([self.seed, task.chunk, number, redraw])
                    record.chance_scores += scanner.chance_scores(rng)
                else:
                    record.candidates += scanner.candidates()
        if 0 in task.passes:
            record.seconds = duration(subtract([self._core(task)], unscanned))
            _drop_dull_details(record, len(task.passes) - 1)
        return record

    def _span(self, task: Task, archive: Archive) -> Interval:
        covered, length = archive.covered(*self._reach(task)), CORE + 2 * CONTEXT
        start = max(min(sum(self._core(task)) / 2 - length / 2, covered[-1][1] - length), covered[0][0])
        return start, min(start + length, covered[-1][1])


def _fields(archive: Archive, core: Interval) -> Iterator[tuple[Archive, list[Interval]]]:
    """The files of each cone, with the times for which no wider one holds it."""
    cones = archive.cones(*core)
    cut = sorted(filter(None, cones), key=lambda cone: (-cone.radius, cone.ra, cone.dec))
    wider: list[tuple[Cone | None, list[Interval]]] = []
    for cone in [*([None] if None in cones else []), *cut]:
        part = archive.cut_to(cone)
        taken = [
            span for other, spans in wider if not other or (cone and other.holds(cone)) for span in spans
        ]
        own, covered = subtract([core], taken), part.covered(*core)
        wider.append((cone, covered))
        if any(within(covered, *span) for span in own):
            yield part, own


def _drop_dull_details(record: ChunkRecord, redraws: int) -> None:
    """No report draws a candidate that chance matches once within this chunk alone."""
    record.candidates.sort(key=lambda candidate: -candidate.score)
    for candidate in [one for one in record.candidates if one.is_owned][ALWAYS_DRAWN:]:
        if sum(score >= candidate.score for score in record.chance_scores) >= redraws:
            candidate.details = None
