"""Commands that read or imitate an archive."""

import sys
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from grbray.cli.options import Irf
from grbray.errors import GrbrayError

if TYPE_CHECKING:
    from grbray.archive import Archive

app = typer.Typer()

_TIME_FORMS = "ISO UTC, AGILE seconds, 'MJD n' or 'MET n'"

ArchiveOption = Annotated[
    list[str],
    typer.Option(
        "--archive", help="Folder of event and pointing files, one such file, or an index. May be repeated."
    ),
]
Longitude = Annotated[float, typer.Option("--l", help="Galactic longitude of the centre, degrees.")]
Latitude = Annotated[float, typer.Option("--b", help="Galactic latitude of the centre, degrees.")]
Dispersion = Annotated[bool, typer.Option(help="Include energy dispersion in the exposure.")]


def _agile_archive(locations: list[str]) -> "Archive":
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
    archive: ArchiveOption,
    l: Longitude,
    b: Latitude,
    tmin: Annotated[str, typer.Option(help=f"Start: {_TIME_FORMS}.")],
    tmax: Annotated[str, typer.Option(help="End, which is not included.")],
    out: Annotated[str, typer.Option(metavar="PREFIX", help="Writes PREFIX.cts.gz and PREFIX.exp.gz.")],
    dispersion: Dispersion = True,
    irf: Irf = None,
    phasecode: Annotated[
        int | None,
        typer.Option(min=0, max=31, help="Bit p rejects orbital phase p.  [default: 6; 18 in pointing mode]"),
    ] = None,
) -> None:
    """Make counts and exposure maps from the archive."""
    from grbray.instruments.agile.response import load_response
    from grbray.maps.grid import GRID
    from grbray.maps.make import make_maps, require_field, write_maps
    from grbray.sky.time import Instant

    field, start, stop = require_field(l, b), Instant.parse(tmin).agile, Instant.parse(tmax).agile
    made = make_maps(_agile_archive(archive), field, start, stop, load_response(irf), dispersion, phasecode)
    counts, exposure = write_maps(made, out)
    for kind, seconds in made.missing_seconds.items():
        print(f"warning: no {kind} file covers {seconds:.1f} s of the window", file=sys.stderr)
    print(f"{counts}: {made.counts.data.sum()} counts")
    print(f"{exposure}: {GRID.central_exposure(made.exposure.data):.0f} cm² s at the centre")


@app.command()
def simulate_archive(
    out: Annotated[str, typer.Option(help="Folder for the archive's files and triggers.ecsv.")],
    hours: Annotated[float, typer.Option(help="Length of the archive. Triggers start after six.")] = 12,
    triggers: Annotated[int, typer.Option(help="Number of triggers. Every other one has a burst.")] = 6,
    seed: int = 0,
    instrument: Annotated[Literal["agile", "lat"], typer.Option(help="Whose files to imitate.")] = "agile",
) -> None:
    """Write a synthetic archive, with bursts and triggers."""
    from grbray.simulation.demo import write_demo

    table = write_demo(out, hours, triggers, seed, instrument)
    print(f"Simulated archive written to {out}, with its triggers in {table}")


def conditions(
    archive: ArchiveOption,
    out: Annotated[str, typer.Option(help="Folder for the tables and figures.")],
    l: Longitude = 45,
    b: Latitude = 30,
    tmin: Annotated[str | None, typer.Option(help=f"Start: {_TIME_FORMS}.  [default: the archive's]")] = None,
    tmax: Annotated[str | None, typer.Option(help="End.  [default: the archive's]")] = None,
    dispersion: Dispersion = True,
    irf: Irf = None,
) -> None:
    """Measure a field's exposure pattern, typical exposure and background (the paper's Figures 1 to 3)."""
    from grbray.stages.study_archive import study_archive

    table = study_archive(_agile_archive(archive), out, l, b, tmin, tmax, dispersion, irf)
    for message in table.meta["damaged_files"]:
        print(f"warning: times left out: {message}", file=sys.stderr)
    row = table[0]
    print(
        f"Exposure {row['exposure']:.0f} cm² s; g_iso {row['g_iso_mean']:.1f}, standard deviation "
        f"{row['g_iso_std']:.1f} ({'with' if dispersion else 'without'} energy dispersion). Written to {out}"
    )
