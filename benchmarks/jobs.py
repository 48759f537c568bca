"""Jobs through `ray job submit`, on the tests' cluster: a head, two nodes of one CPU, and an S3 server."""

import tempfile
from argparse import Namespace
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from benchmarks.searches import (
    LAT_BURST,
    SKY_MAPS,
    archive_around,
    flight_archive,
    random_triggers,
    reference,
    simulated_days,
)
from benchmarks.timing import seconds
from benchmarks.validation.search.skies import flight_day
from tests.cluster.ray_cluster import Cluster
from tests.cluster.s3_server import S3Server

_OBSERVE = "import grbray, sys; grbray.observe(sys.argv[1], sys.argv[2], *map(float, sys.argv[3:])).search()"


def _jobs(options: Namespace) -> Iterator[tuple[str, str, dict[str, Any]]]:
    """The first of each kind also has the nodes compile their kernels for the upload."""
    for label, maps in (("first: 3 x 1e5", 100_000), ("3 x 1e5", 100_000), ("3 x 1e7", 10_000_000)):
        yield f"calibrate, {label} maps", "calibrate", {"maps": maps}
    yield "simulate 3e7 background maps", "simulate", {"maps": 30_000_000, "grb_fraction": 0}
    yield "the quick pipeline", "pipeline", {"preset": "quick"}
    yield (
        "search GRB 080916C in LAT's files",
        "search",
        {"archive": reference() / "lat" / "grb080916c", **LAT_BURST},
    )
    sky_map = reference() / "skymaps" / SKY_MAPS[0]
    yield (
        "search GW170817's map",
        "search",
        {"files": sky_map, "archive": archive_around(sky_map, options.folder)},
    )
    for days in (3, *[30] * options.large):
        yield f"scan {days} simulated days", "scan", {"archive": simulated_days(days, options.folder)}
    for n in (*[6000] * options.large, 600):
        table = options.scratch / f"job{n}.ecsv"
        random_triggers(flight_day(reference()), n).write(table)
        yield (
            f"search {n} triggers on the flight day",
            "search",
            {"files": table, "archive": flight_archive(options.scratch)},
        )


def submitted(weed: Path, options: Namespace) -> Iterator[tuple[str, str]]:
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(dir="/tmp")))  # short, for sockets
        s3 = S3Server(weed.absolute(), scratch / "s3")
        stack.callback(s3.stop)
        s3.start()
        cluster = Cluster(scratch / "c", s3)
        stack.callback(cluster.stop)
        cluster.start()
        cluster.resize(2)
        for number, (label, job, settings) in enumerate(_jobs(options)):
            out = s3.folder(str(number))
            yield label, f"{seconds(cluster.submit(job, out, **settings).succeeds):.1f} s"
        lat = reference() / "lat" / "grb080916c"
        for label, words in {
            "a job that does nothing": ["-c", "pass"],
            "stack those 600": ["-m", "grbray.cli", "stack", out],
            "observe GRB 080916C, and search it": ["-c", _OBSERVE, lat, *LAT_BURST.values()],
        }.items():
            yield label, f"{seconds(cluster.run('python', *words).succeeds):.1f} s"
