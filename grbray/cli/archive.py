"""Commands for archive."""

import typer

app = typer.Typer()
