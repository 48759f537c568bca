"""Any table, from delimited text or from astropy, as headings and rows of text."""

import csv
import io
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import zip_longest

import numpy as np
from astropy.coordinates import SkyCoord
from astropy.table import Table
from astropy.time import Time

from grbray.errors import GrbrayError
from grbray.sky.time import Instant

Row = dict[str, str]
SURPLUS = "\0"  # the key of cells that lie beyond the last heading

_DELIMITERS = ("\t", "|", ";", ",", " ")
_REMARK = re.compile("#|Number of (rows|columns):")  # the latter ends HEASARC's tables
_HEADER_WITHIN = 200  # lines
_EPOCH_CLOCKS = {51910: "MET", 53005: "AGILE"}


@dataclass(frozen=True)
class Sheet:
    headings: list[str]  # in lower case, with any unit in brackets
    rows: list[Row]


def bare(heading: str) -> str:
    return re.sub(r"\s*[(\[].*", "", heading)


def sheet_from_text(text: str, is_header: Callable[[list[str]], bool]) -> Sheet:
    """The table below the first line that `is_header` accepts, under whichever delimiter."""
    lines = io.StringIO(text, newline=None).readlines()
    for index, line in enumerate(lines[:_HEADER_WITHIN]):
        # A unit in brackets stays with its heading, even where spaces part the columns.
        header = re.sub(r"(?<=\w) (?=[(\[])", "", line.lstrip("#").lower())
        for delimiter in _DELIMITERS:
            headings = next(_split([header], delimiter), [])
            # Prose also splits at spaces, but has punctuation.
            if (delimiter != " " or not re.search("[,;:|]", line)) and is_header(headings):
                return _with_units(Sheet(headings, list(_rows(headings, lines[index + 1 :], delimiter))))
    raise GrbrayError(
        "not a known catalogue or notice, and no header line names a time and a position "
        "(expected columns such as name, time, ra, dec, error_radius)"
    )


def _with_units(sheet: Sheet) -> Sheet:
    """Move a row of units into the headings, as arcminutes must not pass for degrees."""
    units = {key: cell.lower().strip("()[]") for row in sheet.rows[:1] for key, cell in row.items()}
    if not any(re.fullmatch(r"deg\w*|°|arc(min|sec)|rad|utc|mjd", unit) for unit in units.values()):
        return sheet
    renamed = {key: f"{key} [{unit}]" if unit and key != SURPLUS else key for key, unit in units.items()}
    rows = [{renamed.get(key, key): cell for key, cell in row.items()} for row in sheet.rows[1:]]
    return Sheet([renamed[heading] for heading in sheet.headings], rows)


def _split(lines: list[str], delimiter: str) -> Iterator[list[str]]:
    if delimiter == " ":
        lines = [line.strip() for line in lines]
    for cells in csv.reader(lines, delimiter=delimiter, skipinitialspace=True):
        yield [cell.strip() for cell in cells]


def _rows(headings: list[str], lines: list[str], delimiter: str) -> Iterator[Row]:
    for cells in _split(lines, delimiter):
        if not any(cells) or [cell.lower() for cell in cells] == headings:
            continue
        if (len(cells) == 1 and _REMARK.match(cells[0])) or (delimiter == " " and cells[0] == "#"):
            continue
        if any(line.count(delimiter) >= len(headings) - 1 for c in cells for line in c.split("\n")[1:]):
            raise GrbrayError(f"a quotation mark in the row of '{cells[0][:30]}' is never closed")
        row = dict(zip_longest(headings, cells[: len(headings)], fillvalue=""))
        # Between spaces an empty cell leaves no trace, so a short row has shifted too.
        if any(cells[len(headings) :]) or (delimiter == " " and len(cells) < len(headings)):
            row[SURPLUS] = f"{len(cells)} cells under {len(headings)} headings"
        yield row


def sheet_from_table(table: Table) -> Sheet:
    columns = [pair for name in table.colnames for pair in _text_columns(table, name)]
    headings = [heading.lower() for heading, _ in columns]
    cells = zip(*(values for _, values in columns), strict=True)
    return Sheet(headings, [dict(zip(headings, row, strict=True)) for row in cells])


def _text_columns(table: Table, name: str) -> Iterator[tuple[str, list[str]]]:
    column = table[name]
    if isinstance(column, SkyCoord):
        yield "ra", column.fk5.ra.deg.astype(str).tolist()
        yield "dec", column.fk5.dec.deg.astype(str).tolist()
    elif isinstance(column, Time):
        yield "time", ["" if time.mask else Instant.from_astropy(time).utc for time in column]
    elif column.ndim == 1 and not any(isinstance(cell, np.ndarray) for cell in np.asarray(column)[:1]):
        unit = str(getattr(column, "unit", None) or "")
        epoch = table.meta.get("MJDREFI", table.meta.get("MJDREF"))
        if unit in ("", "s") and epoch is not None and name.lower() == "time" and column.dtype.kind in "fi":
            unit = _EPOCH_CLOCKS.get(int(epoch), f"since MJD {epoch}")
        values = np.asarray(column)
        texts = np.char.decode(values, "utf-8") if values.dtype.kind == "S" else values.astype(str)
        texts = np.where(getattr(column, "mask", False), "", np.char.strip(texts))
        yield f"{name} [{unit}]" if unit else name, texts.tolist()
