"""Each task's result is stored with a digest of its inputs, so that a rerun need not repeat it."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from grbray import storage
from grbray.stages.records import DamagedRecord, read_record, write_record

S3_REQUESTS_AT_ONCE = 10  # the size of boto's pool of connections
Kind = TypeVar("Kind")
_adapter: Callable[[type], TypeAdapter[Any]] = cache(TypeAdapter)


def write_result(location: str, result: object, inputs: str) -> None:
    fields = _adapter(type(result)).dump_python(result, mode="json")
    write_record(location, {"inputs": inputs, **fields}, indent=None)


def read_result(location: str, kind: type[Kind]) -> tuple[Kind, str]:
    """With the digest of its inputs."""
    stored = read_record(location)
    try:
        return _adapter(kind).validate_python(stored), str(stored.get("inputs"))
    except ValidationError as error:
        raise DamagedRecord(f"{location} is not a record of version 0.3.0 or later") from error


def kept_result(location: str, kind: type[Kind], inputs: Callable[[], str]) -> Kind | None:
    """What an earlier run stored, if it is sound and had the same inputs."""
    if storage.exists(location):
        with suppress(DamagedRecord):
            result, digest = read_result(location, kind)
            return result if digest == inputs() else None
    return None
