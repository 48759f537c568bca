"""Spreading small, repeatable tasks over Ray Data actor pools, or over threads where Ray would not pay."""

import math
import os
import pickle
import warnings
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from grbray.cluster.placement import GPU_CORES, Device, Placement, cheaper_device, place
from grbray.cluster.progress import progress_bar
from grbray.cluster.runtime import RAY_START_SECONDS, plain_errors, prepare_worker, ray_is_at_hand, start_ray
from grbray.cluster.visibility import require_visible
from grbray.errors import GrbrayError

MAX_STARTS = 8  # of one actor; lost nodes seldom hit the same one twice
_DRIVER_SECONDS = 0.01  # for each block
_LARGEST_BLOCK = 16
_BLOCKS_PER_WORKER = 6  # Ray queues two on an actor, and no actor should hold all that is left
_MOST_THREADS = 8  # beyond, they wait for Python's lock
_SCORERS_PER_GPU = 2  # one keeps it busy while the other stores its result

Work = Callable[[Any], Any]


@dataclass(frozen=True)
class Relay:
    """Work in two steps. With GPUs, actors on CPUs `feed` actors that only `score`."""

    feed: Work
    score: Work

    def __call__(self, task: Any) -> Any:
        return self.score(self.feed(task))


def fan_out(
    description: str,
    folder: str | None,
    work: Work,
    tasks: Sequence[Any],
    device: Device,
    workers: int | None,
    seconds: float,
    inputs: Sequence[str] = (),
    *,
    network_share: float = 0.0,
    threaded: bool = False,
) -> Iterator[Any]:
    """The result of `work` for each task, in any order.

    `folder` is the stage's, which every worker must be able to see, as it must the `inputs`.
    Each actor gets `work` once. A task whose node is lost runs again, but its result arrives once.
    `seconds` estimates the time of all tasks on one core, and `network_share` how much of it a GPU could
    take over. No Ray is started if it would save no time; `threaded` work then shares this process.
    """
    if not tasks:
        return
    cores = os.cpu_count() or 1
    threads = min(cores, _MOST_THREADS) if threaded else 1
    saved = seconds / threads - seconds / cores
    if saved < RAY_START_SECONDS and not (workers or device == "gpu" or ray_is_at_hand()):
        results = _in_this_process(work, tasks, threads)
    else:
        start_ray()
        steps = plan(work, device, workers, seconds, network_share)
        results = _on_ray(description, folder, inputs, steps, tasks, seconds)
    with closing(results), progress_bar(description, len(tasks)) as update:
        for done, result in enumerate(results, 1):
            update(done)
            yield result


def _in_this_process(work: Work, tasks: Sequence[Any], threads: int) -> Generator[Any, None, None]:
    with ThreadPoolExecutor(threads) as pool:
        yield from (pool.map if threads > 1 else map)(work, tasks)


def plan(
    work: Work, device: Device, workers: int | None, seconds: float, network_share: float
) -> list[tuple[Work, Placement]]:
    """Each step of the work, with the pool that does it."""
    on_gpu, rest = network_share / GPU_CORES, 1 - network_share
    # In a relay the two parts overlap. Otherwise the GPU waits while its worker does the rest.
    waiting = 0 if isinstance(work, Relay) else rest
    hardware = cheaper_device(device, workers, seconds, seconds * (on_gpu + waiting))
    placement = place(hardware, workers)
    if not (placement.gpus and isinstance(work, Relay)):
        return [(work, placement)]
    # Scorers ask for no CPU, so that a node with a single one can still feed them.
    scorers = place("gpu", placement.workers * _SCORERS_PER_GPU, cpus=0, gpus=1 / _SCORERS_PER_GPU)
    feeders = min(int(placement.workers * rest / max(on_gpu, 1e-9)) + 1, place("cpu", None).workers)
    return [(work.feed, place("cpu", feeders)), (work.score, scorers)]


def count_blocks(n_tasks: int, workers: int, seconds: float) -> int:
    """A block is a run of neighbouring tasks. Each costs the driver time, and the last is waited for."""
    balanced = min(_BLOCKS_PER_WORKER * workers, math.ceil((seconds / _DRIVER_SECONDS) ** 0.5))
    return min(max(balanced, workers, math.ceil(n_tasks / _LARGEST_BLOCK)), n_tasks)


@dataclass
class _Actor:
    shared: list[Any]  # holds a reference to the work, which Ray would resolve if it stood alone
    folder: str | None
    inputs: Sequence[str]

    @cached_property
    def _work(self) -> Work:
        """Not in the constructor, whose errors Ray reports only as the actor's death."""
        import ray

        work, prepare = ray.get(self.shared[0])
        prepare()
        return work

    def __call__(self, row: dict[str, bytes]) -> dict[str, bytes]:
        require_visible(self.folder, self.inputs)
        return {"item": pickle.dumps(self._work(pickle.loads(row["item"])))}


def _on_ray(
    description: str,
    folder: str | None,
    inputs: Sequence[str],
    steps: list[tuple[Work, Placement]],
    tasks: Sequence[Any],
    seconds: float,
) -> Generator[Any, None, None]:
    import ray.data
    from ray.exceptions import ActorDiedError, OutOfMemoryError
    from ray.util.annotations import RayDeprecationWarning

    blocks = count_blocks(len(tasks), max(placement.workers for _, placement in steps), seconds)
    rows: Any = ray.data.from_items(
        [{"item": pickle.dumps(task)} for task in tasks], override_num_blocks=blocks
    )
    rows.context.raise_original_map_exception = True
    for work, placement in steps:
        largest = min(placement.workers, blocks)
        # Tasks are already in memory and results go to the driver, so a pool may take every CPU.
        pool = ray.data.ActorPoolStrategy(
            min_size=1, initial_size=max(min(placement.running, largest), 1), max_size=largest
        )
        # Ray means to drop `max_restarts` in 2.64, and has no other limit yet: one lost node would use up
        # `max_task_retries` while it is not yet known as lost.
        with warnings.catch_warnings(action="ignore", category=RayDeprecationWarning):
            rows = rows.map(
                _Actor,
                fn_constructor_args=([ray.put((work, prepare_worker))], folder, inputs),
                compute=pool,
                num_cpus=placement.cpus,
                num_gpus=placement.gpus,
                max_restarts=MAX_STARTS - 1,
            )
    try:
        with plain_errors():
            for batch in rows.iter_batches(batch_size=None, batch_format="pyarrow", prefetch_batches=0):
                yield from map(pickle.loads, batch["item"].to_pylist())
    except (ActorDiedError, OutOfMemoryError) as error:
        raise GrbrayError(
            f"{description}: a worker died {MAX_STARTS} times, perhaps for lack of memory; "
            "try fewer --workers. GRBRAY_VERBOSE=1 shows Ray's account"
        ) from error
