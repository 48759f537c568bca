"""An archive of event and pointing files, read by time."""

import copy
import errno
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import pairwise
from os import PathLike

import numpy as np

from grbray import storage
from grbray.archive.cache import cached
from grbray.archive.listing import list_archive
from grbray.errors import GrbrayError
from grbray.instruments.columns import Columns
from grbray.instruments.fits_stream import DamagedFile, creation_date, is_marked_simulated
from grbray.instruments.observation import Observation
from grbray.instruments.protocol import ArchiveFile, Share, times_of
from grbray.sky.directions import Cone
from grbray.sky.intervals import SLIVER, Interval, subtract, within


class Archive:
    """Folder trees, index files or single files, local or on S3. It holds only their names."""

    def __init__(self, location: storage.Location | Sequence[storage.Location]) -> None:
        locations = [location] if isinstance(location, str | PathLike) else list(location)
        self.locations = [storage.absolute(location) for location in locations]
        self.name = ", ".join(self.locations)
        self.instrument, self.files = list_archive(locations)
        self.cone: Cone | None = None

    def towards(self, direction: np.ndarray, tmin: float, tmax: float) -> "Archive":
        """Only the files that serve a direction, where those of these times were cut to different cones."""
        cones = self.cones(tmin, tmax)
        if not cones or None in cones:
            return self.cut_to(None)
        return self.cut_to(max(filter(None, cones), key=lambda cone: float(cone.depth(direction))))

    def cones(self, tmin: float, tmax: float) -> list[Cone | None]:
        """Those to which the events of these times were cut, each once. None is the whole sky."""
        files = self._shortlist(self.instrument.kinds[1], [(tmin, tmax)])
        return list(dict.fromkeys(file.cone for file in files))

    def cut_to(self, cone: Cone | None) -> "Archive":
        """Only the files that hold all of a cone."""
        narrowed = copy.copy(self)
        narrowed.cone = cone
        narrowed.files = [file for file in self.files if not file.cone or (cone and file.cone.holds(cone))]
        return narrowed

    def observe(
        self, start: float, stop: float, irf: storage.Location | None = None, dispersion: bool = True
    ) -> Observation:
        return self.instrument.observe(self, start, stop, irf, dispersion)

    def shares(self, kind: str, wanted: list[Interval], with_rows: bool = True) -> list[Share]:
        """Divide `wanted` among the files of one kind.

        Each instant goes to the preferred sound file that has its rows, so overlapping files count once.
        A damaged file is an error only if no other stands in for it.
        """
        spans, failures = {}, []
        for file in self._shortlist(kind, wanted):
            try:
                if within(wanted, file.earliest, file.latest):
                    spans[file] = self.instrument.span(file, _revision(file))
            except DamagedFile as error:
                failures.append(((file.earliest, file.likely_end), error))
        shares, unread = [], wanted
        for file in _by_preference({file: span for file, span in spans.items() if within(wanted, *span)}):
            span = spans[file]
            if not within(wanted, *span):
                continue
            try:
                rows = self._rows(file) if with_rows else {}
            except DamagedFile as error:
                failures.append((span, error))
                continue
            held = subtract([span], rows["HOLES"].tolist()) if "HOLES" in rows else [span]
            intervals = [
                part
                for interval in within(held, wanted[0][0], wanted[-1][1])
                for part in within(wanted, *interval)
            ]
            shares.append(Share(file, span, intervals, rows))
            wanted, unread = subtract(wanted, intervals), subtract(unread, [span])
        for span, failure in failures:
            if within(unread, *span):
                raise failure
        return [share for share in shares if share.intervals]

    def files_used(self, start: float, stop: float) -> list[str]:
        """The files whose rows `observe` takes for these times."""
        covered = self.covered(start, stop)
        return sorted(
            share.file.location for kind in self.instrument.kinds for share in self.shares(kind, covered)
        )

    def missing_kinds(self, start: float, stop: float) -> list[str]:
        """The kinds of file to blame if no instant of these times has the rows of both. Else none."""
        kinds, window = self.instrument.kinds, [(start, stop)]
        if absent := [kind for kind in kinds if not self.shares(kind, window, with_rows=False)]:
            return absent
        covered = self.covered(start, stop)
        return [kind for kind in kinds if not self.shares(kind, covered)]

    def covered(self, tmin: float, tmax: float) -> list[Interval]:
        """The times for which files of both kinds exist. This reads headers only."""
        wanted = [(tmin, tmax)]
        for kind in self.instrument.kinds:
            wanted = times_of(self.shares(kind, wanted, with_rows=False))
        return wanted

    def extent(self) -> Interval:
        """From the first time to the last that files of both kinds reach."""
        firsts, lasts = [], []
        for kind in self.instrument.kinds:
            files = [file for file in self.files if file.kind == kind]
            dated = [file for file in files if np.isfinite(file.earliest)]
            outermost = [*sorted(dated, key=lambda file: file.likely_end)[-1:], *dated[-1:]]
            spans = list(self._spans([*outermost, *(set(files) - set(dated))]))
            if not spans:
                raise GrbrayError(f"{self.name} holds no readable {kind} file")
            firsts.append(min(start for start, _ in spans))
            lasts.append(max(stop for _, stop in spans))
        if max(firsts) >= min(lasts):
            kinds = " and ".join(self.instrument.kinds)
            raise GrbrayError(f"the {kinds} files of {self.name} have no time in common")
        return max(firsts), min(lasts)

    def revisions(self, tmin: float, tmax: float) -> list[str]:
        """Text that changes whenever a file that may cover these times comes, goes or changes. Opens none."""
        found = []
        for file in (one for kind in self.instrument.kinds for one in self._shortlist(kind, [(tmin, tmax)])):
            try:
                found.append(f"{file.location} {_revision(file)}")
            except DamagedFile:
                found.append(file.location)
        return found

    @cached_property
    def is_simulated(self) -> bool:
        """Whether grbray's generator named any file, or wrote the last file of events under any name."""
        if any("_SIMULATED" in file.location.rpartition("/")[2] for file in self.files):
            return True
        last = [file for file in self.files if file.kind == self.instrument.kinds[1]][:1]
        with suppress(DamagedFile, storage.StorageError):  # the times that need the file report its fault
            return any(is_marked_simulated(file.location) for file in last)
        return False

    def _shortlist(self, kind: str, wanted: list[Interval]) -> list[ArchiveFile]:
        if not wanted:
            return []
        start, stop = wanted[0][0], wanted[-1][1]
        return [
            file for file in self.files if file.kind == kind and file.earliest < stop and file.latest > start
        ]

    def _spans(self, files: list[ArchiveFile]) -> Iterator[Interval]:
        for file in files:
            try:
                yield self.instrument.span(file, _revision(file))
            except DamagedFile:
                if np.isfinite(file.earliest):
                    yield file.earliest, file.likely_end

    def _rows(self, file: ArchiveFile) -> Columns:
        def read() -> Columns:
            try:
                return self.instrument.rows(file)
            except DamagedFile as error:
                # The verdict is cached too, or every trigger would decompress the file again.
                return {"DAMAGE": np.array([error.cause])}

        rows = cached(f"{file.location} {file.kind} {_revision(file)}", read)
        if "DAMAGE" in rows:
            raise DamagedFile(file.location, str(rows["DAMAGE"][0]))
        return rows


def _by_preference(spans: dict[ArchiveFile, Interval]) -> list[ArchiveFile]:
    """The newest processing first: by the header's DATE, then the later start, then the later name."""
    compete = any(later[0] < earlier[1] - SLIVER for earlier, later in pairwise(sorted(spans.values())))

    def rank(file: ArchiveFile) -> tuple[str, float, str, str]:
        date = creation_date(file.location, _revision(file)) if compete else ""
        return date, spans[file][0], file.location.rpartition("/")[2], file.location

    return sorted(spans, key=rank, reverse=True)


def _revision(file: ArchiveFile) -> str:
    """Text that changes whenever the file does."""
    with storage.naming_failures("read", file.location):
        try:
            details = storage.filesystem(file.location).info(file.location)
        except FileNotFoundError:
            raise DamagedFile(file.location, "it is listed, but there is no such file") from None
        except OSError as error:
            if error.errno != errno.ELOOP:
                raise
            raise DamagedFile(file.location, "it is a link that loops") from None
    return str([details.get(name) for name in ("size", "mtime", "created", "ino", "ETag")])
