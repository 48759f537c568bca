"""What the forms of GCN notice share: who sent one, how late a word it is, and whether it is of a burst."""

import re
from dataclasses import dataclass

from grbray.triggers.sighting import (
    ASSUMED_BAT,
    ASSUMED_GBM,
    ASSUMED_OTHER,
    ASSUMED_XRT,
    GBM,
    LAT,
    LVK,
    WITH_SYSTEMATIC,
    Position,
    located,
)

FINAL = 3  # the last stage of a notice
BURST = "burst"  # as a verdict
LOST_LOCK = "not a burst: the star tracker had lost lock"
KNOWN_SOURCE = "not a burst: it matches a known source"

_MISSIONS = {
    "fermi|glast": "Fermi",
    "swift": "Swift",
    "svom": "SVOM",
    "einstein|^ep$": "EP",
    "integral": "INTEGRAL",
    "gecam": "GECAM",
    "agile": "AGILE",
    "lvc|lvk|igwn|ligo": LVK,
}
_DETECTORS = {"GBM": "Fermi", "LAT": "Fermi", "BAT": "Swift", "XRT": "Swift", "UVOT": "Swift", "WXT": "EP"}
_DETECTORS |= dict.fromkeys(("ECLAIRs", "GRM", "MXT", "VT"), "SVOM") | {"FXT": "EP", "MCAL": "AGILE"}
_ASSUMED = {"XRT|UVOT|VT": ASSUMED_XRT, "BAT$": ASSUMED_BAT, "GBM|GRM|GECAM": ASSUMED_GBM}
# A ground position replaces a flight position, whichever was sent last.
_STAGES = {"ql|quick ?look": -1, "gnd|ground": 1, "refined": 2, "fin|final|offline": FINAL}
# By GCN's packet numbers, and by the words in the type of a notice.
_NOT_BURSTS = {
    "a report on a monitored source": (
        {25, 37, 57, 84, 108, 118, 123, 125, 133, 135, 141},
        "monitor|known|flare|(bat|lat|gbm|asm|agile) trans(ient)?",
    ),
    "a report of the spacecraft's pointing": (
        {46, 47, 51, 65, 66, 83, 94, 95, 96, 103, 104, 107, 126, 129},
        "fom|s ?c slew|slew abort|point ?dir|pointing|will (not )?(observe|slew)",
    ),
    "a data product, not a position": (
        {62, 63, 64, 68, 69, 70, 71, 72, 73, 76, 77, 78, 79, 80, 85, 86, 87, 88, 89, 90, 91, 92, 93},
        "nack|lc|light ?curve|scaled ?map|spectrum|spec|image|centroid|thresh ?pix|sper|dark ?burst|dburst"
        "|f ?chart|finding|src ?list|source list|alarm|emergency",
    ),
    "a counterpart, timed by its observation": ({45, 154}, "counterpart|cntrpart"),
    "a lensing event": ({137, 139}, "lensing|moa|ogle"),
}
_NOT_BURST_CLASSES = (
    "solar|s?flare|particles?|locl?par|distpar|tgf|sgr|cyg|groj|earth|occult\\w*|known|noise|rfi|xrb"
    "|x ray burst|generic transient|transnt|not a grb"
)
_BAD_LOCATIONS = "below horizon|unreliable|error"


def has_word(words: str, text: str) -> bool:
    return bool(re.search(rf"(?<![a-z])(?:{words})(?![a-z])", re.sub(r"[-_/]", " ", text.lower())))


@dataclass(frozen=True)
class Instrument:
    mission: str
    detector: str = ""
    pipeline: str = ""  # LAT's offline analysis numbers its triggers apart from the one on board

    @classmethod
    def named(cls, sender: str, label: str, detector: str = "", fallback: str = "") -> "Instrument":
        """From the name of the sender, the type of the notice, and the detector if one is stated."""
        mission = next((name for words, name in _MISSIONS.items() if re.search(words, sender.lower())), "")
        mission = mission or fallback
        stated = re.sub(rf"(?i)^{re.escape(mission)}[-/ _]*", "", detector.strip())
        stated = {"gamma-ray burst monitor": "GBM", "large area telescope": "LAT"}.get(stated.lower(), stated)
        known = [name for name, owner in _DETECTORS.items() if owner == mission or not mission]
        if stated:
            detector = next((name for name in known if name.upper() == stated.upper()), stated.upper())
        else:
            detector = next((name for name in known if has_word(name.lower(), label)), "")
        offline = detector == "LAT" and has_word("offline", label)
        return cls(mission or _DETECTORS.get(detector, ""), detector, " offline" * offline)

    @property
    def name(self) -> str:
        return f"{self.mission}-{self.detector}".strip("-")

    @property
    def images_afterglows(self) -> bool:
        return self.detector in ("XRT", "UVOT", "MXT", "VT", "FXT")

    @property
    def scheme(self) -> str:
        """Within Swift and SVOM the instruments share their trigger numbers."""
        shared = self.mission in ("Swift", "SVOM") and self.detector in _DETECTORS
        return self.mission if shared else self.name + self.pipeline

    @property
    def usual_containment(self) -> float:
        return 0.68 if self.name + self.pipeline in (GBM, LAT) else 0.9

    def position(
        self, place: tuple[float, float], radius: float, containment: float, systematic: bool = False
    ) -> Position | None:
        if place == (0, 0) and radius <= 0:  # how a first alert says that it has no position yet
            return None
        assumed = next(
            (size for names, size in _ASSUMED.items() if re.search(names, self.name)), ASSUMED_OTHER
        )
        source = (
            self.name + self.pipeline + WITH_SYSTEMATIC * (self.name == GBM and systematic and radius > 0)
        )
        return located(place, radius, containment, source or "notice", assumed)


def stage(label: str) -> int:
    return max((stage for words, stage in _STAGES.items() if has_word(words, label)), default=0)


def type_problem(label: str, packet: str = "") -> str:
    """Why a notice of this type gives no burst's position, if it does not."""
    for what, (packets, words) in _NOT_BURSTS.items():
        if packet in map(str, packets) or has_word(words, label):
            return f"not a burst: {what}"
    return ""


def judge_class(name: str) -> tuple[str, str]:
    """From the likeliest class of a trigger, the problem with that notice and the verdict on the trigger."""
    reason = f"not a burst: classed as {name.strip()}"
    if has_word(_BAD_LOCATIONS, name):
        return reason, ""
    return "", reason if has_word(_NOT_BURST_CLASSES, name) else BURST * has_word("grb", name)
