"""Searching the archive at one trigger. Its record is stored, so that a rerun need not repeat it."""

from contextlib import suppress
from dataclasses import asdict, dataclass
from typing import Any, ClassVar

import numpy as np
from pydantic import ConfigDict, Field

from grbray import storage
from grbray.analysis.confusion import OffField, background_radius
from grbray.analysis.follow_up import follow_up
from grbray.archive import Archive, DamagedFile
from grbray.instruments.agile import paper
from grbray.instruments.agile.response import Response
from grbray.maps.conditions import WINDOW_SECONDS, Conditions, MeasuredBackground, PositionPrior
from grbray.maps.exposure import exposure_towards
from grbray.maps.grid import APERTURE_RADIUS, GRID
from grbray.networks.model import Model
from grbray.settings import WithPresets
from grbray.sky.directions import Field as SkyField
from grbray.sky.directions import longitude_latitude
from grbray.sky.pointing import PointingHistory
from grbray.sky.time import DAY
from grbray.stages.old_observe import Window, observe, observe_before
from grbray.stages.records import DamagedRecord, read_record, write_record
from grbray.stages.stage import digest_of
from grbray.stats.counting import DETECTION_SIGMA
from grbray.stats.sampler import MAX_SAMPLES
from grbray.triggers.sighting import GBM

RECORDS = "records"
_TIME_BIN = 5.0  # seconds, for the exposure behind a detection's arrival times
_EXPOSURE_THINNING = 4
_SECONDS_PER_TARGET = 0.15
_SECONDS_PER_DAY = 3.0  # to read its files, if they are not in the cache
Record = dict[str, Any]


class SearchSettings(WithPresets):
    model_config = ConfigDict(allow_inf_nan=False)
    as_in_paper: ClassVar = {"min_exposure": paper.MIN_EXPOSURE, "dispersion": False, "gbm_systematic": False}

    min_exposure: float = Field(5e3, ge=0)  # cm² s, the mean within 10°
    dispersion: bool = True
    gbm_systematic: bool = True
    max_background_hours: float = Field(paper.MAX_BACKGROUND_HOURS, ge=paper.MIN_BACKGROUND_HOURS, le=72)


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

    @property
    def duration(self) -> float:
        """Longer for a rough trigger time, so that the burst's first 200 s lie inside."""
        return WINDOW_SECONDS + self.time_uncertainty


@dataclass(frozen=True, eq=False)
class TriggerSearch:
    folder: str | None  # for the records
    archive: Archive
    settings: SearchSettings
    response: Response
    model: Model

    def __call__(self, target: Target) -> tuple[Target, Record]:
        inputs = self._inputs(target)
        try:
            record = self._search(target)
        except DamagedFile as error:
            record = {"row": {"status": "damaged_file", "note": str(error)}}
        if self.folder:
            write_record(self._path(target), {"inputs": inputs, **record})
        return target, record

    def seconds(self, targets: list[Target]) -> float:
        """A rough cost on one core, for planning."""
        each = _SECONDS_PER_TARGET + MAX_SAMPLES * self.model.architecture.seconds_per_map
        return each * len(targets) + _SECONDS_PER_DAY * len({target.time // DAY for target in targets})

    def settled(self, target: Target) -> Record | None:
        """The record, if the archive has no file for it, or an earlier run saw the same files."""
        with suppress(DamagedFile):
            if not self.archive.covered(target.time, target.time + target.duration):
                return {"row": {"status": "no_data", "window": target.duration, "covered": 0.0}}
        if self.folder and storage.exists(self._path(target)):
            with suppress(DamagedRecord):
                record = read_record(self._path(target))
                return record if record["inputs"] == self._inputs(target) else None
        return None

    def _path(self, target: Target) -> str:
        return storage.join(str(self.folder), RECORDS, f"{target.row:06}{target.shift:+.0f}.json")

    def _inputs(self, target: Target) -> str:
        start = target.time - 3600 * self.settings.max_background_hours
        return digest_of([asdict(target), self.archive.revisions(start, target.time + target.duration)])

    def _search(self, target: Target) -> Record:
        settings, field = self.settings, SkyField.from_equatorial(target.ra, target.dec)
        instrument = self.response, settings.dispersion
        on = observe(self.archive, field, target.time, target.time + target.duration, *instrument)
        row: Record = {"window": target.duration, "covered": on.covered_seconds}
        if not on.covered_seconds:
            return {"row": row | {"status": "no_data"}}
        exposure = GRID.central_exposure(on.exposure, APERTURE_RADIUS)
        if exposure == 0 or exposure < settings.min_exposure:
            status = "low_exposure" if exposure else "no_exposure"
            return {"row": row | {"status": status, "exposure": exposure, "dispersion": settings.dispersion}}

        gbm = settings.gbm_systematic and target.position_source == GBM
        prior = PositionPrior.from_error(target.error_radius, target.error_containment, gbm)
        longest = 3600 * settings.max_background_hours
        off = observe_before(
            self.archive, field, target.time, background_radius(prior), *instrument, max_seconds=longest
        )
        observation = Conditions(on.exposure, None, prior, *instrument, target.duration, field)
        analysis = follow_up(
            on.photons.pixels,
            observation,
            OffField(off.grid, off.exposure, off.photons.pixels),
            MeasuredBackground(off.counts, off.exposure_sum),
            self.model,
        )
        row |= {name: column.tolist()[0] for name, column in analysis.table.columns.items()}
        row |= {"background_window": off.seconds, "search_radius": prior.radius()}
        if target.shift or (row["sigma"] or 0) < DETECTION_SIGMA:
            return {"row": row}
        return {"row": row, "detection": self._details(target, field, on, analysis.membership)}

    def _details(self, target: Target, field: SkyField, on: Window, membership: np.ndarray) -> Record:
        """What the report shows of a detection."""
        ra, dec = longitude_latitude(on.photons.directions @ field.equatorial_axes)
        photons = {"time": on.photons.time - target.time, "energy": on.photons.energy, "ra": ra, "dec": dec}
        bins = (on.history.time - target.time) // _TIME_BIN
        areas = []
        for index in range(int(np.ceil(target.duration / _TIME_BIN))):
            part = PointingHistory(*(values[bins == index] for values in vars(on.history).values()))
            seen = exposure_towards(field.equatorial_axes[2:], part, self.response, self.settings.dispersion)
            areas.append(round(float(seen[0]) / _TIME_BIN, 1))
        thinned = slice(_EXPOSURE_THINNING // 2, None, _EXPOSURE_THINNING)
        return {
            "photons": {name: values.tolist() for name, values in photons.items()}
            | {"burst_probability": np.ma.masked_invalid(membership).tolist()},
            "exposure_map": (on.exposure / GRID.solid_angles.reshape(GRID.shape))[thinned, thinned]
            .round()
            .tolist(),
            "time_bin": _TIME_BIN,
            "live_area": areas,
        }
