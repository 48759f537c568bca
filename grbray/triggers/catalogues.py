"""The published catalogues and their exports: how each is recognised, and what one of its rows says."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

from grbray.errors import GrbrayError
from grbray.sky.time import DAY, Instant
from grbray.triggers.cells import Cell, as_text, is_missing
from grbray.triggers.headings import Column, columns_of, roles_of
from grbray.triggers.neighbours import modifiers
from grbray.triggers.sheet import Row, Sheet, is_commented_out
from grbray.triggers.sighting import (
    ASSUMED_BAT,
    ASSUMED_GBM,
    ASSUMED_OTHER,
    ASSUMED_XRT,
    GBM,
    LAT,
    Identifier,
    NameRank,
    Position,
    Sighting,
    located,
)
from grbray.triggers.table_positions import AngleColumn, PositionColumns
from grbray.triggers.table_times import Reading, TimeColumn, UncertaintyColumn, read_time, require_day_of_name

GRBWEB_GBM = "GRBweb (GBM with systematic)"

_GBM_LEAST_ERROR = 1.0  # GBM never quotes less, so a smaller error is another instrument's
_GBM_NAME = re.compile(r"(bn|[A-Z]{3,7}) ?(\d\d)(\d\d)(\d\d)(\d{3})")
_GBM_NAME_STEP = 86.4  # seconds: a name ends in the thousandth of the day
_ONE_SIGMA = 0.393  # the share of a two-dimensional Gaussian within one σ
# GRBweb writes `pos_error (1-sigma)` and `mjd (T0)`, whose words would otherwise be refused.
_IDLE_WORDS = {"pos_error": ("1", "sigma"), "mjd": ("t0",)}


def lat_name(gcn_name: str) -> str:
    """The catalogue once passed through a spreadsheet, which turned 090510 into 90510.0."""
    return "GRB" + gcn_name.removeprefix("GRB").strip().removesuffix(".0").zfill(6)


def _key(heading: str) -> str:
    return heading.replace(" ", "_")


class _Error(NamedTuple):
    radius: float  # zero where the catalogue has none
    containment: float


class _Columns:
    """A catalogue's columns by their headings, in the units, frame and scale that this copy declares."""

    def __init__(self, sheet: Sheet) -> None:
        self._sheet, columns = sheet, columns_of(sheet.fields)
        self._by_heading = {_key(column.field.bare): column for column in columns}
        # A user's table may have a catalogue's headings, and columns of its own that qualify them.
        self._modifiers, roles = modifiers(columns, sheet), roles_of(columns)
        self._containment = _key(roles["containment"][0].field.bare) if "containment" in roles else None
        self._uncertainties = [UncertaintyColumn(one) for one in roles.get("time_uncertainty", [])]
        self._time_column = cache(self._new_time_column)
        self._position_columns = cache(self._new_position_columns)
        self._error_column = cache(self._new_error_column)

    def cell(self, row: Row, heading: str | None) -> Cell:
        return row[self._by_heading[heading].index] if heading in self._by_heading else ""

    def text(self, row: Row, heading: str) -> str:
        return "" if is_missing(cell := self.cell(row, heading)) else as_text(cell)

    def time(self, row: Row, *headings: str, name: str = "") -> Reading:
        columns = [self._time_column(one) for one in headings if one in self._by_heading]
        reading = read_time(row, columns, [], name)
        for column in self._uncertainties:
            reading = column.widen(reading, row)
        return reading

    def error(self, row: Row, heading: str, usual_containment: float, usual_unit: float = 1.0) -> _Error:
        if self.text(row, heading) in ("", "-inf"):
            return _Error(0.0, usual_containment)
        column = self._error_column(heading, usual_unit)
        containment = column.containment_in(self.cell(row, self._containment)) or usual_containment
        return _Error(round(column.read(row), 7), containment)

    def position(
        self, row: Row, headings: tuple[str, str], error: _Error, source: str, assumed: float
    ) -> Position | None:
        if headings == ("ra", "dec") and "ra" not in self._by_heading:
            headings = ("lii", "bii")
        if not all(self.text(row, heading) for heading in headings):
            return None
        return located(self._position_columns(headings).read(row), *error, source, assumed)

    def _column(self, heading: str, role: str) -> Column:
        column = self._by_heading[heading]
        words = tuple(word for word in column.words if word not in _IDLE_WORDS.get(heading, ()))
        return replace(column, words=words + ("met",) * (heading == "grbmet") + self._modifiers[role])

    def _new_time_column(self, heading: str) -> TimeColumn:
        return TimeColumn(self._column(heading, "time"), self._sheet, bare_days=True)

    def _new_position_columns(self, headings: tuple[str, str]) -> PositionColumns:
        first, second = map(self._column, headings, ("ra", "dec"))
        return PositionColumns(first, second, self._sheet, galactic=headings[0] == "lii")

    def _new_error_column(self, heading: str, usual_unit: float) -> AngleColumn:
        return AngleColumn(self._column(heading, "error"), "error", usual_unit)


def _rounding(clock: str) -> float:
    """A time without decimals has been cut to the second."""
    return 0.0 if "." in clock else 1.0


def _gbm_identifier(name: str) -> frozenset[Identifier]:
    return frozenset(Identifier("GBM name", digits) for digits in re.findall(r"\d{9}$", name))


def _swift_identifier(text: str) -> frozenset[Identifier]:
    # Bursts found on the ground carry an 11-digit observation number, or a note.
    return frozenset(Identifier("Swift", digits) for digits in re.findall(r"^\d{6,7}(?!\d)", text))


def _lat_sighting(name: str, time: Reading, gbm_name: str, position: Position | None) -> Sighting:
    require_day_of_name(name, time.earliest)
    identifiers = _gbm_identifier(gbm_name)
    return Sighting(
        name, NameRank.GCN, time.earliest, time.uncertainty, position, identifiers, timed_by_fermi=True
    )


def _fermi_lat(table: _Columns, row: Row) -> Sighting:
    return _lat_sighting(
        lat_name(table.text(row, "gcnname")),
        table.time(row, "grbmet", "grbdate"),
        table.text(row, "gbm_assoc_key"),
        table.position(row, ("ra", "dec"), table.error(row, "err", 0.9), LAT, ASSUMED_OTHER),
    )


def _heasarc_lat(table: _Columns, row: Row) -> Sighting:
    gcn_name = table.text(row, "gcn_name")
    return _lat_sighting(
        lat_name(gcn_name) if gcn_name else table.text(row, "name"),
        table.time(row, "trigger_met", "time"),
        table.text(row, "gbm_cat_name"),
        table.position(row, ("ra", "dec"), table.error(row, "error_radius", 0.9), LAT, ASSUMED_OTHER),
    )


def _time_in_gbm_name(name: re.Match[str]) -> Reading:
    midnight = Instant.from_utc(f"20{name[2]}-{name[3]}-{name[4]}").agile
    # The thousandth is rounded to the nearest, not down, and 999 lasts until midnight.
    time = Instant(midnight + max(int(name[5]) - 0.5, 0) * _GBM_NAME_STEP)
    return Reading(time, 1.5 * _GBM_NAME_STEP if name[5] == "999" else _GBM_NAME_STEP)


def _fermi_gbm(table: _Columns, row: Row) -> Sighting:
    written = [text for heading in ("trigger_name", "name") if (text := table.text(row, heading))]
    names = [name for text in written if (name := _GBM_NAME.fullmatch(text))]
    if not names:
        raise GrbrayError(f"'{' '.join(written)}' is not a GBM trigger name")
    kinds = {table.text(row, "trigger_type").upper(), *(name[1] for name in names)} - {"", "bn", "GRB"}
    if kinds:
        raise GrbrayError(f"not a burst: GBM classed it as {min(kinds)}")
    timed = table.text(row, "trigger_time") or table.text(row, "time")
    time = table.time(row, "trigger_time", "time") if timed else _time_in_gbm_name(names[0])
    for name in names:
        if abs(_time_in_gbm_name(name).earliest.agile - time.earliest.agile) > DAY / 24:
            raise GrbrayError(f"the time {time.earliest} contradicts the name {name[0]}")
    error = table.error(row, "error_radius", 0.68)
    by_gbm = error.radius >= _GBM_LEAST_ERROR or not table.text(row, "error_radius")
    source, assumed = (GBM, ASSUMED_GBM) if by_gbm else ("other (GBM catalogue)", ASSUMED_OTHER)
    return Sighting(
        "GRB" + names[0][0][-9:],
        NameRank.GBM,
        time.earliest,
        time.uncertainty,
        table.position(row, ("ra", "dec"), error, source, assumed),
        _gbm_identifier(names[0][0]),
        timed_by_fermi=not time.uncertainty,
    )


def _swift_bat(table: _Columns, row: Row) -> Sighting:
    time, error = table.time(row, "trig_time_utc"), table.error(row, "image_position_err", 0.9, 1 / 60)
    return Sighting(
        table.text(row, "grbname"),
        NameRank.GCN,
        time.earliest,
        max(time.uncertainty, _rounding(table.text(row, "trig_time_utc"))),
        table.position(row, ("ra_ground", "dec_ground"), error, "Swift-BAT", ASSUMED_BAT),
        _swift_identifier(table.text(row, "trig_id")),
    )


def _swift_table(table: _Columns, row: Row) -> Sighting:
    name, trigger = lat_name(table.text(row, "grb")), table.text(row, "trigger_number")
    time = table.time(row, "time", name=name[:9])
    # Where another mission found the burst, the BAT columns hold that mission's position.
    by_bat = re.search(r"^\d|Ground|BAT|GUANO", trigger)
    source, assumed = ("Swift-BAT", ASSUMED_BAT) if by_bat else ("other (Swift table)", ASSUMED_OTHER)
    position = table.position(
        row,
        ("xrt_ra", "xrt_dec"),
        table.error(row, "xrt_90%_error_radius", 0.9, 1 / 3600),
        "Swift-XRT",
        ASSUMED_XRT,
    ) or table.position(
        row, ("bat_ra", "bat_dec"), table.error(row, "bat_90%_error_radius", 0.9, 1 / 60), source, assumed
    )
    uncertainty = max(time.uncertainty, 1.0)
    return Sighting(name, NameRank.GCN, time.earliest, uncertainty, position, _swift_identifier(trigger))


def _grbweb(table: _Columns, row: Row) -> Sighting:
    error = table.error(row, "pos_error", _ONE_SIGMA)
    by_gbm = table.text(row, "gbm_located").lower() in ("true", "1")
    if by_gbm and error.radius <= 0:
        position = table.position(row, ("ra", "decl"), _Error(0.0, 0.68), GBM, ASSUMED_GBM)
    else:
        source = GRBWEB_GBM if by_gbm else "GRBweb"
        position = table.position(row, ("ra", "decl"), error, source, ASSUMED_OTHER)
    # A star marks a name that no GCN circular gave.
    name, clock = table.text(row, "grb_name").rstrip("*"), table.text(row, "t0")
    time = table.time(row, "mjd" if table.text(row, "mjd") else "t0", name=name)
    uncertainty = max(time.uncertainty, _rounding(clock))
    identifiers = _gbm_identifier(table.text(row, "grb_name_fermi"))
    return Sighting(
        name, NameRank.GRBWEB, time.earliest, uncertainty, position, identifiers, second_hand=True
    )


@dataclass(frozen=True)
class Catalogue:
    needed: tuple[str, ...]  # patterns of headings, of which the first holds the burst's name
    read: Callable[[_Columns, Row], Sighting]
    # Users' tables have HEASARC's headings too, so these also need names in GBM's style.
    by_heasarc: bool = False

    def reads(self, heading: str) -> bool:
        return bool(re.fullmatch("|".join([*self.needed, "name|error_radius|err"]), heading.lower()))

    def fits(self, sheet: Sheet) -> bool:
        # Where the names tell the catalogue too, `Trigger Time` may stand for `trigger_time`.
        headings = [_key(field.bare) if self.by_heasarc else field.bare for field in sheet.fields]
        if not all(any(re.fullmatch(pattern, heading) for heading in headings) for pattern in self.needed):
            return False
        if not (self.by_heasarc and sheet.rows):
            return True
        errors = roles_of(columns_of(sheet.fields)).get("error", [])
        names = [str(row[headings.index(self.needed[0])]) for row in sheet.rows]
        in_style = sum(bool(_GBM_NAME.fullmatch(name)) for name in names) > len(names) / 2
        return in_style and ("error_radius" in headings or not errors)


_CATALOGUES = (
    Catalogue(("gcnname", "grbmet|grbdate", "ra", "dec"), _fermi_lat),
    Catalogue(("gcn_name", "trigger_met|time", "ra", "dec", r"trigger_met|l(ike|le|at)_\w+"), _heasarc_lat),
    Catalogue(
        ("name", "trigger_met|time", "ra", "dec", r"gcn_name|trigger_met|l(ike|le)_\w+"), _heasarc_lat, True
    ),
    Catalogue(
        ("trigger_name", "ra|lii", "dec|bii", "trigger_time|error_radius|t90|fluence"), _fermi_gbm, True
    ),
    Catalogue(("name", "ra|lii", "dec|bii", "trigger_time|t90_start|flux_64|flnc_\\w+"), _fermi_gbm, True),
    Catalogue(("grbname", "trig_time_utc", "ra_ground", "dec_ground"), _swift_bat),
    Catalogue(("grb", "time", "(bat|xrt) ra", "(bat|xrt) dec"), _swift_table),
    Catalogue(("grb_name", "t0|mjd", "ra", "decl", "pos_error"), _grbweb),
)


class CatalogueTable:
    def __init__(self, catalogue: Catalogue, sheet: Sheet) -> None:
        self.sheet, self._catalogue, self._columns = sheet, catalogue, _Columns(sheet)

    def name(self, row: Row) -> str:
        return self._columns.text(row, self._catalogue.needed[0])

    def read(self, row: Row) -> Sighting:
        if is_commented_out(row):
            raise GrbrayError("commented out")
        return self._catalogue.read(self._columns, row)


def recognise(sheet: Sheet) -> Catalogue | None:
    return next((one for one in _CATALOGUES if one.fits(sheet)), None)
