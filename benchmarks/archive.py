"""Speed and memory of exposure maps and archive reading, for `benchmarks.speed`. Times are CPU seconds."""

import gzip
import os
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import numpy as np

import grbray
from grbray.archive import Archive
from grbray.instruments.agile.response import ALBEDO_RADIUS, FIELD_OF_VIEW, Response, load_response
from grbray.maps.exposure import exposure_map
from grbray.maps.grid import GRID
from grbray.simulation.archive import write_archive
from grbray.simulation.demo import DEMO_START, live_times, visible_position
from grbray.simulation.spinning import spinning_history
from grbray.sky.directions import Field
from grbray.sky.pointing import PointingHistory
from grbray.sky.time import DAY, Instant

LOG_DAYS, EVT_DAYS = 3, 16


class Row(NamedTuple):
    path: str
    size: str
    measured: float
    baseline: float
    ratio: float  # measured over baseline
    target: str


def row(path: str, size: str, measured: float, baseline: float, most: float) -> Row:
    return Row(path, size, measured, baseline, measured / baseline, f"ratio at most {most:g}")


def cpu_seconds(work: Callable[..., object], *arguments: object, **options: object) -> float:
    start = time.process_time()
    work(*arguments, **options)
    return time.process_time() - start


def plain_exposure(
    field: Field, history: PointingHistory, response: Response, dispersion: bool
) -> np.ndarray:
    """The definition of an exposure map, summed row by row in NumPy."""
    pixels, total = GRID.directions @ field.equatorial_axes, np.zeros(GRID.size**2)
    for livetime, boresight, earth in zip(history.livetime, history.boresight, history.earth, strict=True):
        off_axis = np.degrees(np.arccos(np.clip(pixels @ boresight, -1, 1)))
        seen = (off_axis < FIELD_OF_VIEW) & (pixels @ earth < np.cos(np.radians(ALBEDO_RADIUS)))
        total += livetime * response.area(off_axis, dispersion) * seen
    return (total * GRID.solid_angles).reshape(GRID.shape)


def exposure_maps() -> list[Row]:
    """Fields that the boresight crosses in mid-window: the case in which fewest rows can be skipped."""
    rows = []
    for seconds in (20, 200, 2000):
        history = spinning_history(DEMO_START + 3000, seconds)
        field = Field.towards(history.boresight[len(history.time) // 2])
        arguments = (field, history, load_response(), True)
        exposure_map(*arguments)
        measured, baseline = (cpu_seconds(method, *arguments) for method in (exposure_map, plain_exposure))
        rows.append(row("exposure map / plain NumPy (s)", f"{seconds} s", measured, baseline, 0.1))
    return rows


def flight_size_archive(folder: Path) -> Archive:
    if not any(folder.glob("EVT/*.EVT.gz")):
        for kind, days in (("LOG", LOG_DAYS), ("EVT", EVT_DAYS)):
            write_archive(folder, DEMO_START, DEMO_START + days * DAY, flight_size=True, kinds=[kind])
    return Archive(folder)


@contextmanager
def empty_cache() -> Iterator[None]:
    with tempfile.TemporaryDirectory() as folder, patch.dict(os.environ, GRBRAY_CACHE=folder):
        yield


def decompress(location: str) -> None:
    with gzip.open(location) as stream:
        while stream.read(2**20):
            pass


def reading(folder: Path) -> list[Row]:
    archive, rows = flight_size_archive(folder), []
    window = [(DEMO_START + 3000, DEMO_START + 3200)]
    archive.covered(*window[0])
    for kind in ("LOG", "EVT"):
        location = min(file.location for file in archive.files if file.kind == kind)
        size = f"{kind}, {Path(location).stat().st_size / 1e6:.0f} MB"
        with empty_cache():
            first, again = (cpu_seconds(archive.shares, kind, window) for _ in range(2))
        rows.append(row("first read / plain gzip (s)", size, first, cpu_seconds(decompress, location), 1.3))
        rows.append(row("cached read / first read (s)", size, again, first, 0.2))
    return rows


def search_triggers(archive: Archive, count: int, error_radius: float) -> list[float]:
    """CPU seconds to read 32 hours and search them, for each of `count` triggers that share nothing."""

    def search(time: float) -> None:
        grbray.observe(
            archive, Instant(time).utc, *visible_position(time), error_radius=error_radius
        ).search()

    return [
        cpu_seconds(search, time)
        for time in live_times(DEMO_START + 1.5 * DAY, DEMO_START + 2.9 * DAY, count)
    ]


def cached_triggers(folder: Path) -> list[Row]:
    archive, rows = flight_size_archive(folder), []
    with empty_cache():
        search_triggers(archive, 3, 0)
        for error_radius in (0, 10):
            slowest = max(search_triggers(archive, 5, error_radius))
            rows.append(row("slowest cached trigger / budget (s)", f"error {error_radius}°", slowest, 0.4, 1))
    return rows


def _peak_gigabytes(archive: Archive, count: int) -> float:
    with empty_cache():
        search_triggers(archive, count, 10)
    # Unlike getrusage, this figure does not inherit the parent's peak.
    peak = next(line for line in Path("/proc/self/status").read_text().splitlines() if "VmHWM" in line)
    return int(peak.split()[1]) * 1024 / 1e9


def peak_memory(folder: Path) -> list[Row]:
    """Of a fresh process with an empty cache. Linux only."""
    archive, rows = flight_size_archive(folder), []
    for count in (3, 30):
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            peak = pool.submit(_peak_gigabytes, archive, count).result()
        rows.append(row("peak memory / budget (GB)", f"{count} triggers", peak, 2, 1))
    return rows


def all_rows(folder: Path) -> list[Row]:
    return [*exposure_maps(), *reading(folder), *cached_triggers(folder), *peak_memory(folder)]
