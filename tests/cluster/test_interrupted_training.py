import io
import json

import numpy as np
import pytest

from grbray.networks.architecture import COMPACT

pytestmark = pytest.mark.slow
EPOCHS = 3


@pytest.fixture(scope="module")
def training(shared_cluster, unbroken):
    """Batches so small that progress is reported halfway through each epoch."""
    architecture = shared_cluster.head.folder / "small-batches.yaml"
    architecture.write_text(COMPACT.model_copy(update={"batch_size": 4, "epochs": EPOCHS}).model_dump_json())
    shared_cluster.resize(2)
    return {
        "architecture": architecture,
        "data": unbroken("simulate", maps=8000, shard_maps=1000, survey=True),
    }


def checkpointed_history(out):
    return json.loads(str(np.load(io.BytesIO(out.read("_checkpoint.npz")))["arr_0"]))


def freeze_mid_epoch(cluster, job, out):
    """Suspend the workers within an epoch that follows a checkpoint, and give them with its history."""

    def is_mid_epoch():
        return out.files("_checkpoint") and (
            0.25 < out.record("_progress.json")["done"] * EPOCHS - len(checkpointed_history(out)) < 0.75
        )

    def frozen():
        if is_mid_epoch():
            workers = [
                (node, one) for node in cluster.workers for one in node.processes("ray::RayTrainWorker")
            ]
            for _, process in workers:
                process.suspend()
            if is_mid_epoch():
                return workers
            for _, process in workers:
                process.resume()

    return job.until(frozen, "the middle of an epoch"), checkpointed_history(out)


def assert_continued(out, history):
    metrics = out.record("metrics.json")
    assert 0 < metrics["resumed_after_epoch"] == len(history) < EPOCHS
    assert metrics["history"][: len(history)] == history
    assert [entry["epoch"] for entry in metrics["history"]] == list(range(1, EPOCHS + 1))


def test_one_of_two_workers_is_killed(training, cluster, out):
    job = cluster.submit("train", out, workers=2, **training)
    ((_, survivor), (_, victim)), history = freeze_mid_epoch(cluster, job, out)
    victim.kill()
    survivor.resume()
    job.succeeds()
    assert_continued(out, history)


def test_the_node_that_holds_the_worker_and_its_examples_is_lost(training, cluster, unbroken, out):
    job = cluster.submit("train", out, **training)
    ((node, _),), history = freeze_mid_epoch(cluster, job, out)
    cluster.kill(node)
    job.succeeds()
    assert_continued(out, history)
    assert out.record("model.json")["digest"] == unbroken("train", **training).record("model.json")["digest"]


def test_the_driver_is_killed(training, one_cpu, unbroken, out):
    job = one_cpu.submit("train", out, **training)
    _, history = freeze_mid_epoch(one_cpu, job, out)
    one_cpu.kill_driver(job)
    assert not out.is_complete
    one_cpu.submit("train", out, **training).succeeds()
    assert_continued(out, history)
    assert out.record("model.json")["digest"] == unbroken("train", **training).record("model.json")["digest"]
