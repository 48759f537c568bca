"""Commands that start from triggers: merge them, fetch their data, study their fluxes."""

import sys
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from grbray.errors import GrbrayError
from grbray.instruments.agile import paper

if TYPE_CHECKING:
    from grbray.instruments.agile.fetch import Fetcher, Request
    from grbray.triggers.read import TriggerList

app = typer.Typer()

SSDC_URL = "https://tools.ssdc.asi.it/AgileData/rest"
_FILES_HELP = "Catalogues, notices, your own tables, or folders of them."
_REJECTIONS_SHOWN = 20

Files = Annotated[list[str] | None, typer.Argument(metavar="FILE", help=_FILES_HELP)]
Time = Annotated[str | None, typer.Option(help="One trigger: ISO UTC, AGILE seconds, 'MJD n' or 'MET n'.")]
Ra = Annotated[str | None, typer.Option(help="Its J2000 right ascension, in degrees or hh:mm:ss.")]
Dec = Annotated[str | None, typer.Option(help="Its J2000 declination, in degrees or dd:mm:ss.")]
Preset = Annotated[Literal["default", "paper"], typer.Option(help="The cuts to start from.")]
MaxError = Annotated[
    float | None, typer.Option(help="Largest error radius, degrees.  [default: 10; paper: 1]")
]
MinLatitude = Annotated[float | None, typer.Option(help="Least Galactic |b|, degrees.  [default: 10]")]
Start = Annotated[str | None, typer.Option(help="Keep triggers from this time on.  [paper: 2010-01-01]")]
Stop = Annotated[str | None, typer.Option(help="Keep triggers before this time.  [paper: 2019-12-01]")]


def print_rejected(found: "TriggerList") -> None:
    for source, name, reason in found.rejected[:_REJECTIONS_SHOWN]:
        print(f"set aside: {source}: {name}: {reason}", file=sys.stderr)
    if (more := len(found.rejected) - _REJECTIONS_SHOWN) > 0:
        print(f"set aside: {more} more, which `grbray triggers --rejected FILE` lists", file=sys.stderr)


@app.command()
def triggers(
    files: Annotated[list[str], typer.Argument(metavar="FILE", help=_FILES_HELP)],
    out: Annotated[str, typer.Option(help="Table to write: ECSV, or by its name FITS, CSV or Parquet.")],
    rejected: Annotated[str | None, typer.Option(help="Also write what was set aside, and why.")] = None,
) -> None:
    """Merge catalogues and notices into one row per burst."""
    from grbray import storage
    from grbray.tables import write_table
    from grbray.triggers.read import read_triggers

    storage.require_distinct(files, [out, rejected])
    found = read_triggers(files)
    if rejected:
        write_table(found.rejected, rejected)
    write_table(found.table, out)
    print_rejected(found)
    print(f"Bursts written to {out}: {len(found.table)}")
    if assumed := found.table["error_assumed"].sum():
        print(f"  with an assumed error radius, as their source gives none: {assumed}")
    if rough := (found.table["time_uncertainty"] > 1).sum():
        print(f"  timed to worse than a second (see time_uncertainty): {rough}")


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


def fluxes(
    catalogue: Annotated[str, typer.Argument(help="The second Fermi-LAT GRB catalogue, gll_2flgc.fits.")],
    out: Annotated[str, typer.Option(help="Folder for the tables and figures.")],
) -> None:
    """Fit the distribution of 200 s fluxes of LAT bursts (the paper's Figures 4 and 5)."""
    from grbray.stages.study_fluxes import study_fluxes

    law = study_fluxes(catalogue, out)[0]
    print(
        f"b = {law['slope']:.3f} +/- {law['slope_err']:.3f} from {law['n_bursts']} bursts "
        f"(unbinned: {law['slope_unbinned']:.3f}; paper: {law['paper_slope']}). Written to {out}"
    )
