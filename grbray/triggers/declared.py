"""The time scale, epoch and frame that FITS keywords and VOTables declare."""

import io
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from astropy import units
from astropy.io import fits
from astropy.io.votable.tree import CooSys, TimeSys, VOTableFile
from astropy.table import Column, Table

from grbray.errors import GrbrayError
from grbray.sky.time import (
    CLOCKS,
    DAY,
    EPOCH_MJD,
    MJD_OF_JD_ZERO,
    SCALES,
    TT_AHEAD,
    Clock,
    Instant,
)
from grbray.triggers.cells import number
from grbray.triggers.sheet import Declared

_FERMI_EPOCH = 51910 + TT_AHEAD / DAY  # MJD, TT
_FIRST_LEAP_MJD = 41317
_SCALE_NAMES = {"TDT": "TT", "ET": "TT", "IAT": "TAI", "GMT": "UTC", "UT": "UTC"}
_NEAR_EARTH = ("TOP", "GEO", "LOC", "SAT", "UNK")  # as FITS, by three letters


def declared_by_keywords(keywords: Mapping[str, Any]) -> Declared:
    """What the FITS keywords for time and frame say, in a header or in any table's metadata."""
    keys = {str(key).upper(): value for key, value in keywords.items() if np.isscalar(value) and value != ""}
    place = keys.get("TREFPOS", keys.get("TIMEREF"))
    scale = _scale(keys.get("TIMESYS", keys.get("TIMESCALE", keys.get("TIME_SCALE", ""))), place)
    systems = (keys.get(key) for key in ("RADESYS", "RADECSYS", "FRAME"))
    frame = _frame(next(filter(None, systems), ""), keys.get("EQUINOX"))
    try:
        return Declared(scale, _keyword_clock(keys, scale), frame, str(keys.get("TELESCOP", "")).upper())
    except ValueError as error:
        return Declared(f"an epoch that cannot be used ({error})", None, frame)


def _keyword_clock(keys: dict[str, Any], scale: str) -> Clock | None:
    def total(*names: str) -> float:
        return sum(number(keys[name], name) for name in names if name in keys)

    if "MJDREFI" in keys or "MJDREF" in keys:
        mjd = total("MJDREFI", "MJDREFF") if "MJDREFI" in keys else total("MJDREF")
    elif "JDREFI" in keys or "JDREF" in keys:
        mjd = MJD_OF_JD_ZERO + (total("JDREFI", "JDREFF") if "JDREFI" in keys else total("JDREF"))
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
    origin = {"MJD-origin": -MJD_OF_JD_ZERO, "JD-origin": 0.0}.get(system.timeorigin, system.timeorigin)
    return Declared(
        scale, None if origin is None else Clock.since(origin + MJD_OF_JD_ZERO, DAY, scale or "UTC")
    )


def _coordinate_system(system: CooSys) -> Declared:
    return Declared(frame=_frame(system.system or "", system.equinox))


def tables_of_fits(content: bytes) -> Iterator[Table]:
    hdus = fits.open(io.BytesIO(content), character_as_bytes=False)
    for hdu in hdus:
        if not isinstance(hdu, fits.BinTableHDU | fits.TableHDU):
            continue
        table = Table.read(hdu, character_as_bytes=False)
        if "FORMATV" in table.meta:
            for name in [name for name in table.colnames if table[name].dtype.kind == "U"]:
                table[name] = [_unescaped(text) for text in np.ma.filled(table[name], "")]
        table.meta["declared"] = declared_by_keywords({**hdus[0].header, **hdu.header})
        for index, column in enumerate(hdu.columns, 1):
            if column.name in table.colnames:
                _describe(table, column, hdu.header, index)
        yield table


def _describe(table: Table, column: fits.Column, header: fits.Header, index: int) -> None:
    """Keep what a FITS header says of one column."""
    name, scale = column.name, str(column.coord_type or "").upper()
    if isinstance(table[name], Column):
        table[name].description = table[name].description or header.get(f"TCOMM{index}")
        table[name].meta["ucd"] = header.get(f"TUCD{index}", table[name].meta.get("ucd", ""))
    paired = table[name].shape[1:] == (2,)
    declared = _declared_for_column(scale, column.time_ref_pos or header.get("TREFPOS"), paired)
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


def _declared_for_column(scale: str, place: str | None, paired: bool) -> Declared:
    """A FITS column's own time scale. Astropy writes a Time as a pair of numbers that add up to a JD."""
    known = _SCALE_NAMES.get(scale, scale) in SCALES
    stated = _scale(scale, place) if known else ""
    return Declared(stated, CLOCKS["JD"].on(stated) if known and paired else None)


def in_steps_of(clock: Clock, step: float) -> Clock:
    """The same epoch, for a column with a unit of its own."""
    if clock.step == DAY:
        return _clock(EPOCH_MJD + clock.zero / DAY, step, clock.scale)
    return replace(clock, step=step)
