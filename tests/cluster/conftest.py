import os
import secrets
import shutil
import tempfile
from functools import cache
from pathlib import Path

import pytest

from .ray_cluster import Cluster
from .s3_server import S3Server
from .workloads import PIPELINE


@pytest.fixture(scope="package")
def scratch():
    """Not pytest's own folder, whose path is too long for Ray's sockets."""
    folder = Path(tempfile.mkdtemp(prefix="gr", dir="/tmp"))
    yield folder
    shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture(scope="package")
def s3(scratch):
    binary = os.environ.get("GRBRAY_WEED") or shutil.which("weed")
    if not binary:
        pytest.skip("SeaweedFS is not installed: put `weed` on PATH, or name it in GRBRAY_WEED")
    server = S3Server(Path(shutil.which(binary) or binary).absolute(), scratch / "s3")
    try:
        server.start()
        yield server
    finally:
        server.stop()


@pytest.fixture(scope="package")
def shared_cluster(scratch, s3):
    cluster = Cluster(scratch / "c", s3)
    try:
        cluster.start()
        yield cluster
    finally:
        cluster.stop()


@pytest.fixture
def cluster(shared_cluster):
    """A head and two worker nodes of one CPU each."""
    return shared_cluster.resize(2)


@pytest.fixture
def one_cpu(shared_cluster):
    return shared_cluster.resize(1)


@pytest.fixture
def out(s3):
    return s3.folder(secrets.token_hex(4))


@pytest.fixture(scope="package")
def unbroken(shared_cluster):
    """Gives the folder of a job in which nothing went wrong, running it only once."""

    @cache
    def run(job, **options):
        folder = shared_cluster.s3.folder(f"unbroken/{secrets.token_hex(4)}")
        shared_cluster.submit(job, folder, **options).succeeds()
        return folder

    return run


@pytest.fixture(scope="package")
def pipeline(shared_cluster):
    folder = shared_cluster.s3.folder("pipeline")
    shared_cluster.resize(2).run("python", *PIPELINE, "--out", folder).succeeds()
    return folder
