"""Open a file of triggers, telling its format from its content."""

import csv
import gzip
import io
import json
import re
import warnings
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any
from xml.etree import ElementTree

import numpy as np
from astropy.table import Table
from astropy.utils.exceptions import AstropyWarning

from grbray import storage
from grbray.errors import GrbrayError

MAX_BYTES = 64 * 2**20  # after decompression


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
    except (GrbrayError, csv.Error, UnicodeError) as error:
        raise GrbrayError(f"{source}: {error}") from error


def load(location: storage.Location) -> Table | ElementTree.Element | list[Any] | str:
    """A table, a VOEvent, a list of JSON notices, or text that may be a delimited table."""
    with storage.open_file(location, "gzip" if str(location).endswith(".gz") else None) as stream:
        try:
            content = stream.read(MAX_BYTES + 1)
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise GrbrayError(f"cannot be decompressed: {error}") from error
    if len(content) > MAX_BYTES:
        raise GrbrayError(f"larger than the limit of {MAX_BYTES >> 20} MiB")
    if content.startswith(b"SIMPLE  ="):
        return _parsed("FITS", lambda: _fits_table(content))
    if content.startswith(b"PAR1"):
        return _parsed("Parquet", lambda: Table.read(io.BytesIO(content), format="parquet"))
    if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise GrbrayError("workbooks and zip files are not read: save the sheet as CSV")
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise GrbrayError(f"not UTF-8 text (at byte {error.start}): save it as UTF-8") from error
    start = text.lstrip()
    if start.startswith("# %ECSV"):
        return _parsed("ECSV", lambda: _ecsv_table(io.StringIO(start, newline=None).read()))
    if start.startswith("<"):
        return _parsed("XML", lambda: _xml(start))
    if start.startswith(("{", "[")):
        notices = _parsed("JSON", lambda: json.loads(start))
        return notices if isinstance(notices, list) else [notices]
    return text


def _parsed(kind: str, parse: Callable[[], Any]) -> Any:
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


def _fits_table(content: bytes) -> Table:
    table = Table.read(io.BytesIO(content), format="fits", character_as_bytes=False, astropy_native=True)
    if "FORMATV" in table.meta:
        for name in [name for name in table.colnames if table[name].dtype.kind == "U"]:
            table[name] = [_unescaped(text) for text in np.ma.filled(table[name], "")]
    return table


def _unescaped(text: str) -> str:
    """Undo the escapes with which `write_table` fits other characters into ASCII."""
    escape = r"\\(?:x[89a-f][0-9a-f]|u[0-9a-f]{4}|U000[0-9a-f]{5})"
    return re.sub(escape, lambda match: chr(int(match[0][2:], 16)), text)


def _xml(text: str) -> Table | ElementTree.Element:
    root = ElementTree.fromstring(text, ElementTree.XMLParser(target=_PlainXml()))
    if root.tag == "VOTABLE":
        return Table.read(io.BytesIO(text.encode()), format="votable", use_names_over_ids=True)
    if root.tag != "VOEvent":
        raise GrbrayError(f"the XML is a <{root.tag}>, neither a VOEvent nor a VOTable")
    return root
