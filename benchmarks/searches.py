"""The search on reference data, for `benchmarks.speed`. Each command starts with an empty cache."""

import os
import tempfile
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from astropy.table import Table

import grbray
from benchmarks.archive import empty_cache
from benchmarks.timing import command, seconds
from benchmarks.validation.search.searcher import random_trigger
from benchmarks.validation.search.skies import flight_day
from grbray.archive import Archive
from grbray.instruments.observation import Observation
from grbray.simulation import lat_files
from grbray.simulation.archive import write_archive
from grbray.simulation.demo import DEMO_START
from grbray.sky.directions import longitude_latitude
from grbray.sky.time import DAY, Instant, utc_to_agile

Rows = Iterator[tuple[str, str]]
LAT_BURST = {"time": "MET 243216766.62", "ra": 119.85, "dec": -56.64}  # GRB 080916C
SKY_MAPS = (
    "GW170817_skymap.fits.gz",
    "GW190814_PublicationSamples.multiorder.fits",
    "glg_healpix_all_bn231012231.fit",
)


def reference() -> Path:
    return Path(os.environ["GRBRAY_REFERENCE_DATA"]).absolute()


def random_triggers(observation: Observation, n: int) -> Table:
    rng = np.random.default_rng(n)
    drawn = [random_trigger(observation, 60, rng) for _ in range(n)]
    rows = [(f"T{i}", Instant(time).utc, *longitude_latitude(at), 0.1) for i, (time, at) in enumerate(drawn)]
    return Table(rows=rows, names=["name", "trigger_time", "ra", "dec", "error_radius"])


def _by_command(options: Namespace, *words: object) -> tuple[Path, str]:
    out = Path(tempfile.mkdtemp(dir=options.scratch))
    with empty_cache():
        timing = command("search", *words, "--out", out)
    sigma = np.ma.masked_invalid(Table.read(out / "results.ecsv")["sigma"])
    return out, f"{timing}; {sigma.count()} tested"


def _in_python(*files: object, **arguments: object) -> str:
    return f"{min(seconds(grbray.search, *files, **arguments) for _ in range(2)):.2f} s"


def flight_archive(parent: Path) -> Path:
    archive = Path(tempfile.mkdtemp(dir=parent))
    for path in (*reference().glob("flight/*.EVT.gz"), *reference().glob("rebuilt/*.LOG.gz")):
        (archive / path.name).symlink_to(path)
    return archive


def archive_around(sky_map: Path, parent: Path) -> Path:
    """Twelve simulated hours, which are kept for the next run."""
    if not (archive := parent / f"around-{sky_map.name}").exists():
        (time,) = utc_to_agile(grbray.read_triggers(sky_map).table["trigger_time"])
        write_archive(archive, time - 10 * 3600, time + 2 * 3600)
    return archive


def simulated_days(days: int, parent: Path) -> Path:
    """Of AGILE, kept for the next run."""
    if not (archive := parent / f"{days}-days").exists():
        write_archive(archive, DEMO_START, DEMO_START + days * DAY)
    return archive


def flight(options: Namespace) -> Rows:
    """Random triggers on the flight day, their stack, and one of them by hand."""
    archive, table = flight_archive(options.scratch), options.scratch / "flight.ecsv"
    for n, windows in ((60, []), (600, ["--window", "0:200"]), (600, []), *[(6000, [])] * options.large):
        triggers = random_triggers(flight_day(reference()), n)
        triggers.write(table, overwrite=True)
        out, timing = _by_command(options, table, "--archive", archive, *windows)
        yield f"{n} triggers, {'one window' if windows else 'all windows'}", timing
        if n >= 600 and not windows:
            yield "grbray stack, of those", str(command("stack", out))
            yield "grbray.stack", f"{min(seconds(grbray.stack, out) for _ in range(2)):.2f} s"

    def observe() -> object:
        return grbray.observe(archive, *triggers[0]["trigger_time", "ra", "dec"])

    with empty_cache():
        yield from ((f"grbray.observe, {case}", f"{seconds(observe):.2f} s") for case in ("first", "cached"))
        seen = observe()
        for name in ("photons", "exposure", "search"):
            yield f"then .{name}()", f"{seconds(getattr(seen, name)):.3f} s"


def lat(options: Namespace) -> Rows:
    burst, nova = reference() / "lat" / "grb080916c", reference() / "lat" / "nova"
    words = [word for name, value in LAT_BURST.items() for word in (f"--{name}", value)]
    yield "GRB 080916C", _by_command(options, "--archive", burst, *words)[1]
    yield "the same in Python, cached", _in_python(archive=burst, **LAT_BURST)
    start, stop = Archive(nova).extent()
    for n in (10, 100, *[1000] * options.large):
        rng, table = np.random.default_rng(n), options.scratch / f"nova{n}.ecsv"
        times = [Instant(time).utc for time in rng.uniform(start, stop, n)]
        ra, dec = rng.uniform(-5, 5, (2, n)) + np.array([[284.4], [16.9]])
        Table({"name": [f"T{i}" for i in range(n)], "trigger_time": times, "ra": ra, "dec": dec}).write(table)
        yield f"{n} triggers in 5.5 days around a nova", _by_command(options, table, "--archive", nova)[1]


def sky_maps(options: Namespace) -> Rows:
    """Real maps, each on twelve simulated hours, and wide circles on 36."""
    for name in SKY_MAPS:
        location = reference() / "skymaps" / name
        archive = archive_around(location, options.folder)
        yield name, _by_command(options, location, "--archive", archive)[1]
        yield "the same in Python, cached", _in_python(location, archive)
    for instrument, write in (("AGILE", write_archive), ("LAT", lat_files.write_archive)):
        archive = options.folder / f"wide-{instrument}"
        if not archive.exists():
            write(archive, DEMO_START, DEMO_START + 36 * 3600)
        where = "--time", Instant(DEMO_START + 33 * 3600).utc, "--ra", 240, "--dec", -20
        for region, radius in (("a circle of 1000 square degrees", 17.8), ("the whole sky", 180)):
            timing = _by_command(options, "--archive", archive, *where, "--error-radius", radius)[1]
            yield f"{instrument}, {region}", timing


def scan(options: Namespace) -> Rows:
    """With the default ten redraws."""
    archives = {
        "the flight day": flight_archive(options.scratch),
        "LAT, 5.5 days around a nova": reference() / "lat" / "nova",
    }
    archives |= {
        f"{days} simulated days": simulated_days(days, options.folder) for days in (3, *[30] * options.large)
    }
    for name, archive in archives.items():
        with empty_cache():
            yield (
                name,
                str(command("scan", "--archive", archive, "--out", tempfile.mkdtemp(dir=options.scratch))),
            )
            if name != "30 simulated days":
                yield "the same in Python, cached", f"{seconds(grbray.scan, archive):.2f} s"
