"""GCN notices, in VOEvent or JSON, and what is left of them after updates and retractions."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Literal
from xml.etree.ElementTree import Element

from grbray.errors import GrbrayError
from grbray.sky.time import Instant
from grbray.triggers.cells import number
from grbray.triggers.sighting import GBM, Identifier, NameRank, Position, Rejection, Sighting, name_from_time

_MISSIONS = {"fermi": "Fermi", "swift": "Swift", "svom": "SVOM", "einstein": "EP", "integral": "INTEGRAL"}
_CONTAINMENT = {GBM: 0.68, "Fermi-LAT": 0.68}  # of VOEvents; the others, like JSON, quote 90%
# A ground position replaces a flight position, whichever was sent last.
_STAGES = {"Gnd|GROUND": 1, "Fin_|FINAL|Offline": 2}


@dataclass(frozen=True)
class Notice:
    source: str
    mission: str
    instrument: str
    trigger: str
    kind: Literal["alert", "test", "retraction"]
    sequence: tuple[int, float, float]  # stage, record number, time of issue
    time: Instant | None = None
    time_uncertainty: float = 0.0
    position: Position | None = None
    problem: str = ""
    ivorn: str = ""
    cited: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return f"{self.mission} {self.trigger}".strip()


def _mission(text: str) -> str:
    return next((name for word, name in _MISSIONS.items() if word in text.lower()), "")


def _stage(label: str) -> int:
    return max((stage for words, stage in _STAGES.items() if re.search(words, label)), default=0)


def _issued(text: object) -> float:
    return Instant.from_utc(str(text)).agile if text else 0.0


def from_voevent(root: Element, source: str) -> Notice:
    ivorn = root.get("ivorn", "")
    stream, _, label = ivorn.partition("#")
    params = {param.get("name"): param.get("value", "").strip() for param in root.iter("Param")}
    flags = {name for name, value in params.items() if value.lower() == "true"}
    citations = {(cited.text or "").strip(): cited.get("cite") for cited in root.iter("EventIVORN")}
    mission = _mission(stream) or stream.rpartition("/")[2]
    instrument = f"{mission}-{params.get('Instrument') or label.partition('_')[0]}"
    is_test = root.get("role", "observation") != "observation" or "Test_Submission" in flags
    is_retraction = "retraction" in citations.values() or "Def_NOT_a_GRB" in flags
    notice = Notice(
        source,
        mission,
        instrument + " offline" * ("Offline" in label),
        params.get("TrigID") or params.get("Burst_Id") or min(citations or [ivorn]).partition("#")[2],
        "test" if is_test else "retraction" if is_retraction else "alert",
        (_stage(label), 0, _issued(root.findtext("Who/Date", "").strip())),
        ivorn=ivorn,
        cited=tuple(citations),
    )
    try:
        time, uncertainty = _voevent_time(root, notice)
        return replace(
            notice, time=time, time_uncertainty=uncertainty, position=_voevent_position(root, instrument)
        )
    except GrbrayError as error:
        return replace(notice, problem=str(error))


def _voevent_time(root: Element, notice: Notice) -> tuple[Instant, float]:
    written = root.findtext("WhereWhen//ISOTime", "").strip()
    if not written:
        raise GrbrayError("no trigger time")
    systems = [coords.get("coord_system_id", "UTC-FK5") for coords in root.iter("AstroCoords")]
    if not systems or not re.match("(UTC|TT)-(FK5|ICRS)", systems[0]):
        raise GrbrayError(f"the coordinate system {' '.join(systems)} is not UTC or TT with FK5 or ICRS")
    time = Instant.parse(written + " TT" * systems[0].startswith("TT"))
    if notice.instrument != "Fermi-LAT" or not written.endswith(":00"):
        return time, 0.0
    # On-board LAT notices can drop the seconds, which the trigger number, a MET, still holds.
    if notice.trigger.isdecimal() and 0 <= int(notice.trigger) - time.fermi_met < 60:
        return Instant.from_fermi_met(int(notice.trigger)), 1.0
    return time, 60.0


def _voevent_position(root: Element, instrument: str) -> Position | None:
    place = root.find("WhereWhen//Position2D")
    if place is None:
        return None
    if place.get("unit", "deg") != "deg":
        raise GrbrayError(f"the position is in {place.get('unit')}, not degrees")
    tags = {"C1": "RA", "C2": "Dec", "Error2Radius": "error radius"}
    ra, dec, error = (number(place.findtext(f".//{tag}", "").strip(), what) for tag, what in tags.items())
    if not (ra or dec or error):  # how a first alert says that it has no position yet
        return None
    return Position(ra, dec, error, _CONTAINMENT.get(instrument, 0.9), instrument)


def from_json(fields: Any, source: str) -> Notice:
    if not isinstance(fields, dict) or not fields.keys() & {"trigger_time", "alert_type"}:
        raise GrbrayError("the JSON is not a GCN notice: it has neither trigger_time nor alert_type")
    named = str(fields.get("mission", ""))
    mission = _mission(named or str(fields.get("$schema"))) or named
    identifiers = fields.get("id") or fields.get("trigger_time", "")
    # GBM gives its number and its name, in either order; VOEvents use the number.
    trigger = min(map(str, identifiers)) if isinstance(identifiers, list) else str(identifiers)
    is_test = str(fields.get("alert_tense")).lower() in ("test", "injection", "planned")
    is_retraction = str(fields.get("alert_type")).lower() == "retraction"
    record = number(str(fields.get("record_number") or 0), "record number")
    notice = Notice(
        source,
        mission,
        f"{mission}-{str(fields.get('instrument', '')).strip().upper()}".strip("-"),
        trigger,
        "test" if is_test else "retraction" if is_retraction else "alert",
        (_stage(str(fields.get("subtype"))), record, _issued(fields.get("alert_datetime"))),
    )
    try:
        if not fields.get("trigger_time"):
            raise GrbrayError("no trigger time")
        time = Instant.from_utc(str(fields["trigger_time"]))
        return replace(notice, time=time, position=_json_position(fields, notice.instrument))
    except GrbrayError as error:
        return replace(notice, problem=str(error))


def _json_position(fields: dict[str, Any], instrument: str) -> Position | None:
    if fields.get("ra") is None and fields.get("dec") is None:
        return None
    error = fields.get("ra_dec_error")
    if isinstance(error, list):  # an ellipse, semi-major axis first
        error = error[0] if error else None
    return Position(
        number(str(fields.get("ra")), "RA"),
        number(str(fields.get("dec")), "Dec"),
        number(str(error), "error radius"),
        number(str(fields.get("containment_probability") or 0.9), "containment"),
        instrument + " with systematic" * (instrument == GBM and fields.get("systematic_included") is True),
    )


def resolve(notices: Iterable[Notice]) -> tuple[list[Sighting], list[Rejection], set[str]]:
    """The latest word on each trigger, the notices set aside, and the names of retracted triggers."""
    notices = set(notices)
    retractions = [notice for notice in notices if notice.kind == "retraction"]
    cited = {ivorn for notice in retractions for ivorn in notice.cited}
    retracted = {notice.name for notice in notices if notice.kind == "retraction" or notice.ivorn in cited}
    rejections, by_trigger = [], defaultdict(list)
    for notice in notices:
        reason = {"test": "test notice", "retraction": "retraction"}.get(notice.kind)
        if reason := reason or ("retracted" if notice.name in retracted else notice.problem):
            rejections.append(Rejection(notice.source, notice.name, reason))
        else:
            by_trigger[notice.instrument, notice.trigger].append(notice)
    return [_latest(group) for group in by_trigger.values()], rejections, retracted


def _latest(notices: list[Notice]) -> Sighting:
    notices = sorted(notices, key=lambda notice: (notice.sequence, repr(notice)), reverse=True)
    last = notices[0]
    assert last.time is not None
    # Swift's instruments share their trigger numbers, which the catalogues use too.
    scheme = "Swift" if re.fullmatch("Swift-(BAT|XRT|UVOT)", last.instrument) else last.instrument
    return Sighting(
        last.name or name_from_time(last.time),
        NameRank.AUTOMATIC,
        last.time,
        last.time_uncertainty,
        next((notice.position for notice in notices if notice.position), None),
        frozenset({Identifier(scheme, last.trigger)}),
        timed_by_fermi=last.instrument == GBM,
        sources=tuple(sorted({notice.source for notice in notices})),
        origin=last.instrument,
    )
