"""Notices in any order, and one burst in several sources."""

import json

import numpy as np
import pytest
from astropy.table import Table
from hypothesis import given
from hypothesis import strategies as st

from grbray.triggers.read import read_triggers

TIME = "2015-06-30T12:00:00.50"
GBM_HEADER = "trigger_name|ra|dec|error_radius\n"


def voevent(label, trigger, place=(0, 0, 0), time=TIME, sent="12:01", role="observation", extra=""):
    identifier = f'<Param name="TrigID" value="{trigger}"/>' if trigger else ""
    return f"""<v:VOEvent xmlns:v="http://www.ivoa.net/xml/VOEvent/v2.0" role="{role}" ivorn="ivo://gcn/{label}">
    <Who><Date>2015-06-30T{sent}:00</Date></Who><What>{identifier}</What>{extra}
    <WhereWhen><AstroCoords coord_system_id="UTC-FK5-GEO"><Time><ISOTime>{time}</ISOTime></Time>
    <Position2D unit="deg"><Value2><C1>{place[0]}</C1><C2>{place[1]}</C2></Value2>
    <Error2Radius>{place[2]}</Error2Radius></Position2D></AstroCoords></WhereWhen></v:VOEvent>"""


def json_notice(**fields):
    return json.dumps({"mission": "Fermi", "instrument": "gbm", "id": ["5"], "trigger_time": TIME} | fields)


def write(folder, contents):
    for name, content in contents.items():
        (folder / name).write_text(content)
    return [folder / name for name in contents]


def brief(table, *columns):
    return table[list(columns)].as_array().tolist()


@pytest.fixture(scope="module")
def stream(tmp_path_factory):
    retraction = '<Citations><EventIVORN cite="retraction">ivo://gcn/SWIFT#BAT_c</EventIVORN></Citations>'
    later = {
        "trigger_time": "2015-06-30T18:00:00Z",
        "mission": "Einstein Probe",
        "instrument": "WXT",
        "dec": 5,
    }
    contents = {
        "alert": voevent("Fermi#GBM_Alert", 1),
        "final": voevent("Fermi#GBM_Fin_Pos", 1, (100, 20, 4), sent="12:10"),
        "late flight": voevent("Fermi#GBM_Flt_Pos", 1, (110, 25, 3), sent="12:30"),
        "a": voevent("SWIFT#BAT_a", 700001, (200, -40, 0.05)),
        "a update": voevent("SWIFT#BAT_a2", 700001, (200.5, -40, 0.06), sent="12:02"),
        "b": voevent("SWIFT#BAT_b", 700002, (200.5, -40, 0.05), time="2015-06-30T12:00:01.00"),
        "c": voevent("SWIFT#BAT_c", 700003, (10, 10, 0.05)),
        "c retraction": voevent("SWIFT#BAT_c2", None, extra=retraction),
        "c update": voevent("SWIFT#BAT_c3", 700003, (10, 11, 0.05), sent="13:00"),
        "test": voevent("SWIFT#BAT_Test", 700001, (36, 35, 0.05), sent="14:00", role="test"),
        "json 1": json_notice(**later, record_number=1, ra=1, ra_dec_error=0.1),
        "json 2": json_notice(**later, record_number=2, ra=2, ra_dec_error=[0.3, 0.2, 45]),
        "json 3": json_notice(**later, record_number=3, ra=3, ra_dec_error=0.1, alert_tense="injection"),
    }
    return write(tmp_path_factory.mktemp("notices"), contents)


@given(st.data())
def test_notices_in_any_order_and_replayed(stream, data):
    replayed = data.draw(st.lists(st.sampled_from(stream), max_size=4))
    found = read_triggers(data.draw(st.permutations(stream + replayed)))
    assert brief(found.table, "name", "ra", "error_radius", "error_containment", "position_source") == [
        ("Fermi 1", 100, 4, 0.68, "Fermi-GBM"),
        ("Swift 700001", 200.5, 0.06, 0.9, "Swift-BAT"),
        ("Swift 700002", 200.5, 0.05, 0.9, "Swift-BAT"),
        ("EP 5", 2, 0.3, 0.9, "EP-WXT"),
    ]
    assert brief(found.rejected, "source", "reason") == [
        ("c", "retracted"),
        ("c retraction", "retraction"),
        ("c update", "retracted"),
        ("json 3", "test notice"),
        ("test", "test notice"),
    ]


def test_an_alert_without_a_position_is_not_put_at_the_origin(stream):
    found = read_triggers(stream[:1])
    assert (len(found.table), list(found.rejected["reason"])) == (0, ["no position"])


def test_json_updates_a_voevent_and_says_whether_systematics_are_in(stream, tmp_path):
    fields = {
        "id": ["bn150630500", "1"],
        "subtype": "FINAL_POSITION",
        "record_number": 7,
        "ra": 99,
        "dec": 21,
    }
    (update,) = write(tmp_path, {"u": json_notice(**fields, ra_dec_error=5, systematic_included=True)})
    table = read_triggers([update, *stream[:3]]).table
    assert brief(table, "ra", "position_source") == [(99, "Fermi-GBM with systematic")]


def test_a_retraction_removes_a_trigger_from_an_earlier_list(tmp_path):
    contents = {"1": json_notice(ra=1, dec=2, ra_dec_error=3), "2": json_notice(alert_type="retraction")}
    notice, retraction = write(tmp_path, contents)
    earlier = read_triggers([notice]).table
    assert (len(earlier), len(read_triggers([earlier, retraction]).table)) == (1, 0)


def test_one_burst_takes_the_earliest_precise_time_and_the_best_position(stream, tmp_path):
    contents = {
        "bat": voevent("SWIFT#BAT_d", 700004, (104, 24, 0.05), time="2015-06-30T12:00:51.00"),
        "names": GBM_HEADER + "bn150630500|06 40 00|20 00 00|4",
    }
    bat, names = write(tmp_path, contents)
    columns = "trigger_time", "time_uncertainty", "ra", "position_source"
    assert brief(read_triggers([names]).table, *columns) == [
        ("2015-06-30T11:59:16.800", 86.4, 100, "Fermi-GBM")
    ]
    assert brief(read_triggers([names, bat]).table, *columns) == [
        ("2015-06-30T12:00:51.000", 0, 104, "Swift-BAT")
    ]
    assert brief(read_triggers([names, bat, stream[1]]).table, *columns, "sources") == [
        ("2015-06-30T12:00:00.500", 0, 104, "Swift-BAT", "bat; final; names")
    ]


def user_table(*rows):
    return Table(rows=rows, names=["name", "time", "ra", "dec", "error"])


@pytest.mark.parametrize(
    ("time", "ra", "bursts"), [("12:04:00", 0.1, 1), ("12:06:00", 0.1, 2), ("12:00:01", 5.0, 2)]
)
def test_sources_merge_only_when_time_and_place_agree(time, ra, bursts):
    first, second = ("a", TIME, 359.9, 0, 0.1), ("b", f"2015-06-30T{time}", ra, 0, 0.1)
    assert len(read_triggers([user_table(first), user_table(second)]).table) == bursts
    assert len(read_triggers([user_table(first, second)]).table) == 2


def test_two_close_triggers_pair_off_with_their_own_copies():
    rows = ("a", "2015-06-30T12:00:00", 10, 0, 1), ("b", "2015-06-30T12:00:01", 10, 0, 1)
    table = read_triggers([user_table(*rows), user_table(*rows[::-1])]).table
    assert [(name, time[-6:]) for name, time in brief(table, "name", "trigger_time")] == [
        ("a", "00.000"),
        ("b", "01.000"),
    ]


def test_a_crowded_day_pairs_off():
    random = np.random.default_rng(1)
    times, ra, dec = 3e8 + random.uniform(0, 86400, 2000), *random.uniform(0, 80, (2, 2000))
    first, second = (Table({"time": times + lag, "ra": ra, "dec": dec}) for lag in (0, 0.001))
    table = read_triggers([first, second]).table
    assert (len(table), set(table["sources"])) == (2000, {"table 1; table 2"})
