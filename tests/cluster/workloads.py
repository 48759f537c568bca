"""Jobs that are as small as they can be while leaving time for a kill."""

SHARDS, SHARD_MAPS = 200, 2000
_SIZES = {"maps": SHARDS * SHARD_MAPS, "shard_maps": SHARD_MAPS}
SIMULATION = {**_SIZES, "background": 10.4, "grb_fraction": 0}
CALIBRATION = {**_SIZES, "background": 10.4}
TRIALS = 2
_TINY = f"--preset quick --training-maps 2000 --epochs 1 --calibration-maps 3000 --trials {TRIALS}"
PIPELINE = ["jobs/pipeline.py", *_TINY.split()]


def interrupt(job, out, prefix, total, breakage):
    """Call `breakage` while files are being written, and prove that it came before the last of them."""
    job.until(lambda: len(out.files(prefix)) >= max(total // 20, 1), f"the first of {prefix}*")
    breakage()
    written = out.files(prefix)
    assert 0 < len(written) < total and not out.is_complete
    return written


def counts(out):
    return {name: out.table(name).as_array().tolist() for name in ("thresholds.ecsv", "p_values.ecsv")}
