"""Download Fermi-LAT's weekly files from HEASARC, into the folders photon and spacecraft."""

import hashlib
import io
import re
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath

from astropy.io.fits import VerifyError

from grbray import storage
from grbray.instruments.download import (
    BLOCK_BYTES,
    Fetcher,
    OnBytes,
    Plan,
    Refused,
    Transfer,
    dates,
    require_size,
)
from grbray.instruments.fits_stream import FitsStream
from grbray.sky.intervals import Interval
from grbray.sky.time import DAY, Instant

FOLDERS = ("photon", "spacecraft")
_WEEK, _WEEK_ZERO = 7 * DAY, Instant.from_mjd(54615).agile
_LATE = 7200.0  # seconds by which a file may begin and end after its week does
_UNPACKED = {"Accept-Encoding": "identity"}  # or sizes and ranges would not be the file's


@dataclass(frozen=True)
class _Remote:
    folder: str
    name: str
    size: int
    revision: str  # its ETag or time of change, if the server gives one

    @property
    def path(self) -> str:
        return f"{self.folder}/{self.name}"


def weeks_of(needed: list[Interval]) -> list[int]:
    ends = [((start - _LATE - _WEEK_ZERO) // _WEEK, (stop - _WEEK_ZERO) // _WEEK) for start, stop in needed]
    return sorted({week for first, last in ends for week in range(int(first), int(last) + 1)})


class LatFetcher(Fetcher):
    URL = "https://heasarc.gsfc.nasa.gov/FTP/fermi/data/lat/weekly"
    PAUSE = 0.2

    def plan(self, needed: list[Interval]) -> Plan:
        plan, weeks = Plan(), weeks_of(needed)
        held = storage.list_files(self._archive)
        for folder in FOLDERS if weeks else ():
            try:
                names = self._client.read(f"{folder}/", partial(_latest_by_week, folder))
            except Refused as error:
                plan.failures.append(f"the listing of {folder} files: {error}")
                continue
            for week in weeks:
                if week in names:
                    self._add(plan, folder, names[week], held)
                else:
                    span = (_WEEK_ZERO + week * _WEEK, _WEEK_ZERO + (week + 1) * _WEEK)
                    plan.absent.append(f"{dates(span)}: no {folder} file for week {week}")
        return plan

    def _add(self, plan: Plan, folder: str, name: str, held: dict[str, int]) -> None:
        plan.listed.add(name)
        try:
            remote = self._client.retrying(partial(self._describe, folder, name), f"{folder}/{name}")
        except Refused as error:
            plan.failures.append(f"{name}: {error}")
            return
        copies = [path for path in held if PurePosixPath(path).name.removesuffix(".gz") == name]
        # The current week's files grow as data arrive.
        if not any(self._unpacked_size(path, held[path]) >= remote.size for path in copies):
            run = partial(self._bring, remote, io.BytesIO())
            plan.transfers.append(Transfer(remote.path, frozenset([name]), remote.size, remote.size, run))

    def _unpacked_size(self, path: str, size: int) -> int:
        if not path.endswith(".gz") or size < 4:
            return size
        with storage.open_file(storage.join(self._archive, path)) as stream:
            stream.seek(size - 4)  # where gzip records it
            return int.from_bytes(stream.read(4), "little")

    def _describe(self, folder: str, name: str) -> _Remote:
        with self._client.open(f"{folder}/{name}", "HEAD", _UNPACKED) as response:
            size, headers = response.headers.get("Content-Length", ""), response.headers
        if not size.isdecimal():
            raise OSError("the server does not give its size")
        require_size(name, int(size))
        return _Remote(folder, name, int(size), headers.get("ETag") or headers.get("Last-Modified", ""))

    def _bring(self, remote: _Remote, content: io.BytesIO, on_bytes: OnBytes) -> None:
        """`content` outlives an attempt, and the cache keeps it beyond a run."""
        part = self._part(remote)
        with suppress(OSError):
            if not content.tell():
                on_bytes(content.write(part.read_bytes()[: remote.size - 1]))
        try:
            self._continue(remote, content, on_bytes)
        except BaseException:
            with suppress(storage.StorageError):
                storage.write_bytes(part, content.getvalue())
            raise
        whole = content.getvalue()
        _empty(content)
        with suppress(OSError):
            for stale in part.parent.glob(f"{remote.name}.*"):
                stale.unlink()
        _require_whole(remote.name, whole)
        self._store(remote.folder, remote.name, whole)

    def _part(self, remote: _Remote) -> Path:
        return self._client.cache(
            "parts", f"{remote.name}.{hashlib.sha256(repr(remote).encode()).hexdigest()[:16]}"
        )

    def _continue(self, remote: _Remote, content: io.BytesIO, on_bytes: OnBytes) -> None:
        have, headers = content.tell(), dict(_UNPACKED)
        if 0 < have < remote.size:
            headers["Range"] = f"bytes={have}-"
            if remote.revision:
                headers["If-Range"] = remote.revision
        with self._client.open(remote.path, headers=headers) as response:
            resumed = response.headers.get("Content-Range") == f"bytes {have}-{remote.size - 1}/{remote.size}"
            if not resumed:
                on_bytes(-have)
                _empty(content)
            if response.status_code == 206 and not resumed:
                raise OSError(f"{remote.name} changed on the server")
            for block in response.iter_content(BLOCK_BYTES):
                on_bytes(content.write(block))
                require_size(remote.name, content.tell())
            if content.tell() < remote.size and "Content-Length" not in response.headers:
                raise OSError(f"{remote.name} arrived cut short")


def _empty(content: io.BytesIO) -> None:
    content.truncate(content.seek(0))


def _latest_by_week(folder: str, page: bytes) -> dict[int, str]:
    """From a folder's index page, the name of each week's latest processing and version."""
    found = re.findall(
        rf"(lat_{folder}_weekly_w(\d{{3,4}})_p\d{{3}}_v\d{{3}}\.fits)(?![\w.])", page.decode("latin-1")
    )
    if not found:
        raise OSError(f"the answer lists no weekly {folder} file")
    return {int(week): name for name, week in sorted(found)}


def _require_whole(name: str, content: bytes) -> None:
    buffer = io.BytesIO(content)
    stream, parts = FitsStream(buffer), 0
    with suppress(EOFError, ValueError, KeyError, TypeError, VerifyError):
        while header := stream.header():
            stream.skip(header)
            parts += 1
        if parts > 1 and buffer.tell() == len(content):
            return
    raise OSError(f"{name} arrived damaged: it is not a whole FITS file")
