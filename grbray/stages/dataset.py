"""A simulated data set: its recipe, and its Parquet shards, any of which the recipe can remake."""

import hashlib
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from grbray import storage
from grbray.cluster.visibility import MANIFEST
from grbray.errors import GrbrayError
from grbray.instruments.agile.response import Response
from grbray.maps.conditions import G_ISO_UNIT, Conditions
from grbray.maps.photons import PhotonLists
from grbray.networks.examples import Examples
from grbray.simulation.maps import Population, SimulatedMaps, random_stream, simulate_maps
from grbray.stages.records import read_arrays, read_record, write_arrays
from grbray.stages.stage import digest_of
from grbray.stats.map_likelihood import LikelihoodRatio
from grbray.stats.templates import Templates

SHARD_MAPS = 250_000
SHARD_PREFIX = "shard-"
INSTRUMENT = "_instrument.npz"
_FORMAT_VERSION = 1
_PER_MAP = [column.name for column in fields(SimulatedMaps) if column.name != "photons"]


@dataclass(frozen=True, eq=False)
class Recipe:
    """All that decides a data set's maps, apart from their number."""

    population: Population
    exposure: np.ndarray
    dispersion: bool  # the convention of the exposure and of g_iso
    response: Response
    seed: int
    shard_maps: int = SHARD_MAPS

    @cached_property
    def configuration(self) -> dict[str, Any]:
        return {
            "simulated": True,
            "population": self.population.model_dump(),
            "exposure": hashlib.sha256(self.exposure.astype("<f4").tobytes()).hexdigest()[:16],
            "dispersion": self.dispersion,
            "response": {"name": self.response.name, "digest": self.response.digest},
            "seed": self.seed,
            "shard_maps": self.shard_maps,
        }

    def draw(self, stream: int | str, n_maps: int) -> SimulatedMaps:
        """`stream` is a shard's number, or the name of another set such as the test set."""
        rng = random_stream(self.seed, digest_of(self.configuration), stream)
        return simulate_maps(rng, n_maps, self.population, self.exposure, self.response)

    @cached_property
    def likelihood(self) -> LikelihoodRatio:
        return LikelihoodRatio(Templates.of(Conditions(self.exposure, response=self.response)))

    def examples(self, stream: str, n_maps: int) -> Examples:
        return Examples.of(self.draw(stream, n_maps), self.likelihood)

    @property
    def photons_per_map(self) -> float:
        """Roughly, and on the high side."""
        population = self.population
        background = population.g_iso_mean * G_ISO_UNIT * population.mean_exposure_scale
        return float((background + 10 * population.min_flux * population.grb_fraction) * self.exposure.sum())

    @property
    def seconds_per_map(self) -> float:
        """A rough cost of drawing and storing a map on one core, for planning."""
        return 1e-7 * (1 + self.photons_per_map)

    def shard_sizes(self, n_maps: int) -> list[int]:
        return [min(self.shard_maps, n_maps - start) for start in range(0, n_maps, self.shard_maps)]


@dataclass(frozen=True, eq=False)
class DataSet:
    folder: str
    recipe: Recipe
    n_maps: int

    @classmethod
    def open(cls, folder: storage.Location) -> "DataSet":
        folder = storage.absolute(folder)
        location = storage.join(folder, MANIFEST)
        manifest = read_record(location) if storage.exists(location) else {"configuration": {}}
        stored = manifest["configuration"]
        if stored.get("stage") != "simulate" or not manifest["complete"]:
            raise GrbrayError(f"{folder} is not the output of a finished `grbray simulate`")
        exposure, *response = read_arrays(storage.join(folder, INSTRUMENT))
        recipe = Recipe(
            Population(**stored["population"]),
            exposure,
            stored["dispersion"],
            Response(stored["response"]["name"], *response),
            stored["seed"],
            stored["shard_maps"],
        )
        return cls(folder, recipe, manifest["extent"])

    def save_instrument(self) -> None:
        response = self.recipe.response
        arrays = [self.recipe.exposure, response.area_plain, response.area_dispersed, response.psf_rings]
        write_arrays(storage.join(self.folder, INSTRUMENT), arrays)

    @cached_property
    def sizes(self) -> list[int]:
        return self.recipe.shard_sizes(self.n_maps)

    def path(self, shard: int) -> str:
        return storage.join(self.folder, f"{SHARD_PREFIX}{shard:06}.parquet")

    def _label(self, shard: int) -> dict[bytes, bytes]:
        label = {
            "format_version": _FORMAT_VERSION,
            "recipe": digest_of(self.recipe.configuration),
            "shard": shard,
        }
        return {f"grbray.{key}".encode(): str(value).encode() for key, value in label.items()}

    def read(self, shard: int) -> SimulatedMaps | None:
        """None if the shard is missing, damaged, or not this data set's."""
        if not storage.exists(self.path(shard)):
            return None
        content = pa.BufferReader(storage.read_bytes(self.path(shard)))
        try:
            table = pq.ParquetFile(content, page_checksum_verification=True).read(use_threads=False)
            if table.schema.metadata != self._label(shard) or len(table) != self.sizes[shard]:
                return None
            return SimulatedMaps(
                photons_from_arrow(table["pixels"]), *(table[name].to_numpy() for name in _PER_MAP)
            )
        except (pa.ArrowException, OSError, ValueError, KeyError):
            return None

    def load(self, shard: int) -> SimulatedMaps:
        """The shard's maps, made and stored if they cannot be read."""
        maps = self.read(shard)
        if maps is None:
            maps = self.recipe.draw(shard, self.sizes[shard])
            columns = {
                "pixels": photons_to_arrow(maps.photons),
                **{name: getattr(maps, name) for name in _PER_MAP},
            }
            sink = pa.BufferOutputStream()
            table = pa.table(columns, metadata=self._label(shard))
            pq.write_table(table, sink, compression="zstd", use_dictionary=False, write_page_checksum=True)
            storage.write_bytes(self.path(shard), sink.getvalue().to_pybytes())
        return maps

    def ensure(self, shard: int) -> None:
        self.load(shard)


def photons_to_arrow(photons: PhotonLists) -> pa.Array:
    return pa.ListArray.from_arrays(photons.offsets.astype(np.int32), photons.pixels)


def photons_from_arrow(column: pa.ChunkedArray) -> PhotonLists:
    lists = column.combine_chunks()
    return PhotonLists.from_sizes(lists.value_lengths().to_numpy(), lists.flatten().to_numpy().copy())
