"""The window before a trigger, and the study of a field's exposure and background."""

import shutil

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from grbray.archive import Archive, DamagedFile
from grbray.errors import GrbrayError
from grbray.instruments.agile.response import load_response
from grbray.instruments.agile.rows import pointing_history, read_live
from grbray.maps.exposure import aperture_exposure, exposure_map
from grbray.maps.grid import GRID
from grbray.simulation.archive import write_archive
from grbray.simulation.demo import DEMO_START as START
from grbray.sky.directions import Field
from grbray.stages.old_observe import observe, observe_before
from grbray.stages.study_archive import study_archive
from grbray.tables import read_table

HOUR = 3600.0
END = START + 18 * HOUR
FIELD = Field(45, 30)
G_ISO = 60
RESPONSE = load_response()


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clean")
    write_archive(folder, START, END, g_iso=G_ISO, log_seconds=3 * HOUR, evt_seconds=8 * HOUR)
    return folder


@pytest.fixture
def folder(clean, tmp_path):
    return shutil.copytree(clean, tmp_path / "archive")


def before(folder, field=FIELD, radius=10, tmax=END, **options):
    return observe_before(Archive(folder), field, tmax, radius, RESPONSE, True, **options)


def log_file(folder, hour):
    return folder / "LOG" / f"ag-{START + hour * HOUR:.0f}_SIMULATED.LOG.gz"


def test_six_hours_are_not_extended_if_they_hold_enough(clean):
    window = before(clean)
    assert window.seconds == window.covered_seconds == pytest.approx(6 * HOUR)
    assert window.counts == len(window.photons.within(10)) > 10
    assert window.grid.pixel == 1 and window.grid.half_width >= 15
    assert np.array_equal(window.photons.pixels, window.grid.pixel_of(window.photons.directions))


@settings(max_examples=8)
@given(st.integers(1, 150))
def test_the_window_extends_exactly_to_the_last_photon_needed(clean, min_counts):
    times = before(clean, min_seconds=18 * HOUR).photons.within(10).time
    window = before(clean, min_seconds=1, min_counts=min_counts)
    assert window.counts == min_counts
    assert END - window.seconds == times[-min_counts]
    assert np.all(np.diff(window.photons.time) >= 0) and window.photons.time[0] == times[-min_counts]
    at_once = before(clean, min_seconds=window.seconds, min_counts=0)
    assert window.exposure_sum == pytest.approx(at_once.exposure_sum, rel=2e-3)


def test_the_window_stops_at_the_maximum_across_gaps(clean, folder):
    log_file(folder, 9).unlink()
    window = before(folder, min_counts=10**6)
    assert (window.seconds, window.covered_seconds) == pytest.approx((32 * HOUR, 15 * HOUR))
    parts = [
        before(clean, tmax=tmax, min_seconds=hours * HOUR) for tmax, hours in ((END, 6), (END - 9 * HOUR, 9))
    ]
    assert window.counts == sum(part.counts for part in parts)
    assert window.exposure_sum == pytest.approx(sum(part.exposure_sum for part in parts), rel=1e-3)


def test_a_window_with_no_data_is_empty(clean):
    window = before(clean, tmax=START)
    assert (window.counts, window.exposure_sum, window.covered_seconds, len(window.photons)) == (0, 0, 0, 0)


def test_an_earlier_file_is_read_only_if_it_must_be(clean, folder):
    log_file(folder, 6).write_bytes(b"broken")
    available = before(clean, min_seconds=9 * HOUR).counts
    assert before(folder, min_counts=available).counts == available
    with pytest.raises(DamagedFile, match=log_file(folder, 6).name):
        before(folder, min_counts=available + 1)


# The Sun is at (336, -10), and nothing within 30° of it is ever exposed.
@pytest.mark.parametrize(
    ("field", "radius"), [(FIELD, 10), (Field(0, 90), 32), (Field.from_equatorial(336, 18), 10)]
)
def test_grouped_rows_give_the_exposure_of_the_full_sum(clean, field, radius):
    window = before(clean, field, radius, min_seconds=5 * HOUR, min_counts=0)
    history = pointing_history(read_live(Archive(clean), END - 5 * HOUR, END, 6).log)
    full = exposure_map(field, history, RESPONSE, True, window.grid)
    assert np.abs(window.exposure - full).max() < 0.02 * full.max()
    assert window.exposure_sum == pytest.approx(
        aperture_exposure(field, history, RESPONSE, True, radius, 5000), rel=5e-3
    )


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"radius": 90}, "radius"),
        ({"max_seconds": 1}, "exceeds"),
        ({"max_seconds": 1e7}, "limit"),
        ({"tmax": np.nan}, "must end"),
    ],
)
def test_a_bad_background_window_is_refused(clean, options, cause):
    with pytest.raises(GrbrayError, match=cause):
        before(clean, **options)


@pytest.mark.parametrize("dispersion", [True, False])
def test_the_study_recovers_the_conditions(clean, tmp_path, dispersion):
    study_archive(clean, tmp_path, dispersion=dispersion)
    (found,) = read_table(tmp_path / "conditions.ecsv")
    exposures, backgrounds, pattern = (
        read_table(tmp_path / f"{name}.ecsv") for name in ("exposures", "backgrounds", "pattern")
    )
    gain = RESPONSE.dispersion_gain
    assert found["dispersion"] == dispersion and len(backgrounds) == 3
    expected = G_ISO * (1 if dispersion else gain)
    assert found["g_iso_mean"] == pytest.approx(expected, rel=3 / np.sqrt(backgrounds["counts"].sum()))
    assert 0 < found["g_iso_std"] < 0.3 * expected
    cut = 20e3 * (gain if dispersion else 1)
    assert exposures["exposure"].min() < cut
    assert found["exposure"] == pytest.approx(exposures["exposure"][exposures["exposure"] > cut].mean())
    start, exposure = exposures[np.argmax(exposures["exposure"])]
    direct = observe(Archive(clean), FIELD, start, start + 200, RESPONSE, dispersion)
    assert exposure == pytest.approx(GRID.central_exposure(direct.exposure, 10), rel=5e-3)
    assert len(pattern) == 500 and pattern["exposure"].sum() > 0.8 * exposure
    assert sorted(path.suffix for path in tmp_path.glob("*.p??")) == [".pdf"] * 3 + [".png"] * 3


def test_the_study_lists_a_damaged_file_and_goes_on(folder, tmp_path):
    log_file(folder, 0).write_bytes(b"broken")
    (message,) = study_archive(folder, tmp_path).meta["damaged_files"]
    assert log_file(folder, 0).name in message
    assert len(read_table(tmp_path / "backgrounds.ecsv")) == 2


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"tmax": START + HOUR}, "from 6 hours"),
        ({"tmax": START + 7 * HOUR}, "two 6 h"),
        ({"l": 53, "b": -51}, "no 200 s window"),
    ],
)
def test_a_study_without_enough_data_writes_nothing(clean, tmp_path, options, cause):
    with pytest.raises(GrbrayError, match=cause):
        study_archive(clean, tmp_path, **options)
    assert not list(tmp_path.iterdir())
