"""The command that downloads the data that triggers need."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from grbray.cli.triggers import (
    Dec,
    Files,
    MaxError,
    MinLatitude,
    Preset,
    Ra,
    Start,
    Stop,
    Time,
    print_rejected,
)
from grbray.errors import GrbrayError
from grbray.instruments.agile import paper

if TYPE_CHECKING:
    from grbray.instruments.agile.fetch import Fetcher, Request

app = typer.Typer()

SSDC_URL = "https://tools.ssdc.asi.it/AgileData/rest"


@app.command()
def fetch(
    archive: Annotated[str, typer.Option(help="Folder that holds, or will hold, the EVT and LOG files.")],
    files: Files = None,
    time: Time = None,
    ra: Ra = None,
    dec: Dec = None,
    preset: Preset = "default",
    max_error: MaxError = None,
    min_latitude: MinLatitude = None,
    start: Start = None,
    stop: Stop = None,
    background_hours: Annotated[
        float, typer.Option(help="Hours of data before each trigger.")
    ] = paper.MAX_BACKGROUND_HOURS,
    url: Annotated[str, typer.Option(envvar="GRBRAY_ARCHIVE_URL", help="The data service.")] = SSDC_URL,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show the size, and download nothing.")] = False,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask before downloading.")] = False,
) -> None:
    """Download the AGILE files that these triggers need."""
    from rich.filesize import decimal

    from grbray.instruments.agile.fetch import Fetcher, typical_bytes
    from grbray.maps.conditions import WINDOW_SECONDS
    from grbray.sky.time import utc_to_agile
    from grbray.triggers.cuts import TriggerCuts, failed_cuts
    from grbray.triggers.read import given_triggers

    if not 0 <= background_hours <= 8760:
        raise GrbrayError(f"--background-hours must be from 0 to 8760, not {background_hours}")
    cuts = TriggerCuts.preset(preset, max_error=max_error, min_latitude=min_latitude, start=start, stop=stop)
    found = given_triggers(files, time, ra, dec)
    print_rejected(found)
    failed = failed_cuts(found.table, cuts)
    kept = found.table[failed == ""]
    lost = "".join(f", {cut}: {(failed == cut).sum()}" for cut in sorted({*failed} - {""}))
    print(f"Triggers that pass the cuts: {len(kept)} of {len(found.table)}{lost}", flush=True)
    times = utc_to_agile(kept["trigger_time"])
    ends = times + WINDOW_SECONDS + kept["time_uncertainty"].value
    fetcher = Fetcher(url, archive)
    plan = fetcher.plan(zip(times - 3600 * background_hours, ends, strict=True))
    wanted = {name for request in plan for name in request.wanted}
    print(f"Files on the server for them: {len(fetcher.listed)}, of which {archive} lacks {len(wanted)}")
    if not plan:
        return
    size = sum(typical_bytes(request.sent) for request in plan)
    print(f"About {decimal(size)} to download, {decimal(typical_bytes(wanted))} to keep", flush=True)
    if dry_run:
        return
    if sys.stdin.isatty() and not yes:
        typer.confirm("Download?", default=True, abort=True)
    _download(fetcher, plan, size)
    print(f"Files added to {archive}: {len(wanted)}")


def _download(fetcher: "Fetcher", plan: "list[Request]", size: int) -> None:
    from rich import progress

    columns = progress.BarColumn(), progress.DownloadColumn(), progress.TransferSpeedColumn()
    with progress.Progress(*columns, progress.TimeRemainingColumn()) as bar:
        task = bar.add_task("", total=size)
        fetcher.download(plan, lambda count: bar.advance(task, count))
        bar.update(task, total=bar.tasks[0].completed)
