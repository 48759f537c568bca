"""GCN's JSON notices, and the alerts of LIGO, Virgo and KAGRA."""

import re
from dataclasses import replace
from typing import Any

from grbray.errors import GrbrayError
from grbray.sky.time import Instant
from grbray.triggers import missions, skymaps
from grbray.triggers.astropy_tables import as_cell
from grbray.triggers.cells import is_missing, number
from grbray.triggers.healpix_files import decode_map
from grbray.triggers.missions import BURST, Instrument, has_word
from grbray.triggers.notices import Notice, Precedence, kind_of, time_of_issue
from grbray.triggers.sighting import GBM, LVK, Position

_MARKS = {"$schema", "alert_type", "alert_tense", "alert_datetime", "ra_dec_error", "healpix_file"}
_RADII = (
    "ra_dec_error",
    "error_radius",
    "position_a_error",
    "position_b_error",
    "ra_uncertainty",
    "dec_uncertainty",
)


def is_notice(fields: Any) -> bool:
    """Other JSON objects are rows of a table."""
    if not isinstance(fields, dict):
        return False
    return bool(
        fields.keys() & _MARKS or ("trigger_time" in fields and fields.keys() & {"mission", "instrument"})
    )


def from_json(fields: Any, source: str, address: str, time: Instant | None = None) -> Notice:
    """`address` is where a map inside the notice can be found again, and `time` overrules its time."""
    if not isinstance(fields, dict):
        return Notice(source, Instrument(""), "", "alert", Precedence(), problem="not a GCN notice")
    if "superevent_id" in fields:
        notice = _superevent(fields, source)
        written = fields["event"].get("time") if isinstance(fields.get("event"), dict) else None
    else:
        notice, written = _gcn_notice(fields, source), fields.get("trigger_time")

    def read() -> tuple[Instant, float, Position | None]:
        if not (time or written):
            raise GrbrayError("no trigger time")
        if not time and not re.search(r"\d:\d\d:\d", str(written)):
            raise GrbrayError(f"the trigger time '{written}' is not given to the second")
        return time or Instant.from_utc(str(written)), 0.0, _position(fields, notice.instrument, address)

    # Without a number, only its time ties a retraction to its trigger.
    if notice.kind == "retraction" and not notice.trigger and time_of_issue(written) > -float("inf"):
        return replace(notice, time=Instant.from_utc(str(written)))
    return notice.completed(read)


def _superevent(fields: dict[str, Any], source: str) -> Notice:
    name, is_retraction = str(fields["superevent_id"]), str(fields.get("alert_type")).lower() == "retraction"
    kind = kind_of(name.startswith(("M", "T")), is_retraction)  # mock and test events
    precedence = Precedence(issued=time_of_issue(fields.get("time_created")))
    return Notice(source, Instrument(LVK), name, kind, precedence, title=name)


def _gcn_notice(fields: dict[str, Any], source: str) -> Notice:
    def text(key: str) -> str:
        return str(fields.get(key) or "").strip()

    topic = text("$schema").partition("/notices/")[2]
    sender = text("mission") or topic.partition("/")[0]
    label = text("subtype") or text("notice_subtype")
    instrument = Instrument.named(
        sender or text("instrument"), f"{sender} {topic}", text("instrument"), sender
    )
    identifiers = fields.get("id") or fields.get("event_name") or ""
    # GBM gives its number and its name, in either order; VOEvents use the number.
    trigger = min(map(str, identifiers)) if isinstance(identifiers, list) else str(identifiers)
    tense, step = text("alert_tense").lower(), text("alert_type").lower()
    is_test = has_word("test|injection|injected|planned|mock", f"{tense} {step}")
    classes = fields.get("classification")
    if isinstance(classes, dict):
        shares = {name: share for name, share in classes.items() if isinstance(share, int | float)}
        classes = max(shares, key=shares.__getitem__, default="")
    problem, verdict = missions.judge_class(str(classes or ""))
    if tense not in ("", "current", "archival"):
        problem = f"not a burst: its alert_tense is {tense}"
    if not (problem or verdict) and instrument.name == GBM and missions.stage(label) == missions.FINAL:
        verdict = BURST
    record = int(text("record_number")) if re.fullmatch(r"\d{1,9}", text("record_number")) else 0
    return Notice(
        source,
        instrument,
        trigger,
        kind_of(is_test, step == "retraction"),
        Precedence(
            missions.stage(label), record, time_of_issue(text("alert_datetime")), step not in ("", "initial")
        ),
        problem=problem or missions.type_problem(f"{topic} {label}"),
        verdict=verdict,
    )


def _position(fields: dict[str, Any], instrument: Instrument, address: str) -> Position | None:
    if encoded := skymaps.encoded_map(fields):
        return skymaps.position_of(decode_map(encoded).sky, instrument, address)
    if fields.get("ra") is None and fields.get("dec") is None:
        return None
    # An ellipse is two axes, in either order, and an angle.
    given = [fields.get(key) for key in _RADII]
    axes = [as_cell(axis) for one in given for axis in (one[:2] if isinstance(one, list) else [one])]
    return instrument.position(
        (number(as_cell(fields.get("ra")), "RA"), number(as_cell(fields.get("dec")), "Dec")),
        max((number(axis, "error radius") for axis in axes if not is_missing(axis)), default=0.0),
        number(as_cell(fields.get("containment_probability") or 0.9), "containment"),
        str(fields.get("systematic_included")).lower() == "true",
    )
