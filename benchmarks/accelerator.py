"""Time training and calibration's two steps on one device: python -m benchmarks.accelerator [--cpu]

It runs the code of the stages' workers, in one process and without Ray. With --cpu it runs that same
Keras code on the CPU, on small samples: a check of the benchmark, and no measure of a GPU.
"""

import argparse
import os

import numpy as np

from benchmarks import baselines
from benchmarks.timing import seconds
from grbray.cli import short_errors
from grbray.networks.architecture import PAPER, Architecture
from grbray.networks.encoding import Encoder
from grbray.networks.fitting import Fitter
from grbray.networks.gpu import claim_gpu
from grbray.networks.layers import KerasNetwork
from grbray.networks.network import Network
from grbray.networks.sparse import SparseNetwork
from grbray.stages.calibrate import Level
from grbray.stages.dataset import SHARD_MAPS
from grbray.stages.models import load_model
from grbray.stages.simulate import make_recipe


def report(label: str, n_maps: int, *call: object) -> float:
    taken = min(seconds(*call) for _ in range(2))  # the first compiles
    print(f"  {label:<42} {n_maps / taken:14,.0f} maps/s", flush=True)
    return n_maps / taken


def train(architecture: Architecture, n_maps: int) -> list[np.ndarray]:
    recipe, rng = make_recipe(), np.random.default_rng(0)
    examples, fitter = recipe.examples("training", n_maps), Fitter(architecture, recipe.exposure, n_maps, 0)
    report("training: shuffle and encode, one core", n_maps, fitter.prepare, examples, rng)
    report("training: descend", n_maps, fitter.fit, fitter.prepare(examples, rng))
    return fitter.model.get_weights()


def calibrate(architecture: Architecture, weights: list[np.ndarray], n_maps: int) -> float:
    level = Level(make_recipe(background=10.4, grb_fraction=0))

    def feed() -> tuple:
        photons = level.recipe.draw(0, n_maps).photons
        return Encoder(architecture, level.recipe.exposure).encode(photons, level.density, 1.0)

    fed = report("calibration: draw and encode, one core", n_maps, feed)
    network, encoded, rates, scores = Network(architecture, weights), feed(), [], []
    for label, network.predict in (
        ("one core, sparse", SparseNetwork(architecture, weights)),
        ("Keras", KerasNetwork(architecture, weights, compiled=True)),
    ):
        rates.append(report(f"calibration: score, {label}", n_maps, network.score_encoded, *encoded))
        scores.append(network.score_encoded(*encoded))
    print(
        f"  Keras is worth {rates[1] / rates[0]:.3g} cores, and needs {rates[1] / fed:.2g} to feed it."
        f" The scores differ by up to {np.abs(scores[0] - scores[1]).max():.1g}"
    )
    return rates[1]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cpu", action="store_true")
    on_cpu, shipped = parser.parse_args().cpu, load_model()
    if on_cpu:
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
    else:
        with short_errors():
            claim_gpu()
    print("The compact network")
    train(shipped.architecture, 5120 if on_cpu else 128_000)
    calibrate(shipped.architecture, shipped.weights, 20_000 if on_cpu else SHARD_MAPS)
    print("The paper's network")
    rate = calibrate(PAPER, train(PAPER, 200 if on_cpu else 20_000), 64 if on_cpu else SHARD_MAPS // 10)
    plain = baselines.paper_pipeline_rate(make_recipe().exposure, 1 if on_cpu else 15)
    print(f"  {rate / plain:.3g} times the paper's pipeline in plain Keras, at {plain:,.0f} maps/s")
