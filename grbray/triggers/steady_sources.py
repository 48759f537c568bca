"""A catalogue of steady sources, to name those that could be behind a detection."""

import re
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from astropy.table import Table

from grbray import storage
from grbray.errors import GrbrayError
from grbray.instruments.fits_stream import DamagedFile, open_fits
from grbray.sky.directions import separations, unit_vectors
from grbray.triggers import files
from grbray.triggers.cells import as_text, is_missing
from grbray.triggers.declared import sheet_from_table
from grbray.triggers.grids import sheets_from_text
from grbray.triggers.headings import Column, column_of
from grbray.triggers.sheet import Field, Row, Sheet
from grbray.triggers.table_positions import AngleColumn, PositionColumns

# Matched against a heading without its unit and punctuation. Earlier spellings are preferred.
_SPELLINGS = {
    "name": ("(source|object)?name", r"\d[a-z]{3}|source|object|(main)?id"),
    "alias": ("assoc1?",),
    "RA": ("ra|rightascension",),
    "Dec": ("de|decl?|declination",),
    "l": ("l|glon|lii",),
    "b": ("b|glat|bii",),
    "error": ("semimajor(axis)?|amaj", "err(or)?rad(ius)?|(pos|position)?err(or)?|r"),
    "extension": ("extension|extent|radius",),
}


@dataclass(frozen=True, eq=False)
class SteadySources:
    names: list[str]
    directions: np.ndarray  # J2000 unit vectors
    errors: np.ndarray  # degrees
    extensions: np.ndarray  # radii in degrees

    def near(self, ra: float, dec: float, radius_deg: float) -> list[str]:
        """Nearest first. A source's error adds to the radius in quadrature, and its extension in full."""
        distances = separations(self.directions, unit_vectors(ra, dec))
        reached = np.flatnonzero(distances <= np.hypot(radius_deg, self.errors) + self.extensions)
        return [self.names[number] for number in reached[np.argsort(distances[reached], kind="stable")]]


def read_sources(path: storage.Location) -> SteadySources:
    """A LAT catalogue such as 4FGL, or any table of names and positions. A bad row is an error."""
    with files.naming(path):
        content = files.load(path)
        first = content[0] if isinstance(content, tuple) else content
        if isinstance(first, Table):
            return _sources(sheet_from_table(_with_extensions(first, path)))
        sheets = sheets_from_text(first, _is_header) if isinstance(first, str) else []
        return _sources(sheets[0] if sheets else Sheet([], []))


def _is_header(fields: list[Field]) -> bool:
    return bool(_axes(_roles(fields)))


def _with_extensions(table: Table, path: storage.Location) -> Table:
    """A LAT catalogue keeps the sizes of its extended sources in a table of their own."""
    if "Extended_Source_Name" not in table.colnames:
        return table
    kept = table[[name for name in table.colnames if _roles([Field(name)])]]
    sizes = _extended_sizes(storage.absolute(path))
    kept["extension"] = [
        sizes.get(name.strip(), 0.0) for name in np.ma.filled(table["Extended_Source_Name"], "")
    ]
    return kept


def _extended_sizes(location: str) -> dict[str, float]:
    """Empty if the first table was saved alone, in whatever format."""
    with suppress(DamagedFile), open_fits(location, read_ahead=2**22) as stream:
        while (header := stream.header()) is not None:
            if str(header.get("EXTNAME")).upper() == "EXTENDEDSOURCES":
                return {
                    name.decode().strip(): size
                    for chunk in stream.chunks(header, ("SOURCE_NAME", "MODEL_SEMIMAJOR"))
                    for name, size in zip(*chunk.values(), strict=True)
                }
            stream.skip(header)
    return {}


def _roles(fields: list[Field]) -> dict[str, Column]:
    columns = [column_of(index, field) for index, field in enumerate(fields)]
    roles: dict[str, Column] = {}
    for role, spellings in _SPELLINGS.items():
        for spelling in spellings:
            for column in columns:
                if re.fullmatch(spelling, column.stem.removeprefix("conf")) and "68%" not in column.words:
                    roles.setdefault(role, column)
    return roles


def _axes(roles: dict[str, Column]) -> tuple[str, ...]:
    return next((pair for pair in (("RA", "Dec"), ("l", "b")) if roles.keys() >= set(pair)), ())


def _sources(sheet: Sheet) -> SteadySources:
    roles = _roles(sheet.fields)
    axes = _axes(roles)
    if not axes or "name" not in roles:
        raise GrbrayError("a table of sources needs the columns name, ra and dec, or name, l and b")
    place = PositionColumns(roles[axes[0]], roles[axes[1]], sheet, galactic="l" in axes)
    sizes = [AngleColumn(roles[role], "error") if role in roles else None for role in ("error", "extension")]
    names, values = [], []
    for index, row in enumerate(sheet.rows):
        if str(row[0]).startswith("#"):
            continue
        name = as_text(row[roles["name"].index]) or f"row {index + 1}"
        alias = row[roles["alias"].index] if "alias" in roles else ""
        with files.naming(name):
            if index in sheet.faults:
                raise GrbrayError(sheet.faults[index])
            values.append(_angles(row, place, sizes))
        names.append(name if is_missing(alias) else f"{name} ({alias})")
    if not names:
        raise GrbrayError("it lists no source")
    ra, dec, errors, extensions = np.transpose(values)
    return SteadySources(names, unit_vectors(ra, dec), errors, extensions)


def _angles(row: Row, place: PositionColumns, columns: list[AngleColumn | None]) -> list[float]:
    ra, dec = place.read(row)
    if not (-180 <= ra <= 360 and abs(dec) <= 90):
        raise GrbrayError(f"{ra:g}, {dec:g} is not on the sky")
    sizes = [column.read(row) if column and not column.is_missing(row) else 0.0 for column in columns]
    if not all(0 <= size <= 180 for size in sizes):
        raise GrbrayError("its error and extension must be from 0 to 180 degrees")
    return [ra, dec, *sizes]
