"""Scoring maps with a network."""

import numpy as np

from grbray.detection import layers
from grbray.detection.architecture import Architecture
from grbray.detection.encoding import Encoder, round_up
from grbray.detection.model import Diverged
from grbray.instrument.photons import PhotonLists


class Network:
    def __init__(
        self, architecture: Architecture, weights: list[np.ndarray] | None = None, compiled: bool = True
    ) -> None:
        self.architecture = architecture
        self.model = layers.build(architecture)
        self.model.jit_compile = compiled
        if weights is not None:
            self.model.set_weights(weights)
        self.batch_size = min(round_up(int(1e8 / architecture.multiply_adds) + 16), 1024)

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
            scores[batch] = self.model.predict_on_batch(inputs)[: len(batch)]
        if not np.isfinite(scores).all():
            raise Diverged("the network gives scores that are not finite; its training diverged")
        return scores[copies]
