"""Every fast path against the plain computation."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from scipy import ndimage
from scipy.special import logsumexp

from benchmarks.validation.scenes import dense_counts
from grbray.errors import GrbrayError
from grbray.maps.grid import GRID
from grbray.maps.photons import scatter_photons
from grbray.networks import layers
from grbray.networks.architecture import COMPACT, PAPER, Architecture, Convolution
from grbray.networks.encoding import Encoder
from grbray.networks.model import Model
from grbray.networks.network import Network
from grbray.networks.sparse import SparseNetwork
from grbray.stages.models import SHIPPED, find_architecture, load_model, save_model
from grbray.stages.simulate import make_recipe
from grbray.stages.stage import digest_of
from grbray.stats.totals import FixedTotal, PoissonTotal

RECIPE = make_recipe()


@pytest.mark.parametrize("size", [0, 3, 40, 3000])
def test_the_likelihood_kernel_is_the_plain_sum(size):
    templates = RECIPE.likelihood.templates
    photons = scatter_photons(np.random.default_rng(size), np.array([size]), templates.psf[:, 0] + 0.01)
    contrasts = np.array([0.01, 1, 1e4])
    terms = np.log1p(contrasts[:, None, None] * templates.psf[photons.pixels] * templates.normalisation)
    expected = logsumexp(terms.sum(axis=1), b=templates.weights, axis=1)
    assert RECIPE.likelihood.log_shape_ratios(photons, contrasts)[0] == pytest.approx(expected)


@pytest.mark.parametrize("law", [PoissonTotal(3.0), FixedTotal(4)])
def test_a_likelihood_ratio_averages_to_one_under_background(law):
    rng, contrast = np.random.default_rng(1), np.array([0.1])
    photons = scatter_photons(rng, law.draw(rng, np.zeros(200_000)), RECIPE.exposure)
    log_ratios = RECIPE.likelihood.log_shape_ratios(photons, contrast)[:, 0] + law.log_penalty(
        photons.sizes, contrast
    )
    assert np.exp(log_ratios).mean() == pytest.approx(1, abs=0.015)


def test_the_papers_network_has_its_layers_initialiser_loss_and_optimiser():
    model = layers.build(PAPER)
    kinds = [type(layer).__name__ for layer in model.layers if type(layer).__name__ != "InputLayer"]
    assert (
        " ".join(kinds)
        == "Render Conv2D MaxPooling2D Conv2D Conv2D Conv2D MaxPooling2D Flatten Dropout Dense Dropout Dense"
    )
    kernel, bias = model.get_weights()[:2]
    assert kernel.shape == (12, 12, 1, 20)
    assert np.abs(kernel).max() == pytest.approx(np.sqrt(3 / ((144 + 144 * 20) / 2)), rel=0.01)
    assert not bias.any()
    assert model.count_params() == PAPER.parameters
    assert [array.shape for array in model.get_weights()] == PAPER.weight_shapes
    assert layers.build(COMPACT).count_params() == COMPACT.parameters
    loss = layers.losses(PAPER, np.float32([0, 1]), np.float32([np.log(3)] * 2))
    assert np.asarray(loss) == pytest.approx(-np.log([0.25, 0.75]))
    assert float(layers.optimiser(PAPER, 10).learning_rate) == pytest.approx(1e-3)


def test_the_papers_network_equals_plain_keras_on_scipy_smoothed_maps():
    rng, plain = np.random.default_rng(2), layers.build(PAPER)
    weights = [
        array + 0.02 * rng.standard_normal(array.shape) * (array.ndim == 1) for array in plain.get_weights()
    ]
    plain.set_weights(weights)
    photons = RECIPE.draw(0, 12).photons
    intensity = dense_counts(photons) * 40e3 * GRID.solid_angles.reshape(GRID.shape) / RECIPE.exposure
    peak = ndimage.gaussian_filter(np.pad([[1.0]], 20), 4, truncate=3).max()
    images = ndimage.gaussian_filter(intensity, (0, 4, 4), truncate=3, mode="constant") / peak
    on_images = layers.keras.Model(plain.get_layer("image").output, plain.output)
    expected = on_images.predict_on_batch(images[..., None])

    assert expected.std() > 1e-2
    for network in (in_keras(PAPER, weights), Network(PAPER, weights)):
        assert network.score(photons, RECIPE.exposure, 4.0) == pytest.approx(expected, abs=2e-5, rel=1e-4)


def in_keras(architecture, weights):
    network = Network(architecture, weights)
    network.predict = layers.KerasNetwork(architecture, weights, compiled=False)
    return network


@st.composite
def architectures(draw):
    pixel = draw(st.sampled_from([0.5, 1, 2]))
    size = draw(st.integers(4, 12)) * 2
    design = COMPACT.model_dump() | {"pixel": pixel, "crop": size * pixel, "convolutions": []}
    for _ in range(draw(st.integers(0, 3))):
        layer = Convolution(
            filters=draw(st.integers(1, 20)),
            kernel=draw(st.integers(1, min(size, 6))),
            stride=draw(st.sampled_from([1, 2, 3, 4, 10**9])),
        )
        layer = layer.model_copy(update={"pool": draw(st.integers(1, min(layer.output_size(size), 3)))})
        design["convolutions"].append(layer)
        size = layer.output_size(size)
    dense = draw(st.lists(st.sampled_from([2, 5, 8, 70]), max_size=2))
    even = {"fovea": None, "knees": ()}
    kind = draw(st.sampled_from([{}, even, even | {"family": "paper"}]))
    return Architecture(**design | {"dense": dense} | kind)


@given(architectures())
@example(COMPACT)
def test_any_network_scores_as_in_keras(architecture):
    rng = np.random.default_rng(3)
    weights = [rng.normal(0.03, np.prod(shape[:-1]) ** -0.5, shape) for shape in architecture.weight_shapes]
    photons = scatter_photons(rng, np.array([0, 1, 2, 5, 20, 100, 3000]), GRID.offsets < architecture.crop)
    maps = photons, RECIPE.exposure, rng.uniform(0.1, 100, len(photons)), rng.uniform(0.5, 2, len(photons))
    expected = in_keras(architecture, weights).score(*maps)
    assert Network(architecture, weights).score(*maps) == pytest.approx(expected, abs=1e-4, rel=2e-4)


def test_the_shipped_network_scores_as_in_keras_on_a_gpu_or_without_one(monkeypatch):
    model, maps = load_model(), (RECIPE.draw(0, 30_000).photons, RECIPE.exposure, 4.0)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")  # which alone must not choose it
    on_cpu = Network(model.architecture, model.weights)
    monkeypatch.setattr("grbray.networks.gpu._claimed", True)
    on_gpu = Network(model.architecture, model.weights)
    assert isinstance(on_cpu.predict, SparseNetwork) and not isinstance(on_gpu.predict, SparseNetwork)
    assert on_cpu.score(*maps) == pytest.approx(on_gpu.score(*maps), abs=1e-4, rel=1e-5)


def test_a_network_may_have_no_convolution():
    flat = COMPACT.model_copy(update={"convolutions": (), "dense": (), "knees": ()})
    weights = [np.ones(shape) for shape in flat.weight_shapes]
    photons = scatter_photons(np.random.default_rng(0), np.arange(3), GRID.offsets < 5)
    assert Network(flat, weights).score(photons, RECIPE.exposure, 3.0) == pytest.approx([8, 16, 24])


@given(st.lists(st.sampled_from([0, 1e-9, 0.3, 1, 500]), min_size=1, max_size=300).filter(any))
def test_photons_fall_where_numpy_would_put_them(weights):
    weights = np.array(weights, float)
    expected = np.random.default_rng(0).choice(len(weights), 5000, p=weights / weights.sum())
    assert (scatter_photons(np.random.default_rng(0), np.array([5000]), weights).pixels == expected).all()


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_numbers_that_are_not_finite_do_not_pass_the_compiled_code_unseen(bad):
    with pytest.raises(ValueError, match="finite sum"):
        scatter_photons(np.random.default_rng(0), np.array([3]), np.array([1, bad]))
    for layer in range(0, len(COMPACT.weight_shapes), 2):
        weights = [array.copy() for array in load_model().weights]
        weights[layer].flat[0] = bad
        with pytest.raises(GrbrayError, match="not finite"):
            Network(COMPACT, weights).score(RECIPE.draw(0, 200).photons, RECIPE.exposure, 4.0)


def test_scoring_each_distinct_map_once_changes_nothing():
    photons, network = RECIPE.draw(0, 5000).photons, load_model().network
    each = network.score(photons, RECIPE.exposure, np.full(5000, 4.0))
    assert network.score(photons, RECIPE.exposure, 4.0) == pytest.approx(each, abs=1e-4, rel=1e-5)


@given(architectures().filter(lambda architecture: architecture.family == "compact"))
@example(COMPACT)
def test_lone_photons_add_what_the_convolutions_would(architecture):
    rng = np.random.default_rng(4)
    weights = [rng.normal(0.03, np.prod(shape[:-1]) ** -0.5, shape) for shape in architecture.weight_shapes]
    photons = scatter_photons(rng, rng.integers(2, 7, 4000), GRID.offsets < architecture.crop / 2)
    network = Network(architecture, weights)
    one_level, other_levels = np.full(4000, 4.0), np.append(np.full(3999, 4.0), 5)  # the second has no table
    with_table, without = (network.score(photons, RECIPE.exposure, one) for one in (one_level, other_levels))
    assert with_table[:-1] == pytest.approx(without[:-1], abs=1e-4, rel=2e-4)


def test_the_shipped_model_is_small_and_is_the_compact_architecture():
    assert sum(path.stat().st_size for path in Path(SHIPPED).iterdir()) < 1e6
    assert load_model().architecture == COMPACT


def test_a_model_and_a_data_set_of_version_0_2_keep_their_digests_and_scores(tmp_path):
    """The numbers are those that version 0.2.0 gives."""
    design = {"family": "compact", "crop": 24.0, "pixel": 1.0, "dense": [32], "epochs": 4, "batch_size": 256}
    design["convolutions"] = [
        {"filters": f, "kernel": k, "stride": 2, "pool": 1} for f, k in ((8, 4), (16, 3))
    ]
    design["learning_rate"] = 0.004
    shapes = Architecture(**design).weight_shapes
    np.savez(
        tmp_path / "weights.npz",
        *[np.float32(np.sin(np.arange(np.prod(one)))).reshape(one) / 4 for one in shapes],
    )
    stored = {
        "format_version": 1,
        "digest": "564a4bf7f0fbd6c0",
        "architecture": design,
        "density_range": [0.1, 75],
    }
    (tmp_path / "model.json").write_text(json.dumps(stored))
    survey = make_recipe(survey=True)
    assert [digest_of(one.configuration) for one in (survey, RECIPE)] == [
        "91201462c6583bfc",
        "6ed0faea6bf388f8",
    ]
    scores = load_model(tmp_path).network.score(survey.draw(0, 5).photons, survey.exposure, 20.0)
    assert scores == pytest.approx([5.533809, 6.154014, 5.533100, 5.756017, 5.596675], abs=1e-4)


def test_a_fovea_has_fine_pixels_at_the_centre_and_loses_none_within_the_crop():
    cells = Encoder(COMPACT, RECIPE.exposure).cells
    sizes = np.bincount(cells[cells >= 0]).reshape(COMPACT.size, COMPACT.size)
    assert sizes.sum() == (COMPACT.crop / GRID.pixel) ** 2
    assert (sizes == sizes[::-1].T).all()
    assert 0 < sizes[10, 10] <= 4 and sizes[0, 0] > 50


def test_a_model_is_refused_if_altered_pickled_or_newer(tmp_path):
    folder = shutil.copytree(SHIPPED, tmp_path / "model")
    np.savez(folder / "weights.npz", *[array + 1 for array in load_model().weights])
    with pytest.raises(GrbrayError, match="not those"):
        load_model(folder)
    np.savez(folder / "weights.npz", np.array([{"code": print}]))
    with pytest.raises(GrbrayError, match="damaged"):
        load_model(folder)
    save_model(Model(COMPACT, load_model().weights[2:], (1, 2)), str(folder))
    with pytest.raises(GrbrayError, match="shapes"):
        load_model(folder)
    (folder / "model.json").write_text(json.dumps({"format_version": 2}))
    with pytest.raises(GrbrayError, match="format version 2"):
        load_model(folder)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"convolutions": [{"filters": 4, "kernel": 99}]}, "shrink"),
        ({"pixel": 0.7}, "multiple"),
        ({"family": "paper"}, "no knees"),
        ({"family": "paper", "knees": []}, "no fovea"),
        ({"knees": [0]}, "knees"),
        ({"epoch": 3}, "epoch"),
        ({"dense": [10**9]}, "limit"),
    ],
)
def test_an_impossible_architecture_is_named(tmp_path, change, cause):
    (tmp_path / "a.yaml").write_text(json.dumps(COMPACT.model_dump() | change))
    with pytest.raises(GrbrayError, match=cause):
        find_architecture(tmp_path / "a.yaml")
