"""Commands for triggers."""

import typer

app = typer.Typer()
