"""Find the tables in delimited text and in workbooks: headings, units and rows among titles and comments."""

import csv
import io
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import date, datetime, time, timedelta
from typing import TypeAlias

from grbray.errors import GrbrayError
from grbray.triggers.cells import DEGREES_IN, Cell, is_missing, plain_marks
from grbray.triggers.sheet import Field, Row, Sheet

IsHeader: TypeAlias = Callable[[list[Field]], bool]

MAX_CELLS = 10_000_000  # of a workbook

_DELIMITERS = ("\t", "|", ";", ",", " ")
_HEADER_WITHIN = 2000  # lines
_HEADER_CHARACTERS = 200_000
_BRACKETS = r"\([^()]*\)|\[[^][]*\]"
_HEASARC_FOOTER = re.compile(r"Number of (rows|columns):|BatchEnd$")
_VIZIER_COLUMN = re.compile(r"(?m)^#Column\t(\S+)\t\S+\t(.*)$")
_RULE = re.compile(r"[-+=:|\s]*")
_NUMBER = re.compile(r"[-+−]?[\d.][-+\d.,:eE ]*")
_TIME = re.compile(r".{,30}\d:\d\d|(\w+ )?\d{5}")
_UNIT_WORDS = {*DEGREES_IN, "h", "hh", "hours", "hms", "s", "d", "utc", "ut", "tt", "tai", "mjd", "jd", "met"}
_UNIT_WORDS |= {"gps", "unix", "j2000", "b1950", "tdb"}


@dataclass(frozen=True)
class Grid:
    """The cells of one worksheet."""

    rows: list[list[Cell]]


def sheets_from_text(text: str, is_header: IsHeader) -> list[Sheet]:
    """The tables from the first line that `is_header` accepts, under whichever delimiter."""
    lines = io.StringIO(text, newline=None).readlines()
    start = io.StringIO(text[:_HEADER_CHARACTERS], newline=None).readlines()[:_HEADER_WITHIN]
    described = dict(_VIZIER_COLUMN.findall("".join(start)))
    for index, line in enumerate(start):
        if line.startswith("#Column\t") or line != lines[index]:
            continue
        for delimiter in _DELIMITERS:
            # Prose also splits at spaces, but has punctuation.
            if delimiter == " " and re.search("[,;:|]", re.sub(_BRACKETS, "", line)):
                continue
            headings = _words(line.lstrip("#")) if delimiter == " " else _cells(line.lstrip("#"), delimiter)
            if _holds_values(headings):
                continue
            if is_header(fields := [_field(heading, described.get(heading, "")) for heading in headings]):
                rows = _text_rows(lines[index + 1 :], delimiter, len(fields))
                titles = _VIZIER_COLUMN.sub("", "".join(lines[:index]))
                return _sheets(fields, rows, titles, is_header, spaced=delimiter == " ")
    return []


def _holds_values(cells: Row) -> bool:
    """Whether this is a row of data, and not of headings, units or prose."""
    filled = [text for cell in cells if (text := str(cell))]
    numbers = sum(bool(_NUMBER.fullmatch(text)) for text in filled)
    return numbers >= max(len(filled) / 2, 2) or (len(filled) > 1 and any(map(_TIME.match, filled)))


def likely_headings(text: str) -> str:
    """For a refusal: the line before the first that holds numbers."""
    lines = [line.strip() for line in text.splitlines()[:_HEADER_WITHIN] if not _RULE.fullmatch(line)]
    rows = (i for i, line in enumerate(lines) if line[:1] != "#" and re.search(r"\d[.:]\d", line))
    return "".join(lines[max(next(rows, 0) - 1, 0) :][:1])[:200]


def sheets_from_grid(grid: Grid, is_header: IsHeader) -> list[Sheet]:
    for index, row in enumerate(grid.rows[:_HEADER_WITHIN]):
        if not _holds_values(row) and is_header(fields := [Field(str(cell)) for cell in row]):
            titles = "\n".join(" ".join(map(str, title)) for title in grid.rows[:index])
            return _sheets(fields, grid.rows[index + 1 :], titles, is_header, spaced=False)
    return []


def read_workbook(content: bytes, max_bytes: int) -> tuple[Grid, ...]:
    import openpyxl

    with zipfile.ZipFile(io.BytesIO(content)) as package:
        if "xl/workbook.xml" not in package.namelist():
            raise GrbrayError("a zip file that is no xlsx workbook: unpack it, or save the sheet as CSV")
        if sum(member.file_size for member in package.infolist()) > max_bytes:
            raise GrbrayError(f"larger than the limit of {max_bytes >> 20} MiB")
    grids, cells = [], 0
    for sheet in openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True).worksheets:
        sheet.reset_dimensions()  # some programs write wrong ones
        rows = []
        for row in sheet.iter_rows(values_only=True):
            if (cells := cells + len(row) + 1) > MAX_CELLS:
                raise GrbrayError(f"more than the limit of {MAX_CELLS} cells")
            rows.append([_workbook_cell(value) for value in row])
        grids.append(Grid(rows))
    return tuple(grids)


def _workbook_cell(value: object) -> Cell:
    if isinstance(value, datetime) and value.time() == time():
        value = value.date()  # a workbook cannot tell a date from its midnight
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, timedelta):  # what becomes of a declination such as 27:41:56
        minutes, seconds = divmod(round(abs(value.total_seconds()), 3), 60)
        return f"{'-' * (value.days < 0)}{minutes // 60:02.0f}:{minutes % 60:02.0f}:{seconds:06.3f}"
    return value if isinstance(value, int | float) else str(value or "").strip()


def _cells(line: str, delimiter: str) -> list[str]:
    return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])]


def _words(line: str) -> list[str]:
    """Headings between spaces, each with what follows it in brackets."""
    words = re.findall(rf'"[^"]*"|[^\s(\[]+(?: ?(?:{_BRACKETS}))*|\S+', line)
    return [word.strip('"') for word in words]


def _text_rows(lines: list[str], delimiter: str, width: int) -> Iterator[list[str]]:
    if delimiter == " ":
        lines = [line.replace("\t", " ").strip() for line in lines]
    # A comment's quotation marks enclose nothing.
    lines = [line.replace('"', "″") if re.match("#+ ", line) else line for line in lines]
    for written in csv.reader(lines, delimiter=delimiter, skipinitialspace=True):
        cells = [cell.strip() for cell in written]
        if any(line.count(delimiter) >= width - 1 for cell in cells for line in cell.split("\n")[1:]):
            raise GrbrayError(f"a quotation mark in the row of '{cells[0][:30]}' is never closed")
        yield _with_whole_time(cells) if delimiter == " " and len(cells) == width + 1 else cells


def _with_whole_time(cells: list[str]) -> list[str]:
    """Join a date to its time of day, where the space between them has made two cells of one."""
    for i in range(len(cells) - 1):
        if re.fullmatch(r"\d{4}-\d\d-\d\d \d\d:\d\d[\d:.]*", whole := f"{cells[i]} {cells[i + 1]}"):
            return [*cells[:i], whole, *cells[i + 2 :]]
    return cells


def _sheets(
    fields: list[Field], rows: Iterable[Row], titles: str, is_header: IsHeader, spaced: bool
) -> list[Sheet]:
    """A header further down starts another table."""
    sheets = [Sheet(fields, [])]
    remarks, inherited = [titles], list[Field]()
    for row in rows:
        sheet, texts = sheets[-1], [str(cell) for cell in row]
        filled = [text for text in texts if text]
        if all(_RULE.fullmatch(text) for text in filled) or _HEASARC_FOOTER.match(filled[0]):
            continue
        comment = texts[0].startswith("#")
        if not _holds_values(filled):
            words = [texts[0].lstrip("# "), *texts[1:]]
            words = words[spaced and not words[0] :]
            header = [Field(word) for word in words]
            if is_header(header) and (not comment or len(words) == len(sheet.fields)):
                repeated = [word.lower() for word in words] == [one.heading.lower() for one in sheet.fields]
                sheets.append(Sheet(header, []))
                # A repeated header keeps the units, unless it is given others.
                inherited = sheet.fields if repeated else []
                continue
            if not sheet.rows and _are_units(words, len(sheet.fields), exact=spaced or comment):
                units = ["" if is_missing(word) else word for word in words] + [""] * len(sheet.fields)
                pairs = zip(sheet.fields, units, strict=False)
                sheet.fields[:] = [replace(one, unit=f"{one.unit} {unit}".strip()) for one, unit in pairs]
                continue
            remarks.append(" ".join(texts))
        elif comment:
            remarks.append(" ".join(texts))
        if comment and (len(filled) == 1 or (spaced and not texts[0].strip("#"))):
            continue
        if inherited and not any(field.unit for field in sheet.fields):
            sheet.fields[:] = inherited
        width = len(sheet.fields)
        # Between spaces an empty cell leaves no trace, so a short row has shifted too.
        if any(texts[width:]) or (spaced and len(row) < width):
            sheet.faults[len(sheet.rows)] = f"{len(row)} cells under {width} headings"
        sheet.rows.append([*row[:width], *[""] * (width - len(row))])
    return [replace(sheet, remarks="\n".join(remarks)) for sheet in sheets]


def _are_units(cells: list[str], width: int, exact: bool) -> bool:
    cells = cells or [""]
    words = re.findall(r"[a-z]\w*|°|^['\"]$", plain_marks("\n".join(cells)).lower(), re.MULTILINE)
    return bool(_UNIT_WORDS.intersection(words) or not cells[0]) and (len(cells) == width or not exact)


def _field(heading: str, comment: str) -> Field:
    """VizieR describes each column in a comment."""
    description, _, ucd = comment.partition("[ucd=")
    return Field(heading, description=description.strip(), ucd=ucd.strip("] \t"))
