"""What the instruments' downloads share: a patient client of one server, and the plan of a download."""

import hashlib
import re
import tarfile
import time
import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TypeVar

import requests
import tenacity
import urllib3

from grbray import storage
from grbray.errors import GrbrayError
from grbray.sky.intervals import Interval
from grbray.sky.time import Instant

_Result = TypeVar("_Result")
OnBytes = Callable[[int], object]

ATTEMPTS = 5
FIRST_PAUSE = 2.0  # seconds, doubled at each retry
LONGEST_PAUSE = 900.0  # that a server may ask for
MAX_FAILURES_IN_A_ROW = 12
MAX_FILE_BYTES = 2**30
MAX_PAGE_BYTES = 2**24
BLOCK_BYTES = 2**16

_TIMEOUTS = (30, 600)  # seconds to connect, and of silence while a server packs its files
_PASSING_FAULTS = (OSError, EOFError, urllib3.exceptions.HTTPError, tarfile.TarError, zlib.error)


class Refused(GrbrayError):
    """The server would not give one thing. It may give others."""


class Client:
    """Sends one request at a time, `pause` seconds apart or as far apart as the server asks."""

    def __init__(self, url: str, pause: float) -> None:
        if not re.match(r"https?://\w", url):
            raise GrbrayError(f"the server's address must begin with http:// or https://, unlike '{url}'")
        self.url, self._pause = url.rstrip("/"), pause
        self.given_up = ""  # why nothing more is asked of the server
        self._ready_at, self._failures = 0.0, 0

    def cache(self, *names: str) -> Path:
        """Where to keep this server's answers for a rerun."""
        server = hashlib.sha256(self.url.encode()).hexdigest()[:16]
        return storage.cache_folder("downloads").joinpath(server, *names)

    def open(
        self, path: str, method: str = "GET", headers: dict[str, str] | None = None
    ) -> requests.Response:
        """One attempt, for use within `retrying`."""
        time.sleep(max(self._ready_at - time.monotonic(), 0))
        try:
            response = requests.request(
                method, f"{self.url}/{path}", headers=headers, stream=True, timeout=_TIMEOUTS
            )
        finally:
            self._wait(self._pause)
        if response.ok:
            return response
        response.close()
        status = f"HTTP {response.status_code}"
        with suppress(urllib3.exceptions.InvalidHeader):
            policy = urllib3.Retry(retry_after_max=10**9)
            asked = policy.parse_retry_after(response.headers.get("Retry-After", "0"))
            self._wait(asked)
            if asked > LONGEST_PAUSE:
                self.given_up = f"{self.url} asks for a pause of {asked:.0f} s"
                raise Refused(self.given_up)
        if response.status_code < 500 and response.status_code not in (408, 429):
            raise Refused(f"cannot get {self.url}/{path}: {status}")
        raise requests.HTTPError(status, response=response)

    def read(self, path: str, parse: Callable[[bytes], _Result]) -> _Result:
        """A page. `parse` raises OSError for one that is worth asking for again."""

        def attempt() -> _Result:
            with self.open(path) as response:
                content = response.raw.read(MAX_PAGE_BYTES + 1, decode_content=True)
            if len(content) > MAX_PAGE_BYTES:
                raise Refused(f"{self.url}/{path} is larger than the limit of {MAX_PAGE_BYTES >> 20} MiB")
            return parse(content)

        return self.retrying(attempt, path)

    def retrying(self, action: Callable[[], _Result], path: str) -> _Result:
        if self.given_up:
            raise Refused(self.given_up)
        try:
            result = self._attempt(action, path)
        except Refused:
            self._failures += 1
            if self._failures >= MAX_FAILURES_IN_A_ROW:
                self.given_up = f"{self.url} refused {self._failures} requests in a row"
            raise
        self._failures = 0
        return result

    def _attempt(self, action: Callable[[], _Result], path: str) -> _Result:
        attempts = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(_PASSING_FAULTS),
            stop=tenacity.stop_after_attempt(ATTEMPTS),
            wait=tenacity.wait_exponential(FIRST_PAUSE),
            sleep=self._wait,
            reraise=True,
        )
        try:
            return attempts(action)
        except _PASSING_FAULTS as error:
            # A server that drops one request is still there; one that takes no connection is not.
            unreachable = bool(error.args) and isinstance(error.args[0], urllib3.exceptions.MaxRetryError)
            throttled = getattr(getattr(error, "response", None), "status_code", None) == 429
            cause = "no connection to the server" if unreachable else error
            message = f"cannot get {self.url}/{path} in {ATTEMPTS} attempts: {cause}"
            if unreachable or throttled:
                self.given_up = message
            raise Refused(message) from error

    def _wait(self, seconds: float) -> None:
        self._ready_at = max(self._ready_at, time.monotonic() + seconds)


@dataclass(frozen=True)
class Transfer:
    path: str  # on the server
    names: frozenset[str]  # of the files that it adds to the archive
    size: int  # bytes sent
    kept: int  # bytes of them that are stored
    run: Callable[[OnBytes], None]  # one attempt


@dataclass
class Plan:
    listed: set[str] = field(default_factory=set)  # every file on the server that is needed, held or not
    transfers: list[Transfer] = field(default_factory=list)
    absent: list[str] = field(default_factory=list)  # what is needed, but the server does not have
    failures: list[str] = field(default_factory=list)  # what a rerun may still get


class Fetcher(ABC):
    """Brings the files that cover some times from the server at `url` into `archive`."""

    URL: str
    PAUSE: float  # seconds between requests

    def __init__(self, url: str | None, archive: storage.Location) -> None:
        self._client = Client(url or self.URL, self.PAUSE)
        if storage.exists(archive) and not storage.is_folder(archive):
            raise GrbrayError(f"the archive {archive} is not a folder")
        self._archive = archive
        self.added: set[str] = set()

    @abstractmethod
    def plan(self, needed: list[Interval]) -> Plan:
        """For disjoint intervals, in order. It changes nothing in the archive."""

    def download(self, plan: Plan, on_bytes: OnBytes) -> None:
        """Each file appears whole or not at all. A transfer that fails does not stop the others."""
        for transfer in plan.transfers:
            try:
                self._client.retrying(partial(transfer.run, on_bytes), transfer.path)
            except Refused as error:
                plan.failures.append(f"{', '.join(sorted(transfer.names - self.added))}: {error}")

    def _store(self, folder: str, name: str, content: bytes) -> None:
        storage.write_bytes(storage.join(self._archive, folder, name), content)
        self.added.add(name)


def require_size(name: str, size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise Refused(f"{name} is larger than the limit of {MAX_FILE_BYTES >> 20} MiB")


def joined(intervals: Iterable[Interval]) -> list[Interval]:
    runs: list[Interval] = []
    for start, stop in sorted(intervals):
        if runs and start <= runs[-1][1]:
            runs[-1] = (runs[-1][0], max(runs[-1][1], stop))
        else:
            runs.append((start, stop))
    return runs


def dates(span: Interval, between: str = " to ") -> str:
    return between.join(Instant(end).utc[:19] for end in span)
