"""LAT's files among others, told by their headers, since users rename them."""

import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

import numpy as np

from grbray import storage
from grbray.instruments.fits_stream import DamagedFile, open_fits
from grbray.instruments.lat.cuts import Cuts
from grbray.instruments.lat.headers import PHOTONS, read_headers
from grbray.instruments.protocol import ArchiveFile
from grbray.sky.time import fermi_met_to_agile

_READERS = 16  # an object store takes longer to answer than to send a header


@dataclass(frozen=True)
class _Found:
    file: ArchiveFile
    n_rows: int
    cuts: Cuts | DamagedFile  # or why it cannot be used

    def overlaps(self, other: "_Found") -> bool:
        return self.file.earliest < other.file.latest and other.file.earliest < self.file.latest

    def holds(self, other: "_Found") -> bool:
        """Whether `other` could have been cut from this file."""
        return (
            self.file.earliest <= other.file.earliest
            and self.file.latest >= other.file.latest
            and self.n_rows > other.n_rows
            and isinstance(self.cuts, Cuts)
            and isinstance(other.cuts, Cuts)
            and self.cuts != other.cuts
            and self.cuts.holds(other.cuts)
        )


def recognise(paths: Sequence[str]) -> list[ArchiveFile]:
    """A file that cannot be used is listed, to fail when its times are needed, unless another has them."""
    shown = [path for path in paths if not PurePosixPath(path).name.startswith(".")]
    with ThreadPoolExecutor(_READERS) as pool:
        found = [one for one in pool.map(_inspect, shown) if one]
    photons = [one for one in found if one.file.kind == PHOTONS]
    usable = [one for one in photons if isinstance(one.cuts, Cuts)]
    if photons and not usable and isinstance(failure := photons[0].cuts, DamagedFile):
        raise failure

    def is_needed(one: _Found) -> bool:
        if one.file.kind != PHOTONS:
            return True
        if isinstance(one.cuts, DamagedFile):
            return not any(one.overlaps(other) for other in usable)
        # The output of gtselect often lies beside its input, and would narrow the cuts for nothing.
        return not any(other.holds(one) for other in usable)

    return [one.file for one in found if is_needed(one)]


def _inspect(path: str) -> _Found | None:
    try:
        with open_fits(path, read_ahead=2**16) as stream:
            headers = read_headers(stream)
    except DamagedFile:
        return None
    except storage.StorageError:
        if storage.is_remote(path):
            raise
        return None  # a dead link, or someone else's file
    if headers is None:
        return None
    start, stop = -math.inf, math.inf
    cuts: Cuts | DamagedFile
    try:
        start, stop = headers.span
        cuts = headers.usable_cuts()
        # The span takes over the cut in time, which gtselect would not repeat.
        start, stop = np.clip(fermi_met_to_agile(cuts.times), start, stop).tolist()
        cuts = replace(cuts, times=Cuts.times)
    except (TypeError, ValueError) as error:
        cuts = DamagedFile(path, str(error))
    file = ArchiveFile(path, headers.kind, start, stop, stop, cuts.cone if isinstance(cuts, Cuts) else None)
    return _Found(file, headers.table.get("NAXIS2", 0), cuts)
