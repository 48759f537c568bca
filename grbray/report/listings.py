"""The tables of a page."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from grbray.report import formats
from grbray.report.formats import MISSING, Row

AFTER_TRIGGER = "s from the trigger"


class Cell(NamedTuple):
    text: str
    value: float | None = None  # what a column of numbers is sorted by
    link: str | None = None


@dataclass(frozen=True)
class Column:
    title: str
    cell: Callable[[Row], Cell]
    unit: str = ""
    kind: str = "number"  # or "text", or "prose" or "note", which wrap


@dataclass(frozen=True, eq=False)
class Listing:
    columns: Sequence[Column]
    rows: Sequence[Row]


def text_column(title: str, name: str, unit: str = "", kind: str = "text") -> Column:
    return Column(title, lambda row: Cell(row[name] or MISSING), unit, kind)


def interval_column(title: str, start: str, stop: str, unit: str = AFTER_TRIGGER) -> Column:
    return Column(title, lambda row: Cell(formats.interval(row[start], row[stop]), row[start]), unit)


def number_column(title: str, name: str, spec: str = "g", unit: str = "") -> Column:
    return Column(title, lambda row: Cell(formats.number(row[name], spec), row[name]), unit)
