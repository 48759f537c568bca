"""Commands that look for bursts."""

from typing import Annotated

import typer

from grbray.cli import options, triggers
from grbray.cli.archive import ArchiveOption
from grbray.cli.display import show_result, show_search
from grbray.cli.options import folder_option, given
from grbray.errors import GrbrayError
from grbray.storage import join

app = typer.Typer()


@app.command()
def search(
    archive: ArchiveOption,
    files: triggers.Files = None,
    out: Annotated[str | None, folder_option("Output folder; needed for all but one trigger.")] = None,
    time: triggers.Time = None,
    ra: triggers.Ra = None,
    dec: triggers.Dec = None,
    error_radius: Annotated[
        float | None, typer.Option(help="Its 68% error radius, degrees. [default: 0]")
    ] = None,
    columns: triggers.Columns = None,
    window: Annotated[
        list[str] | None,
        typer.Option(
            metavar="START:STOP",
            help="Seconds from the trigger; repeatable. [default: nine, from -64 to 4096; paper: 0:200]",
        ),
    ] = None,
    index: Annotated[
        float | None, typer.Option(help="Photon index of the limits: 2 for E^-2. [default: 2.1]")
    ] = None,
    sources: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="Steady sources to name beside a detection, such as 4FGL."),
    ] = None,
    preset: triggers.Preset = "default",
    max_error: triggers.MaxError = None,
    min_latitude: triggers.MinLatitude = None,
    start: triggers.Start = None,
    stop: triggers.Stop = None,
    min_exposure: Annotated[float | None, typer.Option(help="Least cm² s. [default: 0; paper: 20e3]")] = None,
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
        raise GrbrayError("give --out DIR for the results of a list of triggers")
    from grbray.stages.search import search

    results = search(**arguments)
    if len(results) == 1:
        show_result(results)
    else:
        show_search(results)
    if out:
        print(f"Results: {join(out, 'results.ecsv')}\nReport: {join(out, 'report.html')}")
