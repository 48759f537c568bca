"""Jobs through `ray job submit`, on the tests' cluster: a head, two nodes of one CPU, and an S3 server."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from benchmarks.searches import LAT_BURST, reference
from benchmarks.timing import seconds
from tests.cluster.ray_cluster import Cluster
from tests.cluster.s3_server import Folder, S3Server


def _jobs(pipeline: Folder) -> list[tuple[str, str, dict[str, Any]]]:
    """The first job also has each node unpack the upload and compile its kernels."""
    demo, lat = pipeline / "archive", reference() / "lat" / "grb080916c"
    return [
        ("first job: calibrate 3 x 1e5 maps", "calibrate", {"maps": 100_000}),
        ("calibrate 3 x 1e7 maps", "calibrate", {"maps": 10_000_000}),
        ("simulate 3e7 background maps", "simulate", {"maps": 30_000_000, "grb_fraction": 0}),
        ("the quick pipeline", "pipeline", {"out": pipeline, "preset": "quick"}),
        ("search its six triggers", "search", {"files": demo / "triggers.ecsv", "archive": demo}),
        ("scan its twelve hours", "scan", {"archive": demo}),
        ("search GRB 080916C in LAT's files", "search", {"archive": lat, **LAT_BURST}),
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
        for number, (label, job, options) in enumerate(_jobs(s3.folder("pipeline"))):
            submission = cluster.submit(job, **{"out": s3.folder(str(number))} | options)
            yield label, f"{seconds(submission.succeeds):.1f} s"
