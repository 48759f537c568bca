"""Run a worker node of one CPU until it is killed. `ray start --address` refuses to stay on loopback."""

import signal
import sys
from pathlib import Path

from ray._private.node import Node
from ray._private.parameter import RayParams

settings = RayParams(
    gcs_address=sys.argv[1],
    temp_dir=str(Path.home() / "ray"),
    num_cpus=1,
    num_gpus=0,
    object_store_memory=200_000_000,
    min_worker_port=0,
    max_worker_port=0,
    node_manager_port=0,
    dashboard_agent_listen_port=0,
)
node = Node(settings, head=False)
signal.pause()
