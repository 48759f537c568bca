"""Spreading small, repeatable tasks over a Ray Data actor pool."""

import pickle
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from grbray.errors import GrbrayError
from grbray.pipeline.placement import Device, place
from grbray.pipeline.progress import progress_bar
from grbray.pipeline.runtime import prepare_worker, start_ray
from grbray.pipeline.stage import require_visible


class _Actor:
    def __init__(self, folder: str | None, inputs: Sequence[str], shared: list[Any]) -> None:
        import ray

        prepare_worker()
        self._folder, self._inputs, self._work = folder, inputs, ray.get(shared[0])

    def __call__(self, batch: dict[str, np.ndarray]) -> dict[str, list[bytes]]:
        return {"outcome": [pickle.dumps(self._attempt(pickle.loads(task))) for task in batch["task"]]}

    def _attempt(self, task: Any) -> Any:
        try:
            require_visible(self._folder, self._inputs)
            return self._work(task)
        except GrbrayError as error:
            return error  # as a value, so that users see its message and not Ray's traceback


def fan_out(
    description: str,
    folder: str | None,
    work: Callable[[Any], Any],
    tasks: Sequence[Any],
    device: Device,
    workers: int | None,
    inputs: Sequence[str] = (),
) -> Iterator[Any]:
    """The result of `work` for each task, in any order.

    `folder` is the stage's, which every worker must be able to see, as it must the `inputs`.
    Each actor gets `work` once. A task whose node is lost runs again, but its result arrives once.
    """
    if not tasks:
        return
    start_ray()
    import ray.data

    with progress_bar(description, len(tasks)) as update:
        placement = place(device, workers)
        largest = min(placement.workers, len(tasks))
        # Tasks are already in memory and results go to the driver, so the pool may take every CPU.
        pool = ray.data.ActorPoolStrategy(
            min_size=1, initial_size=max(min(placement.running, largest), 1), max_size=largest
        )
        items = [{"task": pickle.dumps(task)} for task in tasks]
        outcomes = ray.data.from_items(items, override_num_blocks=len(items)).map_batches(
            _Actor,
            fn_constructor_args=(folder, inputs, [ray.put(work)]),
            batch_size=1,
            compute=pool,
            num_cpus=placement.cpus,
            num_gpus=placement.gpus,
        )
        for done, batch in enumerate(outcomes.iter_batches(batch_size=1, prefetch_batches=0), 1):
            outcome = pickle.loads(batch["outcome"][0])
            if isinstance(outcome, GrbrayError):
                raise outcome
            update(done)
            yield outcome
