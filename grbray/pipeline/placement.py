"""What a stage asks of the cluster, judged by the nodes that it has or can scale to."""

from dataclasses import dataclass
from typing import Literal

from grbray.errors import GrbrayError

Device = Literal["auto", "cpu", "gpu"]
Resources = dict[str, float]
_UNLIMITED_NODES = 1000


@dataclass(frozen=True)
class Placement:
    cpus: float  # for each worker
    gpus: float
    workers: int  # the most that the stage will use
    running: int  # how many of them fit on the nodes that are up


def cluster_nodes() -> tuple[list[Resources], list[Resources]]:
    """The nodes that are up, and those of the cluster at its largest."""
    import ray
    from ray._private.state import state

    live = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    # Ray has no public call for the autoscaler's limits; Ray Data and Ray Train read them in this way.
    config = state.get_cluster_config()
    groups = config.node_group_configs if config else []
    counts = [_UNLIMITED_NODES if group.max_count < 0 else group.max_count for group in groups]
    return live, [
        dict(group.resources) for group, count in zip(groups, counts, strict=True) for _ in range(count)
    ]


def _slots(nodes: list[Resources], cpus: float, gpus: float) -> int:
    wanted = {name: amount for name, amount in {"CPU": cpus, "GPU": gpus}.items() if amount}
    return sum(
        int(min(node.get(name, 0) / amount for name, amount in wanted.items()) + 1e-9) for node in nodes
    )


def place(device: Device, workers: int | None, cpus: float = 1, gpus: float = 1) -> Placement:
    """With no number of workers, as many as fit. A request that can never be met fails here."""
    live, largest = cluster_nodes()
    if device == "cpu" or (device == "auto" and not any(node.get("GPU") for node in live + largest)):
        gpus = 0
    capacity = max(_slots(live, cpus, gpus), _slots(largest, cpus, gpus))
    if capacity < (workers or 1):
        each = f"{cpus:g} CPU" + (f" and {gpus:g} GPU" if gpus else "")
        raise GrbrayError(
            f"{workers or 1} workers of {each} can never start: this cluster has room for {capacity}"
        )
    workers = workers or capacity
    return Placement(cpus, gpus, workers, min(workers, _slots(live, cpus, gpus)))
