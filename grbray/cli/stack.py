"""The command that joins searches."""

from typing import Annotated

import typer

from grbray.cli.display import show_table, titled
from grbray.cli.options import file_option

app = typer.Typer()


@app.command()
def stack(
    folders: Annotated[list[str], typer.Argument(metavar="DIR", help="Folders of finished searches.")],
    out: Annotated[str | None, file_option("A new table to write.")] = None,
    name: Annotated[
        list[str] | None, typer.Option(metavar="TEXT", help="Stack only the row of this name; repeatable.")
    ] = None,
    select: Annotated[str | None, file_option("Stack only the rows named in a table or list.")] = None,
    undetected: Annotated[bool, typer.Option("--undetected", help="Stack only rows under 3σ.")] = False,
) -> None:
    """Test many triggers together, and give their mean flux."""
    from grbray.stages.stack import stack
    from grbray.triggers.names import read_names

    names = [*(name or []), *(read_names(select) if select else [])] if name or select else None
    table = stack(folders, out, names=names, undetected=undetected)
    columns = [
        "window_start",
        "window_stop",
        "n_triggers",
        "n_overlapping",
        "sigma",
        "flux",
        "flux_err",
        "flux_ul",
    ]
    show_table(titled("Each window, before the trials of the others", table), table, columns)
    if left_out := table.meta["left_out"]:
        print("Left out: " + ", ".join(f"{status}: {count}" for status, count in left_out.items()))
