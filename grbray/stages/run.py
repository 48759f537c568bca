"""The whole pipeline: simulate, sweep, train, calibrate, search, scan, report."""

import math
from dataclasses import dataclass, replace
from typing import Any

from astropy.table import Table

from grbray import storage
from grbray.cluster.placement import Device
from grbray.cluster.progress import console
from grbray.errors import GrbrayError
from grbray.report.formats import counted
from grbray.report.page import FIGURES, REPORT
from grbray.settings import require_positive
from grbray.simulation.demo import write_demo
from grbray.stages.calibrate import calibrate
from grbray.stages.models import find_architecture
from grbray.stages.run_report import write_report
from grbray.stages.scan import scan
from grbray.stages.search import search
from grbray.stages.simulate import simulate
from grbray.stages.stage import Stage
from grbray.stages.sweep import sweep
from grbray.stages.train import read_metrics, train


@dataclass(frozen=True)
class Preset:
    architecture: str
    training_maps: int
    epochs: int
    calibration_maps: int  # for each of the paper's three levels
    trials: int  # with any, the sweep's winner is trained instead of `architecture`


PRESETS = {
    "quick": Preset("compact", 100_000, 3, 1_000_000, 0),
    "paper": Preset("paper", 40_000, 5, 10_000_000, 0),
}
# CPU seconds, for the estimate that a run prints.
_SECONDS_PER_TRAINING_MAP = {"compact": 5e-5, "paper": 1e-2}
_SECONDS_PER_TRIAL = 5.0
_START_UP_SECONDS = 60.0
_SCAN_REDRAWS = 5


@dataclass(frozen=True, eq=False)
class RunResult:
    metrics: dict[str, Any]
    thresholds: Table
    results: Table
    candidates: Table


def estimate_seconds(plan: Preset, cores: int = 2) -> float:
    work = _SECONDS_PER_TRAINING_MAP[plan.architecture] * plan.training_maps * plan.epochs
    work += find_architecture(plan.architecture).seconds_per_map * 3 * plan.calibration_maps
    return _START_UP_SECONDS + (work + _SECONDS_PER_TRIAL * plan.trials) / cores


def run(
    out: storage.Location,
    preset: str = "quick",
    *,
    seed: int = 0,
    workers: int | None = None,
    device: Device = "auto",
    **sizes: Any,
) -> RunResult:
    """Every stage, each in its own folder of `out`. `sizes` replace those of the preset."""
    if preset not in PRESETS:
        raise GrbrayError(f"unknown preset '{preset}': choose {' or '.join(PRESETS)}")
    plan = replace(PRESETS[preset], **sizes)
    require_positive(**{name: value for name, value in sizes.items() if name != "trials"})
    stage = Stage(out, "run", {"preset": preset, "seed": seed}, [REPORT, FIGURES])
    minutes = counted(math.ceil(estimate_seconds(plan) / 60), "minute")
    console.print(f"run: from the start, about {minutes} on two CPU cores (an estimate); a rerun resumes")
    placement: dict[str, Any] = {"workers": workers, "device": device}

    compact = plan.architecture == "compact"
    data = simulate(stage.path("simulate"), plan.training_maps, survey=compact, seed=seed, workers=workers)
    architecture = plan.architecture
    if plan.trials:
        architecture = stage.path("sweep")
        sweep(architecture, plan.trials, space="laptop" if compact else "cluster", seed=seed, **placement)
    model = stage.path("train")
    trained = train(
        model, data=data.folder, architecture=architecture, epochs=plan.epochs, seed=seed, device=device
    )
    thresholds = calibrate(
        stage.path("calibrate"), plan.calibration_maps, model=model, seed=seed, **placement
    )

    archive = stage.path("archive")
    triggers = storage.join(archive, "triggers.ecsv")
    if not storage.exists(triggers):
        write_demo(archive, seed=seed)
    results = search(
        triggers,
        archive,
        stage.path("search"),
        model=model,
        preset="paper" if preset == "paper" else "default",
        **placement,
    )

    candidates = scan(archive, stage.path("scan"), files=triggers, redraws=_SCAN_REDRAWS, seed=seed)

    write_report(stage, data, trained, results, swept=bool(plan.trials))
    stage.finish()
    return RunResult(read_metrics(model), thresholds, results, candidates)
