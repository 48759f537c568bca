"""A trained network as plain data. Keras is loaded only when a map is first scored."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from grbray.detection.architecture import Architecture
from grbray.errors import GrbrayError

if TYPE_CHECKING:
    from grbray.detection.network import Network

# Beyond this log likelihood ratio (some 40 photons) training holds few bursts, and no doubt remains.
BRIGHTEST_LOG_RATIO = 200.0


class Diverged(GrbrayError):
    """A network's numbers are no longer finite. Trying again would not help."""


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
    def network(self) -> "Network":
        from grbray.detection.network import Network

        return Network(self.architecture, self.weights)

    def __reduce__(self) -> tuple[type, tuple]:
        """A worker gets the plain data, and builds its own network."""
        return Model, (self.architecture, self.weights, self.density_range)

    def covers(self, background_density: float) -> bool:
        return self.density_range[0] <= background_density <= self.density_range[1]
