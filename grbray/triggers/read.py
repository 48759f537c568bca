"""From catalogues, notices and users' tables to one row per burst."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePath
from typing import Any, TypeAlias
from xml.etree.ElementTree import Element

import numpy as np
from astropy import units
from astropy.table import Column, Table

from grbray import storage
from grbray.errors import GrbrayError
from grbray.sky.directions import equatorial_to_galactic, longitude_latitude, unit_vectors
from grbray.sky.time import Instant
from grbray.triggers import catalogues, files, notices
from grbray.triggers.cells import degrees
from grbray.triggers.merge import merge
from grbray.triggers.notices import Notice
from grbray.triggers.sheet import SURPLUS, Sheet, bare, sheet_from_table, sheet_from_text
from grbray.triggers.sighting import NameRank, Position, Rejection, Sighting, name_from_time
from grbray.triggers.user_table import DEFAULT_CONTAINMENT, USER, UserTable, is_user_header

Source: TypeAlias = storage.Location | Table

_COLUMNS = {
    "name": (str, None, "Name of the burst; not always unique"),
    "trigger_time": (str, None, "UTC; the earliest that the trigger can have been"),
    "time_uncertainty": (float, "s", "How much later the trigger can have been"),
    "ra": (float, "deg", "Right ascension, J2000"),
    "dec": (float, "deg", "Declination, J2000"),
    "l": (float, "deg", "Galactic longitude"),
    "b": (float, "deg", "Galactic latitude"),
    "error_radius": (float, "deg", "Position error as published, unless error_assumed"),
    "error_containment": (float, None, "Probability within error_radius"),
    "error_assumed": (bool, None, "The source gives no error, so error_radius is a typical one"),
    "position_source": (str, None, "Who gave the position; Fermi-GBM errors lack the systematic part"),
    "sources": (str, None, "Files that mention the burst"),
}


@dataclass(frozen=True)
class TriggerList:
    table: Table  # one row per burst, in time order
    rejected: Table  # source, name and reason of each row or notice that was set aside


def read_triggers(
    sources: Source | Sequence[Source],
    columns: str | Mapping[str, str] | None = None,
    *,
    outputs: Sequence[storage.Location] = (),
) -> TriggerList:
    """Read and merge files, folders of files and astropy tables.

    `columns` names the headings of a table, as in "time=START,ra=X,dec=Y". `outputs` are the files that
    the caller writes, which are not read back from a folder of triggers.
    """
    found: list[Sighting | Notice | Rejection] = []
    for origin, source in _expand(sources if isinstance(sources, list | tuple) else [sources]).items():
        with files.naming(origin if isinstance(source, Table) else source):
            found += _read(source, origin)
    sightings, rejections, retracted = notices.resolve(item for item in found if isinstance(item, Notice))
    sightings += [item for item in found if isinstance(item, Sighting)]
    rejections += [item for item in found if isinstance(item, Rejection)]
    merged, conflicts = merge(sightings)
    bursts = []
    for burst in merged:
        # A list written earlier can still hold a trigger that has since been retracted.
        if reason := "retracted" if burst.name in retracted else "" if burst.position else "no position":
            rejections += [Rejection(source, burst.name, reason) for source in burst.sources]
        else:
            bursts.append(burst)
    return _trigger_list(bursts, rejections + conflicts)


def single_trigger(
    time: object, ra: object, dec: object, error_radius: object = 0.0, name: str | None = None
) -> TriggerList:
    """One trigger. Angles are degrees, astropy quantities or sexagesimal text."""
    instant = Instant.parse(time)
    position = Position(
        _angle(ra, "RA"), _angle(dec, "Dec"), _angle(error_radius, "error radius"), DEFAULT_CONTAINMENT, USER
    )
    name = name or name_from_time(instant)
    return _trigger_list([Sighting(name, NameRank.USER, instant, 0.0, position, sources=(USER,))], [])


def given_triggers(
    sources: Source | Sequence[Source] | None,
    time: object,
    ra: object,
    dec: object,
    error_radius: object = None,
    columns: str | Mapping[str, str] | None = None,
    *,
    outputs: Sequence[storage.Location] = (),
) -> TriggerList:
    """The triggers in `sources`, or the one that the other arguments describe."""
    listed = isinstance(sources, Table) or bool(sources)
    if [value is None for value in (time, ra, dec)] != [listed] * 3 or (listed and error_radius is not None):
        raise GrbrayError("give either files of triggers, or one trigger with all of --time, --ra and --dec")
    if sources is not None and listed:
        return read_triggers(sources, columns, outputs=outputs)
    return single_trigger(time, ra, dec, 0.0 if error_radius is None else error_radius)


def _angle(value: object, what: str) -> float:
    if isinstance(value, units.Quantity) and value.unit.is_equivalent("deg"):
        value = value.to_value("deg")
    return degrees(str(value).strip(), what)


def _expand(sources: Sequence[Any]) -> dict[str, Source]:
    """Each file or table once, under a name of its own."""
    if not sources:
        raise GrbrayError("no file of triggers was given")
    expanded: dict[str, Source] = {}
    for number, source in enumerate(sources, 1):
        if isinstance(source, Table):
            expanded[f"table {number}"] = source
            continue
        paths = [str(source)]
        if storage.is_folder(source):
            names = [name for name in storage.list_files(source) if "/" not in name and name[0] != "."]
            if not (paths := [storage.join(source, name) for name in names]):
                raise GrbrayError(f"{source}: the folder holds no files")
        expanded |= {storage.absolute(path): path for path in paths}
    return expanded


def _read(source: Source, origin: str) -> Sequence[Sighting | Notice | Rejection]:
    label = PurePath(origin).name
    content = source if isinstance(source, Table) else files.load(source)
    if isinstance(content, Element):
        return [notices.from_voevent(content, label)]
    if isinstance(content, list):
        return [notices.from_json(fields, label) for fields in content]
    sheet = sheet_from_table(content) if isinstance(content, Table) else sheet_from_text(content, _is_header)
    found = list(_read_rows(sheet, label, origin))
    if found and isinstance(found[0], Rejection) and not any(isinstance(item, Sighting) for item in found):
        raise GrbrayError(f"no row can be used ({found[0].name}: {found[0].reason})")
    return found


def _is_header(headings: list[str]) -> bool:
    return bool(catalogues.recognise([bare(heading) for heading in headings])) or is_user_header(headings)


def _read_rows(sheet: Sheet, label: str, origin: str) -> Iterator[Sighting | Rejection]:
    bare_headings = {heading: bare(heading) for heading in [*sheet.headings, SURPLUS]}
    rows = sheet.rows
    if catalogue := catalogues.recognise(list(bare_headings.values()), rows):
        name_heading, read = catalogue
        rows = [{bare_headings[heading]: cell for heading, cell in row.items()} for row in rows]
    else:
        table = UserTable(sheet)
        name_heading, read = table.name_heading, table.read
    for number, row in enumerate(rows, 1):
        try:
            if SURPLUS in row:
                raise GrbrayError(row[SURPLUS])
            sighting = read(row)
            yield replace(sighting, sources=sighting.sources or (label,), origin=origin)
        except GrbrayError as error:
            yield Rejection(label, row.get(name_heading) or f"row {number}", str(error))


def _trigger_list(bursts: list[Sighting], rejections: list[Rejection]) -> TriggerList:
    rows = [
        {
            **vars(burst.position),
            "name": burst.name,
            "trigger_time": burst.time.utc,
            "time_uncertainty": burst.time_uncertainty,
            "position_source": burst.position.source,
            "sources": "; ".join(burst.sources),
        }
        for burst in bursts
        if burst.position
    ]
    rows.sort(key=lambda row: (row["trigger_time"], row["name"], row["ra"], row["dec"]))
    values: dict[str, Any] = {name: [row.get(name) for row in rows] for name in _COLUMNS}
    galactic = unit_vectors(values["ra"], values["dec"]) @ equatorial_to_galactic().T
    l, b = np.round(longitude_latitude(galactic), 6)
    values |= {"l": list(l % 360), "b": list(b)}
    described = [
        Column(values[name], name, dtype, unit=unit, description=description)
        for name, (dtype, unit, description) in _COLUMNS.items()
    ]
    rejected = Table(rows=sorted(rejections) or None, names=Rejection._fields, dtype=[str] * 3)
    return TriggerList(Table(described), rejected)
