"""An archive of event and pointing files, read by time."""

import copy
from collections.abc import Iterator, Sequence
from os import PathLike

import numpy as np

from grbray import storage
from grbray.archive.cache import cached
from grbray.archive.listing import list_archive
from grbray.errors import GrbrayError
from grbray.instruments.fits_stream import Columns, DamagedFile
from grbray.instruments.observation import Observation
from grbray.instruments.protocol import ArchiveFile, Share
from grbray.sky.directions import Cone
from grbray.sky.intervals import Interval, subtract, within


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
        cones = [file.cone for file in self._shortlist(self.instrument.kinds[1], [(tmin, tmax)])]
        narrowed = copy.copy(self)
        cut = [cone for cone in cones if cone]
        cone = (
            max(cut, key=lambda one: float(one.depth(direction))) if cut and len(cut) == len(cones) else None
        )
        narrowed.cone = cone
        narrowed.files = [file for file in self.files if not file.cone or (cone and file.cone.holds(cone))]
        return narrowed

    def observe(
        self, start: float, stop: float, irf: storage.Location | None = None, dispersion: bool = True
    ) -> Observation:
        return self.instrument.observe(self, start, stop, irf, dispersion)

    def shares(self, kind: str, wanted: list[Interval], with_rows: bool = True) -> list[Share]:
        """Divide `wanted` among the files of one kind.

        Each instant goes to the first sound file that covers it, so overlapping files count once.
        A damaged file is an error only if no other stands in for it.
        """
        shares, failures = [], []
        for file in self._shortlist(kind, wanted):
            if not within(wanted, file.earliest, file.latest):
                continue
            span = (file.earliest, file.likely_end)
            try:
                revision = _revision(file)
                span = self.instrument.span(file, revision)
                if intervals := within(wanted, *span):
                    shares.append(
                        Share(file, span, intervals, self._rows(file, revision) if with_rows else {})
                    )
                    wanted = subtract(wanted, [span])
            except DamagedFile as error:
                failures.append((span, error))
        for span, failure in failures:
            if within(wanted, *span):
                raise failure
        return shares

    def covered(self, tmin: float, tmax: float) -> list[Interval]:
        """The times for which files of both kinds exist. This reads headers only."""
        wanted = [(tmin, tmax)]
        for kind in self.instrument.kinds:
            wanted = sorted(part for share in self.shares(kind, wanted, False) for part in share.intervals)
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

    @property
    def is_simulated(self) -> bool:
        """Whether it holds any file that grbray's generator named."""
        return any("_SIMULATED" in file.location.rpartition("/")[2] for file in self.files)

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

    def _rows(self, file: ArchiveFile, revision: str) -> Columns:
        def read() -> Columns:
            try:
                return self.instrument.rows(file)
            except DamagedFile as error:
                # The verdict is cached too, or every trigger would decompress the file again.
                return {"DAMAGE": np.array([error.cause])}

        rows = cached(f"{file.location} {file.kind} {revision}", read)
        if "DAMAGE" in rows:
            raise DamagedFile(file.location, str(rows["DAMAGE"][0]))
        return rows


def _revision(file: ArchiveFile) -> str:
    """Text that changes whenever the file does."""
    with storage.naming_failures("read", file.location):
        try:
            details = storage.filesystem(file.location).info(file.location)
        except FileNotFoundError:
            raise DamagedFile(file.location, "it is listed, but there is no such file") from None
    return str([details.get(name) for name in ("size", "mtime", "created", "ino", "ETag")])
