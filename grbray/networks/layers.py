"""The networks in Keras. Photons become pixels only here, a batch at a time, on the network's device."""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np
from keras import ops

from grbray.networks.architecture import LOGIT_SCALE, Architecture


def smoothing_matrix(architecture: Architecture) -> np.ndarray:
    kernel = architecture.smoothing
    bands = (
        weight * np.eye(architecture.size, k=lag) for lag, weight in enumerate(kernel, -(len(kernel) // 2))
    )
    return np.sum(list(bands), axis=0).astype(np.float32)


class Render(keras.layers.Layer):
    """From padded rows of cell numbers and amplitudes, and the background level, to the input image."""

    def __init__(self, architecture: Architecture, name: str) -> None:
        super().__init__(name=name)
        self.size, self.channels, self.gains = architecture.size, architecture.channels, architecture.gains
        self.smoothing = smoothing_matrix(architecture) if architecture.family == "paper" else None

    def call(self, cells: Any, amplitudes: Any, level: Any) -> Any:
        n_maps, n_cells = ops.shape(cells)[0], self.size**2
        places = cells + ops.arange(n_maps, dtype="int32")[:, None] * n_cells
        image = ops.segment_sum(ops.reshape(amplitudes, [-1]), ops.reshape(places, [-1]), n_maps * n_cells)
        image = ops.reshape(image, [-1, self.size, self.size])
        if self.smoothing is not None:
            return ops.einsum("ij,njk->nik", self.smoothing, ops.matmul(image, self.smoothing))[..., None]
        return image[..., None] * self.gains(level, ops)[:, None, None]

    def compute_output_spec(self, cells: Any, amplitudes: Any, level: Any) -> Any:
        return keras.KerasTensor((None, self.size, self.size, self.channels))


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
    x = keras.layers.Flatten()(x)
    x = keras.layers.Dropout(0.25)(x) if paper else keras.layers.Concatenate()([x, inputs[2]])
    for units in architecture.dense:
        x = keras.layers.Dense(units, activation="relu", kernel_initializer=initialiser())(x)
    if paper:
        classes = keras.layers.Dense(2, kernel_initializer=initialiser())(keras.layers.Dropout(0.5)(x))
        # The softmax of two classes is the sigmoid of this difference, which does not round to 1.
        return keras.Model(inputs, classes[:, 1] - classes[:, 0])
    return keras.Model(inputs, LOGIT_SCALE * keras.layers.Dense(1, kernel_initializer=initialiser())(x)[:, 0])


def on_images(model: keras.Model) -> keras.Model:
    """A paper network as the paper has it, taking dense maps."""
    return keras.Model(model.get_layer("image").output, model.output)


def predictor(
    architecture: Architecture, weights: list[np.ndarray], batch_size: int, compiled: bool
) -> Callable[[list[np.ndarray]], np.ndarray]:
    model = build(architecture)
    model.set_weights(weights)
    model.jit_compile = compiled

    def predict(inputs: list[np.ndarray]) -> np.ndarray:
        # A compiling backend builds a program for every shape, so all batches get the same.
        n_maps = len(inputs[0])
        padded = [np.pad(array, [(0, batch_size - n_maps), (0, 0)]) for array in inputs]
        return model.predict_on_batch(padded)[:n_maps]

    return predict


def losses(architecture: Architecture, targets: Any, logits: Any) -> Any:
    """For each map. `targets` are labels for a paper network, and log likelihood ratios for a compact one."""
    if architecture.family == "paper":
        return ops.softplus(logits) - targets * logits  # the cross-entropy of the two-class softmax
    return ops.square(LOGIT_SCALE * (ops.arcsinh(logits / LOGIT_SCALE) - ops.arcsinh(targets / LOGIT_SCALE)))


def optimiser(architecture: Architecture, total_steps: int) -> keras.Optimizer:
    if architecture.family == "paper":
        return keras.optimizers.Adam(architecture.learning_rate)
    return keras.optimizers.Adam(
        keras.optimizers.schedules.CosineDecay(architecture.learning_rate, total_steps)
    )
