"""The files of an archive and the times that each may cover, found without opening any of them."""

import math
import os
import re
from bisect import bisect_right
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import PurePosixPath

from grbray import storage
from grbray.archive.selection import ROW_SECONDS
from grbray.errors import GrbrayError
from grbray.instrument.time import DAY, Instant

MAX_INDEX_BYTES = 20_000_000
_DATA_FILE = re.compile(r"[^.].*\.(EVT|LOG)(\.fits)?(\.gz)?")
_NAMED_BY_DATES = re.compile(r"ag(\d{10})_(\d{10})_")
_NAMED_BY_START = re.compile(r"ag-(\d{9})[_.]")
_DATE_MARGIN = 120.0  # files begin and end 65-68 s before the dates in their names
_USUAL_LENGTH = {"LOG": DAY, "EVT": 16 * DAY}


@dataclass(frozen=True, slots=True)
class ArchiveFile:
    """A file, and what its name or index says of its span. Only its header gives the true one."""

    location: str
    kind: str  # EVT or LOG
    earliest: float = -math.inf
    likely_end: float = math.inf
    latest: float = math.inf


def list_archive(locations: Sequence[storage.Location]) -> list[ArchiveFile]:
    """Every file in these folders and index files. The one that starts latest comes first."""
    files = {file for location in locations for file in _files_at(storage.absolute(location))}
    starts = {
        kind: [*sorted(file.earliest for file in files if file.kind == kind), math.inf]
        for kind in _USUAL_LENGTH
    }

    def bounded(file: ArchiveFile) -> ArchiveFile:
        # A name that gives only the start may hide a long file, up to the start of the next.
        if math.isfinite(file.latest):
            return file
        following = starts[file.kind][bisect_right(starts[file.kind], file.earliest)]
        return replace(file, latest=max(file.likely_end, following))

    return sorted(map(bounded, files), key=lambda file: (-file.earliest, -file.likely_end, file.location))


def _files_at(location: str) -> list[ArchiveFile]:
    if not storage.exists(location):
        raise GrbrayError(f"there is no archive at {location}: no such folder or index file")
    if not storage.is_folder(location):
        return [_from_name(location)] if _kind(location) else _from_index(location)
    paths = _paths_below(location)
    files = [_from_name(path) for path in paths if _kind(path)]
    files = files or [file for path in paths if path.endswith(".index") for file in _from_index(path)]
    if not files:
        raise GrbrayError(f"{location} holds no file named *.EVT, *.LOG, *.EVT.gz, *.LOG.gz or *.index")
    return files


def _paths_below(folder: str) -> list[str]:
    if storage.is_remote(folder):
        return [storage.join(folder, name) for name in storage.list_files(folder)]
    # Archives are often put together from links to other disks, which `list_files` does not follow.
    paths, visited = [], set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        visited.add(os.path.realpath(parent))
        folders[:] = [name for name in folders if os.path.realpath(f"{parent}/{name}") not in visited]
        paths += [storage.join(parent, name) for name in names]
    return paths


def _kind(path: str) -> str:
    match = _DATA_FILE.fullmatch(PurePosixPath(path).name)
    return match[1] if match else ""


def _from_name(path: str) -> ArchiveFile:
    name, kind = PurePosixPath(path).name, _kind(path)
    if match := _NAMED_BY_START.match(name):
        start = float(match[1])
        return ArchiveFile(path, kind, start, start + _USUAL_LENGTH[kind])
    if match := _NAMED_BY_DATES.match(name):
        with suppress(ValueError):
            dates = (datetime.strptime(text, "%y%m%d%H%M").replace(tzinfo=UTC) for text in match.groups())
            start, stop = (Instant.parse(date).agile for date in dates)
            return ArchiveFile(path, kind, start - _DATE_MARGIN, stop + _DATE_MARGIN, stop + _DATE_MARGIN)
    return ArchiveFile(path, kind)


def _from_index(index: str) -> list[ArchiveFile]:
    with storage.open_file(index) as stream:
        content = stream.read(MAX_INDEX_BYTES + 1)
    if len(content) > MAX_INDEX_BYTES:
        raise GrbrayError(f"{index} is not an index file: it is larger than {MAX_INDEX_BYTES // 10**6} MB")
    files = []
    for number, line in enumerate(content.decode("utf-8-sig", "replace").splitlines(), 1):
        if line.strip() and not line.lstrip().startswith("#"):
            try:
                files.append(_from_index_line(line, index))
            except ValueError:
                raise GrbrayError(
                    f"{index}, line {number}: expected UTF-8 text with a path, start and stop in AGILE "
                    f"seconds, and EVT or LOG, but found {line[:200]!r}"
                ) from None
    if not files:
        raise GrbrayError(f"the index {index} lists no file")
    return files


def _from_index_line(line: str, index: str) -> ArchiveFile:
    *head, start, stop, word = line.strip().rsplit(None, 3)
    (path,) = head
    path = os.path.expandvars(path.strip("\"'"))
    kind = _kind(path) or word.upper()
    if kind not in _USUAL_LENGTH or not -math.inf < float(start) <= float(stop) < math.inf:
        raise ValueError
    # The official tools start relative paths from the working directory; failing that, from the index.
    relative = not (storage.is_remote(path) or path.startswith(("/", "~")))
    if relative and (storage.is_remote(index) or not storage.exists(path)):
        path = storage.join(index.rpartition("/")[0], path.removeprefix("./"))
    end = float(stop) + ROW_SECONDS * (kind == "LOG")
    return ArchiveFile(storage.absolute(path), kind, float(start), end, end)
