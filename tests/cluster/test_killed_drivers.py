"""Each job starts and resumes on a single CPU, so these also show that no stage hangs there."""

import pytest

from .workloads import CALIBRATION, SHARDS, SIMULATION, counts, interrupt

pytestmark = pytest.mark.slow


def kill_and_rerun(cluster, stage, out, prefix, total, **options):
    job = cluster.submit(stage, out, **options)
    before = interrupt(job, out, prefix, total, lambda: cluster.kill_driver(job))
    cluster.submit(stage, out, **options).succeeds()
    after = out.files(prefix)
    assert len(after) == total and out.is_complete
    assert before.items() <= after.items(), "finished work was done again"


def test_simulation_resumes(one_cpu, unbroken, out):
    kill_and_rerun(one_cpu, "simulate", out, "shard-", SHARDS, **SIMULATION)
    assert out.checksums("shard-") == unbroken("simulate", **SIMULATION).checksums("shard-")


def test_calibration_resumes(one_cpu, unbroken, out):
    kill_and_rerun(one_cpu, "calibrate", out, "parts/", SHARDS, **CALIBRATION)
    assert counts(out) == counts(unbroken("calibrate", **CALIBRATION))


def test_a_sweep_resumes(one_cpu, out):
    kill_and_rerun(one_cpu, "sweep", out, "trials/", 3, trials=3)
    trials = out.table("trials.ecsv")
    assert list(trials["trial"]) == [0, 1, 2] and len(set(trials["shape"])) == 3
    assert "failed" not in list(trials["status"])


def test_a_search_resumes(one_cpu, unbroken, pipeline, out):
    archive, shifts = pipeline / "archive", 2
    options = {"files": str(archive / "triggers.ecsv"), "archive": str(archive), "shifts": shifts}
    total = len(archive.table("triggers.ecsv")) * (1 + shifts)
    kill_and_rerun(one_cpu, "search", out, "records/", total, **options)
    assert out.checksums("records/") == unbroken("search", **options).checksums("records/")
    assert len(out.table("results.ecsv")) + len(out.table("control.ecsv")) == total
