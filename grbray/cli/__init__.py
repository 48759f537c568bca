"""The `grbray` command. Heavy imports wait until the options have parsed."""

import atexit
import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any

import typer

from grbray import __version__
from grbray.cli import archive, detect, fetch, scan, search, stack, stages, study, triggers
from grbray.errors import GrbrayError

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for group in (search, stack, scan, fetch, triggers, detect, archive, stages):
    app.add_typer(group.app)
app.add_typer(study.app, name="study")


def _print_version(asked: bool) -> None:
    if asked:
        print(f"grbray {__version__}")
        raise typer.Exit


@app.callback()
def _grbray(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Find gamma-ray bursts in AGILE-GRID and Fermi-LAT data."""


@contextmanager
def short_errors() -> Iterator[None]:
    try:
        yield
    except GrbrayError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)


def main(arguments: list[str] | None = None, defaults: dict[str, Any] | None = None) -> None:
    """`defaults` holds values for options that `arguments` leave out, by command."""
    if arguments is None:
        atexit.register(gc.freeze)  # spares the program's exit a last collection of every imported object
    with short_errors():
        app(arguments, prog_name="grbray", default_map=defaults)
