"""The sections that validate the search on Fermi-LAT data: the figures of docs/lat.md."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from functools import cache
from pathlib import Path

from astropy.io import fits
from astropy.table import Table

from benchmarks.validation.search import added_bursts, alarms
from benchmarks.validation.search.searcher import Searcher
from benchmarks.validation.search.sections import light_curve
from benchmarks.validation.search.skies import MIDDLE
from benchmarks.validation.sections import Rows
from grbray.archive import Archive
from grbray.instruments.observation import Observation
from grbray.simulation.demo import live_times, visible_position
from grbray.simulation.lat import BACKGROUND, simulate_observation
from grbray.simulation.lat_files import write_archive
from grbray.sky.time import DAY, Instant

_WEEK_G_ISO = 10.0  # gives a week's file 1.5 million photons
_MORE_TRIGGERS = 20


@cache
def nova_field(reference: Path) -> Observation:
    archive = Archive(reference / "lat" / "nova")
    return archive.observe(*archive.extent())


def lat_flight_triggers(options: argparse.Namespace) -> Rows:
    """Random triggers in the nova's field: observed over stated rates. Needs GRBRAY_REFERENCE_DATA."""
    if options.reference:
        search = Searcher(nova_field(options.reference), None)
        for name, row in alarms.at_random(search, round(2000 * options.scale), options.seed).items():
            yield (name,), row


def lat_fluences(options: argparse.Namespace) -> Rows:
    """Coverage and bias, for simulated bursts anywhere in LAT's field of view."""
    observation = simulate_observation(MIDDLE, MIDDLE + 12 * 3600, seed=options.seed)
    search, n = Searcher(observation, None), round(200 * options.scale)
    cases = [(duration, duration > 1, 0.1, None) for duration in (0.1, 30, 2000)]
    cases += [(200, False, error, None) for error in (0.1, 10)]
    cases += [(2000, False, 0.1, None), (30, False, 0.1, 1.7), (30, False, 0.1, 2.5)]
    for number, (duration, decaying, error, index) in enumerate(cases):
        shape, seed = replace(light_curve(duration, decaying), index=index), 100 * options.seed + number
        labels = f"{duration:g} s", "decaying" if decaying else "flat", f"error {error:g}°"
        labels += (f"index {shape.index_for(observation.response):g}",)
        yield labels, added_bursts.fluences(search, observation.response, shape, n, error, seed)


def lat_week(options: argparse.Namespace) -> Rows:
    """`grbray search` on a simulated week, in a new process with an empty cache of rows."""
    with tempfile.TemporaryDirectory() as folder:
        background = replace(BACKGROUND, g_iso=_WEEK_G_ISO)
        photons, _ = write_archive(f"{folder}/week", MIDDLE, MIDDLE + 7 * DAY, background=background)
        times = live_times(MIDDLE + 2 * DAY, MIDDLE + 6.5 * DAY, 1 + _MORE_TRIGGERS)
        for error in (0.1, 10):
            rows = [(Instant(one).utc, *visible_position(one, instrument="lat"), error) for one in times]
            one, many = (_cold_search(folder, rows[:count]) for count in (1, len(rows)))
            yield (
                (f"error {error:g}°",),
                {
                    "photons": fits.getval(photons, "NAXIS2", 1),
                    **one,
                    "each further, CPU s": (many["CPU s"] - one["CPU s"]) / _MORE_TRIGGERS,
                    "MB with them": many["MB"],
                },
            )


def _cold_search(folder: str, rows: list[tuple]) -> dict[str, float]:
    run = tempfile.mkdtemp(dir=folder)
    Table(rows=rows, names=("time", "ra", "dec", "error_radius")).write(f"{run}/triggers.ecsv")
    command = [sys.executable, "-m", "grbray.cli", "search", f"{run}/triggers.ecsv", "--workers", "1"]
    command += ["--archive", f"{folder}/week", "--out", f"{run}/out"]
    started = time.perf_counter()
    with subprocess.Popen(
        command, env=os.environ | {"GRBRAY_CACHE": run}, stdout=subprocess.DEVNULL
    ) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"{command} failed")
    seconds = time.perf_counter() - started
    return {"wall s": seconds, "CPU s": usage.ru_utime + usage.ru_stime, "MB": usage.ru_maxrss / 1000}


SECTIONS = (lat_flight_triggers, lat_fluences, lat_week)
