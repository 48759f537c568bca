"""Wall time and peak memory, of a function or of a command with all its processes."""

import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil


@dataclass(frozen=True)
class Timing:
    seconds: float
    cpu_seconds: float  # up to half a second short for each process
    largest_gb: float  # the resident memory of the largest process
    total_gb: float  # summed over processes, counting shared libraries in each

    def __str__(self) -> str:
        memory = f"{self.largest_gb:.2f} GB largest process, {self.total_gb:.1f} GB summed"
        return f"{self.seconds:.2f} s, {self.cpu_seconds:.1f} s of CPU, {memory}"


def seconds(work: Callable[..., object], *arguments: object, **options: object) -> float:
    start = time.perf_counter()
    work(*arguments, **options)
    return time.perf_counter() - start


def with_memory(work: Callable[..., object], *arguments: object) -> str:
    """Of a call in this process, with the most that its resident memory grew."""
    process = psutil.Process()
    sizes = [process.memory_info().rss]
    with ThreadPoolExecutor(1) as pool:
        taken = pool.submit(seconds, work, *arguments)
        while wait([taken], 0.02).not_done:
            sizes.append(process.memory_info().rss)
    return f"{taken.result():.2f} s, {(max(sizes) - sizes[0]) / 1e9:.2f} GB more memory"


def command(*words: object) -> Timing:
    """Of `grbray` with these words."""
    start, largest, total = time.perf_counter(), 0, 0
    used: dict[int, float] = {}
    program = Path(sys.executable).with_name("grbray")
    process = psutil.Popen([program, *map(str, words)], stdout=subprocess.DEVNULL)
    while True:
        with suppress(psutil.Error):
            family = process, *process.children(recursive=True)
            used |= {one.pid: sum(one.cpu_times()[:2]) for one in family}
            sizes = [one.memory_info().rss for one in family]
            largest, total = max(largest, *sizes), max(total, sum(sizes))
        with suppress(psutil.TimeoutExpired):
            if process.wait(0.5):
                raise RuntimeError(f"grbray {words[0]} failed")
            return Timing(time.perf_counter() - start, sum(used.values()), largest / 1e9, total / 1e9)
