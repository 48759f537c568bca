"""How simulation and calibration scale, and from that an estimate for a large cluster.

    python -m benchmarks.scaling [SHARDS]

It needs two idle cores, and writes to a temporary folder on this machine.
"""

import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from grbray.cluster.fanout import count_blocks
from grbray.cluster.runtime import start_ray
from grbray.stages.calibrate import calibrate
from grbray.stages.dataset import SHARD_MAPS
from grbray.stages.simulate import simulate

NODES, CPUS_PER_NODE, MAPS = 100, 16, 1e10
EMPTY_SHARDS_PER_SHARD = 20
Stage = Callable[..., object]
STAGES: dict[str, tuple[Stage, str]] = {
    "simulate": (partial(simulate, background=10.4, grb_fraction=0), "shard-*"),
    "calibrate": (partial(calibrate, background=[10.4], device="cpu"), "parts/*/*.npz"),
}


def measure(name: str, shards: int, shard_maps: int, workers: int) -> tuple[float, float, float]:
    """Seconds between shards once workers are warm, all other seconds, and the driver's CPU per block."""
    stage, pattern = STAGES[name]
    with tempfile.TemporaryDirectory() as folder:
        wall, cpu = time.perf_counter(), time.process_time()
        stage(folder, shards * shard_maps, shard_maps=shard_maps, workers=workers)
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
        written = sorted(path.stat().st_mtime for path in Path(folder).glob(pattern))
    steady = written[shards // 3 : -workers]  # towards the end, some workers have nothing left
    interval = (steady[-1] - steady[0]) / (len(steady) - 1)
    return interval, wall - interval * shards, cpu / count_blocks(shards, workers, wall)


def main(shards: int = 120) -> None:
    if shards < 9:
        sys.exit("error: a steady rate needs at least 9 shards")
    start_ray()
    for name in STAGES:
        one, start_up, _ = measure(name, shards, SHARD_MAPS, 1)
        two, _, _ = measure(name, shards, SHARD_MAPS, 2)
        empty_shards = shards * EMPTY_SHARDS_PER_SHARD
        overhead, _, driver = measure(name, empty_shards, 1, 1)
        all_shards = int(MAPS / SHARD_MAPS)
        by_workers = all_shards * 2 * two / (NODES * CPUS_PER_NODE)
        all_blocks = count_blocks(all_shards, NODES * CPUS_PER_NODE, all_shards * one)
        by_driver = all_blocks * driver
        print(
            f"{name}, measured on {shards} shards of {SHARD_MAPS} maps, and {empty_shards} of one map\n"
            f"  one worker            {SHARD_MAPS / one:12,.0f} maps/s\n"
            f"  two workers           {SHARD_MAPS / two:12,.0f} maps/s, {one / two:.2f} times as many\n"
            f"  start-up              {start_up:12.1f} s\n"
            f"  overhead per shard    {overhead * 1e3:12.1f} ms\n"
            f"  driver CPU per block  {driver * 1e3:12.1f} ms\n"
            f"  ESTIMATE, not measured, for {MAPS:.0e} maps on {NODES} nodes of {CPUS_PER_NODE} CPUs: "
            f"{start_up + max(by_workers, by_driver):.0f} s\n"
            f"  (start-up, and the longer of workers, {by_workers:.0f} s, and driver, {by_driver:.0f} s "
            f"for {all_blocks} blocks)",
            flush=True,
        )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
