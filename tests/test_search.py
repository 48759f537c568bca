import shutil

import numpy as np
import pytest
from astropy.table import Table

import grbray
from grbray.simulation.archive import Burst, SteadySource, write_archive
from grbray.simulation.demo import DEMO_START, live_times, visible_position
from grbray.sky.directions import Field, deproject, longitude_latitude
from grbray.sky.time import Instant

HOUR = 3600
TIMES = live_times(DEMO_START + 6.5 * HOUR, DEMO_START + 10 * HOUR, 5)


def beside(ra, dec, degrees):
    return tuple(
        map(
            float,
            longitude_latitude(deproject(degrees, 0.0) @ Field.from_equatorial(ra, dec).equatorial_axes),
        )
    )


@pytest.fixture(scope="module")
def places():
    found = []
    for time in TIMES:
        found.append(visible_position(time, avoid=found))
    return found


@pytest.fixture(scope="module")
def archive(tmp_path_factory, places):
    """A burst at the first and last times, nothing at the second, and blazars beside the other two."""
    folder = tmp_path_factory.mktemp("archive")
    bursts = [Burst(TIMES[0], *places[0], 6e-4), Burst(TIMES[4], *beside(*places[4], 8), 6e-4)]
    blazars = [SteadySource(*beside(*places[2], 3), 2e-5), SteadySource(*beside(*places[3], 12), 2e-5)]
    write_archive(
        folder, DEMO_START, DEMO_START + 10.5 * HOUR, bursts=bursts, steady_sources=blazars, log_seconds=HOUR
    )
    return folder


def at(archive, places, index, **options):
    ra, dec = places[index]
    return grbray.search(archive=archive, time=TIMES[index], ra=ra, dec=dec, **options)[0]


def test_one_trigger_gives_a_burst_with_its_flux_photons_and_report(archive, places, cli, tmp_path):
    ra, dec = places[0]
    status, _ = cli(
        "search",
        "--archive",
        archive,
        "--time",
        Instant(TIMES[0]).utc,
        "--ra",
        ra,
        "--dec",
        dec,
        "--out",
        tmp_path,
    )
    results = Table.read(tmp_path / "results.ecsv")
    row, photons = results[0], Table.read(tmp_path / "photons.ecsv")
    assert (status, row["status"], row["background"]) == (0, "ok", "measured")
    assert min(row["sigma"], row["sigma_lima"]) > 5
    assert abs(row["flux"] - 6e-4) < 3 * row["flux_err"]
    assert row["n_off"] >= 10
    assert row["background_window"] >= 6 * HOUR
    assert photons["burst_probability"].sum() == pytest.approx(row["flux"] * row["exposure"], rel=0.2)
    assert results.meta["simulated"]
    assert row["name"] in (tmp_path / "report.html").read_text()


def test_an_empty_field_gives_a_limit_and_the_paper_preset_drops_dispersion(archive, places):
    row, paper = at(archive, places, 1), at(archive, places, 1, preset="paper")
    assert (row["status"], row["detector"]) == ("ok", "cnn")
    assert row["sigma"] < 3
    assert row["exposure"] / paper["exposure"] == pytest.approx(1.23, abs=0.03)
    assert paper["flux_ul"] == pytest.approx(row["flux_ul"], rel=0.03)


@pytest.mark.parametrize(("index", "error"), [(2, 0), (3, 10)])
def test_a_blazar_does_not_become_a_burst(archive, places, index, error):
    row = at(archive, places, index, error_radius=error)
    assert (row["status"], row["detector"]) == ("confused", "on_off")
    assert row["sigma"] < 3
    assert row["flux"] is np.ma.masked


def test_a_bright_burst_still_shows_beside_a_blazar(places, tmp_path):
    sources = {
        "bursts": [Burst(TIMES[2], *places[2], 1e-3)],
        "steady_sources": [SteadySource(*places[2], 2e-5)],
    }
    write_archive(tmp_path, TIMES[2] - 6 * HOUR, TIMES[2] + 300, **sources)
    row = at(tmp_path, places, 2)
    assert row["status"] == "confused"
    assert row["sigma"] > 5


def test_a_wide_error_finds_a_burst_off_centre(archive, places):
    row = at(archive, places, 4, error_radius=8)
    assert (row["status"], row["detector"]) == ("ok", "likelihood")
    assert row["sigma"] > 5
    assert np.hypot(row["best_x"] - 8, row["best_y"]) < 1.5
    assert at(archive, places, 4, error_radius=8, preset="paper")["status"] == "cut_error"


def test_a_wide_error_at_latitude_12_reaches_the_plane(archive):
    rows = []
    for l in range(0, 360, 45):
        ra, dec = longitude_latitude(Field(l, 12).equatorial_axes[2])
        rows.append(
            grbray.search(archive=archive, time=TIMES[1], ra=float(ra), dec=float(dec), error_radius=10)[0]
        )
    exposed = [row for row in rows if "exposure" not in row["status"]]
    assert exposed
    assert all(row["status"] == "confused" and "Galactic plane" in row["note"] for row in exposed)


def test_a_burst_at_the_start_of_the_archive_is_found_and_flagged(places, tmp_path):
    write_archive(tmp_path, TIMES[0], TIMES[0] + 300, bursts=[Burst(TIMES[0], *places[0], 6e-4)])
    row = at(tmp_path, places, 0)
    assert (row["status"], row["background"]) == ("no_background", "conditioned")
    assert row["sigma"] > 5


@pytest.mark.ray
def test_every_trigger_gets_a_row_and_a_rerun_redoes_only_what_changed(archive, places, tmp_path):
    copy = shutil.copytree(archive, tmp_path / "archive")
    last = next(
        path for path in sorted(copy.rglob("*.LOG.gz"), reverse=True) if int(path.name[3:12]) <= TIMES[4]
    )
    whole = last.read_bytes()
    last.write_bytes(whole[: len(whole) // 2])
    ra, dec = places[1]
    rows = [
        ("burst", TIMES[0], *places[0], 0.1, "ok"),
        ("empty", TIMES[1], ra, dec, 0.1, "ok"),
        ("on the spin axis", TIMES[1] + 1, 335.5, -10.2, 0.1, "no_exposure"),
        ("damaged", TIMES[4], *places[4], 0.1, "damaged_file"),
        ("later", TIMES[4] + 1e7, ra, dec, 0.1, "no_data"),
        ("vague", TIMES[4] + 2e7, ra, dec, 30, "cut_error"),
        ("plane", TIMES[4] + 3e7, 266.4, -29.0, 0.1, "cut_latitude"),
    ]
    triggers = Table(
        rows=[(name, Instant(time).utc, *rest[:3]) for name, time, *rest in rows],
        names=["name", "time", "ra", "dec", "error"],
    )
    out = tmp_path / "out"
    results = grbray.search(triggers, copy, out, shifts=2)
    assert list(results["status"]) == [row[-1] for row in rows]
    assert last.name in results["note"][3]
    assert list(results["sigma"].mask) == [False] * 2 + [True] * 5
    assert results["q_value"][0] == pytest.approx(2 * results["p_value"][0])
    assert results.meta["summary"]["expected_by_chance"] == pytest.approx(2 * 1.35e-3, rel=1e-3)
    controls = Table.read(out / "control.ecsv")
    assert len(controls) == 10
    assert controls["sigma"].max() < 3

    kept = (out / "records" / "000000+0.json").stat().st_mtime_ns
    last.write_bytes(whole)
    again = grbray.search(triggers, copy, out, shifts=2)
    assert again["status"][3] == "ok"
    assert (out / "records" / "000000+0.json").stat().st_mtime_ns == kept
    with pytest.raises(grbray.GrbrayError, match="min_exposure was"):
        grbray.search(triggers, copy, out, min_exposure=1e6)
    assert at(archive, places, 1, min_exposure=1e6)["status"] == "low_exposure"
