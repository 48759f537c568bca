"""Commands that build and calibrate a detector."""

from typing import Annotated, Literal

import typer

from grbray.cli import options
from grbray.cli.display import show_metrics, show_scan, show_search, show_table, show_thresholds
from grbray.cli.options import count_option, folder_option, given
from grbray.report.formats import counted
from grbray.storage import join

app = typer.Typer()


@app.command()
def run(
    preset: Annotated[
        Literal["quick", "paper"], typer.Option(help="paper is the paper at full size.")
    ] = "quick",
    out: Annotated[str | None, folder_option("A local path or s3:// URI. [default: runs/PRESET]")] = None,
    training_maps: Annotated[int | None, count_option("[quick: 1e5; paper: 40000]")] = None,
    epochs: Annotated[int | None, count_option("[quick: 3; paper: 5]")] = None,
    calibration_maps: Annotated[
        int | None, count_option("For each of three levels. [quick: 1e6; paper: 1e7]")
    ] = None,
    trials: Annotated[
        int | None, count_option("Sweep this many architectures first, and train the winner.")
    ] = None,
    seed: options.Seed = None,
    workers: options.Workers = None,
    device: options.Device = "auto",
) -> None:
    """Simulate, train, calibrate, search, scan and report."""
    out = out or f"runs/{preset}"
    arguments = given(**locals())
    from grbray.stages.run import run

    done = run(**arguments)
    show_metrics(done.metrics)
    show_thresholds(done.thresholds)
    show_search(done.results)
    show_scan(done.candidates, 5)
    print(f"Report: {join(out, 'report.html')}\nReport of the scan: {join(out, 'scan', 'report.html')}")


@app.command()
def simulate(
    maps: Annotated[int, count_option("Number of maps.")],
    out: options.Out,
    background: Annotated[
        float | None, typer.Option(metavar="G", help="A fixed g_iso. [default: the paper's distribution]")
    ] = None,
    grb_fraction: Annotated[
        float | None, typer.Option(metavar="F", help="Share with a burst. [default: 0.5]")
    ] = None,
    survey: Annotated[
        bool, typer.Option("--survey", help="Span all exposures and backgrounds of a 200 s map.")
    ] = False,
    all_windows: Annotated[
        bool,
        typer.Option("--all-windows", help="Span those of all windows from 1 s to 4096 s, as `train` does."),
    ] = False,
    exposure: options.Exposure = None,
    conditions: Annotated[str | None, folder_option("Output of `grbray study conditions`.")] = None,
    flux_law: Annotated[str | None, folder_option("Output of `grbray study fluxes`.")] = None,
    irf: options.Irf = None,
    seed: options.Seed = None,
    shard_maps: options.ShardMaps = None,
    workers: options.Workers = None,
) -> None:
    """Simulate maps into Parquet shards."""
    arguments = given(**locals())
    from grbray.stages.simulate import simulate

    data = simulate(**arguments)
    print(f"{data.n_maps} simulated maps in {counted(len(data.sizes), 'shard')}: {out}")


@app.command()
def sweep(
    trials: Annotated[int, count_option("Number of distinct architectures.")],
    out: options.Out,
    space: Annotated[
        str, typer.Option(metavar="laptop|cluster|FILE", help="What to choose from.")
    ] = "laptop",
    seed: options.Seed = None,
    workers: options.Workers = None,
    device: options.Device = "auto",
) -> None:
    """Search for a sensitive and cheap architecture."""
    arguments = given(**locals())
    from grbray.stages.sweep import sweep

    table = sweep(**arguments)
    front = table[table["pareto"]]
    front.sort("multiply_adds")
    names = ["trial", "shape", "multiply_adds", "flux_ratio", "chosen"]
    show_table(f"The Pareto front of {len(table)} trials, on simulated maps", front, names)


@app.command()
def train(
    out: options.Out,
    data: Annotated[str | None, folder_option("Output of `grbray simulate`. [default: new maps]")] = None,
    architecture: Annotated[
        str, typer.Option(metavar="paper|compact|FILE", help="A name, a YAML file, or a sweep's folder.")
    ] = "compact",
    maps: Annotated[
        int | None, count_option("New maps to train on. [default: 500000, or 40000 for paper]")
    ] = None,
    epochs: Annotated[int | None, count_option("Instead of the architecture's number of epochs.")] = None,
    seed: options.Seed = None,
    workers: Annotated[int | None, count_option("Workers that train in step. [default: 1]")] = None,
    device: options.Device = "auto",
) -> None:
    """Train a network, and test it on separate maps."""
    arguments = given(**locals())
    from grbray.stages.train import read_metrics, train

    train(**arguments)
    show_metrics(read_metrics(out))


@app.command()
def calibrate(
    out: options.Out,
    maps: Annotated[int | None, count_option("Background maps for each level.")] = None,
    background: Annotated[
        list[float] | None,
        typer.Option(metavar="G", help="A level of g_iso; repeatable. [default: 7.4, 10.4, 13.4]"),
    ] = None,
    shards: Annotated[
        list[str] | None, folder_option("Score stored maps instead; one folder for each level.")
    ] = None,
    model: options.ModelFolder = None,
    exposure: options.Exposure = None,
    irf: options.Irf = None,
    seed: options.Seed = None,
    shard_maps: options.ShardMaps = None,
    workers: options.Workers = None,
    device: options.Device = "auto",
) -> None:
    """Find the paper's thresholds from plain background maps."""
    arguments = given(**locals())
    from grbray.stages.calibrate import calibrate

    show_thresholds(calibrate(**arguments))
