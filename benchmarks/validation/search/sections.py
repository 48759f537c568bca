"""The sections that validate the search."""

import argparse
from itertools import product

from benchmarks.validation.search import added_bursts, alarms, stacks
from benchmarks.validation.search.faint_sources import beside_source
from benchmarks.validation.search.searcher import Searcher
from benchmarks.validation.search.skies import MIDDLE, SCENES, agile_scene, flight_day, spinning
from benchmarks.validation.sections import Rows
from grbray.instruments.agile.by_energy import response_by_energy
from grbray.instruments.agile.response import load_response
from grbray.simulation.agile import agile_sky, simulate_observation
from grbray.simulation.sources import Burst
from grbray.sky.windows import Window
from grbray.stages.models import load_model

BY_ENERGY = response_by_energy(load_response())


def light_curve(duration: float, decaying: bool) -> Burst:
    """One that decays goes as 1/t, to a hundredth of its first flux."""
    return Burst(0, 0, 0, 1, duration, decay=float(decaying), decay_seconds=duration / 99)


def false_alarms(options: argparse.Namespace) -> Rows:
    """True over stated false-alarm rate of the search, on simulated skies."""
    for number, (name, scene) in enumerate(SCENES.items()):
        searches, seed = round(300 * options.scale), options.seed * len(SCENES) + number
        yield (name,), alarms.in_scene(agile_scene(**scene), load_model(options.model), searches, seed)


def faint_sources(options: argparse.Namespace) -> Rows:
    """True over stated false-alarm rate on a steady source, from each photon's true chances."""
    for flux in (0, 1e-6, 2e-6, 5e-6, 2e-5):
        scene, skies = agile_scene(steady=flux), round(40 * options.scale)
        yield (f"{flux:g}",), beside_source(scene, load_model(options.model), skies, options.seed)


def flight_triggers(options: argparse.Namespace) -> Rows:
    """Random triggers on the flight day: observed over stated rates. Needs GRBRAY_REFERENCE_DATA."""
    if options.reference:
        search = Searcher(flight_day(options.reference), load_model(options.model))
        for name, row in alarms.at_random(search, round(5000 * options.scale), options.seed).items():
            yield (name,), row


def flight_bursts(options: argparse.Namespace) -> Rows:
    """50% detection at 5σ of bursts added to the flight day. Needs GRBRAY_REFERENCE_DATA."""
    if options.reference:
        search, n = (
            Searcher(flight_day(options.reference), load_model(options.model)),
            round(60 * options.scale),
        )
        for duration in (1, 200, 2000):
            yield (f"{duration} s",), added_bursts.sensitivity(search, BY_ENERGY, duration, n, options.seed)


def fluences(options: argparse.Namespace) -> Rows:
    """Coverage and bias, for simulated bursts at any phase of the spin."""
    observation = simulate_observation(MIDDLE, MIDDLE + 12 * 3600, seed=options.seed)
    search, n = Searcher(observation, load_model(options.model)), round(100 * options.scale)
    cases = [(duration, decaying, 0.1) for duration in (0.1, 2, 30, 200, 2000) for decaying in (False, True)]
    for number, (duration, decaying, error) in enumerate([*cases, (2, False, 10), (200, False, 10)]):
        shape, seed = light_curve(duration, decaying), 100 * options.seed + number
        labels = f"{duration:g} s", "decaying" if decaying else "flat", f"error {error:g}°"
        yield labels, added_bursts.fluences(search, BY_ENERGY, shape, n, error, seed)


def sky_maps(options: argparse.Namespace) -> Rows:
    """Observed over stated rates for wide regions, on plain simulated skies of 6 hours."""
    search = Searcher(spinning(6), load_model(options.model))
    for name, half_width, n in (("a ring of 1000 square degrees", 1.39, 150), ("the whole sky", 90, 50)):
        yield (
            (name,),
            alarms.in_region(search, agile_sky(), half_width, round(n * options.scale), options.seed),
        )


def stacking(options: argparse.Namespace) -> Rows:
    """Stacks of four triggers, on plain simulated skies of 6 hours."""
    search = Searcher(spinning(6), load_model(options.model))
    cases = product([(Window(0, 200), 4e-5), (Window(0, 4096), 1e-5)], [False, True], [False, True])
    for number, ((window, flux), on_plane, shining) in enumerate(cases):
        n, seed = round((50 if shining else 100) * options.scale), 100 * options.seed + number
        row = stacks.stacked(search, agile_sky(), window, on_plane, flux * shining, n, seed)
        yield (window, "plane" if on_plane else "high latitude", f"flux {flux * shining:g}"), row


def stack_alarms(options: argparse.Namespace) -> Rows:
    """True over stated false-alarm rate of stacks of ten triggers, on simulated skies of 6 hours."""
    search = Searcher(spinning(6), None)
    for number, (window, on_plane) in enumerate([(Window(0, 200), False), (Window(0, 4096), True)]):
        n, seed = round(4000 * options.scale), 100 * options.seed + number
        row = stacks.false_alarms(search, agile_sky(), window, on_plane, n, seed=seed)
        yield (window, "plane" if on_plane else "high latitude"), row


SECTIONS = (
    false_alarms,
    faint_sources,
    flight_triggers,
    flight_bursts,
    fluences,
    sky_maps,
    stacking,
    stack_alarms,
)
