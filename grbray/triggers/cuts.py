"""The cuts that need no AGILE data: position error, Galactic latitude and date."""

from typing import ClassVar, Self

import numpy as np
from astropy.table import Table
from pydantic import Field, field_validator, model_validator

from grbray.settings import WithPresets
from grbray.sky.time import Instant


class TriggerCuts(WithPresets):
    as_in_paper: ClassVar = {
        "max_error": 1.0,
        "min_latitude": 10.0,
        "start": "2010-01-01",
        "stop": "2019-12-01",
    }

    max_error: float = Field(180.0, ge=0)  # degrees, as published
    min_latitude: float = Field(0.0, ge=0, le=90)  # degrees of |b|
    start: str | None = None  # ISO UTC, included
    stop: str | None = None  # ISO UTC, excluded

    @field_validator("start", "stop", mode="before")
    @classmethod
    def _as_utc(cls, value: object) -> str | None:
        return None if value is None else Instant.parse(value).utc

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.start and self.stop and self.start >= self.stop:
            raise ValueError(f"start {self.start} is not before stop {self.stop}")
        return self


def failed_cuts(triggers: Table, cuts: TriggerCuts) -> np.ndarray:
    """For each row the first of "cut_error", "cut_latitude" and "cut_date" that it fails, or ""."""
    times = np.asarray(triggers["trigger_time"], dtype=str)  # ISO text sorts as time does
    failures = {
        "cut_error": np.asarray(triggers["error_radius"]) > cuts.max_error,
        "cut_latitude": np.abs(np.asarray(triggers["b"])) < cuts.min_latitude,
        "cut_date": (times < (cuts.start or "0000")) | (times >= (cuts.stop or "9999")),
    }
    return np.select(list(failures.values()), list(failures), "")
