"""Download from the AGILE data centre (SSDC) the files that cover some intervals of time.

The service lists, or sends as one tar, every file that overlaps a span. It cannot be asked for a
file by name, so the spans are chosen to bring each missing file once.
"""

import gzip
import io
import math
import re
import tarfile
import time
import zlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import PurePosixPath
from typing import TypeVar

import numpy as np
import requests
import urllib3

from grbray import storage
from grbray.errors import GrbrayError
from grbray.sky.intervals import Interval
from grbray.sky.time import DAY, Instant

_Result = TypeVar("_Result")

ATTEMPTS = 5
FIRST_PAUSE = 2.0  # seconds, doubled at each retry
MAX_FILE_BYTES = 2**30
LAUNCH = Instant.from_utc("2007-04-23").agile

_TIMEOUTS = (30, 600)  # seconds to connect, and of silence while the server packs the tar
_TYPICAL_BYTES = {"EVT": 201_000_000, "LOG": 87_000_000}  # listings give no sizes
_FILE_NAME = re.compile(r"\w[\w.+-]*\.(EVT|LOG)(?:\.gz)?")
_TRANSFER_ERRORS = (OSError, EOFError, urllib3.exceptions.HTTPError, tarfile.TarError, zlib.error)


@dataclass(frozen=True)
class Request:
    span: Interval
    wanted: frozenset[str]  # needed, and not yet in the archive
    sent: frozenset[str]  # all that the server will send


def _kind(name: str) -> str:
    return name.removesuffix(".gz")[-3:]


def typical_bytes(names: Iterable[str]) -> int:
    return sum(_TYPICAL_BYTES[_kind(name)] for name in names)


def _joined(intervals: Iterable[Interval]) -> list[Interval]:
    joined: list[Interval] = []
    for start, stop in sorted(intervals):
        if joined and start <= joined[-1][1]:
            joined[-1] = (joined[-1][0], max(joined[-1][1], stop))
        else:
            joined.append((start, stop))
    return joined


class Fetcher:
    """Brings files from the service at `url` into the folders EVT and LOG of `archive`."""

    def __init__(self, url: str, archive: storage.Location) -> None:
        if not re.match(r"https?://\w", url):
            raise GrbrayError(f"the server's address must begin with http:// or https://, unlike '{url}'")
        if storage.exists(archive) and not storage.is_folder(archive):
            raise GrbrayError(f"the archive {archive} is not a folder")
        self._url, self._archive = url.rstrip("/"), archive
        self._listings: dict[Interval, frozenset[str]] = {}
        self._held = {
            PurePosixPath(path).name.removesuffix(".gz")
            for path, size in storage.list_files(archive).items()
            if size
        }
        self.listed: set[str] = set()  # every file that the planned intervals need, held or not

    def plan(self, intervals: Iterable[Interval]) -> list[Request]:
        planned: list[tuple[Interval, frozenset[str]]] = []
        for span in _joined(interval for interval in intervals if interval[1] > LAUNCH):
            self.listed |= self._listing(span)
            wanted = self._missing(self._listing(span))
            # Two requests within one EVT period would each bring that file.
            if planned and wanted & planned[-1][1]:
                (start, _), earlier = planned.pop()
                span, wanted = (start, span[1]), wanted | earlier
            if wanted:
                planned.append((span, wanted))
        return [request for span, wanted in planned for request in self._around_held(span, wanted)]

    def download(self, plan: list[Request], on_bytes: Callable[[int], object] = lambda count: None) -> None:
        """Each file appears whole or not at all. A request that fails does not stop the others."""
        failures = []
        for request in plan:
            try:
                _retrying(
                    partial(self._complete, request, on_bytes), self._address("GRIDFiles", request.span)
                )
            except storage.StorageError:
                raise
            except GrbrayError as error:
                failures.append(error)
        if failures:
            missing = self._missing(name for request in plan for name in request.wanted)
            raise GrbrayError(f"{failures[0]}; files still missing: {len(missing)}; run again to resume")

    def _missing(self, names: Iterable[str]) -> frozenset[str]:
        return frozenset(name for name in names if name.removesuffix(".gz") not in self._held)

    def _address(self, service: str, span: Interval) -> str:
        start, stop = Instant(math.floor(span[0])), Instant(math.ceil(span[1]))
        return f"{self._url}/{service}/{start.utc[:19]}/{stop.utc[:19]}"

    def _listing(self, span: Interval) -> frozenset[str]:
        if span not in self._listings:
            address = self._address("GRIDList", span)
            self._listings[span] = _retrying(partial(_list_files, address), address)
        return self._listings[span]

    def _around_held(self, span: Interval, wanted: frozenset[str]) -> list[Request]:
        """Requests for `wanted`, trimmed so that LOG files in the archive are not sent again."""
        sent = self._listing(span)
        if all(_kind(name) == "EVT" for name in sent - self._missing(sent)):
            return [Request(span, wanted, sent)]
        # Every LOG file lasts a day, so one of these moments falls in each.
        moments = np.linspace(span[0], span[1] - 1, math.ceil(2 * (span[1] - span[0]) / DAY) + 1).tolist()
        wanted_at = [self._listing((moment, moment + 1)) & wanted for moment in moments]
        runs: list[Interval] = []
        found: frozenset[str] = frozenset()
        in_run = False
        for moment, here in zip(moments, wanted_at, strict=True):
            if here - found:
                # A run goes on while it brings wanted files, and an EVT file must come only once.
                runs.append((runs.pop()[0] if in_run else moment, moment + 1))
                found |= here
            in_run = bool(here)
        trimmed = [Request(run, self._listing(run) & wanted, self._listing(run)) for run in runs]
        return trimmed if found == wanted else [Request(span, wanted, sent)]

    def _complete(self, request: Request, on_bytes: Callable[[int], object]) -> None:
        missing = self._missing(request.wanted)
        # After a broken transfer, ask only for what did not arrive.
        for part in [request] if missing == request.wanted else self._around_held(request.span, missing):
            self._unpack(part, on_bytes)

    def _unpack(self, request: Request, on_bytes: Callable[[int], object]) -> None:
        with _get(self._address("GRIDFiles", request.span), stream=True) as response:
            response.raw.decode_content = True
            if "json" in response.headers.get("Content-Type", ""):
                raise OSError(f"the server answered {response.text[:200]}")
            with tarfile.open(fileobj=response.raw, mode="r|*") as tar:
                for member in tar:
                    # Only the listed name is used, never a path or a link from the tar.
                    name = PurePosixPath(member.name).name
                    if not member.isfile() or name not in request.sent:
                        continue
                    content = _read_member(tar, member, on_bytes)
                    if name in self._missing(request.wanted):
                        _require_whole(name, content)
                        storage.write_bytes(storage.join(self._archive, _kind(name), name), content)
                        self._held.add(name.removesuffix(".gz"))
                    if not self._missing(request.wanted):
                        return
        raise OSError(f"the server listed {min(self._missing(request.wanted))} but did not send it")


def _get(address: str, stream: bool = False) -> requests.Response:
    response = requests.get(address, stream=stream, timeout=_TIMEOUTS)
    if response.ok:
        return response
    response.close()
    status = f"HTTP {response.status_code} {response.reason}"
    if response.status_code < 500 and response.status_code not in (408, 429):
        raise GrbrayError(f"cannot get {address}: {status}")
    raise OSError(status)


def _list_files(address: str) -> frozenset[str]:
    try:
        listing = _get(address).json()
        status = listing["Response"]
        if status["statusCode"] != "OK":
            raise OSError(f"the server answered {status['statusCode']}: {status.get('message')}")
        names = [entry["filename"] for entry in listing.get("AgileFiles") or []]
        return frozenset(filter(_FILE_NAME.fullmatch, names))
    except (KeyError, TypeError, requests.JSONDecodeError) as error:
        raise OSError("the answer is not a listing of AGILE files") from error


def _read_member(tar: tarfile.TarFile, member: tarfile.TarInfo, on_bytes: Callable[[int], object]) -> bytes:
    if member.size > MAX_FILE_BYTES:
        raise GrbrayError(f"{member.name} is larger than the limit of {MAX_FILE_BYTES >> 20} MiB")
    stream, content = tar.extractfile(member), io.BytesIO()
    while stream and (block := stream.read(2**20)):
        on_bytes(content.write(block))
    return content.getvalue()


def _require_whole(name: str, content: bytes) -> None:
    if not content:
        raise OSError(f"{name} arrived empty")
    if name.endswith(".gz"):
        try:
            gzip.GzipFile(fileobj=io.BytesIO(content)).seek(0, io.SEEK_END)  # checks length and CRC
        except (OSError, EOFError, zlib.error) as error:
            raise OSError(f"{name} arrived damaged ({error})") from error


def _retrying(action: Callable[[], _Result], address: str) -> _Result:
    for attempt in range(ATTEMPTS):
        time.sleep(FIRST_PAUSE * 2 ** (attempt - 1) if attempt else 0)
        try:
            return action()
        except requests.ConnectionError:
            cause = "no connection to the server"
        except _TRANSFER_ERRORS as error:
            cause = str(error)
    raise GrbrayError(f"cannot get {address} in {ATTEMPTS} attempts: {cause}")
