"""An angle or a time that is spread over several columns, such as RAh, RAm and RAs."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from grbray.triggers.cells import Cell, as_text, plain_marks
from grbray.triggers.headings import SECONDS_IN, columns_of
from grbray.triggers.sheet import Field, Row, Sheet

MINUTES, SECONDS = "(m|mm|min|minutes?|am|arcmin|')", '(s|ss|sec|seconds?|as|arcsec|")'
DEC = "(de|dec|decl)"
# A whole quantity, and the headings of its parts. The first two are needed.
_PARTS = {
    "ra": ("ra(h|hh|hr|hours?|d|deg)?", f"ra{MINUTES}", f"ra{SECONDS}"),
    "dec": (
        f"{DEC}(d|dd|deg|degrees?|°)?",
        f"{DEC}{MINUTES}",
        f"{DEC}{SECONDS}",
        f"{DEC}(-|sign|sgn)|sign",
    ),
    "date": ("year|yyyy|yr|obsy", "month|mon|obsm", "day|obsd"),
    "time": ("hour|hh|hr", "minute|min|mm", "second|sec|ss"),
}
_CALENDAR_UNIT = re.compile(r"a|y+|yr|years?|m+|mon|months?|minute|dd|hh|ss")


def squeezed(heading: str) -> str:
    """In lower case, without spaces, punctuation or J2000."""
    text = re.sub(r"j2000(\.0)?|[\s_.()\[\]]", "", plain_marks(heading).lower())
    return re.sub(r"-(?=.)", "", text)


def with_parts_joined(sheet: Sheet) -> Sheet:
    """The sheet with one column in place of each set of parts."""
    for whole, patterns in _PARTS.items():
        is_angle = whole in ("ra", "dec")  # whose parts may be told apart by their units alone, as in RA (h)
        names = [squeezed(field.heading if is_angle else field.bare) for field in sheet.fields]
        places = [
            next((i for i, name in enumerate(names) if re.fullmatch(one, name)), -1) for one in patterns
        ]
        if min(places[:2]) < 0:
            continue
        first = sheet.fields[places[0]]
        notation = "dms" if re.fullmatch("rad(eg)?", names[places[0]]) else ""
        words = notation if is_angle else _time_words([sheet.fields[i] for i in places if i >= 0])
        field = Field(whole, words, description=first.description, declared=first.declared)
        rows: list[Row] = [
            _in_place_of(places, row, _joined(whole, [row[i] if i >= 0 else None for i in places]))
            for row in sheet.rows
        ]
        sheet = replace(sheet, fields=_in_place_of(places, sheet.fields, field), rows=rows)
    return sheet


def _time_words(parts: list[Field]) -> str:
    """What the parts' headings and units say, such as TT, apart from which part each is."""
    words = (word for column in columns_of(parts) for word in column.words)
    return " ".join(word for word in words if not (word in SECONDS_IN or _CALENDAR_UNIT.fullmatch(word)))


def _in_place_of(places: list[int], items: Sequence[Any], whole: Any) -> list[Any]:
    """The whole stands where its last part stood, so that a part left over is seen to follow it."""
    last = max(places)
    return [*(item for i, item in enumerate(items[:last]) if i not in places), whole, *items[last + 1 :]]


def _joined(whole: str, parts: list[Cell | None]) -> str:
    texts = [as_text(part) for part in parts[:3] if part is not None]
    if whole == "date":
        return "-".join(texts)
    if whole == "dec" and parts[3] is not None:
        texts[0] = as_text(parts[3]) + texts[0]
    elif whole == "dec" and parts[0] == 0 and not isinstance(parts[0], float):
        return f"{':'.join(texts)} of unknown sign"  # a whole number cannot hold -0
    return ":".join([texts[0], *(re.sub(r"^(?=\d(?!\d))", "0", text) for text in texts[1:])])
