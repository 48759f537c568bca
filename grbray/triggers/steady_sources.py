"""A catalogue of steady sources, to name those that could be behind a detection."""

import re
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from astropy import units
from astropy.table import Table

from grbray import storage
from grbray.errors import GrbrayError
from grbray.instruments.fits_stream import DamagedFile, open_fits
from grbray.sky.directions import equatorial_to_galactic, separations, unit_vectors
from grbray.triggers import files
from grbray.triggers.cells import degrees, is_missing
from grbray.triggers.sheet import SURPLUS, Row, Sheet, sheet_from_table, sheet_from_text

# Matched against a heading without its unit and punctuation. Earlier spellings are preferred.
_SPELLINGS = {
    "name": ("(source|object)?name", r"\d[a-z]{3}|source|object|(main)?id"),
    "alias": ("assoc1?",),
    "RA": ("ra(j2000|icrs)?|rightascension",),
    "Dec": ("(de|decl?)(j2000|icrs)?|declination",),
    "l": ("l|glon|lii",),
    "b": ("b|glat|bii",),
    "error": ("conf95semimajor|semimajoraxis95|amaj", "err(or)?rad(ius)?|(pos|position)?err(or)?|r95"),
    "extension": ("extension|extent|radius",),
}
_UNIT = re.compile(r"(?:\s*[(\[]|[ _](?=(?:deg|arcmin|arcsec)$))(.*?)[)\]]?$")
_IN_DEGREES = {"", "j2000", "icrs", "fk5", "hms", "dms", "h:m:s", "d:m:s", "degrees", "°"}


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
        if isinstance(content, Table):
            sheet = sheet_from_table(_with_extensions(content, path))
        else:
            sheet = _sheet_of_text(content)
        return _sources(sheet)


def _sheet_of_text(content: object) -> Sheet:
    has_header = False

    def is_header(headings: list[str]) -> bool:
        nonlocal has_header
        has_header = bool(_axes(_roles(headings)))
        return has_header

    try:
        return sheet_from_text(content, is_header) if isinstance(content, str) else Sheet([], [])
    except GrbrayError:
        if has_header:
            raise
        return Sheet([], [])


def _with_extensions(table: Table, path: storage.Location) -> Table:
    """A LAT catalogue keeps the sizes of its extended sources in a table of their own."""
    if "Extended_Source_Name" not in table.colnames:
        return table
    kept = table[[name for name in table.colnames if _roles([name.lower()])]]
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


def _roles(headings: list[str]) -> dict[str, str]:
    stems = {heading: re.sub(r"[\W_]", "", _UNIT.sub("", heading)) for heading in headings}
    roles: dict[str, str] = {}
    for role, spellings in _SPELLINGS.items():
        for spelling in spellings:
            for heading in headings:
                if re.fullmatch(spelling, stems[heading]):
                    roles.setdefault(role, heading)
    return roles


def _axes(roles: dict[str, str]) -> tuple[str, ...]:
    return next((pair for pair in (("RA", "Dec"), ("l", "b")) if roles.keys() >= set(pair)), ())


def _degrees_in_unit(heading: str) -> float:
    unit = match[1] if (match := _UNIT.search(heading)) else ""
    try:
        return 1.0 if unit in _IN_DEGREES else units.Unit(re.sub("^h(ours?)?$", "hourangle", unit)).to("deg")
    except ValueError:
        raise GrbrayError(f"cannot use '{unit}' in the heading '{heading}'") from None


def _sources(sheet: Sheet) -> SteadySources:
    roles = _roles(sheet.headings)
    axes = _axes(roles)
    if not axes or "name" not in roles:
        raise GrbrayError("a table of sources needs the columns name, ra and dec, or name, l and b")
    scales = {role: _degrees_in_unit(roles[role]) for role in (*axes, "error", "extension") if role in roles}
    names, values = [], []
    for number, row in enumerate(sheet.rows, 1):
        if next(iter(row.values())).startswith("#"):
            continue
        name, alias = row[roles["name"]] or f"row {number}", row.get(roles.get("alias", "?"), "")
        with files.naming(name):
            values.append(_angles(row, roles, scales))
        names.append(name if is_missing(alias) else f"{name} ({alias})")
    if not names:
        raise GrbrayError("it lists no source")
    longitudes, latitudes, errors, extensions = np.transpose(values)
    directions = unit_vectors(longitudes, latitudes)
    return SteadySources(
        names, directions @ equatorial_to_galactic() if "l" in axes else directions, errors, extensions
    )


def _angles(row: Row, roles: dict[str, str], scales: dict[str, float]) -> list[float]:
    if SURPLUS in row:
        raise GrbrayError(row[SURPLUS])
    longitude, latitude = (degrees(row[roles[axis]], axis, scales[axis]) for axis in _axes(roles))
    if not (-180 <= longitude <= 360 and abs(latitude) <= 90):
        raise GrbrayError(f"{longitude:g}, {latitude:g} is not on the sky")
    sizes = [
        degrees(row[roles[role]], role, scales[role])
        if role in roles and not is_missing(row[roles[role]])
        else 0.0
        for role in ("error", "extension")
    ]
    if not all(0 <= size <= 180 for size in sizes):
        raise GrbrayError("its error and extension must be from 0 to 180 degrees")
    return [longitude, latitude, *sizes]
