"""The sections that validate the search on Fermi-LAT data: the figures of docs/lat.md."""

import argparse
import os
import subprocess
import sys
import tempfile
from dataclasses import replace
from functools import cache
from pathlib import Path
from time import process_time

import numpy as np
from astropy.io import fits

import grbray
from benchmarks.validation.search import added_bursts, alarms
from benchmarks.validation.search.searcher import Searcher
from benchmarks.validation.search.sections import light_curve
from benchmarks.validation.search.skies import MIDDLE, Scene
from benchmarks.validation.sections import Rows
from grbray.archive import Archive
from grbray.instruments.observation import Observation
from grbray.simulation.demo import live_times, visible_position
from grbray.simulation.lat import BACKGROUND, empty_observation, simulate_observation
from grbray.simulation.lat_files import write_archive
from grbray.simulation.lat_survey import survey_pointing
from grbray.simulation.sky import Sky
from grbray.simulation.sources import SteadySource
from grbray.sky.directions import (
    Cone,
    equatorial_to_galactic,
    longitude_latitude,
    separations,
    spread_over_cone,
)
from grbray.sky.time import DAY

SCENES = {
    "ordinary, 32 h": {},
    "ordinary, 6 h": {"hours": 6},
    "Galactic plane": {"on_plane": True},
    "steady source of 2e-6": {"steady": 2e-6},
    "steady source of 2e-5": {"steady": 2e-5},
    "limb": {"earth_angle": 92, "off_axis": 45},
    "edge of the field": {"off_axis": 70, "earth_angle": 140},
    "10° error": {"error": 10, "hours": 12},
}
# The sampler needs the sky's intensity in closed form, which the limb's own photons do not have.
_LIMB_AS_A_LAW = replace(BACKGROUND, limb=((90, 1.6), (95, 1.2), (105, 1.0)))
_CONE = 15.0
_WEEK_G_ISO = 11.0  # gives a week's file 1.5 million photons
_MORE_TRIGGERS = 20
# A process inherits its parent's peak memory, so a small one stands between.
_MEASURE = """
import resource, subprocess, sys, time
started = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1000)
"""


@cache
def nova_field(reference: Path) -> Observation:
    archive = Archive(reference / "lat" / "nova")
    return archive.observe(*archive.extent())


@cache
def surveying(hours: float) -> Observation:
    """Without photons."""
    span = MIDDLE - 1800 * hours, MIDDLE + 1800 * hours
    return empty_observation(survey_pointing(*span), span)


def lat_scene(
    hours: float = 32,
    error: float = 0.1,
    steady: float = 0.0,
    off_axis: float = 25.0,
    earth_angle: float = 135.0,
    on_plane: bool = False,
) -> Scene:
    """The place and time that come nearest to these angles, in a download of 15° or of all the sky."""
    observation, directions = surveying(hours), spread_over_cone(180, 40_000)
    height = np.abs(directions @ equatorial_to_galactic()[2])
    directions, times = (
        directions[height < 0.01 if on_plane else height > 0.5],
        MIDDLE + np.arange(0, 5000, 50.0),
    )
    misses = sum(
        (separations(directions, axis) - angle) ** 2
        for axis, angle in zip(observation.pointing.attitude(times), (off_axis, earth_angle), strict=True)
    )
    place, moment = np.unravel_index(np.argmin(misses), misses.shape)
    direction, time = directions[place], times[moment]
    ra, dec = map(float, longitude_latitude(direction))
    selection = replace(observation.selection, cone=Cone(ra, dec, _CONE) if error < 1 else None)
    sky = Sky(_LIMB_AS_A_LAW, steady_sources=[SteadySource(ra, dec, steady)] if steady else [])
    return Scene(replace(observation, selection=selection), sky, time, direction, error)


def lat_false_alarms(options: argparse.Namespace) -> Rows:
    """True over stated false-alarm rate of the search, on simulated LAT skies."""
    for number, (name, scene) in enumerate(SCENES.items()):
        searches, seed = round(400 * options.scale), options.seed * len(SCENES) + number
        yield (name,), alarms.in_scene(lat_scene(**scene), None, searches, seed)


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
    """`grbray search` on a simulated week, with an empty cache of rows; then triggers on other days."""
    with tempfile.TemporaryDirectory() as folder:
        archive, background = f"{folder}/week", replace(BACKGROUND, g_iso=_WEEK_G_ISO)
        photons, _ = write_archive(archive, MIDDLE, MIDDLE + 7 * DAY, background=background)
        times = live_times(MIDDLE + 2 * DAY, MIDDLE + 6.5 * DAY, 2 + round(_MORE_TRIGGERS * options.scale))
        for error in (0.1, 10):
            first, *others = (
                dict(
                    zip(("time", "ra", "dec"), (time, *visible_position(time, instrument="lat")), strict=True)
                )
                for time in times.tolist()
            )
            row = {"photons": fits.getval(photons, "NAXIS2", 1), **_cold_search(archive, first, error)}
            seconds = []
            for trigger in others:
                started = process_time()
                grbray.search(archive=archive, error_radius=error, **trigger)
                seconds.append(process_time() - started)
            further = {"further, mean CPU s": np.mean(seconds[1:]), "further, most": max(seconds[1:])}
            yield (f"error {error:g}°",), row | further


def _cold_search(archive: str, trigger: dict[str, float], error: float) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        options = trigger | {"error-radius": error, "archive": archive, "out": f"{folder}/out"}
        words = [f"--{name}={value}" for name, value in options.items()]
        measured = subprocess.run(
            [sys.executable, "-c", _MEASURE, sys.executable, "-m", "grbray.cli", "search", *words],
            env=os.environ | {"GRBRAY_CACHE": folder},
            stdout=subprocess.PIPE,
            check=True,
        )
    return dict(zip(("wall s", "CPU s", "MB"), map(float, measured.stdout.split()), strict=True))


SECTIONS = (lat_false_alarms, lat_flight_triggers, lat_fluences, lat_week)
