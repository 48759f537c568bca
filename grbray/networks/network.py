"""Scoring maps with a network."""

from collections.abc import Callable

import numpy as np

from grbray.errors import GrbrayError
from grbray.maps.photons import PhotonLists
from grbray.networks.architecture import Architecture
from grbray.networks.encoding import Encoder, Inputs
from grbray.networks.gpu import has_gpu
from grbray.networks.sparse import SparseNetwork


class Diverged(GrbrayError):
    """A network's numbers are no longer finite. Trying again would not help."""


class Network:
    """In Keras on a GPU. On a CPU, the sparse computation is faster and needs no TensorFlow."""

    def __init__(self, architecture: Architecture, weights: list[np.ndarray], compiled: bool = True) -> None:
        """Without `compiled`, Keras starts sooner and runs slower."""
        _require_finite(*weights)
        self.architecture = architecture
        self.predict: Callable[[Inputs], np.ndarray]
        if has_gpu():
            from grbray.networks.layers import KerasNetwork

            self.predict = KerasNetwork(architecture, weights, compiled)
        else:
            self.predict = SparseNetwork(architecture, weights)

    def score(
        self,
        photons: PhotonLists,
        exposure: np.ndarray,
        density: np.ndarray | float,
        scale: np.ndarray | float = 1.0,
    ) -> np.ndarray:
        """Each map's logit. `density` is the background per sr, and `scale` multiplies the exposure."""
        return self.score_encoded(*Encoder(self.architecture, exposure).encode(photons, density, scale))

    def score_encoded(self, inputs: Inputs, copies: np.ndarray) -> np.ndarray:
        scores = self.predict(inputs).astype(float)
        _require_finite(scores)
        return scores.take(copies)


def _require_finite(*arrays: np.ndarray) -> None:
    if not all(np.isfinite(array).all() for array in arrays):
        raise Diverged("the network gives scores that are not finite; its training diverged")
