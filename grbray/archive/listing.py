"""The files of an archive, and the instrument whose they are."""

import math
import os
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import replace

from grbray import storage
from grbray.errors import GrbrayError
from grbray.instruments.protocol import ArchiveFile, Instrument
from grbray.instruments.registry import INSTRUMENTS


def list_archive(locations: Sequence[storage.Location]) -> tuple[Instrument, list[ArchiveFile]]:
    """Every file in these folders and index files. The one that starts latest comes first."""
    found: dict[Instrument, set[ArchiveFile]] = {}
    for location in locations:
        for instrument, listed in _files_at(storage.absolute(location)).items():
            found.setdefault(instrument, set()).update(listed)
    if len(found) != 1:
        names = " and ".join(instrument.name for instrument in found) or "no instrument"
        raise GrbrayError(f"an archive holds the files of one instrument, but this one has those of {names}")
    ((instrument, files),) = found.items()
    starts = {
        kind: [*sorted(file.earliest for file in files if file.kind == kind), math.inf]
        for kind in instrument.kinds
    }

    def bounded(file: ArchiveFile) -> ArchiveFile:
        # A name that gives only the start may hide a long file, up to the start of the next.
        if math.isfinite(file.latest):
            return file
        following = starts[file.kind][bisect_right(starts[file.kind], file.earliest)]
        return replace(file, latest=max(file.likely_end, following))

    ordered = sorted(map(bounded, files), key=lambda file: (-file.earliest, -file.likely_end, file.location))
    return instrument, ordered


def _files_at(location: str) -> dict[Instrument, list[ArchiveFile]]:
    if not storage.exists(location):
        raise GrbrayError(f"there is no archive at {location}: no such folder or index file")
    is_folder, instruments = storage.is_folder(location), INSTRUMENTS.values()
    paths = _paths_below(location) if is_folder else [location]
    found = {}
    for instrument in instruments:
        if files := instrument.recognise(paths):
            found[instrument] = files
            # Files that one instrument knows by their names need not be opened by the next.
            paths = sorted(set(paths) - {file.location for file in files})
    if not found and not is_folder:
        found = {
            instrument: files for instrument in instruments if (files := instrument.from_index(location))
        }
    if not found:
        hints = ", and no ".join(instrument.file_hint for instrument in instruments)
        raise GrbrayError(f"{location} holds no {hints}")
    return found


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
