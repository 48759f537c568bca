"""GCN's classic text notices, one or many to a file, also as saved mail."""

import email
import email.policy
import re
from collections.abc import Iterator
from datetime import date, timedelta

from grbray.errors import GrbrayError
from grbray.sky.time import Instant
from grbray.triggers import missions
from grbray.triggers.cells import DEGREES_IN, number
from grbray.triggers.dates import year_first
from grbray.triggers.missions import BURST, Instrument, has_word
from grbray.triggers.notices import Notice, Precedence, kind_of, time_of_issue
from grbray.triggers.sighting import GBM, Position

_TITLE = re.compile(r"(?m)^[> \t]*(?=TITLE:\s+(?:GCN|BACODINE)\S*.* NOTICE)")
_FIELD = re.compile(r"(?m)^[> \t]*(\w+):[ \t]*(.*)$")
_MAIL_HEADER = re.compile(r"(?im)^(?:Content-Type|Content-Transfer-Encoding|MIME-Version):")
_NUMBERS = ("TRIGGER_NUM", "TRIGGER_NUMBER", "TRANS_NUM", "EVENT_NUM", "EVENT_ID_NUM", "BURST_ID")
_SUBJECTS = ("GRB", "SRC", "EVENT", "TRANS", "BURST")
_CLOCKS = ("GRB", "TRIGGER", "EVENT", "DISCOVERY", "TRANS", "BURST", "SRC", "IMG_START")
_TJD_ZERO = date(1968, 5, 24)


def notice_texts(text: str) -> list[str]:
    """Each notice in the text; none if it is something else."""
    if _MAIL_HEADER.search(text[:20_000]):
        text = "\n".join(_mail_bodies(text))
    return _TITLE.split(text.replace("\r\n", "\n").replace("\r", "\n").replace("\xa0", " "))[1:]


def _mail_bodies(text: str) -> Iterator[str]:
    for message in re.split(r"(?m)^From \S+ .*\d{4}.*\n", text):  # as a mailbox parts its messages
        for part in email.message_from_bytes(message.lstrip().encode(), policy=email.policy.default).walk():
            if part.get_content_type() == "text/plain" and isinstance(
                body := part.get_payload(decode=True), bytes
            ):
                yield body.decode(errors="replace")


def from_text(text: str, source: str) -> Notice:
    pairs = [(key.upper(), value.strip()) for key, value in _FIELD.findall(text)]
    fields = dict(reversed(pairs))
    comments = " ".join(value for key, value in pairs if key == "COMMENTS").lower()
    label, sender = fields.get("NOTICE_TYPE", ""), re.sub(r"^GCN/| NOTICE.*", "", fields["TITLE"])
    instrument = Instrument.named(sender, label, fallback=sender)
    trigger = next((re.split(r"[\s,]", fields[key])[0] for key in _NUMBERS if key in fields), "")
    is_test = has_word("test|injected", label) or "this is a test" in comments
    is_retraction = has_word("retraction", label) or bool(
        re.search(r"is (definitely )?not a (real )?grb", comments)
    )
    problem, verdict = _judgement(fields, comments, label, instrument)
    record = re.match(r"\d{1,9}", fields.get("RECORD_NUM") or fields.get("REVISION") or "")
    # The year has two digits.
    issued = re.sub(r" (\d\d) (?=\d\d:)", lambda year: f" {_year(year[1])} ", fields.get("NOTICE_DATE", ""))
    return Notice(
        source,
        instrument,
        trigger,
        kind_of(is_test, is_retraction),
        Precedence(
            missions.stage(label),
            int(record[0]) if record else 0,
            time_of_issue(year_first(issued, day_first=True)),
            has_word("updated?", label),
        ),
        problem=missions.type_problem(label) or problem,
        verdict=verdict,
    ).completed(lambda: (_time(fields), 0.0, _position(fields, instrument)))


def _judgement(fields: dict[str, str], comments: str, label: str, instrument: Instrument) -> tuple[str, str]:
    if re.search(r"lost[- ]lock|loss[- ]of[- ]lock|tracker (was|is) not locked", comments):
        return "", missions.LOST_LOCK
    if re.search(r"this matches a source in the on-?board catalog", comments):
        return "", missions.KNOWN_SOURCE
    if "this is a grb" in comments or (instrument.name == GBM and missions.stage(label) == missions.FINAL):
        return "", BURST
    return missions.judge_class(
        re.sub(r"^\d+% *", "", fields.get("MOST_LIKELY", fields.get("SRC_CLASS", "")))
    )


def _year(digits: str) -> int:
    return int(digits) + (0 if len(digits) == 4 else 1900 if digits > "89" else 2000)


def _time(fields: dict[str, str]) -> Instant:
    prefix = next((one for one in _CLOCKS if {f"{one}_DATE", f"{one}_TIME"} <= fields.keys()), None)
    if prefix is None:
        raise GrbrayError("no trigger time")
    day, clock = fields[f"{prefix}_DATE"], fields[f"{prefix}_TIME"]
    days = {str(_TJD_ZERO + timedelta(int(tjd))) for tjd in re.findall(r"\b(\d{4,5}) TJD", day)}
    days |= {f"{_year(y)}-{m}-{d}" for y, m, d in re.findall(r"\b(\d\d|\d{4})/(\d\d)/(\d\d)\b", day)}
    written = re.search(r"\d\d:\d\d:\d\d(\.\d+)?", clock)
    if len(days) != 1 or not written:
        raise GrbrayError(f"cannot read one time from '{day}' and '{clock}'")
    time = Instant.from_utc(f"{min(days)}T{written[0]}")
    seconds = re.match(r"(\d+\.?\d*) SOD", clock)
    if seconds and abs(Instant.from_utc(min(days)).agile + float(seconds[1]) - time.agile) > 1:
        raise GrbrayError(f"the two times in '{clock}' contradict each other")
    return time


def _position(fields: dict[str, str], instrument: Instrument) -> Position | None:
    prefix = next((one for one in _SUBJECTS if {f"{one}_RA", f"{one}_DEC"} <= fields.keys()), None)
    if prefix is None:
        return None
    ra, dec = (_j2000(fields[f"{prefix}_{axis}"]) for axis in ("RA", "DEC"))
    stated = next((fields[key] for key in fields if re.fullmatch(r"[A-Z]+_ERROR(90)?|ERROR_RADIUS", key)), "")
    stated = fields.get(f"{prefix}_ERROR", stated)
    radius = 0.0
    if stated:
        error = re.match(r"(\S+?) *\[(\w+)", stated)
        if not error or error[2] not in DEGREES_IN:
            raise GrbrayError(f"cannot read the error radius '{stated}'")
        radius = number(error[1], "error radius") * DEGREES_IN[error[2]] / (2 if "diameter" in stated else 1)
    share = re.search(r"(\d\d(\.\d+)?) ?%", stated)
    containment = float(share[1]) / 100 if share else instrument.usual_containment
    return instrument.position((ra, dec), radius, containment, bool(re.search(r"(plus|\+) ?sys", stated)))


def _j2000(text: str) -> float:
    angle = re.match(r"([-+]?\d+\.?\d*)d(?! ?\d)", text)
    if not angle or re.search(r"\((current|B?1950)\)", text.partition("J2000")[0]):
        raise GrbrayError(f"cannot read a J2000 angle from '{text}'")
    return float(angle[1])
