"""`grbray fetch` against a stand-in for the data centre on loopback."""

import gzip
import io
import json
import random
import tarfile
import threading
from collections import Counter
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from grbray.instruments.agile import fetch
from grbray.sky.time import DAY, Instant

NOON = Instant.from_utc("2013-04-15T11:58:54").agile
SPANS = {f"ag{day:02}_FM.EVT.gz": (day, day + 15) for day in (0, 15)}
SPANS |= {f"ag-{day:02}.LOG.gz": (day, day + 1) for day in range(30)}
CONTENT = {name: gzip.compress(random.Random(name).randbytes(50_000)) for name in SPANS}
EVT = "ag00_FM.EVT.gz"


def logs(*days):
    return [f"ag-{day:02}.LOG.gz" for day in days]


class DataCentre(BaseHTTPRequestHandler):
    def do_GET(self):
        _, service, *ends = self.path.split("/")
        start, stop = ((Instant.from_utc(end).agile - NOON) / DAY for end in ends)
        names = [name for name, (first, last) in SPANS.items() if first < stop and start < last]
        fault = (self.server.faults[service] or [None]).pop(0)
        if isinstance(fault, int):
            return self.send_error(fault)
        body = self.listing(names, fault) if service == "GRIDList" else self.tar(names, fault)
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[:-20_000] if fault == "cut" else body)

    def listing(self, names, fault):
        status = {"statusCode": fault or "OK", "message": None if names else "No data found."}
        entries = [{"filename": name, "absolutePath": f"std/period/{name}"} for name in names]
        return (
            b"<html>" if fault == "html" else json.dumps({"Response": status, "AgileFiles": entries}).encode()
        )

    def tar(self, names, fault):
        self.server.sent.update(names)
        packed = io.BytesIO()
        with tarfile.open(fileobj=packed, mode="w:gz") as tar:
            if fault == "paths":
                link = tarfile.TarInfo(names[0])
                link.type, link.linkname = tarfile.SYMTYPE, "../elsewhere"
                tar.addfile(link)
                tar.addfile(tarfile.TarInfo("../unlisted.LOG.gz"))
            for name in [] if fault == "empty" else names:
                content = CONTENT[name][:-9] if fault == "damaged" and name == names[-1] else CONTENT[name]
                member = tarfile.TarInfo(f"../../{name}" if fault == "paths" else f"period/STD0P_LOG/{name}")
                member.size = len(content)
                tar.addfile(member, io.BytesIO(content))
        return packed.getvalue()

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def server(monkeypatch):
    with HTTPServer(("127.0.0.1", 0), DataCentre) as server:
        server.sent, server.faults = Counter(), {"GRIDList": [], "GRIDFiles": []}
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("GRBRAY_ARCHIVE_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(fetch, "FIRST_PAUSE", 0)
        yield server
        server.shutdown()


@pytest.fixture
def archive(tmp_path):
    return tmp_path / "deep" / "archive"


@pytest.fixture
def run(cli, tmp_path, archive):
    def fetch_days(days, *options, error=0.1, uncertainty=0):
        rows = [f"{NOON + day * DAY},173,27,{error},{uncertainty}\n" for day in days]
        (tmp_path / "bursts.csv").write_text("time,ra,dec,error,time_uncertainty\n" + "".join(rows))
        return cli("fetch", tmp_path / "bursts.csv", "--archive", archive, *options)

    return fetch_days


def held(archive):
    """Names of all files in and around the archive, each of which must be whole."""
    paths = [path for path in archive.parent.rglob("*") if not path.is_dir()]
    assert all(archive in path.parents and path.read_bytes() == CONTENT[path.name] for path in paths)
    return sorted(path.name for path in paths)


def test_only_what_is_needed_and_only_once(run, server, archive):
    status, printed = run([5.5])
    assert (status, held(archive)) == (0, [*logs(4, 5), EVT])
    assert "About 375.0 MB to download" in printed
    assert run([5.5])[0] == 0
    assert server.sent == Counter([*logs(4, 5), EVT])


def test_triggers_that_share_an_evt_file_bring_it_once(run, server, archive):
    assert run([2.5, 6.5, 25.5])[0] == 0
    assert held(archive) == [*logs(1, 2, 5, 6, 24, 25), EVT, "ag15_FM.EVT.gz"]
    assert set(server.sent.values()) == {1}
    assert "ag-10.LOG.gz" not in server.sent


def test_held_files_count_anywhere_and_unzipped(run, server, archive):
    (archive / "old").mkdir(parents=True)
    for name in [EVT, *logs(4, 5)]:
        (archive / "old" / name.removesuffix(".gz")).write_bytes(b"mine")
    assert run([6.5], "--background-hours", 72)[0] == 0
    assert sorted(path.name for path in archive.rglob("*.gz")) == logs(3, 6)
    assert sorted(name for name in server.sent.elements() if "LOG" in name) == logs(3, 6)


@pytest.mark.parametrize(("uncertainty", "days"), [(0, [5]), (86.4, [5, 6])])
def test_the_window_includes_the_time_uncertainty(run, archive, uncertainty, days):
    run([6 - 250 / DAY], "--background-hours", 6, uncertainty=uncertainty)
    assert held(archive) == [*logs(*days), EVT]


def test_one_trigger_from_options(cli, archive):
    options = ["--time", "2013-04-27T07:47:06", "--ra", 173.1, "--archive", archive]
    assert cli("fetch", *options) == (
        2,
        "error: give either files of triggers, or one trigger with all of --time, --ra and --dec\n",
    )
    assert cli("fetch", *options, "--dec", -27.7)[0] == 0
    assert held(archive) == [*logs(10, 11), EVT]


@pytest.mark.parametrize(
    ("day", "options", "message"),
    [
        (5.5, ["--dry-run"], "to download"),
        (5.5, ["--preset", "paper"], "cut_error: 1"),
        (99, [], "for them: 0"),
    ],
)
def test_nothing_to_download(run, server, archive, day, options, message):
    status, printed = run([day], *options, error=2)
    assert (status, server.sent, archive.exists()) == (0, Counter(), False)
    assert message in printed


def test_retries_ask_only_for_what_is_still_missing(run, server, archive):
    server.faults = {"GRIDList": [503, "KO", "html"], "GRIDFiles": [500, "cut", "damaged", "empty"]}
    assert run([5.5])[0] == 0
    assert held(archive) == [*logs(4, 5), EVT]
    assert server.sent["ag-04.LOG.gz"] == 1


@pytest.mark.parametrize(
    ("fault", "cause"), [("cut", "5 attempts"), ("damaged", "ag-05.LOG.gz arrived damaged")]
)
def test_a_lasting_fault_leaves_no_partial_file_and_a_rerun_resumes(run, server, archive, fault, cause):
    server.faults["GRIDFiles"] = [fault] * fetch.ATTEMPTS
    status, printed = run([5.5, 25.5])
    assert (status, held(archive)) == (2, [*logs(4, 24, 25), EVT, "ag15_FM.EVT.gz"])
    assert cause in printed
    assert run([5.5, 25.5])[0] == 0
    assert "ag-05.LOG.gz" in held(archive)


@pytest.mark.parametrize(("faults", "cause"), [([404], "HTTP 404"), (["KO"] * 5, "answered KO")])
def test_a_refusal_is_not_taken_for_an_empty_archive(run, server, faults, cause):
    server.faults["GRIDList"] = faults
    status, printed = run([5.5])
    assert status == 2
    assert cause in printed


def test_paths_and_links_in_the_tar_are_not_followed(run, server, archive):
    server.faults["GRIDFiles"] = ["paths"]
    assert run([5.5])[0] == 0
    assert held(archive) == [*logs(4, 5), EVT]
