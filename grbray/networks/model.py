"""A trained network as plain data."""

import hashlib
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from grbray.networks.architecture import Architecture
from grbray.networks.network import Network

# Beyond this log likelihood ratio (some 40 photons) training holds few bursts, and no doubt remains.
BRIGHTEST_LOG_RATIO = 200.0


@dataclass(frozen=True, eq=False)
class Model:
    architecture: Architecture
    weights: list[np.ndarray]
    density_range: tuple[float, float]  # the background counts per sr that it was trained on

    @cached_property
    def digest(self) -> str:
        digest = hashlib.sha256(self.architecture.model_dump_json().encode())
        for array in self.weights:
            digest.update(array.astype("<f4").tobytes())
        return digest.hexdigest()[:16]

    @cached_property
    def network(self) -> Network:
        return Network(self.architecture, self.weights)

    def __reduce__(self) -> tuple[type, tuple]:
        """A worker gets the plain data, and builds its own network."""
        return Model, (self.architecture, self.weights, self.density_range)

    def covers(self, background_density: float) -> bool:
        return self.density_range[0] <= background_density <= self.density_range[1]
