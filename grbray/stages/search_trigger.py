"""Searching the archive at one trigger. Its record is stored, so that a rerun need not repeat it."""

from contextlib import suppress
from dataclasses import astuple, dataclass, field, replace
from functools import cached_property
from typing import ClassVar

from pydantic import ConfigDict, Field, field_validator

from grbray import __version__, storage
from grbray.analysis.record import Record, record_of
from grbray.analysis.result import Result, Status
from grbray.analysis.sky_limits import sky_limits
from grbray.analysis.trigger import Options, Outcome, Trigger, analyse_trigger
from grbray.archive import Archive, DamagedFile
from grbray.instruments.agile import paper
from grbray.networks.model import Model
from grbray.settings import WithPresets
from grbray.sky.directions import unit_vectors
from grbray.sky.intervals import Interval
from grbray.sky.prior import SkyPrior
from grbray.sky.time import DAY
from grbray.sky.windows import DEFAULT_WINDOWS, LONGEST, PAPER_WINDOW, Window, parse_windows
from grbray.stages.search_data import Stretches, widest_span
from grbray.stages.search_skymaps import write_sky_products
from grbray.stages.stage import digest_of
from grbray.stages.task_results import kept_result, write_result
from grbray.triggers.sighting import GBM

RECORDS = "records"
_LEAST_BACKGROUND_RATIO = 4  # by default, to the time that the windows span
_WIDE_ERROR = 5.0  # degrees: a wider circle gets a limit at each position, as a sky map does
_SECONDS_PER_TARGET = 0.02
_SECONDS_PER_SQUARE_DEGREE = 2e-4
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
    def paper_window(self) -> int | None:
        return self.window.index(PAPER_WINDOW) if PAPER_WINDOW in self.window else None

    def windows_for(self, time_uncertainty: float) -> tuple[Window, ...]:
        """Longer for a rough trigger time, so that each still holds the burst's start."""
        return tuple(Window(start, stop + time_uncertainty) for start, stop in self.window)

    def searched(self, time: float, time_uncertainty: float) -> Interval:
        return time + self.span.start, time + self.span.stop + time_uncertainty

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
    skymap: str | None
    prior: SkyPrior | None = field(default=None, compare=False)  # of the sky map, once it is read


def record_path(folder: str, row: int, shift: float = 0.0) -> str:
    return storage.join(folder, RECORDS, f"{row:06}{shift:+.0f}.json")


@dataclass(frozen=True, eq=False)
class TriggerSearch:
    folder: str | None  # for the records
    archive: Archive
    settings: SearchSettings
    irf: str | None
    model: Model

    def __call__(self, target: Target) -> tuple[Target, Record]:
        inputs = self._inputs(target) if self.folder else ""  # before the files are read, as they may change
        try:
            outcome = self._search(target)
        except DamagedFile as error:
            outcome = Outcome(self.unsearched(Status.DAMAGED_FILE, str(error)))
        record = Record(outcome.result) if target.shift else self._with_products(target, outcome)
        if self.folder:
            write_result(self._path(target), record, inputs)
        return target, record

    def seconds(self, targets: list[Target]) -> tuple[float, float]:
        """A rough cost on one core, for planning: that of the network, and that of all else."""
        maps = _NETWORK_MAPS * len(targets) * self.archive.instrument.has_network
        area = sum(min(20 * target.error_radius**2, 4e4) for target in targets)
        days = len({target.time // DAY for target in targets})
        others = (
            _SECONDS_PER_TARGET * len(targets) + _SECONDS_PER_SQUARE_DEGREE * area + _SECONDS_PER_DAY * days
        )
        return maps * self.model.architecture.seconds_per_map, others

    def settled(self, target: Target) -> Record | None:
        """The record, if the target cannot be searched, or an earlier run saw the same files."""
        longest = max(window.length for window in self._windows(target))
        if not longest <= LONGEST:
            note = f"its time_uncertainty makes a window of {longest:.3g} s, over the limit of {LONGEST:g} s"
            return Record(self.unsearched(Status.INVALID, note))
        with suppress(DamagedFile):
            spans = [(target.time + start, target.time + stop) for start, stop in self._windows(target)]
            if not any(
                self.archive.covered(*span) for span in sorted(spans, key=lambda span: span[0] - span[1])
            ):
                return Record(self._without_data(self.archive, target))
        return kept_result(self._path(target), Record, lambda: self._inputs(target)) if self.folder else None

    @cached_property
    def _stretches(self) -> Stretches:
        return Stretches(self.irf)

    def _windows(self, target: Target) -> tuple[Window, ...]:
        return self.settings.windows_for(target.time_uncertainty)

    def _searched(self, target: Target) -> Interval:
        return self.settings.searched(target.time, target.time_uncertainty)

    def _path(self, target: Target) -> str:
        return record_path(str(self.folder), target.row, target.shift)

    def _inputs(self, target: Target) -> str:
        span = widest_span(self._searched(target), self.settings.background_seconds)
        return digest_of([astuple(replace(target, prior=None)), self.archive.revisions(*span)])

    def unsearched(self, status: Status, note: str) -> Result:
        return Result(status=status, instrument=self.archive.instrument.name, note=note)

    def _without_data(self, archive: Archive, target: Target) -> Result:
        note = "the files have no time in common there"
        if missing := archive.missing_kinds(*self._searched(target)):
            note = f"no {' or '.join(missing)} file has data for the windows"
        return replace(self.unsearched(Status.NO_DATA, note), covered=0.0)

    def _search(self, target: Target) -> Outcome:
        settings, searched = self.settings, self._searched(target)
        archive = self.archive.towards(unit_vectors(target.ra, target.dec), *searched)
        if archive.missing_kinds(*searched) and not archive.observe(*searched, self.irf).flagged:
            return Outcome(self._without_data(archive, target))
        stretch, damaged = self._stretches.around(archive, searched, settings.background_seconds)
        prior = target.prior or SkyPrior.circle(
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
        paper_window = None if target.shift else settings.paper_window  # a control keeps only its row
        outcome = analyse_trigger(
            stretch,
            Trigger(target.time, prior, self._windows(target)),
            self.model if archive.instrument.has_network else None,
            Options(settings.min_exposure, settings.index, undispersed, paper_window),
        )
        result = outcome.result
        result.archive_files = "; ".join(name.rpartition("/")[2] for name in archive.files_used(*searched))
        notes = [result.note, *(f"{name} is damaged, and is left out of the background" for name in damaged)]
        result.note = "; ".join(filter(None, notes)) or None
        return outcome

    def _with_products(self, target: Target, outcome: Outcome) -> Record:
        if not self.folder:
            return Record(outcome.result, paper_score=outcome.paper_score)
        view, photons, detection = outcome.view, outcome.photons, outcome.detection
        limits = None
        if view and photons is not None and (target.skymap or target.error_radius > _WIDE_ERROR):
            limits = view.prior, sky_limits(view, photons)
        labels = {"INSTRUME": self.archive.instrument.name, "CREATOR": f"grbray {__version__}"}
        labels |= {"DATATYPE": "SIMULATED"} if self.archive.is_simulated else {}
        write_sky_products(
            self.folder, target.row, target.time, labels, limits, detection.position if detection else None
        )
        return record_of(outcome, limits[1] if limits else None)
