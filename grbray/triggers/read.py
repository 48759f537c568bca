"""From catalogues, notices and users' tables to one row per burst."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from astropy import units
from astropy.coordinates import BaseCoordinateFrame, SkyCoord
from astropy.table import Column, Table

from grbray import storage
from grbray.errors import GrbrayError
from grbray.sky.directions import equatorial_to_galactic, longitude_latitude, unit_vectors
from grbray.sky.time import Instant
from grbray.tables import printable
from grbray.triggers import files, folders, notices
from grbray.triggers.astropy_tables import as_cell, j2000
from grbray.triggers.cells import degrees
from grbray.triggers.entries import EntryReader
from grbray.triggers.headings import Choices
from grbray.triggers.merge import merge
from grbray.triggers.notices import Notice
from grbray.triggers.sighting import NameRank, Position, Rejection, Sighting, name_from_time
from grbray.triggers.user_table import DEFAULT_CONTAINMENT, USER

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
    "skymap": (str, None, "File of the sky map, if any; the circle has the area of its credible region"),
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
    time: object = None,
) -> TriggerList:
    """Read and merge files, folders of files and astropy tables.

    `columns` names the headings of a table, as in "time=START,ra=X,dec=Y". `outputs` are the files that
    the caller writes, which are not read back from a folder of triggers. `time` is that of one sky map.

    >>> from astropy.table import Table
    >>> mine = Table({"start": ["2018-02-22 12:00:00"], "x": [237.9], "y": [-18.2]})
    >>> grbray.read_triggers(mine, columns="time=start,ra=x,dec=y").table["trigger_time"].tolist()
    ['2018-02-22T12:00:00.000']
    """
    reader = EntryReader(Choices.parse(columns), None if time is None else Instant.parse(time))
    found: list[Sighting | Notice | Rejection] = []
    for origin, (source, in_folder) in dict(_expand(sources, outputs)).items():
        with files.naming(origin if isinstance(source, Table) else source):
            found += reader.read(source, origin, in_folder)
    reader.require_options_used(found)
    sightings, rejections, void = notices.resolve(item for item in found if isinstance(item, Notice))
    sightings += [item for item in found if isinstance(item, Sighting)]
    rejections += [item for item in found if isinstance(item, Rejection)]
    merged, conflicts = merge(sightings)
    bursts = []
    for burst in merged:
        # A list written earlier can still hold a trigger that has since been retracted.
        if reason := void.get(burst.name) or _lack(burst):
            rejections += [Rejection(source, burst.name, reason) for source in burst.sources]
        else:
            bursts.append(burst)
    return _trigger_list(bursts, rejections + conflicts)


def _lack(burst: Sighting) -> str:
    if burst.position and burst.timed_by_image:
        return "its time is that of an afterglow image, not of the trigger: add the trigger's own notice"
    return "" if burst.position else "no position"


def single_trigger(
    time: object, ra: object, dec: object = None, error_radius: object = 0.0, name: str | None = None
) -> TriggerList:
    """One trigger. Angles are degrees, astropy quantities or sexagesimal text, or `ra` is a SkyCoord."""
    instant = Instant.parse(time)
    if isinstance(ra, SkyCoord | BaseCoordinateFrame):
        if dec is not None or ra.size != 1:
            raise GrbrayError("a SkyCoord must hold one position, and takes the place of both ra and dec")
        ra, dec = (angle.item() for angle in map(np.asarray, j2000(ra)))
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
    listed = sources is not None and not (isinstance(sources, Sequence) and not sources)
    if sources is not None and listed and all(value is None for value in (ra, dec, error_radius)):
        return read_triggers(sources, columns, outputs=outputs, time=time)
    if listed or time is None or ra is None or (dec is None and not hasattr(ra, "transform_to")):
        raise GrbrayError("give either files of triggers, or one trigger with all of --time, --ra and --dec")
    if columns:
        raise GrbrayError("--columns needs a table of triggers")
    return single_trigger(time, ra, dec, 0.0 if error_radius is None else error_radius)


def _angle(value: object, what: str) -> float:
    if isinstance(value, units.Quantity):
        if not (value.isscalar and value.unit.is_equivalent("deg")):
            raise GrbrayError(f"the {what} must be one angle, not {value}")
        value = value.to_value("deg")
    return degrees(as_cell(value), what)


def _expand(
    sources: object, outputs: Sequence[storage.Location]
) -> Iterator[tuple[str, tuple[Source, bool]]]:
    """Each file or table under a name of its own, and whether it was found in a folder."""
    listed = sources if isinstance(sources, list | tuple | set | Iterator) else [sources]
    number = 0
    for number, source in enumerate(listed, 1):
        if isinstance(source, Table):
            yield f"table {number}", (source, False)
        elif not isinstance(source, str | os.PathLike):
            raise GrbrayError(f"triggers are files, folders or astropy tables, not a {type(source).__name__}")
        elif storage.is_folder(source):
            yield from ((storage.absolute(path), (path, True)) for path in folders.inputs_in(source, outputs))
        else:
            yield storage.absolute(source), (source, False)
    if not number:
        raise GrbrayError("no file of triggers was given")


def _trigger_list(bursts: list[Sighting], rejections: list[Rejection]) -> TriggerList:
    rows = [
        {
            **vars(burst.position),
            "name": printable(burst.name),
            "trigger_time": burst.time.utc,
            "time_uncertainty": burst.time_uncertainty,
            "position_source": printable(burst.position.source),
            "sources": printable("; ".join(burst.sources)),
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
    reasons = sorted(tuple(printable(text[:1000]) for text in rejection) for rejection in rejections)
    rejected = Table(rows=reasons or None, names=Rejection._fields, dtype=[str] * 3)
    return TriggerList(Table(described), rejected)
