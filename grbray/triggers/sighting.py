"""What one catalogue row or notice says about a burst."""

import math
import re
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

from grbray.errors import GrbrayError
from grbray.sky.prior import GBM_SYSTEMATIC_ERROR, gaussian_width
from grbray.sky.time import Instant

GBM = "Fermi-GBM"  # as a position's source: its error is statistical only
WITH_SYSTEMATIC = " with systematic"
LAT = "Fermi-LAT"
LVK, OTHER_MAP = "LVK", "sky map"
# Degrees, for a position that comes without an error.
ASSUMED_XRT, ASSUMED_BAT, ASSUMED_OTHER, ASSUMED_GBM = 0.002, 0.05, 1.0, 5.0
_GBM_WIDTH = gaussian_width(GBM_SYSTEMATIC_ERROR[0][1], 0.68)  # for most of its bursts


@dataclass(frozen=True, order=True)
class Position:
    ra: float
    dec: float
    error_radius: float
    error_containment: float
    source: str
    error_assumed: bool = False
    skymap: str = ""  # the file of the map that the circle stands for

    def __post_init__(self) -> None:
        if not (0 <= self.ra <= 360 and -90 <= self.dec <= 90):
            raise GrbrayError(f"RA {self.ra}, Dec {self.dec} is not on the sky")
        if not 0 <= self.error_radius <= 180:
            raise GrbrayError(f"the error radius {self.error_radius} is not between 0 and 180 degrees")
        if not 0 < self.error_containment < 1:
            raise GrbrayError(f"the containment {self.error_containment} is not a fraction between 0 and 1")

    @property
    def sigma(self) -> float:
        """Degrees per axis of the Gaussian that the error stands for, systematic error included."""
        statistical = gaussian_width(self.error_radius, self.error_containment)
        return math.hypot(statistical, _GBM_WIDTH * (self.source == GBM))


def located(
    place: tuple[float, float], radius: float, containment: float, source: str, assumed: float = ASSUMED_OTHER
) -> Position:
    """A mission's position. A radius of 0 or less is how missions say that they have none."""
    return Position(*place, radius if radius > 0 else assumed, containment, source, radius <= 0)


class NameRank(IntEnum):
    """Whose name a merged burst takes: the first of these that it has."""

    USER = 0
    GCN = 1
    GRBWEB = 2
    GBM = 3
    AUTOMATIC = 4


class Identifier(NamedTuple):
    """A burst has one value in each scheme: two values mean two triggers."""

    scheme: str
    value: str


@dataclass(frozen=True)
class Sighting:
    name: str
    name_rank: NameRank
    time: Instant  # the earliest that the trigger can have been
    time_uncertainty: float
    position: Position | None
    identifiers: frozenset[Identifier] = frozenset()
    timed_by_fermi: bool = False
    second_hand: bool = False
    timed_by_image: bool = False  # an afterglow's image, taken some time after the trigger
    sources: tuple[str, ...] = ()
    origin: str = ""  # two sightings of one origin are two bursts

    @property
    def gcn_name(self) -> str:
        """Such as 130427A, if that is what the name is."""
        match = re.fullmatch(r"(?:GRB)? ?(\d{6}[A-Z]?)", self.name.upper())
        return match[1] if match else ""


class Rejection(NamedTuple):
    source: str
    name: str
    reason: str


def name_from_time(time: Instant) -> str:
    return "T" + re.sub(r"[-:]", "", time.utc[:19]).replace("T", "_")
