"""Speed and memory of the scan, in CPU seconds: python -m benchmarks.scan FOLDER [SECTION...]

The simulated archives are written into FOLDER, and kept for the next run.
"""

import math
import sys
from pathlib import Path
from resource import RUSAGE_SELF, getrusage

import numpy as np

from benchmarks.archive import cpu_seconds, decompress, empty_cache
from grbray.archive import Archive
from grbray.simulation import archive, lat_files
from grbray.simulation.demo import DEMO_START
from grbray.sky.time import DAY
from grbray.stages.scan_chunk import CONTEXT, CORE, ChunkScan, Task, tasks_for

START = math.ceil(DEMO_START / CORE) * CORE
_SHORT_DAY = 1 / 8  # of each day that has data, in the archive that shows the scaling


def scan(folder: Path, start: float, stop: float, passes: range = range(1)) -> None:
    work = ChunkScan(None, Archive(folder), None, (start, stop), 0)
    for task in tasks_for((start, stop), 0):
        work(Task(task.chunk, passes))


def peak_memory() -> str:
    """On Linux. Run a section alone for its own figure."""
    return f"peak memory so far {getrusage(RUSAGE_SELF).ru_maxrss / 1e6:.2f} GB"


def warm_up(folder: Path) -> None:
    """Imports and compiled kernels, which a worker pays for once."""
    if not (folder / "hour").exists():
        archive.write_archive(folder / "hour", START, START + 3600)
    scan(folder / "hour", START, START + 3600, range(2))


def agile(folder: Path) -> None:
    """One chunk in the middle of an archive, which must read its context too."""
    if not folder.exists():
        archive.write_archive(folder, START - CONTEXT, START + CORE + CONTEXT, flight_size=True)
    files, days = Archive(folder).files, CORE / DAY
    plain = sum(cpu_seconds(decompress, file.location) for file in files) / (CORE + 2 * CONTEXT) * DAY
    with empty_cache():
        first = cpu_seconds(scan, folder, START, START + CORE) / days
        one, two = (cpu_seconds(scan, folder, START, START + CORE, range(1, stop)) / days for stop in (2, 3))
    print(f"AGILE, a day: {first:.2f} s, decompression {plain:.2f} s, ratio {first / plain:.2f} (at most 5)")
    print(f"AGILE, a day: {two - one:.2f} s for each redraw, {peak_memory()}")


def lat(folder: Path) -> None:
    """A week from the start of a chunk, so that two chunks each read all of it."""
    if not folder.exists():
        lat_files.write_archive(folder, START, START + 7 * DAY)
    with empty_cache():
        seconds = cpu_seconds(scan, folder, START, START + 7 * DAY)
    photons = len(Archive(folder).observe(START, START + 7 * DAY).events)
    print(
        f"LAT, a week with {photons} photons after the cuts: {seconds:.1f} s (at most 300), {peak_memory()}"
    )


def scaling(folder: Path) -> None:
    """One chunk and ten, of AGILE. To be quick, the archive has three hours of each day."""
    if not folder.exists():
        for day in np.arange(START - 2 * DAY, START + 10 * CORE + 2 * DAY, DAY):
            archive.write_archive(folder, day, day + _SHORT_DAY * DAY)
    for chunks in (1, 10):
        with empty_cache():
            seconds = cpu_seconds(scan, folder, START, START + chunks * CORE)
        print(f"{chunks * CORE / DAY:g} days: {seconds:.1f} s, {peak_memory()}")


if __name__ == "__main__":
    root, sections = Path(sys.argv[1]), {one.__name__: one for one in (agile, lat, scaling)}
    warm_up(root)
    for name in sys.argv[2:] or sections:
        sections[name](root / name)
