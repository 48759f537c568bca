"""The published catalogues: how each is recognised, and what one of its rows says."""

import re
from collections.abc import Callable, Sequence

from grbray.errors import GrbrayError
from grbray.sky.time import Instant
from grbray.triggers.cells import degrees, is_missing, number
from grbray.triggers.sheet import Row
from grbray.triggers.sighting import GBM, Identifier, NameRank, Position, Sighting

# Degrees, for rows that give a position without an error.
ASSUMED_XRT, ASSUMED_BAT, ASSUMED_OTHER, ASSUMED_GBM = 0.002, 0.05, 1.0, 5.0
GRBWEB_GBM = "GRBweb (GBM with systematic)"

_GBM_LEAST_ERROR = 1.0  # GBM never quotes less, so a smaller error is another instrument's
_GBM_NAME_STEP = 86.4  # seconds: a name ends in the thousandth of the day
_ONE_SIGMA = 0.393  # the share of a two-dimensional Gaussian within one σ


def lat_name(gcn_name: str) -> str:
    """The catalogue once passed through a spreadsheet, which turned 090510 into 90510.0."""
    return "GRB" + gcn_name.removesuffix(".0").zfill(6)


def _position(
    ra: str, dec: str, error: float, containment: float, source: str, assumed: float = ASSUMED_OTHER
) -> Position | None:
    if is_missing(ra) or is_missing(dec):
        return None
    return Position(degrees(ra, "RA"), degrees(dec, "Dec"), error or assumed, containment, source, not error)


def _error(text: str) -> float:
    """Zero where the catalogue has none."""
    return 0.0 if is_missing(text) or text == "-inf" else number(text, "error radius")


def _time_text(text: str) -> str:
    if is_missing(text):
        raise GrbrayError("no trigger time")
    return text


def _rounding(clock: str) -> float:
    return 0.0 if "." in clock else 1.0


def _gbm_identifier(name: str) -> frozenset[Identifier]:
    return frozenset(Identifier("GBM name", digits) for digits in re.findall(r"\d{9}$", name))


def _swift_identifier(text: str) -> frozenset[Identifier]:
    # Bursts found on the ground carry an 11-digit observation number, or a note.
    return frozenset(Identifier("Swift", digits) for digits in re.findall(r"^\d{6,7}(?!\d)", text))


def _fermi_lat(row: Row) -> Sighting:
    position = _position(row["ra"], row["dec"], _error(row["err"]), 0.9, "Fermi-LAT")
    time = Instant.from_fermi_met(number(row["grbmet"], "trigger time"))
    identifiers = _gbm_identifier(row.get("gbm_assoc_key", ""))
    return Sighting(
        lat_name(row["gcnname"]), NameRank.GCN, time, 0.0, position, identifiers, timed_by_fermi=True
    )


def _fermi_gbm(row: Row) -> Sighting:
    name = re.fullmatch(r"bn(\d\d)(\d\d)(\d\d)(\d{3})", row["trigger_name"])
    if not name:
        raise GrbrayError(f"'{row['trigger_name']}' is not a GBM trigger name")
    written = row.get("trigger_time", "")
    if is_missing(written):
        midnight = Instant.from_utc("20{}-{}-{}".format(*name.groups())).agile
        # The thousandth is rounded to the nearest, not down, and 999 lasts until midnight.
        time = Instant(midnight + max(int(name[4]) - 0.5, 0) * _GBM_NAME_STEP)
        uncertainty = 1.5 * _GBM_NAME_STEP if name[4] == "999" else _GBM_NAME_STEP
    else:
        time, uncertainty = Instant.parse(written if ":" in written else f"MJD {written}"), 0.0
    error = _error(row["error_radius"])
    source = GBM if error >= _GBM_LEAST_ERROR else "other (GBM catalogue)"
    return Sighting(
        "GRB" + name[0][2:],
        NameRank.GBM,
        time,
        uncertainty,
        _position(row["ra"], row["dec"], error, 0.68, source),
        _gbm_identifier(name[0]),
        timed_by_fermi=not uncertainty,
    )


def _swift_bat(row: Row) -> Sighting:
    written = _time_text(row["trig_time_utc"])
    error = round(_error(row["image_position_err"]) / 60, 7)
    position = _position(row["ra_ground"], row["dec_ground"], error, 0.9, "Swift-BAT", ASSUMED_BAT)
    time, identifiers = Instant.from_utc(written), _swift_identifier(row["trig_id"])
    return Sighting(row["grbname"], NameRank.GCN, time, _rounding(written), position, identifiers)


def _swift_table(row: Row) -> Sighting:
    clock, trigger = _time_text(row["time"]), row["trigger number"]
    time = Instant.from_utc(f"20{row['grb'][:6]} {clock}")
    # Where another mission found the burst, the BAT columns hold that mission's position.
    by_bat = re.search(r"^\d|Ground|BAT|GUANO", trigger)
    source, assumed = ("Swift-BAT", ASSUMED_BAT) if by_bat else ("other (Swift table)", ASSUMED_OTHER)
    position = _position(
        row.get("xrt ra", ""), row.get("xrt dec", ""), 0, 0.9, "Swift-XRT", ASSUMED_XRT
    ) or _position(row["bat ra"], row["bat dec"], 0, 0.9, source, assumed)
    return Sighting("GRB" + row["grb"], NameRank.GCN, time, 1.0, position, _swift_identifier(trigger))


def _grbweb(row: Row) -> Sighting:
    error, by_gbm = _error(row["pos_error"]), row["gbm_located"].lower() == "true"
    if by_gbm and not error:
        position = _position(row["ra"], row["decl"], 0, 0.68, GBM, ASSUMED_GBM)
    else:
        position = _position(row["ra"], row["decl"], error, _ONE_SIGMA, GRBWEB_GBM if by_gbm else "GRBweb")
    time = Instant.from_mjd(number(row["mjd"], "trigger time"))
    # A star marks a name that no GCN circular gave.
    return Sighting(
        row["grb_name"].rstrip("*"),
        NameRank.GRBWEB,
        time,
        _rounding(row["t0"]),
        position,
        _gbm_identifier(row["grb_name_fermi"]),
        second_hand=True,
    )


# By the headings that each needs, of which the first holds the burst's name.
_CATALOGUES = {
    ("gcnname", "grbmet", "ra", "dec", "err"): _fermi_lat,
    ("trigger_name", "ra", "dec", "error_radius"): _fermi_gbm,
    ("grbname", "trig_id", "trig_time_utc", "ra_ground", "dec_ground", "image_position_err"): _swift_bat,
    ("grb", "time", "trigger number", "bat ra", "bat dec"): _swift_table,
    ("grb_name", "grb_name_fermi", "t0", "ra", "decl", "pos_error", "gbm_located", "mjd"): _grbweb,
}


def recognise(
    bare_headings: list[str], rows: Sequence[Row] = ()
) -> tuple[str, Callable[[Row], Sighting]] | None:
    """The heading of the names and the reader of rows, if this is a known catalogue."""
    if rows and not any(row.get("trigger_name", "bn").startswith("bn") for row in rows):
        return None  # a user's table with headings like GBM's
    known = ((needed[0], read) for needed, read in _CATALOGUES.items() if set(needed) <= set(bare_headings))
    return next(known, None)
