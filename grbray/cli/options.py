"""Options that several commands share."""

from contextlib import suppress
from typing import Annotated, Any, Literal

import typer


def _whole_number(text: str) -> int:
    """Astronomers write 1e7."""
    with suppress(ValueError):
        if (value := float(text)).is_integer() and value >= 1:
            return int(value)
    raise typer.BadParameter(f"{text} is not a positive whole number")


def count_option(help: str) -> Any:
    return typer.Option(parser=_whole_number, metavar="N", help=help)


def folder_option(help: str) -> Any:
    return typer.Option(metavar="DIR", help=help)


def given(**options: Any) -> dict[str, Any]:
    """Those that the user set, so that each default is written once, in the library."""
    return {name: value for name, value in options.items() if value is not None}


Out = Annotated[str, folder_option("Output folder: a local path or s3:// URI.")]
ModelFolder = Annotated[str | None, folder_option("A trained model. [default: the shipped one]")]
Irf = Annotated[str | None, folder_option("The official response files. [default: built-in]")]
Seed = Annotated[int | None, typer.Option(min=0, help="Seed of every random stream. [default: 0]")]
Workers = Annotated[int | None, count_option("Most workers to use. [default: as many as fit]")]
Device = Annotated[
    Literal["auto", "cpu", "gpu"],
    typer.Option(help="auto takes GPUs if the cluster has them or can scale to them."),
]
Exposure = Annotated[
    str | None,
    typer.Option(
        metavar="FITS|CM2S", help="An exposure map, or a flat exposure. [default: a 40e3 cm² s pass]"
    ),
]
ShardMaps = Annotated[int | None, count_option("Maps in one shard. [default: 250000]")]
