"""Gamma-ray burst detection in AGILE-GRID and Fermi-LAT data."""

from importlib import import_module
from typing import Any

from grbray.compile_cache import ensure_writable

__version__ = "0.3.1"

ensure_writable()

# Resolved on first use, so that `import grbray` loads neither Ray nor TensorFlow.
_PUBLIC = {
    "detect": "grbray.stages.detect",
    "search": "grbray.stages.search",
    "scan": "grbray.stages.scan",
    "stack": "grbray.stages.stack",
    "observe": "grbray.stages.observe",
    "read_triggers": "grbray.triggers.read",
    "GrbrayError": "grbray.errors",
}
__all__ = list(_PUBLIC)


def __getattr__(name: str) -> Any:
    if name not in _PUBLIC:
        raise AttributeError(f"module 'grbray' has no attribute {name!r}")
    return getattr(import_module(_PUBLIC[name]), name)


def __dir__() -> list[str]:
    """So that a notebook completes these names before they are loaded."""
    return [*globals(), *_PUBLIC]
