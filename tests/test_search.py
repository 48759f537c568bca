import shutil

import numpy as np
import pytest
from astropy import units
from astropy.coordinates import SkyCoord
from astropy.table import Table
from astropy.time import Time

import grbray
from grbray.archive import Archive
from grbray.simulation.archive import Burst, SteadySource, write_archive
from grbray.simulation.demo import DEMO_START, live_times, visible_position
from grbray.sky.directions import Field, deproject, longitude_latitude, unit_vectors
from grbray.sky.time import Instant
from grbray.sky.windows import DEFAULT_WINDOWS
from grbray.stages.calibrate import calibrate

HOUR = 3600
TIMES = live_times(DEMO_START + 6.5 * HOUR, DEMO_START + 10 * HOUR, 5)


def beside(ra, dec, degrees):
    return tuple(
        map(
            float,
            longitude_latitude(
                deproject(degrees, 0.0) @ Field.towards(unit_vectors(ra, dec)).equatorial_axes
            ),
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


def at(archive, places, number, **options):
    ra, dec = places[number]
    return grbray.search(archive=archive, time=TIMES[number], ra=ra, dec=dec, **options)[0]


def test_one_trigger_gives_a_burst_with_its_flux_photons_and_report(archive, places, cli, tmp_path):
    ra, dec = places[0]
    where = ("--time", Instant(TIMES[0]).utc, "--ra", ra, "--dec", dec)
    status, _ = cli("search", "--archive", archive, *where, "--out", tmp_path)
    results = Table.read(tmp_path / "results.ecsv")
    row, photons = results[0], Table.read(tmp_path / "photons.ecsv")
    assert (status, row["status"], row["background"], row["instrument"]) == (
        0,
        "ok",
        "measured",
        "AGILE-GRID",
    )
    assert min(row["sigma"], row["sigma_lima"]) > 5
    assert 0 <= row["t_start"] < row["t_stop"] <= 200
    assert abs(row["flux"] - 6e-4) < 3 * row["flux_err"]
    assert row["background_window"] >= 6 * HOUR
    assert photons["burst_probability"].sum() == pytest.approx(6e-4 * row["exposure"], rel=0.4)
    assert photons["burst_probability"].sum() == pytest.approx(row["n_burst"], abs=0.5)
    assert "_SIMULATED.LOG.gz" in row["archive_files"]
    assert results.meta["simulated"]
    assert row["name"] in (tmp_path / "report.html").read_text()
    windows = Table.read(tmp_path / "windows.ecsv")
    assert list(zip(windows["window_start"], windows["window_stop"], strict=True)) == list(DEFAULT_WINDOWS)
    assert windows[windows["score"].argmax()]["window_stop"] == 200


def test_an_empty_field_gives_a_limit_and_the_paper_preset_its_one_window(archive, places, tmp_path):
    row, paper = at(archive, places, 1), at(archive, places, 1, preset="paper", out=tmp_path)
    assert (row["status"], row["detector"], paper["detector"]) == ("ok", "cnn", "cnn")
    assert row["sigma"] < 3
    assert row["exposure"] / paper["exposure"] == pytest.approx(1.23, abs=0.03)
    assert paper["flux_ul"] == pytest.approx(row["flux_ul"], rel=0.05)
    (window,) = Table.read(tmp_path / "windows.ecsv")
    assert (window["window_start"], window["window_stop"]) == (0, 200)
    assert window["p_value"] == pytest.approx(paper["p_value"])


def test_a_harder_spectrum_gives_a_lower_flux_limit_and_a_higher_fluence_limit(archive, places):
    usual, same, hard = (at(archive, places, 1, index=index) for index in (None, 2.1, 1.5))
    assert same["flux_ul"] == pytest.approx(usual["flux_ul"], rel=0.1)
    assert hard["photon_index"] == 1.5
    assert hard["flux_ul"] < 1.1 * usual["flux_ul"]
    assert hard["fluence_ul"] > 2 * usual["fluence_ul"]


@pytest.mark.parametrize(("index", "error"), [(2, 0), (3, 10)])
def test_a_blazar_does_not_become_a_burst_and_has_a_limit(archive, places, index, error):
    row = at(archive, places, index, error_radius=error)
    assert (row["status"], row["detector"]) == ("ok", "likelihood")
    assert row["sigma"] < 3
    assert 0 < row["flux_ul"] < 1e-3


def test_a_bright_burst_still_shows_beside_a_blazar_which_is_named(places, tmp_path):
    sources = {
        "bursts": [Burst(TIMES[2], *places[2], 1e-3)],
        "steady_sources": [SteadySource(*places[2], 2e-5)],
    }
    write_archive(tmp_path / "archive", TIMES[2] - 6 * HOUR, TIMES[2] + 300, **sources)
    Table(rows=[("blazar", *places[2]), ("far", *places[0])], names=["name", "ra", "dec"]).write(
        tmp_path / "s.csv"
    )
    row = at(tmp_path / "archive", places, 2, sources=tmp_path / "s.csv")
    assert (row["status"], row["nearby_sources"]) == ("ok", "blazar")
    assert row["sigma"] > 5
    assert abs(row["flux"] - 1e-3) < 3 * row["flux_err"]


def test_a_wide_error_finds_a_burst_off_centre_and_a_narrow_one_disowns_it(archive, places):
    row = at(archive, places, 4, error_radius=8)
    assert (row["status"], row["detector"]) == ("ok", "likelihood")
    assert row["sigma"] > 5
    assert np.hypot(row["best_x"] - 8, row["best_y"]) < 1.5
    assert at(archive, places, 4, error_radius=8, preset="paper")["status"] == "cut_error"
    ra, dec = beside(*places[4], 4)
    (narrow,) = grbray.search(archive=archive, time=TIMES[4], ra=ra, dec=dec, error_radius=0.1)
    assert narrow["status"] == "position_excluded"
    assert narrow["best_ra"] == pytest.approx(row["best_ra"], abs=0.5)


def test_a_burst_at_the_start_of_the_archive_is_found_and_flagged(places, tmp_path):
    write_archive(tmp_path, TIMES[0], TIMES[0] + 300, bursts=[Burst(TIMES[0], *places[0], 6e-4)])
    row = at(tmp_path, places, 0)
    assert (row["status"], row["background"]) == ("no_background", "conditioned")
    assert row["sigma"] > 5
    assert abs(row["flux"] - 6e-4) < 3 * row["flux_err"]


def test_an_earlier_burst_at_the_same_place_is_left_out_of_the_background(archive, places):
    later = grbray.search(archive=archive, time=TIMES[0] + 5700, ra=places[0][0], dec=places[0][1])[0]
    assert "left out of the background" in later["note"]
    assert later["g_iso"] < 20


def test_a_gap_over_the_burst_gives_no_limit_for_that_time(places, tmp_path):
    write_archive(tmp_path, TIMES[0] - 6 * HOUR, TIMES[0] - 40)
    write_archive(tmp_path, TIMES[0] + 240, TIMES[0] + 2 * HOUR)
    row = at(tmp_path, places, 0)
    assert (row["status"], row["in_view_at_trigger"]) == ("ok", False)
    assert row["t_start"] >= 240
    assert "no live data at the time of the trigger" in row["note"]
    assert at(tmp_path, places, 0, window="0:200")["status"] == "no_data"


def test_quantities_and_an_open_archive_give_the_same_row(archive, places):
    plain = at(archive, places, 1, window="0:100", error_radius=0.5)
    (typed,) = grbray.search(
        archive=Archive(archive),
        time=Time(Instant(TIMES[1]).utc),
        ra=SkyCoord(*places[1], unit="deg", frame="fk5"),
        error_radius=30 * units.arcmin,
        window=[[0, 100 / 60] * units.min],
        max_background_hours=32 * 60 * units.min,
    )
    assert typed["flux_ul"] == pytest.approx(plain["flux_ul"], rel=1e-3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"window": "200"}, "START:STOP"),
        ({"window": "5:5"}, "lasts from"),
        ({"window": "0:1e6"}, "2 days"),
        ({"window": "0:nan"}, "lasts from"),
        ({"index": -2}, "index"),
        ({"min_exposure": 3 * units.deg}, "wrong unit"),
        ({"max_background_hours": 1e300}, "max_background_hours"),
        ({"shifts": 0.5}, "shifts"),
    ],
)
def test_absurd_options_are_refused_by_name(archive, places, options, message):
    with pytest.raises(grbray.GrbrayError, match=message):
        at(archive, places, 1, **options)


def test_escape_codes_in_a_name_do_not_reach_the_terminal(archive, places, cli, tmp_path):
    row = ("a\x1b[2Jb\n#c", Instant(TIMES[1]).utc, *places[1])
    Table(rows=[row], names=["name", "time", "ra", "dec"]).write(tmp_path / "one.parquet")
    status, printed = cli("search", tmp_path / "one.parquet", "--archive", archive, "--out", tmp_path / "out")
    assert status == 0
    assert "\x1b" not in printed
    assert len(Table.read(tmp_path / "out" / "results.ecsv")) == 1


def test_every_trigger_gets_a_row_and_a_rerun_redoes_only_what_changed(archive, places, tmp_path):
    copy = shutil.copytree(archive, tmp_path / "archive")
    last = next(
        path for path in sorted(copy.rglob("*.LOG.gz"), reverse=True) if int(path.name[3:12]) <= TIMES[4]
    )
    whole = last.read_bytes()
    last.write_bytes(whole[: len(whole) // 2])
    ra, dec = places[1]
    rows = [
        ("burst", TIMES[0], *places[0], 0.1, 0, "ok"),
        ("empty", TIMES[1], ra, dec, 0.1, 0, "ok"),
        ("on the spin axis", TIMES[1] + 1, 335.5, -10.2, 0.1, 0, "no_exposure"),
        ("damaged", TIMES[4], *places[4], 0.1, 0, "damaged_file"),
        ("later", TIMES[4] + 1e7, ra, dec, 0.1, 0, "no_data"),
        ("vague", TIMES[4] + 2e7, ra, dec, 30, 0, "cut_error"),
        ("plane", TIMES[4] + 3e7, 266.4, -29.0, 0.1, 0, "cut_latitude"),
        ("some day", TIMES[4] + 4e7, ra, dec, 0.1, 86400, "invalid"),
    ]
    triggers = Table(
        rows=[(name, Instant(time).utc, *rest[:4]) for name, time, *rest in rows],
        names=["name", "time", "ra", "dec", "error", "time_uncertainty"],
    )
    out, options = tmp_path / "out", {"max_error": 10, "min_latitude": 10, "window": ["0:200", "-1e5:0"]}
    results = grbray.search(triggers, copy, out, shifts=2, **options | {"window": "0:200"})
    assert list(results["status"])[:-1] == [row[-1] for row in rows][:-1]
    assert grbray.search(triggers[-1:], copy, **options)["status"][0] == "invalid"
    assert last.name in results["note"][3]
    assert f"{last.name} is damaged, and is left out" in results["note"][0]
    assert "LOG or EVT" in results["note"][4]
    assert list(results["sigma"].mask) == [False] * 2 + [True] * 6
    assert results["q_value"][0] == pytest.approx(2 * results["p_value"][0])
    assert results.meta["summary"]["expected_by_chance"] == pytest.approx(2 * 1.35e-3, rel=1e-3)
    controls = Table.read(out / "control.ecsv")
    assert len(controls) == 12
    assert controls["sigma"].max() < 3

    options["window"] = "0:200"
    last.write_bytes(whole)
    assert grbray.search(triggers, copy, out, shifts=2, **options)["sigma"][3] > 3
    kept = (out / "records" / "000000+0.json").stat().st_mtime_ns
    grbray.search(triggers, copy, out, **options)
    assert (out / "records" / "000000+0.json").stat().st_mtime_ns == kept
    assert not (out / "control.ecsv").exists()
    with pytest.raises(grbray.GrbrayError, match="min_exposure was"):
        grbray.search(triggers, copy, out, min_exposure=1e6, **options)
    assert at(archive, places, 1, min_exposure=1e6)["status"] == "low_exposure"


def test_a_search_into_its_folder_of_triggers_does_not_read_its_own_results(archive, places, tmp_path):
    (tmp_path / "mine.csv").write_text(
        f"time,ra,dec\n{Instant(TIMES[1]).utc},{places[1][0]},{places[1][1]}\n"
    )
    first, again = (grbray.search(tmp_path, archive, tmp_path, window="0:200") for _ in range(2))
    assert list(again["sources"]) == list(first["sources"])


def test_a_control_never_holds_its_triggers_burst(archive, places, tmp_path):
    assert at(archive, places, 0, shifts=3, out=tmp_path)["sigma"] > 5
    controls = Table.read(tmp_path / "control.ecsv")
    assert list(controls["shift"]) == [-5400, -10800, -16200]
    assert controls["sigma"].max() < 3


@pytest.mark.ray
def test_workers_give_the_same_rows(archive, places):
    rows = [(Instant(time).utc, *place) for time, place in zip(TIMES, places, strict=True)]
    triggers = Table(rows=rows, names=["time", "ra", "dec"])
    alone = [grbray.search(triggers[number : number + 1], archive)[0] for number in range(len(rows))]
    shared = grbray.search(triggers, archive, workers=2)
    for name in ("p_value", "flux_ul"):
        assert list(shared[name]) == pytest.approx([row[name] for row in alone], rel=1e-4)


def test_table_1_is_read_for_bursts_of_any_brightness_but_not_beside_a_blazar(archive, places, tmp_path):
    table = calibrate(tmp_path / "table", 1_000_000)
    highest = max(table["sigma"][~table["threshold"].mask])
    bursts = [
        Burst(time, *place, flux)
        for time, place, flux in zip(TIMES, places, (6e-4, 1e-3, 2e-2), strict=False)
    ]
    write_archive(tmp_path / "bright", DEMO_START + 4 * HOUR, DEMO_START + 10.5 * HOUR, bursts=bursts)
    options = {"calibration": tmp_path / "table", "window": "0:200"}
    bright = [at(tmp_path / "bright", places, number, **options) for number in range(3)]
    assert [row["sigma_paper_table"] for row in bright] == [highest] * 3
    assert bright[1]["detector"] == "likelihood" and bright[1]["score"] < 200 < bright[2]["score"]
    assert at(archive, places, 1, **options)["sigma_paper_table"] == 0
    assert at(archive, places, 2, **options)["sigma_paper_table"] is np.ma.masked
