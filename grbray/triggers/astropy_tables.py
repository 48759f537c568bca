"""Astropy's tables as sheets, and its objects as cells."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import date, time
from typing import Any

import numpy as np
from astropy import units
from astropy.coordinates import FK5, ICRS, BaseCoordinateFrame, SkyCoord
from astropy.table import Table
from astropy.time import Time, TimeDelta

from grbray.errors import GrbrayError
from grbray.sky.time import astropy_to_utc
from grbray.triggers.cells import Cell
from grbray.triggers.declared import declared_by_keywords
from grbray.triggers.sheet import Declared, Field, Sheet


def sheet_from_table(table: Table) -> Sheet:
    columns = [pair for name in table.colnames for pair in _columns(table[name], name)]
    rows = list(zip(*(cells for _, cells in columns), strict=True))
    comments = table.meta.get("comments", [])
    remarks = "\n".join(map(str, comments)) if isinstance(comments, list) else str(comments)
    declared = _declared(table.meta)
    return Sheet([field for field, _ in columns], list(rows), declared, remarks)


def _declared(meta: Mapping[str, Any]) -> Declared:
    """The readers of FITS and VOTable leave theirs ready made."""
    return declared if isinstance(declared := meta.get("declared"), Declared) else declared_by_keywords(meta)


def _columns(column: Any, name: str) -> Iterator[tuple[Field, list[Cell]]]:
    if column.ndim != 1:
        return
    if isinstance(column, SkyCoord):
        for axis, angles in zip(("ra", "dec"), j2000(column), strict=True):
            field = Field(
                f"{name}.{axis}", degrees=1.0, ucd=f"pos.eq.{axis}", declared=Declared(frame="J2000")
            )
            yield field, _cells(angles)
    elif isinstance(column, Time):
        yield Field(name, ucd="time.epoch", declared=Declared("UTC")), astropy_to_utc(column).tolist()
    else:
        column = column.to("s") if isinstance(column, TimeDelta) else column
        meta, values = column.info.meta or {}, np.asarray(column)
        narrow = values.dtype.kind == "f" and values.itemsize < 8
        field = Field(
            name,
            resolution=float(np.spacing(np.abs(values[np.isfinite(values)]).max(initial=0))) if narrow else 0,
            description=str(column.info.description or ""),
            ucd=str(meta.get("ucd", "")),
            declared=_declared(meta),
        )
        yield _with_unit(field, getattr(column, "unit", None)), _cells(column)


def _with_unit(field: Field, unit: units.UnitBase | None) -> Field:
    if unit is not None and unit.is_equivalent("deg"):
        return replace(field, degrees=unit.to("deg"))
    if unit is not None and unit.is_equivalent("s"):
        return replace(field, seconds=unit.to("s"))
    return replace(field, unit=str(unit or ""))


def _cells(column: Any) -> list[Cell]:
    values = np.asarray(column)
    if values.dtype.kind == "f" and values.itemsize < 8:
        values = values.astype(str).astype(float)  # 109.46 and not 109.459999
    cells = (values.astype(str) if values.dtype.kind == "M" else values).tolist()
    masked = np.broadcast_to(getattr(column, "mask", False), values.shape).tolist()
    return ["" if hidden else as_cell(cell) for cell, hidden in zip(cells, masked, strict=True)]


def as_cell(value: object) -> Cell:
    if isinstance(value, int | float):
        return value
    if isinstance(value, bytes):
        return value.decode(errors="replace").strip()
    if isinstance(value, units.Quantity | Time) and value.isscalar:
        return str(astropy_to_utc(value)) + "Z" if isinstance(value, Time) else str(value)
    if isinstance(value, date | time):
        return value.isoformat()
    return "" if value is None else str(value).strip()


def j2000(place: SkyCoord | BaseCoordinateFrame) -> tuple[np.ndarray, np.ndarray]:
    """RA and Dec in degrees. ICRS passes for J2000, from which it differs by 0.03 arcseconds."""
    try:
        sky = SkyCoord(place)
        if not isinstance(sky.frame, ICRS):
            sky = sky.transform_to(FK5(), merge_attributes=False)
        return sky.spherical.lon.deg, sky.spherical.lat.deg
    except Exception as error:  # each frame has its own ways to lack a time or a site
        raise GrbrayError(f"cannot turn the coordinates into J2000: {error}") from error
