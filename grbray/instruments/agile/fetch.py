"""Download from the AGILE data centre the files that cover some times, into the folders EVT and LOG.

The service sends as one tar every file that overlaps a span. It cannot be asked for a file by name,
so the spans are chosen to bring each missing file once.
"""

import gzip
import io
import math
import tarfile
import zlib
from collections.abc import Iterable
from functools import partial
from pathlib import PurePosixPath

from grbray import storage
from grbray.instruments.agile.data_centre import DataCentre, Listed, path_of
from grbray.instruments.download import (
    BLOCK_BYTES,
    Fetcher,
    OnBytes,
    Plan,
    Transfer,
    dates,
    joined,
    require_size,
)
from grbray.sky.intervals import Interval, subtract, within

_TYPICAL_BYTES = {"EVT": 201_000_000, "LOG": 87_000_000}  # listings give no sizes
_SEAM = 5.0  # seconds: files whose times come this close are neighbours


class AgileFetcher(Fetcher):
    URL = "https://tools.ssdc.asi.it/AgileData/rest"
    PAUSE = 3.0  # as the AGILE team's own client does, to avoid a ban

    def __init__(self, url: str | None, archive: storage.Location) -> None:
        super().__init__(url, archive)
        self._centre = DataCentre(self._client)
        self._held = {_stem(path) for path, size in storage.list_files(archive).items() if size}

    def plan(self, needed: list[Interval]) -> Plan:
        if not needed:
            return Plan()
        coverage = self._centre.coverage()
        public = within(needed, *coverage)
        listed, refused = self._centre.files(public)
        useful = [file for file in listed if within(public, *file.possible)]
        plan = Plan({file.name for file in useful})
        plan.failures += [f"the listing of {dates(span)}: {error}" for span, error in refused.items()]
        for outside in (within(needed, -math.inf, coverage[0]), within(needed, coverage[1], math.inf)):
            if outside:
                span = (outside[0][0], outside[-1][1])
                plan.absent.append(f"{dates(span)}: the public data are of {dates(coverage)}")
        for kind in _TYPICAL_BYTES:
            offered = [_widened(file.possible) for file in useful if file.kind == kind]
            plan.absent += [
                f"{dates(span)}: no {kind} file" for span in subtract(public, [*offered, *refused])
            ]
        wanted = self._lacking(useful)
        for span in _spans(wanted, public):
            files = [file for file in wanted if within([span], *file.certain)]
            wanted = [file for file in wanted if file.name not in {one.name for one in files}]
            sent = [file for file in listed if within([span], *file.certain)]
            names, run = frozenset(file.name for file in files), partial(self._complete, files, span, public)
            if files:
                plan.transfers.append(
                    Transfer(
                        path_of("GRIDFiles", span), names, _typical_bytes(sent), _typical_bytes(files), run
                    )
                )
        return plan

    def _lacking(self, files: list[Listed]) -> list[Listed]:
        return [file for file in files if _stem(file.name) not in self._held]

    def _complete(
        self, files: list[Listed], span: Interval, needed: list[Interval], on_bytes: OnBytes
    ) -> None:
        # After a broken transfer, ask only for what did not arrive.
        lacking = self._lacking(files)
        for part in [span] if lacking == files else _spans(lacking, needed):
            if here := [file for file in self._lacking(files) if within([part], *file.certain)]:
                self._unpack(part, {file.name: file.kind for file in here}, on_bytes)

    def _unpack(self, span: Interval, kinds: dict[str, str], on_bytes: OnBytes) -> None:
        with self._client.open(path_of("GRIDFiles", span)) as response:
            response.raw.decode_content = True
            if "json" in response.headers.get("Content-Type", ""):
                raise OSError(f"the server answered {response.raw.read(200)!r}")
            with tarfile.open(fileobj=response.raw, mode="r|*") as tar:
                for member in filter(tarfile.TarInfo.isfile, tar):
                    # Only the listed name is used, never a path or a link from the tar.
                    name, content = PurePosixPath(member.name).name, _read_member(tar, member, on_bytes)
                    if name in kinds:
                        _require_whole(name, content)
                        self._store(kinds.pop(name), name, content)
                        self._held.add(_stem(name))
                    if not kinds:
                        return
        self._centre.forget(min(kinds))
        raise OSError(f"the server listed {min(kinds)} but did not send it")


def _stem(path: str) -> str:
    return PurePosixPath(path).name.removesuffix(".gz")


def _widened(span: Interval) -> Interval:
    return span[0] - _SEAM, span[1] + _SEAM


def _typical_bytes(files: Iterable[Listed]) -> int:
    return sum({file.name: _TYPICAL_BYTES[file.kind] for file in files}.values())


def _spans(wanted: list[Listed], needed: list[Interval]) -> list[Interval]:
    """One for each EVT file with the LOG files of its time, and one for each run of other LOG files."""
    logs, spans = sorted(file.certain for file in wanted if file.kind == "LOG"), []
    for name in sorted({file.name for file in wanted if file.kind == "EVT"}):
        # Two listings may each know a part of one file.
        parts = [file.certain for file in wanted if file.name == name]
        period = (min(parts)[0], max(stop for _, stop in parts))
        own = [log for log in logs if within([log], *period)]
        logs = [log for log in logs if log not in own]
        if own:
            spans.append((own[0][0], max(stop for _, stop in own)))
        if not any(within(own, *part) for part in parts):
            # Every request brings a LOG file too, so the shortest serves best.
            start = (within(needed, *parts[0]) or parts)[0][0]
            spans.append((start, start + 1))
    runs = [(start, stop - _SEAM) for start, stop in joined((start, stop + _SEAM) for start, stop in logs)]
    return joined([*spans, *runs])


def _read_member(tar: tarfile.TarFile, member: tarfile.TarInfo, on_bytes: OnBytes) -> bytes:
    require_size(repr(member.name), member.size)
    stream, content = tar.extractfile(member), io.BytesIO()
    while stream and (block := stream.read(BLOCK_BYTES)):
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
