"""The `train` stage: Ray Train with TensorFlow, fed by Ray Data."""

import tempfile
import threading
from contextlib import suppress
from typing import Any

from grbray import storage
from grbray.cluster.placement import Device, Hardware, Placement, cluster_nodes, place, training_device
from grbray.cluster.progress import console, progress_bar
from grbray.cluster.runtime import muted, plain_errors, start_ray, worker_environment
from grbray.errors import GrbrayError
from grbray.networks.architecture import Architecture
from grbray.networks.model import Model
from grbray.settings import require_positive, validated
from grbray.stages.dataset import DataSet
from grbray.stages.models import DESCRIPTION, WEIGHTS, find_architecture, load_model
from grbray.stages.records import read_record, write_record
from grbray.stages.simulate import simulate
from grbray.stages.stage import Stage
from grbray.stages.train_worker import CHECKPOINT, METRICS, PROGRESS, Job

DEFAULT_MAPS = {"paper": 40_000, "compact": 500_000}
HELD_OUT_MAPS = 40_000
_MAX_FAILURES = 5
_MAX_THREADS = 8  # these networks are too small to use more
# Workers leave this much of a CPU, so that examples that were lost with a node can be prepared again.
_PREPARING_CPUS = 0.1


def train(
    out: storage.Location,
    *,
    data: storage.Location | None = None,
    architecture: storage.Location | Architecture = "compact",
    maps: int | None = None,
    epochs: int | None = None,
    seed: int = 0,
    workers: int = 1,
    device: Device = "auto",
) -> Model:
    """Train on the shards in `data`, or on `maps` new ones. Validation and test sets are drawn afresh."""
    require_positive(maps=maps, epochs=epochs, workers=workers)
    design = find_architecture(architecture)
    if epochs is not None:
        design = validated(Architecture, design.model_dump() | {"epochs": epochs}, "the options")
    if data is not None and maps is not None:
        raise GrbrayError("give either --data or --maps, not both")
    if data is None:
        n_maps = maps or DEFAULT_MAPS[design.family]
        # Without knees, a network cannot follow a photon's worth from the shortest window to the longest.
        compact, all_windows = design.family == "compact", bool(design.knees)
        shards = simulate(
            storage.join(out, "data"), n_maps, survey=compact, all_windows=all_windows, seed=seed
        )
    else:
        shards = DataSet.open(data)
    if not 0 < shards.recipe.population.grb_fraction < 1:
        raise GrbrayError(f"training needs maps with and without a burst, and {data} holds only one kind")
    if shards.n_maps < max(design.batch_size, workers):
        raise GrbrayError(f"{shards.n_maps} maps are fewer than one batch of {design.batch_size}")
    configuration = {
        "architecture": design.model_dump(),
        "data": {**shards.recipe.configuration, "maps": shards.n_maps},
        "training_seed": seed,
    }
    stage = Stage(out, "train", configuration, [DESCRIPTION, WEIGHTS, METRICS], resumed=[CHECKPOINT])
    if stage.is_finished:
        console.print(f"train: already done in {out}")
    else:
        job = Job(stage.folder, design, shards, min(shards.n_maps, HELD_OUT_MAPS), seed, stage.provenance())
        _train_on_ray(job, workers, device)
        stage.finish()
        for name in (CHECKPOINT, PROGRESS):
            storage.remove(stage.path(name))
    return load_model(out)


def read_metrics(folder: storage.Location) -> dict[str, Any]:
    return read_record(storage.join(folder, METRICS))


def _place_workers(device: Hardware, workers: int) -> Placement:
    placement = place(device, workers)
    if placement.gpus or workers > 1:
        return placement
    widest = max(node.get("CPU", 0) for nodes in cluster_nodes() for node in nodes)
    return place(device, 1, cpus=min(max(widest, 1), _MAX_THREADS))


def _train_on_ray(job: Job, workers: int, device: Device) -> None:
    start_ray()
    import ray.data
    import ray.train

    with muted():
        from ray.train.tensorflow import TensorflowTrainer

    placement = _place_workers(training_device(device, job.architecture.multiply_adds), workers)
    write_record(job.path(PROGRESS), {"done": 0})
    shards = ray.data.from_items([{"shard": shard} for shard in range(len(job.data.sizes))])
    shards.context.execution_options.preserve_order = True
    shards.context.raise_original_map_exception = True
    pool = ray.data.TaskPoolStrategy(size=min(max(place("cpu", None).running, 1), len(job.data.sizes)))
    with plain_errors():  # materialised, so that the teacher judges each map once and not in every epoch
        examples = shards.map_batches(
            job.prepare, batch_size=1, compute=pool, num_cpus=_PREPARING_CPUS
        ).materialize()
    resources = {"CPU": placement.cpus - _PREPARING_CPUS} | (
        {"GPU": placement.gpus} if placement.gpus else {}
    )
    with tempfile.TemporaryDirectory() as scratch:
        trainer = TensorflowTrainer(
            job.run,
            datasets={"train": examples},
            scaling_config=ray.train.ScalingConfig(
                num_workers=workers, use_gpu=bool(placement.gpus), resources_per_worker=resources
            ),
            run_config=ray.train.RunConfig(  # type: ignore[call-arg]  # mypy sees Ray Train V1
                storage_path=scratch,
                worker_runtime_env={"env_vars": worker_environment(int(placement.cpus))},
                failure_config=ray.train.FailureConfig(max_failures=_MAX_FAILURES),
            ),
        )
        _fit_with_progress(trainer, job)


def _fit_with_progress(trainer: Any, job: Job) -> None:
    failures: list[BaseException] = []

    def fit() -> None:
        try:
            with plain_errors():
                trainer.fit()
        except BaseException as error:
            failures.append(error)

    # Off the main thread, Ray Train leaves Ctrl-C alone; it would turn it into an exit status of 0.
    thread = threading.Thread(target=fit, daemon=True)
    thread.start()
    with progress_bar("train", 1) as update:
        while thread.is_alive():
            thread.join(1)
            with suppress(storage.StorageError):
                update(read_record(job.path(PROGRESS))["done"])
    if failures and isinstance(failures[0], GrbrayError):
        raise failures[0]
    if failures:
        raise GrbrayError(f"training failed: {str(failures[0]).strip().splitlines()[-1]}") from failures[0]
    if error := read_record(job.path(PROGRESS)).get("error"):
        raise GrbrayError(error)
