"""Numbers and angles as catalogues and spreadsheets spell them."""

import math
import re

from grbray.errors import GrbrayError

_MISSING = frozenset({"", "n/a", "na", "#n/a", "nan", "none", "null", "-", "--", "-999", "-999.0"})
_SEXAGESIMAL = re.compile(r"([+-]?)(\d+)([hd°: ]) *(\d\d?)[m'′: ] *(\d\d?(?:\.\d*)?)[s\"″]?")  # noqa: RUF001


def is_missing(text: str) -> bool:
    return text.lower() in _MISSING


def _plain(text: str) -> str:
    # Nothing that is read here reaches a thousand, so a comma can only be a decimal mark.
    return text.replace("−", "-").replace(",", ".")


def number(text: str, what: str) -> float:
    if is_missing(text):
        raise GrbrayError(f"no {what}")
    try:
        value = float(_plain(text))
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise GrbrayError(f"cannot read the {what} '{text}'")
    return value


def degrees(text: str, what: str, unit: float = 1.0) -> float:
    """A decimal angle in `unit` degrees, or a sexagesimal one, which for RA is in hours unless marked."""
    match = _SEXAGESIMAL.fullmatch(_plain(text))
    if not match:
        return number(text[:-1], what) if text.endswith("°") else number(text, what) * unit
    sign, whole, mark, minutes, seconds = match.groups()
    if int(minutes) >= 60 or float(seconds) > 60:
        raise GrbrayError(f"cannot read the {what} '{text}'")
    in_hours = mark == "h" or (what == "RA" and mark in ": ")
    value = (int(whole) + int(minutes) / 60 + float(seconds) / 3600) * (15 if in_hours else 1)
    return round(-value if sign == "-" else value, 7)
