"""Gradient descent in TensorFlow, on one device or in step with other workers.

Keras 3's own `fit` does not run under MultiWorkerMirroredStrategy, hence this loop.
"""

import keras
import numpy as np
import tensorflow as tf

from grbray.networks import layers
from grbray.networks.architecture import Architecture
from grbray.networks.encoding import Encoder
from grbray.networks.examples import Examples
from grbray.networks.network import Diverged

_ROWS = [None, None]
_SIGNATURE = [
    tf.TensorSpec(_ROWS, tf.int32),
    tf.TensorSpec(_ROWS),
    tf.TensorSpec([None, 1]),
    tf.TensorSpec([None]),
]


class Fitter:
    def __init__(
        self, architecture: Architecture, exposure: np.ndarray, n_examples: int, seed: int, n_workers: int = 1
    ) -> None:
        self.architecture = architecture
        self.encoder = Encoder(architecture, exposure)
        self.batch_size = max(architecture.batch_size // n_workers, 1)  # this worker's share
        strategy = (
            tf.distribute.MultiWorkerMirroredStrategy() if n_workers > 1 else tf.distribute.get_strategy()
        )
        keras.utils.set_random_seed(seed % 2**31)
        with strategy.scope():
            self.model = layers.build(architecture)
            steps = architecture.epochs * max(n_examples // (self.batch_size * n_workers), 1)
            self.optimiser = layers.optimiser(architecture, steps)
            self.optimiser.build(self.model.trainable_variables)

        def descend(
            cells: tf.Tensor, amplitudes: tf.Tensor, level: tf.Tensor, targets: tf.Tensor
        ) -> tf.Tensor:
            with tf.GradientTape() as tape:
                logits = self.model([cells, amplitudes, level], training=True)
                loss = tf.reduce_mean(layers.losses(architecture, targets, logits)) / n_workers
            variables = self.model.trainable_variables
            self.optimiser.apply_gradients(zip(tape.gradient(loss, variables), variables, strict=True))
            return loss

        self._step = tf.function(
            lambda *batch: strategy.reduce("SUM", strategy.run(descend, args=batch), axis=None),
            input_signature=_SIGNATURE,
            autograph=False,
        )

    def fit(self, examples: Examples, rng: np.random.Generator) -> list[float]:
        """One shuffled pass, giving the loss of each whole batch."""
        cropped, targets = self.encoder.crop(examples.photons), examples.targets(self.architecture.family)
        n_batches = len(examples) // self.batch_size
        batches = rng.permutation(len(examples))[: n_batches * self.batch_size].reshape(-1, self.batch_size)
        losses = []
        for batch in batches:
            inputs = self.encoder.encode(cropped[batch], examples.density[batch], examples.scale[batch])
            losses.append(float(self._step(*inputs, targets[batch])))
        if not np.isfinite(losses).all():
            raise Diverged("training diverged; try a lower learning rate")
        return losses

    def mean_loss(self, examples: Examples, logits: np.ndarray) -> float:
        targets = examples.targets(self.architecture.family)
        return float(np.mean(layers.losses(self.architecture, targets, logits.astype(np.float32))))

    def state(self) -> list[np.ndarray]:
        return [variable.numpy() for variable in (*self.model.weights, *self.optimiser.variables)]

    def restore(self, state: list[np.ndarray]) -> None:
        for variable, value in zip((*self.model.weights, *self.optimiser.variables), state, strict=True):
            variable.assign(value)
