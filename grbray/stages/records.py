"""The small files that stages keep: JSON records, arrays, and the provenance of every output."""

import io
import json
import platform
import zipfile
import zlib
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import distributions
from typing import Any

import numpy as np

from grbray import __version__, storage
from grbray.errors import GrbrayError
from grbray.tables import require_version

FORMAT_VERSION = 1
_PACKAGES = ("numpy", "scipy", "astropy", "pyarrow", "numba", "keras", "tensorflow", "tensorflow-cpu", "ray")


class DamagedRecord(GrbrayError):
    """A stored file is there, but cannot be decoded."""


@cache
def _versions() -> dict[str, str]:
    versions = {"grbray": __version__, "python": platform.python_version()}
    return versions | {name: found.version for name in _PACKAGES for found in distributions(name=name)}


def provenance(**details: Any) -> dict[str, Any]:
    created = datetime.now(UTC).isoformat(timespec="seconds")
    return {**details, "created": created, "versions": dict(_versions())}


def _encoded(record: dict[str, Any], indent: int | None = 1) -> bytes:
    return (json.dumps({"format_version": FORMAT_VERSION, **record}, indent=indent) + "\n").encode()


def write_record(location: str, record: dict[str, Any], indent: int | None = 1) -> None:
    """With no `indent` it is several times as fast."""
    storage.write_bytes(location, _encoded(record, indent))


def create_record(location: str, record: dict[str, Any]) -> bool:
    """False if another was there first."""
    content = _encoded(record)
    # A request that S3 carried out, but whose answer was lost, is repeated and meets its own file.
    return storage.create(location, content) or storage.read_bytes(location) == content


def read_record(location: str) -> dict[str, Any]:
    content = storage.read_bytes(location)
    try:
        record = dict(json.loads(content))
    except (ValueError, TypeError, RecursionError) as error:
        raise DamagedRecord(f"{location} is damaged: {error}") from error
    require_version(record.pop("format_version", None), FORMAT_VERSION, location)
    return record


def write_arrays(location: str, arrays: list[np.ndarray]) -> None:
    buffer = io.BytesIO()
    np.savez(buffer, *arrays)
    storage.write_bytes(location, buffer.getvalue())


def read_arrays(location: str) -> list[np.ndarray]:
    content = storage.read_bytes(location)
    try:
        with np.load(io.BytesIO(content), allow_pickle=False) as arrays:
            return list(arrays.values())
    except (ValueError, TypeError, OSError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise DamagedRecord(f"{location} is damaged: {error}") from error
