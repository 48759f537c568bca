"""Jobs through `ray job submit`, on the tests' cluster: a head, two nodes of one CPU, and an S3 server."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from benchmarks.timing import seconds
from tests.cluster.ray_cluster import Cluster
from tests.cluster.s3_server import S3Server

# The first job also has each node unpack the upload and compile its kernels.
_JOBS = [
    ("first job: calibrate 3 x 1e5 maps", "calibrate", {"maps": 100_000}),
    ("calibrate 3 x 1e5 maps", "calibrate", {"maps": 100_000}),
    ("calibrate 3 x 1e7 maps", "calibrate", {"maps": 10_000_000}),
    ("simulate 3e7 background maps", "simulate", {"maps": 30_000_000, "grb_fraction": 0}),
    ("the quick pipeline", "pipeline", {"preset": "quick"}),
]


def submitted(weed: Path) -> Iterator[tuple[str, str]]:
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(dir="/tmp")))  # short, for sockets
        s3 = S3Server(weed.absolute(), scratch / "s3")
        stack.callback(s3.stop)
        s3.start()
        cluster = Cluster(scratch / "c", s3)
        stack.callback(cluster.stop)
        cluster.start()
        cluster.resize(2)
        for number, (label, job, options) in enumerate(_JOBS):
            yield label, f"{seconds(cluster.submit(job, s3.folder(str(number)), **options).succeeds):.1f} s"
