"""The networks in Keras. Photons become pixels only here, a batch at a time, on the network's device."""

from itertools import pairwise
from typing import Any

import keras
import numpy as np
from keras import ops

from grbray.networks.architecture import LOGIT_SCALE, Architecture
from grbray.networks.encoding import Inputs

_BATCH_MULTIPLY_ADDS, _BATCH_MAPS = 3e10, (64, 16384)


class Render(keras.layers.Layer):
    """From each photon's place and amplitude, and each map's background level, to the input images."""

    def __init__(self, architecture: Architecture, name: str) -> None:
        super().__init__(name=name)
        self.size, self.channels, self.gains = architecture.size, architecture.channels, architecture.gains
        self.smoothing = architecture.smoothing_matrix if architecture.family == "paper" else None

    def call(self, places: Any, amplitudes: Any, level: Any) -> Any:
        image = ops.segment_sum(amplitudes, places, ops.shape(level)[0] * self.size**2)
        image = ops.reshape(image, [-1, self.size, self.size])
        if self.smoothing is not None:
            return ops.einsum("ij,njk->nik", self.smoothing, ops.matmul(image, self.smoothing))[..., None]
        return image[..., None] * self.gains(level, ops)[:, None, None]

    def compute_output_spec(self, places: Any, amplitudes: Any, level: Any) -> Any:
        return keras.KerasTensor((None, self.size, self.size, self.channels))


def build(architecture: Architecture) -> keras.Model:
    """A model from (places, amplitudes, level) to each map's logit."""
    inputs = [keras.Input((), dtype="int32"), keras.Input(()), keras.Input((1,))]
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


class KerasNetwork:
    """XLA builds a program for every shape, so a batch's maps and photons are padded to powers of four."""

    def __init__(self, architecture: Architecture, weights: list[np.ndarray], compiled: bool) -> None:
        self._size, self._model = architecture.size, build(architecture)
        self._model.set_weights(weights)
        self._model.jit_compile = compiled
        self._batch_size = _rounded_up(
            int(np.clip(_BATCH_MULTIPLY_ADDS / architecture.multiply_adds, *_BATCH_MAPS))
        )

    def __call__(self, inputs: Inputs) -> np.ndarray:
        starts, places = inputs.in_batches(self._batch_size, self._size)
        logits = np.empty(len(inputs), np.float32)
        for number, (start, stop) in enumerate(pairwise(starts)):
            maps = slice(number * self._batch_size, (number + 1) * self._batch_size)
            batch = places[start:stop], inputs.amplitudes[start:stop], inputs.level[maps]
            logits[maps] = self._model.predict_on_batch(list(map(_padded, batch)))[: len(batch[2])]
        return logits


def _rounded_up(count: int) -> int:
    return 4 ** max(((count - 1).bit_length() + 1) // 2, 3)


def _padded(array: np.ndarray) -> np.ndarray:
    return np.pad(array, [(0, _rounded_up(len(array)) - len(array))] + [(0, 0)] * (array.ndim - 1))


def losses(architecture: Architecture, targets: Any, logits: Any) -> Any:
    """For each map. `targets` are labels for a paper network, and log likelihood ratios for a compact one."""
    if architecture.family == "paper":
        return ops.softplus(logits) - targets * logits  # the cross-entropy of the two-class softmax
    return ops.square(LOGIT_SCALE * (ops.arcsinh(logits / LOGIT_SCALE) - ops.arcsinh(targets / LOGIT_SCALE)))


def optimiser(architecture: Architecture, total_steps: int, batches_at_once: int = 1) -> keras.Optimizer:
    rate = architecture.learning_rate * batches_at_once**0.5  # the square-root rule for Adam
    if architecture.family == "paper":
        return keras.optimizers.Adam(rate)
    return keras.optimizers.Adam(keras.optimizers.schedules.CosineDecay(rate, total_steps))
