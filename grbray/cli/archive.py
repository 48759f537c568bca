"""Commands that read or imitate an archive."""

from typing import TYPE_CHECKING, Annotated

import typer

from grbray.cli import options
from grbray.cli.display import warn
from grbray.cli.options import TIME_FORMS, folder_option, time_option
from grbray.errors import GrbrayError
from grbray.storage import join

if TYPE_CHECKING:
    from grbray.archive import Archive

app = typer.Typer()


def agile_archive(locations: list[str]) -> "Archive":
    from grbray.archive import Archive
    from grbray.instruments.agile.instrument import Agile

    archive = Archive(locations)
    if archive.instrument.name != Agile.name:
        raise GrbrayError(
            f"this command is for {Agile.name}, but {archive.name} holds {archive.instrument.name} data"
        )
    return archive


@app.command()
def maps(
    archive: options.Archives,
    l: options.Longitude,
    b: options.Latitude,
    tmin: Annotated[str, time_option(f"Start: {TIME_FORMS}.")],
    tmax: Annotated[str, time_option("End, which is not included.")],
    out: Annotated[str, typer.Option(metavar="PREFIX", help="Writes PREFIX.cts.gz and PREFIX.exp.gz.")],
    dispersion: options.Dispersion = True,
    irf: options.Irf = None,
    phasecode: Annotated[
        int | None,
        typer.Option(
            min=0,
            max=31,
            metavar="N",
            help="Bit p rejects orbital phase p. [default: 6; 18 in pointing mode]",
        ),
    ] = None,
) -> None:
    """Make counts and exposure maps from AGILE's archive."""
    from grbray.instruments.agile.response import load_response
    from grbray.maps.grid import GRID
    from grbray.maps.make import make_maps, require_field, write_maps
    from grbray.sky.time import Instant

    field, start, stop = require_field(l, b), Instant.parse(tmin).agile, Instant.parse(tmax).agile
    made = make_maps(agile_archive(archive), field, start, stop, load_response(irf), dispersion, phasecode)
    counts, exposure = write_maps(made, out)
    for kind, seconds in made.missing_seconds.items():
        warn(f"no {kind} file covers {seconds:.1f} s of the window")
    print(f"{counts}: {made.counts.data.sum()} counts")
    print(f"{exposure}: {GRID.central_exposure(made.exposure.data):.0f} cm² s at the centre")


@app.command()
def simulate_archive(
    out: Annotated[str, folder_option("Folder for the archive's files and triggers.ecsv.")],
    hours: Annotated[float, typer.Option(help="Length of the archive. Triggers start after six.")] = 12,
    triggers: Annotated[int, typer.Option(help="Number of triggers. Every other one has a burst.")] = 6,
    seed: Annotated[int, typer.Option(help="Seed of the photons and positions.")] = 0,
    instrument: options.Instrument = "agile",
) -> None:
    """Write a synthetic archive, with bursts and triggers."""
    from grbray.simulation.demo import write_demo

    write_demo(out, hours, triggers, seed, instrument)
    print(f"Simulated archive written to {out}, with its triggers in {join(out, 'triggers.ecsv')}")
