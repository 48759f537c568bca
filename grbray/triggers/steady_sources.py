"""A catalogue of steady sources, to name those that could be behind a detection."""

import re
from dataclasses import dataclass

import numpy as np
from astropy.table import Table

from grbray import storage
from grbray.errors import GrbrayError
from grbray.sky.directions import separations, unit_vectors
from grbray.triggers import files
from grbray.triggers.cells import as_text, is_missing
from grbray.triggers.headings import Column, columns_of
from grbray.triggers.sheet import Field, Row, Sheet, is_commented_out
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
        if isinstance(content, tuple) and isinstance(content[0], Table):
            content = _with_extensions(content[0], [one for one in content if isinstance(one, Table)])
        sheets = files.sheets_in(content, _is_header)
        return _sources(sheets[0] if sheets else Sheet([], []))


def _is_header(fields: list[Field]) -> bool:
    return bool(_axes(_roles(fields)))


def _with_extensions(sources: Table, tables: list[Table]) -> Table:
    """A LAT catalogue keeps the sizes of its extended sources in a table of their own."""
    if "Extended_Source_Name" not in sources.colnames:
        return sources
    sizes = {
        row["Source_Name"].strip(): row["Model_SemiMajor"]
        for table in tables
        if "Model_SemiMajor" in table.colnames
        for row in table
    }
    kept = sources[[name for name in sources.colnames if _roles([Field(name)])]]
    kept["extension"] = [
        sizes.get(name.strip(), 0.0) for name in np.ma.filled(sources["Extended_Source_Name"], "")
    ]
    return kept


def _roles(fields: list[Field]) -> dict[str, Column]:
    columns = columns_of(fields)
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
        if is_commented_out(row):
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
