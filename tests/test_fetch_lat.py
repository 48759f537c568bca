"""`grbray fetch --instrument lat` against a stand-in for HEASARC on loopback."""

import gzip
import io
import zlib

import numpy as np
import pytest
from astropy.io import fits

from grbray.instruments.download import ATTEMPTS
from grbray.instruments.lat.fetch import weeks_of
from grbray.sky.time import fermi_met_to_agile
from tests.stand_in import Quiet, serving

WEEK_15 = 54615 + 7 * 15  # MJD


def paths(*weeks, version=1):
    return sorted(
        f"{folder}/lat_{folder}_weekly_w{week:03}_p305_v{version:03}.fits"
        for folder in ("photon", "spacecraft")
        for week in weeks
    )


def table(rows=50_000):
    buffer = io.BytesIO()
    fits.BinTableHDU(np.random.default_rng(rows).random(rows).view([("TIME", "f8")])).writeto(buffer)
    return buffer.getvalue()


class Heasarc(Quiet):
    def do_GET(self):
        path, server = self.path[1:], self.server
        if path.endswith("/"):
            names = [name.removeprefix(path) for name in server.files if name.startswith(path)]
            return self.answer("".join(f'<a href="{name}">{name[:20]}..</a>' for name in names).encode())
        content = server.files[path]
        tag, first = f'"{zlib.crc32(content)}"', 0
        if self.command == "HEAD":
            return self.answer(content, headers={"ETag": tag})
        fault = (server.faults or [None]).pop(0)
        if fault in (404, "html"):
            return self.answer(b"<html>", 404 if fault == 404 else 200)
        if server.ranges and self.headers["If-Range"] == tag:
            first = int(self.headers["Range"].removeprefix("bytes=").removesuffix("-"))
        server.sent.append((path, first))
        headers = {"Content-Range": f"bytes {first}-{len(content) - 1}/{len(content)}"} if first else {}
        self.answer(content[first:], 206 if first else 200, headers, lost=1000 * (fault == "cut"))

    do_HEAD = do_GET


@pytest.fixture(autouse=True)
def server(monkeypatch, tmp_path):
    with serving(Heasarc, monkeypatch, tmp_path) as server:
        server.files = dict.fromkeys(paths(14, 15, 16), table())
        server.sent, server.faults, server.ranges = [], [], True
        yield server


@pytest.fixture
def archive(tmp_path):
    return tmp_path / "archive"


@pytest.fixture
def run(cli, archive):
    def fetch_day(day, *options):
        trigger = ("--time", f"MJD {WEEK_15 + day}", "--ra", 120, "--dec", -56)
        return cli("fetch", "--instrument", "lat", *trigger, "--archive", archive, *options)

    return fetch_day


@pytest.fixture
def held(archive, server):
    def whole_files():
        files = {str(path.relative_to(archive)): path for path in archive.rglob("*") if path.is_file()}
        assert all(path.read_bytes() == server.files[name] for name, path in files.items())
        return sorted(files)

    return whole_files


def test_the_times_of_a_flight_file_ask_for_its_week(reference):
    (path,) = (reference / "lat/weekly").iterdir()
    header, week = fits.getheader(path), int(path.name.split("_w")[2][:3])
    for time in fermi_met_to_agile([header["TSTART"] + 1, header["TSTOP"] - 1]):
        assert week in weeks_of([(time, time)])


@pytest.mark.parametrize(("day", "weeks"), [(3, [15]), (1, [14, 15]), (1.39, [14, 15]), (6.99, [15, 16])])
def test_the_weeks_that_are_needed_come_once(run, server, held, day, weeks):
    assert (run(day)[0], run(day)[0], held()) == (0, 0, paths(*weeks))
    assert len(server.sent) == 2 * len(weeks)


def test_the_size_comes_first(run, server, archive):
    status, printed = run(3, "--dry-run")
    assert (status, server.sent, archive.exists()) == (0, [], False)
    assert f"About {2 * len(table()) / 1000:.1f} kB to download" in printed


def test_the_latest_version_is_taken_and_a_missing_week_named(run, server, held):
    server.files = dict.fromkeys(paths(15, version=2) + paths(15), table())
    status, printed = run(1)
    assert (status, held()) == (0, paths(15, version=2))
    assert "no photon file for week 14" in printed


def test_a_week_that_has_grown_is_refreshed(run, server, held):
    run(3)
    server.files[paths(15)[0]] = table(60_000)
    assert (run(3)[0], held(), len(server.sent)) == (0, paths(15), 3)


def test_a_users_own_copy_counts(run, server, archive):
    archive.mkdir()
    (archive / f"{paths(15)[0].partition('/')[2]}.gz").write_bytes(gzip.compress(table()))
    assert run(3)[0] == 0
    assert server.sent == [(paths(15)[1], 0)]


@pytest.mark.parametrize("ranges", [True, False])
def test_a_broken_transfer_goes_on_where_it_stopped(run, server, held, ranges):
    server.faults, server.ranges = ["html", "cut"], ranges
    assert (run(3)[0], held()) == (0, paths(15))
    assert (server.sent[1][1] > 0) == ranges


@pytest.mark.parametrize("rewritten", [False, True])
def test_a_rerun_resumes_unless_the_file_has_changed(run, server, held, tmp_path, rewritten):
    server.faults = ["cut"] * ATTEMPTS
    status, printed = run(3)
    assert (status, held()) == (2, paths(15)[1:])
    assert "missing: lat_photon_weekly_w015" in printed
    if rewritten:
        server.files[paths(15)[0]] = table(50_001)
    assert (run(3)[0], held()) == (0, paths(15))
    assert (server.sent[-1][1] == 0) == rewritten
    assert not list((tmp_path / "cache").rglob("*.fits*"))


def test_a_refused_file_costs_only_itself(run, server, held):
    server.faults = [404]
    assert (run(3)[0], held()) == (2, paths(15)[1:])


def test_an_agile_archive_gets_no_lat_files(run, archive):
    archive.mkdir()
    (archive / "ag-436363132_STD1Kal.LOG.gz").touch()
    status, printed = run(3)
    assert status == 2 and "holds AGILE-GRID files" in printed
