"""Checked settings, from options or from YAML files that users edit."""

from typing import Any, ClassVar, Self, TypeVar

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError

from grbray import storage
from grbray.errors import GrbrayError

MAX_FILE_BYTES = 100_000
Settings = TypeVar("Settings", bound=BaseModel)


class _PlainLoader(yaml.SafeLoader):
    """Refuses a key given twice, of which YAML would silently keep the last."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        keys = [str(key.value) for key, _ in node.value]
        if repeated := [key for key in keys if keys.count(key) > 1]:
            raise yaml.YAMLError(f"{repeated[0]} is given twice")
        return super().construct_mapping(node, deep)


def validated(kind: type[Settings], values: Any, source: str) -> Settings:
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        problems = [
            ": ".join([*map(str, found["loc"]), found["msg"].removeprefix("Value error, ")])
            for found in error.errors()
        ]
        raise GrbrayError(f"in {source}, {'; '.join(problems[:3])}") from error


class WithPresets(BaseModel):
    """Settings whose defaults are grbray's. The preset `paper` changes some of them."""

    model_config = ConfigDict(frozen=True, extra="forbid")
    as_in_paper: ClassVar[dict[str, Any]]

    @classmethod
    def preset(cls, name: str = "default", **changes: object) -> Self:
        """A preset, with those `changes` that are not None."""
        if name not in ("default", "paper"):
            raise GrbrayError(f"unknown preset '{name}': choose default or paper")
        given = {key: value for key, value in changes.items() if value is not None}
        return validated(cls, (cls.as_in_paper if name == "paper" else {}) | given, "the options")


def require_positive(**counts: float | None) -> None:
    for name, value in counts.items():
        if value is not None and not value > 0:
            raise GrbrayError(f"{name} must be positive, not {value}")


def read_yaml(location: storage.Location) -> Any:
    with storage.open_file(location) as stream:
        content = stream.read(MAX_FILE_BYTES + 1)
    if len(content) > MAX_FILE_BYTES:
        raise GrbrayError(f"{location} is over the limit of {MAX_FILE_BYTES} bytes for settings")
    return parse_yaml(content, str(location))


def parse_yaml(content: str | bytes, source: str) -> Any:
    try:
        return yaml.load(content, _PlainLoader)
    except (yaml.YAMLError, RecursionError) as error:
        raise GrbrayError(f"{source} is not valid YAML: {' '.join(str(error).split())}") from error


def read_settings(kind: type[Settings], location: storage.Location) -> Settings:
    return validated(kind, read_yaml(location), str(location))


def write_settings(settings: BaseModel, location: storage.Location) -> None:
    storage.write_bytes(location, yaml.safe_dump(settings.model_dump(mode="json"), sort_keys=False).encode())
