"""The stretches of time, counted from a trigger, in which a burst is sought."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from grbray.errors import GrbrayError
from grbray.sky.time import DAY

SHORTEST, LONGEST = 1e-3, 2 * DAY
FARTHEST = 4 * DAY  # from the trigger
MAX_WINDOWS = 32


class Window(NamedTuple):
    start: float  # seconds from the trigger
    stop: float

    @property
    def length(self) -> float:
        return self.stop - self.start

    def __str__(self) -> str:
        return f"{self.start:.10g}:{self.stop:.10g}"


PAPER_WINDOW = Window(0.0, 200.0)
DEFAULT_WINDOWS = (  # in the order that `parse_windows` gives
    Window(-64.0, 0.0),  # a precursor
    Window(-4.0, 1.0),  # a trigger that came late
    *(Window(0.0, stop) for stop in (1.0, 4.0, 16.0, 64.0, 200.0, 1024.0, 4096.0)),
)


def parse_windows(given: str | Iterable[Any]) -> tuple[Window, ...]:
    """Each once and in order, from texts such as "0:200" or from pairs of seconds or Quantities."""
    windows = sorted({_parse(one) for one in ([given] if isinstance(given, str) else given)})
    if not 1 <= len(windows) <= MAX_WINDOWS:
        raise GrbrayError(f"give from 1 to {MAX_WINDOWS} windows, not {len(windows)}")
    return tuple(windows)


def _parse(given: Any) -> Window:
    try:
        ends: Any = given.replace("−", "-").split(":") if isinstance(given, str) else given
        window = Window(*(float(end.to_value("s") if hasattr(end, "unit") else end) for end in ends))
    except (TypeError, ValueError, OverflowError):
        raise GrbrayError(
            f"a window is START:STOP in seconds from the trigger, such as 0:200, not {given!r}"
        ) from None
    if not (SHORTEST <= window.length <= LONGEST and max(-window.start, window.stop) <= FARTHEST):
        raise GrbrayError(
            f"a window lasts from {SHORTEST:g} s to {LONGEST / DAY:g} days, and lies within "
            f"{FARTHEST / DAY:g} days of the trigger, but this one is {window}"
        )
    return window
