"""A place for numba's compiled code, without which numba refuses to define a cached function."""

import atexit
import os
import shutil
import sys
import tempfile
from pathlib import Path


def ensure_writable() -> None:
    """Where none of numba's own places can be written, give it a private folder until the process ends."""
    package, chosen = Path(__file__).parent, os.environ.get("NUMBA_CACHE_DIR")
    if chosen and _writable(Path(chosen)):
        return
    if all(_writable(module.with_name("__pycache__")) for module in package.glob("*/__init__.py")):
        return
    usual = "~/Library/Caches" if sys.platform == "darwin" else os.environ.get("XDG_CACHE_HOME", "~/.cache")
    if _writable(Path(os.path.expanduser(usual), "numba")):  # noqa: PTH111 (pathlib's fails with no home)
        return
    os.environ["NUMBA_CACHE_DIR"] = private = tempfile.mkdtemp(prefix="grbray-numba-")
    atexit.register(shutil.rmtree, private, ignore_errors=True)
    if config := sys.modules.get("numba.core.config"):
        config.reload_config()


def _writable(folder: Path) -> bool:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError:
        return False
    return os.access(folder, os.W_OK)
