import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.archive import plain_exposure
from grbray.instruments.agile.response import load_response
from grbray.maps.exposure import aperture_exposure, exposure_map, exposure_towards
from grbray.maps.grid import Grid
from grbray.simulation.spinning import spinning_history
from grbray.sky.directions import Field, longitude_latitude, unit_vectors
from grbray.sky.pointing import PointingHistory

RESPONSE = load_response()


def staring(earth_longitude):
    return PointingHistory(
        np.zeros(1), np.full(1, 2.0), unit_vectors([0], [0]), unit_vectors([earth_longitude], [0])
    )


@given(st.floats(2e8, 6e8), st.floats(-90, 90), st.floats(-60, 60), st.booleans())
def test_a_map_equals_the_plain_sum_over_rows(start, east, north, dispersion):
    history = spinning_history(start, 10)
    ra, dec = longitude_latitude(history.boresight[0])
    field = Field.towards(unit_vectors(ra + east, np.clip(dec + north, -90, 90)))
    fast, plain = (method(field, history, RESPONSE, dispersion) for method in (exposure_map, plain_exposure))
    # Rounding may move a pixel across a sharp cut for one of the 100 rows.
    assert np.sum(~np.isclose(fast, plain, rtol=2e-3, atol=0)) <= 10
    assert fast.sum() == pytest.approx(plain.sum(), rel=1e-4, abs=1e-3)


def test_area_follows_the_response_up_to_the_edge_of_the_field():
    angles = np.array([0, 2.5, 30, 47, 59.99, 60.01, 120, 180])
    exposure = exposure_towards(unit_vectors(0 * angles, angles), staring(180), RESPONSE, True)
    assert exposure == pytest.approx(2 * RESPONSE.area(angles, True) * (angles < 60), rel=2e-3)


def test_the_earth_hides_80_degrees():
    exposure = exposure_towards(unit_vectors([9.99, 10.01], [0, 0]), staring(90), RESPONSE, True)
    assert exposure[0] > 0 == exposure[1]


def test_no_rows_or_no_directions_give_nothing():
    history = spinning_history(4e8)
    assert not exposure_map(Field(0, 0), history.between(0, 1), RESPONSE, True).any()
    assert exposure_towards(np.empty((0, 3)), history, RESPONSE, True).shape == (0,)


@pytest.mark.parametrize("radius", [10, 32])
def test_an_aperture_cut_by_the_earth_matches_fine_pixels(radius):
    field, fine = Field.towards(unit_vectors(8, 20)), Grid(640, radius / 320)
    pixels = exposure_map(field, staring(90), RESPONSE, True, fine).ravel()[fine.offsets < radius]
    assert aperture_exposure(field, staring(90), RESPONSE, True, radius) == pytest.approx(
        pixels.sum(), rel=5e-3
    )
