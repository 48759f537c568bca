"""What a notebook calls: `grbray.observe`, what a detection is, and the docstrings' examples."""

import doctest
import sys

import numpy as np
import pytest
from astropy import units

import grbray
from grbray.simulation.archive import write_archive
from grbray.simulation.demo import DEMO_START, live_times, visible_position
from grbray.sky.time import Instant

(TIME,) = live_times(DEMO_START + 6 * 3600, DEMO_START + 7 * 3600, 1)
RA, DEC = visible_position(TIME)


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    folder = tmp_path_factory.mktemp("archive")
    write_archive(folder, DEMO_START, DEMO_START + 8.5 * 3600)
    return folder


@pytest.fixture(scope="module")
def seen(archive):
    return grbray.observe(archive, TIME, RA, DEC)


@pytest.fixture(scope="module")
def peak(seen):
    """When the first pass has its largest area."""
    steps = seen.exposure()
    steps = steps[(steps["start"].value > 20) & (steps["stop"].value < 180)]
    return float(steps["start"][steps["area"].argmax()].value)


@pytest.mark.parametrize("name", [name for name in grbray.__all__ if name != "GrbrayError"])
def test_each_public_call_has_an_example_that_runs(name, archive, tmp_path):
    names = {"archive": archive, "time": Instant(TIME).utc, "ra": RA, "dec": DEC, "folder": tmp_path / "out"}
    names |= {"grbray": grbray, "units": units, "np": np}
    example = doctest.DocTestParser().get_doctest(getattr(grbray, name).__doc__, names, name, None, 0)
    streams = sys.stdout, sys.stderr
    failed, attempted = doctest.DocTestRunner().run(example)
    assert (failed, attempted > 0) == (0, True)
    assert (sys.stdout, sys.stderr) == streams


def test_an_observation_gives_the_search_its_own_row(seen, archive):
    row, result = grbray.search(archive=archive, time=TIME, ra=RA, dec=DEC)[0], seen.search().result
    assert (result.p_value, result.flux_ul) == (row["p_value"], row["flux_ul"])
    photons = seen.photons()
    assert np.sum((photons["time"].value >= 0) & (photons["time"].value < 200)) == row["n_on"]


def test_an_added_burst_gives_the_photons_that_its_exposure_says(seen):
    added = seen.add_burst(200 / units.Unit("m2 s"), 1 * units.h)
    steps = seen.exposure()
    expected = (
        0.02 * steps["exposure"][(steps["start"].value >= 0) & (steps["stop"].value <= 3600)].sum().value
    )
    assert len(added.photons(30)) - len(seen.photons(30)) == pytest.approx(expected, rel=0.07)


def test_the_light_curve_follows_two_pulses_whatever_the_area(seen, peak):
    found = seen.add_burst(0.3, 4, delay=peak - 15).add_burst(0.02, 50, delay=peak, seed=1).search()
    result, blocks = found.result, found.details.light_curve
    for time, flux in ((peak - 13, 0.3), (peak - 5, 0), (peak + 25, 0.02), (3000, 0)):
        (block,) = (one for one in blocks if one.t_start <= time < one.t_stop)
        assert abs(block.flux - flux) < 3 * block.flux_err + 0.1 * flux
    assert result.first_photon == pytest.approx(peak - 15, abs=0.2)
    assert result.last_photon == pytest.approx(peak + 50, abs=2)
    assert result.duration == pytest.approx(65, abs=2)
    probable = [one for one in found.details.photons if one.burst_probability >= 0.9]
    assert (result.max_energy, result.max_energy_time) == max((one.energy, one.time) for one in probable)


@pytest.mark.parametrize("index", [1.6, 2.1, 2.8])
def test_the_fitted_index_and_its_flux_are_those_of_the_burst(seen, peak, index):
    result = seen.add_burst(10, 1, delay=peak, index=index).search().result
    assert result.fitted_index_err < 0.06
    assert abs(result.fitted_index - index) < 3 * result.fitted_index_err
    assert result.fitted_flux * (result.t_stop - result.t_start) == pytest.approx(10, rel=0.1)


def test_an_archive_without_the_time_is_refused(archive):
    with pytest.raises(grbray.GrbrayError, match="no data for the windows"):
        grbray.observe(archive, TIME + 1e6, RA, DEC)


def test_a_window_that_ends_as_a_pass_begins_is_not_the_one_quoted(seen, archive):
    entry = float(seen.search().result.times_in_view.split()[1].split(":")[0])
    result = grbray.observe(archive, TIME + entry - 192, RA, DEC).search().result
    assert (result.in_view_at_trigger, result.window) == (False, 1024)
    assert result.t_stop - result.t_start > 60


def test_grb_080916c_has_the_duration_and_spectrum_of_its_catalogue_row(reference):
    from astropy.io import fits

    catalogue = fits.getdata(next(reference.rglob("gll_2flgc*")))
    (known,) = catalogue[np.char.find(catalogue["GCNNAME"], "080916") >= 0]
    seen = grbray.observe(reference / "lat" / "grb080916c", "2008-09-16T00:12:45.62", 119.85, -56.64)
    result = seen.search().result
    assert (result.first_photon, result.last_photon) == pytest.approx((known["TL0"], known["TL1"]), abs=0.02)
    assert result.duration == pytest.approx(known["TL100"], abs=0.02)
    assert abs(result.fitted_index + known["LIKE_LAT_GRBindex"]) < 2 * result.fitted_index_err
    assert result.max_energy == pytest.approx(27.4e3, rel=0.01)


def test_only_a_lasting_source_is_taken_for_constant_over_a_long_window(archive):
    seen = grbray.observe(archive, TIME, RA, DEC, window="-64:7000")
    flash, lasting = (seen.add_burst(*burst).search().result for burst in [(0.01, 200), (1e-3, 7000)])
    assert flash.t_stop < 300 and flash.note is None
    assert lasting.t_stop - lasting.t_start > 4000 and "constant" in lasting.note
    assert lasting.flux == pytest.approx(1e-3, rel=0.15)


def test_a_scans_candidates_speak_of_no_trigger(archive):
    candidates = grbray.scan(archive, redraws=1)
    assert "ok" in candidates["status"]
    assert not any("trigger" in note for note in candidates["note"].filled(""))
