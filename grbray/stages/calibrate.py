"""The `calibrate` stage: score plain background maps on an actor pool, and write the paper's Table 1."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
from astropy.table import Table

from grbray import storage
from grbray.cluster.fanout import Relay, fan_out
from grbray.cluster.placement import Device
from grbray.cluster.progress import console
from grbray.errors import GrbrayError
from grbray.maps.conditions import G_ISO_UNIT
from grbray.maps.grid import GRID
from grbray.networks.encoding import Encoder, Inputs
from grbray.networks.model import Model
from grbray.settings import require_positive
from grbray.simulation.maps import Population
from grbray.stages import calibration_tables as tables
from grbray.stages.dataset import DataSet, Recipe
from grbray.stages.models import load_model
from grbray.stages.records import DamagedRecord, read_arrays, write_arrays
from grbray.stages.simulate import make_recipe, require_shard_count
from grbray.stages.stage import Stage
from grbray.stats.map_null import sample_background
from grbray.stats.sampler import MAX_SAMPLES, Tail
from grbray.stats.thresholds import ScoreHistogram
from grbray.stats.totals import PoissonTotal
from grbray.tables import read_table, write_table

PAPER_BACKGROUNDS = (7.4, 10.4, 13.4)
PARTS = "parts/"  # the counts of each shard
_FEEDING_SHARE = 0.3  # drawing or reading maps and encoding them, over drawing and storing them


@dataclass(frozen=True, eq=False)
class Level:
    """One background level: fresh maps from its recipe, or the same maps from stored shards."""

    recipe: Recipe
    stored: DataSet | None = None

    @property
    def g_iso(self) -> float:
        return self.recipe.population.g_iso_mean

    @property
    def expected_total(self) -> float:
        return self.g_iso * G_ISO_UNIT * float(self.recipe.exposure.sum())

    @property
    def density(self) -> float:
        return float(self.recipe.likelihood.templates.background_density(self.expected_total))


class _Task(NamedTuple):
    level: int
    shard: int | None  # with none, the importance sample that checks the level
    n_maps: int


class _Maps(NamedTuple):
    task: _Task
    encoded: list[tuple[Inputs, np.ndarray]]
    weights: np.ndarray | None = None  # of an importance sample


@dataclass(frozen=True, eq=False)
class _Counter:
    folder: str
    model: Model
    levels: list[Level]

    def feed(self, task: _Task) -> _Maps | tuple[int, ScoreHistogram]:
        """The maps as the network takes them, or else the counts that an earlier run has stored."""
        level, weights = self.levels[task.level], None
        if task.shard is None:
            sample = sample_background(level.recipe.likelihood, PoissonTotal(level.expected_total))
            chunks, weights = sample.chunks, sample.weights
        else:
            if storage.exists(self._part(task)):
                with suppress(DamagedRecord):
                    return task.level, ScoreHistogram(*read_arrays(self._part(task)))
            maps = (
                level.stored.load(task.shard) if level.stored else level.recipe.draw(task.shard, task.n_maps)
            )
            chunks = [maps.photons]
        encoder = Encoder(self.model.architecture, level.recipe.exposure)
        return _Maps(task, [encoder.encode(chunk, level.density, 1.0) for chunk in chunks], weights)

    def score(self, maps: _Maps | tuple[int, ScoreHistogram]) -> tuple[int, ScoreHistogram | Tail]:
        if not isinstance(maps, _Maps):
            return maps
        scores = np.concatenate([self.model.network.score_encoded(*chunk) for chunk in maps.encoded])
        if maps.weights is not None:
            return maps.task.level, Tail(scores, maps.weights)
        histogram = ScoreHistogram.of(scores)
        write_arrays(self._part(maps.task), [histogram.bins, histogram.counts])
        return maps.task.level, histogram

    def _part(self, task: _Task) -> str:
        level = f"{PARTS}g{self.levels[task.level].g_iso}"
        return storage.join(self.folder, level, f"{task.shard:06}-{task.n_maps}.npz")


def calibrate(
    out: storage.Location,
    maps: int | None = None,
    *,
    background: Sequence[float] = (),
    shards: Sequence[storage.Location] = (),
    model: storage.Location | None = None,
    workers: int | None = None,
    device: Device = "auto",
    **options: Any,
) -> Table:
    """Score `maps` fresh maps at each `background`, or the data sets in `shards`, and return Table 1.

    `options` are those of `make_recipe`. A rerun with more maps scores only the new ones.
    """
    require_positive(workers=workers)
    if shards:
        if maps or background or options:
            raise GrbrayError(
                "stored shards fix the maps, their background and their seed: give --shards alone"
            )
        levels, maps = _stored_levels(shards)
    elif maps is None:
        raise GrbrayError("give the number of maps for each level with --maps, or stored ones with --shards")
    else:
        wanted = sorted({float(g_iso) for g_iso in background or PAPER_BACKGROUNDS})
        levels = [Level(make_recipe(background=g_iso, grb_fraction=0, **options)) for g_iso in wanted]
    recipe, trained = levels[0].recipe, load_model(model)
    require_shard_count(maps, recipe)
    configuration = {"model": trained.digest, "g_iso": [level.g_iso for level in levels], **_shared(recipe)}
    names = [tables.THRESHOLDS, tables.CURVE, tables.FIT]
    stage = Stage(out, "calibrate", configuration, names, extent=maps, resumed=[PARTS])
    if stage.is_finished:
        console.print(f"calibrate: already done in {out}")
        return read_table(stage.path(tables.THRESHOLDS))

    parts: list[tuple[int | None, int]] = [(None, MAX_SAMPLES), *enumerate(recipe.shard_sizes(maps))]
    tasks = [_Task(index, *part) for part in parts for index in range(len(levels))]
    histograms = {level.g_iso: ScoreHistogram.of(np.empty(0)) for level in levels}
    tails = {}
    for index, outcome in _count(_Counter(stage.folder, trained, levels), tasks, device, workers):
        if isinstance(outcome, Tail):
            tails[levels[index].g_iso] = outcome
        else:
            histograms[levels[index].g_iso] += outcome

    thresholds = tables.threshold_table(histograms, tails)
    meta = {**stage.provenance(), "exposure_cm2_s": GRID.central_exposure(recipe.exposure)}
    outputs = {
        tables.THRESHOLDS: thresholds,
        tables.CURVE: tables.curve_table(histograms, tails),
        tables.FIT: tables.fit_table(thresholds),
    }
    for name, table in outputs.items():
        table.meta = meta
        write_table(table, stage.path(name))
    stage.finish()
    return thresholds


def _count(
    counter: _Counter, tasks: list[_Task], device: Device, workers: int | None
) -> Iterator[tuple[int, ScoreHistogram | Tail]]:
    scoring = counter.model.architecture.seconds_per_map
    each = scoring + _FEEDING_SHARE * fmean(level.recipe.seconds_per_map for level in counter.levels)
    seconds = each * sum(task.n_maps for task in tasks)
    stored = [level.stored.folder for level in counter.levels if level.stored]
    options: dict[str, Any] = {"network_share": scoring / each, "threaded": True}
    work = Relay(counter.feed, counter.score)
    return fan_out("calibrate", counter.folder, work, tasks, device, workers, seconds, stored, **options)


def _shared(recipe: Recipe) -> dict[str, Any]:
    return {key: value for key, value in recipe.configuration.items() if key != "population"}


def _stored_levels(folders: Sequence[storage.Location]) -> tuple[list[Level], int]:
    data_sets = [DataSet.open(folder) for folder in folders]
    for data in data_sets:
        population = data.recipe.population
        if population != Population(grb_fraction=0, g_iso_mean=population.g_iso_mean, g_iso_std=0):
            raise GrbrayError(
                f"{data.folder} must be simulated with --background G --grb-fraction 0, and without --survey"
            )
        if (_shared(data.recipe), data.n_maps) != (_shared(data_sets[0].recipe), data_sets[0].n_maps):
            raise GrbrayError(f"{data.folder} and {data_sets[0].folder} differ in more than their background")
    levels = {data.recipe.population.g_iso_mean: Level(data.recipe, data) for data in data_sets}
    return [levels[g_iso] for g_iso in sorted(levels)], data_sets[0].n_maps
