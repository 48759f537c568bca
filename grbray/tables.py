"""The tables that grbray writes: ECSV, unless the file name asks for FITS, CSV or Parquet."""

import csv
import io
import json
import tempfile
from collections.abc import Callable
from pathlib import Path, PurePath

import numpy as np
from astropy.io import ascii
from astropy.table import MaskedColumn, Table

from grbray import storage
from grbray.errors import GrbrayError

FORMAT_VERSION = 1
_FORMATS = {".fits": "fits", ".fit": "fits", ".csv": "ascii.csv", ".parquet": "parquet"}
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def write_table(table: Table, location: storage.Location) -> None:
    kind = _FORMATS.get(PurePath(location).suffix.lower(), "ascii.ecsv")
    table = table.copy()
    table.meta["format_version"] = FORMAT_VERSION
    text_columns = [name for name in table.colnames if table[name].dtype.kind == "U"]
    if kind == "ascii.csv":
        _rewrite_text(table, text_columns, lambda text: "'" * text.startswith(_FORMULA_STARTS) + text)
    if kind == "fits":
        # FITS holds ASCII only, and its header holds no nesting.
        _rewrite_text(table, text_columns, lambda text: text.encode("ascii", "backslashreplace").decode())
        table.meta = {"FORMATV": FORMAT_VERSION, "METADATA": json.dumps(table.meta)}
    if kind == "ascii.ecsv" and any(np.char.startswith(table[name], "#").any() for name in text_columns):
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


def _rewrite_text(table: Table, names: list[str], rewrite: Callable[[str], str]) -> None:
    for name in names:
        column = table[name]
        rewritten = [rewrite(text) for text in np.asarray(column)]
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
