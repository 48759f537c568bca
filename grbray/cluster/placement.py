"""What a stage asks of the cluster, judged by the nodes that it has or can scale to."""

import math
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, NonNegativeFloat, NonNegativeInt, RootModel

from grbray.cluster.runtime import LAUNCHER_CONFIGURATION
from grbray.errors import GrbrayError
from grbray.settings import parse_yaml, read_yaml, validated
from grbray.storage import on_cluster

Hardware = Literal["cpu", "gpu"]
Device = Literal["auto", Hardware]
Resources = dict[str, float]
NODE_TYPES_VARIABLE = "GRBRAY_NODE_TYPES"
# A network's time on one core over its time on a GPU. Assumed: a fifth of an A10G's single precision
# against the rate that is measured on a core.
GPU_CORES = 20
_GPU_START_SECONDS = 15.0  # to load TensorFlow and compile
_SMALLEST_FOR_GPU = 1_000_000  # multiply-adds a map: below, a training step is mostly overhead
_HEAD = "node:__internal_head__"  # a resource that Ray gives to the head alone


@dataclass(frozen=True)
class Placement:
    cpus: float  # for each worker
    gpus: float
    workers: int  # the most that the stage will use
    running: int  # how many of them fit on the nodes that are up


class _NodeType(BaseModel):
    resources: dict[str, NonNegativeFloat]
    max_workers: NonNegativeInt


def scalable_nodes() -> list[Resources]:
    """The worker nodes that the autoscaler may start.

    Ray does not tell a job. But `ray up` leaves its configuration on the head, where drivers run;
    elsewhere a variable holds the same `available_node_types`.
    """
    launcher = Path.home() / LAUNCHER_CONFIGURATION
    if NODE_TYPES_VARIABLE in os.environ:
        source, given = NODE_TYPES_VARIABLE, parse_yaml(os.environ[NODE_TYPES_VARIABLE], NODE_TYPES_VARIABLE)
    elif launcher.exists():
        source, given = str(launcher), read_yaml(launcher).get("available_node_types", {})
    else:
        return []
    kinds = validated(RootModel[dict[str, _NodeType]], given, source).root
    return [kind.resources for kind in kinds.values() for _ in range(kind.max_workers)]


def cluster_nodes() -> tuple[list[Resources], list[Resources]]:
    """The nodes that are up, and those of the cluster at its largest."""
    import ray

    live = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    scalable = scalable_nodes() if on_cluster() else []
    return live, [node for node in live if _HEAD in node] + scalable if scalable else live


def _slots(nodes: list[Resources], cpus: float, gpus: float) -> int:
    wanted = {name: amount for name, amount in {"CPU": cpus, "GPU": gpus}.items() if amount}
    return sum(
        int(min(node.get(name, 0) / amount for name, amount in wanted.items()) + 1e-9) for node in nodes
    )


def cheaper_device(device: Device, workers: int | None, cpu_seconds: float, gpu_seconds: float) -> Hardware:
    """For `auto`, the kind of worker that would end sooner, given the work's time on one of each."""
    if device != "auto":
        return device
    cpus, gpus = (min(_capacity(1, each), workers or math.inf) for each in (0, 1))
    if not gpus or gpus < (workers or 1):
        return "cpu"
    return "gpu" if _GPU_START_SECONDS + gpu_seconds / gpus < cpu_seconds / cpus else "cpu"


def training_device(device: Device, multiply_adds: int) -> Hardware:
    """For `auto`, a GPU only for a large network, and only if the cluster has one or can scale to it."""
    if device != "auto":
        return device
    return "gpu" if multiply_adds >= _SMALLEST_FOR_GPU and _capacity(1, 1) else "cpu"


def _capacity(cpus: float, gpus: float) -> int:
    return max(_slots(nodes, cpus, gpus) for nodes in cluster_nodes())


def place(device: Hardware, workers: int | None, cpus: float = 1, gpus: float = 1) -> Placement:
    """With no number of workers, as many as fit. A request that can never be met fails here."""
    gpus *= device == "gpu"
    capacity = _capacity(cpus, gpus)
    if capacity < (workers or 1):
        each = f"{cpus:g} CPU" + (f" and {gpus:g} GPU" if gpus else "")
        raise GrbrayError(
            f"{workers or 1} workers of {each} can never start: this cluster has room for {capacity}"
        )
    workers = workers or capacity
    return Placement(cpus, gpus, workers, min(workers, _slots(cluster_nodes()[0], cpus, gpus)))
