import numpy as np
import pytest

from grbray.simulation.archive import write_archive
from grbray.simulation.demo import DEMO_START, live_times, visible_position
from grbray.simulation.sources import Burst
from grbray.stages.scan_chunk import CORE

from .s3_server import BUCKET
from .test_lost_nodes import kill_a_working_node
from .workloads import interrupt

CHUNKS, SECONDS = 12, 4000


@pytest.mark.slow
def test_a_scan_survives_the_loss_of_a_node(cluster, unbroken, out, s3, tmp_path):
    for start in DEMO_START + 3 * CORE * np.arange(CHUNKS):
        (time,) = live_times(start, start + SECONDS, 1)
        write_archive(tmp_path, start, start + SECONDS, bursts=[Burst(time, *visible_position(time), 1e-3)])
    archive = s3.folder("scanned")
    for path in tmp_path.glob("*/*.gz"):
        s3.client("owner").put_object(Bucket=BUCKET, Key=f"scanned/{path.name}", Body=path.read_bytes())

    options = {"archive": archive, "redraws": 2}
    expected = unbroken("scan", workers=1, **options).table("candidates.ecsv")
    job = cluster.submit("scan", out, **options)
    interrupt(job, out, "chunks/", CHUNKS, lambda: kill_a_working_node(cluster, job))
    job.succeeds()
    assert out.table("candidates.ecsv").as_array().tolist() == expected.as_array().tolist()
    assert (expected["score"] > 0).sum() == CHUNKS
