import numpy as np
import pytest
from astropy.io import fits
from astropy.table import Table

from grbray.archive import Archive
from grbray.errors import GrbrayError
from grbray.instruments.lat.built_in import built_in
from grbray.simulation.background import Background
from grbray.simulation.demo import DEMO_START as START
from grbray.simulation.demo import visible_position
from grbray.simulation.lat import BACKGROUND, lat_events, simulate_observation
from grbray.simulation.lat_files import write_archive
from grbray.simulation.sky import Sky
from grbray.simulation.sources import Burst
from grbray.sky.directions import angles_between, equatorial_to_galactic, unit_vectors
from grbray.sky.intervals import duration
from grbray.sky.time import Instant


def test_a_burst_in_the_files_has_the_photons_and_spread_of_the_response(tmp_path):
    burst = Burst(START + 900, *visible_position(START + 900, instrument="lat"), 0.1, duration=20, index=2.3)
    write_archive(tmp_path, START + 800, START + 1000, bursts=[burst], background=Background(0))
    observation = Archive(tmp_path).observe(burst.time, burst.time + 20)
    events, direction = observation.events, unit_vectors(burst.ra, burst.dec)
    cosine = observation.pointing.attitude(np.array([burst.time + 10]))[0] @ direction
    energies, irf = np.geomspace(1e3, 1e5, 200), built_in().irf("SOURCE", "FRONT")
    spectrum = 1.3 * energies**-2.3 * 100**1.3
    expected = 0.1 * 0.91 * 20 * np.trapezoid(irf.area(cosine, energies)[0] * spectrum, energies)
    hard = (events.energy > 1e3) & (events.event_type == 0)
    assert hard.sum() == pytest.approx(expected, abs=3 * np.sqrt(expected) + 0.05 * expected)
    offsets = angles_between(events.directions, direction)
    assert np.quantile(offsets[hard], 0.68) < 0.45 < 2 < np.quantile(offsets[events.energy < 200], 0.68)


def test_the_files_hold_a_limb_that_the_reader_cuts(tmp_path):
    photons, _ = write_archive(tmp_path, START, START + 12000)
    rows, observation = fits.getdata(photons), Archive(tmp_path).observe(START, START + 12000)
    assert np.mean(abs(rows["ZENITH_ANGLE"] - 113) < 8) > 0.2
    assert len(observation.events) == ((rows["ZENITH_ANGLE"] < 90) & (rows["THETA"] < 75)).sum()
    in_memory = simulate_observation(START, START + 12000)
    assert len(observation.events) == pytest.approx(len(in_memory.events), rel=0.06)
    assert observation.pointing.livetime.sum() == pytest.approx(in_memory.pointing.livetime.sum())


def test_files_of_neighbouring_weeks_join_across_a_leap_second(tmp_path):
    midnight = Instant.parse("2017-01-01T00:00:00").agile
    for start, stop in ((midnight - 3000, midnight + 100), (midnight + 100, midnight + 3000)):
        write_archive(tmp_path, start, stop)
    pointing = Archive(tmp_path).observe(midnight - 3000, midnight + 3000).pointing
    expected = simulate_observation(midnight - 3000, midnight + 3000).pointing
    np.testing.assert_allclose(pointing.good_times, expected.good_times, rtol=0, atol=1e-6)
    assert pointing.livetime.sum() == pytest.approx(0.91 * duration(expected.good_times), abs=1)


def test_the_simulated_sky_is_about_as_bright_as_the_flight_one(reference):
    archive = Archive(reference / "lat" / "nova")
    flight = archive.observe(archive.extent()[0], archive.extent()[0] + 86400)
    simulated = lat_events(flight, Sky(BACKGROUND), np.random.default_rng(0))
    heights = (abs(one.directions @ equatorial_to_galactic()[2]) for one in (simulated, flight.events))
    np.testing.assert_allclose(*(np.histogram(one, [0, 0.1, 0.5])[0] for one in heights), rtol=0.3)


def test_simulate_archive_is_repeatable_and_spares_other_archives(cli, tmp_path):
    arguments = "simulate-archive", "--hours", 7, "--triggers", 2, "--out"
    contents = []
    for _ in range(2):
        assert cli(*arguments, tmp_path, "--instrument", "lat")[0] == 0
        contents.append({path: path.read_bytes() for path in tmp_path.rglob("*.*")})
    assert Archive(tmp_path).is_simulated
    assert Table.read(tmp_path / "triggers.ecsv")["true_flux"].tolist() == [2e-4, 0]
    next(tmp_path.glob("photon/*")).rename(tmp_path / "mine")
    for instrument in ("lat", "agile"):
        status, printed = cli(*arguments, tmp_path, "--instrument", instrument)
        assert (status, "already holds another archive" in printed) == (2, True)
    assert len(contents[0]) == 3
    assert contents[0] == contents[1]


def test_the_papers_maps_are_refused_for_lat(cli, tmp_path):
    write_archive(tmp_path, START, START + 1000)
    times = "--tmin", START, "--tmax", START + 200
    status, printed = cli(
        "maps", "--archive", tmp_path, "--l", 0, "--b", 0, *times, "--out", tmp_path / "map"
    )
    assert (status, "holds Fermi-LAT data" in printed) == (2, True)


@pytest.mark.parametrize(
    ("stop", "options", "cause"),
    [
        (START, {}, "from 1 s to 400 days"),
        (START + 1000, {"seed": -1}, "seed"),
        (START + 5e4, {"bursts": [Burst(START + 4.9e4, 0, 0, 1e4)]}, "photons"),
    ],
)
def test_an_impossible_archive_is_refused_before_anything_is_written(tmp_path, stop, options, cause):
    with pytest.raises(GrbrayError, match=cause):
        write_archive(tmp_path, START, stop, **options)
    assert not list(tmp_path.iterdir())
