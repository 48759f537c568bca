import subprocess
import sys
from datetime import datetime, timedelta, timezone

import astropy.units as u
import numpy as np
import pytest
from astropy.time import Time
from astropy.utils import iers
from hypothesis import given
from hypothesis import strategies as st

from grbray.errors import GrbrayError
from grbray.sky.time import Instant, agile_to_utc, fermi_met_to_agile, utc_to_agile

GRB_130427A = 294133626


@pytest.fixture(autouse=True)
def offline_astropy():
    with iers.conf.set_temp("auto_download", False), iers.conf.set_temp("auto_max_age", None):
        yield


@pytest.mark.parametrize(
    "value",
    [
        "2013-04-27T07:47:06",
        "2013-04-27 07:47:06.000Z",
        " 2013/4/27 7:47:06,0 utc",
        "2013-04-27 7:47:06 AM",
        "2013-04-27T09:47:06+02:00",
        "2013-04-27T07:48:13.184 TT",
        "MJD 56409.324375",
        "MJD 56409.32515259259 TT",
        "GPS 1051084042",
        "unix 1367048826",
        "2013-117T07:47:06",
        "2013-04-27T07:47:41 TAI",
        294133626 * u.s,
        "met:388741629",
        "388741629 MET",
        "AGILE 294133626",
        "294133626",
        294133626,
        np.float64(294133626),
        np.datetime64("2013-04-27T07:47:06"),
        datetime(2013, 4, 27, 7, 47, 6),
        datetime(2013, 4, 27, 2, 47, 6, tzinfo=timezone(timedelta(hours=-5))),
        Time("2013-04-27T07:48:13.184", scale="tt"),
        Time("2013-04-27T07:47:41", scale="tai"),
    ],
    ids=repr,
)
def test_every_spelling_gives_one_instant(value):
    assert Instant.parse(value).agile == pytest.approx(GRB_130427A, abs=1e-5, rel=0)


@pytest.mark.parametrize(
    "value",
    [
        *[56409.3, 2456409.8, 20130427, 1367048826, float("nan"), None, True, "", "TT 294133626"],
        *["04/05/2013 07:47:06", "2013-02-30", "2013-04-27T07:47:60", "2016-12-31T23:59:61", "MJD 3e8"],
        *[
            "MET inf",
            "MET 3e8 TT",
            "2013-04-27-07:47",
            "2013:400:00:00:00",
            56409.3 * u.d,
            Time(["2013-04-27", "2013-04-28"]),
            Time("2013-04-27", scale="local"),
        ],
    ],
    ids=repr,
)
def test_ambiguous_and_impossible_times_are_refused(value):
    with pytest.raises(GrbrayError, match="time"):
        Instant.parse(value)


@pytest.mark.parametrize("day", ["1998-12-31", "2008-12-31", "2012-06-30", "2015-06-30", "2016-12-31"])
def test_clocks_agree_with_astropy_across_a_leap_second(day):
    times = Time(f"{day}T23:59:58") + np.arange(0, 5, 0.25) * u.s
    instants = [Instant.from_utc(text) for text in times.isot]
    elapsed = (times - Time("2001-01-01")).sec
    assert f"{day}T23:59:60.500" in times.isot
    assert [instant.utc for instant in instants] == list(times.isot)
    assert [instant.fermi_met for instant in instants] == pytest.approx(elapsed, abs=1e-5, rel=0)
    assert [Instant.from_fermi_met(round(met, 3)) for met in elapsed] == instants
    assert [Instant.parse(time) for time in times] == instants
    assert [Instant.parse(f"{text} TT").utc for text in times.tt.isot] == list(times.isot)
    assert sorted(set(instants)) == instants
    assert instants[-1].agile - instants[0].agile == 3.75
    assert list(fermi_met_to_agile(elapsed.round(3))) == list(utc_to_agile(times.isot))


@given(st.integers(-400_000_000_000, 900_000_000_000))
def test_conversions_return_to_their_start(milliseconds):
    instant = Instant(milliseconds / 1000)
    assert Instant.from_mjd(instant.mjd).utc == instant.utc
    assert Instant.from_fermi_met(instant.fermi_met).utc == instant.utc
    assert utc_to_agile(agile_to_utc([instant.agile])) == pytest.approx([instant.agile], abs=1e-6, rel=0)


def test_old_tables_cause_no_download_and_no_warning():
    script = """
from astropy.time import Time
from astropy.utils import iers
from grbray.sky.time import Instant

downloads = []
iers.iers.download_file = lambda *args, **options: downloads.append(args)
iers.LeapSeconds._today = staticmethod(lambda: Time("2090-01-01", scale="tai"))
print(Instant.parse(Time("2013-04-27T07:48:13.184", scale="tt")), downloads)
"""
    done = subprocess.run([sys.executable, "-W", "error", "-c", script], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("2013-04-27T07:47:06.000 UTC []\n", "")
