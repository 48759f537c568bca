"""A user's own table of name, time, position and error, and the tables that grbray writes."""

import re

from grbray.errors import GrbrayError
from grbray.triggers import neighbours
from grbray.triggers.cells import Cell, as_text
from grbray.triggers.headings import (
    CLOCK_WORDS,
    SCALE_WORDS,
    SUGGESTION,
    Choices,
    Column,
    columns_of,
    roles_of,
)
from grbray.triggers.parts import with_parts_joined
from grbray.triggers.sheet import Row, Sheet, is_commented_out
from grbray.triggers.sighting import NameRank, Position, Sighting, name_from_time
from grbray.triggers.table_positions import AngleColumn, PositionColumns, read_position, stated_frames
from grbray.triggers.table_times import Reading, TimeColumn, UncertaintyColumn, read_time, require_day_of_name

USER = "user"
DEFAULT_CONTAINMENT = 0.68

_OWN = Choices.parse(
    "name=name,time=trigger_time,time_uncertainty=time_uncertainty,ra=ra,dec=dec,error=error_radius,"
    "containment=error_containment,error_assumed=error_assumed,position_source=position_source,sources=sources"
)
# Naming one role also settles those that could stand in for it.
_RIVALS = {"ra": ("l", "b"), "l": ("ra", "dec")}


def is_own(sheet: Sheet) -> bool:
    """Whether grbray wrote this list of triggers."""
    return _OWN.among(columns_of(sheet.fields)) is not None


def _roles(columns: list[Column], named: dict[str, list[Column]]) -> dict[str, list[Column]]:
    taken = {column.index for chosen in named.values() for column in chosen}
    settled = {rival for role in named for rival in _RIVALS.get(role, ())}
    found = roles_of([column for column in columns if column.index not in taken])
    return {role: found[role] for role in found.keys() - settled} | named


def _suffice(roles: dict[str, list[Column]]) -> bool:
    return bool(roles.keys() & {"time", "date"}) and (
        roles.keys() >= {"ra", "dec"} or roles.keys() >= {"l", "b"}
    )


def is_user_table(sheet: Sheet, choices: Choices) -> bool:
    if choices.named and choices.among(columns_of(sheet.fields)):
        return len(sheet.fields) > 2
    return _suffice(roles_of(columns_of(with_parts_joined(sheet).fields)))


class UserTable:
    """Works out what the columns mean once, then reads rows."""

    def __init__(self, sheet: Sheet, choices: Choices) -> None:
        self._is_own, self._mission = is_own(sheet), ""
        joined = with_parts_joined(sheet)
        # A named column is not joined to others, unless the name is that of the whole.
        named_part = choices.among(columns_of(sheet.fields)) and not choices.among(columns_of(joined.fields))
        self.sheet = sheet = sheet if named_part else joined
        columns = columns_of(sheet.fields)
        self.named = named = choices.among(columns) or {}
        if self._is_own and not named:
            roles = (_OWN.among(columns) or {}) | (Choices.parse("skymap=skymap").among(columns) or {})
        else:
            roles = self._checked_roles(columns)
        self._columns = {role: candidates[0] for role, candidates in roles.items()}
        self._times, self._dates = (
            [
                TimeColumn(one, sheet, mission=self._mission, dates=role == "date")
                for one in roles.get(role, [])
            ]
            for role in ("time", "date")
        )
        self._pairs = [
            PositionColumns(first, second, sheet, galactic=x == "l")
            for x, y in (("ra", "dec"), ("l", "b"))
            for first, second in zip(roles.get(x, []), roles.get(y, []), strict=False)
        ]
        self._pairs.sort(key=lambda pair: pair.frame != "J2000")
        self._errors = [AngleColumn(one, "error") for one in roles.get("error", [])]
        if self._errors and not self._errors[0].unit and self._pairs[0].axes[1].unit not in (None, 1):
            raise self._errors[0].column.refusal(
                "the position is not in degrees, and no unit is stated", "error"
            )
        stated = self._columns.get("time_uncertainty")
        self._uncertainty = UncertaintyColumn(stated) if stated else None
        self._refuse_statements()

    def _checked_roles(self, columns: list[Column]) -> dict[str, list[Column]]:
        named, roles = self.named, _roles(columns, self.named)
        if not _suffice(roles):
            headings = ", ".join(column.heading for column in columns[:40])
            raise GrbrayError(
                f"needs a time, and ra and dec or l and b, but has the columns {headings}: {SUGGESTION}"
            )
        # Beside any other time, `trigger` is the trigger's number.
        if "time" not in named and [one.stem for one in roles.get("time", [])][-1:] == ["trigger"]:
            timed = [one for one in roles["time"] if one.stem != "trigger"]
            if timed or "date" in roles:
                roles["time"] = timed
        roles = {role: found for role, found in roles.items() if found}
        if "time" in named and "date" not in named and not self._holds_times_of_day(named["time"][0]):
            roles.pop("date", None)
        for role in roles.keys() - {"time", "date", "ignore"}:
            roles[role] = [one for one in roles[role] if one.rank == roles[role][0].rank]
        _refuse_twins(roles)
        used = {column.index for candidates in roles.values() for column in candidates}
        unused = [column for column in columns if column.index not in used]
        neighbours.refuse_fragments(roles, unused, self.sheet)
        if not named.keys() & {"error", "ra", "l"}:
            neighbours.refuse_unread_errors(next(iter(roles.get("error", [])), None), unused, columns)
        self._mission = "" if "time" in named else neighbours.named_mission(unused, self.sheet)
        if roles.keys() >= {"date", "time"} and self._holds_times_of_day(roles["time"][0]):
            scales = tuple(word for word in roles["date"][0].words if word in SCALE_WORDS)
            roles["time"][0] = roles["time"][0].qualified(scales)
        added = neighbours.modifiers(unused, self.sheet)
        return {role: [one.qualified(added[role]) for one in found] for role, found in roles.items()}

    def _holds_times_of_day(self, column: Column) -> bool:
        return any(re.match(r"\d\d?:", str(row[column.index])) for row in self.sheet.rows)

    def _refuse_statements(self) -> None:
        remarks = self.sheet.remarks
        times = [one.column for one in self._times or self._dates]
        neighbours.refuse_statements(remarks, "time", times, _states_its_scale)
        axis = self._pairs[0].axes[0]
        if self._pairs[0].frame != "galactic":
            in_unit = not re.search("1950|(?i:FK4)", remarks) and bool(axis.unit)
            neighbours.refuse_statements(
                remarks, "ra", [axis.column], lambda one: in_unit or bool(stated_frames(one))
            )
        for error in self._errors[:1]:
            neighbours.refuse_statements(
                remarks, "error", [error.column], lambda _: bool(self._errors[0].unit)
            )

    def _cell(self, row: Row, role: str) -> Cell:
        return row[self._columns[role].index] if role in self._columns else ""

    def _text(self, row: Row, role: str) -> str:
        # `write_table` guards CSV cells that a spreadsheet would run as formulas.
        return re.sub(r"^'(?=[=+\-@])", "", as_text(self._cell(row, role)))

    def name(self, row: Row) -> str:
        return self._text(row, "name")

    def _dated_name(self, row: Row) -> str:
        """Under the heading GRB, six digits are a date."""
        heading = self._columns["name"].stem if "name" in self._columns else ""
        return re.sub(r"^(?=\d)", "GRB", self.name(row)) if heading == "grb" else self.name(row)

    def _time(self, row: Row) -> Reading:
        reading = read_time(row, self._times, self._dates, self._dated_name(row))
        # A time may lie far from its burst on purpose, if the user has said where it is and on what clock.
        if not (self._is_own or any(_states_its_scale(column) for column in self.named.get("time", []))):
            require_day_of_name(self._dated_name(row), reading.earliest)
        return self._uncertainty.widen(reading, row) if self._uncertainty else reading

    def _error(self, row: Row) -> tuple[float, float]:
        """The radius and its containment."""
        first, *others = [one for one in self._errors if not one.is_missing(row)] or self._errors[:1]
        radius = first.read(row)
        for other in others:
            rounding = max(first.rounding(row), other.rounding(row))
            if other.containment == first.containment and abs(other.read(row) - radius) > rounding:
                raise GrbrayError(f"'{first.column.heading}' contradicts '{other.column.heading}'")
        return radius, first.containment_in(self._cell(row, "containment")) or DEFAULT_CONTAINMENT

    def _position(self, row: Row) -> Position:
        radius, containment = self._error(row) if self._errors else (0.0, DEFAULT_CONTAINMENT)
        assumed = not self._errors or self._text(row, "error_assumed").lower() == "true"
        source = self._text(row, "position_source") or USER
        ra, dec = read_position(row, self._pairs, max(radius, 0))
        return Position(ra, dec, radius, containment, source, assumed, self._text(row, "skymap"))

    def read(self, row: Row) -> Sighting:
        if not self._is_own and is_commented_out(row):
            raise GrbrayError("commented out")
        time, name = self._time(row), self.name(row)
        return Sighting(
            name or name_from_time(time.earliest),
            NameRank.USER if name else NameRank.AUTOMATIC,
            time.earliest,
            time.uncertainty,
            self._position(row),
            sources=tuple(filter(None, self._text(row, "sources").split("; "))) if self._is_own else (),
        )


def _states_its_scale(column: Column) -> bool:
    counts_seconds = set(column.meaning(CLOCK_WORDS)) - {"MJD", "JD", "TJD"}
    return bool(column.meaning(SCALE_WORDS) or counts_seconds or column.field.declared.scale)


def _refuse_twins(roles: dict[str, list[Column]]) -> None:
    """Times and whole positions check each other. Anything else may come twice only in two units."""
    for role, (first, *others) in ((role, found) for role, found in roles.items() if found):
        partner = {"ra": "dec", "dec": "ra", "l": "b", "b": "l"}.get(role)
        if partner:
            twins = others if partner in roles and len(roles[partner]) < len(roles[role]) else []
        elif role in ("time", "date", "ignore", "name"):
            twins = []
        else:
            twins = [
                one for one in others if (one.words, one.field.degrees) == (first.words, first.field.degrees)
            ]
        if twins:
            raise GrbrayError(
                f"both '{first.heading}' and '{twins[0].heading}' could be the {role}: "
                f"choose one, as in --columns '{role}={first.heading}'"
            )
