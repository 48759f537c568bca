"""The report of a whole run."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from astropy.table import Table

from grbray import storage
from grbray.networks.architecture import Architecture
from grbray.networks.comparison import SIGMAS
from grbray.report import formats, model_figures, population_figures, search_listings
from grbray.report.figures import FigureFolder
from grbray.report.files import RUN_FILES, existing
from grbray.report.formats import Row, rows_of
from grbray.report.listings import Cell, Column, Listing, number_column, text_column
from grbray.report.page import FIGURES, REPORT, write_page
from grbray.simulation.maps import Population, SimulatedMaps

PUBLISHED = {"accuracy": 0.982, "auc": 0.997}  # by the paper, for its own network


@dataclass(frozen=True, eq=False)
class RunContent:
    provenance: dict[str, Any]
    population: Population  # the paper's, of which `maps` is a sample
    maps: SimulatedMaps
    exposure: np.ndarray
    training: Population
    training_maps: int
    architecture: Architecture
    metrics: dict[str, Any]
    trials: Table | None
    p_values: Table
    thresholds: Table
    efficiency: Table  # its meta holds `maps`, `g_iso` and `exposure`
    results: Table  # of the search, with `true_flux`


def write_run_report(folder: str, run: RunContent) -> None:
    drawn: dict[str, tuple[Any, ...]] = {
        "example_maps": (population_figures.example_maps, run.maps, run.exposure),
        "counts_histograms": (population_figures.counts_histograms, run.maps),
        "stacked_maps": (population_figures.stacked_maps, run.maps, run.exposure),
        "learning_curves": (model_figures.learning_curves, run.metrics["history"]),
        "roc": (model_figures.roc, run.metrics["test"]),
        "p_values": (model_figures.p_value_curves, run.p_values, run.thresholds),
        "efficiency": (model_figures.efficiency_curves, run.efficiency),
    }
    front = None
    if run.trials is not None:
        drawn["pareto_front"] = (model_figures.pareto_front, run.trials)
        front = Listing(_TRIAL_COLUMNS, rows_of(run.trials[run.trials["pareto"]]))
    figures = FigureFolder(storage.join(folder, FIGURES), run.provenance)
    triggers = [
        row | {"link": f"search/{REPORT}#row{index}"} for index, row in enumerate(rows_of(run.results))
    ]
    write_page(
        folder,
        "run.html",
        run=run,
        provenance=run.provenance,
        published=PUBLISHED if run.architecture.family == "paper" else None,
        images={name: figures.save(name, *recipe) for name, recipe in drawn.items()},
        front=front,
        thresholds=Listing(_THRESHOLD_COLUMNS, rows_of(run.thresholds)),
        sensitivity=Listing(_SENSITIVITY_COLUMNS, _sensitivity_rows(run.efficiency)),
        triggers=Listing(_TRIGGER_COLUMNS, triggers),
        files=existing(RUN_FILES, storage.list_files(folder)),
    )


def _sensitivity_rows(efficiency: Table) -> list[Row]:
    """For each detector, the last point of its curve at each significance."""
    rows: dict[str, Row] = {}
    for point in rows_of(efficiency):
        rows.setdefault(point["detector"], {"detector": point["detector"]})[str(point["sigma"])] = point
    return list(rows.values())


def _half_detected(sigma: int, as_flux: bool) -> Column:
    def cell(row: Row) -> Cell:
        last = row[str(sigma)]
        value = last["f50"] * (last["flux"] / last["photons"] if as_flux else 1)
        beyond_the_curve = last["f50"] >= last["photons"]
        return Cell("> " * beyond_the_curve + formats.number(value, ".1e" if as_flux else ".2f"), value)

    return Column(f"At {sigma}σ", cell, "ph/cm²/s" if as_flux else "photons")


def _sampled_p_value(row: Row) -> Cell:
    value, error = row["sampled_p_value"], row["sampled_p_value_err"]
    if value is None:
        return Cell(formats.MISSING)
    return Cell(formats.with_error(value, error) if error else f"≤ {formats.upper_limit(value)}", value)


def _threshold_to_use(row: Row) -> Cell:
    """The better measured of the two. The count of plain maps above theirs has a Poisson error."""
    error = row["sampled_p_value_err"]
    is_plain = row["threshold"] is not None and (
        not error or row["n_above"] * (error / row["sampled_p_value"]) ** 2 >= 1
    )
    value = row["threshold" if is_plain else "sampled_threshold"]
    origin = "" if value is None else " (plain)" if is_plain else " (sampled)"
    return Cell(formats.number(value, ".2f") + origin, value)


def _injected_flux(row: Row) -> Cell:
    flux = row["true_flux"]
    return Cell("no burst" if flux == 0 else formats.number(flux, ".1e"), flux)


THRESHOLD_TO_USE = Column("Threshold to use", _threshold_to_use, "score")
_SENSITIVITY_COLUMNS = (
    search_listings.DETECTOR,
    *(_half_detected(sigma, as_flux) for as_flux in (False, True) for sigma in SIGMAS),
)
_THRESHOLD_COLUMNS = (
    number_column("g_iso", "g_iso", ".1f", "1e-5 cts/cm²/s/sr"),
    number_column("Level", "sigma", "g", "σ"),
    THRESHOLD_TO_USE,
    number_column("p-value", "p_value", ".2e"),
    number_column("1 − CV", "one_minus_cv", ".1e", "plain maps"),
    number_column("Maps above", "n_above", "d", "plain maps"),
    number_column("Threshold", "threshold", ".2f", "plain maps"),
    number_column("Threshold", "sampled_threshold", ".2f", "sampled"),
    Column("p at the plain threshold", _sampled_p_value, "sampled"),
)
_TRIAL_COLUMNS = (
    number_column("Trial", "trial", "d"),
    Column("Chosen", lambda row: Cell("yes" if row["chosen"] else "no"), kind="text"),
    number_column("Flux ratio", "flux_ratio", ".3f"),
    number_column("Multiply-adds", "multiply_adds", "d"),
    search_listings.STATUS,
    text_column("Layers", "shape"),
)
_TRIGGER_COLUMNS = (
    search_listings.NAME,
    search_listings.STATUS,
    search_listings.SIGMA,
    search_listings.Q_VALUE,
    Column("Injected flux", _injected_flux, "ph/cm²/s"),
    search_listings.FLUX,
    search_listings.INTERVAL,
    search_listings.N_NEAR,
    search_listings.EXPOSURE,
    search_listings.LI_MA,
    search_listings.DETECTOR,
)
