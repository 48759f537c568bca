"""Print the table of docs/performance.md: python -m benchmarks.speed FOLDER [SECTION...] [--large]

FOLDER takes the outputs, and keeps the flight-size archive between runs. Each baseline is measured here too.
It needs Linux.
GRBRAY_REFERENCE_DATA names the reference data, and GRBRAY_WEED the S3 server for `jobs`.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from astropy.io import fits
from astropy.table import Table

import grbray
from benchmarks import archive as archive_benchmark
from benchmarks import baselines
from benchmarks.jobs import submitted
from benchmarks.searches import flight, lat, reference, scan, sky_maps
from benchmarks.timing import command, seconds, with_memory
from benchmarks.validation.scenes import background_maps, burst_maps, dense_counts, exposure_of
from grbray.analysis.record import Record
from grbray.maps.conditions import Conditions
from grbray.networks.architecture import PAPER
from grbray.networks.encoding import Encoder
from grbray.report.search_report import write_search_report
from grbray.simulation.demo import DEMO_START, live_times, visible_position
from grbray.sky.time import DAY, Instant
from grbray.stages.models import load_model
from grbray.stages.search_trigger import record_path
from grbray.stages.simulate import make_recipe
from grbray.stages.task_results import read_result
from grbray.stats.thresholds import ScoreHistogram

Options = argparse.Namespace
Rows = Iterator[tuple[str, str]]
USUAL, UNTUNED = ("pass", 4e4, 10.4), ("earth", 1e5, 20.0)


def calibrate(options: Options) -> Rows:
    baseline = baselines.paper_pipeline_rate(exposure_of(*USUAL[:2]))
    yield "the paper's pipeline", f"{baseline:.0f} maps/s"
    fits.writeto(options.scratch / "cut.fits", exposure_of(*UNTUNED[:2]))
    untuned = ["--exposure", options.scratch / "cut.fits", "--background", UNTUNED[2]]
    cases = [
        (100_000, 3, []),
        (10_000_000, 3, []),
        (10_000_000, 3, ["--workers", os.cpu_count()]),
        (30_000_000, 1, untuned),
        *[(100_000_000, 3, [])] * options.large,
    ]
    for maps, levels, extra in cases:
        out = options.folder / f"calibrate-{maps}"
        shutil.rmtree(out, ignore_errors=True)
        timing = command("calibrate", "--maps", maps, "--out", out, *extra)
        label = f"{levels} x {maps:.0e} maps" + " of 1e5 cm² s at g_iso 20, cut by the Earth" * (levels == 1)
        label += ", on Ray" * ("--workers" in extra)
        yield label, f"{timing}; {levels * maps / timing.seconds / baseline:.0f} times the paper's pipeline"


def profile(_: Options) -> Rows:
    """Where one shard of a calibration spends its time."""
    recipe, model, n = make_recipe(background=10.4, grb_fraction=0), load_model(), 250_000
    encode = Encoder(model.architecture, recipe.exposure).encode
    photons = recipe.draw(0, n).photons
    inputs, copies = encode(photons, 4.15, 1.0)

    def best(*call: Any) -> float:
        return min(seconds(*call) for _ in range(5))

    parts = {
        "simulate": best(recipe.draw, 1, n),
        "crop, find repeats, encode": best(encode, photons, 4.15, 1.0),
        "network": best(model.network.score_encoded, inputs, copies),
        "histogram": best(ScoreHistogram.of, model.network.score_encoded(inputs, copies)),
    }
    yield from ((name, f"{1e9 * value / n:.0f} ns a map") for name, value in parts.items())
    square = np.ones((2000, 2000), np.float32)
    peak = 2000**3 / best(np.matmul, square, square)
    rate = len(inputs) * model.architecture.multiply_adds / parts["network"]
    yield "distinct inputs", f"{len(inputs) / n:.1%}"
    yield (
        "multiply-adds a second",
        f"{rate:.2g} if the network were dense, {peak:.2g} in a large matrix product",
    )


def simulate(options: Options) -> Rows:
    for shape, centre, g_iso in (USUAL, UNTUNED):
        exposure = exposure_of(shape, centre)
        plain = seconds(baselines.poisson_maps, np.random.default_rng(0), exposure, g_iso, 2000) / 2000
        recipe = make_recipe(background=g_iso, grb_fraction=0, exposure=exposure)
        recipe.draw(0, 1)
        for n in (1000, 250_000, 2_500_000):
            rate = n / seconds(recipe.draw, 0, n)
            yield (
                f"in memory, {n} maps, {shape}",
                f"{rate:.3g} maps/s; {rate * plain:.0f} times a draw per pixel",
            )
    for maps, fraction in [
        (300_000, 0),
        (30_000_000, 0),
        (30_000_000, 0.5),
        *[(300_000_000, 0)] * options.large,
    ]:
        out = options.scratch / "shards"
        timing = command("simulate", "--maps", maps, "--grb-fraction", fraction, "--out", out)
        size = sum(path.stat().st_size for path in out.iterdir()) / maps
        yield f"to Parquet, {maps:.0e} maps, {fraction:.0%} bursts", f"{timing}; {size:.1f} bytes a map"
        shutil.rmtree(out)


def sweep(options: Options) -> Rows:
    for trials in (70, *[700] * options.large):
        out = options.scratch / f"sweep{trials}"
        timing = command("sweep", "--trials", trials, "--out", out)
        ends = sorted(path.stat().st_mtime for path in out.glob("trials/*.json"))[trials // 10 :]
        yield f"{trials} networks", f"{timing}; {np.diff(ends).mean():.2f} s for each once it has started"


def paper_cnn(options: Options) -> Rows:
    from grbray.networks import layers
    from grbray.networks.network import Network

    plain = layers.build(PAPER)
    if options.paper_model:
        plain.set_weights(load_model(options.paper_model).weights)
    dense, network = baselines.on_images(plain), Network(PAPER, plain.get_weights())
    for (shape, centre, g_iso), n in ((USUAL, 200), (USUAL, 2000), (USUAL, 20_000), (UNTUNED, 2000)):
        exposure = exposure_of(shape, centre)
        photons = background_maps(np.random.default_rng(0), exposure, g_iso, n)
        images = baselines.smoothed(dense_counts(photons[:200]), np.where(exposure > 0, exposure, 1))
        dense.predict_on_batch(images)
        network.score(photons[:10], exposure, 1.0)
        baseline = 200 / min(seconds(dense.predict_on_batch, images) for _ in range(3))
        rate = n / seconds(network.score, photons, exposure, 1.0)
        yield (
            f"{n} maps, {shape}",
            f"{rate:.0f} maps/s; {rate / baseline:.2f} times plain Keras on dense maps",
        )


def detect(options: Options) -> Rows:
    rng, path = np.random.default_rng(0), options.scratch / "counts.fits"
    fits.writeto(
        path, dense_counts(burst_maps(rng, Conditions(exposure_of(*USUAL[:2])), 10.4, 2e-4, 1)[0])[0]
    )
    yield "grbray --help", f"{min(command('--help').seconds for _ in range(3)):.2f} s"
    grbray.detect(path, 4e4, 10.4)
    yield "grbray detect, cold start", str(command("detect", "--counts", path, "--exposure", 4e4))
    for shape, centre, g_iso in (USUAL, UNTUNED, ("pass", 2e5, 30.0)):
        exposure = exposure_of(shape, centre)
        counts = dense_counts(burst_maps(rng, Conditions(exposure), g_iso, 4 / centre, 1)[0])
        for error in (0, 10):
            taken = min(seconds(grbray.detect, counts, exposure, g_iso, error_radius=error) for _ in range(2))
            yield f"one map, {shape} {centre:g} {g_iso:g}, error {error}°", f"{taken:.2f} s"
    for (shape, centre, g_iso), n in (
        (USUAL, 1000),
        (USUAL, 10_000),
        (UNTUNED, 10_000),
        *[(USUAL, 100_000)] * options.large,
    ):
        recipe = make_recipe(background=g_iso, exposure=exposure_of(shape, centre))
        stack = np.concatenate(
            [dense_counts(recipe.draw(part, 1000).photons).astype(np.uint8) for part in range(n // 1000)]
        )
        yield (
            f"{n} maps, half with bursts, {shape}",
            with_memory(grbray.detect, stack, recipe.exposure, g_iso),
        )
        if (shape, n) == ("pass", 10_000):
            yield "the same with no background given", with_memory(grbray.detect, stack, recipe.exposure)


def archive(options: Options) -> Rows:
    for row in archive_benchmark.all_rows(options.folder / "flight-size"):
        yield (
            f"{row.path}, {row.size}",
            f"{row.measured:.3g} against {row.baseline:.3g}: ratio {row.ratio:.3g}",
        )


def search(options: Options) -> Rows:
    folder = options.folder / "flight-size"
    archive_benchmark.flight_size_archive(folder)
    plain = sum(seconds(archive_benchmark.decompress, str(path)) for path in folder.rglob("*.gz"))
    yield "decompressing every file", f"{plain:.1f} s"
    for n, shifts in ((20, 0), (200, 0), *[(200, 9)] * options.large):
        times = live_times(DEMO_START + 0.5 * DAY, DEMO_START + 2.9 * DAY, n)
        rows = [
            (f"T{i}", Instant(t).utc, *visible_position(t, i), 6.0 * (i % 2)) for i, t in enumerate(times)
        ]
        table = options.scratch / f"triggers{n}.ecsv"
        Table(rows=rows, names=["name", "time", "ra", "dec", "error"]).write(table, overwrite=True)
        os.environ["GRBRAY_CACHE"] = str(options.scratch / f"cache{n}-{shifts}")
        out = options.scratch / f"search{n}-{shifts}"
        timing = command("search", table, "--archive", folder, "--shifts", shifts, "--out", out)
        yield (
            f"{n} triggers, half of them wide, {shifts} shifts",
            str(timing),
        )


def report(options: Options) -> Rows:
    demo, out = options.scratch / "demo", options.scratch / "demo-search"
    command("simulate-archive", "--out", demo)
    for case in ("first read", "cached"):
        os.environ["GRBRAY_CACHE"] = str(options.scratch / "cache")
        shutil.rmtree(out, ignore_errors=True)
        timing = command("search", demo / "triggers.ecsv", "--archive", demo, "--out", out)
        yield f"the tutorial's search, {case}", str(timing)
    results, rejected = (Table.read(out / name) for name in ("results.ecsv", "rejected.ecsv"))
    records = [read_result(record_path(str(out), row), Record)[0] for row in range(2)]
    for n, found in ((1, 1), (50, 50), (10_000, 0), (10_000, 100)):
        rows = [0] * found + [1] * (n - found)
        taken = seconds(
            write_search_report, str(out), results[rows], [records[row] for row in rows], rejected, None
        )
        size = (out / "report.html").stat().st_size / 1e6
        yield f"{n} triggers, {found} detected", f"{taken:.2f} s, a page of {size:.1f} MB"


def triggers(options: Options) -> Rows:
    timing = command("triggers", reference() / "catalogs", "--out", options.scratch / "all.ecsv")
    yield "all reference catalogues", str(timing)


def run(options: Options) -> Rows:
    yield "grbray run", str(command("run", "--out", options.scratch / "run"))


def jobs(options: Options) -> Rows:
    yield from submitted(Path(os.environ["GRBRAY_WEED"]), options)


SECTIONS = {
    f.__name__: f
    for f in (
        *(calibrate, profile, simulate, sweep, paper_cnn, detect, archive),
        *(search, flight, lat, sky_maps, scan, report, triggers, run, jobs),
    )
}
ON_ONE_CORE = ("profile", "paper_cnn")  # as in a worker; plain Keras and BLAS would take all the cores

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=", ".join(SECTIONS))
    parser.add_argument("--large", action="store_true", help="add inputs ten times the usual size")
    parser.add_argument("--paper-model", help="trained weights for paper_cnn, instead of initial ones")
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=arguments.folder) as scratch:
        arguments.scratch = Path(scratch)
        for section in arguments.sections or SECTIONS:
            if section in ON_ONE_CORE and len(cores := os.sched_getaffinity(0)) > 1:
                model = ["--paper-model", arguments.paper_model] if arguments.paper_model else []
                again = [sys.executable, "-m", "benchmarks.speed", arguments.folder, section, *model]
                subprocess.run(["taskset", "-c", str(min(cores)), *again], check=True)
                continue
            for label, result in SECTIONS[section](arguments):
                print(f"{section:<10} {label:<52} {result}", flush=True)
