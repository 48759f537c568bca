"""Folders of triggers, which may also hold what grbray writes."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from grbray import storage
from grbray.errors import GrbrayError
from grbray.triggers.entries import is_own_output


def _members(folder: storage.Location) -> list[str]:
    if storage.is_remote(folder):
        names = [name for name in storage.list_files(folder) if "/" not in name]
    else:
        with storage.naming_failures("list", folder):
            names = sorted(
                path.name for path in Path(storage.absolute(folder)).iterdir() if not path.is_dir()
            )
    # Office marks an open workbook with a file whose name starts with ~$.
    return [storage.join(folder, name) for name in names if not name.startswith((".", "~$"))]


def inputs_in(folder: storage.Location, outputs: Sequence[storage.Location]) -> list[str]:
    """The files directly in a folder, except hidden ones and the caller's own outputs."""
    written = {storage.real_path(output) for output in outputs}
    if storage.real_path(folder) in written:
        raise GrbrayError(
            f"{folder} holds the triggers, so a rerun would read its results: write them elsewhere"
        )
    if not (paths := [path for path in _members(folder) if storage.real_path(path) not in written]):
        raise GrbrayError(f"{folder}: the folder holds no files of triggers")
    return paths


def require_spared(sources: Sequence[storage.Location], outputs: Iterable[storage.Location]) -> None:
    """Refuse an output that would replace a user's file in a folder of triggers."""
    members = {
        storage.real_path(path)
        for source in sources
        if storage.is_folder(source)
        for path in _members(source)
    }
    for output in outputs:
        if storage.real_path(output) in members and storage.exists(output):
            with suppress(GrbrayError):
                if is_own_output(output):
                    continue
            raise GrbrayError(
                f"{output} is in a folder of triggers, and would be overwritten: choose another name"
            )
