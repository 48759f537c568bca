"""The trigger time of a row, from one column or from several that must agree."""

import re
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from grbray.errors import GrbrayError
from grbray.sky.time import CLOCKS, DAY, SCALES, Clock, Instant
from grbray.triggers.cells import Cell, as_text, is_missing, last_digit, number, plain_marks
from grbray.triggers.dates import day_comes_first, day_in_name, year_first
from grbray.triggers.declared import in_steps_of
from grbray.triggers.headings import CLOCK_WORDS, SCALE_WORDS, SECONDS_IN, Column
from grbray.triggers.sheet import Row, Sheet

_FORM_WORDS = ("iso", "isot", "hms", "dmy", "mdy", "fermi")
_NUMBER = re.compile(r"(?i)(?:(mjd|jd|met|agile|unix|gps)\W*)?([+-]?\d+(?:[.,]\d*)?(?:e\+?\d+)?)")
_LABELLED_NUMBER = re.compile(r"\D*\d+(\.\d+)?\D*")  # in the other forms that `Instant` reads
_MIDNIGHT = re.compile(r"[T ]00?:00(:00(\.0*)?)?(Z|\+00:00)?$")
_OTHER_EPOCH = re.compile(r"(?i)(?!.*(agile|2004)).*(since|elapsed|fermi|swift)")  # in a description
_TIME_OF_DAY = re.compile(r"\d\d?:")
_SLACK = 1.5  # seconds: times are cut or rounded to the second
_LARGEST_MJD = 1e5


class Reading(NamedTuple):
    earliest: Instant
    uncertainty: float = 0.0  # seconds; a whole day for a date

    @classmethod
    def rounded(cls, time: Instant, width: float) -> "Reading":
        """Of a count whose last digit is worth `width` seconds."""
        return cls(time) if width <= 1 else cls(Instant(time.agile - width / 2), round(width, 6))

    def agrees(self, other: "Reading") -> bool:
        first, second = sorted((self, other), key=lambda reading: reading.earliest)
        rounding = 30 * (second.uncertainty == 60)
        return second.earliest.agile - first.earliest.agile <= first.uncertainty + rounding + _SLACK


class TimeColumn:
    """A column of dates or counts, on the clock and scale that its heading or file gives it."""

    def __init__(
        self, column: Column, sheet: Sheet, bare_days: bool = False, mission: str = "", dates: bool = False
    ) -> None:
        """`bare_days` reads a number as an MJD or JD. `mission` is whose seconds a number might count.

        `dates` says that the heading names a date.
        """
        self.column, self._sheet, self._mission = column, sheet, mission
        column.require_only({*CLOCK_WORDS, *SCALE_WORDS, *SECONDS_IN, *_FORM_WORDS}, "time")
        said = f"{column.heading} {column.field.description}".replace("_", " ")
        if doubt := re.search(r"(?i)\b([BH]JD|TDB|bary|helio|local\b|swift ?(met|machine|mission))", said):
            raise column.refusal(f"cannot use '{doubt[0]}'", "time")
        self._scale = self._stated_scale()
        self._clock = self._stated_clock()
        self._bare_days = bare_days or self._step == DAY
        order = column.meaning({"dmy": True, "mdy": False})
        self._day_first = order[0] if order else day_comes_first([str(cell) for cell in self._cells])
        # Pandas and Parquet give a plain date the time 00:00:00.
        filled = (str(cell) for cell in self._cells if not is_missing(cell))
        self._lacks_times = dates and all(map(_MIDNIGHT.search, filled))

    @cached_property
    def _cells(self) -> list[Cell]:
        return [row[self.column.index] for row in self._sheet.rows]

    @cached_property
    def _step(self) -> float | None:
        return self.column.field.seconds or next(iter(self.column.meaning(SECONDS_IN)), None)

    @cached_property
    def _last_digit(self) -> float:
        """Of the whole column, as a spreadsheet drops the zeros that end a number."""
        texts = map(as_text, self._cells)
        digits = (
            last_digit(one) for one in texts if _NUMBER.fullmatch(one) or _LABELLED_NUMBER.fullmatch(one)
        )
        return max(min(digits, default=1.0), self.column.field.resolution)

    def _stated_scale(self) -> str:
        column = self.column
        stated = {*column.meaning(SCALE_WORDS), column.field.declared.scale} - {""}
        stated = stated or set(re.findall(r"\b(TT|TAI|UTC)\b", column.field.description))
        if len(stated) > 1:
            raise column.refusal(f"both {' and '.join(sorted(stated))} are stated", "time")
        scale = stated.pop() if stated else "GPS" if "gps" in column.words else self._sheet.declared.scale
        if scale and scale not in SCALES:
            raise column.refusal(f"cannot use what the file declares, {scale},", "time")
        return scale or "UTC"

    def _stated_clock(self) -> Clock | None:
        column, whole = self.column, self._sheet.declared
        described = re.findall(r"\b(MJD|JD|MET|GPS|UNIX)\b", column.field.description.upper())
        names = column.meaning(CLOCK_WORDS) or described[:1] or column.meaning({"fermi": "MET"})
        if len(names) > 1 and set(names) != {"MJD", "GPS"}:
            raise column.refusal(f"both {' and '.join(names)} are stated", "time")
        epoch = column.field.declared.clock or (whole.clock if names in ([], ["MET"]) else None)
        # Astropy declares the epoch of Julian dates in any FITS table that holds a Time.
        if epoch and (column.field.declared.clock or epoch.zero != CLOCKS["JD"].zero or not names):
            return in_steps_of(epoch, self._step) if self._step else epoch
        if not names:
            return None
        clock = CLOCKS["MJD" if "MJD" in names else names[0]]
        if clock.step == DAY:
            return clock.on(self._scale)
        return replace(clock, step=self._step or 1.0)

    def is_time_of_day(self, row: Row) -> bool:
        return bool(_TIME_OF_DAY.match(str(row[self.column.index])))

    def read(self, row: Row, day: str = "") -> Reading:
        """`day` completes a time of day."""
        cell = row[self.column.index]
        text = plain_marks(as_text(cell))
        if count := _NUMBER.fullmatch(text):
            if not (self._clock or count[1]) and re.fullmatch(r"(19|20)\d\d[01]\d[0-3]\d", text):
                return Reading(Instant.from_utc(f"{text[:4]}-{text[4:6]}-{text[6:]}"), DAY)
            return self._count(number(count[2], "time"), (count[1] or "").upper(), text)
        if self.is_time_of_day(row):
            if not day:
                raise GrbrayError(f"'{text}' has no date")
            text = f"{day} {text}"
        text = year_first(text, self._day_first)
        if self._scale == "UTC" or text.upper().endswith(self._scale):
            time = Instant.parse(text)
        elif re.search(r"(?i)(Z|UTC?|GMT|:\d\d[\d.]* ?[+-]\d\d:?\d*)$", text):
            raise GrbrayError(f"'{text}' is in UTC, but its column is in {self._scale}")
        else:
            time = Instant.from_calendar(text, self._scale)
        step = DAY if "JD" in text.upper() else 1
        if _LABELLED_NUMBER.fullmatch(text) and ("." in text or step == 1):
            return Reading.rounded(time, self._last_digit * step)
        if self._lacks_times:
            return Reading(time, DAY)
        if re.search(r"\d:\d\d:\d|T\d{6}", text):
            return Reading(time)
        return Reading(time, 60.0 if ":" in text else DAY)

    def _count(self, count: float, label: str, text: str) -> Reading:
        if short := re.search(r"(?i)[.,](\d{,6})e", text):
            raise GrbrayError(f"'{text}' has been rounded to {len(short[1]) + 1} digits")
        clock = self._clock
        if label or (self._bare_days and not clock):
            clock = CLOCKS[label or ("MJD" if count < _LARGEST_MJD else "JD")]
            clock = clock.on(self._scale) if clock.step == DAY else clock
        if not clock:
            # These headings are where Fermi's and Unix's seconds are found.
            foreign = self._mission or self.column.stem in ("trigger", "trigtime", "timestamp")
            foreign = foreign or self._sheet.declared.telescope not in ("", "AGILE")
            described = _OTHER_EPOCH.match(self.column.field.description)
            if self._scale != "UTC" or self._step not in (None, 1) or foreign or described:
                raise self.column.refusal(f"'{text}' has no epoch", "time")
            Instant.parse(count)  # refuses all but AGILE seconds
            clock = CLOCKS["AGILE"]
        if self._mission == "Swift" and clock == CLOCKS["MET"]:
            raise self.column.refusal("Swift's clock drifts from Fermi's, and may be the one", "time")
        width = self._last_digit * clock.step
        if width == DAY and count.is_integer() and clock.zero != CLOCKS["JD"].zero:
            return Reading(Instant.from_count(count, clock), DAY)
        return Reading.rounded(Instant.from_count(count, clock), width)


class UncertaintyColumn:
    """Seconds after the time, or to either side of it under a heading such as `time_error`."""

    def __init__(self, column: Column) -> None:
        column.require_only(SECONDS_IN, "time_uncertainty")
        self._index, self._either_way = column.index, "err" in column.stem
        self._step = column.field.seconds or [*column.meaning(SECONDS_IN), 1][0]

    def widen(self, reading: Reading, row: Row) -> Reading:
        if is_missing(stated := row[self._index]):
            return reading
        seconds = number(stated, "time uncertainty") * self._step
        if not 0 <= seconds * (1 + self._either_way) <= DAY:
            raise GrbrayError(f"the time uncertainty {stated} is not between 0 and one day")
        if self._either_way and seconds:
            return Reading(Instant(reading.earliest.agile - seconds), reading.uncertainty + 2 * seconds)
        return Reading(reading.earliest, max(seconds, reading.uncertainty))


def read_time(row: Row, times: list[TimeColumn], dates: list[TimeColumn], name: str = "") -> Reading:
    """The most precise of a row's times. A GRB's name gives the date where no column does."""
    times, dates = ([one for one in some if not is_missing(row[one.column.index])] for some in (times, dates))
    readings = {one: one.read(row) for one in dates}
    clocks = [one for one in times if one.is_time_of_day(row)]
    for one in times:
        try:
            if one not in clocks:
                readings[one] = one.read(row)
        except GrbrayError as error:
            # Beside `trigger_time`, a `time` that is no instant is something else, such as a duration.
            if one.column.rank == times[0].column.rank:
                raise GrbrayError(
                    f"{error}" if len(times) == 1 else f"in '{one.column.heading}': {error}"
                ) from None
    # A date is read at its noon, which falls on that day on any scale.
    days = [Instant(one.earliest.agile + DAY / 2 * (one.uncertainty == DAY)).utc for one in readings.values()]
    readings |= {one: one.read(row, days[0][:10] if days else day_in_name(name)) for one in clocks}
    if not readings:
        raise GrbrayError("no trigger time")
    best = min(readings, key=lambda one: (max(readings[one].uncertainty, 1), one in dates, one.column.rank))
    if readings[best].uncertainty == DAY:
        raise GrbrayError(f"'{row[best.column.index]}' has no time of day")
    for other, reading in readings.items():
        if not reading.agrees(readings[best]) and not (
            clocks and reading.uncertainty == DAY and other in dates
        ):
            raise GrbrayError(
                f"'{best.column.heading}' gives {readings[best].earliest}, "
                f"but '{other.column.heading}' gives {reading.earliest}"
            )
    return readings[best]


def require_day_of_name(name: str, time: Instant) -> None:
    """A day's grace either way allows for bursts at midnight, and for searches of the afterglow."""
    if (day := day_in_name(name)) and not -DAY <= time.agile - Instant.from_utc(day).agile <= 2 * DAY:
        raise GrbrayError(f"the time {time} contradicts the name {name}")
