"""Open a file of triggers, telling its format from its content."""

import csv
import gzip
import io
import json
import re
import warnings
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import IO, Any, TypeAlias, cast
from xml.etree import ElementTree

import numpy as np
from astropy.io import fits, votable
from astropy.table import Column, Table
from astropy.utils.exceptions import AstropyWarning

from grbray import storage
from grbray.errors import GrbrayError
from grbray.tables import printable
from grbray.triggers.declared import declared_by_keywords, declared_for_column, tables_of_votable
from grbray.triggers.grids import Grid, read_workbook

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


@contextmanager
def unpacked(stream: IO[bytes]) -> Iterator[IO[bytes]]:
    compressed = stream.read(2) == b"\x1f\x8b"
    stream.seek(0)
    try:
        yield cast(IO[bytes], gzip.GzipFile(fileobj=stream)) if compressed else stream
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise GrbrayError(f"cannot be decompressed: {error}") from error


@contextmanager
def opened(location: storage.Location) -> Iterator[IO[bytes]]:
    with storage.open_file(location) as stream, unpacked(stream) as content:
        yield content


def map_headers(stream: IO[bytes]) -> list[fits.Header] | None:
    """The first two headers of a HEALPix map, which leave the stream at its data; None for other files."""
    start = io.BytesIO(stream.read(_MAP_HEADERS_WITHIN))
    if not start.getvalue().startswith(b"SIMPLE  ="):
        return None
    try:
        headers = [fits.Header.fromfile(start), fits.Header.fromfile(start)]
    except (
        OSError,
        EOFError,
        ValueError,
    ):  # an image, or a damaged file, of which the table reader will tell
        return None
    stream.seek(start.tell())
    return headers if headers[1].get("PIXTYPE") == "HEALPIX" or "ORDERING" in headers[1] else None


def load(location: storage.Location) -> Content:
    """A table or several, a VOEvent, a list of JSON objects, a sky map, or text."""
    with opened(location) as stream:
        if parsed("FITS", lambda: map_headers(stream)):
            return HealpixFile()
        stream.seek(0)
        content = stream.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise GrbrayError(f"larger than the limit of {MAX_BYTES >> 20} MiB")
    if content.startswith(b"SIMPLE  ="):
        return parsed("FITS", lambda: _one_or_more(_fits_tables(content)))
    if content.startswith(b"PAR1"):
        return parsed("Parquet", lambda: _parquet_table(content))
    if content.startswith(b"PK\x03\x04"):
        return parsed("xlsx (save the sheet as CSV)", lambda: read_workbook(content, MAX_BYTES))
    if content.startswith(b"\xd0\xcf\x11\xe0"):
        raise GrbrayError(
            "Office's older formats are not read: save the sheet as CSV or xlsx, or the mail as eml"
        )
    if re.match(rb"\s*<\?xml[^>]*encoding", content):
        return parsed("XML", lambda: _xml(content.lstrip()))
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise GrbrayError(f"not UTF-8 text (at byte {error.start}): save it as UTF-8") from error
    return _parse_text(text)


def _parse_text(text: str) -> Content:
    start = text.lstrip()
    if start.startswith("# %ECSV"):
        return parsed("ECSV", lambda: _ecsv_table(io.StringIO(start, newline=None).read()))
    for kind, mark in _ASTROPY_TEXT.items():
        if re.search(mark, start[:20_000]):
            return parsed(
                kind.upper(), partial(Table.read, start.splitlines(), format=f"ascii.{kind}", guess=False)
            )
    if start.startswith("<"):
        return parsed("XML", lambda: _xml(start.encode()))
    if start.startswith(("{", "[")):
        return parsed("JSON", lambda: _json_objects(start))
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


def parsed(kind: str, parse: Callable[[], Any]) -> Any:
    with warnings.catch_warnings(action="ignore", category=AstropyWarning):
        try:
            return parse()
        except GrbrayError:
            raise
        except Exception as error:  # each parser has its own ways to fail on a damaged file
            raise GrbrayError(f"not valid {kind}: {error}") from error


def _ecsv_table(text: str) -> Table:
    if body := re.search(r"(?m)^name trigger_time time_uncertainty ", text):
        # In grbray's own list this is a name such as #3, which astropy would skip as a comment.
        text = text[: body.end()] + re.sub(r"\n(#\S*) (?=\d{4}-)", r'\n"\1" ', text[body.end() :])
    return Table.read(text.split("\n"), format="ascii.ecsv")


def _fits_tables(content: bytes) -> Iterator[Table]:
    units = fits.open(io.BytesIO(content), character_as_bytes=False)
    for unit in units:
        if not isinstance(unit, fits.BinTableHDU | fits.TableHDU):
            continue
        table = Table.read(unit, character_as_bytes=False)
        if "FORMATV" in table.meta:
            for name in [name for name in table.colnames if table[name].dtype.kind == "U"]:
                table[name] = [_unescaped(text) for text in np.ma.filled(table[name], "")]
        table.meta["declared"] = declared_by_keywords({**units[0].header, **unit.header})
        for number, column in enumerate(unit.columns, 1):
            if column.name in table.colnames:
                _describe(table, column, unit.header, number)
        yield table


def _describe(table: Table, column: fits.Column, header: fits.Header, number: int) -> None:
    """Keep what a FITS header says of one column."""
    name, scale = column.name, str(column.coord_type or "").upper()
    if isinstance(table[name], Column):
        table[name].description = table[name].description or header.get(f"TCOMM{number}")
        table[name].meta["ucd"] = header.get(f"TUCD{number}", table[name].meta.get("ucd", ""))
    paired = table[name].shape[1:] == (2,)
    declared = declared_for_column(scale, column.time_ref_pos or header.get("TREFPOS"), paired)
    if declared.scale:
        if paired:
            table[name] = Column(
                np.ma.filled(table[name], np.nan).sum(axis=1), unit="d", meta={"ucd": "time.epoch"}
            )
        table[name].meta["declared"] = declared


def _unescaped(text: str) -> str:
    """Undo the escapes with which `write_table` fits other characters into ASCII."""
    escape = r"\\(?:x[89a-f][0-9a-f]|u[0-9a-f]{4}|U000[0-9a-f]{5})"
    return re.sub(escape, lambda match: chr(int(match[0][2:], 16)), text)


def _xml(content: bytes) -> Content:
    root = ElementTree.fromstring(content, ElementTree.XMLParser(target=_PlainXml()))
    if root.tag == "VOTABLE":
        return _one_or_more(tables_of_votable(votable.parse(io.BytesIO(content), verify="ignore")))
    if root.tag != "VOEvent":
        raise GrbrayError(f"the XML is a <{root.tag}>, neither a VOEvent nor a VOTable")
    return root
