"""The `simulate` stage: Ray Data actors write Parquet shards of photon lists."""

from typing import Any

from grbray import storage
from grbray.cluster.fanout import fan_out
from grbray.cluster.progress import console
from grbray.errors import GrbrayError
from grbray.instruments.agile import paper
from grbray.instruments.agile.response import load_response
from grbray.maps.read import read_exposure
from grbray.settings import require_positive, validated
from grbray.simulation.maps import ALL_WINDOWS, SURVEY, Population
from grbray.simulation.spinning import reference_exposure
from grbray.stages.dataset import INSTRUMENT, SHARD_MAPS, SHARD_PREFIX, DataSet, Recipe
from grbray.stages.stage import Stage
from grbray.tables import read_table

MAX_SHARDS = 1_000_000
MAX_SHARD_PHOTONS = 50_000_000
_CHECKED_BY_DRIVER = 400  # shards: beyond this, checking them is work for the cluster


def make_recipe(
    *,
    background: float | None = None,
    grb_fraction: float | None = None,
    survey: bool = False,
    all_windows: bool = False,
    exposure: storage.Location | float | None = None,
    irf: storage.Location | None = None,
    conditions: storage.Location | None = None,
    flux_law: storage.Location | None = None,
    seed: int = 0,
    shard_maps: int = SHARD_MAPS,
) -> Recipe:
    """The paper's simulation, changed by the options of `grbray simulate`."""
    require_positive(background=background, shard_maps=shard_maps)
    response = load_response(irf)
    population = (ALL_WINDOWS if all_windows else SURVEY if survey else Population()).model_dump()
    exposure_map, dispersion = reference_exposure(response), False
    if conditions is not None:
        study = _study_row(conditions, "conditions.ecsv", "exposure", "g_iso_mean", "g_iso_std", "dispersion")
        exposure_map, dispersion = (
            exposure_map * study.pop("exposure") / paper.EXPOSURE,
            study.pop("dispersion"),
        )
        population |= study
    if flux_law is not None:
        population["flux_slope"] = _study_row(flux_law, "flux_law.ecsv", "slope")["slope"]
    if exposure is not None:
        given = read_exposure(exposure)
        if given.dispersion is not None and given.dispersion != dispersion:
            # The same photons over a larger exposure are a lower g_iso.
            factor = response.dispersion_gain ** (-1 if given.dispersion else 1)
            population |= {name: population[name] * factor for name in ("g_iso_mean", "g_iso_std")}
            dispersion = given.dispersion
        exposure_map = given.values
    if background is not None:
        population |= {"g_iso_mean": background, "g_iso_std": 0}
    if grb_fraction is not None:
        population["grb_fraction"] = grb_fraction
    if not exposure_map.any():
        raise GrbrayError("the exposure is zero everywhere, so there is nothing to simulate")
    recipe = Recipe(
        validated(Population, population, "the options"), exposure_map, dispersion, response, seed, shard_maps
    )
    _require_shards_fit(recipe)
    return recipe


def _study_row(location: storage.Location, default_name: str, *names: str) -> dict[str, Any]:
    table = read_table(storage.join(location, default_name) if storage.is_folder(location) else location)
    if len(table) != 1 or not set(names) <= set(table.colnames):
        raise GrbrayError(
            f"{location} must have one row with {', '.join(names)}, like a study's {default_name}"
        )
    return {name: table[name].tolist()[0] for name in names}


def _require_shards_fit(recipe: Recipe) -> None:
    if recipe.photons_per_map * recipe.shard_maps > MAX_SHARD_PHOTONS:
        raise GrbrayError(
            f"{recipe.photons_per_map:.0f} photons a map are over {MAX_SHARD_PHOTONS} a shard: "
            "lower --shard-maps"
        )


def require_shard_count(n_maps: int, recipe: Recipe) -> None:
    require_positive(maps=n_maps)
    if n_maps > MAX_SHARDS * recipe.shard_maps:
        raise GrbrayError(f"{n_maps} maps need more than the limit of {MAX_SHARDS} shards")


def simulate(out: storage.Location, maps: int, *, workers: int | None = None, **options: Any) -> DataSet:
    """Write `maps` simulated maps to `out`. `options` are those of `make_recipe`."""
    recipe = make_recipe(**options)
    require_positive(workers=workers)
    require_shard_count(maps, recipe)
    stage = Stage(out, "simulate", recipe.configuration, [SHARD_PREFIX, INSTRUMENT], extent=maps)
    data = DataSet(stage.folder, recipe, maps)
    shards = list(range(len(data.sizes)))
    if len(shards) <= _CHECKED_BY_DRIVER:
        shards = [shard for shard in shards if data.read(shard) is None]
    if stage.is_finished and not shards:
        console.print(f"simulate: already done in {out}")
        return data
    stage.require_own_release()
    data.save_instrument()
    seconds = recipe.seconds_per_map * sum(data.sizes[shard] for shard in shards)
    for _ in fan_out("simulate", stage.folder, data.ensure, shards, "cpu", workers, seconds, threaded=True):
        pass
    stage.finish()
    return data
