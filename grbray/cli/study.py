"""Commands that repeat the paper's studies."""

from typing import Annotated

import typer

from grbray.cli import options
from grbray.cli.archive import agile_archive
from grbray.cli.display import warn
from grbray.cli.options import TIME_FORMS, time_option

app = typer.Typer(no_args_is_help=True, help="Repeat the paper's studies of conditions and fluxes.")


@app.command()
def conditions(
    archive: options.Archives,
    out: options.Out,
    l: options.Longitude = 45,
    b: options.Latitude = 30,
    tmin: Annotated[str | None, time_option(f"Start: {TIME_FORMS}. [default: the archive's]")] = None,
    tmax: Annotated[str | None, time_option("End. [default: the archive's]")] = None,
    dispersion: options.Dispersion = True,
    irf: options.Irf = None,
) -> None:
    """Measure a field's exposure and background (Figures 1 to 3)."""
    from grbray.stages.study_archive import study_archive

    table = study_archive(agile_archive(archive), out, l, b, tmin, tmax, dispersion, irf)
    for message in table.meta["damaged_files"]:
        warn(f"times left out: {message}")
    row = table[0]
    print(
        f"Exposure {row['exposure']:.0f} cm² s; g_iso {row['g_iso_mean']:.1f}, standard deviation "
        f"{row['g_iso_std']:.1f} ({'with' if dispersion else 'without'} energy dispersion). Written to {out}"
    )


@app.command()
def fluxes(
    catalogue: Annotated[str, typer.Argument(help="The second Fermi-LAT GRB catalogue, gll_2flgc.fits.")],
    out: options.Out,
) -> None:
    """Fit the 200 s fluxes of LAT bursts (Figures 4 and 5)."""
    from grbray.stages.study_fluxes import study_fluxes

    law = study_fluxes(catalogue, out)[0]
    print(
        f"b = {law['slope']:.3f} +/- {law['slope_err']:.3f} from {law['n_bursts']} bursts "
        f"(unbinned: {law['slope_unbinned']:.3f}; paper: {law['paper_slope']}). Written to {out}"
    )
