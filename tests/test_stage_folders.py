"""A stage's folder has one owner: one configuration, and one release."""

import os
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import fsspec
import pytest

from grbray import storage
from grbray.errors import GrbrayError
from grbray.stages import stage
from grbray.stages.records import read_record
from grbray.stages.simulate import simulate
from grbray.stages.stage import Stage
from tests.cluster.s3_server import BUCKET, S3Server


@pytest.fixture
def bucket(tmp_path, monkeypatch):
    if "GRBRAY_WEED" not in os.environ:
        pytest.skip("GRBRAY_WEED is not set")
    server = S3Server(os.environ["GRBRAY_WEED"], tmp_path / "s3")
    for name, value in server.variables("owner").items():
        monkeypatch.setenv(name, value)
    try:
        server.start()
        fsspec.get_filesystem_class(
            "s3"
        ).clear_instance_cache()  # an earlier test's client has another server
        yield f"s3://{BUCKET}"
    finally:
        fsspec.get_filesystem_class("s3").clear_instance_cache()
        server.stop()


@pytest.mark.parametrize("place", ["tmp_path", pytest.param("bucket", marks=pytest.mark.slow)])
def test_of_runs_that_all_find_a_folder_empty_one_gets_it(request, place, monkeypatch):
    folder, barrier = f"{request.getfixturevalue(place)}/out", Barrier(4, timeout=60)
    list_files = storage.list_files
    monkeypatch.setattr(storage, "list_files", lambda folder: (list_files(folder), barrier.wait())[0])
    with ThreadPoolExecutor(4) as pool:
        runs = [pool.submit(Stage, folder, "search", {"seed": seed}, ["results"]) for seed in range(4)]
    (winner,) = [run.result() for run in runs if not run.exception()]
    for error in filter(None, (run.exception() for run in runs)):
        assert "just claimed" in str(error)
    assert read_record(f"{folder}/_manifest.json")["configuration"] == winner.configuration


def test_a_run_that_a_larger_one_overtook_does_not_mark_it_complete(tmp_path):
    smaller = Stage(tmp_path, "simulate", {}, [], extent=1)
    Stage(tmp_path, "simulate", {}, [], extent=2)
    with pytest.raises(GrbrayError, match="more than 1"):
        smaller.finish()


def test_a_folder_made_in_the_s3_console_is_a_folder(monkeypatch):
    listed = {name: {"size": 0} for name in ("bucket/out/", "bucket/out/figures/", "bucket/out/a")}
    system = storage.filesystem("s3://bucket")
    monkeypatch.setattr(system, "find", lambda *_, **__: listed)
    assert storage.list_files("s3://bucket/out") == {"a": 0}


def test_a_new_release_adds_nothing_to_an_old_folder_and_leaves_its_stamp(tmp_path, monkeypatch):
    def contents():
        return {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}

    options = {"shard_maps": 10}
    simulate(tmp_path / "done", 10, **options)
    Stage(tmp_path / "begun", "train", {}, ["weights"])
    Stage(tmp_path / "searched", "search", {}, []).finish()
    monkeypatch.setattr(stage, "__version__", "99")
    before = contents()
    simulate(tmp_path / "done", 10, **options)
    Stage(tmp_path / "searched", "search", {}, []).finish()
    for rerun in (
        lambda: simulate(tmp_path / "done", 20, **options),
        lambda: Stage(tmp_path / "begun", "train", {}, ["weights"]),
        Stage(tmp_path / "searched", "search", {}, []).require_own_release,
    ):
        with pytest.raises(GrbrayError, match="mixed with those of 99"):
            rerun()
    assert contents() == before
