"""The networks in Keras. Photons become pixels only here, a batch at a time, on the network's device."""

from typing import Any

import keras
import numpy as np
from keras import ops

from grbray.detection.architecture import SMOOTHING_RADIUS, SMOOTHING_WIDTH, Architecture

_COMPRESSION = 8.0  # errors in the log likelihood ratio count in full up to here, and relatively beyond


def smoothing_kernel(architecture: Architecture) -> np.ndarray:
    """Along one axis: a Gaussian that peaks at 1."""
    reach = int(SMOOTHING_RADIUS / architecture.pixel)
    return np.exp(-0.5 * (np.arange(-reach, reach + 1) * architecture.pixel / SMOOTHING_WIDTH) ** 2)


def smoothing_matrix(architecture: Architecture) -> np.ndarray:
    kernel = smoothing_kernel(architecture)
    bands = (
        weight * np.eye(architecture.size, k=lag) for lag, weight in enumerate(kernel, -(len(kernel) // 2))
    )
    return np.sum(list(bands), axis=0).astype(np.float32)


class Render(keras.layers.Layer):
    """From padded rows of cell numbers and amplitudes, and the background level, to the input image."""

    def __init__(self, architecture: Architecture, name: str) -> None:
        super().__init__(name=name)
        self.size = architecture.size
        self.smoothing = smoothing_matrix(architecture) if architecture.family == "paper" else None

    def call(self, cells: Any, amplitudes: Any, level: Any) -> Any:
        n_maps, n_cells = ops.shape(cells)[0], self.size**2
        places = cells + ops.arange(n_maps, dtype="int32")[:, None] * n_cells
        image = ops.segment_sum(ops.reshape(amplitudes, [-1]), ops.reshape(places, [-1]), n_maps * n_cells)
        image = ops.reshape(image, [-1, self.size, self.size])
        if self.smoothing is not None:
            return ops.einsum("ij,njk->nik", self.smoothing, ops.matmul(image, self.smoothing))[..., None]
        # The second channel lets a photon count for more when the background is low.
        return ops.stack([image, image * level[:, :, None]], axis=-1)

    def compute_output_spec(self, cells: Any, amplitudes: Any, level: Any) -> Any:
        return keras.KerasTensor((None, self.size, self.size, 2 if self.smoothing is None else 1))


def build(architecture: Architecture) -> keras.Model:
    """A model from (cells, amplitudes, level) to each map's logit."""
    inputs = [keras.Input((None,), dtype="int32"), keras.Input((None,)), keras.Input((1,))]
    paper = architecture.family == "paper"

    def initialiser() -> keras.Initializer:
        return keras.initializers.VarianceScaling(1.0, "fan_avg", "uniform")

    x = Render(architecture, name="image")(*inputs)
    for layer in architecture.convolutions:
        x = keras.layers.Conv2D(
            layer.filters, layer.kernel, layer.stride, activation="relu", kernel_initializer=initialiser()
        )(x)
        if layer.pool > 1:
            x = keras.layers.MaxPooling2D(layer.pool)(x)
    x = keras.layers.Flatten(name="features")(x)
    x = keras.layers.Dropout(0.25)(x) if paper else keras.layers.Concatenate()([x, inputs[2]])
    for units in architecture.dense:
        x = keras.layers.Dense(units, activation="relu", kernel_initializer=initialiser())(x)
    if paper:
        classes = keras.layers.Dense(2, kernel_initializer=initialiser())(keras.layers.Dropout(0.5)(x))
        # The softmax of two classes is the sigmoid of this difference, which does not round to 1.
        return keras.Model(inputs, classes[:, 1] - classes[:, 0])
    return keras.Model(
        inputs, _COMPRESSION * keras.layers.Dense(1, kernel_initializer=initialiser())(x)[:, 0]
    )


def after(model: keras.Model, layer: str) -> keras.Model:
    """The part of a paper network that follows the layer `image` or `features`."""
    return keras.Model(model.get_layer(layer).output, model.output)


def runs_on_cpu() -> bool:
    if keras.backend.backend() == "jax":
        return all(device.startswith("cpu") for device in keras.distribution.list_devices())
    import tensorflow as tf

    return not tf.config.list_physical_devices("GPU")


def losses(architecture: Architecture, targets: Any, logits: Any) -> Any:
    """For each map. `targets` are labels for a paper network, and log likelihood ratios for a compact one."""
    if architecture.family == "paper":
        return ops.softplus(logits) - targets * logits  # the cross-entropy of the two-class softmax
    return ops.square(
        _COMPRESSION * (ops.arcsinh(logits / _COMPRESSION) - ops.arcsinh(targets / _COMPRESSION))
    )


def optimiser(architecture: Architecture, total_steps: int) -> keras.Optimizer:
    if architecture.family == "paper":
        return keras.optimizers.Adam(architecture.learning_rate)
    return keras.optimizers.Adam(
        keras.optimizers.schedules.CosineDecay(architecture.learning_rate, total_steps)
    )
