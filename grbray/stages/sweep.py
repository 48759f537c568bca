"""The `sweep` stage: Ray Tune tries architectures, with Optuna choosing and ASHA stopping them."""

import os
import tempfile
from contextlib import suppress
from importlib.resources import files
from typing import Any

import numpy as np
from astropy.table import MaskedColumn, Table

from grbray import storage
from grbray.cluster.placement import Device, place, training_device
from grbray.cluster.progress import console, progress_bar
from grbray.cluster.runtime import plain_errors, start_ray
from grbray.errors import GrbrayError
from grbray.networks.architecture import Architecture
from grbray.networks.space import Space, choose_winner, pareto_front
from grbray.settings import read_settings, require_positive, write_settings
from grbray.stages.dataset import Recipe
from grbray.stages.models import ARCHITECTURE_FILE
from grbray.stages.records import DamagedRecord, read_record, write_record
from grbray.stages.simulate import make_recipe
from grbray.stages.stage import Stage
from grbray.stages.sweep_trial import MEASURED, RUNG_FACTOR, SweepData, run_trial
from grbray.tables import read_table, write_table

TRIALS = "trials.ecsv"
_RECORDS = "trials"
_RETRIES = 2  # for a trial whose node was lost


def find_space(name: storage.Location) -> Space:
    if name in ("laptop", "cluster"):
        name = str(files("grbray") / "data" / "spaces" / f"{name}.yaml")
    elif not storage.exists(name):
        raise GrbrayError(f"the space must be laptop, cluster or a file, and {name} does not exist")
    return read_settings(Space, name)


def sweep(
    out: storage.Location,
    trials: int,
    *,
    space: storage.Location = "laptop",
    seed: int = 0,
    workers: int | None = None,
    device: Device = "auto",
) -> Table:
    """Try `trials` distinct architectures, and return a row for each. A rerun keeps the finished ones."""
    require_positive(trials=trials, workers=workers)
    options = find_space(space)
    recipe = make_recipe(survey=options.family == "compact", seed=seed)
    configuration = {"space": options.model_dump(exclude={"gpus_per_trial"}), "data": recipe.configuration}
    stage = Stage(out, "sweep", configuration, [TRIALS, ARCHITECTURE_FILE], extent=trials, resumed=[_RECORDS])
    if stage.is_finished:
        console.print(f"sweep: already done in {out}")
        return read_table(stage.path(TRIALS))

    records = []
    for name in storage.list_files(stage.path(_RECORDS)):
        with suppress(DamagedRecord):
            records += [read_record(stage.path(_RECORDS, name))] if name.endswith(".json") else []
    if len(records) < trials:
        with plain_errors():
            _run_trials(stage, options, recipe, records, workers, device)
    if not records:
        raise GrbrayError(f"no architecture in the space {space} is possible within its max_multiply_adds")
    if len(records) < trials:
        console.print(f"sweep: the space holds only {len(records)} distinct architectures")

    records.sort(key=lambda record: record["trial"])
    table = _trial_table(records)
    table.meta = stage.provenance()
    write_table(table, stage.path(TRIALS))
    if not table["chosen"].any():
        raise GrbrayError(f"every trial failed; the first because {records[0]['reason']}")
    write_settings(
        Architecture(**records[table["chosen"].argmax()]["architecture"]), stage.path(ARCHITECTURE_FILE)
    )
    stage.finish()
    return table


def _run_trials(
    stage: Stage,
    space: Space,
    recipe: Recipe,
    records: list[dict[str, Any]],
    workers: int | None,
    device: Device,
) -> None:
    start_ray()
    from ray import tune

    from grbray.stages.sweep_search import Recorder, ShapeSearcher

    placement = place(training_device(device, space.max_multiply_adds), workers, gpus=space.gpus_per_trial)
    os.environ.update(TUNE_MAX_PENDING_TRIALS_PG=str(placement.workers), TUNE_DISABLE_SIGINT_HANDLER="1")
    searcher = ShapeSearcher(space, records, recipe.seed)
    with tempfile.TemporaryDirectory() as scratch, progress_bar("sweep", stage.extent) as update:

        def keep(record: dict[str, Any]) -> None:
            write_record(stage.path(_RECORDS, f"{record['trial']:06}.json"), record)
            searcher.learn(record)
            records.append(record)
            update(len(records))

        trial = tune.with_parameters(run_trial, data=SweepData.make(recipe, space))
        scheduler = tune.schedulers.ASHAScheduler(
            "epochs_run", "objective", "min", max_t=max(space.epochs) + 1, reduction_factor=RUNG_FACTOR
        )
        tune.Tuner(
            tune.with_resources(trial, {"cpu": placement.cpus, "gpu": placement.gpus}),
            tune_config=tune.TuneConfig(
                search_alg=searcher,
                scheduler=scheduler,
                num_samples=stage.extent - len(records),
                max_concurrent_trials=placement.workers,
                reuse_actors=True,
            ),
            run_config=tune.RunConfig(
                storage_path=scratch,
                verbose=0,
                callbacks=[Recorder(keep)],
                failure_config=tune.FailureConfig(max_failures=_RETRIES),
            ),
        ).fit()


def _trial_table(records: list[dict[str, Any]]) -> Table:
    designs = [Architecture(**record["architecture"]) for record in records]
    table = Table({name: [record[name] for record in records] for name in ("trial", "status")})
    for name in (
        "shape",
        "crop",
        "pixel",
        "epochs",
        "batch_size",
        "learning_rate",
        "parameters",
        "multiply_adds",
    ):
        table[name] = [getattr(design, name) for design in designs]
    for name in MEASURED:
        table[name] = np.ma.masked_invalid([record.get(name, np.nan) for record in records])
    ratio = np.array([record.get("flux_ratio", np.inf) for record in records])
    cost = np.asarray(table["multiply_adds"])
    table["pareto"] = pareto_front(ratio, cost)
    table["chosen"] = table["pareto"] & (np.arange(len(table)) == choose_winner(ratio, cost))
    table["reason"] = MaskedColumn([record["reason"] for record in records], mask=table["status"] != "failed")
    return table
