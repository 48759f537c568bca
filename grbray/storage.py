"""Whole-file access to local paths and `s3://` URIs. A write either completes or leaves nothing."""

import gzip
import os
import uuid
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, cast

from grbray.errors import GrbrayError

Location = str | os.PathLike[str]

# Pauses between them are random and up to 20 s, so this rides out one to three minutes without the server.
S3_ATTEMPTS = 20
_S3_LIBRARIES = ("botocore", "aiobotocore", "aiohttp")


def on_cluster() -> bool:
    """`ray job submit` sets RAY_ADDRESS, and a node's daemon marks its workers."""
    return os.environ.get("RAY_ADDRESS", "local") != "local" or "RAY_RAYLET_PID" in os.environ


def is_remote(location: Location) -> bool:
    return str(location).startswith("s3://")


def absolute(location: Location) -> str:
    """The location as any worker can use it, whatever its working directory."""
    text = str(location)
    if is_remote(text):
        if not text.removeprefix("s3://").partition("/")[0]:
            raise GrbrayError(f"{text} names no bucket")
        return text.rstrip("/")
    if "://" in text:
        raise GrbrayError(f"{text}: only local paths and s3:// URIs are supported")
    return str(Path(text).expanduser().absolute())


def real_path(location: Location) -> str:
    """With links followed, to tell whether two names are one file."""
    return os.path.realpath(absolute(location))


def cache_folder(name: str) -> Path:
    """For what can be made or fetched again."""
    default = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache") / "grbray"
    return Path(os.environ.get("GRBRAY_CACHE") or default).expanduser() / name


def join(folder: Location, *names: str) -> str:
    return "/".join([str(folder).rstrip("/"), *names])


def require_distinct(inputs: Iterable[Location], outputs: Iterable[Location | None]) -> None:
    """Refuse an output that would replace an input, or another output."""
    taken = {real_path(location) for location in inputs}
    for location in filter(None, outputs):
        if (place := real_path(location)) in taken:
            raise GrbrayError(
                f"{location} is already an input or output of this command, and would be overwritten"
            )
        taken.add(place)


def filesystem(location: Location) -> Any:
    import fsspec

    if not is_remote(location):
        return fsspec.filesystem("file")
    if not on_cluster():
        # Off a cluster, boto must not go looking for a cloud's metadata service.
        os.environ.setdefault("AWS_EC2_METADATA_DISABLED", "true")
    os.environ.setdefault("AWS_MAX_ATTEMPTS", str(S3_ATTEMPTS))
    os.environ.setdefault("AWS_RETRY_MODE", "standard")
    # The listing cache would hide what other workers have written.
    return fsspec.filesystem("s3", use_listings_cache=False)


@contextmanager
def naming_failures(action: str, location: Location) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if not isinstance(error, OSError) and not type(error).__module__.startswith(_S3_LIBRARIES):
            raise
        missing = isinstance(error, FileNotFoundError) and "bucket does not exist" not in str(error)
        cause = "no such file or folder" if missing else getattr(error, "strerror", None) or str(error)
        if is_remote(location) and isinstance(error, PermissionError):
            cause = f"access denied, check the S3 credentials ({cause})"
        raise StorageError(f"cannot {action} {location}: {cause}") from error


class StorageError(GrbrayError):
    """A file or object could not be read or written."""


def exists(location: Location) -> bool:
    with naming_failures("reach", location):
        return bool(filesystem(location).exists(absolute(location)))


def is_folder(location: Location) -> bool:
    with naming_failures("reach", location):
        return bool(filesystem(location).isdir(absolute(location)))


def list_files(folder: Location) -> dict[str, int]:
    """Size of every file below `folder`, by relative name. Empty if there is no such folder."""
    system = filesystem(folder)
    with naming_failures("list", folder):
        root = system._strip_protocol(absolute(folder))
        found = system.find(root, detail=True)
    # The S3 console marks a folder with an empty object whose key ends in a slash.
    files = {name: entry["size"] for name, entry in sorted(found.items()) if not name.endswith("/")}
    return {name[len(root) + 1 :]: size for name, size in files.items()}


@contextmanager
def open_file(location: Location) -> Iterator[IO[bytes]]:
    with naming_failures("read", location):
        stream = filesystem(location).open(absolute(location), "rb")
    with stream:
        yield stream


def content_of(stream: IO[bytes]) -> IO[bytes]:
    """Gzipped or not. A name does not tell, as browsers unpack downloads and keep it."""
    gzipped = stream.read(2) == b"\x1f\x8b"
    stream.seek(0)
    return cast(IO[bytes], gzip.GzipFile(fileobj=stream)) if gzipped else stream


@contextmanager
def unpacked(stream: IO[bytes]) -> Iterator[IO[bytes]]:
    """`content_of`, with a plain error for damaged gzip."""
    try:
        yield content_of(stream)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise GrbrayError(f"cannot be decompressed: {error}") from error


@contextmanager
def open_unpacked(location: Location) -> Iterator[IO[bytes]]:
    with open_file(location) as stream, unpacked(stream) as content:
        yield content


def read_bytes(location: Location) -> bytes:
    with naming_failures("read", location):
        return bytes(filesystem(location).cat_file(absolute(location)))


def write_bytes(location: Location, content: bytes) -> None:
    with naming_failures("write", location):
        if is_remote(location):
            filesystem(location).pipe_file(absolute(location), content)
            return
        target = Path(absolute(location))
        target.parent.mkdir(parents=True, exist_ok=True)
        partial = target.with_name(f".{uuid.uuid4().hex}.partial")
        try:
            partial.write_bytes(content)
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)


def create(location: Location, content: bytes) -> bool:
    """Write a small file unless it exists. Of writers that try at once, one succeeds."""
    with naming_failures("write", location):
        if not is_remote(location):
            Path(absolute(location)).parent.mkdir(parents=True, exist_ok=True)
        try:
            if is_remote(location):
                filesystem(location).pipe_file(absolute(location), content, mode="create")
            else:
                _create_local(Path(absolute(location)), content)
        except OSError:
            # S3 servers differ in how they say that it exists.
            if not exists(location):
                raise
            return False
    return True


def _create_local(target: Path, content: bytes) -> None:
    stream = target.open("xb")
    try:
        with stream:
            stream.write(content)
    except BaseException:
        target.unlink()
        raise


def remove(location: Location) -> None:
    """Delete a file."""
    with naming_failures("remove", location):
        filesystem(location).rm_file(absolute(location))  # `rm` would read [ ] and * as patterns
