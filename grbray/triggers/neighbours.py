"""Columns and comments that change what the time and position columns mean."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable

from grbray.errors import GrbrayError
from grbray.triggers.cells import DEGREES_IN, as_text, is_missing
from grbray.triggers.headings import (
    CLOCK_WORDS,
    FRAME_WORDS,
    SCALE_WORDS,
    SECONDS_IN,
    SUGGESTION,
    Column,
    qualifiers,
)
from grbray.triggers.parts import DEC, MINUTES, SECONDS, squeezed
from grbray.triggers.sheet import Sheet, is_commented_out

# Columns whose one value qualifies other columns, by their roles.
_MODIFIERS = {
    r"time ?(sys|system|scale|zone|format|unit|standard)|tz|utc ?offset": ("time", "date"),
    r"frame|equinox|epoch|rade?c?sys|coo(rd|rdinate)? ?(sys|system|frame)|(coord|pos) ?units?": ("ra", "dec"),
    r"ra ?units?": ("ra",),
    r"dec ?units?": ("dec",),
    r"((pos )?(err|error|radius|error radius) ?)?units?|n ?sigma": ("error",),
}
# The same, under whatever heading.
_TELLING_VALUES = {
    "tt|tai|tdb|met|gps|unix|m?jd": ("time", "date"),
    r"b1950(\.0)?|fk4|galactic|ecliptic": ("ra", "dec"),
    "rad(ians?)?": ("ra", "dec", "error"),
    "arc(min|sec)": ("error",),
}
_USABLE = {*CLOCK_WORDS, *SCALE_WORDS, *FRAME_WORDS, *DEGREES_IN, *SECONDS_IN, "iso", "isot", "hms", "dms"}
_FRAGMENT = re.compile(
    rf"|unnamed:?\d+|column\d+|{MINUTES}|{SECONDS}|ms|msec|milli\w*|micro\w*|us|ns|\w*frac\w*|sign|am/?pm"
    r"|(time|t0?)?offset"
)
_ERROR_WORD = re.compile(
    r"err(or)?|unc(ert\w*)?|radius|^e_|^r_?\d\d$|major|(pos|loc)\w*(sig|acc)|sig\w*(pos|loc)"
    r"|accuracy|locali[sz]ation|area"
)
_OTHER_QUANTITY = re.compile(
    r"t_?(50|90|100)|dur|fl(ux|uence|nc)|pflx|peak|redshift|^z$|^dm|energy|iso|index|alpha|beta|mag|rate|count"
    r"|lum|width|mass|dist|snr"
)
# What a comment can say that would change the reading of a role.
_STATEMENTS = {
    "time": r"\b(TT|TAI|TD[BT]|[BH]JD|MET|GPS|[ECMP][SD]T|CES?T|[JIKB]ST|MSK|UTC? ?[+-] ?0?[1-9]\d?)\b"
    r"|(?i:\b(barycent|heliocent|local time|terrestrial time|beijing)\w*)",
    "ra": r"(?i)\b(B? ?1950|FK4|radians?|decimal hours|in hours)\b",
    "error": r"(?i)\b(arc ?-?(min|sec)\w*|radians?|mas)\b",
}


def modifiers(unused: list[Column], sheet: Sheet) -> defaultdict[str, tuple[str, ...]]:
    """By role, the words that a column such as `timesys` or `error_unit` adds to its heading."""
    added: defaultdict[str, tuple[str, ...]] = defaultdict(tuple)
    for column in unused:
        values = _values(column, sheet)
        if not (targets := _targets(column, values)):
            continue
        meanings = {qualifiers(value) for value in values}
        if len(meanings) > 1:
            raise _not_understood(column, f"differs between rows, and may qualify the {targets[0]}")
        words = next(iter(meanings), ())
        if not _USABLE.issuperset(words):
            raise _not_understood(column, f"may qualify the {targets[0]}, but '{min(values)}' cannot be used")
        for role in targets:
            added[role] += words
    return added


def _values(column: Column, sheet: Sheet) -> set[str]:
    rows = (row for row in sheet.rows if not is_commented_out(row))
    return {as_text(row[column.index]) for row in rows if not is_missing(row[column.index])}


def _targets(column: Column, values: set[str]) -> tuple[str, ...]:
    for pattern, targets in _TELLING_VALUES.items():
        if any(re.fullmatch(pattern, value.lower()) for value in values) and len(values) < 5:
            return targets
    name = column.field.bare.replace("_", " ")
    if name == "timescale" and all(re.fullmatch(r"[\d.]+", value) for value in values):
        return ()  # how long a trigger integrated
    return next((targets for pattern, targets in _MODIFIERS.items() if re.fullmatch(pattern, name)), ())


def named_mission(unused: list[Column], sheet: Sheet) -> str:
    """A mission with a clock of its own, if a column says that the triggers are that mission's."""
    for column in unused:
        if re.fullmatch("mission|instrume(nt)?|telescope?|satellite|observatory|detector", column.stem):
            named = re.findall("swift|bat|fermi|gbm|lat", " ".join(_values(column, sheet)).lower())
            if named:
                return "Swift" if {"swift", "bat"} & set(named) else "Fermi"
    return ""


def refuse_fragments(roles: dict[str, list[Column]], unused: list[Column], sheet: Sheet) -> None:
    """Refuse what looks like the rest of the angle or time before it."""
    before = {
        one.index: one for role in ("ra", "dec", "l", "b", "time", "date") for one in roles.get(role, [])
    }
    for column in unused:
        name, owner = squeezed(column.heading), before.get(column.index - 1)
        if not any(re.fullmatch(r"[-+\d.,]+|[AaPp][Mm]|[NnSs]", cell) for cell in _values(column, sheet)):
            continue
        if owner and _FRAGMENT.fullmatch(name):
            raise _not_understood(column, f"may be a part of '{owner.heading}'")
        if re.fullmatch(rf"(ra|{DEC}|time)({MINUTES}|{SECONDS}|ms|-|sign|frac\w*)|hemisphere", name):
            raise _not_understood(column, "may be a part of a time or position")


def _not_understood(column: Column, why: str) -> GrbrayError:
    if not column.heading:
        return GrbrayError(f"column {column.index + 1} has no heading, and {why}")
    return GrbrayError(
        f"the column '{column.heading}' {why}: join or remove it, or give --columns 'ignore={column.heading}'"
    )


def refuse_unread_errors(error: Column | None, unused: list[Column], columns: list[Column]) -> None:
    """Refuse a position error that would go unread, and an `error` that may be another quantity's."""
    if error and re.fullmatch("err|error|unc|uncertainty", error.stem) and error.index:
        angular = error.words or error.field.degrees
        if not angular and _OTHER_QUANTITY.search((before := columns[error.index - 1]).field.bare):
            raise GrbrayError(
                f"'{error.heading}' may be the error of '{before.heading}': "
                f"give --columns 'error={error.heading}' or 'ignore={error.heading}'"
            )
    others = {squeezed(one.field.bare) for one in unused}
    for column in unused:
        name = column.field.bare
        of = squeezed(_ERROR_WORD.sub("", name))
        if _OTHER_QUANTITY.search(of) or (of in others and _ERROR_WORD.search(name) and of):
            continue
        small = {"arcmin", "arcsec"} & {*column.words} or (column.field.degrees or 1) < 1
        marked = (
            small
            or _ERROR_WORD.search(name)
            or column.field.ucd.startswith(("stat.error;pos", "pos.errorEllipse"))
        )
        if re.fullmatch(r"(pos|err\w*)?sys(t|tematic)?((err|unc)\w*)?", column.stem) or (
            marked and not error
        ):
            raise GrbrayError(
                f"'{column.heading}' may be an error of the position: name it error_radius, "
                f"give --columns 'ignore={column.heading}', or {SUGGESTION}"
            )


def refuse_statements(
    remarks: str, role: str, columns: Iterable[Column], settled: Callable[[Column], bool]
) -> None:
    """Refuse a column that a title or comment may speak of, unless the column itself leaves no doubt."""
    stated = re.search(_STATEMENTS[role], remarks)
    for column in columns:
        if stated and not settled(column):
            raise column.refusal(f"a comment mentions '{stated[0].strip()}', which is not stated", role)
