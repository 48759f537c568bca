"""One instant on every clock that a trigger comes with: a calendar, or a count of days or seconds.

AGILE seconds run from 2004-01-01 UTC and skip leap seconds, and so does the MJD here, whose days
all last 86400 s. Fermi MET runs from 2001-01-01 UTC and counts them.
"""

import math
import numbers
import re
import warnings
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, timedelta
from typing import TYPE_CHECKING, Any, Self

import erfa
import numpy as np
from numpy.typing import ArrayLike, NDArray

from grbray.errors import GrbrayError

if TYPE_CHECKING:
    from astropy.time import Time

DAY = 86400.0
_EPOCH = datetime(2004, 1, 1, tzinfo=UTC)
EPOCH_MJD = 53005
MJD_OF_JD_ZERO = -2400000.5
TT_AHEAD = 64.184  # seconds ahead of UTC, at Fermi's epoch and at AGILE's
_EPOCH_MET = 1095 * DAY  # no leap second fell between the two epochs
_EARLIEST, _LATEST = ((datetime(year, 1, 1, tzinfo=UTC) - _EPOCH).total_seconds() for year in (1960, 2100))
# 2007 to 2035. An MJD, a Julian date, a yyyymmdd and a Unix time all lie outside.
_BARE_SECONDS = (1e8, 1e9)
# AGILE time of the midnight that ends each leap second, from the table compiled into ERFA.
_LEAP_ENDS = [
    (datetime(year, month, 1, tzinfo=UTC) - _EPOCH).total_seconds()
    for year, month, _ in erfa.leap_seconds.get()
    if (year, month) > (1972, 1)
]
_CALENDAR = re.compile(
    r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)(?:(?:[T_]|,?\s+)(\d\d?):(\d\d)(?::(\d\d?)([.,]\d+)?)?"
    r"\s*(AM|PM)?\s*(?:Z|UTC?|GMT)?\s*([+-]\d\d(?::?\d\d)?)?)?(?:\s*(?:Z|UTC?|GMT))?"
)
_COMPACT_DATE = re.compile(r"^(\d{4})(\d\d)(\d\d)(?=[T ]\d)")
_COMPACT_CLOCK = re.compile(r"(?<=\dT)(\d\d)(\d\d)(\d\d)")
_DAY_OF_YEAR = re.compile(r"^(\d{4})[-:](\d{3})[T: ]")
_LABELS = re.compile(r"(?<![A-Z])(?:MJD|TJD|JD|MET|AGILE|UNIX|GPS|TT|TAI)(?![A-Z])")
_FORMS = (
    "write 2013-04-27T07:47:06 (UTC), '<ISO> TT', or a number after one of MJD, JD, MET, AGILE, Unix and GPS"
)
# Scales without leap seconds, by how far each was ahead of UTC at Fermi's epoch.
_AHEAD = {"MET": 0.0, "GPS": 13.0, "TAI": 32.0, "TT": TT_AHEAD}
SCALES = ("UTC", "TT", "TAI", "GPS", "TDB", "TCG", "TCB")


@dataclass(frozen=True)
class Clock:
    """What a number counts. On UTC it skips leap seconds."""

    zero: float  # seconds from 2004-01-01 on `scale`, at which the count is 0
    step: float  # seconds
    scale: str = "UTC"

    @classmethod
    def since(cls, mjd: float, step: float, scale: str = "UTC") -> "Clock":
        return cls((mjd - EPOCH_MJD) * DAY, step, scale)

    def on(self, scale: str) -> "Clock":
        return replace(self, scale=scale)


CLOCKS = {
    "MJD": Clock.since(0, DAY),
    "JD": Clock.since(MJD_OF_JD_ZERO, DAY),
    "TJD": Clock.since(40000, DAY),
    "UNIX": Clock.since(40587, 1),
    "GPS": Clock.since(44244, 1, "GPS"),
    "MET": Clock(-_EPOCH_MET, 1, "MET"),
    "AGILE": Clock(0, 1),
}


@dataclass(frozen=True, order=True)
class Instant:
    agile: float
    # AGILE time stands at midnight during a leap second, while this runs from -1 to 0.
    leap: float = 0.0

    def __post_init__(self) -> None:
        if not _EARLIEST <= self.agile < _LATEST:
            raise GrbrayError(
                f"the time is not between the years 1960 and 2100 ({self.agile:g} AGILE seconds)"
            )

    @classmethod
    def parse(cls, value: object) -> Self:
        """Read what a user types or passes. Text is UTC, and a number AGILE seconds, unless labelled."""
        if isinstance(value, cls):
            return value
        if isinstance(value, date | np.datetime64):
            return cls.from_utc(str(value))
        if hasattr(value, "jd1"):
            return cls.from_astropy(value)
        if hasattr(value, "unit"):
            value = _seconds_of(value)
        if isinstance(value, numbers.Integral) and int(value).bit_length() > 64:
            raise GrbrayError("the time is far too large a number")
        text = str(value).strip().upper()
        labels = _LABELS.findall(text)
        rest = _LABELS.sub("", text).strip(" :=()")
        try:
            number = float(rest.removesuffix("UTC").strip(" :=()"))
        except ValueError:
            if len(labels) == 1 and labels[0] in SCALES:
                return cls.from_calendar(rest, labels[0])
            return cls.from_utc(str(value))
        if not labels and _BARE_SECONDS[0] <= number < _BARE_SECONDS[1]:
            return cls(number)
        counts = [CLOCKS[label] for label in labels if label in CLOCKS]
        scales = [label for label in labels if label not in CLOCKS]
        if len(counts) != 1 or len(scales) > (counts[0].step == DAY):
            raise GrbrayError(
                f"the time '{value}' is ambiguous, as bare AGILE seconds are 1e8 to 1e9: {_FORMS}"
            )
        return cls.from_count(number, counts[0].on(scales[0]) if scales else counts[0])

    @classmethod
    def from_utc(cls, text: str) -> Self:
        """Read a year-first date, with or without a time of day and an offset from UTC."""
        match = _CALENDAR.fullmatch(_extended(text.strip().upper()))
        if not match:
            raise GrbrayError(f"cannot read the time '{text}': {_FORMS}")
        year, month, day, hour, minute, second = (int(part or 0) for part in match.groups()[:6])
        decimals, half_day, offset = match.groups("")[6:]
        fraction = float(decimals.replace(",", ".") or 0)
        if half_day and hour <= 12:
            hour = hour % 12 + 12 * (half_day == "PM")
        try:
            start = f"{year:04}-{month:02}-{day:02}T{hour:02}:{minute:02}{offset or 'Z'}"
            whole = (datetime.fromisoformat(start) - _EPOCH).total_seconds() + second
        except ValueError as error:
            raise GrbrayError(f"cannot read the time '{text}': {error}") from None
        if second < 60:
            return cls(whole + fraction)
        if second > 60 or whole not in _LEAP_ENDS:
            raise GrbrayError(f"cannot read the time '{text}': that minute has no second {second}")
        return cls(whole, fraction - 1)

    @classmethod
    def from_mjd(cls, mjd: float) -> Self:
        return cls(float(mjd - EPOCH_MJD) * DAY)

    @classmethod
    def from_fermi_met(cls, met: float) -> Self:
        agile = float(fermi_met_to_agile(met))
        return cls(agile, float(met - agile_to_fermi_met(agile)) if agile in _LEAP_ENDS else 0.0)

    @classmethod
    def from_astropy(cls, time: "Time") -> Self:
        if not time.isscalar:
            raise GrbrayError(f"expected one time, but got an array of {time.size}")
        return cls.from_utc(str(astropy_to_utc(time)))

    @classmethod
    def from_calendar(cls, text: str, scale: str) -> Self:
        """Read a date and time on one of `SCALES`."""
        written = cls.from_utc(text)
        return written if scale == "UTC" else cls.from_count(written.agile, Clock(0.0, 1.0, scale))

    @classmethod
    def from_count(cls, count: float, clock: Clock) -> Self:
        seconds = cls(round(clock.zero + count * clock.step, 6)).agile
        if clock.scale == "UTC":
            return cls(seconds)
        if clock.scale in _AHEAD:
            return cls.from_fermi_met(round(seconds + _EPOCH_MET - _AHEAD[clock.scale], 6))
        from astropy.time import Time

        return cls.from_astropy(Time(EPOCH_MJD, seconds / DAY, format="mjd", scale=clock.scale.lower()))

    @property
    def utc(self) -> str:
        """ISO 8601 to the millisecond."""
        if not self.leap:
            return str(agile_to_utc(self.agile))
        milliseconds = min(round((1 + self.leap) * 1000), 999)
        return f"{_EPOCH + timedelta(seconds=self.agile - 1):%Y-%m-%dT%H:%M}:60.{milliseconds:03}"

    @property
    def mjd(self) -> float:
        return EPOCH_MJD + self.agile / DAY

    @property
    def fermi_met(self) -> float:
        return float(agile_to_fermi_met(self.agile)) + self.leap

    def __str__(self) -> str:
        return f"{self.utc} UTC"


def _seconds_of(quantity: Any) -> float:
    if not (quantity.shape == () and quantity.unit == "s"):
        raise GrbrayError(f"the time {quantity} has no epoch: give AGILE seconds or an astropy Time")
    return quantity.value


def _extended(text: str) -> str:
    """ISO 8601's compact and day-of-year forms as year-month-day."""
    if ordinal := _DAY_OF_YEAR.match(text):
        day = np.datetime64(ordinal[1], "D") + np.timedelta64(int(ordinal[2]) - 1, "D")
        return f"{day}T{text[ordinal.end() :]}" if str(day).startswith(ordinal[1]) else text
    return _COMPACT_CLOCK.sub(r"\1:\2:\3", _COMPACT_DATE.sub(r"\1-\2-\3", text))


def astropy_to_utc(time: "Time") -> NDArray[np.str_]:
    """ISO text to the microsecond; empty where the time is masked."""
    from astropy.time import ScaleValueError, Time
    from astropy.utils.iers import conf

    # The tables that come with astropy serve, however old they are.
    with (
        conf.set_temp("auto_download", False),
        conf.set_temp("auto_max_age", None),
        warnings.catch_warnings(action="ignore", category=erfa.ErfaWarning),
    ):
        try:
            return np.where(time.mask, "", Time(time.unmasked.utc, precision=6).isot)
        except ScaleValueError:
            raise GrbrayError(f"a time on the scale '{time.scale}' cannot be related to UTC") from None
        except erfa.ErfaError:
            raise GrbrayError("the time is not between the years 1960 and 2100") from None


def agile_to_fermi_met(agile: ArrayLike) -> NDArray[np.float64]:
    agile = np.asarray(agile, dtype=np.float64)
    leaps = np.searchsorted(_LEAP_ENDS, agile, side="right") - np.searchsorted(_LEAP_ENDS, 0)
    return agile + _EPOCH_MET + leaps


def fermi_met_to_agile(met: ArrayLike) -> NDArray[np.float64]:
    met = np.asarray(met, dtype=np.float64)
    begun = np.searchsorted(agile_to_fermi_met(_LEAP_ENDS) - 1, met, side="right")
    last_midnight = np.array([-math.inf, *_LEAP_ENDS])[begun]
    return np.maximum(met - _EPOCH_MET - (begun - np.searchsorted(_LEAP_ENDS, 0)), last_midnight)


def utc_to_agile(texts: ArrayLike) -> NDArray[np.float64]:
    return np.vectorize(lambda text: Instant.from_utc(text).agile, otypes=[float])(np.asarray(texts, str))


def agile_to_utc(agile: ArrayLike) -> NDArray[np.str_]:
    milliseconds = np.round(np.asarray(agile, dtype=np.float64) * 1000).astype("timedelta64[ms]")
    return np.datetime_as_string(np.datetime64("2004-01-01") + milliseconds).astype("U23")
