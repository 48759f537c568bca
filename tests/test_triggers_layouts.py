"""One made-up burst in many layouts: each is read as it is declared, or refused by name."""

import datetime
import json

import astropy.units as u
import numpy as np
import openpyxl
import pandas
import pytest
from astropy.coordinates import FK4, FK5, SkyCoord
from astropy.io import fits
from astropy.table import MaskedColumn, QTable, Table
from astropy.time import Time
from astropy.utils import iers
from hypothesis import given
from hypothesis import strategies as st

from grbray.errors import GrbrayError
from grbray.triggers.read import given_triggers, read_triggers

UTC = "2018-02-22T20:23:27.000"
with iers.conf.set_temp("auto_download", False), iers.conf.set_temp("auto_max_age", None):
    WHEN = Time(UTC)
    TT, TAI, GPS, TDB = WHEN.tt, WHEN.tai, WHEN.gps, WHEN.tdb
    MET, SINCE_2014 = ((WHEN - Time(day)).sec for day in ("2001-01-01", "2014-01-01"))
PLACE = SkyCoord(217.655, -0.6475, unit="deg", frame="fk5")
OLD, GALACTIC = PLACE.transform_to(FK4()), PLACE.galactic
B1950, LB = f"{OLD.ra.deg},{OLD.dec.deg}", f"{GALACTIC.l.deg},{GALACTIC.b.deg}"
REST = "217.655,-0.6475,0.05"


@pytest.fixture
def read(tmp_path):
    def read_text(text, columns=None):
        (tmp_path / "mine").write_text(text, encoding="utf-8")
        return read_triggers([tmp_path / "mine"], columns)

    return read_text


def assert_is_the_burst(found, containment=0.68):
    assert (len(found.table), list(found.rejected["reason"])) == (1, [])
    (row,) = found.table
    assert (row["trigger_time"], row["time_uncertainty"], row["error_assumed"]) == (UTC, 0, False)
    assert [row["ra"], row["dec"], row["error_radius"]] == pytest.approx([217.655, -0.6475, 0.05], abs=2e-4)
    assert row["error_containment"] == containment


@pytest.mark.parametrize(
    ("headings", "cells"),
    [
        ("JD", WHEN.jd),
        ("Julian Date (TT)", TT.jd),
        ("MJD_TT", TT.mjd),
        ("mjd (TAI)", TAI.mjd),
        ("EVENTMJD", WHEN.mjd),
        ("TJD", WHEN.mjd - 40000),
        ("unixtime", WHEN.unix),
        ("time (unix ms)", WHEN.unix * 1000),
        ("GPS", GPS),
        ("gps_time [s]", GPS),
        ("trigger_met", MET),
        ("Fermi MET (s)", MET),
        ("time", f"GPS {GPS}"),
        ("time", "2018:053:20:23:27"),
        ("time", "20180222T202327"),
        ("time (TAI)", TAI.iso),
        ("time,timesys", f"{TT.isot},TT"),
        ("time,clock", f"{MET},MET"),
        ("date (TT),time", TT.iso.replace(" ", ",")),
        ("time,time_zone", f"{UTC},UTC"),
        ("Date (dd/mm/yyyy),Time (hh:mm:ss)", "22/02/2018,20:23:27"),
        ("date,UT", "20180222,20:23:27"),
        ("MJD,UT", "58171,20:23:27"),
        ("year,month,day,hour,minute,second", "2018,2,22,20,23,27"),
        ("GRB,T0 (UT)", "180222B,20:23:27"),
        ("Discovery Date (UT)", "2018-02-22 20:23:27"),
        ("time,MJD,MET,date", f"{UTC},58171.85,{MET},2018-02-22"),
        ("trigger_time,time", f"{UTC},12.5"),
        ("trigger,time", f"812345,{UTC}"),
        ("trigger,date", f"812345,{UTC}"),
        ("time", '"Thu, 22 Feb 2018 20:23:27 GMT"'),
    ],
)
def test_times(read, headings, cells):
    assert_is_the_burst(read(f"{headings},ra,dec,error\n{cells},{REST}\n"))


@pytest.mark.parametrize(
    ("headings", "cells"),
    [
        ("RA (B1950),Dec (B1950),error", f"{B1950},0.05"),
        ("RA1950,DE1950,error", f"{B1950},0.05"),
        ("ra,dec,equinox,error", f"{B1950},1950.0,0.05"),
        ("ra,dec,system,error", f"{B1950},FK4,0.05"),
        ("ra,dec,frame,error", "217.655,-0.6475,icrs,0.05"),
        ("_RAJ2000,_DEJ2000,RAB1950,DEB1950,error", f"217.655,-0.6475,{B1950},0.05"),
        ("RA_ICRS,DE_ICRS,GLON,GLAT,ePos", f"217.655,-0.6475,{LB},0.05"),
        ("RAdeg,DEdeg,Err/arcmin", "217.655,-0.6475,3"),
        ("RAh,RAm,RAs,DE-,DEd,DEm,DEs,error", "14,30,37.2,-,0,38,51,0.05"),
        ("RA (h),RA (m),RA (s),Dec (d),Dec (m),Dec (s),error", "14,30,37.2,-00,38,51,0.05"),
        ("ra,ra_min,dec,dec_min,error", "14,30.62,-0,38.85,0.05"),
        ("ra (hours),dec,error", "14.5103333,-0.6475,0.05"),
        ("RA (h:m:s),Dec (d:m:s),error (″)", "14 30 37.2,−00 38 51,180"),
        ("ra (deg),dec,error", "217:39:18,-00:38.85,3'"),
        ("ra,dec,error", "217.655d,-0.6475 deg,180 arcsec"),
        ("ra_rad,dec_rad,error [mas]", f"{PLACE.ra.rad},{PLACE.dec.rad},180000"),
        ("ra,dec,error,error_unit", "217.655,-0.6475,3,arcmin"),
        ("ra,dec,err_deg,err_arcmin,t90,t90_err", f"{REST},3,10,1"),
    ],
)
def test_positions(read, headings, cells):
    assert_is_the_burst(read(f"time,{headings}\n{UTC},{cells}\n"))


@pytest.mark.parametrize("heading", ["err90", "error_90", "Error radius (deg; 90% CL)", "90% error [deg]"])
def test_a_containment_in_the_heading(read, heading):
    assert_is_the_burst(read(f"time,ra,dec,{heading}\n{UTC},{REST}\n"), 0.9)


VIZIER = """#
#   VizieR Astronomical Server vizier.cds.unistra.fr
#Coosys\tJ2000:\teq_FK5 J2000
#Column\tGRB\t(A7)\tBurst name\t[ucd=meta.id;meta.main]
#Column\tObs\t(A19)\tTrigger time (UTC)\t[ucd=time.epoch]
#Column\tRAJ2000\t(A10)\tRight ascension (J2000)\t[ucd=pos.eq.ra;meta.main]
#Column\tDEJ2000\t(A9)\tDeclination (J2000)\t[ucd=pos.eq.dec;meta.main]
#Column\tErr\t(F4.1)\tThe 68% error radius\t[ucd=stat.error]

GRB\tTime\tRAJ2000\tDEJ2000\tErr\tT90\te_T90
 \t"datime"\t"h:m:s"\t"d:m:s"\tarcmin\ts\ts
-------\t-------------------\t----------\t---------\t----\t---\t---
180222B\t2018-02-22T20:23:27\t14 30 37.2\t-00 38 51\t 3.0\t9.1\t0.2

#END#
"""
JOURNAL = """Title: Bursts
Authors: Nobody
Table: Positions
================================================================================
Byte-by-byte Description of file: t1.txt
--------------------------------------------------------------------------------
   Bytes Format Units  Label  Explanations
--------------------------------------------------------------------------------
   1- 15 F15.9  d      MJD    Trigger time
  17- 18 I2     h      RAh    Hour of right ascension (J2000)
  20- 21 I2     min    RAm    Minute of right ascension (J2000)
  23- 26 F4.1   s      RAs    Second of right ascension (J2000)
      28 A1     ---    DE-    Sign of the declination (J2000)
  29- 30 I2     deg    DEd    Degree of declination (J2000)
  32- 33 I2     arcmin DEm    Arcminute of declination (J2000)
  35- 36 I2     arcsec DEs    Arcsecond of declination (J2000)
  38- 40 I3     arcsec Err    Error radius
--------------------------------------------------------------------------------
58171.849618056 14 30 37.2 -00 38 51 180
"""


@pytest.mark.parametrize(
    "text",
    [
        VIZIER,
        VIZIER.replace("\tTime\t", "\tObs\t"),
        JOURNAL,
        f"time,ra,dec,error,15-25 keV,25-50 keV,note\n{UTC},{REST},n/a,n/a,seen 3 arcmin off in MET\n",
        f"| time | ra | dec | error |\n|:--|--:|--:|---|\n| {UTC} | {REST.replace(',', ' | ')} |\n",
        f"# time ra dec error [arcmin]\n{UTC.replace('T', ' ')} 217.655 -0.6475 3\n",
        f"#time,ra,dec,error\n#,deg,deg,arcsec\n{UTC},217.655,-0.6475,180\n",
        f"time,ra,dec,error\n{UTC},{REST}\n\nerror (arcmin),dec,ra,time\n3,-0.6475,217.655,{UTC}\n",
        f"time,ra,dec,error\n,,,arcmin\ntime,ra,dec,error\n{UTC},217.655,-0.6475,3\n",
        f"# Errors were in arcmin, and times in TT\ntime (UTC),ra,dec,error (deg)\n{UTC},{REST}\n",
        json.dumps([{"name": "a", "trigger_time": UTC, "ra": 217.655, "dec": -0.6475, "err_arcmin": 3}]),
    ],
)
def test_text_layouts(read, text):
    assert_is_the_burst(read(text))


@pytest.mark.parametrize(
    ("headings", "cells", "cause"),
    [
        ("time (JST),ra,dec", f"{UTC},1,2", "cannot use 'jst'"),
        ("time (UTC+2),ra,dec", f"{UTC},1,2", r"cannot use '\+'"),
        ("BJD,time,ra,dec", "2458172.35,,1,2", "no trigger time"),
        ("MJD (TDB),ra,dec", "58171.8496,1,2", "cannot use 'tdb'"),
        ("Swift MET,ra,dec", "541023812,1,2", "--columns"),
        ("time (TT),ra,dec", f"{UTC}Z,1,2", "is in UTC"),
        ("time (TT),ra,dec", "446415807,1,2", "has no epoch"),
        ("trigger,ra,dec", "541023812,1,2", "has no epoch"),
        ("name,time,ra,dec", "GRB 180222B,541023812,1,2", "contradicts the name"),
        ("time,MJD,ra,dec", f"{UTC},{TT.mjd},1,2", "but 'MJD' gives"),
        ("date,time,ra,dec", f"2018-02-24,{UTC},1,2", "but 'date' gives"),
        ("date,time,MJD,ra,dec", "2018-02-22,20:23:27,58175,1,2", "but 'MJD' gives"),
        ("TRIGTIME,ra,dec", "541023812,1,2", "has no epoch"),
        ("time,mission,ra,dec", "541023812,Fermi,1,2", "has no epoch"),
        ("MET,instrument,ra,dec", "541023812,Swift/BAT,1,2", "drifts"),
        ("time,ra,dec,error\n,,,furlong", f"{UTC},1,2,3", "furlong"),
        ("time,ra,dec,error\nUTC,deg,deg,1/60 deg", f"{UTC},1,2,3", "cannot use '1'"),
        ("time,ra,dec,size (arcmin)", f"{UTC},1,2,3", "may be an error"),
        ("mjd,ra,dec", "58171,1,2", "no time of day"),
        ("time,ra,dec", "20:23:27,1,2", "has no date"),
        ("time,tz,ra,dec", f"{UTC},CET,1,2", "'tz' may qualify the time, but 'CET'"),
        ("time,ms,ra,dec", f"{UTC},250,1,2", "'ms' may be a part of 'time'"),
        ("time,ra,,,dec,,", f"{UTC},14,30,37,10,38,49", "column 3 has no heading"),
        ("time,ra,m,s,dec,m,s", f"{UTC},14,30,37,10,38,49", "'m' may be a part of 'ra'"),
        ("time,ra,dec,l,b", f"{UTC},1,2,30,40", "deg from 'l' and 'b'"),
        ("time,ra (deg),dec", f"{UTC},14:30:37,2", "looks like hours"),
        ("time,ra (hms),dec", f"{UTC},14.3037,2", "not written as hms"),
        ("time,ra (J2000),dec (B1950)", f"{UTC},1,2", "B1950 and J2000"),
        ("time,ra,dec,frame", f"{UTC},1,2,galactic", "'frame' may qualify the ra"),
        ("time,ra (rad),dec (rad),error", f"{UTC},1,1,0.1", "no unit is stated"),
        ("time,ra,dec,error (s)", f"{UTC},1,2,3", "cannot use 's'"),
        ("time,ra,dec,error (3 sigma)", f"{UTC},1,2,3", "cannot use '3'"),
        ("time,ra,dec,error (h)", f"{UTC},1,2,3", "cannot use 'h'"),
        ("time,ra,dec,T90,error", f"{UTC},1,2,30,3", "may be the error of 'T90'"),
        ("time,ra,dec,e_RA,e_DE", f"{UTC},1,2,3,3", "'e_RA' may be an error"),
        ("time,ra,dec,r90", f"{UTC},1,2,3", "'r90' may be an error"),
        ("time,ra,dec,error,sys_err", f"{UTC},1,2,3,3", "'sys_err' may be an error"),
        ("time,ra,dec,err_deg,err_arcmin", f"{UTC},1,2,3,3", "contradicts 'err_arcmin'"),
        ("time,ra,dec,time_uncertainty", f"{UTC},1,2,1e12", "not between 0 and one day"),
        ("# errors in arcmin\ntime,ra,dec,error", f"{UTC},1,2,3", "mentions 'arcmin'"),
        ("Times are TT\ntime,ra,dec", f"{UTC},1,2", "mentions 'TT'"),
        ("time,ra (deg),dec (deg)", f"{UTC},1,2\n# equinox B1950", "mentions 'B1950'"),
        ("when,x,y", f"{UTC},1,2", "when,x,y.*--columns"),
    ],
)
def test_what_is_not_fully_understood_is_refused_by_name(read, headings, cells, cause):
    with pytest.raises(GrbrayError, match=cause):
        read(f"{headings}\n{cells}\n")


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        (f"when,x,y,size\n{UTC},{REST}", "time=when, ra=X, dec=y, error=size"),
        (
            f"when;x;y;size\n{MET};217.655;-0.6475;3",
            {"time": "when:MET", "ra": "x", "dec": "y", "error": "size:arcmin"},
        ),
        (f"T,lon,lat,r (arcmin)\n{TT.mjd},{LB},3", "time=T:MJD TT,l=lon,b=lat,error_radius=r"),
        (f"time,MJD,ra,dec,error\n{UTC},50000.5,{REST}", "time=time"),
        (f"time,ra,dec,error,l,b\n{UTC},{REST},1,2", "ra=ra,dec=dec"),
        (f"time,ra,dec,error,sys_err\n{UTC},{REST},1", "ignore=sys_err"),
        (f"# in arcmin\ntime,ra,dec,error (1 sigma)\n{UTC},217.655,-0.6475,3", "error=error:arcmin 68%"),
        (f"name,time,ra,dec,error\nGRB180101A,{UTC},{REST}", "time=time:UTC"),
        (f"day,clock,ra,dec,error\n2018-02-22,20:23:27,{REST}", "date=day,time=clock"),
    ],
)
def test_columns_map_any_table(read, text, columns):
    assert_is_the_burst(read(text, columns))


@pytest.mark.parametrize(
    ("columns", "cause"),
    [("time=absent", "no table has.*absent"), ("colour=ra", "colour"), ("time", "ROLE=HEADING"), (3, "text")],
)
def test_columns_that_do_not_fit_are_refused(read, columns, cause):
    with pytest.raises(GrbrayError, match=cause):
        read(f"time,ra,dec\n{UTC},1,2", columns)


def test_a_time_error_reaches_both_ways_and_a_faulty_one_costs_its_row(read):
    found = read(f"time,time_err (min),ra,dec\n{UTC},0.5,1,2\n{UTC},1e300,3,4\n")
    assert found.table["trigger_time", "time_uncertainty"].as_array().tolist() == [
        ("2018-02-22T20:22:57.000", 60)
    ]
    assert len(found.rejected) == 1


def burst_table(time, place=(217.655, -0.6475), **options):
    return Table({"TIME": time, "RA": [place[0]], "DEC": [place[1]], "ERROR": [3] * u.arcmin}, **options)


FERMI = {"MJDREFI": 51910, "MJDREFF": 7.428703703703703e-4, "TIMESYS": "TT"}


@pytest.mark.parametrize("kind", ["fits", "primary header", "ascii.ecsv"])
@pytest.mark.parametrize(
    ("time", "keywords"),
    [
        ([MET] * u.s, FERMI),
        ([MET / 86400] * u.d, FERMI),
        ([MET / 86400], FERMI | {"TIMEUNIT": "d"}),
        ([MET - 1000], FERMI | {"TIMEZERO": 1000.0}),
        ([SINCE_2014], {"MJDREF": 56658.0, "TIMESYS": "UTC"}),
        ([SINCE_2014 + 35], {"DATEREF": "2014-01-01", "TIMESYS": "TAI"}),
        ([WHEN.unix], {"MJDREF": 40587.0}),
        ([GPS], {"JDREF": 2444244.5, "TIMESYS": "GPS"}),
        ([MET + 15], FERMI | {"TELESCOP": "SWIFT", "UTCFINIT": -20.0}),
        ([446415807.0], {"MJDREFI": 53005, "MJDREFF": 7.66e-4, "TIMESYS": "TT"}),
        ([TT.isot], {"TIMESYS": "TT"}),
        ([TDB.mjd] * u.d, {"TIMESYS": "TDB", "TREFPOS": "GEOCENTER"}),
    ],
)
def test_a_declared_epoch_and_scale(tmp_path, kind, time, keywords):
    if kind == "primary header":
        units = [fits.PrimaryHDU(header=fits.Header(keywords)), fits.table_to_hdu(Table({"START": [1.0]}))]
        fits.HDUList([*units, fits.table_to_hdu(burst_table(time))]).writeto(tmp_path / "t")
    else:
        burst_table(time, meta=keywords).write(tmp_path / "t", format=kind)
    assert_is_the_burst(read_triggers(tmp_path / "t"))


def test_another_telescopes_seconds_are_not_taken_for_agiles(tmp_path):
    burst_table([MET], meta={"TELESCOP": "GLAST"}).write(tmp_path / "t.fits")
    with pytest.raises(GrbrayError, match="no epoch"):
        read_triggers(tmp_path / "t.fits")


@pytest.mark.parametrize("frame", [FK4(), FK4(equinox="B1900"), FK5(equinox="J1975")])
def test_a_declared_equinox(tmp_path, frame):
    there = PLACE.transform_to(frame)
    keywords = {"EQUINOX": round(frame.equinox.jyear), "RADESYS": frame.name.upper()}
    burst_table([UTC], (there.ra.deg, there.dec.deg), meta=keywords).write(tmp_path / "t.fits")
    assert_is_the_burst(read_triggers(tmp_path / "t.fits"))
    assert_is_the_burst(
        given_triggers(None, TT, SkyCoord(there.ra, there.dec, frame=frame), None, 180 * u.arcsec)
    )


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [
        (FERMI | {"TIMEREF": "SOLARSYSTEM"}, "SOLARSYSTEM"),
        (FERMI | {"TIMESYS": "TDB"}, "barycentre"),
        (FERMI | {"TIMESYS": "LOCAL"}, "LOCAL"),
        (FERMI | {"TELESCOP": "SWIFT"}, "UTCFINIT"),
        (FERMI | {"RADESYS": "GAPPT"}, "GAPPT"),
    ],
)
def test_a_declaration_that_cannot_be_used(keywords, cause):
    with pytest.raises(GrbrayError, match=cause):
        read_triggers(burst_table([MET], meta=keywords))


@pytest.mark.parametrize("kind", ["fits", "ascii.ecsv", "parquet", "memory"])
def test_time_and_skycoord_columns_under_any_name(tmp_path, kind):
    table = QTable({"when": TT.reshape(1), "where": OLD.reshape(1), "error": [3] * u.arcmin})
    if kind != "memory":
        table.write(tmp_path / "t", format=kind)
    assert_is_the_burst(read_triggers(table if kind == "memory" else tmp_path / "t"))


def votable(systems, time_field, time, ra_field='name="ra"', dec_field='name="dec"', place="217.655,-0.6475"):
    fields = (time_field, ra_field, dec_field, 'name="error" unit="arcsec"')
    cells = "".join(f"<TD>{cell}</TD>" for cell in (time, *place.split(","), 180))
    return f"""<VOTABLE version="1.4"><RESOURCE>{systems}<TABLE>
    {"".join(f'<FIELD datatype="double" {field}/>' for field in fields)}
    <DATA><TABLEDATA><TR>{cells}</TR></TABLEDATA></DATA></TABLE></RESOURCE></VOTABLE>"""


def timesys(origin, scale, place="TOPOCENTER"):
    return f'<TIMESYS ID="t" timeorigin="{origin}" timescale="{scale}" refposition="{place}"/>'


@pytest.mark.parametrize(
    "text",
    [
        votable(timesys("JD-origin", "TAI"), 'name="time" unit="d" ref="t"', TAI.jd),
        votable(timesys(2458000, "UTC"), 'name="obs" ucd="time.epoch" ref="t"', WHEN.jd - 2458000),
        votable(timesys(2451910.5, "UTC"), 'name="time" unit="s" ref="t"', MET),
        votable(timesys("MJD-origin", "TT"), 'name="MJD"', TT.mjd),
        votable("", 'name="time" unit="mjd"', WHEN.mjd, 'name="ra" unit="degree"'),
        votable("", 'name="mjd"', WHEN.mjd, 'name="ra" unit="h"', place="14.5103333,-0.6475"),
        votable('<COOSYS ID="c" system="eq_FK4"/>', 'name="mjd"', WHEN.mjd, place=B1950),
        votable(
            "", 'name="mjd"', WHEN.mjd, 'name="x" ucd="pos.eq.ra;meta.main"', 'name="y" ucd="pos.eq.dec"'
        ),
    ],
)
def test_votables(read, text):
    assert_is_the_burst(read(text))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (votable(timesys("MJD-origin", "TDB", "BARYCENTER"), 'name="time" ref="t"', 58171.8), "BARYCENTER"),
        (votable(timesys("MJD-origin", "TT"), 'name="mjd_utc" ref="t"', 58171.8), "both TT and UTC"),
        (votable('<COOSYS ID="c" system="ecl_FK5"/>', 'name="mjd"', 58171.8), "ECL_FK5"),
        (votable("", 'name="mjd"', 58171.8, 'name="ra" unit="pix"'), "pix"),
    ],
)
def test_votables_that_cannot_be_used(read, text, cause):
    with pytest.raises(GrbrayError, match=cause):
        read(text)


def test_typed_cells_keep_their_precision_and_their_masks():
    table = Table({"mjd": np.float32([WHEN.mjd] * 2), "ra": MaskedColumn([1, 2], mask=[0, 1]), "dec": [0, 0]})
    table.meta["weights"] = np.arange(3)
    found = read_triggers(table)
    (row,) = found.table
    assert 0 < (WHEN.unix - Time(row["trigger_time"]).unix) < row["time_uncertainty"] < 900
    assert list(found.rejected["reason"]) == ["no RA"]


def test_a_data_frame_keeps_its_time_zone(tmp_path):
    time = pandas.Timestamp(UTC + "Z").tz_convert("Asia/Tokyo")
    pandas.DataFrame({"time": [time], "ra": 217.655, "dec": -0.6475, "error": 0.05}).to_parquet(
        tmp_path / "t"
    )
    assert_is_the_burst(read_triggers(tmp_path / "t"))


def test_a_workbook_with_notes_a_title_and_typed_cells(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes on the list"])
    sheet = book.create_sheet()
    clocks = datetime.time(20, 23, 27), datetime.time(14, 30, 37, 200_000)
    for row in (["Bursts"], [], [None, "GRB", "Date", "Time", "RA", "Dec", "Error"], [None] * 6 + ["arcmin"]):
        sheet.append(row)
    sheet.append([None, 180222, datetime.date(2018, 2, 22), *clocks, -0.6475, 3])
    book.save(tmp_path / "t.xlsx")
    assert_is_the_burst(found := read_triggers(tmp_path / "t.xlsx"))
    assert list(found.table["name"]) == ["180222"]


@pytest.mark.parametrize(
    "arguments",
    [
        (WHEN, PLACE.ra, PLACE.dec, 3 * u.arcmin),
        (446415807 * u.s, PLACE.ra.to("hourangle"), PLACE.dec.to("rad"), "3'"),
        (WHEN.datetime, GALACTIC, None, np.float32(0.05)),
    ],
)
def test_one_trigger_from_astropy_objects(arguments):
    assert_is_the_burst(given_triggers(None, *arguments))


ABSURD = [
    10**5000,
    1e308,
    -1e308,
    float("nan"),
    float("inf"),
    1j,
    True,
    [1, 2],
    [1, 2] * u.deg,
    3 * u.m,
    object(),
]


@pytest.mark.parametrize("value", ABSURD, ids=map(str, range(len(ABSURD))))
@pytest.mark.parametrize("position", range(4))
def test_absurd_values_are_refused_plainly(value, position):
    arguments = [UTC, 1, 2, 3]
    arguments[position] = value
    with pytest.raises(GrbrayError):
        given_triggers(None, *arguments)
    with pytest.raises(GrbrayError):
        read_triggers(value)


CELLS = st.one_of(
    st.text("0123456789eE+-.,: hdmTZ/'", max_size=12), st.floats(), st.integers(), st.text(max_size=4)
)


@given(st.lists(st.tuples(st.integers(1, 6), CELLS), min_size=20, max_size=20))
def test_any_cell_costs_at_most_its_row(spoilt):
    rows = [["sound", UTC, 217.655, -0.6475, 0.05, 0, 0.68] for _ in range(len(spoilt) + 1)]
    for number, (place, cell) in enumerate(spoilt):
        rows[number][0], rows[number][place] = f"spoilt {number}", cell
    names = ["name", "time", "ra", "dec", "error", "time_uncertainty", "containment"]
    found = read_triggers(Table(np.array(rows, object), names=names))
    assert "sound" in found.table["name"]
    assert len(found.table) + len(found.rejected) == len(rows)


GBM_NAMED = "name,trigger_time,ra,dec"  # with such a name, a table is taken for GBM's catalogue


@pytest.mark.parametrize(
    ("headings", "cells", "containment"),
    [
        ("error_radius (90%)", f"{UTC},{REST}", 0.9),
        ("error_radius,containment", f"{UTC},{REST},90%", 0.9),
        ("error_radius,error_unit", f"{UTC},217.655,-0.6475,3,arcmin", 0.68),
        ("error_radius,timesys", f"{TT.isot},{REST},TT", 0.68),
        ("error_radius,equinox", f"{UTC},{B1950},0.05,1950", 0.68),
    ],
)
def test_a_table_with_a_catalogues_headings_is_read_as_it_is_declared(read, headings, cells, containment):
    assert_is_the_burst(read(f"{GBM_NAMED},{headings}\nGRB180222850,{cells}"), containment)


def test_a_table_with_grbwebs_headings_is_read_as_it_is_declared(read):
    for heading, time in (("t0 (TT)", TT.isot), ("mjd (TT)", TT.mjd), ("mjd (T0)", WHEN.mjd)):
        (row,) = read(f"grb_name,{heading},ra,decl,pos_error (arcmin 90%)\nGRB180222A,{time},1,2,3").table
        assert (row["trigger_time"], row["error_radius"], row["error_containment"]) == (UTC, 0.05, 0.9)


@pytest.mark.parametrize(
    ("text", "earliest", "uncertainty"),
    [
        (f"{GBM_NAMED},time_uncertainty\nGRB180222850,{UTC},1,2,100", "20:23:27", 100),
        ("grb_name,mjd,ra,decl,pos_error\nGRB180222A,58171.85,1,2,3", "20:16:48", 864),
        ("grb_name,t0,ra,decl,pos_error\nGRB180222A,20:23,1,2,3", "20:23:00", 60),
        ("time,ra,dec\n58171.85 MJD,1,2", "20:16:48", 864),
        ("time,ra,dec\nTJD 18171.85,1,2", "20:16:48", 864),
        ("time,ra,dec\nMJD 58171.85 TAI,1,2", "20:16:11", 864),
        (f"time,ra,dec\n{MET:.0f} MET,1,2", "20:23:27", 0),
        ("date,time,ra,dec\n2018-02-22 00:00:00,20:23:27,1,2", "20:23:27", 0),
        ("year,month,day,hour,minute,second (TAI),ra,dec\n2018,2,22,20,24,4,1,2", "20:23:27", 0),
        ("year,month,day,hour,min,sec,ra,dec\ny,m,d,TAI,min,s,deg,deg\n2018,2,22,20,24,4,1,2", "20:23:27", 0),
    ],
)
def test_a_time_is_as_precise_as_it_is_written(read, text, earliest, uncertainty):
    (row,) = read(text).table
    assert (row["trigger_time"], row["time_uncertainty"]) == (f"2018-02-22T{earliest}.000", uncertainty)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("date,ra,dec\n2018-02-22 00:00:00,1,2\n2018-02-23 00:00:00,1,2", "has no time of day"),
        ("grb_name,mjd,ra,decl,pos_error\nGRB180222A,58171,1,2,3", "has no time of day"),
        ("year,month,day,hour,minute,second (JST),ra,dec\n2018,2,23,5,23,27,1,2", "cannot use 'jst'"),
        ("year,month,day,hour,minute,second,ms,ra,dec\n2018,2,22,20,23,26,900,1,2", "'ms' may be a part"),
        (f"time,ra,dec\n{UTC},+05:41:56,03h32m33s", "cannot read the Dec"),
        (f"time,ra,dec,error,cl\n{UTC},{REST},3", "containment 3.0 is not a fraction"),
        (f"{GBM_NAMED},time_zone\nGRB180222850,{UTC},1,2,CET", "'time_zone' may qualify the time"),
    ],
)
def test_what_would_give_a_wrong_time_or_place_is_refused(read, text, cause):
    with pytest.raises(GrbrayError, match=cause):
        read(text)


def test_a_description_gives_the_unit_and_warns_of_another_epoch():
    table = Table({"time": [UTC], "ra": [217.655 / 15], "dec": [np.radians(-0.6475)], "error": [0.05 * 60]})
    for name, unit in {"ra": "hours", "dec": "radians", "error": "arcminutes"}.items():
        table[name].description = f"In {unit}"
    assert_is_the_burst(read_triggers(table))
    table["time"] = MaskedColumn([MET], description="Seconds since 2001-01-01")
    with pytest.raises(GrbrayError, match="has no epoch"):
        read_triggers(table)


def test_gbms_catalogue_keeps_its_systematic_error_under_headings_in_words(read):
    (row,) = read(f"Name,Trigger Time,RA,Dec,Error Radius\nGRB180222850,{UTC},1,2,3").table
    assert (row["position_source"], row["error_radius"]) == ("Fermi-GBM", 3)
