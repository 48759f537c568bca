"""The command that merges triggers."""

from typing import Annotated

import typer

from grbray.cli import options
from grbray.cli.display import show_rejected
from grbray.cli.options import file_option, files_argument, time_option

app = typer.Typer()


@app.command()
def triggers(
    files: Annotated[list[str], files_argument()],
    out: Annotated[str, file_option("Table to write: ECSV, or by its name FITS, CSV, Parquet or LaTeX.")],
    rejected: Annotated[str | None, file_option("Also write what was set aside, and why.")] = None,
    columns: options.Columns = None,
    time: Annotated[str | None, time_option("The time of one sky map, in place of its own.")] = None,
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
    show_rejected(found.rejected)
    print(f"Bursts written to {out}: {len(found.table)}")
    if assumed := found.table["error_assumed"].sum():
        print(f"  with an assumed error radius, as their source gives none: {assumed}")
    if rough := (found.table["time_uncertainty"] > 1).sum():
        print(f"  timed to worse than a second (see time_uncertainty): {rough}")
