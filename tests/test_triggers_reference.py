"""The published catalogues and real notices."""

import numpy as np
import pytest
from astropy.table import Table

from grbray.errors import GrbrayError
from grbray.sky.time import utc_to_agile
from grbray.tables import write_table
from grbray.triggers.cuts import TriggerCuts, failed_cuts
from grbray.triggers.read import read_triggers

PAPER_DETECTIONS = """100724B 110530A 120711A 121202A 130427A 130518A 130828A 131108A 141012A 141028A 160325A
160804A 160912A 170115B 170127C 170522A 170710B 180418A 180720B 190324B 190530A"""


@pytest.fixture(scope="module")
def merged(reference):
    return read_triggers([reference / "catalogs"])


def only(table, name):
    (row,) = table[table["name"] == name]
    return row


@pytest.mark.parametrize(
    ("file", "rows", "name", "clock", "uncertainty", "error", "containment", "source"),
    [
        ("gll_2flgc.fits", 186, "GRB130427A", "07:47:06.420", 0, 0.04, 0.9, "Fermi-LAT"),
        ("summary_general.txt", 1627, "GRB130427A", "07:47:57.512", 0, 0.016369, 0.9, "Swift-BAT"),
        ("grb_table.txt", 1891, "GRB130427A", "07:47:57.000", 1, 0.002, 0.9, "Swift-XRT"),
        ("Summary_table.txt", 8512, "GRB130427A", "07:47:06.000", 1, 0.000453, 0.393, "GRBweb"),
        ("GBM_bursts_flnc_band.fits", 2305, "GRB130427324", "07:47:06.420", 0, 0.0013, 0.68, "other"),
        ("fermigbrst.txt", 2586, "GRB130427324", "07:45:50.400", 86.4, 0.0013, 0.68, "other"),
    ],
)
def test_each_catalogue_accounts_for_every_row(
    reference, file, rows, name, clock, uncertainty, error, containment, source
):
    found = read_triggers([reference / "catalogs" / file])
    assert len(found.table) + len(found.rejected) == rows
    assert len(found.rejected) < rows / 100
    row = only(found.table, name)
    assert (row["trigger_time"], row["time_uncertainty"]) == (f"2013-04-27T{clock}", uncertainty)
    assert (row["ra"], row["dec"], row["b"]) == pytest.approx((173.14, 27.71, 72.5), abs=0.03)
    assert (row["error_radius"], row["error_containment"]) == pytest.approx((error, containment), abs=1e-6)
    assert row["position_source"].startswith(source)
    assert row["error_assumed"] == (file == "grb_table.txt")


def test_a_gbm_name_brackets_the_trigger(reference):
    rough, exact = (
        read_triggers([reference / "catalogs" / file]).table
        for file in ("fermigbrst.txt", "GBM_bursts_flnc_band.fits")
    )
    _, in_rough, in_exact = np.intersect1d(rough["name"], exact["name"], return_indices=True)
    delay = utc_to_agile(exact["trigger_time"][in_exact]) - utc_to_agile(rough["trigger_time"][in_rough])
    assert len(delay) == 2304
    assert np.all((delay > -1) & (delay < rough["time_uncertainty"][in_rough].value + 1))


def test_merged_bursts(merged):
    table = merged.table
    brightest = only(table, "GRB130427A")
    assert (brightest["trigger_time"], brightest["error_radius"]) == ("2013-04-27T07:47:06.420", 0.000453)
    assert brightest["sources"].count(";") == 5
    assert list(table["trigger_time"]) == sorted(table["trigger_time"])
    assert only(table, "GRB090510")["sources"].count("gll_2flgc") == 1
    # Thirteen seconds apart, in different parts of the sky.
    assert (only(table, "GRB100724A")["dec"], only(table, "GRB100724B")["dec"]) == pytest.approx(
        (-11, 76), abs=1
    )
    assert (only(table, "GRB180125A")["error_radius"], only(table, "GRB180125A")["position_source"]) == (
        1,
        "Fermi-GBM",
    )


def test_a_slip_in_one_catalogue_is_overruled_and_listed(merged):
    assert only(merged.table, "GRB130606B")["trigger_time"].startswith("2013-06-06T11:55")
    assert only(merged.table, "GRB230812B")["dec"] == pytest.approx(47.86, abs=0.01)
    assert only(merged.rejected, "GRB130606B")["reason"].startswith("time not used")
    assert only(merged.rejected, "GRB230812B")["reason"].startswith("position not used")


def test_the_papers_detections_pass_its_cuts(merged):
    kept = merged.table[failed_cuts(merged.table, TriggerCuts.preset("paper")) == ""]
    assert {f"GRB{name}" for name in PAPER_DETECTIONS.split()} <= set(kept["name"])


def test_the_merged_list_reads_back_unchanged(merged, tmp_path):
    write_table(merged.table, tmp_path / "all.csv")
    assert read_triggers([tmp_path / "all.csv"]).table.as_array().tolist() == merged.table.as_array().tolist()


def test_real_notices(reference):
    found = read_triggers([reference / "notices"])
    assert len(found.table) == 9
    assert sorted(found.rejected["reason"]) == ["retracted"] * 4 + ["retraction"] * 2 + ["test notice"] * 2
    gbm, lat = only(found.table, "Fermi 537755817"), only(found.table, "Fermi 793795080")
    assert (gbm["ra"], gbm["error_radius"], gbm["position_source"]) == (212.77, 5.2, "Fermi-GBM")
    assert (lat["trigger_time"], lat["ra"], lat["sources"].count(";")) == (
        "2026-02-26T10:38:18.840",
        41.9209,
        3,
    )
    (on_board,) = read_triggers(sorted((reference / "notices").glob("fermi_lat_pos_[iu]*"))).table
    assert (on_board["trigger_time"], on_board["ra"]) == ("2026-02-26T10:38:19.000", 42.3)


def test_the_inputs_that_were_once_misread(reference):
    expected = Table.read(reference / "inputs" / "expected.csv", format="ascii.csv")
    columns = {"neutrino-table.csv": "time=START,error=RA_ERR_PLUS", "date-in-name.csv": "time=Time"}
    aside = {"afterglow-time.xml": "afterglow image", "lat-met-holds-name.csv": "GRBDATE"}
    for case in expected:
        path = reference / "inputs" / case["file"]
        if case["file"] == "name-contradicts-trigger-name.csv":
            with pytest.raises(GrbrayError, match="contradicts the name bn170820900"):
                read_triggers(path)
            continue
        found = read_triggers(path, columns.get(case["file"]))
        if case["outcome"] == "aside":
            assert (len(found.table), found.rejected["reason"][0][:11]) == (0, "not a burst")
        elif case["outcome"] == "either" and case["file"] in aside:
            assert aside[case["file"]] in found.rejected["reason"][0]
        else:
            (row,) = found.table
            assert abs(np.diff(utc_to_agile([row["trigger_time"], case["trigger_time"]]))) < 0.01
            assert (row["ra"], row["dec"]) == pytest.approx((case["ra"], case["dec"]), abs=1e-4)
            assert case["error_radius"] is np.ma.masked or row["error_radius"] == case["error_radius"]


@pytest.mark.parametrize("kind", ["ascii.csv", "ascii.fixed_width", "ascii.ipac", "votable", "ascii.ecsv"])
@pytest.mark.parametrize(
    ("file", "columns"),
    [
        ("GBM_bursts_flnc_band.fits", "name ra dec lii bii trigger_time error_radius t90 t90_error"),
        ("gll_2flgc.fits", "GCNNAME GRBDATE GRBMET RA DEC ERR"),
    ],
)
def test_an_export_is_still_its_catalogue(reference, tmp_path, kind, file, columns):
    table = Table.read(reference / "catalogs" / file, unit_parse_strict="silent")[:40]
    table.meta.clear()
    table[columns.split()].write(tmp_path / "export", format=kind)
    exported, whole = read_triggers(tmp_path / "export").table, read_triggers(table).table
    for column in ("name", "trigger_time", "error_containment", "position_source"):
        assert list(exported[column]) == list(whole[column])
    assert exported["error_radius"].value == pytest.approx(whole["error_radius"].value, abs=1e-6)
    assert len(exported) == 40
