"""A stage's folder, which belongs to one configuration and one release of grbray for good."""

import hashlib
import json
import uuid
from collections.abc import Sequence
from typing import Any

from grbray import __version__, storage
from grbray.cluster.visibility import MANIFEST
from grbray.errors import GrbrayError
from grbray.stages.records import create_record, provenance, read_record, write_record

_ADVICE = "choose another --out, or delete that folder"


def digest_of(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


class Stage:
    """Claims `folder`, or refuses it if it holds the work of another configuration.

    `configuration` is all that decides the results, except their `extent`, which a rerun may raise.
    `outputs` are the names, or the starts of the names, that the stage writes, and `resumed`
    those of the unfinished work that it would take up.

    A folder that another release finished may be read, but nothing may be added to it: a stage
    that writes although `is_finished` calls `require_own_release` first.
    """

    def __init__(
        self,
        folder: storage.Location,
        kind: str,
        configuration: dict[str, Any],
        outputs: Sequence[str],
        extent: int = 0,
        resumed: Sequence[str] = (),
    ) -> None:
        self.folder = storage.absolute(folder)
        self.configuration = json.loads(json.dumps({"stage": kind, **configuration}))
        self.extent, self._outputs = extent, outputs
        self._stored: dict[str, Any] = {}
        self._files = list(storage.list_files(self.folder))
        if "" in self._files:
            raise GrbrayError(f"{self.folder} is a file, but --out must be a folder")
        if MANIFEST not in self._files:
            self._claim(resumed)
            return
        self._stored = read_record(self.path(MANIFEST))
        self._require_same(self._stored)
        if self._stored.get("extent") != extent or not self.is_finished:
            self.require_own_release()
        if self._stored.get("extent") != extent:
            self._stored = self._manifest(complete=False)
            write_record(self.path(MANIFEST), self._stored)

    def path(self, *names: str) -> str:
        return storage.join(self.folder, *names)

    @property
    def is_finished(self) -> bool:
        written = all(any(name.startswith(output) for name in self._files) for output in self._outputs)
        return bool(self._stored.get("complete")) and written

    def provenance(self) -> dict[str, Any]:
        return provenance(configuration=self.configuration, extent=self.extent)

    def require_own_release(self) -> None:
        if self._release != __version__:
            raise GrbrayError(
                f"{self.folder} was made by grbray {self._release}, whose results would be mixed with "
                f"those of {__version__}; {_ADVICE}"
            )

    def finish(self) -> None:
        # Another run may have raised the extent meanwhile.
        self._require_same(read_record(self.path(MANIFEST)))
        if self._release == __version__:
            write_record(self.path(MANIFEST), self._manifest(complete=True))

    @property
    def _release(self) -> str:
        return str(self._stored.get("versions", {}).get("grbray"))

    def _manifest(self, complete: bool) -> dict[str, Any]:
        return {**self.provenance(), "complete": complete}

    def _claim(self, resumed: Sequence[str]) -> None:
        if taken := [name for name in self._files if name.startswith((*self._outputs, *resumed))]:
            raise GrbrayError(f"{self.path(taken[0])} exists, and would be overwritten; choose another --out")
        self._stored = self._manifest(complete=False) | {"claim": uuid.uuid4().hex}
        if not create_record(self.path(MANIFEST), self._stored):
            raise GrbrayError(f"another run has just claimed {self.folder}; choose another --out")

    def _require_same(self, stored: dict[str, Any]) -> None:
        if differences := _differences(stored.get("configuration", {}), self.configuration):
            raise GrbrayError(
                f"{self.folder} was made with another configuration ({differences[0]}); {_ADVICE}"
            )
        if stored.get("extent", 0) > self.extent:
            raise GrbrayError(
                f"{self.folder} was made for {stored['extent']}, more than {self.extent}; {_ADVICE}"
            )


def _differences(stored: dict[str, Any], wanted: dict[str, Any]) -> list[str]:
    found = []
    for key in {**wanted, **stored}:
        old, new = stored.get(key), wanted.get(key)
        if isinstance(old, dict) and isinstance(new, dict):
            found += _differences(old, new)
        elif old != new:
            found.append(f"{key} was {old}, and is now {new}")
    return found
