"""Gradient descent in TensorFlow, on one device or in step with other workers.

Keras 3's own `fit` does not run under MultiWorkerMirroredStrategy, hence this loop.
"""

from typing import NamedTuple

import keras
import numpy as np
import tensorflow as tf

from grbray.networks import layers
from grbray.networks.architecture import Architecture
from grbray.networks.encoding import Encoder
from grbray.networks.examples import Examples
from grbray.networks.network import Diverged

_LEAST_STEPS = 2000  # a shorter training would lose more by larger batches than it gains


class Batches(NamedTuple):
    starts: np.ndarray  # of each batch's photons
    places: np.ndarray
    amplitudes: np.ndarray
    levels: np.ndarray  # by batch and map
    targets: np.ndarray


_SIGNATURE = [
    tf.TensorSpec([None], tf.int64),
    tf.TensorSpec([None], tf.int32),
    tf.TensorSpec([None]),
    tf.TensorSpec([None, None, 1]),
    tf.TensorSpec([None, None]),
]


class Fitter:
    def __init__(
        self, architecture: Architecture, exposure: np.ndarray, n_examples: int, seed: int, n_workers: int = 1
    ) -> None:
        self.architecture = architecture
        self.encoder = Encoder(architecture, exposure)
        # A GPU is no faster on half of a small batch, so workers gain only by taking several in one step.
        batches = architecture.epochs * (n_examples // architecture.batch_size)
        at_once = min(max(batches // _LEAST_STEPS, 1), n_workers)
        self.batch_size = max(architecture.batch_size * at_once // n_workers, 1)  # this worker's share
        self._steps_per_epoch = max(n_examples // (self.batch_size * n_workers), 1)
        strategy = (
            tf.distribute.MultiWorkerMirroredStrategy() if n_workers > 1 else tf.distribute.get_strategy()
        )
        keras.utils.set_random_seed(seed % 2**31)
        with strategy.scope():
            self.model = layers.build(architecture)
            steps = architecture.epochs * self._steps_per_epoch
            self.optimiser = layers.optimiser(architecture, steps, at_once)
            self.optimiser.build(self.model.trainable_variables)

        def descend(
            places: tf.Tensor, amplitudes: tf.Tensor, level: tf.Tensor, targets: tf.Tensor
        ) -> tf.Tensor:
            with tf.GradientTape() as tape:
                logits = self.model([places, amplitudes, level], training=True)
                loss = tf.reduce_mean(layers.losses(architecture, targets, logits)) / n_workers
            variables = self.model.trainable_variables
            self.optimiser.apply_gradients(zip(tape.gradient(loss, variables), variables, strict=True))
            return loss

        def descend_all(
            starts: tf.Tensor, places: tf.Tensor, amplitudes: tf.Tensor, levels: tf.Tensor, targets: tf.Tensor
        ) -> tf.Tensor:
            def step(number: tf.Tensor, total: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
                photons = slice(starts[number], starts[number + 1])
                batch = places[photons], amplitudes[photons], levels[number], targets[number]
                return number + 1, total + strategy.reduce(
                    "SUM", strategy.run(descend, args=batch), axis=None
                )

            steps = tf.shape(targets)[0]
            _, total = tf.while_loop(lambda number, _: number < steps, step, (0, 0.0), parallel_iterations=1)
            return total

        self._descend_all = tf.function(descend_all, input_signature=_SIGNATURE, autograph=False)

    def prepare(self, examples: Examples, rng: np.random.Generator) -> Batches:
        """Shuffled into whole batches. It needs no device, so it can overlap with `fit`."""
        size = self.batch_size
        batches = rng.permutation(len(examples))[: len(examples) // size * size].reshape(-1, size)
        order = batches.ravel()
        inputs, _ = self.encoder.encode(
            examples.photons[order], examples.density[order], examples.scale[order]
        )
        starts, places = inputs.in_batches(size, self.architecture.size)
        targets = examples.targets(self.architecture.family)[batches]
        return Batches(starts, places, inputs.amplitudes, inputs.level.reshape(-1, size, 1), targets)

    def fit(self, batches: Batches) -> float:
        """The summed loss of the batches. They are handed over at once, and no step returns to Python."""
        total = float(self._descend_all(*batches))
        if not np.isfinite(total):
            raise Diverged("training diverged; try a lower learning rate")
        return total

    def mean_loss(self, examples: Examples, logits: np.ndarray) -> float:
        targets = examples.targets(self.architecture.family)
        return float(np.mean(layers.losses(self.architecture, targets, logits.astype(np.float32))))

    def state(self) -> list[np.ndarray]:
        return [variable.numpy() for variable in (*self.model.weights, *self.optimiser.variables)]

    def restore(self, state: list[np.ndarray], epochs_done: int) -> None:
        for variable, value in zip((*self.model.weights, *self.optimiser.variables), state, strict=True):
            variable.assign(value)
        # Another number of workers would have taken another number of steps.
        self.optimiser.iterations.assign(epochs_done * self._steps_per_epoch)
