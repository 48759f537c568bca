"""Made-up notices in GCN's three forms: which are bursts, and which has the last word."""

import json
from email.message import EmailMessage

import pytest

from grbray.triggers.read import read_triggers

TIME = "2018-05-15T04:10:20.500"
TEXT = """TITLE:           GCN/FERMI NOTICE
NOTICE_DATE:     Tue 15 May 18 04:11:02 UT
NOTICE_TYPE:     Fermi-GBM Ground Position
RECORD_NUM:      57
TRIGGER_NUM:     548050225
GRB_RA:          120.000d {+08h 00m 00s} (J2000),
                 120.200d {+08h 00m 48s} (current),
                 119.400d {+07h 57m 36s} (1950)
GRB_DEC:         -15.500d {-15d 30' 00"} (J2000),
GRB_ERROR:       3.00 [deg radius, statistical only]
GRB_DATE:        18253 TJD;   135 DOY;   18/05/15
GRB_TIME:        15020.50 SOD {04:10:20.50} UT
COMMENTS:        A made-up notice, with a line so long that a mail program has to fold it: = µ ========
"""
FLIGHT = TEXT.replace("Ground", "Flight").replace("120.000d", "130.000d")
BAT = (
    TEXT.replace("FERMI", "SWIFT")
    .replace("Fermi-GBM Ground", "Swift-BAT GRB")
    .replace("548050225", "830001,   Seg_Num: 0")
    .replace("deg radius", "arcmin radius")
)
XRT = (
    BAT.replace("BAT GRB", "XRT")
    .replace("arcmin radius, statistical only", "arcsec radius, statistical plus systematic, 90% containment")
    .replace("GRB_DATE", "IMG_START_DATE")
    .replace("GRB_TIME:        15020.50 SOD {04:10:20.50}", "IMG_START_TIME:  15920.50 SOD {04:25:20.50}")
)


def voevent(label, ra=120, radius=3, system="UTC-FK5-GEO", time=TIME, sent="04:11", cites="", **params):
    listed = "".join(f'<Param name="{name}" value="{value}"/>' for name, value in params.items())
    return f"""<VOEvent role="observation" ivorn="ivo://gcn/{label}"><Who><Date>2018-05-15T{sent}:00</Date></Who>
    <What>{listed}</What><WhereWhen><AstroCoords coord_system_id="{system}"><ISOTime>{time}</ISOTime>
    <Position2D unit="deg"><C1>{ra}</C1><C2>-15.5</C2><Error2Radius>{radius}</Error2Radius></Position2D>
    </AstroCoords></WhereWhen>{f'<EventIVORN cite="supersedes">ivo://gcn/{cites}</EventIVORN>' * bool(cites)}
    </VOEvent>"""


def in_json(**fields):
    usual = {"alert_type": "initial", "trigger_time": TIME, "ra": 120, "dec": -15.5, "ra_dec_error": 3}
    return json.dumps({key: value for key, value in (usual | fields).items() if value is not None})


def mail(text, encoding):
    message = EmailMessage()
    message["Subject"] = "GCN/FERMI_GBM_GND_POSITION"
    message.set_content(text, cte=encoding)
    message.add_alternative(f"<pre>{text}</pre>", subtype="html")
    return message.as_string()


@pytest.fixture
def read(tmp_path):
    def read_notices(*texts):
        for number, text in enumerate(texts):
            (tmp_path / str(number)).write_bytes(text.encode())
        return read_triggers([tmp_path / str(number) for number in range(len(texts))])

    return read_notices


def bursts(found, *columns):
    return found.table[["trigger_time", "ra", "error_radius", *columns]].as_array().tolist()


@pytest.mark.parametrize(
    "text",
    [
        TEXT,
        TEXT.replace("\n", "\r\n"),
        FLIGHT + "\n////////////////////\n" + TEXT,
        "From: a colleague\nSubject: Fwd\n\n" + "".join(f"> {line}\n" for line in TEXT.splitlines()),
        mail(TEXT, "quoted-printable"),
        mail(TEXT, "base64").replace("\n", "\r\n"),
        "".join(
            f"From gcn@example.org Tue May 15 04:11:02 2018\n{mail(one, 'base64')}\n"
            for one in (FLIGHT, TEXT)
        ),
        voevent("Fermi#GBM_Gnd_Pos_1", system="FK5-UTC-GEO", TrigID=548050225),
        voevent(
            "Fermi#GBM_Gnd_Pos_1", system="TT-ICRS-TOPO", time="2018-05-15T04:11:29.684", TrigID=548050225
        ),
        in_json(instrument="GBM", id=[548050225], containment_probability=0.68, systematic_included=False),
    ],
)
def test_one_notice_in_every_form(read, text):
    assert bursts(read(text), "name", "error_containment", "position_source") == [
        (TIME, 120, 3, "Fermi 548050225", 0.68, "Fermi-GBM")
    ]


@pytest.mark.parametrize(
    "text",
    [
        FLIGHT.replace("statistical only", "statistical plus systematic"),
        in_json(instrument="Fermi-GBM", systematic_included=True),
        in_json(
            **{"$schema": "https://gcn.nasa.gov/schema/main/gcn/notices/fermi/gbm/t"},
            systematic_included=True,
        ),
    ],
)
def test_a_systematic_error_is_not_added_twice(read, text):
    assert list(read(text).table["position_source"]) == ["Fermi-GBM with systematic"]


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (FLIGHT + "MOST_LIKELY:      95%  Solar Flare", "classed as Solar Flare"),
        (TEXT.replace("GBM Ground", "LAT Monitor"), "monitored source"),
        (TEXT.replace("Ground", "Test"), "test notice"),
        (TEXT.replace("15020.50", "15000.50"), "contradict"),
        (TEXT.replace("18253", "18254"), "cannot read one time"),
        (TEXT.replace("[deg", "[pixel"), "pixel"),
        (BAT + "COMMENTS: This trigger came while the StarTracker had lost lock.", "lost lock"),
        (BAT + "COMMENTS: This matches a source in the on-board catalog: Sco X-1", "known source"),
        (BAT.replace("BAT GRB Position", "S/C_Slew"), "pointing"),
        (XRT, "afterglow image"),
        (voevent("SWIFT#UVOT_Pos_1", TrigID=1), "afterglow image"),
        (voevent("Fermi#GBM_Flt_Pos_1", Most_Likely_Index=8), "SOLAR_FLARE"),
        (voevent("Fermi#GBM_Flt_Pos_1", Most_Likely_Index=3), "BELOW_HORIZON"),
        (voevent("Fermi#GBM_Flt_Pos_1", Most_Likely_Index=19), "TGF"),
        (voevent("GECAM#FLT_1", SRC_CLASS="SOLAR FLARE"), "SOLAR FLARE"),
        (voevent("MAXI#Known_Source_1"), "monitored source"),
        (voevent("INTEGRAL#Point_Dir_1"), "pointing"),
        (voevent("SWIFT#1", Packet_Type=84), "monitored source"),
        (voevent("SWIFT#BAT_GRB_Pos_1", ImTrig_during_ST_LoL="true"), "lost lock"),
        (voevent("SWIFT#BAT_GRB_Pos_1", system="TDB-ICRS-BARY"), "TDB-ICRS-BARY"),
        (voevent("SWIFT#BAT_GRB_Pos_1", system="UTC-FK4-GEO"), "UTC-FK4-GEO"),
        (in_json(classification={"GRB": 0.1, "BELOW_HORIZON": 0.9}), "BELOW_HORIZON"),
        (in_json(alert_tense="commanded"), "commanded"),
        (in_json(trigger_time="2018-05-15"), "not given to the second"),
        (in_json(ra=10**400), "too large"),
    ],
)
def test_what_is_no_burst_is_set_aside(read, text, reason):
    found = read(text)
    assert len(found.table) == 0
    assert reason in found.rejected["reason"][0]


def test_a_class_holds_for_the_trigger_until_a_later_word(read):
    flare = FLIGHT + "MOST_LIKELY: 95% Solar Flare"
    assert bursts(read(flare, TEXT)) == []
    assert bursts(read(flare, TEXT.replace("Ground", "Final"))) == [(TIME, 120, 3)]
    assert bursts(read(FLIGHT + "MOST_LIKELY: 95% Below Horizon", TEXT)) == [(TIME, 120, 3)]


def test_an_image_gives_the_position_and_the_trigger_the_time(read):
    assert bursts(read(XRT, BAT), "position_source") == [(TIME, 120, pytest.approx(3 / 3600), "Swift-XRT")]


@pytest.mark.parametrize(
    "texts",
    [
        (voevent("INTEGRAL#Wakeup_8", 100, 1, TrigID=8), voevent("INTEGRAL#Refined_8", TrigID=8)),
        (voevent("AGILE#GRB_Ground_8", 100, 1, TrigID=8), voevent("AGILE#GRB_Refined_8", TrigID=8)),
        (
            voevent("AMON#ICECUBE_GOLD_a", 100, 1, event_id=8),
            voevent("AMON#ICECUBE_GOLD_b", event_id=8, rev=1),
        ),
        (voevent("Other#first", 100, 1), voevent("Other#second", sent="04:12")),
        (voevent("Other#a", 100, 1, time="2018-05-15T04:10:19"), voevent("Other#b", cites="Other#a")),
        (voevent("Fermi#LAT_Updated_Pos", 100, 1, TrigID=8), voevent("Fermi#LAT_Offline_Pos", TrigID=8)),
        (in_json(id="8", ra=100, ra_dec_error=1), in_json(id="8", alert_type="update")),
        (in_json(ra=100, ra_dec_error=1) + "\n" + in_json(record_number=2),),
    ],
)
def test_an_update_from_any_mission_replaces(read, texts):
    assert bursts(read(*texts)) == bursts(read(*texts[::-1])) == [(TIME, 120, 3)]


@pytest.mark.parametrize(
    ("text", "radius"),
    [
        (voevent("SWIFT#BAT_GRB_Pos_1", radius=0), 0.05),
        (voevent("MAXI#Unknown_Source_1", radius=""), 1),
        (TEXT.replace("3.00", "-1.00"), 5),
        (in_json(ra_dec_error=None), 1),
    ],
)
def test_a_missing_radius_is_assumed(read, text, radius):
    assert bursts(read(text), "error_assumed") == [(TIME, 120, radius, True)]


def test_a_number_used_again_is_another_trigger(read):
    texts = (voevent("GECAM#FLT", time=f"{year}-05-15T04:10:20", Trigger_Number=8) for year in (2021, 2023))
    assert len(read(*texts).table) == 2


def test_a_text_notice_may_state_its_containment_with_decimals(tmp_path):
    (tmp_path / "notice.txt").write_text(BAT.replace("statistical only", "68.3% containment"))
    assert read_triggers(tmp_path / "notice.txt").table["error_containment"][0] == pytest.approx(0.683)
