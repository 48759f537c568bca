"""The command that downloads the data that triggers need."""

import sys
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated

import typer

from grbray.cli import options
from grbray.cli.display import show_rejected, warn_of_each
from grbray.cli.options import folder_option
from grbray.errors import GrbrayError

if TYPE_CHECKING:
    from astropy.table import Table

    from grbray.instruments.download import Fetcher, Plan
    from grbray.sky.intervals import Interval
    from grbray.stages.search_trigger import SearchSettings

app = typer.Typer()


@app.command()
def fetch(
    archive: Annotated[str, folder_option("Folder that holds, or will hold, the data files.")],
    files: options.Files = None,
    time: options.Time = None,
    ra: options.Ra = None,
    dec: options.Dec = None,
    columns: options.Columns = None,
    instrument: options.Instrument = "agile",
    window: options.Windows = None,
    preset: options.Preset = "default",
    max_error: options.MaxError = None,
    min_latitude: options.MinLatitude = None,
    start: options.Start = None,
    stop: options.Stop = None,
    background_hours: Annotated[
        float | None,
        typer.Option(help="Hours of data before the first window. [default: the search's, 32 or more]"),
    ] = None,
    url: Annotated[
        str | None,
        typer.Option(
            "--url",
            metavar="URL",
            envvar="GRBRAY_ARCHIVE_URL",
            help="The data service. [default: SSDC; lat: HEASARC]",
        ),
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show the size, and download nothing.")] = False,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask before downloading.")] = False,
) -> None:
    """Download the files that a search needs."""
    from rich.filesize import decimal

    from grbray.stages.search_trigger import SearchSettings
    from grbray.triggers.cuts import TriggerCuts, failed_cuts
    from grbray.triggers.read import given_triggers

    if not 0 <= (background_hours or 0) <= 8760:
        raise GrbrayError(f"--background-hours must be from 0 to 8760, not {background_hours}")
    search = SearchSettings.preset(preset, window=window or None)
    background = search.background_seconds if background_hours is None else 3600 * background_hours
    cuts = TriggerCuts.preset(preset, max_error=max_error, min_latitude=min_latitude, start=start, stop=stop)
    fetcher = _fetcher(instrument, url, archive)
    found = given_triggers(files, time, ra, dec, columns=columns)
    show_rejected(found.rejected)
    failed = failed_cuts(found.table, cuts)
    kept = found.table[failed == ""]
    lost = "".join(f", {cut}: {(failed == cut).sum()}" for cut in sorted({*failed} - {""}))
    print(f"Triggers that pass the cuts: {len(kept)} of {len(found.table)}{lost}", flush=True)

    plan = fetcher.plan(_needed(kept, search, background))
    warn_of_each("not on the server", plan.absent)
    wanted = sum(len(transfer.names) for transfer in plan.transfers)
    print(f"Files on the server for them: {len(plan.listed)}, of which {archive} lacks {wanted}")
    if plan.transfers:
        size, stored = sum(one.size for one in plan.transfers), sum(one.kept for one in plan.transfers)
        print(f"About {decimal(size)} to download, {decimal(stored)} to keep", flush=True)
        if not dry_run:
            if sys.stdin.isatty() and not yes:
                typer.confirm("Download?", default=True, abort=True)
            _download(fetcher, plan, size)
            print(f"Files added to {archive}: {len(fetcher.added)}", flush=True)
    if plan.failures:
        warn_of_each("missing", plan.failures)
        raise GrbrayError(f"requests that failed: {len(plan.failures)}; run again to get what is missing")


def _fetcher(instrument: str, url: str | None, archive: str) -> "Fetcher":
    from grbray.archive import Archive
    from grbray.instruments.agile.fetch import AgileFetcher
    from grbray.instruments.lat.fetch import LatFetcher
    from grbray.instruments.registry import INSTRUMENTS

    held = wanted = INSTRUMENTS[instrument].name
    with suppress(GrbrayError):  # there is no archive yet
        held = Archive(archive).instrument.name
    if held != wanted:
        raise GrbrayError(
            f"{archive} holds {held} files, so choose another folder for those of {wanted}, "
            "or another --instrument"
        )
    return (LatFetcher if instrument == "lat" else AgileFetcher)(url, archive)


def _needed(triggers: "Table", search: "SearchSettings", background: float) -> "list[Interval]":
    from grbray.instruments.download import joined
    from grbray.sky.time import DAY, utc_to_agile
    from grbray.sky.windows import LONGEST

    timed = triggers[triggers["time_uncertainty"].value <= LONGEST]
    if rough := len(triggers) - len(timed):
        print(f"left out, as timed to worse than {LONGEST / DAY:g} days: {rough}", file=sys.stderr)
    times = utc_to_agile(timed["trigger_time"]).tolist()
    searched = map(search.searched, times, timed["time_uncertainty"].tolist())
    return joined((start - background, stop) for start, stop in searched)


def _download(fetcher: "Fetcher", plan: "Plan", size: int) -> None:
    from rich import progress

    columns = progress.BarColumn(), progress.DownloadColumn(), progress.TransferSpeedColumn()
    with progress.Progress(*columns, progress.TimeRemainingColumn()) as bar:
        task = bar.add_task("", total=size)
        fetcher.download(plan, lambda count: bar.advance(task, count))
        bar.update(task, total=bar.tasks[0].completed)
