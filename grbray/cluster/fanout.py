"""Spreading small, repeatable tasks over a Ray Data actor pool."""

import os
import pickle
import uuid
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from grbray.cluster.placement import Device, place
from grbray.cluster.progress import progress_bar
from grbray.cluster.runtime import RAY_START_SECONDS, prepare_worker, ray_is_at_hand, start_ray
from grbray.cluster.visibility import require_visible
from grbray.errors import GrbrayError

MAX_STARTS = 8  # of one bundle; lost nodes seldom hit the same one twice
_DRIVER_SECONDS = 0.01  # for each bundle
_LARGEST_BUNDLE = 16
_BUNDLES_PER_WORKER = 6  # Ray queues up to four on an actor, and no actor should hold all that is left


class _Actor:
    def __init__(
        self, description: str, folder: str | None, inputs: Sequence[str], shared: list[Any]
    ) -> None:
        import ray

        prepare_worker()
        self._description, self._folder, self._inputs = description, folder, inputs
        self._work = ray.get(shared[0])

    def __call__(self, batch: dict[str, np.ndarray]) -> dict[str, list[bytes]]:
        return {"outcome": [pickle.dumps(self._attempt(*pickle.loads(one))) for one in batch["bundle"]]}

    def _attempt(self, key: str, tasks: Sequence[Any]) -> list[Any] | GrbrayError:
        from ray.experimental import internal_kv

        # Ray's own limit on retries would be used up by one lost node, while it is not yet known as lost.
        starts = int(internal_kv._internal_kv_get(key) or 0) + 1
        internal_kv._internal_kv_put(key, str(starts))
        try:
            if starts > MAX_STARTS:
                raise GrbrayError(
                    f"{self._description}: workers died {MAX_STARTS} times on the same task, perhaps for "
                    "lack of memory; try fewer --workers. GRBRAY_VERBOSE=1 shows Ray's account"
                )
            require_visible(self._folder, self._inputs)
            return [self._work(task) for task in tasks]
        except GrbrayError as error:
            return error  # as a value, so that users see its message and not Ray's traceback
        finally:
            internal_kv._internal_kv_del(key)


def bundles(tasks: Sequence[Any], workers: int, seconds: float) -> Iterator[Sequence[Any]]:
    """Runs of neighbours, which spare the driver. They shrink, so that workers end together."""
    # Below this size the driver's time grows by more than the wait for the last bundle falls.
    smallest = min(int(len(tasks) * (_DRIVER_SECONDS / seconds) ** 0.5), len(tasks) // workers)
    start = 0
    while start < len(tasks):
        share = (len(tasks) - start) // (_BUNDLES_PER_WORKER * workers) + 1
        size = min(max(share, smallest), _LARGEST_BUNDLE)
        yield tasks[start : start + size]
        start += size


def fan_out(
    description: str,
    folder: str | None,
    work: Callable[[Any], Any],
    tasks: Sequence[Any],
    device: Device,
    workers: int | None,
    seconds: float,
    inputs: Sequence[str] = (),
) -> Iterator[Any]:
    """The result of `work` for each task, in any order.

    `folder` is the stage's, which every worker must be able to see, as it must the `inputs`.
    Each actor gets `work` once. A task whose node is lost runs again, but its result arrives once.
    `seconds` estimates the time of all tasks on one core. No Ray is started if it would save no time.
    """
    if not tasks:
        return
    saved = seconds * (1 - 1 / (os.cpu_count() or 1))
    if saved < RAY_START_SECONDS and not (workers or device == "gpu" or ray_is_at_hand()):
        with progress_bar(description, len(tasks)) as update:
            for done, task in enumerate(tasks, 1):
                yield work(task)
                update(done)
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
        items = [
            {"bundle": pickle.dumps((uuid.uuid4().hex, one))} for one in bundles(tasks, largest, seconds)
        ]
        outcomes = ray.data.from_items(items, override_num_blocks=len(items)).map_batches(
            _Actor,
            fn_constructor_args=(description, folder, inputs, [ray.put(work)]),
            batch_size=1,
            compute=pool,
            num_cpus=placement.cpus,
            num_gpus=placement.gpus,
        )
        done = 0
        for batch in outcomes.iter_batches(batch_size=1, prefetch_batches=0):
            outcome = pickle.loads(batch["outcome"][0])
            if isinstance(outcome, GrbrayError):
                raise outcome
            done += len(outcome)
            update(done)
            yield from outcome
