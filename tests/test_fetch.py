"""`grbray fetch` against a stand-in for the data centre on loopback."""

import gzip
import io
import json
import random
import socket
import tarfile
import time
from collections import Counter
from email.utils import formatdate
from itertools import pairwise

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from grbray.instruments import download
from grbray.instruments.agile.fetch import AgileFetcher
from grbray.sky.intervals import within
from grbray.sky.time import DAY, Instant
from tests.stand_in import Quiet, serving

NOON = Instant.from_utc("2013-04-15T11:58:54").agile


def logs(*days):
    return [f"ag-{NOON + day * DAY:.0f}_STD1Kal.LOG.gz" for day in days]


def spans_of(days):
    def date(day):
        return time.strftime("%y%m%d1200", time.gmtime(1072915200 + NOON + day * DAY))

    spans = {f"ag{date(day)}_{date(day + 15)}_STD1Kal_FM.EVT.gz": (day, day + 15) for day in days[::15]}
    return spans | {logs(day)[0]: (day, day + 1) for day in days}


SPANS = spans_of(range(30))
CONTENT = {name: gzip.compress(random.Random(name).randbytes(50_000)) for name in SPANS}
EVT, NEXT_EVT = list(SPANS)[:2]


class DataCentre(Quiet):
    def do_GET(self):
        _, service, *ends = self.path.split("/")
        self.server.asked.append((service, self.server.clock.now))
        if service == "publicdatacoverage":
            return self.answer(json.dumps(self.server.coverage).encode())
        assert self.server.coverage.get("DataCoverageFrom", "") <= ends[0]
        assert ends[1] <= self.server.coverage.get("DataCoverageTo", "9")
        start, stop = ((Instant.from_utc(end).agile - NOON) / DAY for end in ends)
        names = [name for name, (first, last) in self.server.spans.items() if first < stop and start < last]
        fault = (self.server.faults[service] or [None]).pop(0)
        if isinstance(fault, tuple):
            return self.answer(b"", fault[0], {"Retry-After": fault[1]})
        if isinstance(fault, int) or start < self.server.refused_day < stop:
            return self.answer(b"", fault or 403)
        body = self.listing(names, fault) if service == "GRIDList" else self.tar(names, fault)
        self.answer(body, lost=20_000 * (fault == "cut"))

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


@pytest.fixture(autouse=True)
def server(monkeypatch, tmp_path):
    with serving(DataCentre, monkeypatch, tmp_path) as server:
        server.sent, server.faults = Counter(), {"GRIDList": [], "GRIDFiles": []}
        server.spans, server.asked, server.refused_day = SPANS, [], -1e9
        server.coverage = {"DataCoverageFrom": "2007-12-01T12:00:00", "DataCoverageTo": "2024-01-15T12:00:00"}
        yield server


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
    assert held(archive) == [*logs(1, 2, 5, 6, 24, 25), EVT, NEXT_EVT]
    assert set(server.sent.values()) == {1}
    assert logs(10)[0] not in server.sent


def test_held_files_count_anywhere_and_unzipped(run, server, archive):
    (archive / "old").mkdir(parents=True)
    for name in [EVT, *logs(4, 5)]:
        (archive / "old" / name.removesuffix(".gz")).write_bytes(b"mine")
    assert run([6.5], "--background-hours", 72)[0] == 0
    assert sorted(path.name for path in archive.rglob("*.gz")) == logs(3, 6)
    assert sorted(name for name in server.sent.elements() if "LOG" in name) == logs(3, 6)


@pytest.mark.parametrize(("uncertainty", "days"), [(0, [5]), (86.4, [5, 6])])
def test_the_window_includes_the_time_uncertainty(run, archive, uncertainty, days):
    run([6 - 4150 / DAY], "--background-hours", 6, uncertainty=uncertainty)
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
    assert server.sent[logs(4)[0]] == 1


@pytest.mark.parametrize(
    ("fault", "cause"), [("cut", "5 attempts"), ("damaged", f"{logs(5)[0]} arrived damaged")]
)
def test_a_lasting_fault_leaves_no_partial_file_and_a_rerun_resumes(run, server, archive, fault, cause):
    server.faults["GRIDFiles"] = [fault] * download.ATTEMPTS
    status, printed = run([5.5, 25.5])
    assert (status, held(archive)) == (2, [*logs(4, 24, 25), EVT, NEXT_EVT])
    assert cause in printed
    assert run([5.5, 25.5])[0] == 0
    assert logs(5)[0] in held(archive)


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


def listings(server):
    return sum(service == "GRIDList" for service, _ in server.asked)


@pytest.mark.parametrize(
    ("day", "options", "days"),
    [
        (6 - 4000 / DAY, [], [5, 6]),
        (6 + 30 / DAY, [], [5, 6]),
        (6 - 4000 / DAY, ["--preset", "paper"], [5]),
        (6.5, ["--window=-90000:0", "--window", "0:90000"], [5, 6, 7]),
        (15 + 10 / DAY, ["--window", "0:10"], [15]),
    ],
)
def test_the_windows_decide_what_is_needed(run, archive, day, options, days):
    assert run([day], "--background-hours", 0, *options)[0] == 0
    assert held(archive) == [*logs(*days), EVT if day < 15 else NEXT_EVT]


@given(st.lists(st.floats(1.4, 29.9), min_size=1, max_size=4), st.sets(st.sampled_from(list(SPANS))))
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=15)
def test_any_triggers_end_with_the_files_of_their_times(server, tmp_path_factory, days, had):
    archive = tmp_path_factory.mktemp("property") / "archive"
    archive.mkdir()
    for name in had:
        (archive / name).write_bytes(CONTENT[name])
    fetcher = AgileFetcher(f"http://127.0.0.1:{server.server_port}", archive)
    plan = fetcher.plan(download.joined((NOON + (day - 1.3) * DAY, NOON + day * DAY) for day in days))
    fetcher.download(plan, lambda count: None)

    def overlapping(margin):
        reaches = [(day - 1.3 - margin, day + margin) for day in days]
        return {name for name, span in SPANS.items() if within(reaches, *span)}

    assert not plan.failures and not plan.absent
    assert had | overlapping(0) <= set(held(archive)) <= had | overlapping(200 / DAY)


def test_a_long_window_gets_the_longer_background_that_the_search_reads(run, archive):
    assert run([6.5], "--window", "0:86400")[0] == 0
    assert held(archive) == [*logs(*range(2, 8)), EVT]


def test_a_table_with_unknown_headings(cli, tmp_path, archive):
    (tmp_path / "t.csv").write_text("q,u,v\n2013-04-27T07:47:06,173.1,27.7\n")
    assert cli("fetch", tmp_path / "t.csv", "--columns", "time=q,ra=u,dec=v", "--archive", archive)[0] == 0
    assert held(archive) == [*logs(10, 11), EVT]


def test_the_gbm_catalogue_takes_few_paced_listings_and_a_rerun_none(cli, reference, server, archive):
    server.spans = spans_of(range(-1800, 2100))
    command = ("fetch", reference / "catalogs/GBM_bursts_flnc_band.fits", "--archive", archive, "--dry-run")
    status, printed = cli(*command)
    assert status == 0 and 30 < listings(server) < 50
    assert min(later[1] - earlier[1] for earlier, later in pairwise(server.asked)) >= 3
    server.asked.clear()
    assert cli(*command) == (0, printed) and listings(server) == 0


def test_kept_listings_serve_other_triggers_and_bring_an_evt_file_once(run, server, archive):
    for day in (2.5, 9.5):
        run([day], "--dry-run")
    assert run([2.5, 5.5, 9.5])[0] == 0
    assert held(archive) == [*logs(1, 2, 4, 5, 8, 9), EVT]
    assert listings(server) == 3 and set(server.sent.values()) == {1}


@pytest.mark.parametrize("as_date", [False, True])
@pytest.mark.parametrize(("service", "code"), [("GRIDList", 429), ("GRIDFiles", 503)])
def test_retry_after_is_honoured(run, server, service, code, as_date):
    server.faults[service] = [(code, formatdate(time.time() + 160, usegmt=True) if as_date else "100")]
    assert run([5.5])[0] == 0
    first, second = (when for asked, when in server.asked if asked == service)
    assert second - first >= 100


@pytest.mark.parametrize(("faults", "most"), [([(429, "86400")], 1), ([429] * 99, 5), ([403] * 99, 12)])
def test_a_server_that_wants_no_more_is_left_alone(run, server, faults, most):
    server.faults["GRIDList"] = faults
    assert run(range(2, 300, 3))[0] == 2
    assert listings(server) == most


def test_only_public_dates_are_asked_for(run, server, archive):
    server.coverage["DataCoverageTo"] = "2013-04-21T00:00:00"
    status, printed = run([-2000, 5.5, 25.5])
    assert (status, held(archive)) == (0, [*logs(4, 5), EVT])
    assert printed.count("the public data are of") == 2


def test_a_service_that_states_no_coverage_still_serves(run, server, archive):
    server.coverage = {}
    assert (run([5.5])[0], held(archive)) == (0, [*logs(4, 5), EVT])


def test_a_refused_date_costs_only_its_trigger(run, server, archive):
    server.refused_day = 20
    status, printed = run([5.5, 20.5, 25.5])
    assert (status, held(archive)) == (2, [*logs(4, 5, 24, 25), EVT, NEXT_EVT])
    assert "missing: the listing of 2013-05-04" in printed


def test_a_day_that_the_server_lacks_is_named(run, server, archive):
    server.spans = {name: span for name, span in SPANS.items() if name != logs(5)[0]}
    status, printed = run([5.5])
    assert (status, held(archive)) == (0, [*logs(4), EVT])
    assert "not on the server: 2013-04-20T11:58" in printed and "no LOG file" in printed


def test_an_unreachable_server_is_named(run):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        status, printed = run([5.5], "--url", f"http://127.0.0.1:{unused.getsockname()[1]}")
    assert status == 2 and "no connection to the server" in printed
