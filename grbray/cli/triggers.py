"""Commands that start from triggers: merge them and study their fluxes."""

import sys
from typing import TYPE_CHECKING, Annotated, Literal

import typer

if TYPE_CHECKING:
    from grbray.triggers.read import TriggerList

app = typer.Typer()

_FILES_HELP = "Catalogues, notices, sky maps, your own tables, or folders of them."
_REJECTIONS_SHOWN = 20

Files = Annotated[list[str] | None, typer.Argument(metavar="FILE", help=_FILES_HELP)]
Time = Annotated[
    str | None,
    typer.Option(
        help="Of one trigger or sky map: ISO UTC, AGILE seconds, or 'MJD n', 'MET n', 'GPS n' and so on."
    ),
]
Ra = Annotated[str | None, typer.Option(help="Its J2000 right ascension, in degrees or hh:mm:ss.")]
Dec = Annotated[str | None, typer.Option(help="Its J2000 declination, in degrees or dd:mm:ss.")]
Columns = Annotated[
    str | None,
    typer.Option(
        metavar="time=NAME,ra=NAME,...", help="The columns of a table whose headings are not known."
    ),
]
Preset = Annotated[Literal["default", "paper"], typer.Option(help="The cuts to start from.")]
MaxError = Annotated[
    float | None, typer.Option(help="Largest error radius, degrees.  [default: none; paper: 1]")
]
MinLatitude = Annotated[
    float | None, typer.Option(help="Least Galactic |b|, degrees.  [default: 0; paper: 10]")
]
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
    out: Annotated[
        str, typer.Option(help="Table to write: ECSV, or by its name FITS, CSV, Parquet or LaTeX.")
    ],
    rejected: Annotated[str | None, typer.Option(help="Also write what was set aside, and why.")] = None,
    columns: Columns = None,
    time: Annotated[str | None, typer.Option(help="The time of one sky map, in place of its own.")] = None,
) -> None:
    """Merge catalogues and notices into one row per burst."""
    from grbray import storage
    from grbray.tables import require_table_name, write_table
    from grbray.triggers.folders import require_spared
    from grbray.triggers.read import read_triggers

    outputs = [out, rejected] if rejected else [out]
    for output in outputs:
        require_table_name(output)
    storage.require_distinct(files, outputs)
    require_spared(files, outputs)
    found = read_triggers(files, columns, outputs=outputs, time=time)
    if rejected:
        write_table(found.rejected, rejected)
    write_table(found.table, out)
    print_rejected(found)
    print(f"Bursts written to {out}: {len(found.table)}")
    if assumed := found.table["error_assumed"].sum():
        print(f"  with an assumed error radius, as their source gives none: {assumed}")
    if rough := (found.table["time_uncertainty"] > 1).sum():
        print(f"  timed to worse than a second (see time_uncertainty): {rough}")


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
