import time

import pytest

from .workloads import CALIBRATION, SHARDS, counts

OUTAGE_SECONDS = 10  # and the server takes some 20 more to come back


@pytest.mark.slow
def test_calibration_waits_for_the_s3_server(cluster, s3, unbroken, out):
    job = cluster.submit("calibrate", out, **CALIBRATION)
    job.until(lambda: out.files("parts/"), "the first counts")
    stopped = time.time()
    s3.stop()
    try:
        impatient = cluster.laptop.grbray("simulate", "--maps", 10, "--out", out / "x", AWS_MAX_ATTEMPTS="1")
        impatient.fails_with("Could not connect")
        time.sleep(max(stopped + OUTAGE_SECONDS - time.time(), 0))
    finally:
        s3.start()
    job.succeeds()
    later = [written for _, written in out.files("parts/").values() if written.timestamp() > stopped + 5]
    assert 0 < len(later) < SHARDS
    assert counts(out) == counts(unbroken("calibrate", **CALIBRATION))
