"""What the AGILE data centre (SSDC) holds: the dates that are public, and its listings of files."""

import json
import math
import re
import time
from contextlib import suppress
from dataclasses import dataclass

from grbray import storage
from grbray.errors import GrbrayError
from grbray.instruments.agile.listing import DATE_MARGIN, from_name
from grbray.instruments.download import Client, Refused, dates
from grbray.sky.intervals import Interval, subtract
from grbray.sky.time import DAY, Instant

KNOWN_COVERAGE = (Instant.from_utc("2007-12-01").agile, Instant.from_utc("2024-01-16").agile)
LISTING_DAYS = 92  # the longest span of a listing that serves several triggers
KEPT_SECONDS, EMPTY_KEPT_SECONDS = 30 * DAY, 3600  # a service in trouble may also answer with no files
_FILE_NAME = re.compile(r"\w[\w.+-]*\.(EVT|LOG)(?:\.gz)?")


@dataclass(frozen=True)
class Listed:
    """A file, and what its name says of its times within the span that was listed."""

    name: str
    kind: str
    possible: Interval  # it holds no other times
    certain: Interval  # asking for these times brings it, and not its neighbours

    @classmethod
    def within(cls, name: str, span: Interval) -> "Listed":
        file = from_name(name)
        margin = 1.0 if file.kind == "LOG" else 2 * DATE_MARGIN
        possible = max(file.earliest, span[0]), min(file.likely_end, span[1])
        certain = max(file.earliest + margin, span[0]), min(file.likely_end - margin, span[1])
        return cls(name, file.kind, possible, certain if certain[0] < certain[1] else possible)


def path_of(service: str, span: Interval) -> str:
    return f"{service}/{dates((math.floor(span[0]), math.ceil(span[1])), '/')}"


class DataCentre:
    def __init__(self, client: Client) -> None:
        self._client, self._kept = client, client.cache("listings")

    def coverage(self) -> Interval:
        """The public dates as the service states them or, if it does not, those of the whole mission."""
        with suppress(GrbrayError, KeyError, TypeError, ValueError, AttributeError):
            answer = json.loads(self._client.read("publicdatacoverage", bytes))
            start, stop = (Instant.parse(answer[f"DataCoverage{end}"]).agile for end in ("From", "To"))
            return math.ceil(start), math.floor(stop)
        return KNOWN_COVERAGE

    def files(self, needed: list[Interval]) -> tuple[list[Listed], dict[Interval, Refused]]:
        """The files of these times and of some between them, and the times whose listing was refused."""
        listings = self._kept_listings()
        groups: list[list[Interval]] = []
        for interval in subtract(needed, listings):
            if not groups or interval[1] - groups[-1][0][0] > LISTING_DAYS * DAY:
                groups.append([])
            groups[-1].append(interval)
        refused: dict[Interval, Refused] = {}
        while groups:
            group = groups.pop(0)
            span = (math.floor(group[0][0]), math.ceil(group[-1][1]))
            try:
                listings[span] = self._client.read(path_of("GRIDList", span), _file_names)
                self._keep(span, listings[span])
            except Refused as error:
                if len(group) == 1 or self._client.given_up:
                    refused |= dict.fromkeys(group, error)
                else:
                    # Perhaps only one of its dates is at fault.
                    groups[:0] = group[: len(group) // 2], group[len(group) // 2 :]
        return [Listed.within(name, span) for span, names in listings.items() for name in names], refused

    def forget(self, name: str) -> None:
        """Drop the kept listings that name a file which the service did not send."""
        for (start, stop), names in self._kept_listings().items():
            if name in names:
                with suppress(OSError):
                    (self._kept / f"{start}_{stop}.txt").unlink()

    def _keep(self, span: Interval, names: frozenset[str]) -> None:
        with suppress(storage.StorageError):
            storage.write_bytes(self._kept / f"{span[0]}_{span[1]}.txt", "\n".join(names).encode())

    def _kept_listings(self) -> dict[Interval, frozenset[str]]:
        listings: dict[Interval, frozenset[str]] = {}
        for path in self._kept.glob("*_*.txt"):
            with suppress(OSError, ValueError):
                start, stop = map(int, path.stem.split("_"))
                names, age = path.read_text().split(), time.time() - path.stat().st_mtime
                fresh = age < (KEPT_SECONDS if names else EMPTY_KEPT_SECONDS)
                if fresh and all(map(_FILE_NAME.fullmatch, names)):
                    listings[start, stop] = frozenset(names)
        return listings


def _file_names(content: bytes) -> frozenset[str]:
    try:
        listing = json.loads(content)
        status = listing["Response"]
        if status["statusCode"] != "OK":
            raise OSError(f"the server answered {status['statusCode']}: {status.get('message')!r:.200}")
        names = [entry["filename"] for entry in listing.get("AgileFiles") or []]
        return frozenset(filter(_FILE_NAME.fullmatch, names))
    except (KeyError, TypeError, ValueError, RecursionError) as error:
        raise OSError("the answer is not a listing of AGILE files") from error
