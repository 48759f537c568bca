"""Scoring maps with a network."""

import os
from collections.abc import Callable

import numpy as np

from grbray.errors import GrbrayError
from grbray.maps.photons import PhotonLists
from grbray.networks.architecture import Architecture
from grbray.networks.encoding import Encoder, round_up
from grbray.networks.sparse import SparseNetwork

_GPU_BATCH_FACTOR = 16


class Diverged(GrbrayError):
    """A network's numbers are no longer finite. Trying again would not help."""


def has_gpu() -> bool:
    """Whether this process was given one, as Ray does. Asking TensorFlow would take seconds."""
    return os.environ.get("CUDA_VISIBLE_DEVICES", "") not in ("", "-1")


class Network:
    """In Keras on a GPU. On a CPU, the sparse computation is faster and needs no TensorFlow."""

    def __init__(self, architecture: Architecture, weights: list[np.ndarray], compiled: bool = True) -> None:
        """Without `compiled`, Keras starts sooner and runs slower."""
        self.architecture = architecture
        self.batch_size = min(round_up(int(1e8 / architecture.multiply_adds) + 16), 1024)
        self.predict: Callable[[list[np.ndarray]], np.ndarray]
        if architecture.convolutions and not has_gpu():
            self.predict = SparseNetwork(architecture, weights)
            return
        from grbray.networks.layers import predictor

        self.batch_size *= _GPU_BATCH_FACTOR if has_gpu() else 1
        self.predict = predictor(architecture, weights, self.batch_size, compiled)

    def score(
        self,
        photons: PhotonLists,
        exposure: np.ndarray,
        density: np.ndarray | float,
        scale: np.ndarray | float = 1.0,
    ) -> np.ndarray:
        """Each map's logit. `density` is the background per sr, and `scale` multiplies the exposure."""
        encoder = Encoder(self.architecture, exposure)
        cropped = encoder.crop(photons)
        distinct = copies = np.arange(len(photons))
        if np.ndim(density) == np.ndim(scale) == 0:
            # Most maps are empty or hold one photon, so each distinct input is scored once.
            _, distinct, copies = np.unique(
                encoder.fingerprints(cropped), return_index=True, return_inverse=True
            )
        density, scale = np.broadcast_to(density, len(photons)), np.broadcast_to(scale, len(photons))
        scores = np.empty(len(distinct))
        by_size = np.argsort(cropped.sizes[distinct], kind="stable")
        for start in range(0, len(distinct), self.batch_size):
            batch = by_size[start : start + self.batch_size]
            maps = distinct[batch]
            scores[batch] = self.predict(encoder.encode(cropped[maps], density[maps], scale[maps]))
        if not np.isfinite(scores).all():
            raise Diverged("the network gives scores that are not finite; its training diverged")
        return scores[copies]
