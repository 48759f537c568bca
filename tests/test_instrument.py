import numpy as np
import pytest
from astropy.coordinates import SkyCoord
from astropy.io import fits
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.validation.scenes import dense_counts, expected_counts
from grbray.errors import GrbrayError
from grbray.instruments.agile.response import load_response
from grbray.maps.conditions import PositionPrior
from grbray.maps.grid import GRID
from grbray.maps.photons import PhotonLists
from grbray.simulation.maps import burst_photons
from grbray.sky.directions import Field, longitude_latitude, unit_vectors

maps = st.lists(st.lists(st.integers(0, 9999), max_size=5), min_size=1, max_size=8)


def lists_of(pixels):
    return PhotonLists.from_sizes(
        [len(one) for one in pixels], np.array([p for one in pixels for p in one], int)
    )


@given(st.floats(0, 360), st.floats(-89, 89), st.integers(0, 9999))
def test_pixels_lie_where_astropy_puts_them(l, b, pixel):
    field = Field(l, b)
    expected = GRID.wcs(field).pixel_to_world(pixel % 100, pixel // 100)
    ra, dec = longitude_latitude(GRID.directions[pixel] @ field.equatorial_axes)
    assert SkyCoord(ra, dec, unit="deg", frame="fk5").separation(expected).deg < 1e-6
    assert GRID.pixel_of(GRID.directions[pixel]) == pixel


@given(maps, st.data())
def test_photon_lists_behave_as_dense_maps(pixels, data):
    photons = lists_of(pixels)
    dense = np.array([np.bincount(one, minlength=10_000) for one in pixels])
    chosen = np.array(data.draw(st.lists(st.integers(0, len(pixels) - 1), min_size=1)))
    near = GRID.offsets < 20
    assert (dense_counts(photons[chosen]).reshape(-1, 10_000) == dense[chosen]).all()
    assert (dense_counts((photons + photons).within(near)).reshape(-1, 10_000) == 2 * dense * near).all()


def test_built_in_response_has_the_published_values():
    response = load_response()
    assert response.area([0, 30, 60], False) == pytest.approx([443.07, 388.10, 71.42], rel=0.01)
    assert response.area([0, 30, 60], True) == pytest.approx([550.18, 473.32, 107.27], rel=0.01)
    assert response.containment_radius([0.68, 0.95]) == pytest.approx([3.83, 11.69], rel=0.03)
    assert response.dispersion_gain == pytest.approx(1.23, abs=0.01)


def test_official_response_and_built_in_one_agree(reference):
    official, built_in = load_response(str(reference / "irf")), load_response()
    assert official.area([0, 30], False) == pytest.approx([443.07, 388.10], abs=0.01)
    assert official.containment_radius([0.68, 0.95]) == pytest.approx([3.83, 11.69], abs=0.01)
    assert built_in.area_plain == pytest.approx(official.area_plain, rel=0.01)
    assert built_in.area_dispersed == pytest.approx(official.area_dispersed, rel=0.01)


def test_a_folder_without_response_files_is_named(tmp_path):
    with pytest.raises(GrbrayError, match=r"exactly one \.sar"):
        load_response(str(tmp_path))


def test_expected_and_simulated_counts_match_the_official_model(reference):
    response = load_response(str(reference / "irf"))
    exposure, model = (fits.getdata(reference / "oracle" / name) for name in ("A.exp.gz", "A_model.fits.gz"))
    source = unit_vectors(45.6, 30.4) @ Field(45, 30).galactic_axes.T
    expected = expected_counts(exposure, 10.4, 1e-4, source, response)
    assert expected.sum() == pytest.approx(model.sum(), rel=0.01)
    assert np.abs(expected - model).sum() < 0.03 * model.sum()

    n, (x, y) = 100_000, np.degrees(source[:2])
    drawn = burst_photons(
        np.random.default_rng(0), np.full(n, 1e-4), np.full(n, x), np.full(n, y), exposure, response
    )
    burst = (model - 10.4e-5 * exposure).ravel()
    for radius in (3, 10, 40):
        inside = GRID.offsets < radius
        assert drawn.total(inside).mean() == pytest.approx(burst[inside].sum(), rel=0.015)


def test_a_prior_holds_its_stated_containment():
    assert PositionPrior.from_error(3).radius(0.68) == pytest.approx(3, abs=0.01)


def test_small_errors_use_the_papers_disc():
    assert not PositionPrior.from_error(1.0).is_wide
