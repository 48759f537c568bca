"""Ray's own autoscaler, starting from a bare head. Its nodes are local, and their GPU is logical."""

import pytest

from .processes import REPOSITORY
from .ray_cluster import Cluster
from .workloads import PIPELINE

pytestmark = pytest.mark.slow
NODE_TYPES = {
    name: {"resources": {"CPU": 1, "object_store_memory": 200_000_000, **gpus}, "max_workers": 1}
    for name, gpus in {"cpu": {}, "gpu": {"GPU": 1}}.items()
}
SHOW_GPUS = """
import os
from grbray import GrbrayError
from grbray.cluster.fanout import fan_out

for device in ("cpu", "gpu"):
    try:
        print(device, list(fan_out("look", None, os.getenv, ["CUDA_VISIBLE_DEVICES"], device, 1, 1)))
    except GrbrayError as error:
        print(device, error)
"""


@pytest.fixture(scope="module")
def elastic(scratch, s3):
    cluster = Cluster(scratch / "e", s3)
    try:
        cluster.start(NODE_TYPES)
        yield cluster
    finally:
        cluster.stop()


def drive(cluster, *arguments):
    """Not as a submitted job: these nodes share a folder, and each new one would unpack the upload anew."""
    return cluster.head.start("python", *arguments, RAY_ADDRESS=cluster.address).succeeds()


def test_the_cluster_grows_for_a_compact_pipeline_which_asks_for_no_gpu(elastic, out):
    assert len(elastic.live_nodes()) == 1
    drive(elastic, REPOSITORY / PIPELINE[0], *PIPELINE[1:], "--out", out)
    asked = {
        (actor["class_name"].partition("(")[0], "GPU" in str(actor["required_resources"]))
        for actor in elastic.state("actors")
        if "CPU" in str(actor["required_resources"])
    }
    assert asked == {("MapWorker", False), ("ImplicitFunc", False), ("RayTrainWorker", False)}


def test_the_cluster_grows_to_a_gpu_and_its_worker_finds_that_it_is_only_logical(elastic):
    output = drive(elastic, "-c", SHOW_GPUS)
    assert "cpu ['']" in output and "gpu a worker was given a GPU that TensorFlow cannot see" in output
