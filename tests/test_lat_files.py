"""Flight files, and copies of them changed as users and the Fermitools change them."""

import gzip
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from astropy.io import fits
from astropy.time import Time
from hypothesis import given
from hypothesis import strategies as st

import grbray
from grbray import storage
from grbray.archive import Archive
from grbray.errors import GrbrayError
from grbray.simulation import archive as agile_archive
from grbray.simulation import lat_files
from grbray.sky.directions import Cone, angles_between, unit_vectors
from grbray.sky.intervals import duration
from grbray.sky.time import Instant, agile_to_fermi_met, fermi_met_to_agile
from tests.cluster.s3_server import S3Server

START, STOP = 538032601.0, 538079602.0  # MET
BLAZAR = unit_vectors(194.0465, -5.7893)


@pytest.fixture(scope="module")
def flight(reference):
    photons, spacecraft = sorted((reference / "lat" / "3c279").iterdir())
    return {"photons": photons, "spacecraft": spacecraft}


@pytest.fixture(scope="module")
def selected(reference):
    """gtselect's photons."""
    return np.sort(fits.getdata(reference / "lat" / "official" / "3C279-photons-outref.fits"), order="TIME")


@pytest.fixture
def folder(flight, tmp_path):
    shutil.copyfile(flight["spacecraft"], tmp_path / "spacecraft.fits")
    return tmp_path


@pytest.fixture
def save(flight, folder):
    """Writes the rows that `keep` picks, with more cuts and keywords."""

    def write(name="photons.fits", keep=None, cuts=(), span=None, **keywords):
        with fits.open(flight["photons"]) as hdus:
            events = hdus["EVENTS"]
            if keep:
                events.data = events.data[keep(events.data)]
            if span:
                events.data = events.data[(events.data["TIME"] >= span[0]) & (events.data["TIME"] < span[1])]
                keywords |= {"TSTART": span[0], "TSTOP": span[1]}
            for number, (kind, value) in enumerate(cuts, 6):
                keywords |= {f"DSTYP{number}": kind, f"DSVAL{number}": value, "NDSKEYS": number}
            events.header.update(keywords)
            hdus.writeto(folder / name)
        return folder / name

    return write


def observe(folder, start=START, stop=STOP):
    start, stop = fermi_met_to_agile([start, stop])
    return Archive(folder).towards(BLAZAR, start, stop).observe(start, stop)


def met_of(observation):
    return agile_to_fermi_met(observation.events.time)


def assert_photons(observation, rows):
    assert len(rows)
    np.testing.assert_allclose(met_of(observation), rows["TIME"], rtol=0, atol=1e-6)


def test_the_selection_is_that_of_gtselect(flight, selected):
    observation = observe(flight["photons"].parent)
    assert len(observation.events) == 411
    assert_photons(observation, selected)
    assert observation.instrument == "Fermi-LAT"
    assert observation.selection.cone == Cone(194.04652741, -5.78931254, 10.0)
    assert observation.events.energy.tolist() == selected["ENERGY"].tolist()
    assert observation.events.event_type.tolist() == selected["CONVERSION_TYPE"].tolist()
    assert observation.flagged == []


def test_the_interpolated_attitude_gives_each_photons_own_angles(flight, selected):
    observation = observe(flight["photons"].parent)
    boresight, earth = observation.pointing.attitude(observation.events.time)
    directions = observation.events.directions
    np.testing.assert_allclose(angles_between(directions, boresight), selected["THETA"], atol=0.3)
    np.testing.assert_allclose(angles_between(directions, -earth), selected["ZENITH_ANGLE"], atol=0.005)


def test_times_are_on_the_clock_of_the_header(flight, selected):
    first = Time(51910, 7.428703703703703e-4 + selected["TIME"][0] / 86400, format="mjd", scale="tt")
    found = observe(flight["photons"].parent).events.time[0]
    assert found == pytest.approx(Instant.from_astropy(first).agile, abs=1e-4)


@given(st.floats(START - 100, STOP), st.floats(0.01, 20000))
def test_any_stretch_has_the_photons_and_live_time_of_its_good_times(flight, selected, start, seconds):
    stop = start + seconds
    observation = observe(flight["photons"].parent, start, stop)
    assert len(observation.events) == ((selected["TIME"] >= start) & (selected["TIME"] < stop)).sum()
    rows, good = fits.getdata(flight["spacecraft"]), fits.getdata(flight["photons"], "GTI")
    ends = np.minimum(rows["STOP"][:, None], good["STOP"].clip(max=stop))
    overlap = (ends - np.maximum(rows["START"][:, None], good["START"].clip(min=start))).clip(0).sum(axis=1)
    live = overlap @ (rows["LIVETIME"] / (rows["STOP"] - rows["START"]))
    assert observation.pointing.livetime.sum() == pytest.approx(live, abs=1e-4)


def test_files_are_known_by_their_content_among_others(flight, selected, reference, tmp_path):
    (tmp_path / "deep").mkdir()
    (tmp_path / "deep" / "my events").write_bytes(gzip.compress(flight["photons"].read_bytes()))
    shutil.copyfile(flight["spacecraft"], tmp_path / "where.gz")
    for other in ("official/3C279-expmap-outref.fits", "caldb/aeff_P8R3_SOURCE_V3_FB.fits"):
        (tmp_path / other.replace("/", "_")).symlink_to(reference / "lat" / other)
    (tmp_path / "notes.txt").write_text("3C 279")
    (tmp_path / "empty").touch()
    (tmp_path / "dead").symlink_to(tmp_path / "gone")
    assert len(Archive(tmp_path).files) == 2
    assert_photons(observe(tmp_path), selected)


def test_the_weekly_spacecraft_file_serves_for_its_whole_week(reference, save, folder):
    path = reference / "lat" / "weekly" / "lat_spacecraft_weekly_w323_p202_v001.fits"
    rows, week = fits.getdata(path), (429066000.0, 429673000.0)
    photons = save(span=week, DSVAL4="{}:{}".format(*week))
    with fits.open(photons, "update") as hdus:
        hdus["GTI"].data[0] = week
    observation = observe([photons, path], *week)
    assert observation.pointing.livetime.sum() == pytest.approx(rows["LIVETIME"].sum())
    assert len(observation.events) == 0


def test_overlapping_downloads_count_once(flight, selected, save, folder):
    save("early.fits", span=(START, START + 30000))
    save("late.fits", span=(START + 20000, STOP))
    save(
        "merged twice.fits",
        lambda rows: np.tile(np.arange(len(rows)), 2),
        span=(START + 25000, START + 40000),
    )
    shutil.copyfile(flight["spacecraft"], folder / "spacecraft (1).fits")
    observation = observe(folder)
    assert_photons(observation, selected)
    whole = observe(flight["photons"].parent).pointing
    assert observation.pointing.livetime.sum() == pytest.approx(whole.livetime.sum())


def test_a_flux_from_part_of_the_band_is_said_to_be_extrapolated(save, folder):
    save(keep=lambda rows: (rows["ENERGY"] > 300) & (rows["ENERGY"] < 5000), cuts=[("ENERGY", "300:5000")])
    (row,) = grbray.search(archive=folder, time=f"MET {START}", ra=194.0465, dec=-5.7893, window="0:47001")
    assert "only photons of 300 to 5000 MeV" in row["note"]
    assert row["flux"] == pytest.approx(1.30e-5, rel=0.3)  # gtlike's, from the whole band


@pytest.mark.parametrize(
    ("cut", "keep"),
    [
        (("ENERGY", "300:5000"), lambda rows: (rows["ENERGY"] > 300) & (rows["ENERGY"] < 5000)),
        (("ZENITH_ANGLE", "0:70"), lambda rows: rows["ZENITH_ANGLE"] < 70),
        (("THETA", ":55"), lambda rows: rows["THETA"] < 55),
        (("BIT_MASK(EVENT_TYPE,2,P8R3)", "1:1"), lambda rows: rows["CONVERSION_TYPE"] == 1),
        (
            ("POS(RA,DEC)", "CIRCLE(194.0465,-5.7893,3)"),
            lambda rows: angles_between(unit_vectors(rows["RA"], rows["DEC"]), BLAZAR) < 3,
        ),
    ],
    ids=["energy", "zenith", "theta", "type", "cone"],
)
def test_a_cut_applies_to_the_whole_stretch_unless_the_uncut_file_is_there(selected, save, folder, cut, keep):
    save("early.fits", span=(START, START + 20000))
    save("late.fits", keep, [cut], span=(START + 20000, STOP))
    observation = Archive(folder).observe(*fermi_met_to_agile([START, STOP]))
    assert_photons(observation, selected[keep(selected)])
    selection, response = observation.selection, observation.response
    described = {
        "ENERGY": response.energy_edges[[0, -1]].tolist() == [300, 5000],
        "ZENITH_ANGLE": selection.min_earth_angle == 110,
        "THETA": selection.max_off_axis == 55,
        "BIT_MASK(EVENT_TYPE,2,P8R3)": response.name.endswith("BACK")
        and not observation.events.event_type.any(),
        "POS(RA,DEC)": selection.cone.radius == 3,
    }
    assert [kind for kind, is_cut in described.items() if is_cut] == [cut[0]]
    save("whole.fits")
    assert_photons(observe(folder), selected)


def test_pieces_of_one_download_that_share_its_header_all_count(selected, save, folder):
    for name, start, stop in (("PH00.fits", START, START + 30000), ("PH01.fits", START + 30000, STOP)):
        save(name, lambda rows: (rows["TIME"] >= start) & (rows["TIME"] < stop), DSVAL4=f"{start}:{stop}")  # noqa: B023
    assert_photons(observe(folder), selected)


def test_a_spacecraft_file_that_claims_more_than_its_rows_hides_no_other(flight, selected, save, folder):
    """The official file of GRB 080916C has a TSTOP that is 1126 s after its last row."""
    save()
    with fits.open(flight["spacecraft"]) as hdus:
        hdus["SC_DATA"].data = hdus["SC_DATA"].data[300:600]
        hdus["SC_DATA"].header["DATE"] = "2030-01-01T00:00:00"
        hdus.writeto(folder / "newer.fits")
    observation = observe(folder)
    assert_photons(observation, selected)
    whole = observe(flight["photons"].parent).pointing
    assert observation.pointing.livetime.sum() == pytest.approx(whole.livetime.sum())


def test_a_cut_in_time_removes_the_exposure_too(save, folder):
    save(cuts=[("TIME", f"{START + 1000}:{START + 2000}")])
    assert duration(observe(folder).pointing.good_times) == pytest.approx(1000)


@pytest.mark.parametrize(
    ("mask", "name"), [(16, "TRANSIENT020"), (32, "TRANSIENT010E"), (65544, "TRANSIENT010E"), (64, "SOURCE")]
)
def test_the_response_is_that_of_the_files_class(selected, save, folder, mask, name):
    with fits.open(save(DSTYP2=f"BIT_MASK(EVENT_CLASS,{mask},P8R3)"), "update") as hdus:
        hdus["EVENTS"].data["EVENT_CLASS"][hdus["EVENTS"].data["ENERGY"] < 150, -8] = False  # not SOURCE
    observation = observe(folder)
    assert observation.response.name == f"P8R3_{name}_V3 (built-in)"
    assert_photons(observation, selected[selected["ENERGY"] >= 150 * (name == "SOURCE")])


def test_neighbours_of_different_transient_classes_keep_every_photon_of_the_shared_one(
    selected, save, folder
):
    """TRANSIENT020E holds both TRANSIENT010E and TRANSIENT020, but neither of those holds the other."""
    for name, mask, span in (("a.fits", 8, (START, START + 20000)), ("b.fits", 16, (START + 20000, STOP))):
        with fits.open(save(name, span=span, DSTYP2=f"BIT_MASK(EVENT_CLASS,{mask},P8R3)"), "update") as hdus:
            hdus["EVENTS"].data["EVENT_CLASS"][::2, :-5] = False  # nothing cleaner than TRANSIENT020
    observation = observe(folder)
    assert observation.response.name == "P8R3_TRANSIENT020_V3 (built-in)"
    assert_photons(observation, selected)


def test_each_direction_is_served_by_the_download_whose_cone_holds_it(selected, save, folder):
    save("blazar.fits")
    save("other.fits", lambda rows: slice(0), DSVAL3="circle(10,10,15)")
    assert_photons(observe(folder), selected)
    start, stop = fermi_met_to_agile([START, STOP])
    other = Archive(folder).towards(unit_vectors(12, 8), start, stop).observe(start, stop)
    assert (other.selection.cone, len(other.events)) == (Cone(10, 10, 15), 0)


@pytest.mark.parametrize(
    ("column", "value", "stays"),
    [("DATA_QUAL", -1, True), ("DATA_QUAL", 0, False), ("LAT_CONFIG", 0, False), ("LIVETIME", 99, False)],
)
def test_bad_time_is_flagged_and_only_that_of_bright_events_is_kept(
    selected, save, folder, column, value, stays
):
    save()
    with fits.open(folder / "spacecraft.fits", "update") as hdus:
        rows = hdus["SC_DATA"].data
        first = np.searchsorted(rows["START"], selected["TIME"][200]) - 2
        rows[column][first : first + 4] = value
        start, stop = rows["START"][first], rows["STOP"][first + 3]
    observation = observe(folder)
    np.testing.assert_allclose(agile_to_fermi_met(observation.flagged), [(start, stop)], rtol=0, atol=1e-6)
    assert_photons(observation, selected[stays | (selected["TIME"] < start) | (selected["TIME"] >= stop)])
    assert (np.diff(observation.pointing.live_until(np.array(observation.flagged[0])))[0] > 1) == stays


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"PASS_VER": "P7REP"}, "Pass 7"),
        ({"PASS_VER": "P6V3"}, "Pass 6"),
        ({"PASS_VER": "NONE", "TTYPE16": "OTHER"}, "Pass 6 or Pass 7"),
        ({"LLECUT": "FswGamState==0"}, "LLE"),
        ({"TIMEREF": "SOLARSYSTEM"}, "gtbary"),
        ({"MJDREFI": 54101}, "not Fermi MET"),
        ({"cuts": [("PULSE_PHASE", "0.1:0.3")]}, "PULSE_PHASE"),
        ({"cuts": [("ZENITH_ANGLE", "110:120")]}, "ZENITH_ANGLE"),
        ({"cuts": [("ENERGY", "30:90")]}, "nothing between 100 MeV"),
        ({"cuts": [("BIT_MASK(EVENT_TYPE,32,P8R3)", "1:1")]}, "evtype=3"),
        ({"cuts": [("BIT_MASK(EVENT_CLASS,256,P8R3)", "1:1")]}, "class CLEAN.*--irf"),
        ({"cuts": [("POS(RA,DEC)", "circle(200,-5,10)")]}, "several cones"),
        ({"DSVAL3": "box(194,-5,10,10)"}, "BOX"),
        ({"DSVAL3": "circle(194,-5,180)"}, "lie within 9.9.*no DSS card"),
        ({"keep": lambda rows: rows["ENERGY"] > 210}, "over 211 MeV.*no DSS card"),
        ({"keep": lambda rows: rows["CONVERSION_TYPE"] == 0}, "one CONVERSION_TYPE"),
    ],
)
def test_a_file_that_has_no_known_response_is_refused_with_the_cause(save, folder, changes, cause):
    save(**changes)
    with pytest.raises(GrbrayError, match=cause):
        observe(folder)


def test_an_old_file_fails_only_the_times_that_no_other_has(selected, save, folder):
    save("new.fits", span=(START, START + 20000))
    save("lle.fits", span=(START - 1000, START + 1000), LLECUT="FswGamState==0")
    save("old.fits", span=(START + 30000, STOP), PASS_VER="P7REP")
    assert_photons(observe(folder, START, START + 25000), selected[selected["TIME"] < START + 20000])
    with pytest.raises(GrbrayError, match=r"old\.fits.*Pass 7"):
        observe(folder)


def test_a_truncated_file_and_one_without_good_times_are_refused(save, folder):
    path = save()
    content = path.read_bytes()
    with fits.open(path) as hdus:
        end_of_events = hdus["GTI"].fileinfo()["hdrLoc"]
    for size, cause in ((len(content) // 2, "truncated"), (end_of_events, "no GTI")):
        path.write_bytes(content[:size])
        with pytest.raises(GrbrayError, match=cause):
            observe(folder)


@pytest.mark.parametrize("simulator", [lat_files, agile_archive])
def test_simulated_files_are_known_as_such_under_other_names(flight, tmp_path, simulator):
    simulator.write_archive(tmp_path, 4.4e8, 4.4e8 + 100)
    for path in list(tmp_path.rglob("*_SIMULATED*")):
        path.rename(path.with_name(path.name.replace("_SIMULATED", "_mine")))
    assert Archive(tmp_path).is_simulated
    assert not Archive(flight["photons"].parent).is_simulated


def test_an_archive_of_two_instruments_is_refused(tmp_path):
    lat_files.write_archive(tmp_path, 4.4e8, 4.4e8 + 100)
    agile_archive.write_archive(tmp_path, 4.4e8, 4.4e8 + 100)
    with pytest.raises(GrbrayError, match="AGILE-GRID and Fermi-LAT"):
        Archive(tmp_path)


@pytest.mark.slow
def test_files_on_s3_give_the_same_photons(flight, selected, tmp_path, monkeypatch):
    binary = os.environ.get("GRBRAY_WEED") or shutil.which("weed")
    if not binary:
        pytest.skip("SeaweedFS is not installed: put `weed` on PATH, or name it in GRBRAY_WEED")
    server = S3Server(Path(shutil.which(binary) or binary).absolute(), tmp_path / "s3")
    try:
        server.start()
        for name, value in server.variables("owner").items():
            monkeypatch.setenv(name, value)
        folder = str(server.folder("lat"))
        storage.filesystem(folder).clear_instance_cache()
        storage.write_bytes(f"{folder}/a/photons", gzip.compress(flight["photons"].read_bytes()))
        storage.write_bytes(f"{folder}/spacecraft.fits", flight["spacecraft"].read_bytes())
        storage.write_bytes(f"{folder}/empty", b"")
        assert_photons(observe(folder), selected)
    finally:
        server.stop()
