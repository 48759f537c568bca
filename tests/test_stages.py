"""The stages on an embedded Ray."""

import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pyarrow.parquet as pq
import pytest
import yaml
from astropy.table import Table

import grbray
from grbray.errors import GrbrayError
from grbray.instruments.agile.response import load_response
from grbray.networks.architecture import COMPACT
from grbray.networks.space import Space
from grbray.stages.calibrate import calibrate
from grbray.stages.calibration_tables import PaperCalibration
from grbray.stages.models import find_architecture, load_model
from grbray.stages.simulate import simulate
from grbray.stages.sweep import find_space, sweep
from grbray.stages.train import read_metrics, train

pytestmark = pytest.mark.ray
BACKGROUND = {"background": 10.4, "grb_fraction": 0, "shard_maps": 20_000}


def contents(folder, pattern="*.parquet"):
    return {path.name: path.read_bytes() for path in sorted(folder.glob(pattern))}


def written_at(folder, pattern):
    return {path: path.stat().st_mtime_ns for path in folder.rglob(pattern)}


@pytest.fixture(scope="module")
def shards(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shards")
    simulate(folder, 70_000, workers=2, **BACKGROUND)
    return folder


@pytest.fixture(scope="module")
def calibration(tmp_path_factory):
    folder = tmp_path_factory.mktemp("calibration")
    calibrate(folder, 2_000_000, background=[7.4, 13.4])
    return folder


def test_shards_are_small_plain_parquet_and_all_different(shards):
    table = pq.read_table(shards)
    assert len(table) == 70_000
    assert len(table["pixels"].combine_chunks().flatten()) / len(table) == pytest.approx(2.96, rel=0.02)
    assert sum(map(len, contents(shards).values())) / len(table) <= 20
    assert len({str(table["pixels"][start : start + 20]) for start in range(0, 70_000, 20_000)}) == 4


def test_small_jobs_start_no_ray_and_give_what_ray_gives(shards, tmp_path):
    code = (
        "import sys\n"
        "from grbray.stages.calibrate import calibrate\n"
        "from grbray.stages.simulate import simulate\n"
        f"simulate('shards', 70_000, **{BACKGROUND})\n"
        "calibrate('alone', shards=['shards'])\n"
        "assert 'ray' not in sys.modules"
    )
    environment = {name: value for name, value in os.environ.items() if not name.startswith("RAY_")}
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, env=environment, check=True)
    assert contents(tmp_path / "shards") == contents(shards)
    calibrate(tmp_path / "ray", shards=[shards], workers=2)
    alone, on_ray = (Table.read(tmp_path / name / "p_values.ecsv") for name in ("alone", "ray"))
    assert alone.as_array().tolist() == on_ray.as_array().tolist()


def test_one_worker_extending_a_smaller_set_writes_the_same_maps(shards, tmp_path):
    simulate(tmp_path, 30_000, workers=1, **BACKGROUND)
    simulate(tmp_path, 70_000, workers=1, **BACKGROUND)
    assert contents(tmp_path) == contents(shards)


def test_a_rerun_remakes_only_damaged_shards(shards, tmp_path):
    folder = shutil.copytree(shards, tmp_path / "copy")
    intact, flipped, truncated, foreign = sorted(folder.glob("*.parquet"))
    content = bytearray(flipped.read_bytes())
    content[len(content) // 2] ^= 1
    flipped.write_bytes(content)
    truncated.write_bytes(content[:1000])
    foreign.write_bytes(intact.read_bytes())
    before = intact.stat().st_mtime_ns
    simulate(folder, 70_000, **BACKGROUND)
    assert contents(folder) == contents(shards)
    assert intact.stat().st_mtime_ns == before


@pytest.mark.parametrize(
    ("maps", "change", "cause"), [(70_000, {"seed": 1}, "seed was 0"), (100, {}, "more than")]
)
def test_another_configuration_is_refused_and_changes_nothing(shards, maps, change, cause):
    before = contents(shards, "*")
    with pytest.raises(GrbrayError, match=cause):
        simulate(shards, maps, **BACKGROUND, **change)
    assert contents(shards, "*") == before


def test_a_users_file_is_not_overwritten(tmp_path):
    (tmp_path / "thresholds.ecsv").write_text("mine")
    with pytest.raises(GrbrayError, match="would be overwritten"):
        calibrate(tmp_path, 1000)


def test_plain_maps_and_the_sampler_agree_and_unresolved_levels_are_masked(calibration):
    table = Table.read(calibration / "thresholds.ecsv")
    assert list(table["threshold"].mask) == [False, False, False, False, True] * 2
    for row in table[np.isin(table["sigma"], [3, 4])]:
        error = np.hypot(row["sampled_p_value_err"], np.sqrt(row["n_above"]) / row["n_maps"])
        assert abs(row["n_above"] / row["n_maps"] - row["sampled_p_value"]) < 3 * error
    assert Table.read(calibration / "p_values.ecsv")["p_value"].max() == 1


def test_a_finished_calibration_is_skipped_and_knows_its_model(calibration):
    before = written_at(calibration, "*.*")
    table = calibrate(calibration, 2_000_000, background=[13.4, 7.4])
    assert written_at(calibration, "*.*") == before

    model, response = load_model(), load_response()
    paper = PaperCalibration.open(calibration, model)
    assert paper.sigma(table["threshold"][2] + 0.01, 7.4, False, response) == 4
    assert paper.sigma(table["threshold"][2] + 0.01, 7.4 / response.dispersion_gain, True, response) == 4
    assert paper.sigma(table["threshold"][2] - 0.01, 7.4, False, response) == 3.5
    other = type(model)(model.architecture, [array * 2 for array in model.weights], model.density_range)
    with pytest.raises(GrbrayError, match="not this one"):
        PaperCalibration.open(calibration, other)


def test_an_extended_calibration_keeps_its_first_part_and_equals_one_of_stored_shards(shards, tmp_path):
    options = {"background": [10.4], "shard_maps": 20_000, "workers": 1}
    calibrate(tmp_path / "fresh", 40_000, **options)
    first = written_at(tmp_path / "fresh", "*.npz")
    calibrate(tmp_path / "fresh", 70_000, **options)
    calibrate(tmp_path / "stored", shards=[shards], workers=1)
    assert len(first) == 2
    assert first.items() < written_at(tmp_path / "fresh", "*.npz").items()
    fresh, stored = (Table.read(tmp_path / name / "p_values.ecsv") for name in ("fresh", "stored"))
    assert fresh["n_above"][0] == 70_000
    assert (fresh == stored).all()


def test_training_refuses_maps_of_one_kind(shards, tmp_path):
    with pytest.raises(GrbrayError, match="only one kind"):
        train(tmp_path, data=shards)


@pytest.mark.slow
def test_two_workers_train_one_model_that_detects(tmp_path):
    model = train(tmp_path, maps=30_000, epochs=2, workers=2)
    metrics = read_metrics(tmp_path)
    assert metrics["workers"] == 2  # they compare their weights at the end, and fail if these differ
    assert metrics["history"][1]["loss"] < metrics["history"][0]["loss"]
    assert metrics["test"]["auc"] > metrics["test"]["likelihood_auc"] - 0.01
    counts = np.zeros((100, 100))
    counts[49:51, 49:52] = 1
    rows = grbray.detect(counts, 4e4, 10.4, model=tmp_path)
    assert (rows["detector"][0], rows.meta["model"]) == ("cnn", model.digest)
    assert rows["sigma"][0] > 5


@pytest.mark.parametrize("name", ["laptop", "cluster"])
def test_a_space_draws_only_possible_networks(name):
    space, rng = find_space(name), np.random.default_rng(0)
    drawn = [space.draw(lambda _, values: values[rng.integers(len(values))]) for _ in range(4000)]
    possible = [design for design in drawn if design]
    assert len({design.shape for design in possible}) > 700
    assert all(min(design.feature_sizes) >= 1 for design in possible)
    assert max(design.multiply_adds for design in possible) <= space.max_multiply_adds


def test_a_sweep_keeps_finished_trials_lists_failed_ones_and_ends_with_its_space(tmp_path, monkeypatch):
    fixed = {
        "crop": [16],
        "pixel": [1],
        "convolutional_layers": [1],
        "filters": [4],
        "stride": [2],
        "dense_layers": [1],
    }
    space = find_space("laptop").model_dump(mode="json") | fixed
    space |= {
        "kernel": [2, 4, 99],
        "units": [8, 16],
        "epochs": [2],
        "training_maps": 3000,
        "validation_maps": 3000,
    }
    (tmp_path / "space.yaml").write_text(yaml.safe_dump(Space(**space).model_dump(mode="json")))
    out = tmp_path / "sweep"
    first = sweep(out, 2, space=tmp_path / "space.yaml", workers=1)

    def fail(config, data):
        raise MemoryError("too large")

    monkeypatch.setattr("grbray.stages.sweep.run_trial", fail)
    table = sweep(out, 9, space=tmp_path / "space.yaml", workers=1)
    assert len(set(table["shape"])) == len(table) == 4
    assert list(table["seconds"][:2]) == list(first["seconds"])
    assert list(table["status"][2:]) == ["failed"] * 2
    assert "too large" in table["reason"][3]
    assert find_architecture(out).shape == table["shape"][table["chosen"]][0] != COMPACT.shape
    assert json.loads((out / "_manifest.json").read_text())["complete"]
