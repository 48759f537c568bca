"""The command that looks for a burst in a map."""

from typing import Annotated

import typer

from grbray.cli import options
from grbray.cli.display import show_result, show_table
from grbray.cli.options import angle_option, file_option
from grbray.storage import require_distinct

app = typer.Typer()
_SHOWN_ROWS = 20
_FOR_A_JOURNAL = ["status", "n_on", "sigma", "sigma_is_lower_bound", "flux", "flux_err", "flux_ul"]


@app.command()
def detect(
    counts: Annotated[str, typer.Option(metavar="FITS", help="A counts map of 0.5° pixels.")],
    exposure: Annotated[str, typer.Option(metavar="FITS|CM2S", help="Its exposure map, or a flat exposure.")],
    background: Annotated[
        str | None,
        typer.Option(
            metavar="G|FITS",
            help="g_iso in 1e-5 cts/cm²/s/sr, or a map of the background's intensity or expected counts, "
            "which is needed near the Galactic plane. [default: flat, at the level of the total count]",
        ),
    ] = None,
    error_radius: Annotated[float, angle_option("The trigger's 68% error radius.")] = 0.0,
    model: options.ModelFolder = None,
    irf: options.Irf = None,
    out: Annotated[str | None, file_option("Write the result row.")] = None,
    photons: Annotated[str | None, file_option("Write a detection's photons.")] = None,
) -> None:
    """Look for a burst at the centre of a counts map."""
    from grbray.stages.detect import detect
    from grbray.tables import require_table_name, write_table

    require_distinct(filter(None, [counts, exposure, background]), [out, photons])
    for name in filter(None, [out, photons]):
        require_table_name(name)
    rows, listed = detect(
        counts, exposure, background, model=model, irf=irf, error_radius=error_radius, return_photons=True
    )
    if out:
        write_table(rows[_FOR_A_JOURNAL] if require_table_name(out) == "latex" else rows, out)
    if photons:
        write_table(listed, photons)
    if len(rows) == 1:
        show_result(rows)
    else:
        title = f"The first of {len(rows)} maps"
        show_table(title, rows[:_SHOWN_ROWS], ["status", "detector", "n_on", "sigma", "flux", "flux_ul"])
