"""`grbray scan` on files: LAT's flight data, and a simulated archive that spans two chunks."""

import shutil

import numpy as np
import pytest
from astropy.table import Table

import grbray
from grbray.simulation.archive import write_archive
from grbray.simulation.demo import DEMO_START, visible_position
from grbray.simulation.sources import Burst
from grbray.sky.directions import separations, unit_vectors
from grbray.sky.time import DAY, Instant, utc_to_agile
from grbray.stages import scan_chunk
from grbray.tables import read_table

EDGE = np.ceil(DEMO_START / scan_chunk.CORE) * scan_chunk.CORE
HOURS = 2  # on each side of it


def offset(row, ra, dec):
    return separations(unit_vectors(row["ra"], row["dec"]), unit_vectors(ra, dec))


def rows(table):
    return table.as_array().tolist()


@pytest.fixture(scope="module")
def burst():
    return Burst(EDGE - 1500, *visible_position(EDGE - 100), 4e-4, 3000)


@pytest.fixture(scope="module")
def archive(tmp_path_factory, burst):
    folder = tmp_path_factory.mktemp("archive")
    write_archive(folder, EDGE - 3600 * HOURS, EDGE + 3600 * HOURS, bursts=[burst], log_seconds=3600)
    return folder


@pytest.fixture(scope="module")
def finished(tmp_path_factory, archive, burst):
    out = tmp_path_factory.mktemp("scan")
    time = Instant(burst.time).utc
    listed = [
        ("<b>its own</b>", time, burst.ra, burst.dec),
        ("elsewhere", time, burst.ra, -burst.dec),
        ("a day before", Instant(burst.time - DAY).utc, burst.ra, burst.dec),
    ]
    triggers = Table(
        rows=[(*one, 0.1) for one in listed], names=["name", "time", "ra", "dec", "error_radius"]
    )
    return out, grbray.scan(archive, out, files=triggers, redraws=2)


@pytest.fixture
def scans(monkeypatch):
    """The tasks that were worked on. No report is drawn."""
    done, original = [], scan_chunk.ChunkScan.__call__
    monkeypatch.setattr(
        scan_chunk.ChunkScan, "__call__", lambda self, task: done.append(task) or original(self, task)
    )
    monkeypatch.setattr("grbray.report.scan_report.write_scan_report", lambda *_: None)
    return done


def test_a_transient_across_two_chunks_is_found_once(finished, burst):
    out, table = finished
    assert len(list((out / "chunks").iterdir())) == 2
    best, start = table[0], utc_to_agile(table["time"])[0]
    assert (
        start < EDGE < start + best["duration"] and offset(best, burst.ra, burst.dec) < best["radius"] + 0.5
    )
    assert best["flux"] == pytest.approx(burst.flux, abs=3 * best["flux_err"])
    assert table["score"][0] > 20 and table["score"][1] < -6


def test_rates_stop_at_what_the_redraws_resolve(finished):
    out, table = finished
    assert table["rate_is_upper_bound"][0] and not table["rate_is_upper_bound"][-1]
    assert table["false_alarm_rate"][0] == pytest.approx(365.25 * 24 / (2 * HOURS) / 2, rel=1e-3)
    assert (np.diff(table["false_alarm_rate"]) >= 0).all()
    assert rows(read_table(out / "candidates.ecsv")) == rows(table)
    assert read_table(out / "rates.ecsv")["n_candidates"][0] >= 1


def test_the_report_names_the_matching_trigger_as_text(finished):
    out, table = finished
    page = (out / "report.html").read_text()
    assert table["triggers"][0] == "<b>its own</b>" and table.meta["simulated"]
    assert "&lt;b&gt;its own" in page and 'id="candidate1"' in page and "Simulated data" in page
    drawn = {path.stem for path in (out / "figures").glob("*.pdf")}
    assert drawn >= {"sky", "rates", "candidate1-sky", "candidate1-arrivals"}


def test_a_rerun_does_only_what_is_missing(finished, archive, tmp_path, scans):
    out, table = shutil.copytree(finished[0], tmp_path / "out"), finished[1].copy()
    table.remove_column("triggers")
    assert rows(grbray.scan(archive, out, redraws=2)[table.colnames]) == rows(table) and not scans
    max((out / "chunks").iterdir()).write_text("{")
    assert rows(grbray.scan(archive, out, redraws=2)[table.colnames]) == rows(table) and len(scans) == 1
    with pytest.raises(grbray.GrbrayError, match="another configuration"):
        grbray.scan(archive, out, redraws=2, seed=1)


def test_a_grown_archive_keeps_the_chunks_that_it_leaves_alone(archive, tmp_path, scans):
    grown = shutil.copytree(archive, tmp_path / "archive")
    before = grbray.scan(grown, tmp_path / "out", redraws=1)
    scans.clear()
    write_archive(grown, EDGE + 62 * DAY, EDGE + 62 * DAY + 3600)
    after = grbray.scan(grown, tmp_path / "out", redraws=1)
    assert [task.chunk for task in scans if task.chunk < EDGE / scan_chunk.CORE + 1] == []
    assert after.meta["summary"]["days"] == pytest.approx(before.meta["summary"]["days"] + 1 / 24, abs=1e-5)


def test_a_damaged_file_is_named_and_its_time_is_not_counted(archive, tmp_path, scans, cli):
    copy = shutil.copytree(archive, tmp_path / "archive")
    damaged = min(copy.glob("LOG/*"))
    damaged.write_bytes(damaged.read_bytes()[:50_000])
    status, output = cli("scan", "--archive", copy, "--out", tmp_path / "out", "--redraws", 1)
    assert status == 0 and f"{damaged} is damaged" in output
    assert read_table(tmp_path / "out/candidates.ecsv").meta["summary"]["days"] == pytest.approx(
        3 / 24, abs=1e-4
    )


def test_only_the_times_asked_for_are_scanned(archive):
    table = grbray.scan(archive, start=Instant(EDGE + 3600).utc, redraws=1)
    assert table.meta["summary"]["days"] == pytest.approx((HOURS - 1) / 24, abs=1e-5)
    assert (utc_to_agile(table["time"]) + table["duration"] / 2 > EDGE + 3600).all()


def test_minutes_of_data_give_an_empty_table_and_a_report(tmp_path):
    write_archive(tmp_path / "archive", 446412700, 446413300)
    assert not len(grbray.scan(tmp_path / "archive", tmp_path / "out", redraws=1))
    assert (tmp_path / "out/report.html").exists()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"redraws": 0}, "redraws must be"),
        ({"redraws": 2.5}, "redraws must be"),
        ({"seed": 0.5}, "the seed must be"),
        ({"start": "2030-01-01"}, "outside --start and --stop"),
        ({"start": "2018-03-01", "stop": "2018-01-01"}, "is not before"),
    ],
)
def test_bad_options_are_refused_before_anything_is_written(archive, tmp_path, options, cause):
    with pytest.raises(grbray.GrbrayError, match=cause):
        grbray.scan(archive, tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


def test_grb_080916c_leads_its_own_file(reference):
    lat = reference / "lat"
    table = grbray.scan(lat / "grb080916c", files=reference / "catalogs/gll_2flgc.fits", redraws=2)
    best = table[0]
    assert offset(best, 119.847, -56.638) < 0.15 and best["triggers"] == "GRB080916C"
    assert abs(Instant.parse(best["time"]).agile - Instant.parse("2008-09-16T00:12:45.6").agile) < 10
    assert best["status"] == "ok" and table["score"][1] < -6


def test_the_nova_leads_its_own_file(reference):
    best = grbray.scan(reference / "lat/nova", redraws=1)[0]
    assert offset(best, 284.379, 16.894) < 0.5 and best["time"].startswith("2021-06-12")


@pytest.mark.slow
def test_downloads_of_different_cones_are_each_scanned(reference):
    lat = reference / "lat"
    apart = [grbray.scan(lat / name, redraws=1) for name in ("grb080916c", "3c279")]
    sources = lat / "gll_psc_v35.fit.gz"
    together = grbray.scan([lat / "grb080916c", lat / "3c279"], redraws=1, sources=sources)
    assert sorted(together["score"]) == sorted(score for table in apart for score in table["score"])
    assert not together["nearby_sources"].mask.all()
