import pytest
from botocore.exceptions import ClientError

from .s3_server import BUCKET
from .workloads import PIPELINE, TRIALS

pytestmark = pytest.mark.slow


def test_the_pipeline_runs_from_ray_job_submit_into_s3(pipeline):
    stages = [pipeline / name for name in ("simulate", "sweep", "train", "calibrate", "search")]
    assert all(stage.is_complete for stage in (pipeline, *stages))
    _, sweep, train, calibrate, search = stages
    assert "failed" not in list(sweep.table("trials.ecsv")["status"])
    assert len(sweep.table("trials.ecsv")) == TRIALS
    assert set(train.files()) == {"_manifest.json", "model.json", "weights.npz", "metrics.json"}
    thresholds, results = calibrate.table("thresholds.ecsv"), search.table("results.ecsv")
    assert set(thresholds["n_maps"]) == {3000}
    models = {table.meta["configuration"]["model"] for table in (thresholds, results)}
    assert models == {train.record("model.json")["digest"]}
    assert None not in results["sigma"].tolist()
    injected = (pipeline / "archive").table("triggers.ecsv")
    brightest = results[results["name"] == injected["name"][injected["true_flux"].argmax()]]
    assert brightest["sigma_likelihood"][0] > 5  # the network has had too few steps to be asked


def test_the_bucket_policy_lets_no_node_delete_a_result(s3):
    for user in ("grbray-head", "grbray-worker"):
        s3.client(user).put_object(Bucket=BUCKET, Key="kept/weights.npz", Body=b"")
        with pytest.raises(ClientError, match="AccessDenied"):
            s3.client(user).delete_object(Bucket=BUCKET, Key="kept/weights.npz")


def test_a_search_with_a_detection_runs_again_under_the_policy_in_a_folder_from_the_console(
    pipeline, shared_cluster, s3, out
):
    s3.client("owner").put_object(Bucket=BUCKET, Key=f"{str(out).rpartition('/')[2]}/", Body=b"")
    archive = pipeline / "archive"
    triggers = archive.table("triggers.ecsv")
    burst = triggers[triggers["true_flux"].argmax()]
    where = ["--time", burst["trigger_time"], "--ra", burst["ra"], "--dec", burst["dec"]]
    for _ in range(2):
        shared_cluster.laptop.grbray("search", *where, "--archive", archive, "--out", out).succeeds()
        assert out.files("figures/row0") and out.is_complete


def test_worker_nodes_import_the_uploaded_package(cluster):
    script = cluster.head.folder / "locate.py"
    script.write_text(
        "import ray\nprint(ray.get(ray.remote(lambda: __import__('grbray').__file__).remote()))"
    )
    output = cluster.run("python", script).succeeds()
    assert any(f"{worker.folder}/ray/" in output for worker in cluster.workers), output


def test_a_rerun_skips_the_finished_stages(pipeline, shared_cluster):
    kept = ("simulate/", "sweep/", "train/", "calibrate/", "search/records/")
    before = [pipeline.files(prefix) for prefix in kept]
    shared_cluster.run("python", *PIPELINE, "--out", pipeline).succeeds()
    assert [pipeline.files(prefix) for prefix in kept] == before


def test_no_log_or_output_holds_a_credential(pipeline, shared_cluster, s3):
    credentials = [shared_cluster.token, *s3.keys["grbray-head"], *s3.keys["grbray-worker"]]
    logs = {*shared_cluster.folder.glob("*/*.log"), *shared_cluster.folder.glob("*/ray/session_2*/logs/**/*")}
    contents = {str(log): log.read_bytes() for log in logs if log.is_file()}
    assert any("job-driver" in name for name in contents) and any("worker-" in name for name in contents)
    contents |= {name: pipeline.read(name) for name in pipeline.files()}
    assert not [name for name, content in contents.items() for one in credentials if one.encode() in content]
