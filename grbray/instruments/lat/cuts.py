"""The cuts that a photon file has had, from its DSS cards, and those that grbray adds."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from grbray.instruments.columns import Columns
from grbray.sky.directions import Cone

ENERGY_BAND = (100.0, 100_000.0)  # MeV
MAX_OFF_AXIS = 75.0  # degrees; beyond it lies half a percent of the acceptance
MAX_ZENITH_ANGLE = 90.0  # the limb is at 113°, and the PSF at 100 MeV spreads it this far
CONVERSIONS = ("FRONT", "BACK")

# Each class's bit, and those of the classes that contain it. A file is searched in the first that it holds.
CLASSES = {
    "TRANSIENT010E": (32, 2 | 4 | 8),
    "TRANSIENT020": (16, 2 | 4 | 8),
    "SOURCE": (128, 2 | 4 | 8 | 16 | 32 | 64),
    "SOURCEVETO": (2048, 254),
    "CLEAN": (256, 254),
    "ULTRACLEAN": (512, 510),
    "ULTRACLEANVETO": (1024, 1022),
}
# The event types by PSF, and those by energy dispersion. Each set holds every photon.
_WHOLE_PARTITIONS = (4 | 8 | 16 | 32, 64 | 128 | 256 | 512)
_MAX_CUTS = 99

Card = tuple[str, str]  # DSTYP and DSVAL


@dataclass(frozen=True)
class Cuts:
    """The defaults are grbray's own, and a file's cards only narrow them."""

    classes: tuple[str, ...] = tuple(CLASSES)  # those whose every photon is kept
    conversions: tuple[int, ...] = (0, 1)
    energies: tuple[float, float] = ENERGY_BAND
    max_off_axis: float = MAX_OFF_AXIS
    max_zenith_angle: float = MAX_ZENITH_ANGLE
    times: tuple[float, float] = (-math.inf, math.inf)  # MET
    cone: Cone | None = None

    def __post_init__(self) -> None:
        if not self.classes:
            raise ValueError("the cut on EVENT_CLASS leaves no whole class with a standard response")
        if not self.conversions:
            raise ValueError("the cut on EVENT_TYPE leaves neither front nor back events")
        if not self.energies[0] < self.energies[1]:
            raise ValueError("the cut on ENERGY leaves nothing between 100 MeV and 100 GeV")
        if not min(self.max_off_axis, self.max_zenith_angle) > 0:
            raise ValueError("the cut on THETA or ZENITH_ANGLE leaves nothing")

    @classmethod
    def from_cards(cls, cards: Iterable[Sequence[str]]) -> "Cuts":
        """A ValueError names any cut whose exposure grbray cannot compute."""
        parsed = [(kind.upper().replace(" ", ""), value.upper().replace(" ", "")) for kind, value in cards]
        # With no card to say that the transient classes are whole, only SOURCE can be trusted to be.
        if not any("EVENT_CLASS" in kind for kind, _ in parsed):
            parsed.append(("BIT_MASK(EVENT_CLASS,128)", "1:1"))
        return common([_from_card(kind, value) for kind, value in parsed])

    @property
    def event_class(self) -> str:
        return self.classes[0]

    def keeps(self, rows: Columns, classes: Iterable[str]) -> np.ndarray:
        """The rows that are of any of `classes`, and pass all other cuts but the cone and the times."""
        return (
            (rows["EVENT_CLASS"] & sum(CLASSES[name][0] for name in classes) > 0)
            & np.isin(rows["CONVERSION_TYPE"], self.conversions)
            & (rows["ENERGY"] >= self.energies[0])
            & (rows["ENERGY"] <= self.energies[1])
            & (rows["THETA"] < self.max_off_axis)
            & (rows["ZENITH_ANGLE"] < self.max_zenith_angle)
        )

    def holds(self, other: "Cuts") -> bool:
        """Whether every photon that passes `other` passes these."""
        try:
            return common([other, self]) == other
        except ValueError:
            return False


def common(several: Sequence[Cuts]) -> Cuts:
    """What passes them all."""
    several = [*several, Cuts()]
    return Cuts(
        tuple(name for name in CLASSES if all(name in cuts.classes for cuts in several)),
        tuple(number for number in (0, 1) if all(number in cuts.conversions for cuts in several)),
        _overlap([cuts.energies for cuts in several]),
        min(cuts.max_off_axis for cuts in several),
        min(cuts.max_zenith_angle for cuts in several),
        _overlap([cuts.times for cuts in several]),
        _innermost([cuts.cone for cuts in several if cuts.cone]),
    )


def cards_of(header: dict) -> list[Card]:
    return [
        (str(header[f"DSTYP{number}"]), str(header.get(f"DSVAL{number}", "")))
        for number in range(1, _MAX_CUTS + 1)
        if f"DSTYP{number}" in header
    ]


def _overlap(ranges: list[tuple[float, float]]) -> tuple[float, float]:
    return max(low for low, _ in ranges), min(high for _, high in ranges)


def _innermost(cones: list[Cone]) -> Cone | None:
    smallest = min(cones, key=lambda cone: cone.radius, default=None)
    if smallest and not all(cone.holds(smallest) for cone in cones):
        raise ValueError("the photons have been cut to several cones, none of which lies within the others")
    return smallest


def _from_card(kind: str, value: str) -> Cuts:
    if kind == "IRF_VERSION" or (kind, value) == ("TIME", "TABLE"):
        return Cuts()
    if (mask := re.fullmatch(r"BIT_MASK\(EVENT_(CLASS|TYPE),(\d+)(,\w+)?\)", kind)) and value == "1:1":
        return _from_class_mask(int(mask[2])) if mask[1] == "CLASS" else _from_type_mask(int(mask[2]))
    number = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:E[-+]?\d+)?"
    if kind == "POS(RA,DEC)" and (
        circle := re.fullmatch(rf"CIRCLE\(({number}),({number}),({number})\)", value)
    ):
        cone = Cone(*map(float, circle.groups()))
        if cone.radius > 0 and abs(cone.dec) <= 90:
            return Cuts(cone=cone if cone.radius < 180 else None)
    if ends := re.fullmatch(rf"({number})?:({number})?", value):
        low, high = float(ends[1] or -math.inf), float(ends[2] or math.inf)
        if kind == "TIME":
            return Cuts(times=(low, high))
        if kind == "ENERGY":
            return Cuts(energies=(low, high))
        if kind == "CONVERSION_TYPE":
            return Cuts(conversions=tuple(one for one in (0, 1) if low <= one <= high))
        if kind == "THETA" and low <= 0:
            return Cuts(max_off_axis=high)
        if kind == "ZENITH_ANGLE" and low <= 0:
            return Cuts(max_zenith_angle=high)
    raise ValueError(f"grbray cannot compute the exposure after its cut {kind} = {value}: use the uncut file")


def _from_class_mask(mask: int) -> Cuts:
    return Cuts(classes=tuple(name for name, (bit, wider) in CLASSES.items() if mask & (bit | wider)))


def _from_type_mask(mask: int) -> Cuts:
    if mask & 3 == 3 or any(mask & whole == whole for whole in _WHOLE_PARTITIONS):
        return Cuts()
    if mask not in (1, 2):
        raise ValueError(
            f"it holds only the event types {mask}, and grbray's response is for front and back: "
            "select with evtype=3"
        )
    return Cuts(conversions=(mask - 1,))
