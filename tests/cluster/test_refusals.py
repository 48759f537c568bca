"""What can never work ends with one line that says why."""

import pytest

from .processes import needs_own_disk
from .s3_server import BUCKET

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ("simulate --maps 10 --workers 3", "3 workers of 1 CPU can never start: this cluster has room for 2"),
        ("calibrate --maps 10 --device gpu", "1 GPU can never start: this cluster has room for 0"),
    ],
)
def test_an_impossible_request_fails(cluster, out, arguments, complaint):
    cluster.head.grbray(*arguments.split(), "--out", out, RAY_ADDRESS=cluster.address).fails_with(complaint)


@needs_own_disk
def test_an_output_folder_that_workers_cannot_see(cluster, out):
    hidden = cluster.head.folder / "hidden"
    simulate = ["simulate", "--maps", 300, "--survey"]
    cluster.head.grbray(*simulate, "--out", out, RAY_ADDRESS=cluster.address).succeeds()
    for arguments in (simulate, ["train", "--data", out]):
        job = cluster.head.grbray(*arguments, "--out", hidden / arguments[0], RAY_ADDRESS=cluster.address)
        job.fails_with(f"error: a worker cannot see {hidden}")


@needs_own_disk
def test_an_archive_that_workers_cannot_see_is_not_reported_as_damaged(cluster, pipeline, out):
    archive, stored = cluster.head.folder / "archive", pipeline / "archive"
    for name in stored.files():
        (archive / name).parent.mkdir(parents=True, exist_ok=True)
        (archive / name).write_bytes(stored.read(name))
    arguments = [archive / "triggers.ecsv", "--archive", archive, "--out", out]
    job = cluster.head.grbray("search", *arguments, RAY_ADDRESS=cluster.address)
    job.fails_with(f"a worker cannot see {archive}")
    assert not out.files("records/")


def test_wrong_credentials(shared_cluster, out):
    job = shared_cluster.laptop.grbray(
        "simulate", "--maps", 10, "--out", out, AWS_SECRET_ACCESS_KEY="mistyped"
    )
    job.fails_with(str(out), "check the S3 credentials")
    assert "mistyped" not in job.output


@pytest.mark.parametrize(
    ("location", "complaint"),
    [(f"s3://{BUCKET}-2/maps", "bucket does not exist"), ("s3://", "names no bucket")],
)
def test_a_missing_bucket(shared_cluster, s3, location, complaint):
    job = shared_cluster.laptop.grbray("simulate", "--maps", 10, "--out", location, **s3.variables("owner"))
    job.fails_with(location, complaint)
    assert [bucket["Name"] for bucket in s3.client("owner").list_buckets()["Buckets"]] == [BUCKET]
