"""Finding, reading and caching files, and the rule that photons and exposure share their times."""

import gzip
import os
import pickle
import shutil
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from astropy.io import fits
from hypothesis import given
from hypothesis import strategies as st

from grbray.archive import Archive, DamagedFile, cache
from grbray.errors import GrbrayError
from grbray.instruments.agile import instrument, selection
from grbray.instruments.agile.lost_time import lost_events
from grbray.instruments.agile.response import load_response
from grbray.maps.make import make_maps
from grbray.simulation.archive import Burst, write_archive
from grbray.simulation.demo import visible_position
from grbray.sky.directions import Field, unit_vectors
from grbray.sky.intervals import duration, subtract

START = 446466000.0
EDGE = START + 600  # where the first two files of each kind meet
TRIGGER = EDGE - 100
POSITION = visible_position(TRIGGER)
FIELD = Field.towards(unit_vectors(*POSITION))


def look(archive, tmin=TRIGGER, tmax=TRIGGER + 200):
    return (archive if isinstance(archive, Archive) else Archive(archive)).observe(tmin, tmax)


def livetime(observation):
    return observation.pointing.livetime.sum(dtype=float)


def assert_same(*parts, as_in):
    assert len(as_in.events)
    assert np.array_equal(np.concatenate([part.events.time for part in parts]), as_in.events.time)
    assert sum(map(livetime, parts)) == pytest.approx(livetime(as_in), rel=1e-5)


def files(folder, kind):
    return sorted(folder.glob(f"{kind}/*.gz"))


def edit(path, change):
    with fits.open(path) as hdus:
        hdus.readall()
        change(hdus)
        hdus.writeto(path.with_name("edited.gz"))
    path.with_name("edited.gz").replace(path)


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clean")
    burst = Burst(TRIGGER, *POSITION, flux=0.02)
    write_archive(folder, START, START + 1800, bursts=[burst], g_iso=3000, log_seconds=600, evt_seconds=600)
    return folder


@pytest.fixture
def folder(clean, tmp_path, monkeypatch):
    """A copy to damage, with an empty cache."""
    monkeypatch.setenv("GRBRAY_CACHE", str(tmp_path / "cache"))
    return shutil.copytree(clean, tmp_path / "my archive")


@pytest.fixture
def decompressed(monkeypatch):
    calls = Counter()

    def counting(location, kind):
        calls[location] += 1
        time.sleep(0.01)
        return selection.read_selected(location, kind)

    monkeypatch.setattr(instrument, "read_selected", counting)
    return calls


def entries(folder):
    return list((folder.parent / "cache").glob("*/*.npy"))


SPANS = st.lists(st.tuples(st.integers(0, 30), st.integers(0, 30)), max_size=5)


@given(SPANS)
def test_subtracting_intervals_is_the_difference_of_sets(removed):
    left = subtract([(2, 12), (15, 28)], removed)
    expected = {*range(2, 12), *range(15, 28)}.difference(*(range(*span) for span in removed))
    assert [second for span in left for second in range(*span)] == sorted(expected)


@given(st.floats(1, 199) | st.sampled_from([99.95, 100, 100.05]))
def test_a_window_is_the_sum_of_its_parts(clean, offset):
    first, second = look(clean, tmax=TRIGGER + offset), look(clean, TRIGGER + offset)
    assert_same(first, second, as_in=look(clean))
    assert duration(first.covered + second.covered) == pytest.approx(200)


def test_an_archive_and_its_error_survive_pickling(clean):
    assert_same(look(pickle.loads(pickle.dumps(Archive(clean)))), as_in=look(clean))
    assert str(pickle.loads(pickle.dumps(DamagedFile("a.LOG", "bad")))) == "cannot use a.LOG: bad"


def test_duplicated_and_overlapping_files_count_once(clean, folder):
    shutil.copytree(clean, folder / "again")
    write_archive(folder, START + 550.3, START + 650, kinds=["LOG"])
    events = files(folder, "EVT")
    rows = np.concatenate([fits.getdata(path, 1) for path in events[:2]] * 2)
    merged = fits.BinTableHDU(
        rows, fits.Header({"MJDREFI": 53005, "TSTART": START + 550, "TSTOP": START + 650})
    )
    merged.writeto(folder / f"ag-{START + 550:.0f}_MERGED.EVT")
    assert_same(look(Archive([folder, folder])), as_in=look(clean))


@pytest.mark.parametrize("kind", ["LOG", "EVT"])
def test_a_missing_file_removes_both_photons_and_exposure(clean, folder, kind, decompressed):
    files(folder, kind)[1].unlink()
    window = look(folder)
    assert len(decompressed) == 2
    assert duration(window.covered) == pytest.approx(100)
    assert_same(window, as_in=look(clean, tmax=EDGE))
    nothing = look(folder, EDGE)
    assert (duration(nothing.covered), len(nothing.events), livetime(nothing)) == (0, 0, 0)
    assert Archive(folder).missing_kinds(EDGE, EDGE + 100) == [kind]
    assert Archive(folder).missing_kinds(TRIGGER, EDGE + 100) == []
    assert Archive(folder).missing_kinds(START - 100, START) == ["LOG", "EVT"]
    assert mapped(folder) == pytest.approx(mapped(clean, tmax=EDGE))


BAD_ROWS = {
    "ATTITUDE_RA_Y": np.nan,
    "EARTH_DEC": np.nan,
    "LIVETIME": 0,
    "MODE": 0,
    "LOG_STATUS": 1,
    "PHASE": 2,
}


@pytest.mark.parametrize("column", [*BAD_ROWS, "absent"])
def test_photons_in_unusable_log_rows_do_not_count(clean, folder, column):
    def spoil(hdus):
        if column == "absent":
            hdus[1].data = hdus[1].data[:-200]
        else:
            hdus[1].data[column][-200:] = BAD_ROWS[column]

    edit(files(folder, "LOG")[0], spoil)
    window, whole = look(folder), look(clean)
    lost = (whole.events.time >= EDGE - 20) & (whole.events.time < EDGE)
    assert lost.sum() > 50
    assert np.array_equal(window.events.time, whole.events.time[~lost])
    assert livetime(window) + livetime(look(clean, EDGE - 20, EDGE)) == pytest.approx(livetime(whole))


def mapped(folder, tmin=TRIGGER, tmax=TRIGGER + 200):
    maps = make_maps(Archive(folder), FIELD, tmin, tmax, load_response(), True)
    return maps.counts.data.sum(), maps.exposure.data.sum()


def lose(start, stop, marked=False, stray=0):
    def change(hdus):
        lost = (hdus[1].data["TIME"] >= start) & (hdus[1].data["TIME"] < stop)
        lost[np.flatnonzero(lost)[:: lost.sum() // stray] if stray else []] = False
        hdus[1].data = hdus[1].data[~lost]
        if marked:
            good = [(stop, hdus[1].header["TSTOP"]), (hdus[1].header["TSTART"], start)]
            hdus[2] = fits.BinTableHDU(np.array(good, [("start", "f8"), ("stop", "f8")]), name="GTI")
            hdus.insert(2, fits.ImageHDU(np.zeros(999)))

    return change


@pytest.mark.parametrize(
    ("seconds", "marked", "stray"),
    [(2, True, 0), (90, True, 0), (90, True, 40), (15, False, 0), (90, False, 0)],
)
def test_lost_events_are_no_exposure(clean, folder, seconds, marked, stray):
    start, stop = TRIGGER + 5, TRIGGER + 5 + seconds
    edit(files(folder, "EVT")[0], lose(start, stop, marked, stray))
    assert livetime(look(folder, start, stop)) == 0 == len(look(folder, start, stop).events)
    assert Archive(folder).missing_kinds(start, stop) == ["EVT"]
    before, after = look(clean, tmax=start), look(clean, stop)
    assert livetime(look(folder)) == pytest.approx(
        livetime(before) + livetime(after), abs=1e-3 if marked else 1
    )
    rest = np.add(mapped(clean, tmax=start), mapped(clean, stop))
    assert mapped(folder) == pytest.approx(rest, rel=0.02)


@pytest.mark.parametrize("with_good_times", [True, False])
def test_an_empty_evt_file_gives_no_exposure(clean, folder, with_good_times):
    edit(files(folder, "EVT")[0], lose(START, EDGE))
    if not with_good_times:
        edit(files(folder, "EVT")[0], lambda hdus: hdus.pop())
    assert_same(look(folder), as_in=look(clean, EDGE))
    with pytest.raises(GrbrayError, match=r"no EVT file .* has events"):
        mapped(folder, tmax=EDGE)


@pytest.mark.parametrize("rate", [0.03, 0.25, 1, 3])
def test_a_silence_is_judged_by_the_files_own_rate(rate):
    random, span = np.random.default_rng(0), (0.0, 1e5 / rate)
    times = random.uniform(*span, 200_000)
    times = times[random.random(len(times)) < 0.5 + 0.3 * np.sin(times * rate / 1000)]
    times = np.append(times, random.uniform(500, 503, 3000))
    assert np.diff(lost_events(times, span, [span])).sum() < 1e-3 * span[1]
    start = 2000 * np.pi / rate
    stop = start + max(20 / rate, 11)
    lost = lost_events(times[(times < start) | (times > stop)], span, [span])
    assert not subtract([(start, stop)], lost.tolist())


def test_the_flight_day_loses_little_of_its_good_time(reference):
    path = next((reference / "flight").glob("*.EVT.gz"))
    good = fits.getdata(path, "STDGTI").tolist()
    holes = selection.read_selected(str(path), "EVT")["HOLES"].tolist()
    assert duration(subtract(good, holes)) > 0.99 * duration(good)


def reprocessed(folder, kind, tag, change, **cards):
    old = files(folder, kind)[0]
    new = shutil.copy(old, old.with_name(old.name.replace("SIMULATED", tag)))
    edit(new, lambda hdus: (change(hdus), hdus[0].header.update(cards)))
    return new


@pytest.mark.parametrize(("tag", "cards"), [("STD1Kal", {}), ("A", {"DATE": "2019-01-01T00:00:00"})])
def test_the_newest_processing_is_chosen_and_named(folder, tag, cards):
    newer = reprocessed(folder, "EVT", tag, lambda hdus: hdus[1].data["ENERGY"].fill(777), **cards)
    assert set(look(folder, tmax=EDGE).events.energy) == {777}
    assert Archive(folder).files_used(TRIGGER, EDGE) == [str(newer), str(files(folder, "LOG")[0])]
    maps = make_maps(Archive(folder), FIELD, TRIGGER, EDGE, load_response(), True)
    assert newer.name in str(maps.counts.header["HISTORY"])


@pytest.mark.parametrize("kind", ["LOG", "EVT"])
@pytest.mark.parametrize("tag", ["A", "Z"])
def test_a_gap_in_one_processing_is_filled_from_the_other(clean, folder, kind, tag):
    reprocessed(folder, kind, tag, lose(TRIGGER + 10, TRIGGER + 70))
    assert_same(look(folder), as_in=look(clean))
    assert mapped(folder) == pytest.approx(mapped(clean))


def test_a_file_need_not_state_its_epoch(clean, folder):
    for path in folder.glob("*/*.gz"):
        with_card("MJDREFI", None)(path)
    assert_same(look(folder), as_in=look(clean))


def test_events_outside_the_good_time_intervals_still_count(clean, folder):
    edit(files(folder, "EVT")[0], lambda hdus: hdus[2].data["STOP"].fill(START + 200))
    assert_same(look(folder), as_in=look(clean))


def test_plain_renamed_unsorted_and_rescaled_files_read_the_same(clean, folder):
    for number, path in enumerate(sorted(folder.glob("*/*.gz"))):
        with fits.open(path) as hdus:
            hdus[1].data = hdus[1].data[::-1].copy()
            hdus[1].columns["TIME"].name = "Time"
            plain = folder / f"file{number}.{path.parent.name}"
            hdus.writeto(plain)
        if path.parent.name == "LOG":
            with fits.open(plain, "update") as hdus:
                hdus[1].data["LIVETIME"] /= 4
            fits.setval(plain, "TSCAL2", value=4, ext=1)
        path.unlink()
    plain.rename(f"{plain}.gz")
    (folder / "._file0.EVT").write_bytes(b"left by macOS")
    assert_same(look(folder), as_in=look(clean))


def test_a_file_may_be_longer_than_its_name_suggests(clean, folder):
    for path in files(folder, "LOG"):
        path.unlink()
    (log,) = write_archive(folder, START, START + 1800, kinds=["LOG"])
    shutil.move(log, folder / f"ag-{START - 2 * 86400:.0f}_LONG.LOG.gz")
    assert_same(look(folder), as_in=look(clean))


def test_linked_folders_are_followed(clean, tmp_path):
    for kind in ("LOG", "EVT"):
        (tmp_path / kind).symlink_to(clean / kind)
        (tmp_path / f"{kind} loop").symlink_to(tmp_path)
    assert_same(look(tmp_path), as_in=look(clean))


def write_index(folder, kind, path_of=str, line="{} {:.6f} {:.6f} {}", ending="\n", encoding="utf-8"):
    headers = {path: fits.getheader(path) for path in reversed(files(folder, kind))}
    lines = [
        line.format(path_of(path), head["TSTART"], head["TSTOP"], kind) for path, head in headers.items()
    ]
    (folder / f"{kind}.index").write_bytes(ending.join(lines).encode(encoding))
    return folder / f"{kind}.index"


@pytest.mark.parametrize(
    "style",
    [
        {},
        {"ending": "\r\n\r\n", "encoding": "utf-8-sig"},
        {"line": '  "{}"\t{:.1f}\t{:#.0f}\t{} '},
        {"path_of": lambda path: f"{path.parent.name}/{path.name}"},
        {"path_of": lambda path: f"my archive/{path.parent.name}/{path.name}"},
        {"path_of": lambda path: f"${{AGILE_DATA}}/{path.parent.name}/{path.name}"},
    ],
)
def test_index_files_as_users_save_them(clean, folder, style, monkeypatch):
    monkeypatch.setenv("AGILE_DATA", str(folder))
    monkeypatch.chdir(folder.parent)
    archive = Archive([write_index(folder, kind, **style) for kind in ("LOG", "EVT")])
    assert_same(look(archive), as_in=look(clean))


def test_the_flight_indexes_are_read(reference):
    archive = Archive([reference / "flight" / f"{kind}.index" for kind in ("EVT", "LOG")])
    assert sum(file.kind == "EVT" for file in archive.files) == 7
    with pytest.raises(DamagedFile, match=r"ag-436449532_STD1Kal.LOG.gz: it is listed, but there is no such"):
        look(archive, 436449600, 436449800)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "lists no file"),
        ("a.LOG 1 2 LOG\nb.LOG 5 x LOG", "line 2"),
        ("a.LOG 2 1 LOG", "line 1"),
        ("a 1 2 X", "line 1"),
    ],
)
def test_a_bad_index_is_refused(tmp_path, text, cause):
    (tmp_path / "LOG.index").write_text(text)
    with pytest.raises(GrbrayError, match=cause):
        Archive(tmp_path)


def test_only_needed_files_are_opened_and_each_is_decompressed_once(folder, decompressed, monkeypatch):
    opened, open_fits = set(), selection.open_fits
    monkeypatch.setattr(
        selection, "open_fits", lambda path, **how: opened.add(path) or open_fits(path, **how)
    )
    archive = Archive(folder)
    assert not opened
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda offset: look(archive, EDGE + offset, EDGE + offset + 50), range(150, 400, 50)))
    assert decompressed == {str(files(folder, kind)[1]): 1 for kind in ("LOG", "EVT")}
    assert not opened & {str(files(folder, kind)[2]) for kind in ("LOG", "EVT")}


def rewritten(change):
    return lambda path: path.write_bytes(change(path.read_bytes()))


def with_card(card, value):
    def change(hdus):
        for hdu in hdus:
            hdu.header.remove(card) if value is None else hdu.header.set(card, value)

    return lambda path: edit(path, change)


def inside_gzip(change):
    return rewritten(lambda content: gzip.compress(change(gzip.decompress(content)), 1))


DAMAGE = {
    "empty": rewritten(lambda content: b""),
    "cut short": rewritten(lambda content: content[: len(content) // 2]),
    "last bytes lost": rewritten(lambda content: content[:-4]),
    "flipped bit": rewritten(lambda content: content[:-999] + bytes([content[-999] ^ 1]) + content[-998:]),
    "web page": rewritten(lambda content: b"<html>503</html>"),
    "not FITS": inside_gzip(lambda content: b"x" * 10_000),
    "table cut short": inside_gzip(lambda content: content[:20_000]),
    "no time column": inside_gzip(lambda content: content.replace(b"'TIME    '", b"'CLOCK   '")),
    "huge": inside_gzip(lambda content: content.replace(b"NAXIS2  =          ", b"NAXIS2  = 99999999/")),
    "Fermi's epoch": with_card("MJDREFI", 51910),
    "shifted epoch": with_card("TIMEZERO", 30.0),
    "looping link": lambda path: (path.unlink(), path.symlink_to(path)),
    "zero epoch": with_card("MJDREFI", 0),
    "no span": with_card("TSTOP", None),
}


@pytest.mark.parametrize("kind", ["LOG", "EVT"])
@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_file_is_named_and_costs_only_its_windows(clean, folder, kind, damage, decompressed):
    path = files(folder, kind)[1]
    DAMAGE[damage](path)
    for _ in range(2):
        with pytest.raises(DamagedFile, match=path.name):
            look(folder)
    assert decompressed[str(path)] <= 1
    assert_same(look(folder, tmax=EDGE), as_in=look(clean, tmax=EDGE))
    assert look(folder, EDGE + 600, EDGE + 700).covered == [(EDGE + 600, EDGE + 700)]


@pytest.mark.filterwarnings("ignore::astropy.utils.exceptions.AstropyWarning")
@given(
    st.sampled_from(["LOG", "EVT"]),
    st.integers(36, 100),
    st.integers(0, 30),
    st.binary(min_size=1, max_size=3),
)
def test_a_garbled_header_is_read_or_named(clean, tmp_path_factory, kind, card, column, noise):
    content = bytearray(gzip.decompress(files(clean, kind)[0].read_bytes()))
    content[80 * card + column : 80 * card + column + len(noise)] = noise
    path = tmp_path_factory.mktemp("garbled") / f"file.{kind}"
    path.write_bytes(content)
    try:
        assert len(selection.read_selected(str(path), kind)["TIME"]) > 100
    except DamagedFile as error:
        assert error.location == str(path)


def test_a_log_of_another_cadence_is_refused(folder):
    edit(files(folder, "LOG")[0], lambda hdus: setattr(hdus[1], "data", hdus[1].data[::10].copy()))
    with pytest.raises(DamagedFile, match="1 s apart"):
        look(folder)


def test_a_sound_copy_stands_in_for_a_damaged_file(clean, folder):
    shutil.copytree(clean, folder / "second copy")
    DAMAGE["cut short"](files(folder, "LOG")[1])
    assert_same(look(folder), as_in=look(clean))


def test_a_mended_file_is_noticed(clean, folder):
    archive, path = Archive(folder), files(folder, "EVT")[0]
    sound, status = path.read_bytes(), path.stat()
    DAMAGE["flipped bit"](path)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    with pytest.raises(DamagedFile):
        look(archive)
    path.write_bytes(sound)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert_same(look(archive), as_in=look(clean))


@pytest.mark.parametrize("damage", ["empty", "cut short", "flipped bit"])
def test_a_damaged_cache_entry_is_remade(folder, damage, decompressed):
    before = look(folder)
    for entry in entries(folder):
        DAMAGE[damage](entry)
    for _ in range(2):
        assert_same(look(folder), as_in=before)
    assert list(decompressed.values()) == [2] * 4


@pytest.mark.parametrize(("name", "value"), [("GRBRAY_CACHE_GB", "0"), ("GRBRAY_CACHE", f"{__file__}/cache")])
def test_reading_works_without_a_usable_cache(clean, folder, name, value, monkeypatch, decompressed):
    monkeypatch.setenv(name, value)
    windows = [look(folder), look(folder)]
    assert list(decompressed.values()) == [1] * 4 and not entries(folder)
    assert_same(windows[1], as_in=look(clean))


def test_the_least_recently_used_entry_goes_first(folder, monkeypatch):
    monkeypatch.setenv("GRBRAY_CACHE_GB", "2e-5")
    made = []
    for key in "abacab":
        cache.cached(key, lambda key=key: made.append(key) or {"TIME": np.zeros(1000)})
        assert sum(entry.stat().st_size for entry in entries(folder)) <= 20_000
        time.sleep(0.02)
    assert made == list("abcb")


@pytest.mark.parametrize("size", ["ten", "-1", "nan"])
def test_a_bad_cache_size_is_refused(clean, size, monkeypatch):
    monkeypatch.setenv("GRBRAY_CACHE_GB", size)
    with pytest.raises(GrbrayError, match="GRBRAY_CACHE_GB"):
        look(clean)
