"""Whether a worker shares the driver's folders."""

from collections.abc import Sequence

from grbray import storage
from grbray.errors import GrbrayError

MANIFEST = "_manifest.json"  # Parquet readers pass over names that start with an underscore


def require_visible(folder: str | None, inputs: Sequence[str] = ()) -> None:
    """Call in a worker: what it wrote to a disk of its own would be lost, and `inputs` would seem empty."""
    signs = {folder: storage.join(folder, MANIFEST)} if folder else {}
    for location, sign in (signs | {location: location for location in inputs}).items():
        if not storage.is_remote(location) and not storage.exists(sign):
            raise GrbrayError(
                f"a worker cannot see {location}; on a cluster, use s3:// or a folder that all nodes share"
            )
