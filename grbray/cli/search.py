"""The command that searches at triggers."""

from typing import Annotated

import typer

from grbray.cli import options
from grbray.cli.display import show_search
from grbray.cli.options import angle_option, folder_option, given
from grbray.errors import GrbrayError
from grbray.storage import join

app = typer.Typer()


@app.command()
def search(
    archive: options.Archives,
    files: options.Files = None,
    out: Annotated[str | None, folder_option("Output folder; needed with a FILE or --shifts.")] = None,
    time: options.Time = None,
    ra: options.Ra = None,
    dec: options.Dec = None,
    error_radius: Annotated[float | None, angle_option("Its 68% error radius. [default: 0]")] = None,
    columns: options.Columns = None,
    window: options.Windows = None,
    index: Annotated[
        float | None,
        typer.Option(
            help="Photon index of fluxes and limits: 2 for E^-2. [default: 2.1; fitted for a LAT detection]"
        ),
    ] = None,
    sources: options.Sources = None,
    preset: options.Preset = "default",
    max_error: options.MaxError = None,
    min_latitude: options.MinLatitude = None,
    start: options.Start = None,
    stop: options.Stop = None,
    min_exposure: Annotated[
        float | None, typer.Option(help="Least cm² s. [default: none; paper: 20e3]")
    ] = None,
    max_background_hours: Annotated[
        float | None, typer.Option(help="Hours of background data. [default: 32, or four times the windows]")
    ] = None,
    dispersion: Annotated[
        bool | None, typer.Option(help="Energy dispersion in the exposure. [default: on; paper: off]")
    ] = None,
    shifts: Annotated[
        int, typer.Option(help="Repeat each trigger at this many earlier times, as a control.")
    ] = 0,
    calibration: Annotated[
        str | None, folder_option("Add the paper's table-based sigma, from `calibrate`.")
    ] = None,
    model: options.ModelFolder = None,
    irf: options.Irf = None,
    workers: options.Workers = None,
    device: options.Device = "auto",
) -> None:
    """Search the archive at each trigger."""
    arguments = given(**locals())
    if files and not out:
        raise GrbrayError("give --out DIR for the results of a file of triggers")
    from grbray.stages.search import search

    show_search(search(**arguments))
    if out:
        print(f"Results: {join(out, 'results.ecsv')}\nReport: {join(out, 'report.html')}")
