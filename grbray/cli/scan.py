"""The command that searches without a trigger."""

from typing import Annotated

import typer

from grbray.cli import options
from grbray.cli.display import show_scan
from grbray.cli.options import count_option, files_argument, given, time_option
from grbray.storage import join

app = typer.Typer()


@app.command()
def scan(
    archive: options.Archives,
    out: options.Out,
    files: Annotated[list[str] | None, files_argument("Triggers to match the candidates with.")] = None,
    columns: options.Columns = None,
    sources: options.Sources = None,
    start: Annotated[str | None, time_option("Scan from this time on.")] = None,
    stop: Annotated[str | None, time_option("Scan up to this time.")] = None,
    redraws: Annotated[
        int | None, count_option("Scans of redrawn times, which measure the false-alarm rates. [default: 10]")
    ] = None,
    seed: options.Seed = None,
    irf: options.Irf = None,
    workers: options.Workers = None,
) -> None:
    """Search every time and direction, with no trigger."""
    arguments = given(**locals())
    from grbray.stages.scan import scan

    show_scan(scan(**arguments))
    print(f"Candidates: {join(out, 'candidates.ecsv')}\nReport: {join(out, 'report.html')}")
