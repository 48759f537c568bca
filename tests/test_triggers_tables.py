"""Users' own tables, and the tables that the command writes."""

import gzip

import astropy.units as u
import pytest
from astropy.coordinates import SkyCoord
from astropy.table import QTable, Table
from astropy.time import Time

from grbray.errors import GrbrayError
from grbray.triggers import files
from grbray.triggers.cuts import TriggerCuts, failed_cuts
from grbray.triggers.read import read_triggers, single_trigger

HEADER = "name,time,ra,dec,error_radius\n"
CLEAN = HEADER + "007,2013-04-27T07:47:06,173.25,-0.5,0.05\n"


@pytest.fixture
def read(tmp_path):
    def read_content(content, name="mine.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_triggers([tmp_path / name])

    return read_content


def assert_is_the_clean_burst(found):
    (row,) = found.table
    assert (row["name"], row["trigger_time"], row["time_uncertainty"]) == (
        "007",
        "2013-04-27T07:47:06.000",
        0,
    )
    assert [row["ra"], row["dec"], row["error_radius"]] == pytest.approx([173.25, -0.5, 0.05], abs=2e-5)
    assert len(found.rejected) == 0


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN + CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", "\t").replace("\n", "\r"),
        CLEAN.replace(",", "   "),
        "My bursts: time, place;;;;\n;;;;\nName;Time (UTC);RA;DEC;Error\n"
        "007;27.04.2013 07:47:06;173,25;−0,5;0,05\n;;;;\n",
        "GRB,Date,Time,RA (J2000),Dec (J2000),Error [arcmin]\n"
        "007,4/27/2013,7:47:06 AM,11:33:00,-00:30:00,3\n",
        'id,UTC,ra_deg,dec_deg,err_arcsec,notes\n007,"Apr 27, 2013 07:47:06",173.25,-0.5,180,"two\nlines"\n',
        "name,time,ra,dec,error\n,UTC,deg,deg,arcmin\n007,27-Apr-2013 07:47:06,173.25,-0.5,3\n",
        "trigger_name,trigger_time,ra,dec,error_radius\n007,294133626,11h33m00s,-0d30m00s,0.05\n",
        "name,MJD,ra,dec,error\n007,56409.324375,173.25°,-0.5,0.05\n",
        "name,time (MET),ra,dec,error\n007,388741629,173.25,-0.5,0.05\n",
        "name,time_tt,ra,dec,error\n007,2013-04-27 07:48:13.184,173.25,-0.5,0.05\n",
    ],
)
def test_spreadsheet_spellings_give_the_same_burst(read, text):
    assert_is_the_clean_burst(read(text))


@pytest.mark.parametrize("kind", ["ascii.ecsv", "fits", "votable", "parquet", "memory"])
def test_galactic_tables_with_units_in_every_format(tmp_path, kind):
    place = SkyCoord([173.25], [-0.5], unit="deg", frame="fk5").galactic
    table = Table({"Name": ["007"], "TIME": [294133626.0], "GLON": place.l.deg, "GLAT": place.b.deg})
    table["ERROR"] = [3.0] * u.arcmin
    if kind != "memory":
        table.write(tmp_path / "mine", format=kind)
    assert_is_the_clean_burst(read_triggers([table if kind == "memory" else tmp_path / "mine"]))


def test_astropy_times_and_coordinates():
    time, place = Time(["2013-04-27T07:48:13.184"], scale="tt"), SkyCoord([173.25], [-0.5], unit="deg")
    table = QTable({"name": ["007"], "time": time, "place": place, "error": [3] * u.arcmin})
    assert_is_the_clean_burst(read_triggers([table]))
    assert_is_the_clean_burst(single_trigger(time[0], "11:33:00", -0.5, 3 * u.arcmin, "007"))


def test_a_fits_epoch_says_whose_seconds_they_are(tmp_path):
    row = {"name": "007", "TIME": 388741629.0, "ra": 173.25, "dec": -0.5, "error": 0.05}
    Table([row], meta={"MJDREFI": 51910, "MJDREFF": 7.428703703703703e-4}).write(tmp_path / "met.fits")
    assert_is_the_clean_burst(read_triggers([tmp_path / "met.fits"]))


def test_gzip_is_read_within_the_size_limit(read, monkeypatch):
    monkeypatch.setattr(files, "MAX_BYTES", 1000)
    assert_is_the_clean_burst(read(gzip.compress(CLEAN.encode()), "mine.csv.gz"))
    with pytest.raises(GrbrayError, match="larger than the limit"):
        read(gzip.compress(CLEAN.encode() * 100), "mine.csv.gz")


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        ("x,,10,10,1", "no trigger time"),
        ("x,2014-01-02,10,10,1", "no time of day"),
        ("x,56409.3,10,10,1", "ambiguous"),
        ("x,2.94E+08,10,10,1", "rounded to 3 digits"),
        ("x,2014-01-02T03:04:05,10,91,1", "not on the sky"),
        ("x,2014-01-02T03:04:05,#DIV/0!,10,1", "cannot read the RA"),
        ("x,2014-01-02T03:04:05,10,10,", "no error radius"),
        ("x,2014-01-02T03:04:05,10,10,-1", "not between 0 and 180"),
        ("x,2014-01-02T03:04:05,10,5,10,5,1", "7 cells under 5 headings"),
        ("x", "no trigger time"),
    ],
)
def test_an_unusable_row_is_listed_and_costs_only_itself(read, row, reason):
    found = read(CLEAN + row)
    assert list(found.table["name"]) == ["007"]
    ((source, name, stated),) = found.rejected
    assert (source, name) == ("mine.csv", "x")
    assert reason in stated


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no header line"),
        (HEADER + "a,04/05/2013 07:47:06,1,1,1", "cannot tell day from month"),
        (HEADER + "a,41391.32,1,1,1", "no row can be used"),
        (HEADER + '"' + CLEAN.removeprefix(HEADER) * 3, "never closed"),
        (CLEAN.replace("ra,", "ra (apparent),"), "cannot use 'apparent'"),
        (CLEAN.replace("name", "RA"), "could be the ra"),
        (CLEAN.replace("error_radius", "xrt_err"), "name it error_radius"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        (b"PK\x03\x04", "save the sheet as CSV"),
        (b"SIMPLE  =   T", "not valid FITS"),
        ('{"ra": 1', "not valid JSON"),
        ('<!DOCTYPE a [<!ENTITY b "c">]><VOEvent>&b;</VOEvent>', "DOCTYPE"),
        ('<VOTABLE><STREAM href="other.bin"/></VOTABLE>', "not link"),
    ],
)
def test_an_unusable_file_is_named_with_the_cause(read, content, cause):
    with pytest.raises(GrbrayError, match=f"mine.csv: .*{cause}"):
        read(content)


def test_rough_times_and_missing_errors_are_marked(read):
    (by_minute,) = read("time,ra,dec\n2013-04-27 07:47,1,2").table
    assert (by_minute["time_uncertainty"], by_minute["error_radius"], by_minute["error_assumed"]) == (
        60,
        0,
        True,
    )
    (by_mjd,) = read("mjd,ra,dec,error (90%)\n56409.324,1,2,3").table
    assert (by_mjd["trigger_time"], by_mjd["time_uncertainty"]) == ("2013-04-27T07:45:50.400", 86.4)
    assert (by_mjd["error_containment"], by_mjd["error_assumed"]) == (0.9, False)


@pytest.mark.parametrize("suffix", ["ecsv", "csv", "fits", "parquet"])
@pytest.mark.parametrize(
    "names", [["=1+1", "Café γ", "007", 'a, "b"', "nan", "#3", "-x"], ["007", "1e3"], []]
)
def test_the_output_reads_back_unchanged(cli, tmp_path, suffix, names):
    rows = [f'"{name.replace(chr(34), 2 * chr(34))}"' for name in names]
    rows = [f"2016-12-31T23:59:60.{i},{name},{i / 3},-45.5,0.1\n" for i, name in enumerate(rows)]
    (tmp_path / "mine.csv").write_text("time,name,l,b,error\n" + "".join(rows), encoding="utf-8")
    assert cli("triggers", tmp_path / "mine.csv", "--out", tmp_path / f"out.{suffix}")[0] == 0
    first, again = (read_triggers([tmp_path / name]).table for name in ("mine.csv", f"out.{suffix}"))
    assert list(first["name"]) == names
    assert again.as_array().tolist() == first.as_array().tolist()


def test_the_command_lists_what_it_set_aside_and_spares_its_input(cli, tmp_path):
    mine, out = tmp_path / "in" / "mine.csv", tmp_path / "out.ecsv"
    mine.parent.mkdir()
    mine.write_text(CLEAN + "late,,1,1,1\n")
    status, printed = cli("triggers", mine.parent, tmp_path / "absent.csv", "--out", out)
    assert (status, out.exists()) == (2, False)
    assert "absent.csv: no such file" in printed
    assert cli("triggers", mine, "--out", mine)[0] == 2
    status, printed = cli("triggers", mine.parent, mine, "--out", out, "--rejected", tmp_path / "aside.csv")
    assert status == 0
    assert "mine.csv: late: no trigger time" in printed
    assert list(Table.read(tmp_path / "aside.csv")["name"]) == ["late"]
    assert list(Table.read(out)["name"]) == ["007"]


def test_cuts_keep_their_own_edges():
    rows = [
        ("2010-01-01T00:00:00.000", -10.0, 1.0, "", ""),
        ("2019-11-30T23:59:59.000", 10.0, 1.01, "", "cut_error"),
        ("2019-11-30T23:59:59.000", 10.0, 0.0, "", ""),
        ("2019-12-01T00:00:00.000", 50.0, 0.1, "", "cut_date"),
        ("2009-12-31T23:59:59.000", 50.0, 0.1, "", "cut_date"),
        ("2015-01-01T00:00:00.000", -9.9, 0.1, "", "cut_latitude"),
        ("2015-01-01T00:00:00.000", 50.0, 10.1, "", "cut_error"),
    ]
    table = Table(rows=rows, names=["trigger_time", "b", "error_radius", "default", "paper"])
    for preset in ("default", "paper"):
        assert list(failed_cuts(table, TriggerCuts.preset(preset))) == list(table[preset])


@pytest.mark.parametrize(
    "change", [{"max_error": -1}, {"min_latitude": 91}, {"start": "2020-01-01"}, {"stop": "x"}]
)
def test_impossible_cuts_are_refused(change):
    with pytest.raises(GrbrayError, match=next(iter(change))):
        TriggerCuts.preset("paper", **change)


@pytest.mark.parametrize("option", ["--out", "--rejected"])
def test_an_output_never_replaces_a_table_in_a_folder_of_triggers(cli, tmp_path, option):
    (tmp_path / "in").mkdir()
    for name in ("mine.csv", "more.csv"):
        (tmp_path / "in" / name).write_text(CLEAN)
    outputs = {"--out": tmp_path / "out.csv", option: tmp_path / "in" / ".." / "in" / "mine.csv"}
    status, printed = cli("triggers", tmp_path / "in", *(part for pair in outputs.items() for part in pair))
    assert (status, (tmp_path / "in" / "mine.csv").read_text()) == (2, CLEAN)
    assert "would be overwritten" in printed


@pytest.mark.parametrize("suffix", ["ecsv", "csv", "fits", "parquet", "tex"])
def test_a_rerun_does_not_read_its_output_back(cli, tmp_path, suffix):
    arguments = tmp_path, "--out", tmp_path / f"out.{suffix}", "--rejected", tmp_path / f"aside.{suffix}"
    for text in (CLEAN, CLEAN.replace("2013", "2014"), CLEAN):
        (tmp_path / "mine.csv").write_text(text)
        status, printed = cli("triggers", *arguments)
        assert (status, printed.splitlines()[0][-3:]) == (0, ": 1")


def test_a_looping_link_and_escape_codes_cost_only_themselves(cli, tmp_path):
    (tmp_path / "mine.csv").write_text(CLEAN + "\x1b[2Jx,\x1b[1m,1,1,1\n")
    (tmp_path / "loop").symlink_to("loop")
    status, printed = cli("triggers", tmp_path, "--out", tmp_path / "out.ecsv")
    assert (status, len(Table.read(tmp_path / "out.ecsv")), "\x1b" in printed) == (0, 1, False)
    assert "loop: not a file" in printed


def test_a_folder_of_triggers_is_no_folder_for_results(tmp_path):
    (tmp_path / "mine.csv").write_text(CLEAN)
    with pytest.raises(GrbrayError, match="write them elsewhere"):
        read_triggers(tmp_path, outputs=[tmp_path])
