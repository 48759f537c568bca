"""AGILE's files and the times that each may cover, found without opening any of them."""

import math
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import PurePosixPath

from grbray import storage
from grbray.errors import GrbrayError
from grbray.instruments.agile.selection import ROW_SECONDS
from grbray.instruments.protocol import ArchiveFile
from grbray.sky.time import DAY, Instant

MAX_INDEX_BYTES = 20_000_000
_DATA_FILE = re.compile(r"[^.].*\.(EVT|LOG)(\.fits)?(\.gz)?")
_NAMED_BY_DATES = re.compile(r"ag(\d{10})_(\d{10})_")
_NAMED_BY_START = re.compile(r"ag-(\d{9})[_.]")
DATE_MARGIN = 120.0  # files begin and end 65-68 s before the dates in their names
_USUAL_LENGTH = {"LOG": DAY, "EVT": 16 * DAY}


def recognise(paths: Sequence[str]) -> list[ArchiveFile]:
    """The data files among `paths` or, with none, those that the index files among them list."""
    files = [from_name(path) for path in paths if _kind(path)]
    return files or [file for path in paths if path.endswith(".index") for file in from_index(path)]


def _kind(path: str) -> str:
    match = _DATA_FILE.fullmatch(PurePosixPath(path).name)
    return match[1] if match else ""


def from_name(path: str) -> ArchiveFile:
    name, kind = PurePosixPath(path).name, _kind(path)
    if match := _NAMED_BY_START.match(name):
        start = float(match[1])
        return ArchiveFile(path, kind, start, start + _USUAL_LENGTH[kind])
    if match := _NAMED_BY_DATES.match(name):
        with suppress(ValueError):
            dates = (datetime.strptime(text, "%y%m%d%H%M").replace(tzinfo=UTC) for text in match.groups())
            start, stop = (Instant.parse(date).agile for date in dates)
            return ArchiveFile(path, kind, start - DATE_MARGIN, stop + DATE_MARGIN, stop + DATE_MARGIN)
    return ArchiveFile(path, kind)


def from_index(index: str) -> list[ArchiveFile]:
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
