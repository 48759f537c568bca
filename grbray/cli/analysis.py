"""Commands that look for bursts."""

from typing import Annotated

import typer

from grbray.cli import options, triggers
from grbray.cli.archive import ArchiveOption
from grbray.cli.display import show_result, show_search, show_table
from grbray.cli.options import folder_option, given
from grbray.errors import GrbrayError
from grbray.storage import join, require_distinct

app = typer.Typer()
_SHOWN_ROWS = 20


@app.command()
def detect(
    counts: Annotated[str, typer.Option(metavar="FITS", help="A counts map of 100 x 100 pixels of 0.5°.")],
    exposure: Annotated[str, typer.Option(metavar="FITS|CM2S", help="Its exposure map, or a flat exposure.")],
    background: Annotated[
        float | None,
        typer.Option(metavar="G", help="g_iso in 1e-5 cts/cm²/s/sr. [default: condition on the total count]"),
    ] = None,
    error_radius: Annotated[float, typer.Option(metavar="DEG", help="The trigger's 68% error radius.")] = 0.0,
    model: options.ModelFolder = None,
    irf: options.Irf = None,
    out: Annotated[str | None, typer.Option(metavar="FILE", help="Write the result row.")] = None,
    photons: Annotated[str | None, typer.Option(metavar="FILE", help="Write a detection's photons.")] = None,
) -> None:
    """Look for a burst at the centre of a counts map."""
    from grbray.stages.detect import detect
    from grbray.tables import write_table

    require_distinct([counts, exposure], [out, photons])
    tables = detect(
        counts, exposure, background, model=model, irf=irf, error_radius=error_radius, return_photons=True
    )
    for table, location in zip(tables, (out, photons), strict=True):
        if location:
            write_table(table, location)
    if len(tables[0]) == 1:
        show_result(tables[0])
    else:
        title = f"The first of {len(tables[0])} maps"
        show_table(title, tables[0][:_SHOWN_ROWS], ["status", "detector", "n_on", "sigma", "flux", "flux_ul"])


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
    preset: triggers.Preset = "default",
    max_error: triggers.MaxError = None,
    min_latitude: triggers.MinLatitude = None,
    start: triggers.Start = None,
    stop: triggers.Stop = None,
    min_exposure: Annotated[
        float | None, typer.Option(help="Least cm² s. [default: 5e3; paper: 20e3]")
    ] = None,
    max_background_hours: Annotated[
        float | None, typer.Option(help="Longest window before a trigger. [default: 32]")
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
