"""The `calibrate` stage: score plain background maps on an actor pool, and write the paper's Table 1."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from astropy.table import Table

from grbray import storage
from grbray.cluster.fanout import fan_out
from grbray.cluster.placement import Device
from grbray.cluster.progress import console
from grbray.errors import GrbrayError
from grbray.maps.conditions import G_ISO_UNIT
from grbray.maps.grid import GRID
from grbray.maps.photons import PhotonLists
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


@dataclass(frozen=True, eq=False)
class _Scorer:
    folder: str
    model: Model
    levels: list[Level]

    def __call__(self, task: tuple[int, int | None, int]) -> tuple[int, ScoreHistogram | Tail]:
        """A shard of a level, or with no shard the importance sample that checks it."""
        index, shard, n_maps = task
        level = self.levels[index]
        if shard is None:
            sample = sample_background(level.recipe.likelihood, PoissonTotal(level.expected_total))
            return index, sample.tail(partial(self._score, level))
        part = storage.join(self.folder, f"{PARTS}g{level.g_iso}", f"{shard:06}-{n_maps}.npz")
        if storage.exists(part):
            with suppress(DamagedRecord):
                return index, ScoreHistogram(*read_arrays(part))
        maps = level.stored.load(shard) if level.stored else level.recipe.draw(shard, n_maps)
        histogram = ScoreHistogram.of(self._score(level, maps.photons))
        write_arrays(part, [histogram.bins, histogram.counts])
        return index, histogram

    def _score(self, level: Level, photons: PhotonLists) -> np.ndarray:
        return self.model.network.score(photons, level.recipe.exposure, level.density)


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

    parts: list[tuple[int | None, int]] = [(None, 0), *enumerate(recipe.shard_sizes(maps))]
    tasks = [(index, *part) for part in parts for index in range(len(levels))]
    histograms = {level.g_iso: ScoreHistogram.of(np.empty(0)) for level in levels}
    tails = {}
    scorer = _Scorer(stage.folder, trained, levels)
    stored = [level.stored.folder for level in levels if level.stored]
    per_map = sum(level.recipe.seconds_per_map + trained.architecture.seconds_per_map for level in levels)
    seconds = per_map * (maps + MAX_SAMPLES)
    for index, outcome in fan_out("calibrate", stage.folder, scorer, tasks, device, workers, seconds, stored):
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


def _shared(recipe: Recipe) -> dict[str, Any]:
    return {key: value for key, value in recipe.configuration.items() if key != "population"}


def _stored_levels(folders: Sequence[storage.Location]) -> tuple[list[Level], int]:
    data_sets = [DataSet.open(folder) for folder in folders]
    for data in data_sets:
        population = data.recipe.population
        if population != Population(grb_fraction=0, g_iso_mean=population.g_iso_mean, g_iso_std=0):
            raise GrbrayError(f"{data.folder} must be simulated with --background G --grb-fraction 0")
        if (_shared(data.recipe), data.n_maps) != (_shared(data_sets[0].recipe), data_sets[0].n_maps):
            raise GrbrayError(f"{data.folder} and {data_sets[0].folder} differ in more than their background")
    levels = {data.recipe.population.g_iso_mean: Level(data.recipe, data) for data in data_sets}
    return [levels[g_iso] for g_iso in sorted(levels)], data_sets[0].n_maps
