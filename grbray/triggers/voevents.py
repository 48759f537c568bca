"""GCN notices in VOEvent 1.1 and 2."""

import re
from xml.etree.ElementTree import Element

from grbray.errors import GrbrayError
from grbray.sky.time import SCALES, Instant
from grbray.triggers import missions
from grbray.triggers.cells import DEGREES_IN, is_missing, number
from grbray.triggers.missions import BURST, Instrument, has_word
from grbray.triggers.notices import Notice, Precedence, kind_of, time_of_issue
from grbray.triggers.sighting import GBM, LAT, Position

_NUMBERS = (
    "trigid",
    "burst_id",
    "trigger_number",
    "trigger_num",
    "graceid",
    "event_id",
    "id_number",
    "trans_num",
)
_RECORDS = ("sequence_num", "record_num", "rev", "revision")
_GBM_CLASSES = (
    *("ERROR", "UNRELIABLE_LOCATION", "LOCAL_PARTICLES", "BELOW_HORIZON", "GRB", "GENERIC_SGR"),
    *("GENERIC_TRANSIENT", "DISTANT_PARTICLES", "SOLAR_FLARE", "CYG_X1", "SGR_1806_20", "GROJ_0422_32"),
)


def from_voevent(root: Element, source: str) -> Notice:
    ivorn = root.get("ivorn", "")
    stream, _, label = ivorn.partition("#")
    params = {
        param.get("name", "").lower(): (param.get("value") or param.findtext("Value") or "").strip()
        for param in root.iter("Param")
    }
    flags = {name for name, value in params.items() if value.lower() == "true"}
    citations = {(cited.text or "").strip(): cited.get("cite") for cited in root.iter("EventIVORN")}
    instrument = Instrument.named(stream, label, params.get("instrument", ""), stream.rpartition("/")[2])
    is_test = root.get("role", "observation") != "observation" or has_word("test", label)
    is_test |= bool(flags & {"test_submission", "test_notice"})
    is_retraction = "retraction" in citations.values() or bool(flags & {"def_not_a_grb", "retraction"})
    is_retraction |= params.get("alerttype", "").lower() == "retraction"
    problem, verdict = _judgement(params, flags, label, instrument)
    record = next(
        (int(params[name]) for name in _RECORDS if re.fullmatch(r"\d{1,9}", params.get(name, ""))), 0
    )
    issued = time_of_issue(root.findtext("Who/Date", ""))
    notice = Notice(
        source,
        instrument,
        next((params[name] for name in _NUMBERS if params.get(name, "0") not in ("", "0", "-1")), ""),
        kind_of(is_test, is_retraction),
        Precedence(missions.stage(label), record, issued, bool(citations)),
        problem=missions.type_problem(label, params.get("packet_type", "")) or problem,
        verdict=verdict,
        ivorn=ivorn,
        cited=tuple(citations),
    )
    return notice.completed(lambda: (*_time(root, notice), _position(root, instrument, params)))


def _judgement(
    params: dict[str, str], flags: set[str], label: str, instrument: Instrument
) -> tuple[str, str]:
    if flags & {"startrack_lost_lock", "imtrig_during_st_lol"}:
        return "", missions.LOST_LOCK
    if flags & {"target_in_flt_catalog", "target_in_blk_catalog"}:
        return "", missions.KNOWN_SOURCE
    if has_word("grb pos", label) and params.get("grb_identified", "").lower() == "false":
        return "", "not a burst: BAT did not identify one"
    if instrument.name == GBM and (index := params.get("most_likely_index", "")):
        classes = {str(code): name for code, name in enumerate(_GBM_CLASSES)} | {"19": "TGF"}
        return missions.judge_class(classes.get(index, index))
    if "grb_identified" in flags or (instrument.name == GBM and missions.stage(label) == missions.FINAL):
        return "", BURST
    names = ("src_class", "source_class", "classification", "trigger_class", "most_likely")
    return missions.judge_class(next((params[name] for name in names if name in params), ""))


def _time(root: Element, notice: Notice) -> tuple[Instant, float]:
    written = root.findtext("WhereWhen//ISOTime", "").strip()
    if not written:
        raise GrbrayError("no trigger time")
    if root.findtext("WhereWhen//TimeOffset", "").strip("0. \n"):
        raise GrbrayError("a time with a TimeOffset is not read")
    systems = [one.get("coord_system_id") for one in root.iter("AstroCoords")]
    systems += [one.get("id") for one in root.iter("AstroCoordSystem")]
    system = next(filter(None, systems), "UTC-FK5-GEO")
    words = set(system.upper().split("-")) - {"GEO", "TOPO"}
    scales = words.intersection(SCALES)
    if len(scales) != 1 or words - scales not in ({"FK5"}, {"ICRS"}):
        raise GrbrayError(f"the coordinate system {system} is not a time scale with FK5 or ICRS at the Earth")
    time = Instant.from_calendar(written, scales.pop())
    if ":" not in written:
        raise GrbrayError(f"'{written}' has no time of day")
    if notice.instrument.name + notice.instrument.pipeline != LAT or not written.endswith(":00"):
        return time, 0.0
    # On-board LAT notices can drop the seconds, which the trigger number, a MET, still holds.
    if re.fullmatch(r"\d{9,10}", notice.trigger) and 0 <= int(notice.trigger) - time.fermi_met < 60:
        return Instant.from_fermi_met(int(notice.trigger)), 1.0
    return time, 60.0


def _position(root: Element, instrument: Instrument, params: dict[str, str]) -> Position | None:
    place = root.find("WhereWhen//Position2D")
    if place is None or re.search("pointing|unavailable", params.get("coords_string", "")):
        return None
    axes = f"{place.findtext('Name1', 'RA')} {place.findtext('Name2', 'Dec')}"
    if not re.fullmatch(r"(?is)\s*r.*\sde.*", axes):
        raise GrbrayError(f"the position is given as {axes}, not RA and Dec")

    def angle(tag: str, what: str) -> float:
        element = place.find(f".//{tag}")
        text = "" if element is None else (element.text or "").strip()
        unit = place.get("unit", "deg") if element is None else element.get("unit", place.get("unit", "deg"))
        if unit not in DEGREES_IN:
            raise GrbrayError(f"the position is in {unit}, not degrees")
        return 0.0 if tag == "Error2Radius" and is_missing(text) else number(text, what) * DEGREES_IN[unit]

    return instrument.position(
        (angle("C1", "RA"), angle("C2", "Dec")),
        angle("Error2Radius", "error radius"),
        instrument.usual_containment,
        params.get("systematic_included", "").lower() == "true",
    )
