import numpy as np
import pytest
from astropy.coordinates import SkyCoord
from astropy.io import fits
from astropy.time import Time
from astropy.wcs import WCS

from grbray.archive import Archive
from grbray.errors import GrbrayError
from grbray.instruments.agile.rows import join_rows
from grbray.instruments.agile.selection import standard_phasecode
from grbray.maps.read import read_counts
from grbray.simulation.archive import write_archive
from grbray.simulation.demo import visible_position
from grbray.sky.directions import Field, unit_vectors

CASES = {"A": (45, 30, 446466031.0), "B": (4, 58, 446466438.25)}
START = 446466000.0


@pytest.fixture
def make(cli, tmp_path):
    def run(archive, l, b, tmin, *options, tmax=None):
        window = ("--tmin", tmin, "--tmax", tmax or tmin + 200)
        status, printed = cli(
            "maps", "--archive", archive, "--l", l, "--b", b, *window, "--out", tmp_path / "m", *options
        )
        return status, printed

    return run


@pytest.fixture
def made(make, tmp_path):
    def run(*arguments, **options):
        status, printed = make(*arguments, **options)
        assert status == 0, printed
        return [
            fits.PrimaryHDU(*fits.getdata(tmp_path / f"m.{kind}.gz", header=True)) for kind in ("cts", "exp")
        ]

    return run


@pytest.fixture(scope="module")
def synthetic(tmp_path_factory):
    folder = tmp_path_factory.mktemp("archive")
    write_archive(folder, START, START + 600, g_iso=1000)
    return folder


def assert_close(exposure, official):
    assert exposure.sum() == pytest.approx(official.sum(), rel=1e-3)
    assert np.abs(exposure - official).max() < 5e-3 * official.max()


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("official_response", [False, True])
def test_maps_match_the_official_tools(made, reference, case, official_response):
    oracle, irf = reference / "oracle", ("--irf", reference / "irf") * official_response
    counts, exposure = made(oracle, *CASES[case], "--no-dispersion", *irf)
    assert np.array_equal(counts.data, fits.getdata(oracle / f"{case}.cts.gz"))
    assert_close(exposure.data, fits.getdata(oracle / f"{case}_tol0.exp.gz"))
    assert exposure.header["EDPFILE"] == "None"


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize(
    ("variant", "options"), [("edp", ()), ("phase2", ("--no-dispersion", "--phasecode", 2))]
)
def test_variants_match_the_official_tools(made, reference, case, variant, options):
    def official(name):
        return fits.getdata(reference / "oracle" / f"{case}{name}.gz")

    counts, exposure = made(reference / "oracle", *CASES[case], *options)
    assert np.array_equal(counts.data, official("_phase2.cts" if variant == "phase2" else ".cts"))
    # The variants exist only with grouped rows, which credit NaN attitude; the plain pair measures that.
    grouping = official(".exp") - official("_tol0.exp")
    gain = official("_edp.exp").sum() / official(".exp").sum() if variant == "edp" else 1
    assert_close(exposure.data, official(f"_{variant}.exp") - gain * grouping)


def test_headers_hold_every_official_card(made, reference):
    oracle = reference / "oracle"
    for image, kind in zip(made(oracle, *CASES["A"]), ("cts", "exp"), strict=True):
        official = fits.getheader(oracle / f"A.{kind}.gz")
        assert set(official) - set(image.header) <= {"COMMENT", "EXTEND"}
        differ = {card for card in official if card in image.header and official[card] != image.header[card]}
        assert differ <= {
            "MJDREFF",
            "DATE-OBS",
            "DATE-END",
            "SARFILE",
            "EDPFILE",
            "YTOL",
            "EARTOL",
            "STEP",
            "SC-Z-LII",
            "SC-Z-BII",
        }


def test_the_flight_file_yields_its_3886_events(reference):
    archive = Archive(next((reference / "flight").glob("*.EVT.gz")))
    shares = archive.shares("EVT", [(1e8, 2e8)])
    assert len(join_rows("EVT", shares, standard_phasecode(1.17e8))["TIME"]) == 3886


@pytest.mark.filterwarnings("ignore::astropy.wcs.FITSFixedWarning")
@pytest.mark.parametrize(("l", "b"), [(0, 58), (45, 30), (0, 90)])
def test_the_header_puts_events_where_they_were_counted(made, synthetic, l, b):
    counts, _ = made(synthetic, l, b, START, tmax=START + 600)
    events = join_rows("EVT", Archive(synthetic).shares("EVT", [(START, START + 600)]), 6)
    position = SkyCoord(
        events["RA"].astype(float), events["DEC"].astype(float), unit="deg", frame="fk5"
    ).galactic
    column, row = WCS(counts.header).wcs_world2pix(position.l.deg, position.b.deg, 0)
    assert counts.data.sum() > 20
    assert np.array_equal(counts.data, np.histogram2d(row, column, np.arange(101) - 0.5)[0])


def test_one_instant_on_any_clock_gives_the_same_maps_and_keeps_its_absolute_time(made, synthetic):
    utc = Time("2018-02-23T10:20:00")
    field = Field.towards(unit_vectors(*visible_position(START)))
    by_seconds = made(synthetic, field.l, field.b, START)
    by_tt = made(synthetic, field.l, field.b, f"{utc.tt.isot} TT", tmax="2018-02-23T10:23:20")
    for first, second in zip(by_seconds, by_tt, strict=True):
        assert first.data.any() and np.array_equal(first.data, second.data)
        header = first.header
        start = Time(
            header["MJDREFI"], header["MJDREFF"] + header["TSTART"] / 86400, format="mjd", scale="tt"
        )
        assert abs((start - utc).sec) < 1e-3
        assert header["DATE-OBS"] == utc.tt.isot


def test_a_window_partly_outside_the_archive_warns(make, synthetic):
    status, printed = make(synthetic, 45, 30, START + 450)
    assert status == 0 and "no LOG file covers 50.0 s" in printed


@pytest.mark.parametrize(
    ("part", "b", "tmin", "tmax", "cause"),
    [
        ("", 30, START + 600, None, "no LOG file"),
        ("LOG", 30, START, None, "no EVT file"),
        ("nowhere", 30, START, None, "there is no archive"),
        ("", 91, START, None, "b within"),
        ("", "nan", START, None, "b within"),
        ("", 30, START, START - 1, "must end after"),
        ("", 30, START, START + 1e6, "the limit is 3"),
    ],
)
def test_bad_requests_write_nothing(make, synthetic, tmp_path, part, b, tmin, tmax, cause):
    status, printed = make(synthetic / part, 45, b, tmin, tmax=tmax)
    assert status == 2 and cause in printed
    assert not list(tmp_path.iterdir())


def test_no_counts_map_is_left_without_its_exposure(make, synthetic, tmp_path):
    (tmp_path / "m.exp.gz").mkdir()
    status, printed = make(synthetic, 45, 30, START)
    assert status == 2 and "m.exp.gz" in printed
    assert not (tmp_path / "m.cts.gz").exists()


def test_a_turned_or_missing_map_is_refused_as_such(tmp_path):
    with pytest.raises(GrbrayError, match=r"^cannot read .*no such file"):
        read_counts(tmp_path / "turned.cts")
    fits.writeto(tmp_path / "turned.cts", np.zeros((100, 100)), fits.Header({"LONPOLE": 90.0}))
    with pytest.raises(GrbrayError, match=r"LONPOLE is 90\.0, not 180"):
        read_counts(tmp_path / "turned.cts")
