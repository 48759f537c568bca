"""Run by test_fanout.py, on a Ray that has one CPU and believes that it has a GPU."""

import os
from pathlib import Path

import numpy as np
import pytest
from astropy.table import Table

from grbray.cluster import fanout
from grbray.errors import GrbrayError
from grbray.stages.calibrate import calibrate
from grbray.stages.train import train

OPTIONS = {"maps": 30_000, "shard_maps": 10_000, "background": [10.4]}
SEEN = Path("seen").absolute()
real_preparation = fanout.prepare_worker


def with_a_stand_in():
    """TensorFlow is told of a GPU, and then scores on the CPU with the code that a GPU would run."""
    import ray

    from grbray.networks.network import Network
    from grbray.stages.dataset import Recipe

    if ray.get_gpu_ids():
        import tensorflow as tf

        tf.config.list_physical_devices = lambda kind=None: [kind] * (kind == "GPU")
    real_preparation()
    for owner, name in ((Recipe, "draw"), (Network, "score_encoded")):
        setattr(owner, name, noted(getattr(owner, name)))


def noted(method):
    def note(self, *arguments):
        kind = type(getattr(self, "predict", self)).__name__
        (SEEN / f"{kind} sees '{os.environ['CUDA_VISIBLE_DEVICES']}'").touch()
        return method(self, *arguments)

    return note


SEEN.mkdir()
calibrate("alone", **OPTIONS)
os.environ["CUDA_VISIBLE_DEVICES"] = "99"  # no machine has it
for refused in (
    lambda: calibrate("no", device="gpu", **OPTIONS),
    lambda: train("nor", maps=300, device="gpu"),
):
    with pytest.raises(GrbrayError, match=r"^a worker was given a GPU that TensorFlow cannot see"):
        refused()

fanout.prepare_worker = with_a_stand_in
calibrate("relayed", device="gpu", **OPTIONS)
assert {path.name for path in SEEN.iterdir()} == {"Recipe sees ''", "KerasNetwork sees '99'"}
alone, relayed = (Table.read(f"{name}/p_values.ecsv") for name in ("alone", "relayed"))
scores = [np.repeat(one["score"], -np.diff(one["n_above"], append=0)) for one in (alone, relayed)]
assert len(scores[1]) == OPTIONS["maps"]
# Rounding may carry a score over the edge of its bin.
assert np.abs(scores[0] - scores[1]).max() <= 1 / 256 and np.mean(scores[0] != scores[1]) < 0.01
