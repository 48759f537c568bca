"""Made-up results of a search, and their reports."""

from dataclasses import replace

import numpy as np
from astropy.table import Table

from grbray.analysis.light_curve import Block
from grbray.analysis.record import Coverage, Details, Photon, Record, Sky, Steps
from grbray.analysis.result import Result, Status, WindowResult
from grbray.report.search_report import write_search_report
from grbray.stages.records import provenance
from grbray.stages.search_tables import add_catalogue_statistics, result_rows
from grbray.stats.counting import p_value_of

AWKWARD = "../x <script>\"$x^$' 源"
TRIGGER = {
    "name": "GRB 1",
    "trigger_time": "2018-02-22T18:24:37.000",
    "time_uncertainty": 0.0,
    "ra": 220.0,
    "dec": -27.0,
    "error_radius": 0.5,
    "error_containment": 0.68,
    "error_assumed": False,
    "skymap": "",
}
NO_DATA = Record(Result(status=Status.NO_DATA, instrument="AGILE-GRID", covered=0.0))
SKY = Sky([359.0, 1.0, 3.0], [0.0, 2.0, 4.0], [0.5, 0.3, 0.2], [1e-4, 2e-4, None], [0.0, 40.0, None])

_VIEW = {"in_view_at_trigger": False, "off_axis_at_trigger": 102.0, "off_axis": 32.0, "search_radius": 1.0}
_VIEW |= {"times_in_view": "55:200 504:648", "window_start": 0.0, "window": 200.0, "covered": 200.0}
_COUNTS = {"n_on": 0, "exposure": 4e4, "n_near": 3, "n_near_expected": 0.25, "near_radius": 7.0}
_INTERVAL = {"t_start": 67.09, "t_stop": 189.18, "prior_covered": 0.569, "photon_index": 2.1}
_LIMITS = {"flux_ul": 3.21e-4, "fluence_ul": 4e-5}
_FLUXES = {"flux": 2e-4, "flux_err": 5e-5, "flux_lo": 1.6e-4, "flux_hi": 2.6e-4}
_FLUXES |= {"fluence": 3e-5, "fluence_err": 7e-6}
_BURST = {"best_ra": 220.3, "best_dec": -27.1, "best_radius": 0.8, "n_burst": 2.6}
_BURST |= {"first_photon": 70.0, "last_photon": 90.0, "duration": 20.0}
_BURST |= {"max_energy": 2e3, "max_energy_time": 90.0, "fitted_index": 1.9, "fitted_index_err": 0.3}
_BURST |= {"fitted_flux": 1.9e-4, "fitted_flux_err": 5e-5}


def scored(sigma, sky=None, **changes):
    test = {
        "detector": "cnn",
        "sigma": sigma,
        "p_value": float(p_value_of(sigma)),
        "sigma_is_lower_bound": False,
    }
    values = test | _VIEW | _COUNTS | _INTERVAL | _LIMITS | _FLUXES | (_BURST if sigma >= 3 else {})
    result = replace(Result(status=Status.OK, instrument="AGILE-GRID", **values), **changes)
    windows = [
        WindowResult(window_start=0.0, window_stop=4.0, exposure=0.0, n_on=0),
        WindowResult(window_start=0.0, window_stop=200.0, exposure=4e4, n_on=3, **test | _INTERVAL | _LIMITS),
    ]
    photons = [Photon(70.0, 120.0, 220.1, -27.2, 0.95), Photon(90.0, 2e3, 221.0, -26.0, 0.99)]
    photons.append(Photon(150.0, 300.0, 217.0, -30.0, 0.1))
    blocks = [Block(55.0, 100.0, 1e4, 2.0, 2e-4, 1.4e-4), Block(100.0, 200.0, 3e4, 0.0, 0.0, 3e-5)]
    details = Details(photons, Steps([55.0, 100.0], [100.0, 200.0], [220.0, 300.0]), blocks)
    return Record(result, windows, details if sigma >= 3 else None, [Coverage(55.0, 0.569)], sky)


def results_of(records, simulated=False, band=(100, 10_000), **columns):
    triggers = Table([TRIGGER])[np.zeros(len(records), int)]
    for name, values in columns.items():
        triggers[name] = values
    results = result_rows(triggers, [record.result for record in records])
    configuration = {"model": "0123abcd", "seed": 7}
    results.meta = provenance(
        configuration=configuration, inputs=["<in>.csv"], simulated=simulated, band=list(band)
    )
    add_catalogue_statistics(results)
    return results


def report(folder, records, set_aside=(), controls=None, **details):
    rejected = Table(rows=set_aside or None, names=("source", "name", "reason"), dtype=[str] * 3)
    write_search_report(str(folder), results_of(records, **details), records, rejected, controls)
    return (folder / "report.html").read_text()
