"""Astropy's tables as sheets, with the units, time scale, epoch and frame that their files declare."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import date, time
from typing import Any

import numpy as np
from astropy import units
from astropy.coordinates import FK5, ICRS, BaseCoordinateFrame, SkyCoord
from astropy.io.votable.tree import CooSys, TimeSys, VOTableFile
from astropy.table import Table
from astropy.time import Time, TimeDelta

from grbray.errors import GrbrayError
from grbray.sky.time import CLOCKS, DAY, EPOCH_MJD, SCALES, Clock, Instant, astropy_to_utc
from grbray.triggers.cells import Cell, number
from grbray.triggers.sheet import Declared, Field, Sheet

_MJD_OF_JD_ZERO = -2400000.5
_FERMI_EPOCH = 51910 + 64.184 / DAY  # MJD, TT
_FIRST_LEAP_MJD = 41317
_SCALE_NAMES = {"TDT": "TT", "ET": "TT", "IAT": "TAI", "GMT": "UTC", "UT": "UTC"}
_NEAR_EARTH = ("TOP", "GEO", "LOC", "SAT", "UNK")  # as FITS, by three letters


def j2000(place: SkyCoord | BaseCoordinateFrame) -> tuple[np.ndarray, np.ndarray]:
    """RA and Dec in degrees. ICRS passes for J2000, from which it differs by 0.03 arcseconds."""
    try:
        sky = SkyCoord(place)
        if not isinstance(sky.frame, ICRS):
            sky = sky.transform_to(FK5(), merge_attributes=False)
        return sky.spherical.lon.deg, sky.spherical.lat.deg
    except Exception as error:  # each frame has its own ways to lack a time or a site
        raise GrbrayError(f"cannot turn the coordinates into J2000: {error}") from error


def declared_by_keywords(keywords: Mapping[str, Any]) -> Declared:
    """What the FITS keywords for time and frame say, in a header or in any table's metadata."""
    keys = {str(key).upper(): value for key, value in keywords.items() if np.isscalar(value) and value != ""}
    place = keys.get("TREFPOS", keys.get("TIMEREF"))
    scale = _scale(keys.get("TIMESYS", keys.get("TIMESCALE", keys.get("TIME_SCALE", ""))), place)
    systems = (keys.get(key) for key in ("RADESYS", "RADECSYS", "FRAME"))
    frame = _frame(next(filter(None, systems), ""), keys.get("EQUINOX"))
    try:
        return Declared(scale, _keyword_clock(keys, scale), frame)
    except ValueError as error:
        return Declared(f"an epoch that cannot be used ({error})", None, frame)


def _keyword_clock(keys: dict[str, Any], scale: str) -> Clock | None:
    def total(*names: str) -> float:
        return sum(number(keys[name], name) for name in names if name in keys)

    if "MJDREFI" in keys or "MJDREF" in keys:
        mjd = total("MJDREFI", "MJDREFF") if "MJDREFI" in keys else total("MJDREF")
    elif "JDREFI" in keys or "JDREF" in keys:
        mjd = _MJD_OF_JD_ZERO + (total("JDREFI", "JDREFF") if "JDREFI" in keys else total("JDREF"))
    elif "DATEREF" in keys:
        mjd = Instant.from_utc(str(keys["DATEREF"])).mjd
    else:
        return None
    step = units.Unit(keys.get("TIMEUNIT", "s")).to("s")
    if abs(mjd - EPOCH_MJD) < 1e-3:  # AGILE's files say TT, but count as its clock does
        clock = replace(CLOCKS["AGILE"], step=step)
    elif str(keys.get("TELESCOP")).upper() == "SWIFT" and not keys.get("CLOCKAPP"):
        if "UTCFINIT" not in keys:
            raise GrbrayError("Swift's clock drifts, and UTCFINIT is missing")
        clock = Clock(CLOCKS["MET"].zero + total("UTCFINIT"), step)
    else:
        clock = _clock(mjd, step, scale or ("TT" if abs(mjd - _FERMI_EPOCH) < 1e-6 else "UTC"))
    return replace(clock, zero=clock.zero + total("TIMEZERO", "TIMEZERI", "TIMEZERF", "TIMEOFFS") * step)


def _clock(mjd: float, step: float, scale: str) -> Clock:
    # Seconds from a date in UTC are those that passed. Unix time, from before leap seconds, skips them.
    if scale == "UTC" and step < DAY and mjd >= _FIRST_LEAP_MJD:
        return Clock(CLOCKS["MET"].zero + Instant.from_mjd(mjd).fermi_met, step, "MET")
    return Clock.since(mjd, step, scale)


def _scale(name: object, place: object) -> str:
    if place and not str(place).upper().startswith(_NEAR_EARTH):
        return f"times at the {place}"
    scale = str(name).upper().partition("(")[0].strip()
    if scale in ("TDB", "TCB") and not place:
        return f"{scale}, perhaps at the barycentre"
    return _SCALE_NAMES.get(scale, scale)


def _frame(system: object, equinox: object) -> str:
    name = str(system).upper().removeprefix("EQ_")
    year = str(equinox or "").upper().removesuffix(".0")
    if name == "ICRS" or name.startswith("GAL"):
        return "J2000" if name == "ICRS" else "galactic"
    if name in ("FK4", "FK4-NO-E", "FK5"):
        return f"J{year.lstrip('JB') or 2000}" if name == "FK5" else f"B{year.lstrip('JB') or 1950}"
    if name or not year[:1].isdecimal():
        return name or year
    return ("B" if year < "1984" else "J") + year


def tables_of_votable(document: VOTableFile) -> Iterator[Table]:
    """Each table, with its columns' TIMESYS and COOSYS, which astropy's tables leave behind."""
    times = {system.ID: _time_system(system) for system in document.iter_timesys()}
    frames = {system.ID: _coordinate_system(system) for system in document.iter_coosys()}
    for element in document.iter_tables():
        table = element.to_table(use_names_over_ids=True)
        table.meta.update({param.name: param.value for param in element.params if np.ndim(param.value) == 0})
        for column, field in zip(table.itercols(), element.fields, strict=True):
            column.meta["declared"] = (times | frames).get(field.ref, Declared())
        whole = declared_by_keywords(table.meta)
        if len(kinds := set(times.values())) == 1:
            whole = replace(kinds.pop(), frame=whole.frame)
        elif kinds:
            whole = Declared("several TIMESYS", None, whole.frame)
        named = " and ".join(sorted({declared.frame for declared in frames.values()}))
        table.meta["declared"] = replace(whole, frame=named or whole.frame)
        yield table


def _time_system(system: TimeSys) -> Declared:
    scale = _scale(system.timescale or "", system.refposition)
    origin = {"MJD-origin": -_MJD_OF_JD_ZERO, "JD-origin": 0.0}.get(system.timeorigin, system.timeorigin)
    return Declared(
        scale, None if origin is None else Clock.since(origin + _MJD_OF_JD_ZERO, DAY, scale or "UTC")
    )


def _coordinate_system(system: CooSys) -> Declared:
    return Declared(frame=_frame(system.system or "", system.equinox))


def declared_for_column(scale: str, place: str | None, paired: bool) -> Declared:
    """A FITS column's own time scale. Astropy writes a Time as a pair of numbers that add up to a JD."""
    known = _SCALE_NAMES.get(scale, scale) in SCALES
    stated = _scale(scale, place) if known else ""
    return Declared(stated, CLOCKS["JD"].on(stated) if known and paired else None)


def in_steps_of(clock: Clock, step: float) -> Clock:
    """The same epoch, for a column with a unit of its own."""
    if clock.step == DAY:
        return _clock(EPOCH_MJD + clock.zero / DAY, step, clock.scale)
    return replace(clock, step=step)


def sheet_from_table(table: Table) -> Sheet:
    columns = [pair for name in table.colnames for pair in _columns(table[name], name)]
    rows = list(zip(*(cells for _, cells in columns), strict=True))
    comments = table.meta.get("comments", [])
    remarks = "\n".join(map(str, comments)) if isinstance(comments, list) else str(comments)
    declared = _own(table.meta) or declared_by_keywords(table.meta)
    return Sheet([field for field, _ in columns], list(rows), declared, remarks)


def _own(meta: Mapping[str, Any]) -> Declared | None:
    return declared if isinstance(declared := meta.get("declared"), Declared) else None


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
            declared=_own(meta) or declared_by_keywords(meta),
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
    return (
        value.isoformat() if isinstance(value, date | time) else "" if value is None else str(value).strip()
    )
