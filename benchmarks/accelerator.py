"""Time rendering, training and inference on Keras's device: python -m benchmarks.accelerator

It needs neither Ray nor TensorFlow: set KERAS_BACKEND=jax to use JAX.
Set CUDA_VISIBLE_DEVICES=0 for a GPU, and leave it empty for the baseline.
"""

import time
from collections.abc import Callable
from functools import partial

import keras
import numpy as np

from grbray.networks import layers
from grbray.networks.architecture import PAPER, Architecture
from grbray.networks.encoding import Encoder
from grbray.networks.metrics import accuracy, area_under_curve
from grbray.networks.network import Network, has_gpu
from grbray.stages.models import load_model
from grbray.stages.simulate import make_recipe


def rate(n_maps: int, work: Callable[[], object]) -> str:
    work()  # compiles
    start = time.perf_counter()
    work()
    return f"{n_maps / (time.perf_counter() - start):,.0f} maps/s"


def measure(architecture: Architecture, weights: list[np.ndarray] | None, n_maps: int, epochs: int) -> None:
    recipe, name = make_recipe(), architecture.family
    encoder, examples = Encoder(architecture, recipe.exposure), recipe.examples("training", n_maps)
    inputs = encoder.encode(encoder.crop(examples.photons), examples.density, examples.scale)
    model = layers.build(architecture)

    # Reduced on the device, so that this times rendering and not the images' transfer.
    render = keras.Model(model.inputs, keras.ops.max(model.get_layer("image").output, axis=(1, 2, 3)))
    print(name, "rendering:", rate(n_maps, partial(render.predict, inputs, 4000, verbose=0)))

    steps = epochs * (n_maps // architecture.batch_size)
    model.compile(layers.optimiser(architecture, steps), partial(layers.losses, architecture))
    fit = partial(model.fit, inputs, examples.targets(name), architecture.batch_size, verbose=0)
    fit()
    start = time.perf_counter()
    fit(epochs=epochs - 1)
    print(name, f"training: {(epochs - 1) * n_maps / (time.perf_counter() - start):,.0f} maps/s")

    network, test = Network(architecture, weights or model.get_weights()), recipe.examples("test", n_maps)
    score = partial(network.score, test.photons, recipe.exposure, test.density)
    print(name, "inference, every map:", rate(n_maps, score))
    scores = score()
    print(name, f"AUC {area_under_curve(scores, test.label):.4f}, mean score {scores.mean():.5f}")
    if weights is None:
        print(name, f"accuracy {accuracy(scores, test.label, 0):.4f}")
    background = make_recipe(background=10.4, grb_fraction=0).draw(0, 6 * n_maps).photons
    calibrate = partial(network.score, background, recipe.exposure, 4.15)
    print(name, "inference, background maps:", rate(len(background), calibrate))


if __name__ == "__main__":
    on_cpu, shipped = not has_gpu(), load_model()
    print("backend:", keras.backend.backend(), "on a", "CPU" if on_cpu else "GPU")
    measure(shipped.architecture, shipped.weights, 40_000, 3)
    measure(PAPER, None, *((2000, 2) if on_cpu else (40_000, PAPER.epochs)))
