"""A bounded folder of memory-mapped columns, shared by the processes of one machine."""

import hashlib
import io
import mmap
import os
import time
import zlib
from collections import OrderedDict
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import lru_cache
from pathlib import Path

import numpy as np
from filelock import FileLock

from grbray import __version__, storage
from grbray.errors import GrbrayError
from grbray.instruments.columns import Columns

DEFAULT_GB = 10.0
_FORMAT = 4  # raise it whenever the stored columns or the cuts change
_CHECKSUM_BYTES = 4
# Entries that the disk would not take: enough for the files of one trigger.
_IN_MEMORY_ENTRIES = 8
_in_memory: OrderedDict[Path, Columns] = OrderedDict()


def cached(key: str, make: Callable[[], Columns]) -> Columns:
    """The columns stored under `key`, from `make` if they are absent or damaged."""
    folder, bound = _settings()
    name = hashlib.sha256(f"{__version__} {_FORMAT} {key}".encode()).hexdigest()
    entry = folder / f"{name}.npy"
    if entry in _in_memory:
        _in_memory.move_to_end(entry)
        return _in_memory[entry]
    if (columns := _load(entry)) is not None:
        return columns
    with ExitStack() as stack:
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            # Entries share 256 locks, so that lock files do not pile up.
            stack.enter_context(FileLock(folder / f"{name[:2]}.lock"))
        if (columns := _load(entry)) is not None:
            return columns
        columns = make()
        if not _store(entry, columns, bound):
            _in_memory[entry] = columns
            if len(_in_memory) > _IN_MEMORY_ENTRIES:
                _in_memory.popitem(last=False)
    return columns


def _settings() -> tuple[Path, float]:
    folder = storage.cache_folder("archive-rows")
    size = os.environ.get("GRBRAY_CACHE_GB") or DEFAULT_GB
    with suppress(ValueError):
        if float(size) >= 0:
            return folder, float(size) * 1e9
    raise GrbrayError(f"GRBRAY_CACHE_GB must be a number of gigabytes, not '{size}'")


def _checksum(content: memoryview) -> bytes:
    return zlib.crc32(content).to_bytes(_CHECKSUM_BYTES)


def _load(entry: Path) -> Columns | None:
    try:
        details = entry.stat()
        columns = _mapped(entry, details.st_ino, details.st_size, details.st_mtime_ns)
    except (OSError, ValueError, EOFError):
        return None
    with suppress(OSError):
        os.utime(entry, ns=(time.time_ns(), details.st_mtime_ns))
    return columns


@lru_cache(maxsize=_IN_MEMORY_ENTRIES)
def _mapped(entry: Path, *revision: int) -> Columns:
    """Checked once for each `revision`, and not by every trigger that reads it."""
    with entry.open("rb") as stream:
        content = memoryview(mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ))
    if _checksum(content[:-_CHECKSUM_BYTES]) != content[-_CHECKSUM_BYTES:]:
        raise ValueError("wrong checksum")
    record = np.load(entry, mmap_mode="r")
    return {name: np.asarray(record[name][0]) for name in record.dtype.names}


def _store(entry: Path, columns: Columns, bound: float) -> bool:
    """Write one record whose fields are whole columns, then its checksum. False if it was not kept."""
    layout = np.dtype([(name, values.dtype, values.shape) for name, values in columns.items()], align=True)
    buffer = io.BytesIO()
    np.save(buffer, np.array([tuple(columns.values())], layout))
    buffer.write(_checksum(buffer.getbuffer()))
    if buffer.tell() > bound:
        return False
    try:
        storage.write_bytes(entry, buffer.getvalue())
    except storage.StorageError:
        return False
    _evict(entry.parent, bound)
    return True


def _evict(folder: Path, bound: float) -> None:
    """Delete the least recently used files beyond the bound, those left by a killed writer too."""
    files = []
    for path in (*folder.glob("*.npy"), *folder.glob(".*.partial")):
        with suppress(OSError):
            status = path.stat()
            files.append((status.st_atime_ns, status.st_size, path))
    total = 0
    for _, size, path in sorted(files, reverse=True):
        total += size
        if total > bound:
            with suppress(OSError):
                path.unlink()
