"""Synthetic archives hold what the exposure predicts, in the flight formats."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from astropy.io import fits
from scipy import stats

from grbray.archive import Archive
from grbray.errors import GrbrayError
from grbray.instruments.agile.response import load_response
from grbray.maps.exposure import exposure_map
from grbray.maps.grid import GRID
from grbray.simulation.agile import simulate_observation
from grbray.simulation.archive import Burst, SteadySource, write_archive
from grbray.simulation.demo import visible_position, write_demo
from grbray.sky.directions import Field, longitude_latitude, unit_vectors
from grbray.sky.time import Instant
from grbray.tables import read_table

START = 446466000.0
RESPONSE = load_response()


class Window(NamedTuple):
    pixels: np.ndarray
    exposure: np.ndarray


def observe(folder, field, start, stop, dispersion=True):
    observation = Archive(folder).observe(start, stop)
    seconds = np.arange(start, stop)
    exposure = exposure_map(field, observation.pointing.sampled(seconds, seconds + 1), RESPONSE, dispersion)
    pixels = GRID.pixel_of(observation.events.directions @ field.equatorial_axes.T)
    return Window(pixels[pixels >= 0], exposure)


def assert_poisson(window, expected):
    """In total, in rings about the centre, and in blocks of 5°."""
    number = np.arange(GRID.size**2)
    counts = np.bincount(window.pixels, minlength=len(number))
    for region in (0 * number, (GRID.offsets // 2).astype(int), number // 1000 * 10 + number % 100 // 10):
        seen, due = np.bincount(region, counts), np.bincount(region, expected)
        chi_square = ((seen - due)[due > 10] ** 2 / due[due > 10]).sum()
        assert stats.chi2.sf(chi_square, (due > 10).sum()) > 1e-4


def source_counts(window, flux):
    return flux * RESPONSE.psf(GRID.offsets) * window.exposure.ravel()


@pytest.mark.parametrize("dispersion", [True, False])
def test_a_flat_background_follows_the_exposure_through_the_saa(tmp_path, dispersion):
    write_archive(tmp_path, START, START + 6200, g_iso=1500, realistic=False, dispersion=dispersion)
    window = observe(tmp_path, Field(45, 30), START, START + 6200, dispersion)
    assert len(window.pixels) > 3000
    assert_poisson(window, 1500e-5 * window.exposure.ravel())


@pytest.mark.parametrize(
    "field",
    [
        Field(0, 58),
        Field(180, -58),
        Field(0, 90),
        Field.towards(unit_vectors(0, 75)),
        Field.towards(unit_vectors(0, -90)),
    ],
)
def test_a_source_anywhere_on_the_sky_follows_the_psf(tmp_path, field):
    position = (float(angle) for angle in longitude_latitude(field.equatorial_axes[2]))
    write_archive(tmp_path, START, START + 3000, steady_sources=[SteadySource(*position, 0.02)], g_iso=0)
    window = observe(tmp_path, field, START, START + 3000)
    assert len(window.pixels) > 500
    assert_poisson(window, source_counts(window, 0.02))


def test_a_burst_shines_only_for_its_duration(tmp_path):
    position = visible_position(START)
    write_archive(
        tmp_path, START, START + 900, bursts=[Burst(START + 90, *position, 0.1, 20)], g_iso=0, evt_seconds=100
    )
    whole, during = (
        observe(tmp_path, Field.towards(unit_vectors(*position)), *span)
        for span in ((START, START + 900), (START + 90, START + 110))
    )
    assert len(whole.pixels) == len(during.pixels) > 100
    assert_poisson(during, source_counts(during, 0.1))


def test_an_observation_in_memory_is_what_the_files_would_give(tmp_path):
    span, sky = (START, START + 7000), {"g_iso": 500, "bursts": [Burst(START, *visible_position(START), 0.1)]}
    write_archive(tmp_path, *span, **sky)
    read, direct = Archive(tmp_path).observe(*span), simulate_observation(*span, **sky)
    times = np.linspace(*span, 50)
    assert read.pointing.live_until(times) == pytest.approx(direct.pointing.live_until(times), rel=2e-3)
    for ours, theirs in zip(
        *(one.pointing.attitude(direct.events.time) for one in (read, direct)), strict=True
    ):
        assert np.abs(ours - theirs).max() < 1e-3
    assert stats.binomtest(len(read.events), len(read.events) + len(direct.events)).pvalue > 1e-3
    columns = [
        np.column_stack([one.time, one.energy, one.directions]).T for one in (read.events, direct.events)
    ]
    assert stats.ks_2samp(*columns, axis=1).pvalue.min() > 1e-3


def test_files_are_labelled_and_repeatable(tmp_path):
    contents = [
        [Path(path).read_bytes() for path in write_archive(tmp_path / name, START, START + 100, seed=seed)]
        for name, seed in (("a", 1), ("b", 1), ("c", 2))
    ]
    assert contents[0] == contents[1] != contents[2]
    assert {fits.getval(path, "DATAMODE") for path in tmp_path.glob("a/*/*")} == {"SIMULATED"}


def test_events_have_the_flight_layout(tmp_path, reference):
    (simulated,) = write_archive(tmp_path, START, START + 100, kinds=["EVT"])
    flight = next((reference / "flight").glob("*.EVT.gz"))
    assert fits.getdata(simulated, 1).dtype == fits.getdata(flight, 1).dtype


def test_the_demonstration_has_exposed_triggers_with_and_without_bursts(cli, tmp_path):
    assert cli("simulate-archive", "--out", tmp_path, "--hours", 7, "--triggers", 4)[0] == 0
    triggers = read_table(tmp_path / "triggers.ecsv")
    assert list(triggers["true_flux"] > 0) == [True, False] * 2
    for row in triggers:
        field, time = (
            Field.towards(unit_vectors(row["ra"], row["dec"])),
            Instant.parse(row["trigger_time"]).agile,
        )
        window = observe(tmp_path, field, time, time + 200)
        assert abs(field.b) > 20 and GRID.central_exposure(window.exposure) > 20e3
        expected = (source_counts(window, row["true_flux"]) + 10.4e-5 * window.exposure.ravel())[
            GRID.offsets < 10
        ]
        low, high = stats.poisson.interval(0.9999, expected.sum())
        assert low <= (GRID.offsets[window.pixels] < 10).sum() <= high
    with pytest.raises(GrbrayError, match="another archive"):
        write_demo(tmp_path, hours=8)


def test_a_demonstration_replaces_its_own_triggers_and_no_others(tmp_path):
    mine = tmp_path / "triggers.ecsv"
    mine.write_text("name time ra dec")
    with pytest.raises(GrbrayError, match="would be overwritten"):
        write_demo(tmp_path, hours=7, n_triggers=1)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["name time ra dec"]
    mine.unlink()
    assert write_demo(tmp_path, hours=7, n_triggers=1) == write_demo(tmp_path, hours=7, n_triggers=2)


@pytest.mark.parametrize(
    ("write", "cause"),
    [
        (lambda folder: write_archive(folder, START, START), "lasts from 1 s"),
        (lambda folder: write_archive(folder, START, START + 100, evt_seconds=0), "EVT file lasts"),
        (lambda folder: write_archive(folder, START, START + 100, g_iso=-1), "g_iso"),
        (
            lambda folder: write_archive(folder, START, START + 100, bursts=[Burst(START, 0, 0, 1e9)]),
            "photons",
        ),
        (
            lambda folder: write_archive(folder, START, START + 100, bursts=[Burst(START, 0, 99, 1)]),
            "position",
        ),
        (lambda folder: write_demo(folder, hours=2), "at least 7 hours"),
        (lambda folder: write_demo(folder, hours=np.inf), "400 days"),
        (lambda folder: write_demo(folder, hours=7, n_triggers=100), "do not fit"),
    ],
)
def test_bad_requests_write_nothing(tmp_path, write, cause):
    with pytest.raises(GrbrayError, match=cause):
        write(tmp_path)
    assert not list(tmp_path.iterdir())
