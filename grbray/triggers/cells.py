"""Numbers, angles and names as catalogues and spreadsheets hold them."""

import math
import re
from typing import TypeAlias

from grbray.errors import GrbrayError

Cell: TypeAlias = str | float | int | bool  # an empty cell is ""

DEGREES_IN = {
    **dict.fromkeys(("deg", "degs", "degree", "degrees", "°"), 1.0),
    **dict.fromkeys(("arcmin", "arcmins", "arcminute", "arcminutes", "amin", "'"), 1 / 60),
    **dict.fromkeys(("arcsec", "arcsecs", "arcsecond", "arcseconds", "asec", '"'), 1 / 3600),
    **dict.fromkeys(("rad", "radian", "radians"), 180 / math.pi),
    "mas": 1 / 3.6e6,
}

_MISSING = frozenset(
    {"", "n/a", "na", "#n/a", "nan", "nat", "none", "null", "-", "--", "---", "-999", "-999.0"}
)
_TYPOGRAPHY = str.maketrans("−–′’″”º\xa0\u202f\u2009", "--''\"\"°   ")  # noqa: RUF001
_SEXAGESIMAL = re.compile(
    r"([+-]?) ?(\d{1,3})([hd°: ]) *(?:(\d\d?)[m': ] *(\d\d?(?:\.\d*)?)[s\"]?|(\d\d?(?:\.\d*)?)[m']?)"
)
_WITH_UNIT = re.compile(r"(.*\d\.?) ?([a-z°'\"]+)")


def is_missing(cell: Cell) -> bool:
    return cell.lower() in _MISSING if isinstance(cell, str) else cell != cell or cell == -999


def as_text(cell: Cell) -> str:
    """A spreadsheet keeps the name 130427 as the number 130427.0."""
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


def plain_marks(text: str) -> str:
    return text.translate(_TYPOGRAPHY).replace("''", '"')


def _plain(text: str) -> str:
    # Thousands are not marked in what is read here, so a comma can only be a decimal mark.
    return plain_marks(text).replace(",", ".")


def number(cell: Cell, what: str) -> float:
    if is_missing(cell):
        raise GrbrayError(f"no {what}")
    try:
        value = float(_plain(cell).replace("_", "?") if isinstance(cell, str) else cell)
    except ValueError:
        value = math.nan
    except OverflowError:
        raise GrbrayError(f"the {what} is far too large a number") from None
    if not math.isfinite(value) or isinstance(cell, bool):
        raise GrbrayError(f"cannot read the {what} '{cell}'")
    return value


def last_digit(cell: Cell) -> float:
    """What the last digit of a number is worth, or that of the last part of a sexagesimal angle."""
    decimals = re.search(r"[.,](\d+)(?:e([+-]?\d{1,2}))?\D*$", as_text(cell).lower())
    return 10.0 ** (int(decimals[2] or 0) - len(decimals[1])) if decimals else 1.0


def degrees(cell: Cell, what: str, unit: float | None = None, notation: str = "") -> float:
    """A decimal angle in `unit` degrees, unless it has a unit of its own, or a sexagesimal one.

    `notation` is "hms" or "dms" where the source says so. Otherwise a sexagesimal RA is in hours.
    """
    if isinstance(cell, str):
        text = _plain(cell).lower()
        if parts := _SEXAGESIMAL.fullmatch(text):
            return _sexagesimal(parts, what, unit, notation)
        known = DEGREES_IN | {"d": 1} | ({"h": 15} if what == "RA" else {})
        if (own := _WITH_UNIT.fullmatch(text)) and (size := known.get(own[2])):
            return number(own[1], what) * size
    value = number(cell, what)
    if notation and unit is None:
        raise GrbrayError(f"the {what} '{cell}' is not written as {notation}, as its heading says")
    return value * (unit or 1.0)


def _sexagesimal(parts: re.Match[str], what: str, unit: float | None, notation: str) -> float:
    sign, whole, mark = parts[1], int(parts[2]), parts[3]
    minutes, seconds = float(parts[4] or parts[6]), float(parts[5] or 0)
    if minutes >= 60 or seconds > 60 or unit not in (None, 1, 15) or (mark == "h" and what != "RA"):
        raise GrbrayError(f"cannot read the {what} '{parts[0]}'")
    in_hours = mark == "h"
    if what == "RA" and mark in ": " and notation != "dms":
        if unit == 1 and not notation and whole < 24:
            raise GrbrayError(f"the RA '{parts[0]}' looks like hours, but its heading says degrees")
        in_hours = unit != 1 or notation == "hms"
    value = (whole + minutes / 60 + seconds / 3600) * (15 if in_hours else 1)
    return round(-value if sign == "-" else value, 7)
