"""From the LAT catalogue to the flux law that the simulator draws bursts from."""

from astropy.table import Table

from grbray import storage
from grbray.errors import GrbrayError
from grbray.instruments.agile import paper
from grbray.report.figures import FigureFolder
from grbray.report.flux_study import flux_against_duration, flux_distribution
from grbray.stages.records import provenance
from grbray.tables import write_table
from grbray.triggers import files
from grbray.triggers.lat_fluxes import BIN_WIDTH, MIN_FLUX, burst_fluxes, fit_flux_law


def study_fluxes(catalogue: storage.Location, out: storage.Location) -> Table:
    """Write the fluxes, the figures and the fitted law into `out`, and return the law's one row."""
    with files.naming(catalogue):
        content = files.load(catalogue)
        if not isinstance(content, Table):
            raise GrbrayError("not the second Fermi-LAT GRB catalogue, which is a FITS table")
        bursts = burst_fluxes(content)
        fit = fit_flux_law(bursts["flux_200s"])
    row = {
        "slope": fit.slope,
        "slope_err": fit.slope_err,
        "amplitude": fit.amplitude,
        "min_flux": MIN_FLUX,
        "max_flux": bursts["flux_200s"].max(),
        "n_bursts": fit.counts.sum(),
        "slope_unbinned": fit.slope_unbinned,
        "paper_slope": paper.FLUX_SLOPE,
    }
    law = Table([row], units=dict.fromkeys(("min_flux", "max_flux"), bursts["flux_200s"].unit))
    law.meta["law"] = f"bursts per {BIN_WIDTH} dex = amplitude * exp(-log10(flux) / slope)"
    origin = provenance(
        configuration={"min_flux": MIN_FLUX, "bin_width": BIN_WIDTH}, inputs=[storage.absolute(catalogue)]
    )
    figures = FigureFolder(out, origin)
    figures.save("flux_duration", flux_against_duration, bursts)
    figures.save("flux_distribution", flux_distribution, fit)
    for name, table in {"fluxes": bursts, "flux_law": law}.items():
        table.meta.update(origin)
        write_table(table, storage.join(out, f"{name}.ecsv"))
    return law
