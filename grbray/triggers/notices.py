"""What is left of GCN notices, in any of their forms, after updates and retractions."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, TypeAlias

from scipy.cluster.hierarchy import DisjointSet

from grbray.errors import GrbrayError
from grbray.sky.time import DAY, Instant
from grbray.triggers.missions import BURST, Instrument
from grbray.triggers.sighting import GBM, Identifier, NameRank, Position, Rejection, Sighting, name_from_time

Kind: TypeAlias = Literal["alert", "test", "retraction"]


class Precedence(NamedTuple):
    """Of two notices on one trigger, the greater is the later word."""

    stage: int = 0
    record: int = 0
    issued: float = 0.0  # AGILE seconds
    is_update: bool = False


@dataclass(frozen=True)
class Notice:
    source: str
    instrument: Instrument
    trigger: str  # empty if the notice has no number
    kind: Kind
    precedence: Precedence
    time: Instant | None = None
    time_uncertainty: float = 0.0
    position: Position | None = None
    problem: str = ""  # with this notice alone
    verdict: str = ""  # on the whole trigger: BURST, or why it is none
    ivorn: str = ""
    cited: tuple[str, ...] = ()
    title: str = ""  # a name of its own

    @property
    def name(self) -> str:
        number = (
            self.trigger or self.ivorn.partition("#")[2] or (name_from_time(self.time) if self.time else "")
        )
        return self.title or f"{self.instrument.mission or self.instrument.name} {number}".strip()

    def completed(self, read: Callable[[], tuple[Instant, float, Position | None]]) -> "Notice":
        """With its time, that time's uncertainty and its position, or else with the reason why not."""
        if self.kind != "alert" or self.problem:
            return self
        try:
            time, uncertainty, position = read()
        except GrbrayError as error:
            return replace(self, problem=str(error))
        return replace(self, time=time, time_uncertainty=uncertainty, position=position)


def kind_of(is_test: bool, is_retraction: bool) -> Kind:
    return "test" if is_test else "retraction" if is_retraction else "alert"


def time_of_issue(text: object) -> float:
    """It only orders notices, so one that cannot be read counts as the oldest."""
    with suppress(GrbrayError):
        return Instant.from_utc(str(text)).agile
    return -float("inf")


def resolve(notices: Iterable[Notice]) -> tuple[list[Sighting], list[Rejection], dict[str, str]]:
    """The latest word on each trigger, the notices set aside, and why named triggers are void."""
    notices = sorted(set(notices), key=lambda notice: (notice.precedence, repr(notice)), reverse=True)
    rejections = [Rejection(one.source, one.name, "test notice") for one in notices if one.kind == "test"]
    sightings = []
    void: dict[str, str] = {}
    for trigger in _triggers([notice for notice in notices if notice.kind != "test"]):
        verdict = next((notice.verdict for notice in trigger if notice.verdict), BURST)
        if any(notice.kind == "retraction" for notice in trigger):
            verdict = "retracted"
        by_instrument = defaultdict(list)
        for notice in trigger:
            reason = notice.problem if verdict == BURST else verdict
            if notice.kind == "retraction":
                reason = "retraction"
            if reason:
                rejections.append(Rejection(notice.source, notice.name, reason))
            else:
                by_instrument[notice.instrument.name].append(notice)
        void |= {notice.name: verdict for notice in trigger if verdict != BURST}
        sightings += [_latest(event) for group in by_instrument.values() for event in _events(group)]
    return sightings, rejections, void


def _triggers(notices: list[Notice]) -> list[list[Notice]]:
    """Group notices by their mission's number or, without one, by their time and what they cite."""
    links = DisjointSet(range(len(notices)))
    first_with: dict[object, int] = {}
    for index, notice in enumerate(notices):
        mission = notice.instrument.mission or notice.instrument.name
        keys: list[object] = [(mission, notice.trigger)] if notice.trigger else []
        if not notice.trigger and notice.time:
            keys.append((notice.instrument, notice.time))
        keys += [notice.ivorn] if notice.ivorn else []
        if notice.kind == "retraction" or not notice.trigger:
            stream = notice.ivorn.partition("#")[0]
            keys += [one for one in notice.cited if notice.kind == "retraction" or one.startswith(stream)]
        for key in keys:
            links.merge(index, first_with.setdefault(key, index))
    return [[notices[index] for index in sorted(members)] for members in links.subsets()]


def _events(notices: list[Notice]) -> list[list[Notice]]:
    """Some missions use a number again, so notices that are days apart are of two triggers."""
    events: list[list[Notice]] = []
    for notice in notices:
        same = (event for event in events if abs(_seconds(event[0]) - _seconds(notice)) <= DAY)
        if event := next(same, None):
            event.append(notice)
        else:
            events.append([notice])
    return events


def _seconds(notice: Notice) -> float:
    return notice.time.agile if notice.time else 0.0


def _latest(notices: list[Notice]) -> Sighting:
    """From one instrument's notices on one trigger, the latest first."""
    last, first = notices[0], min(reversed(notices), key=lambda notice: not (notice.title or notice.trigger))
    timed = min(notices, key=lambda notice: notice.time_uncertainty)
    assert timed.time is not None
    return Sighting(
        last.title or first.name,
        NameRank.GBM if last.title else NameRank.AUTOMATIC,
        timed.time,
        timed.time_uncertainty,
        next((notice.position for notice in notices if notice.position), None),
        frozenset({Identifier(last.instrument.scheme, first.trigger or first.name)}),
        timed_by_fermi=last.instrument.name == GBM,
        timed_by_image=last.instrument.images_afterglows,
        sources=tuple(sorted({notice.source for notice in notices})),
        origin=last.instrument.name + last.instrument.pipeline,
    )
