"""The plain ways of doing each job, against which grbray's are timed."""

import os
import time
from typing import Any

os.environ["TF_ENABLE_ONEDNN_OPTS"] = "1"

import numpy as np
from scipy import ndimage

from grbray.maps.conditions import G_ISO_UNIT
from grbray.networks.architecture import PAPER

BATCH = 200


def poisson_maps(rng: np.random.Generator, exposure: np.ndarray, g_iso: float, n: int) -> np.ndarray:
    return rng.poisson(g_iso * G_ISO_UNIT * exposure, (n, *exposure.shape))


def smoothed(counts: np.ndarray, exposure: np.ndarray) -> np.ndarray:
    intensity = (counts / exposure).astype(np.float32)
    return ndimage.gaussian_filter(intensity, (0, 4, 4), truncate=3, mode="constant")[..., None]


def on_images(model: Any) -> Any:
    """A paper network in Keras as the paper has it, taking dense maps."""
    import keras

    return keras.Model(model.get_layer("image").output, model.output)


def paper_pipeline_rate(exposure: np.ndarray, batches: int = 15) -> float:
    """Maps a second on every core: a Poisson draw per pixel, scipy's smoothing, and the paper's CNN."""
    from grbray.networks import layers

    rng, network = np.random.default_rng(0), on_images(layers.build(PAPER))

    def batch() -> None:
        network.predict_on_batch(smoothed(poisson_maps(rng, exposure, 10.4, BATCH), exposure))

    batch()
    start = time.perf_counter()
    for _ in range(batches):
        batch()
    return batches * BATCH / (time.perf_counter() - start)
