"""All that the rest of grbray may know of an instrument."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from grbray import storage
from grbray.instruments.columns import Columns
from grbray.instruments.observation import Observation
from grbray.sky.directions import Cone
from grbray.sky.intervals import Interval


@dataclass(frozen=True, slots=True)
class ArchiveFile:
    """A file, and what its name or index says of its span. Only its header gives the true one."""

    location: str
    kind: str  # one of its instrument's `kinds`
    earliest: float = -math.inf
    likely_end: float = math.inf
    latest: float = math.inf
    cone: Cone | None = None  # outside which its events have been cut


@dataclass(frozen=True, eq=False)
class Share:
    """The part of the times asked for that one file answers for."""

    file: ArchiveFile
    span: Interval  # of the whole file
    intervals: list[Interval]
    rows: Columns  # of the whole file; empty if only the header was asked for


def times_of(shares: list[Share]) -> list[Interval]:
    return sorted(part for share in shares for part in share.intervals)


def in_time_order(shares: list[Share]) -> list[tuple[Interval, Columns]]:
    """Each of the shares' intervals, with the rows of its whole file."""
    pieces = [(interval, share.rows) for share in shares for interval in share.intervals]
    return sorted(pieces, key=lambda piece: piece[0])


class Files(Protocol):
    """An archive, as its instrument reads it."""

    name: str
    cone: Cone | None  # every file of events that it offers holds this cone

    def shares(self, kind: str, wanted: list[Interval], with_rows: bool = True) -> list[Share]: ...

    def covered(self, tmin: float, tmax: float) -> list[Interval]: ...


class Instrument(Protocol):
    """Times are AGILE seconds, whatever the instrument's own clock."""

    name: str
    kinds: tuple[str, str]  # of file: pointing, then events
    file_hint: str  # how users know its files
    band: tuple[float, float]  # MeV: the true energies that a flux counts
    has_network: bool  # whether the CNN was trained on its photons

    def recognise(self, paths: Sequence[str]) -> list[ArchiveFile]:
        """Its own files among `paths`."""

    def from_index(self, location: str) -> list[ArchiveFile]:
        """The files that an index lists, if it has such indices."""

    def span(self, file: ArchiveFile, revision: str) -> Interval:
        """The time that the file's headers say it covers. A new `revision` has them read again."""

    def rows(self, file: ArchiveFile) -> Columns:
        """What `observe` needs of the file. The archive caches it.

        `HOLES`, if there, holds the start and stop of each part of the span whose rows were lost.
        The archive leaves those out of the file's share, and offers them to other files.
        """

    def response_identity(self, irf: storage.Location | None) -> dict[str, str]:
        """The name and digest of the built-in response, or of that in the folder `irf`."""

    def observe(
        self, files: Files, start: float, stop: float, irf: storage.Location | None, dispersion: bool
    ) -> Observation: ...
