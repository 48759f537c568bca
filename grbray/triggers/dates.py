"""Dates as spreadsheets write them, turned into the year-first form that `Instant` reads."""

import re
from datetime import datetime

from grbray.errors import GrbrayError

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_YEAR_LAST = re.compile(r"(\d\d?)([-/.])(\d\d?)\2(\d{4})(?!\d)")
_MONTH_NAME = re.compile(rf"({'|'.join(_MONTHS)})[a-z]*\.?", re.IGNORECASE)
_WITH_MONTH_NAME = re.compile(
    r"(?i)(?:mon|tue|wed|thu|fri|sat|sun)?[a-z]*\W*(?:(\d{4})\W+(\d\d?)|(\d\d?)\W+(\d{4}))(?![\d:])"
)


def day_comes_first(column: list[str]) -> bool:
    """Settle the order of day and month from the whole column."""
    dates = [date for text in column if (date := _YEAR_LAST.match(text))]
    day_first = any(int(date[1]) > 12 or date[2] == "." for date in dates)
    month_first = any(int(date[3]) > 12 for date in dates)
    doubtful = [date[0] for date in dates if int(date[1]) != int(date[3])]
    if doubtful and day_first == month_first:
        raise GrbrayError(f"cannot tell day from month in dates like {doubtful[0]}: write them as 2013-04-27")
    return day_first


def year_first(text: str, day_first: bool) -> str:
    if date := _YEAR_LAST.match(text):
        day, month = (date[1], date[3]) if day_first else (date[3], date[1])
        return f"{date[4]}-{month}-{day}{text[date.end() :]}"
    name, rest = _MONTH_NAME.search(text), _MONTH_NAME.sub(" ", text)
    if name and (date := _WITH_MONTH_NAME.match(rest)):
        year, day = date[1] or date[4], date[2] or date[3]
        return f"{year}-{_MONTHS.index(name[1].lower()) + 1}-{day}{rest[date.end() :]}"
    return text


def day_in_name(name: str) -> str:
    """The date that a name such as GRB 130427A, 130427A or bn130427324 holds, if any."""
    digits = re.fullmatch(r"(?i)(?:GRB|bn)[ _]?(\d{6})(?:[A-Z]|\.?\d{3})?|(\d{6})[A-Z]", name)
    try:
        return f"{datetime.strptime(digits[1] or digits[2], '%y%m%d'):%Y-%m-%d}" if digits else ""
    except ValueError:
        return ""
