"""Searching the archive at one trigger. Its record is stored, so that a rerun need not repeat it."""

from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import cache, cached_property
from typing import ClassVar

from pydantic import ConfigDict, Field, TypeAdapter, ValidationError, field_validator

from grbray import storage
from grbray.analysis.record import Record, record_of
from grbray.analysis.result import Result, Status
from grbray.analysis.trigger import Options, Trigger, analyse_trigger
from grbray.archive import Archive, DamagedFile
from grbray.instruments.agile import paper
from grbray.networks.model import Model
from grbray.settings import WithPresets
from grbray.sky.directions import unit_vectors
from grbray.sky.intervals import Interval
from grbray.sky.prior import SkyPrior
from grbray.sky.time import DAY
from grbray.sky.windows import DEFAULT_WINDOWS, LONGEST, PAPER_WINDOW, Window, parse_windows
from grbray.stages.records import DamagedRecord, read_record, write_record
from grbray.stages.search_data import Stretches, widest_span
from grbray.stages.stage import digest_of
from grbray.triggers.sighting import GBM

RECORDS = "records"
_LEAST_BACKGROUND_RATIO = 4  # by default, to the time that the windows span
_SECONDS_PER_TARGET = 0.04
_NETWORK_MAPS = 4000  # for each target
_SECONDS_PER_DAY = 3.0  # to read its files, if they are not in the cache


class SearchSettings(WithPresets):
    model_config = ConfigDict(allow_inf_nan=False)
    as_in_paper: ClassVar = {
        "window": [PAPER_WINDOW],
        "min_exposure": paper.MIN_EXPOSURE,
        "dispersion": False,
        "gbm_systematic": False,
    }

    window: tuple[Window, ...] = DEFAULT_WINDOWS
    index: float | None = Field(None, ge=0.5, le=4.5)
    min_exposure: float = Field(0.0, ge=0)  # cm² s, the mean within 10°
    dispersion: bool = True
    gbm_systematic: bool = True
    max_background_hours: float | None = Field(None, ge=paper.MIN_BACKGROUND_HOURS, le=240)

    _parse_windows = field_validator("window", mode="before")(parse_windows)

    @property
    def span(self) -> Window:
        return Window(min(one.start for one in self.window), max(one.stop for one in self.window))

    @property
    def background_seconds(self) -> float:
        if self.max_background_hours:
            return 3600 * self.max_background_hours
        return max(
            3600 * paper.MAX_BACKGROUND_HOURS, _LEAST_BACKGROUND_RATIO * min(self.span.length, LONGEST)
        )


@dataclass(frozen=True)
class Target:
    """A trigger, or its control at a shifted time."""

    row: int
    shift: float
    time: float  # AGILE seconds
    time_uncertainty: float
    ra: float
    dec: float
    error_radius: float
    error_containment: float
    position_source: str


@cache
def _record_type() -> TypeAdapter[Record]:
    return TypeAdapter(Record)


@dataclass(frozen=True, eq=False)
class TriggerSearch:
    folder: str | None  # for the records
    archive: Archive
    settings: SearchSettings
    irf: str | None
    model: Model

    def __call__(self, target: Target) -> tuple[Target, Record]:
        inputs = self._inputs(target) if self.folder else None
        try:
            record = self._search(target)
        except DamagedFile as error:
            record = self._unsearched(Status.DAMAGED_FILE, str(error))
        if self.folder:
            write_record(
                self._path(target), {"inputs": inputs, **_record_type().dump_python(record, mode="json")}
            )
        return target, record

    def seconds(self, targets: list[Target]) -> float:
        """A rough cost on one core, for planning."""
        each = _SECONDS_PER_TARGET + _NETWORK_MAPS * self.model.architecture.seconds_per_map
        return each * len(targets) + _SECONDS_PER_DAY * len({target.time // DAY for target in targets})

    def settled(self, target: Target) -> Record | None:
        """The record, if the target cannot be searched, or an earlier run saw the same files."""
        longest = max(window.length for window in self._windows(target))
        if not longest <= LONGEST:
            note = f"its time_uncertainty makes a window of {longest:.3g} s, over the limit of {LONGEST:g} s"
            return self._unsearched(Status.INVALID, note)
        with suppress(DamagedFile):
            spans = [(target.time + start, target.time + stop) for start, stop in self._windows(target)]
            if not any(
                self.archive.covered(*span) for span in sorted(spans, key=lambda span: span[0] - span[1])
            ):
                return self._without_data(self.archive, target)
        if self.folder and storage.exists(self._path(target)):
            with suppress(DamagedRecord, ValidationError):
                stored = read_record(self._path(target))
                if stored.get("inputs") == self._inputs(target):
                    return _record_type().validate_python(stored)
        return None

    @cached_property
    def _stretches(self) -> Stretches:
        return Stretches(self.irf)

    def _windows(self, target: Target) -> tuple[Window, ...]:
        """Longer for a rough trigger time, so that each still holds the burst's start."""
        return tuple(Window(start, stop + target.time_uncertainty) for start, stop in self.settings.window)

    def _searched(self, target: Target) -> Interval:
        return (
            target.time + self.settings.span.start,
            target.time + self.settings.span.stop + target.time_uncertainty,
        )

    def _path(self, target: Target) -> str:
        return storage.join(str(self.folder), RECORDS, f"{target.row:06}{target.shift:+.0f}.json")

    def _inputs(self, target: Target) -> str:
        span = widest_span(self._searched(target), self.settings.background_seconds)
        return digest_of([asdict(target), self.archive.revisions(*span)])

    def _unsearched(self, status: Status, note: str) -> Record:
        return Record(Result(status=status, instrument=self.archive.instrument.name, note=note))

    def _without_data(self, archive: Archive, target: Target) -> Record:
        missing = archive.missing_kinds(*self._searched(target))
        note = f"no {' or '.join(missing)} file has data for the windows"
        record = self._unsearched(
            Status.NO_DATA, note if missing else "the files have no time in common there"
        )
        record.result.covered = 0.0
        return record

    def _search(self, target: Target) -> Record:
        settings, searched = self.settings, self._searched(target)
        archive = self.archive.towards(unit_vectors(target.ra, target.dec), *searched)
        if archive.missing_kinds(*searched):
            return self._without_data(archive, target)
        stretch, damaged = self._stretches.around(archive, searched, settings.background_seconds)
        prior = SkyPrior.circle(
            target.ra,
            target.dec,
            target.error_radius,
            target.error_containment,
            resolution=stretch.observation.response.resolution,
            gbm=settings.gbm_systematic and target.position_source == GBM,
        )
        undispersed = None
        if not settings.dispersion:
            undispersed = archive.observe(searched[0], searched[0] + 1, self.irf, dispersion=False).response
        outcome = analyse_trigger(
            stretch,
            Trigger(target.time, prior, self._windows(target)),
            self.model if archive.instrument.has_network else None,
            Options(settings.min_exposure, settings.index, undispersed),
        )
        result = outcome.result
        result.archive_files = "; ".join(name.rpartition("/")[2] for name in archive.files_used(*searched))
        notes = [result.note, *(f"{name} is damaged, and is left out of the background" for name in damaged)]
        result.note = "; ".join(filter(None, notes)) or None
        return Record(result) if target.shift else record_of(outcome)
