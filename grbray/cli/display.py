"""Tables on the terminal."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from astropy.table import Table


def _cell(value: Any) -> str:
    if value is None:
        return "--"
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def show_rows(title: str, header: list[str], rows: list[list[Any]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table

    shown = Table(*header, title=title, title_justify="left", box=box.SIMPLE_HEAD, show_header=any(header))
    for row in rows:
        shown.add_row(*map(_cell, row))
    # Wide enough that no number is ever cut short.
    Console(markup=False, highlight=False, width=max(Console().width, 160)).print(shown)


def show_table(title: str, table: "Table", names: list[str]) -> None:
    show_rows(
        title, names, [list(row) for row in zip(*(table[name].tolist() for name in names), strict=True)]
    )


def show_result(table: "Table") -> None:
    """One row, downwards, without what was not measured."""
    rows = [[name, column.tolist()[0], column.unit or ""] for name, column in table.columns.items()]
    show_rows("", ["", "", ""], [row for row in rows if row[1] is not None])
