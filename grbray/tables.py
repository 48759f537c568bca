"""The tables that grbray writes, in the format that the file's name asks for."""

import csv
import io
import json
import re
import tempfile
from collections.abc import Callable
from pathlib import Path, PurePath

import numpy as np
from astropy.io import ascii
from astropy.table import Column, MaskedColumn, Table

from grbray import storage
from grbray.errors import GrbrayError
from grbray.latex import latex_table

FORMAT_VERSION = 1
_FORMATS = {
    ".ecsv": "ascii.ecsv",
    ".csv": "ascii.csv",
    ".fits": "fits",
    ".fit": "fits",
    ".parquet": "parquet",
    ".tex": "latex",
}
_FORMULA_STARTS = ("=", "+", "-", "@")
# Control characters and line breaks would end a row or steer a terminal, and surrogates have no UTF-8.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")


def require_table_name(location: storage.Location) -> str:
    """The format of that name. One with no extension is ECSV."""
    suffix = PurePath(location).suffix.lower() or ".ecsv"
    if suffix not in _FORMATS:
        raise GrbrayError(f"cannot write {location}: a table's name ends in one of {', '.join(_FORMATS)}")
    return _FORMATS[suffix]


def write_table(table: Table, location: storage.Location) -> None:
    kind = require_table_name(location)
    table = table.copy()
    table.convert_bytestring_to_unicode()
    table.meta["format_version"] = FORMAT_VERSION
    text_columns = [name for name in table.colnames if table[name].dtype.kind == "U"]
    _rewrite_text(table, text_columns, printable)
    if kind == "latex":
        storage.write_bytes(location, latex_table(table).encode())
        return
    if kind == "ascii.csv":
        _rewrite_text(
            table, text_columns, lambda text: "'" * text.lstrip().startswith(_FORMULA_STARTS) + text
        )
    if kind == "fits":
        # FITS holds ASCII only, and its header holds no nesting.
        _rewrite_text(table, text_columns, lambda text: text.encode("ascii", "backslashreplace").decode())
        table.meta = {"FORMATV": FORMAT_VERSION, "METADATA": json.dumps(table.meta)}
    if kind.startswith("ascii"):
        for name in table.colnames:
            if isinstance(table[name], MaskedColumn) and not table[name].mask.any():
                table[name] = Column(table[name])  # several times as fast to write
    if kind == "ascii.ecsv" and any(_has_hash(table[name]) for name in text_columns):
        # Unquoted, a row whose first value starts with # would be read back as a comment.
        writer = ascii.Ecsv()
        writer.data.splitter.quoting = csv.QUOTE_ALL
        storage.write_bytes(location, "\n".join([*writer.write(table), ""]).encode())
        return
    if kind.startswith("ascii"):
        text = io.StringIO()
        table.write(text, format=kind)
        storage.write_bytes(location, text.getvalue().encode())
        return
    with tempfile.TemporaryDirectory() as scratch:  # astropy writes Parquet only to a path
        table.write(Path(scratch, "table"), format=kind)
        storage.write_bytes(location, Path(scratch, "table").read_bytes())


def printable(text: str) -> str:
    return _UNPRINTABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def _has_hash(column: np.ndarray) -> bool:
    return bool(np.char.startswith(np.char.lstrip(np.asarray(column)), "#").any())


def _rewrite_text(table: Table, names: list[str], rewrite: Callable[[str], str]) -> None:
    for name in names:
        column, texts = table[name], np.asarray(table[name]).tolist()
        if (rewritten := [rewrite(text) for text in texts]) != texts:
            table[name] = MaskedColumn(
                rewritten, dtype=str, mask=np.ma.getmaskarray(column), description=column.description
            )


def read_table(location: storage.Location) -> Table:
    """Read an ECSV table that `write_table` wrote."""
    table = Table.read(storage.read_bytes(location).decode().split("\n"), format="ascii.ecsv")
    require_version(table.meta.get("format_version"), FORMAT_VERSION, location)
    return table


def require_version(found: object, known: int, location: storage.Location) -> None:
    if found != known:
        raise GrbrayError(f"{location} has format version {found}, but this grbray reads version {known}")
