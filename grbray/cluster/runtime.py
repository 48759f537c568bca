"""Starting or joining Ray. Import this before Ray itself, which reads its switches on import."""

import atexit
import logging
import os
import secrets
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from grbray.errors import GrbrayError
from grbray.networks.gpu import claim_gpu
from grbray.storage import on_cluster

# By default Ray reports usage, asks a public address for its own, and probes for cloud metadata.
LOOPBACK_ONLY = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "disabled",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_GRAFANA_HOST": "DISABLED",
    "RAY_PROMETHEUS_HOST": "disabled",
    "AWS_EC2_METADATA_DISABLED": "true",
    "RAY_worker_niceness": "0",
    "RAY_TRAIN_ENABLE_STATE_ACTOR_RECONCILIATION": "0",  # it needs the dashboard
}
_EVERYWHERE = {
    "RAY_DATA_USAGE_DISABLED": "1",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    "RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO": "1",  # a worker that asked for no GPU sees none
    "RAY_AIR_NEW_OUTPUT": "0",
    "RAY_BACKEND_LOG_LEVEL": "info" if os.environ.get("GRBRAY_VERBOSE") else "fatal",
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
}
LAUNCHER_CONFIGURATION = "ray_bootstrap_config.yaml"  # in the home folder of a head that `ray up` started
RAY_START_SECONDS = 11.0  # roughly, until its first worker is at work
_RAY_LOGGERS = ("ray", "ray.data", "ray.train", "ray.tune")


for _name, _value in (_EVERYWHERE if on_cluster() else _EVERYWHERE | LOOPBACK_ONLY).items():
    os.environ.setdefault(_name, _value)


def ray_is_at_hand() -> bool:
    return on_cluster() or ("ray" in sys.modules and sys.modules["ray"].is_initialized())


def start_ray() -> None:
    """Use the running Ray, or join the cluster in RAY_ADDRESS, or run one on loopback until Python exits."""
    import ray

    if ray.is_initialized():
        return
    verbose = bool(os.environ.get("GRBRAY_VERBOSE"))
    options: dict[str, Any] = {
        "log_to_driver": verbose,
        "logging_level": logging.INFO if verbose else logging.FATAL,
    }
    try:
        with muted():
            if on_cluster():
                ray.init(**options)
            else:
                _start_embedded(options)
    except ConnectionError as error:
        raise GrbrayError(f"cannot reach Ray: {error}") from error
    if not verbose:
        _quieten()


def _start_embedded(options: dict[str, Any]) -> None:
    import ray

    # Ray skips its metadata probes only if this file is in the home folder, so it gets a stand-in home.
    home = Path(tempfile.mkdtemp(prefix="grbray-"))
    atexit.register(shutil.rmtree, home, ignore_errors=True)
    (home / LAUNCHER_CONFIGURATION).write_text("{}")
    for name in (".aws", ".local"):
        (home / name).symlink_to(Path.home() / name)
    os.environ.setdefault("RAY_AUTH_TOKEN", secrets.token_hex(32))
    os.environ.setdefault("XDG_CACHE_HOME", str(Path.home() / ".cache"))
    real_home, os.environ["HOME"] = str(Path.home()), str(home)
    try:
        ray.init(address="local", include_dashboard=False, **options)
    finally:
        os.environ["HOME"] = real_home


@contextmanager
def muted() -> Iterator[None]:
    """The C++ cores of Ray and TensorFlow announce themselves straight to the terminal."""
    saved = {} if os.environ.get("GRBRAY_VERBOSE") else {stream: os.dup(stream) for stream in (1, 2)}
    with Path(os.devnull).open("w") as nowhere:
        for stream in saved:
            os.dup2(nowhere.fileno(), stream)
    try:
        yield
    finally:
        for stream, copy in saved.items():
            os.dup2(copy, stream)
            os.close(copy)


def _quieten() -> None:
    import ray.data

    context = ray.data.DataContext.get_current()
    context.enable_progress_bars = context.print_on_execution_start = False
    for name in _RAY_LOGGERS:
        logging.getLogger(name).setLevel(logging.FATAL)


@contextmanager
def plain_errors() -> Iterator[None]:
    """Takes a GrbrayError out of the errors and remote tracebacks that Ray's libraries wrap it in."""
    from ray.exceptions import RayTaskError

    try:
        yield
    except Exception as error:
        pending: list[BaseException] = [error]
        for found in pending:
            if isinstance(found, GrbrayError) and not isinstance(found, RayTaskError):
                raise found from None
            inner = [getattr(found, "cause", None), found.__cause__, found.__context__]
            inner += getattr(found, "worker_failures", {}).values()
            pending += [one for one in inner if isinstance(one, BaseException) and one not in pending]
        raise


def worker_environment(threads: int = 1) -> dict[str, str]:
    """What TensorFlow must find when it loads in a worker, or it takes every core and all GPU memory."""
    defaults = {
        "TF_FORCE_GPU_ALLOW_GROWTH": "true",
        "TF_ENABLE_ONEDNN_OPTS": "1",  # off by default on some processors, where that triples training time
        "NO_GCE_CHECK": "true",
        **_EVERYWHERE,  # a cluster's workers do not inherit the driver's environment
    }
    settings = {name: os.environ.get(name, value) for name, value in defaults.items()}
    return settings | {"TF_NUM_INTRAOP_THREADS": str(threads), "TF_NUM_INTEROP_THREADS": "1"}


def prepare_worker() -> None:
    """A worker that was given a GPU proves that it can use it."""
    import ray

    os.environ.update(worker_environment())
    if ray.get_gpu_ids():
        claim_gpu()
    else:
        os.environ["CUDA_VISIBLE_DEVICES"] = ""  # on a cluster, Ray leaves it every GPU of its node
