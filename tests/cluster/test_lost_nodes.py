import pytest

from .workloads import CALIBRATION, SHARD_MAPS, SHARDS, SIMULATION, counts, interrupt

pytestmark = pytest.mark.slow


def kill_a_working_node(cluster, job):
    worker, _ = job.until(lambda: cluster.at_work("ray::MapWorker"), "a node to be at work")[0]
    cluster.kill(worker)


def test_simulation_survives_the_loss_of_a_node(cluster, unbroken, out):
    expected = unbroken("simulate", **SIMULATION).checksums("shard-")
    job = cluster.submit("simulate", out, **SIMULATION)
    interrupt(job, out, "shard-", SHARDS, lambda: kill_a_working_node(cluster, job))
    job.succeeds()
    assert out.checksums("shard-") == expected and len(expected) == SHARDS


def test_calibration_of_stored_shards_survives_the_loss_of_a_node(cluster, unbroken, out):
    expected = counts(unbroken("calibrate", **CALIBRATION))
    job = cluster.submit("calibrate", out, shards=unbroken("simulate", **SIMULATION))
    interrupt(job, out, "parts/", SHARDS, lambda: kill_a_working_node(cluster, job))
    job.succeeds()
    assert counts(out) == expected
    assert set(out.table("thresholds.ecsv")["n_maps"]) == {SHARDS * SHARD_MAPS}
