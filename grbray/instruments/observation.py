"""A stretch of one instrument's data, after its cuts."""

from dataclasses import dataclass, field

from grbray.instruments.response import ChannelResponse
from grbray.sky.directions import Cone
from grbray.sky.events import Events
from grbray.sky.intervals import Interval
from grbray.sky.pointing import Pointing


@dataclass(frozen=True)
class Selection:
    """The cuts on a photon's recorded direction, in degrees. They apply to the exposure alike."""

    max_off_axis: float
    min_earth_angle: float  # from the Earth's centre
    cone: Cone | None = None


@dataclass(frozen=True, eq=False)
class Observation:
    """Events and pointing of exactly the same times: those when the instrument is known to be live."""

    instrument: str
    events: Events
    pointing: Pointing
    response: ChannelResponse
    selection: Selection
    covered: list[Interval]  # when files of every kind exist
    flagged: list[Interval] = field(default_factory=list)  # live times that the files mark as bad
    by_energy: ChannelResponse | None = None  # for spectra, where `response` has one bin of energy
