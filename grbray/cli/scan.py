"""The command that searches without a trigger."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from grbray.cli import options, triggers
from grbray.cli.archive import ArchiveOption
from grbray.cli.display import show_rows
from grbray.cli.options import count_option, given
from grbray.report import formats, scan_formats
from grbray.storage import join

if TYPE_CHECKING:
    from astropy.table import Table

app = typer.Typer()

_SHOWN = 10


@app.command()
def scan(
    archive: ArchiveOption,
    out: options.Out,
    files: Annotated[
        list[str] | None, typer.Argument(metavar="FILE", help="Triggers to match the candidates with.")
    ] = None,
    columns: triggers.Columns = None,
    sources: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="Steady sources to name beside a candidate, such as 4FGL."),
    ] = None,
    start: Annotated[str | None, typer.Option(help="Scan from this time on.")] = None,
    stop: Annotated[str | None, typer.Option(help="Scan up to this time.")] = None,
    redraws: Annotated[
        int | None, count_option("Scans of redrawn times, which measure the false-alarm rates. [default: 10]")
    ] = None,
    seed: options.Seed = None,
    irf: options.Irf = None,
    workers: options.Workers = None,
) -> None:
    """Search every time and direction of the archive, on durations from 1 s to two days."""
    arguments = given(**locals())
    from grbray.stages.scan import scan

    show_scan(scan(**arguments))
    print(f"Candidates: {join(out, 'candidates.ecsv')}\nReport: {join(out, 'report.html')}")


def show_scan(table: "Table", most: int = _SHOWN) -> None:
    from grbray.tables import printable

    rows = formats.rows_of(table[:most])
    for row in rows:
        row["per_year"] = scan_formats.rate(row)
        row["source"] = row["nearby_sources"] and row["nearby_sources"].split("; ")[0]
    names = ["time", "duration", "ra", "dec", "radius", "per_year", "flux", "status"]
    names += [name for name in ("triggers", "source") if any(row[name] for row in rows)]
    if rows:
        show_rows(
            "Most significant candidates" + " (simulated archive)" * table.meta["simulated"], rows, names
        )
    print(scan_formats.headline(table))
    for name in table.meta["summary"]["damaged"]:
        print(f"warning: {printable(name)} is damaged, and its times were not scanned", file=sys.stderr)
    if set_aside := table.meta["summary"]["set_aside"]:
        print(f"warning: {set_aside} triggers were set aside; `grbray triggers` says why", file=sys.stderr)
