"""A stage's folder, which belongs to one configuration for good."""

import hashlib
import json
from collections.abc import Sequence
from typing import Any

from grbray import storage
from grbray.cluster.visibility import MANIFEST
from grbray.errors import GrbrayError
from grbray.stages.records import provenance, read_record, write_record


def digest_of(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


class Stage:
    """Claims `folder`, or refuses it if it holds the work of another configuration.

    `configuration` is all that decides the results, except their `extent`, which a rerun may raise.
    `outputs` are the names, or the starts of the names, that the stage writes, and `resumed`
    those of the unfinished work that it would take up.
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
        if MANIFEST in self._files:
            self._stored = read_record(self.path(MANIFEST))
            self._require_same(self._stored)
        elif taken := [name for name in self._files if name.startswith((*outputs, *resumed))]:
            raise GrbrayError(f"{self.path(taken[0])} exists, and would be overwritten; choose another --out")
        if self._stored.get("extent") != extent:
            self._stored = {}
            self._write(complete=False)

    def path(self, *names: str) -> str:
        return storage.join(self.folder, *names)

    @property
    def is_finished(self) -> bool:
        written = all(any(name.startswith(output) for name in self._files) for output in self._outputs)
        return bool(self._stored.get("complete")) and written

    def provenance(self) -> dict[str, Any]:
        return provenance(configuration=self.configuration, extent=self.extent)

    def finish(self) -> None:
        self._write(complete=True)

    def _write(self, complete: bool) -> None:
        write_record(self.path(MANIFEST), {**self.provenance(), "complete": complete})

    def _require_same(self, stored: dict[str, Any]) -> None:
        advice = "choose another --out, or delete that folder"
        if differences := _differences(stored.get("configuration", {}), self.configuration):
            raise GrbrayError(
                f"{self.folder} was made with another configuration ({differences[0]}); {advice}"
            )
        if stored["extent"] > self.extent:
            raise GrbrayError(
                f"{self.folder} was made for {stored['extent']}, more than {self.extent}; {advice}"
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
