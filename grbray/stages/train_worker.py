"""What each Ray Train worker does. Rank 0 also validates, checkpoints, and stores the model."""

import json
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from grbray import storage
from grbray.cluster.visibility import require_visible
from grbray.networks import metrics
from grbray.networks.architecture import Architecture
from grbray.networks.examples import Examples
from grbray.networks.gpu import NoGpu, claim_gpu
from grbray.networks.model import Model
from grbray.networks.network import Diverged, Network
from grbray.simulation.maps import random_stream
from grbray.stages.dataset import DataSet, photons_from_arrow, photons_to_arrow
from grbray.stages.models import save_model
from grbray.stages.records import DamagedRecord, read_arrays, write_arrays, write_record

if TYPE_CHECKING:
    from grbray.networks.fitting import Batches, Fitter

METRICS, CHECKPOINT, PROGRESS = "metrics.json", "_checkpoint.npz", "_progress.json"
_COLUMNS = [column.name for column in fields(Examples) if column.name != "photons"]
_WORK_PER_CHUNK = 1e11  # multiply-adds between reports of progress
_ROC_POINTS = np.append(0, np.geomspace(1e-4, 1, 81))


@dataclass(frozen=True, eq=False)
class Job:
    folder: str
    architecture: Architecture
    data: DataSet
    held_out_maps: int
    seed: int
    provenance: dict[str, Any]

    def path(self, name: str) -> str:
        return storage.join(self.folder, name)

    def prepare(self, batch: dict[str, np.ndarray]) -> pa.Table:
        """A shard's maps, with the teacher's verdict on each."""
        require_visible(self.folder, [self.data.folder])
        examples = Examples.of(self.data.load(int(batch["shard"][0])), self.data.recipe.likelihood)
        columns = {name: getattr(examples, name) for name in _COLUMNS}
        return pa.table({"pixels": photons_to_arrow(examples.photons), **columns})

    def run(self) -> None:
        require_visible(self.folder)
        try:
            self._train()
        except (Diverged, NoGpu) as error:  # which Ray's retries would only repeat
            write_record(self.path(PROGRESS), {"done": 0, "error": str(error)})

    def _train(self) -> None:
        import ray.train
        from ray.train.collective import broadcast_from_rank_zero

        from grbray.networks.fitting import Fitter

        if ray.get_gpu_ids():
            claim_gpu()
        context = ray.train.get_context()
        rank, n_workers = context.get_world_rank(), context.get_world_size()
        fitter = Fitter(self.architecture, self.data.recipe.exposure, self.data.n_maps, self.seed, n_workers)
        validation = self.data.recipe.examples("validation", self.held_out_maps)
        history = self._resume(fitter)
        resumed_from = len(history)
        for epoch in range(resumed_from, self.architecture.epochs):
            loss = self._epoch(fitter, epoch, rank, n_workers)
            if rank == 0:
                found = self._evaluate(fitter, validation)
                history.append(
                    {"epoch": epoch + 1, "loss": loss, **{f"validation_{k}": v for k, v in found.items()}}
                )
                write_arrays(self.path(CHECKPOINT), [np.array(json.dumps(history)), *fitter.state()])
            ray.train.report({"epoch": epoch + 1, "loss": loss})

        low, high = np.quantile(validation.density, [0.001, 0.999])
        model = Model(self.architecture, fitter.model.get_weights(), (0.99 * float(low), 1.01 * float(high)))
        if broadcast_from_rank_zero(model.digest) != model.digest:
            raise RuntimeError("the workers ended with different weights")
        if rank == 0:
            summary = {"workers": n_workers, "resumed_after_epoch": resumed_from, "history": history}
            test = self._test(fitter, history[-1]["validation_threshold"])
            write_record(
                self.path(METRICS), {"simulated": True, "model": model.digest, **summary, "test": test}
            )
            save_model(model, self.folder, provenance=self.provenance)
            write_record(self.path(PROGRESS), {"done": 1})

    def _resume(self, fitter: "Fitter") -> list[dict[str, float]]:
        if not storage.exists(self.path(CHECKPOINT)):
            return []
        try:
            history, *state = read_arrays(self.path(CHECKPOINT))
        except DamagedRecord:
            return []
        epochs = json.loads(str(history))
        fitter.restore(state, len(epochs))
        return epochs

    def _epoch(self, fitter: "Fitter", epoch: int, rank: int, n_workers: int) -> float:
        import ray.train

        rng, size = random_stream(self.seed, "shuffle", epoch, rank), fitter.batch_size
        chunk = size * int(np.clip(_WORK_PER_CHUNK / self.architecture.multiply_adds / size, 10, 500))
        tables = ray.train.get_dataset_shard("train").iter_batches(batch_size=chunk, batch_format="pyarrow")
        loss, steps = 0.0, 0
        for batches in _one_ahead(
            fitter.prepare(_examples_of(table), rng) for table in tables if len(table) >= size
        ):
            loss, steps = loss + fitter.fit(batches), steps + len(batches.targets)
            if rank == 0:
                within = steps * size * n_workers / self.data.n_maps
                write_record(
                    self.path(PROGRESS), {"done": 0.98 * (epoch + within) / self.architecture.epochs}
                )
        return loss / steps

    def _scores(self, fitter: "Fitter", examples: Examples) -> np.ndarray:
        # A copy outside the workers' strategy, which one worker can run alone.
        network = Network(self.architecture, fitter.model.get_weights(), compiled=False)
        return network.score(examples.photons, self.data.recipe.exposure, examples.density, examples.scale)

    def _evaluate(self, fitter: "Fitter", examples: Examples) -> dict[str, float]:
        scores = self._scores(fitter, examples)
        # The paper decides at CV = 0.5. A compact network's scale is not a probability of these labels.
        threshold = (
            0.0 if self.architecture.family == "paper" else metrics.best_threshold(scores, examples.label)
        )
        return {"loss": fitter.mean_loss(examples, scores), **_separation(scores, examples, threshold)}

    def _test(self, fitter: "Fitter", threshold: float) -> dict[str, Any]:
        test = self.data.recipe.examples("test", self.held_out_maps)
        scores = self._scores(fitter, test)
        false_rate, true_rate, _ = metrics.roc_curve(scores, 1.0 - test.label, test.label.astype(float))
        return {
            "maps": len(test),
            "loss": fitter.mean_loss(test, scores),
            **_separation(scores, test, threshold),
            "likelihood_auc": metrics.area_under_curve(test.log_ratio, test.label),
            "roc": {
                "false_positive_rate": _ROC_POINTS.round(6).tolist(),
                "true_positive_rate": np.interp(_ROC_POINTS, false_rate, true_rate).round(5).tolist(),
            },
        }


def _examples_of(table: pa.Table) -> Examples:
    return Examples(photons_from_arrow(table["pixels"]), *(table[name].to_numpy() for name in _COLUMNS))


def _one_ahead(chunks: Iterator["Batches"]) -> Iterator["Batches"]:
    """Has the next chunk prepared while the device works on this one."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, chunks, None)
        while (chunk := coming.result()) is not None:
            coming = pool.submit(next, chunks, None)
            yield chunk


def _separation(scores: np.ndarray, examples: Examples, threshold: float) -> dict[str, float]:
    return {
        "threshold": threshold,
        "accuracy": metrics.accuracy(scores, examples.label, threshold),
        "auc": metrics.area_under_curve(scores, examples.label),
    }
