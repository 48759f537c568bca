"""A user's own table of name, time, position and error, and the tables that grbray writes."""

import math
import re
from dataclasses import dataclass

from grbray.errors import GrbrayError
from grbray.sky.directions import equatorial_to_galactic, longitude_latitude, unit_vectors
from grbray.sky.time import DAY, Instant
from grbray.triggers.cells import degrees, is_missing, number
from grbray.triggers.dates import day_comes_first, year_first
from grbray.triggers.sheet import Row, Sheet
from grbray.triggers.sighting import NameRank, Position, Sighting, name_from_time

USER = "user"
DEFAULT_CONTAINMENT = 0.68

# Matched against a heading without its qualifiers and punctuation. Earlier spellings are preferred.
_SPELLINGS = {
    "name": ("name", "(grb|burst|source|trigger|event|object)name", "grb|burst", "(trigger)?id|source|event"),
    "time": ("trig(ger)?time|ttrig", "time|t0|datetime|timestamp|", "trigger"),
    "date": ("(trigger)?date",),
    "ra": ("ra|raj2000|rightascension",),
    "dec": ("decl?|de|dec?j2000|declination",),
    "l": ("l|glon|lii|gal(actic)?(l|lon|longitude)",),
    "b": ("b|glat|bii|gal(actic)?(b|lat|latitude)",),
    "error": ("err(or)?rad(ius)?", "(pos|position|loc|radec)?(err|error|unc|uncertainty)", "radius"),
    "containment": ("(error)?containment",),
    "time_uncertainty": ("time(uncertainty|err|error)",),
    "position_source": ("positionsource",),
    "error_assumed": ("errorassumed",),
    "sources": ("sources",),
}
_DEGREES_IN = {
    **dict.fromkeys(("deg", "degree", "degrees", "°"), 1.0),
    **dict.fromkeys(("h", "hour", "hours", "hourangle"), 15.0),
    **{"arcmin": 1 / 60, "arcsec": 1 / 3600, "rad": 180 / math.pi},
}
_CLOCKS = {"mjd": "MJD", "d": "MJD", "met": "MET", "agile": "AGILE", "tt": "TT"}
_REMARKS = {"j2000", "icrs", "fk5", "hms", "dms", "utc", "ut", "iso", "s", "fermi"}
_PERCENTAGES = {"68": 0.68, "90": 0.9, "95": 0.95, "99": 0.99}
_QUALIFIERS = {*_DEGREES_IN, *_CLOCKS, *_REMARKS, *_PERCENTAGES} - {"rad", "d"}


@dataclass(frozen=True)
class _Column:
    heading: str
    stem: str
    qualifiers: tuple[str, ...]  # the words in brackets, and those like `deg` in `ra_deg`

    @classmethod
    def parse(cls, heading: str) -> "_Column":
        outside, *bracketed = re.split(r"[(\[]", heading, maxsplit=1)
        words = re.findall(r"[^\W_]+|°", outside)
        stem = "".join(word for word in words if word not in _QUALIFIERS)
        qualifiers = [word for word in words if word in _QUALIFIERS]
        if not stem and not {*qualifiers} & {*_CLOCKS, "utc", "ut"}:
            stem = "?"
        return cls(heading, stem, (*qualifiers, *re.findall(r"[^\W_]+|°", "".join(bracketed))))

    def meaning(self, known: dict) -> list:
        for word in self.qualifiers:
            if word not in known and word not in _REMARKS and word not in _PERCENTAGES:
                raise GrbrayError(f"cannot use '{word}' in the heading '{self.heading}'")
        return [known[word] for word in self.qualifiers if word in known]


def _candidates(headings: list[str]) -> dict[str, list[_Column]]:
    columns = [_Column.parse(heading) for heading in headings]
    found: dict[str, list[_Column]] = {}
    for role, spellings in _SPELLINGS.items():
        for spelling in spellings:
            if matching := [column for column in columns if re.fullmatch(spelling, column.stem)]:
                found.setdefault(role, matching)
    return found


def is_user_header(headings: list[str]) -> bool:
    roles = _candidates(headings).keys()
    return bool(roles & {"time", "date"}) and (roles >= {"ra", "dec"} or roles >= {"l", "b"})


class UserTable:
    """Works out what the columns mean once, then reads rows."""

    def __init__(self, sheet: Sheet) -> None:
        if not is_user_header(sheet.headings):
            raise GrbrayError(
                f"needs a time, and ra and dec or l and b, but has the columns {', '.join(sheet.headings)}"
            )
        found = _candidates(sheet.headings)
        for role, (first, *others) in found.items():
            # One quantity may come in two units or clocks, but not twice in the same.
            if any(other.qualifiers == first.qualifiers for other in others):
                raise GrbrayError(f"both '{first.heading}' and '{others[0].heading}' could be the {role}")
        columns = {role: candidates[0] for role, candidates in found.items()}
        self._headings = {role: column.heading for role, column in columns.items()}
        self.name_heading = self._headings.get("name", "")
        self._axes = ("ra", "dec") if {"ra", "dec"} <= columns.keys() else ("l", "b")
        self._units = {
            role: [*columns[role].meaning(_DEGREES_IN), 1.0][0]
            for role in (*self._axes, "error")
            if role in columns
        }
        self._clock = " ".join(columns["time" if "time" in columns else "date"].meaning(_CLOCKS)[:1])
        if "time_uncertainty" in columns:
            columns["time_uncertainty"].meaning({})
        self._containment = self._stated_containment(columns, sheet.headings)
        times = [self._time_text(row) for row in sheet.rows]
        self._day_first = day_comes_first(times)
        self._mjd_step = DAY / 10 ** max((len(re.sub(r"^[^.,]*.?", "", time)) for time in times), default=0)

    def _stated_containment(self, columns: dict[str, _Column], headings: list[str]) -> float:
        if "error" in columns:
            stated = [_PERCENTAGES[word] for word in columns["error"].qualifiers if word in _PERCENTAGES]
            return [*stated, DEFAULT_CONTAINMENT][0]
        for heading in sorted({*headings} - {*self._headings.values()}):
            if re.search("err|unc|radius", heading):
                raise GrbrayError(
                    f"if '{heading}' is the position's error, name it error_radius; if not, add one"
                )
        return DEFAULT_CONTAINMENT

    def _cell(self, row: Row, role: str) -> str:
        return row[self._headings[role]] if role in self._headings else ""

    def _text(self, row: Row, role: str) -> str:
        # `write_table` guards CSV cells that a spreadsheet would run as formulas.
        return re.sub(r"^'(?=[=+\-@])", "", self._cell(row, role))

    def _time_text(self, row: Row) -> str:
        date, time = self._cell(row, "date"), self._cell(row, "time")
        return f"{date} {time}".strip() if not time or re.match(r"\d\d?:", time) else time

    def _time(self, row: Row) -> tuple[Instant, float]:
        text = self._time_text(row)
        if is_missing(text):
            raise GrbrayError("no trigger time")
        is_number = re.fullmatch(r"(?i)(mjd|met|agile)?\W*\d+([.,]\d*)?(e\+?\d+)?", text)
        text = text.replace(",", ".") if is_number else year_first(text, self._day_first)
        time = Instant.parse(text if self._clock in text.upper() else f"{text} {self._clock}")
        if not is_number and ":" not in text:
            raise GrbrayError(f"'{text}' has no time of day")
        if not is_missing(stated := self._cell(row, "time_uncertainty")):
            if (uncertainty := number(stated, "time uncertainty")) < 0:
                raise GrbrayError(f"the time uncertainty {stated} is negative")
            return time, uncertainty
        if "MJD" in self._clock + text.upper() and self._mjd_step > 1:
            return Instant(time.agile - self._mjd_step / 2), self._mjd_step
        if is_number and (short := re.search(r"(?i)[.,](\d{,6})e", text)):
            raise GrbrayError(f"'{text}' has been rounded to {len(short[1]) + 1} digits")
        return time, 0.0 if is_number or re.search(r"\d:\d\d:\d", text) else 60.0

    def _position(self, row: Row) -> Position:
        names = ("RA", "Dec") if self._axes[0] == "ra" else self._axes
        x, y = (
            degrees(self._cell(row, role), name, self._units[role])
            for role, name in zip(self._axes, names, strict=True)
        )
        if self._axes[0] == "l":
            if not (-180 <= x <= 360 and -90 <= y <= 90):
                raise GrbrayError(f"l {x}, b {y} is not on the sky")
            equatorial = longitude_latitude(unit_vectors(x, y) @ equatorial_to_galactic())
            x, y = (round(float(angle), 7) for angle in equatorial)
        has_error = "error" in self._units
        error = degrees(self._cell(row, "error"), "error radius", self._units["error"]) if has_error else 0.0
        containment = self._containment
        if not is_missing(stated := self._cell(row, "containment")):
            containment = number(stated.rstrip(" %"), "containment")
            containment /= 100 if containment > 1 else 1
        assumed = not has_error or self._cell(row, "error_assumed").lower() == "true"
        return Position(x, y, error, containment, self._text(row, "position_source") or USER, assumed)

    def read(self, row: Row) -> Sighting:
        # Only a table that grbray wrote has these columns, and it has no comments.
        is_ours = {"position_source", "sources"} <= self._headings.keys()
        if not is_ours and next(iter(row.values())).startswith("#"):
            raise GrbrayError("commented out")
        time, uncertainty = self._time(row)
        name = self._text(row, "name")
        return Sighting(
            name or name_from_time(time),
            NameRank.USER if name else NameRank.AUTOMATIC,
            time,
            uncertainty,
            self._position(row),
            sources=tuple(filter(None, self._text(row, "sources").split("; "))) if is_ours else (),
        )
