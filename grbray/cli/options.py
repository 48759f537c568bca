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


def file_option(help: str) -> Any:
    return typer.Option(metavar="FILE", help=help)


def time_option(help: str) -> Any:
    return typer.Option(metavar="TIME", help=help)


def angle_option(help: str) -> Any:
    return typer.Option(metavar="DEG", help=help)


def files_argument(help: str = "Catalogues, notices, sky maps, your own tables, or folders of them.") -> Any:
    return typer.Argument(metavar="FILE", help=help)


def given(**options: Any) -> dict[str, Any]:
    """Those that the user set, so that each default is written once, in the library."""
    return {name: value for name, value in options.items() if value is not None}


TIME_FORMS = "ISO UTC, AGILE seconds, or 'MJD n', 'MET n', 'GPS n' and so on"

Out = Annotated[str, folder_option("Output folder: a local path or s3:// URI.")]
ModelFolder = Annotated[str | None, folder_option("A trained model. [default: the shipped one]")]
Irf = Annotated[str | None, folder_option("The official response files. [default: built-in]")]
Seed = Annotated[
    int | None, typer.Option(min=0, metavar="N", help="Seed of every random stream. [default: 0]")
]
Workers = Annotated[int | None, count_option("Most workers to use. [default: as many as fit]")]
Device = Annotated[
    Literal["auto", "cpu", "gpu"], typer.Option(help="auto takes a cluster's GPUs only where they gain time.")
]

# Simulated maps
Exposure = Annotated[
    str | None,
    typer.Option(
        metavar="FITS|CM2S", help="An exposure map, or a flat exposure. [default: a 40e3 cm² s pass]"
    ),
]
ShardMaps = Annotated[int | None, count_option("Maps in one shard. [default: 250000]")]

# Archives
Archives = Annotated[
    list[str], folder_option("Folder of event and pointing files, one such file, or an index; repeatable.")
]
Instrument = Annotated[Literal["agile", "lat"], typer.Option(help="AGILE-GRID or Fermi-LAT.")]
Longitude = Annotated[float, typer.Option("--l", metavar="DEG", help="Galactic longitude of the centre.")]
Latitude = Annotated[float, typer.Option("--b", metavar="DEG", help="Galactic latitude of the centre.")]
Dispersion = Annotated[bool, typer.Option(help="Include energy dispersion in the exposure.")]

# Triggers
Files = Annotated[list[str] | None, files_argument()]
Time = Annotated[str | None, time_option(f"Of one trigger or sky map: {TIME_FORMS}.")]
Ra = Annotated[str | None, angle_option("Its J2000 right ascension, in degrees or hh:mm:ss.")]
Dec = Annotated[str | None, angle_option("Its J2000 declination, in degrees or dd:mm:ss.")]
Columns = Annotated[
    str | None,
    typer.Option(
        metavar="time=NAME,ra=NAME,...", help="The columns of a table whose headings are not known."
    ),
]
Windows = Annotated[
    list[str] | None,
    typer.Option(
        metavar="START:STOP",
        help="Seconds from the trigger; repeatable. [default: nine, from -64 to 4096; paper: 0:200]",
    ),
]
Sources = Annotated[str | None, file_option("Steady sources to name beside an excess, such as 4FGL.")]
Preset = Annotated[Literal["default", "paper"], typer.Option(help="The cuts and windows to start from.")]
MaxError = Annotated[float | None, angle_option("Largest error radius. [default: none; paper: 1]")]
MinLatitude = Annotated[float | None, angle_option("Least Galactic |b|. [default: none; paper: 10]")]
Start = Annotated[str | None, time_option("Keep triggers from this time on. [paper: 2010-01-01]")]
Stop = Annotated[str | None, time_option("Keep triggers before this time. [paper: 2019-12-01]")]
