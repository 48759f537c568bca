"""Optuna as a Ray Tune searcher that never offers an impossible or repeated shape, and keeps every result."""

from collections.abc import Callable, Sequence
from itertools import count
from pathlib import Path
from typing import Any

import optuna
from ray import tune
from ray.tune.search import Searcher

from grbray.networks.architecture import Architecture
from grbray.networks.space import Space
from grbray.simulation.maps import random_stream
from grbray.stages.sweep_trial import MEASURED

_ATTEMPTS = 20_000
Record = dict[str, Any]


class ShapeSearcher(Searcher):
    def __init__(self, space: Space, finished: list[Record], seed: int) -> None:
        super().__init__()
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self.space, self.rng = space, random_stream(seed, "sweep draws", len(finished))
        sampler = optuna.samplers.TPESampler(n_startup_trials=50, seed=int(self.rng.integers(2**31)))
        self.study = optuna.create_study(sampler=sampler)
        self.shapes = {Architecture(**record["architecture"]).shape for record in finished}
        taken = {record["trial"] for record in finished}
        self.numbers = (number for number in count() if number not in taken)
        for record in finished:
            self.learn(record)

    def __getstate__(self) -> dict[str, Any]:
        return {}  # Tune's snapshots are not used: a sweep resumes from its own records

    def save(self, checkpoint_path: str) -> None:
        pass

    def on_trial_complete(self, trial_id: str, result: dict | None = None, error: bool = False) -> None:
        pass  # `Recorder` passes results on, as only a callback learns why a trial failed

    def learn(self, record: Record) -> None:
        if record["status"] != "failed":
            options = {name: getattr(self.space, name.rstrip("0123456789")) for name in record["choices"]}
            distributions: dict[str, Any] = {
                name: optuna.distributions.CategoricalDistribution(options[name]) for name in options
            }
            self.study.add_trial(
                optuna.trial.create_trial(
                    params=record["choices"], distributions=distributions, value=record["objective"]
                )
            )

    def suggest(self, trial_id: str) -> Any:
        proposal = self.study.ask()
        choices: dict[str, Any] = {}
        architecture = self.space.draw(
            lambda name, values: choices.setdefault(name, proposal.suggest_categorical(name, values))
        )
        self.study.tell(proposal, state=optuna.trial.TrialState.FAIL)  # what really runs is added by `learn`
        for attempt in range(_ATTEMPTS):
            if architecture is not None and architecture.shape not in self.shapes:
                self.shapes.add(architecture.shape)
                return {
                    "trial": next(self.numbers),
                    "architecture": architecture.model_dump_json(),
                    "choices": choices,
                }
            architecture, choices = self._vary(proposal.params, share=min(0.1 + attempt / 50, 1))
        return Searcher.FINISHED

    def _vary(self, proposed: dict[str, Any], share: float) -> tuple[Architecture | None, dict[str, Any]]:
        """Optuna's proposal, with a share of its choices drawn again."""
        choices: dict[str, Any] = {}

        def choose(name: str, values: Sequence[Any]) -> Any:
            kept = name in proposed and self.rng.random() >= share
            return choices.setdefault(
                name, proposed[name] if kept else values[int(self.rng.integers(len(values)))]
            )

        return self.space.draw(choose), choices


class Recorder(tune.Callback):
    """Hands each finished or failed trial to `keep`."""

    def __init__(self, keep: Callable[[Record], None]) -> None:
        self.keep = keep

    def __getstate__(self) -> dict[str, Any]:
        return {}

    def on_trial_complete(self, iteration: int, trials: list, trial: Any, **info: Any) -> None:
        self._record(trial, trial.last_result.get("reason", ""))

    def on_trial_error(self, iteration: int, trials: list, trial: Any, **info: Any) -> None:
        # Not `get_error`, which waits for the file to be copied to Tune's storage.
        self._record(trial, Path(trial.error_file).read_text().strip().splitlines()[-1])

    def _record(self, trial: Any, reason: str) -> None:
        architecture = Architecture.model_validate_json(trial.config["architecture"])
        record = {
            **trial.config,
            "architecture": architecture.model_dump(),
            "status": "failed",
            "reason": reason,
        }
        if not reason:
            record |= {name: trial.last_result[name] for name in MEASURED}
            record["status"] = "complete" if record["epochs_run"] == architecture.epochs else "stopped"
        self.keep(record)
