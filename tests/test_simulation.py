import numpy as np
import pytest
from astropy.io import fits
from astropy.table import Table
from scipy import stats

from grbray.errors import GrbrayError
from grbray.maps.grid import GRID
from grbray.simulation.spinning import spinning_attitude
from grbray.stages.simulate import make_recipe
from grbray.tables import write_table


def test_maps_follow_the_papers_distributions():
    recipe = make_recipe()
    maps = recipe.draw(0, 40_000)
    bursts = maps.flux > 0
    assert GRID.central_exposure(recipe.exposure) == pytest.approx(40e3)
    assert bursts.mean() == pytest.approx(0.5, abs=0.01)
    assert (maps.g_iso.mean(), maps.g_iso.std()) == pytest.approx((10.4, 3.0), abs=0.06)
    assert stats.kstest(np.hypot(maps.x, maps.y)[bursts] ** 2, "uniform").pvalue > 0.01
    law = stats.truncexpon(np.log10(50) / 0.523, loc=-4, scale=0.523)
    assert stats.kstest(np.log10(maps.flux[bursts]), law.cdf).pvalue > 0.01


def test_background_counts_are_poisson_and_follow_the_exposure():
    exposure = np.tile(np.repeat([0.0, 2, 6, 2], 25), (100, 1))
    photons = make_recipe(background=10, grb_fraction=0, exposure=exposure).draw(0, 50_000).photons
    assert (photons.sizes.mean(), photons.sizes.var()) == pytest.approx((2.5, 2.5), rel=0.02)
    assert np.bincount(photons.pixels % 100 // 25) / len(photons.pixels) == pytest.approx(
        [0, 0.2, 0.6, 0.2], abs=0.005
    )


def test_maps_of_all_windows_span_their_backgrounds_with_bursts_about_the_threshold():
    examples = make_recipe(all_windows=True).examples("test", 4000)
    assert examples.density.min() < 1e-3 and examples.density.max() > 600
    for chosen in (examples.density < 0.01, examples.density > 200):
        assert 0.25 < np.mean(examples.log_ratio[chosen & (examples.label > 0)] < 11) < 0.75


def test_streams_differ_by_shard_set_seed_and_configuration():
    recipe = make_recipe(grb_fraction=0)
    draws = [recipe.draw(stream, 50) for stream in (0, 1, "test", "validation")]
    draws += [make_recipe(grb_fraction=0, seed=1).draw(0, 50), make_recipe().draw(0, 50)]
    assert len({maps.g_iso.tobytes() for maps in draws}) == len(draws)
    assert (recipe.draw(0, 50).photons.pixels == draws[0].photons.pixels).all()


def test_the_boresight_spins_at_right_angles_to_the_sun():
    boresight, earth = spinning_attitude(446466000 + np.array([0, 112.5, 225, 2880]))
    assert [boresight[0] @ boresight[1], boresight[0] @ boresight[2]] == pytest.approx([0, -1], abs=1e-3)
    assert earth[0] @ earth[3] == pytest.approx(-1)


def test_the_papers_background_is_converted_for_an_exposure_with_dispersion(reference):
    paths = [reference / "oracle" / name for name in ("A.exp.gz", "A_edp.exp.gz")]
    totals = [make_recipe(exposure=path).population.g_iso_mean * fits.getdata(path).sum() for path in paths]
    assert totals[1] == pytest.approx(totals[0], rel=0.01)


def test_the_simulator_takes_the_studies_outputs(tmp_path):
    conditions = {"exposure": 30e3, "g_iso_mean": 8.0, "g_iso_std": 1.0, "dispersion": True}
    write_table(Table([conditions]), tmp_path / "conditions.ecsv")
    write_table(Table([{"slope": 0.6}]), tmp_path / "flux_law.ecsv")
    recipe = make_recipe(conditions=tmp_path, flux_law=tmp_path)
    assert GRID.central_exposure(recipe.exposure) == pytest.approx(30e3)
    assert (recipe.population.g_iso_mean, recipe.population.flux_slope, recipe.dispersion) == (8, 0.6, True)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"grb_fraction": 1.5}, "grb_fraction"),
        ({"background": float("nan")}, "background"),
        ({"exposure": 0}, "zero everywhere"),
        ({"exposure": 1e9}, "shard"),
    ],
)
def test_impossible_options_are_named(options, cause):
    with pytest.raises(GrbrayError, match=cause):
        make_recipe(**options)
