"""Gathers what the report of a run shows."""

from contextlib import suppress
from typing import Any

import numpy as np
from astropy.table import Table

from grbray import storage
from grbray.cluster.progress import console
from grbray.cluster.visibility import MANIFEST
from grbray.maps.conditions import G_ISO_UNIT
from grbray.maps.grid import GRID
from grbray.networks.comparison import efficiency_curves
from grbray.networks.model import Model
from grbray.report.formats import rows_of
from grbray.report.page import FIGURES, REPORT
from grbray.stages.calibration_tables import CURVE, THRESHOLDS
from grbray.stages.dataset import DataSet, Recipe
from grbray.stages.models import load_model
from grbray.stages.records import DamagedRecord, provenance, read_record, write_record
from grbray.stages.simulate import make_recipe
from grbray.stages.stage import Stage, digest_of
from grbray.stages.sweep import TRIALS
from grbray.stages.train import read_metrics
from grbray.tables import read_table, write_table

_RECORD = "_report.json"
_SHOWN_MAPS = 40_000
_EFFICIENCY_MAPS = (10_000, 40_000)
_EFFICIENCY_WORK = 5e11  # multiply-adds, where the range of maps allows


def write_report(stage: Stage, data: DataSet, model: Model, results: Table, swept: bool) -> None:
    """Write `report.html` and `figures/`, unless they are there and show these very stages."""
    models = {"this run's CNN": model}
    if model.architecture.family == "paper":
        models["shipped compact CNN"] = load_model()
    origin = _provenance(stage, models, swept)
    fingerprint = digest_of([origin | {"created": None}, rows_of(results)])
    if _is_written(stage, fingerprint):
        console.print(f"report: already done in {stage.folder}")
        return

    from grbray.report.run_report import RunContent, write_run_report

    paper = make_recipe(seed=data.recipe.seed)
    efficiency = _efficiency(paper, models)
    efficiency.meta |= origin
    write_table(efficiency, stage.path(FIGURES, "efficiency.ecsv"))
    injected = read_table(stage.path("archive", "triggers.ecsv"))
    true_flux = dict(zip(injected["name"], injected["true_flux"], strict=True))
    results = results.copy()
    results["true_flux"] = [true_flux[name] for name in results["name"]]
    content = RunContent(
        provenance=origin,
        population=paper.population,
        maps=paper.draw("report", _SHOWN_MAPS),
        exposure=paper.exposure,
        training=data.recipe.population,
        training_maps=data.n_maps,
        architecture=model.architecture,
        metrics=read_metrics(stage.path("train")),
        trials=read_table(stage.path("sweep", TRIALS)) if swept else None,
        p_values=read_table(stage.path("calibrate", CURVE)),
        thresholds=read_table(stage.path("calibrate", THRESHOLDS)),
        efficiency=efficiency,
        results=results,
    )
    write_run_report(stage.folder, content)
    figures = list(storage.list_files(stage.path(FIGURES)))
    write_record(stage.path(_RECORD), {"fingerprint": fingerprint, "figures": figures})


def _provenance(stage: Stage, models: dict[str, Model], swept: bool) -> dict[str, Any]:
    names = ["simulate", *["sweep"] * swept, "train", "calibrate", "search"]
    manifests = {name: read_record(stage.path(name, MANIFEST)) for name in names}
    trained, *others = models.values()
    return provenance(
        configuration=stage.configuration | {"model": trained.digest, "compared": [m.digest for m in others]},
        inputs=[stage.path(name) for name in names],
        simulated=True,
        stages={
            name: found["configuration"] | {"extent": found["extent"]} for name, found in manifests.items()
        },
    )


def _is_written(stage: Stage, fingerprint: str) -> bool:
    if storage.exists(stage.path(_RECORD)) and storage.exists(stage.path(REPORT)):
        with suppress(DamagedRecord):
            record, present = read_record(stage.path(_RECORD)), storage.list_files(stage.path(FIGURES))
            return record["fingerprint"] == fingerprint and set(record["figures"]) <= set(present)
    return False


def _efficiency(recipe: Recipe, models: dict[str, Model]) -> Table:
    cost = sum(model.architecture.multiply_adds for model in models.values())
    n_maps, g_iso = int(np.clip(_EFFICIENCY_WORK / cost, *_EFFICIENCY_MAPS)), recipe.population.g_iso_mean
    expected_total = g_iso * G_ISO_UNIT * float(recipe.exposure.sum())
    curves = efficiency_curves(recipe.likelihood, expected_total, models, n_maps, recipe.seed)
    curves.meta = {"maps": n_maps, "g_iso": g_iso, "exposure": GRID.central_exposure(recipe.exposure)}
    return curves
