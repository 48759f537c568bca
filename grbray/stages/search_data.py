"""Which of an archive's data a search reads. Neighbouring triggers read the same, and share them."""

import copy
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeVar

from grbray import storage
from grbray.analysis.stretch import Stretch
from grbray.archive import Archive, DamagedFile
from grbray.sky.directions import Cone
from grbray.sky.intervals import Interval, duration

_STEPS = 8  # into which the background's hours are divided
_KEPT = 2

Found = TypeVar("Found")


def widest_span(searched: Interval, seconds: float) -> Interval:
    step = seconds / _STEPS
    return searched[0] - seconds, searched[1] + seconds + step


def span_for(archive: Archive, searched: Interval, seconds: float) -> Interval:
    """Up to `seconds` before the searched times. What the archive lacks of them is taken from after."""
    step = seconds / _STEPS
    start, stop = (math.ceil(time / step) * step for time in (searched[0] - seconds, searched[1]))
    before = duration(archive.covered(start, start + seconds - step))
    return start, stop + round(_STEPS - 1 - before / step) * step


@dataclass(frozen=True, eq=False)
class Stretches:
    irf: storage.Location | None
    _kept: dict[tuple[Interval, Cone | None], tuple[Stretch, list[str]]] = field(default_factory=dict)

    def around(self, archive: Archive, searched: Interval, seconds: float) -> tuple[Stretch, list[str]]:
        """Also the damaged files that were left out. One that the searched times need is an error."""
        archive.files_used(*searched)

        def read(sound: Archive, damaged: list[str]) -> tuple[Stretch, list[str]]:
            key = span_for(sound, searched, seconds), sound.cone
            if key not in self._kept:
                for oldest in list(self._kept)[: 1 - _KEPT]:
                    del self._kept[oldest]
                self._kept[key] = Stretch(sound.observe(*key[0], self.irf)), damaged
            return self._kept[key]

        return without_damaged(archive, read)


def without_damaged(archive: Archive, read: Callable[[Archive, list[str]], Found]) -> Found:
    """Call `read` until it meets no damaged file. It also gets the names of those that were left out."""
    archive, damaged = copy.copy(archive), list[str]()
    while True:
        try:
            return read(archive, damaged)
        except DamagedFile as error:
            sound = [file for file in archive.files if file.location != error.location]
            if len(sound) == len(archive.files):
                raise
            archive.files = sound
            damaged.append(error.location)
