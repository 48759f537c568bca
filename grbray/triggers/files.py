"""Open a file of triggers, telling its format from its content."""

import csv
import io
import json
import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import IO, Any, TypeAlias
from xml.etree import ElementTree

import numpy as np
from astropy.io import fits, votable
from astropy.table import Table
from astropy.utils.exceptions import AstropyWarning

from grbray import storage
from grbray.errors import GrbrayError
from grbray.tables import printable
from grbray.triggers.astropy_tables import as_cell, sheet_from_table
from grbray.triggers.declared import tables_of_fits, tables_of_votable
from grbray.triggers.grids import MAX_CELLS, Grid, IsHeader, read_workbook, sheets_from_grid, sheets_from_text
from grbray.triggers.sheet import Field, Sheet

MAX_BYTES = 64 * 2**20  # after decompression

_MAP_HEADERS_WITHIN = 100 * 2880  # bytes
_ASTROPY_TEXT = {
    "cds": "(?m)^Byte-by-byte Description",
    "tdat": "^<HEADER>",
    "ipac": r"(?m)^\|.*\|\s*\n(\|\s*(char|double|float|real|int|long|date|[cdfril])\s*)+\|",
}


class HealpixFile:
    """Stands for a sky map, which is too large to load before it is needed."""


Content: TypeAlias = Table | tuple[Table | Grid, ...] | ElementTree.Element | list[Any] | HealpixFile | str


class _PlainXml(ElementTree.TreeBuilder):
    """Drops namespaces, and refuses whatever could expand or load something from elsewhere."""

    def doctype(self, *_: object) -> None:
        raise GrbrayError("XML with a DOCTYPE is not read, as it can define entities")

    def start(self, tag: str, attributes: dict[str, str], /) -> ElementTree.Element:
        tag = tag.rpartition("}")[2]
        if tag == "STREAM" and any(name.endswith("href") for name in attributes):
            raise GrbrayError("a VOTable must hold its data, not link to them")
        return super().start(tag, attributes)

    def end(self, tag: str, /) -> ElementTree.Element:
        return super().end(tag.rpartition("}")[2])


@contextmanager
def naming(source: storage.Location) -> Iterator[None]:
    """Put the source's name before any complaint about its content."""
    try:
        yield
    except storage.StorageError:
        raise
    except (GrbrayError, csv.Error, UnicodeError, RecursionError) as error:
        raise GrbrayError(printable(f"{source}: {error}")) from error


def map_headers(stream: IO[bytes]) -> list[fits.Header] | None:
    """The first two headers of a HEALPix map, which leave the stream at its data; None for other files."""
    start = io.BytesIO(stream.read(_MAP_HEADERS_WITHIN))
    if not start.getvalue().startswith(b"SIMPLE  ="):
        return None
    try:
        headers = [fits.Header.fromfile(start), fits.Header.fromfile(start)]
    except (OSError, EOFError, ValueError):
        return None  # an image, or a damaged file, of which the table reader will tell
    stream.seek(start.tell())
    return headers if headers[1].get("PIXTYPE") == "HEALPIX" or "ORDERING" in headers[1] else None


def load(location: storage.Location) -> Content:
    """A table or several, a VOEvent, a list of JSON objects, a sky map, or text."""
    with storage.open_unpacked(location) as stream:
        with parsing("FITS"):
            if map_headers(stream):
                return HealpixFile()
        stream.seek(0)
        content = stream.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise GrbrayError(f"larger than the limit of {MAX_BYTES >> 20} MiB")
    if content.startswith(b"SIMPLE  ="):
        with parsing("FITS"):
            return _one_or_more(tables_of_fits(content))
    if content.startswith(b"PAR1"):
        with parsing("Parquet"):
            return _parquet_table(content)
    if content.startswith(b"PK\x03\x04"):
        with parsing("xlsx (save the sheet as CSV)"):
            return read_workbook(content, MAX_BYTES)
    if content.startswith(b"\xd0\xcf\x11\xe0"):
        raise GrbrayError(
            "Office's older formats are not read: save the sheet as CSV or xlsx, or the mail as eml"
        )
    if re.match(rb"\s*<\?xml[^>]*encoding", content):
        with parsing("XML"):
            return _xml(content.lstrip())
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise GrbrayError(f"not UTF-8 text (at byte {error.start}): save it as UTF-8") from error
    return _parse_text(text)


def sheets_in(content: Content | Grid, is_header: IsHeader) -> list[Sheet]:
    """The tables in what `load` gave. In text and workbooks, `is_header` tells where one starts."""
    if isinstance(content, Table):
        return [sheet_from_table(content)]
    if isinstance(content, str):
        return sheets_from_text(content, is_header)
    if isinstance(content, Grid):
        return sheets_from_grid(content, is_header)
    if isinstance(content, list):
        return [_sheet_from_objects(content)]
    parts = content if isinstance(content, tuple) else ()
    return [sheet for part in parts for sheet in sheets_in(part, is_header)]


def _sheet_from_objects(objects: list[Any]) -> Sheet:
    if not all(isinstance(one, dict) for one in objects):
        raise GrbrayError("the JSON is neither GCN notices nor a list of rows")
    keys = list(dict.fromkeys(key for one in objects for key in one))
    if len(keys) * len(objects) > MAX_CELLS:
        raise GrbrayError(f"more than the limit of {MAX_CELLS} cells")
    return Sheet([Field(key) for key in keys], [[as_cell(one.get(key)) for key in keys] for one in objects])


def _parse_text(text: str) -> Content:
    start = text.lstrip()
    if start.startswith("# %ECSV"):
        with parsing("ECSV"):
            return _ecsv_table(io.StringIO(start, newline=None).read())
    for kind, mark in _ASTROPY_TEXT.items():
        if re.search(mark, start[:20_000]):
            with parsing(kind.upper()):
                return Table.read(start.splitlines(), format=f"ascii.{kind}", guess=False)
    if start.startswith("<"):
        with parsing("XML"):
            return _xml(start.encode())
    if start.startswith(("{", "[")):
        with parsing("JSON"):
            return _json_objects(start)
    return text


def _json_objects(text: str) -> list[Any]:
    """One object, a list of them, or one after another as a stream is saved."""
    objects, end, decoder, space = [], 0, json.JSONDecoder(), re.compile(r"\s*")
    while end < len(text):
        value, end = decoder.raw_decode(text, end)
        objects += value if isinstance(value, list) else [value]
        end = space.match(text, end).end()  # type: ignore[union-attr]
    return objects


def _one_or_more(tables: Iterable[Table]) -> Table | tuple[Table, ...]:
    found = tuple(tables)
    if not found:
        raise GrbrayError("holds no table")
    return found[0] if len(found) == 1 else found


def _parquet_table(content: bytes) -> Table:
    import pyarrow.parquet

    stored = pyarrow.parquet.read_table(io.BytesIO(content))
    if b"table_meta_yaml" in (stored.schema.metadata or {}):
        return Table.read(io.BytesIO(content), format="parquet")
    # Astropy would drop the time zones and the nulls of other writers.
    return Table({name: np.array(cells, object) for name, cells in stored.to_pydict().items()})


@contextmanager
def parsing(kind: str) -> Iterator[None]:
    with warnings.catch_warnings(action="ignore", category=AstropyWarning):
        try:
            yield
        except GrbrayError:
            raise
        except Exception as error:  # each parser has its own ways to fail on a damaged file
            raise GrbrayError(f"not valid {kind}: {error}") from error


def _ecsv_table(text: str) -> Table:
    if body := re.search(r"(?m)^name trigger_time time_uncertainty ", text):
        # A stored list may hold an unquoted name such as #3, which astropy takes for a comment.
        text = text[: body.end()] + re.sub(r"\n(#\S*) (?=\d{4}-)", r'\n"\1" ', text[body.end() :])
    return Table.read(text.split("\n"), format="ascii.ecsv")


def _xml(content: bytes) -> Content:
    root = ElementTree.fromstring(content, ElementTree.XMLParser(target=_PlainXml()))
    if root.tag == "VOTABLE":
        return _one_or_more(tables_of_votable(votable.parse(io.BytesIO(content), verify="ignore")))
    if root.tag != "VOEvent":
        raise GrbrayError(f"the XML is a <{root.tag}>, neither a VOEvent nor a VOTable")
    return root
