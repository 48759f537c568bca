"""Commands that build and calibrate a detector."""

from typing import Annotated

import typer

from grbray.cli import options
from grbray.cli.display import show_rows, show_table
from grbray.cli.options import count_option, folder_option, given

app = typer.Typer()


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
        bool, typer.Option("--survey", help="Span all exposures and backgrounds, to train a compact network.")
    ] = False,
    exposure: options.Exposure = None,
    conditions: Annotated[str | None, folder_option("Output of `grbray study conditions`.")] = None,
    flux_law: Annotated[str | None, folder_option("Output of `grbray study fluxes`.")] = None,
    irf: options.Irf = None,
    seed: options.Seed = None,
    shard_maps: options.ShardMaps = None,
    workers: options.Workers = None,
) -> None:
    """Simulate 200 s maps into Parquet shards."""
    arguments = given(**locals())
    from grbray.pipeline.simulate import simulate

    data = simulate(**arguments)
    print(f"{data.n_maps} simulated maps in {len(data.sizes)} shards: {out}")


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
    from grbray.pipeline.train import read_metrics, train

    model = train(**arguments)
    test, names = read_metrics(out)["test"], ["maps", "loss", "accuracy", "auc", "likelihood_auc"]
    show_rows(f"Model {model.digest} on simulated test maps", names, [[test[name] for name in names]])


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
    from grbray.pipeline.calibrate import calibrate

    names = ["g_iso", "sigma", "threshold", "one_minus_cv", "n_maps", "n_above", "sampled_threshold"]
    show_table("Thresholds from simulated maps", calibrate(**arguments), names)
