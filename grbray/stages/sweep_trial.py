"""One trial of a sweep: train an architecture, and measure its sensitivity in the tail."""

import gc
import os
import time
from dataclasses import dataclass
from typing import Any

import numpy as np
import psutil

from grbray.cluster.runtime import prepare_worker
from grbray.networks.architecture import Architecture
from grbray.networks.examples import Examples
from grbray.networks.metrics import SensitivityProbe
from grbray.networks.network import Diverged, Network
from grbray.networks.space import Space
from grbray.simulation.maps import random_stream
from grbray.stages.dataset import Recipe

RUNG_FACTOR = 3  # ASHA judges trials after 1, 3, 9, ... epochs
MEASURED = (
    "epochs_run",
    "loss",
    "flux_ratio",
    "flux_ratio_3sigma",
    "flux_ratio_5sigma",
    "objective",
    "seconds",
    "memory_mb",
)
_SIGMAS = (3, 5)
_BACKGROUND_QUANTILES = (0.1, 0.5, 0.9)
_COST_WEIGHT = 0.005  # doubling the cost is as bad as needing this much more flux


def _f50s(probe: SensitivityProbe, scores: np.ndarray) -> list[float]:
    return [probe.f50(probe.efficiency(scores, sigma)) for sigma in _SIGMAS]


@dataclass(frozen=True, eq=False)
class SweepData:
    """The training and validation maps that all trials share. There is no test set here."""

    exposure: np.ndarray
    training: Examples
    probes: list[tuple[SensitivityProbe, float]]  # each with its exposure scale
    ideal: np.ndarray  # the likelihood ratio's F50, by probe and sigma
    seed: int

    @classmethod
    def make(cls, recipe: Recipe, space: Space) -> "SweepData":
        training = recipe.examples("sweep", space.training_maps)
        per_density = 1 / float(recipe.likelihood.templates.background_density(1.0))
        typical = np.argsort(training.density)[(np.array(_BACKGROUND_QUANTILES) * len(training)).astype(int)]
        seeds = random_stream(recipe.seed, "sweep validation").integers(2**63, size=len(typical))
        n_maps = space.validation_maps // len(typical)
        probes = [
            (
                SensitivityProbe(
                    recipe.likelihood, float(training.density[index]) * per_density, n_maps, seed
                ),
                float(training.scale[index]),
            )
            for index, seed in zip(typical, seeds, strict=True)
        ]
        ideal = np.array([_f50s(probe, probe.likelihood_scores) for probe, _ in probes])
        return cls(recipe.exposure, training, probes, ideal, recipe.seed)

    def flux_ratios(self, network: Network) -> np.ndarray:
        """The flux that `network` needs over what the likelihood ratio needs, at each sigma."""
        needed = []
        for probe, scale in self.probes:
            scores = network.score(probe.photons, self.exposure, probe.density, scale)
            needed.append(_f50s(probe, scores))
        return np.mean(needed / self.ideal, axis=0)


def run_trial(config: dict[str, Any], data: SweepData) -> None:
    architecture = Architecture.model_validate_json(config["architecture"])
    if architecture.family == "compact":
        # oneDNN keeps some 10 MB for every shape that it has seen, and gains these networks little.
        os.environ["TF_ENABLE_ONEDNN_OPTS"] = "0"
    prepare_worker()
    import keras
    from ray import tune

    from grbray.networks.fitting import Fitter

    # The actor is reused. Freezing what the imports made keeps each later collection quick.
    keras.backend.clear_session()
    if not gc.get_freeze_count():
        gc.freeze()
    started = time.monotonic()
    fitter = Fitter(architecture, data.exposure, len(data.training), data.seed)
    rng, next_rung = random_stream(data.seed, "sweep shuffle"), 1
    for epoch in range(1, architecture.epochs + 1):
        try:
            batches = fitter.prepare(data.training, rng)
            loss = fitter.fit(batches) / len(batches.targets)
            if epoch not in (next_rung, architecture.epochs):
                continue
            ratios = data.flux_ratios(Network(architecture, fitter.model.get_weights(), compiled=False))
        except Diverged as error:
            tune.report({"epochs_run": epoch, "objective": np.inf, "reason": str(error)})
            return
        next_rung *= RUNG_FACTOR
        measured = {
            "epochs_run": epoch,
            "loss": loss,
            "flux_ratio": ratios.mean(),
            "flux_ratio_3sigma": ratios[0],
            "flux_ratio_5sigma": ratios[1],
            "objective": ratios.mean() + _COST_WEIGHT * np.log2(architecture.multiply_adds),
            "seconds": time.monotonic() - started,
            "memory_mb": psutil.Process().memory_info().rss / 1e6,
        }
        tune.report({name: float(value) for name, value in measured.items()})
