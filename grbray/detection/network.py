"""Scoring maps with a network."""

from collections.abc import Callable

import numpy as np

from grbray.detection import layers
from grbray.detection.architecture import Architecture
from grbray.detection.encoding import Encoder, round_up
from grbray.detection.model import Diverged
from grbray.detection.sparse import SparseConvolutions
from grbray.instrument.photons import PhotonLists

_GPU_BATCH_FACTOR = 16


class Network:
    """Built without weights, it follows whatever is later set on `model`."""

    def __init__(
        self, architecture: Architecture, weights: list[np.ndarray] | None = None, compiled: bool = True
    ) -> None:
        self.architecture = architecture
        self.model = layers.build(architecture)
        self.model.jit_compile = compiled
        self.batch_size = min(round_up(int(1e8 / architecture.multiply_adds) + 16), 1024)
        self._predict: Callable[[list[np.ndarray]], np.ndarray] = self.model.predict_on_batch
        if weights is None:
            return
        self.model.set_weights(weights)
        if not layers.runs_on_cpu():
            self.batch_size *= _GPU_BATCH_FACTOR
        elif SparseConvolutions.suit(architecture):
            convolutions = SparseConvolutions(architecture, weights, layers.smoothing_kernel(architecture))
            head = layers.after(self.model, "features")
            self._predict = lambda inputs: head.predict_on_batch(convolutions(*inputs[:2]))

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
            inputs = encoder.encode(cropped[maps], density[maps], scale[maps], self.batch_size)
            scores[batch] = self._predict(inputs)[: len(batch)]
        if not np.isfinite(scores).all():
            raise Diverged("the network gives scores that are not finite; its training diverged")
        return scores[copies]
