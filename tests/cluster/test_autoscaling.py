"""Ray's own autoscaler, starting from a bare head. Its nodes are local, and their GPU is logical."""

from collections import Counter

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
from grbray.stages.fanout import fan_out
from grbray.stages.runtime import prepare_worker
from ray import tune

def look(_):
    prepare_worker()
    return {"gpus": os.environ.get("CUDA_VISIBLE_DEVICES")}

for device in ("cpu", "auto"):
    print(device, [found["gpus"] for found in fan_out("look", None, look, [0], device, 1, 1)])
trials = tune.Tuner(tune.with_resources(look, {"cpu": 1, "gpu": 0.25})).fit()
print("trial", [trial.metrics["gpus"] for trial in trials])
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


def test_only_networks_ask_for_gpus_and_the_cluster_grows_to_them(elastic, out):
    assert len(elastic.live_nodes()) == 1
    drive(elastic, REPOSITORY / PIPELINE[0], *PIPELINE[1:], "--out", out)
    asked = Counter(
        (actor["class_name"].partition("(")[0], "GPU" in str(actor["required_resources"]))
        for actor in elastic.state("actors")
        if "CPU" in str(actor["required_resources"])
    )
    simulation, inference = ("MapWorker", False), ("MapWorker", True)
    assert set(asked) == {simulation, inference, ("ImplicitFunc", True), ("RayTrainWorker", True)}
    assert (asked[simulation], asked[inference]) == (1, 2)  # an actor each for calibration and search


def test_workers_see_only_the_gpus_that_they_asked_for(elastic):
    assert {"cpu ['']", "auto ['0']", "trial ['0']"} <= set(drive(elastic, "-c", SHOW_GPUS).splitlines())
