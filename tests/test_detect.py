import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from astropy import units
from astropy.io import fits
from astropy.table import Table
from astropy.wcs import WCS

import grbray
from grbray.analysis.columns import result_table
from grbray.cli.display import show_result
from grbray.instruments.agile.response import load_response
from grbray.maps.grid import GRID
from grbray.sky.directions import Field, unit_vectors

FLAT = 40e3 * GRID.solid_angles.reshape(GRID.shape)


def counts_with(n):
    counts = np.zeros(GRID.shape, int)
    np.add.at(
        counts,
        tuple(np.array([(50, 50), (48, 51), (52, 47), (49, 49), (55, 50)][:n], int).reshape(-1, 2).T),
        1,
    )
    return counts


def write_map(path, values, l=45.0, b=30.0, **cards):
    header = GRID.wcs(Field(l, b)).to_header()
    header.update(cards)
    fits.writeto(path, values, header)
    return path


def test_grb_100724b_is_detected_without_a_flux(reference, cli, tmp_path):
    status, printed = cli(
        "detect",
        "--counts",
        reference / "flight/100724B.cts",
        "--exposure",
        10000,
        "--out",
        tmp_path / "row.ecsv",
    )
    row = Table.read(tmp_path / "row.ecsv")[0]
    assert status == 0
    assert "energy band, 30-50000 MeV, is not the model's" in printed
    assert row["sigma"] >= 3.5
    assert row["n_on"] == 11
    assert row["flux"] is row["flux_ul"] is np.ma.masked


def test_an_empty_flight_field_gives_a_limit(reference):
    row = grbray.detect(reference / "flight/MAP1000s_45l_30b.cts", reference / "flight/MAP1000s_45l_30b.exp")[
        0
    ]
    assert (row["status"], row["dispersion"]) == ("ok", False)
    assert row["sigma"] < 3
    assert 0 < row["flux_ul"] < 1e-4


def test_flight_maps_that_cannot_be_scored(reference):
    flight = reference / "flight"
    assert grbray.detect(np.zeros((50, 50)), next(flight.glob("SCAN1000*")))["status"] == "no_exposure"
    with pytest.raises(grbray.GrbrayError, match="not on the grid"):
        grbray.detect(*sorted(flight.glob("testcase_*")))
    with pytest.raises(grbray.GrbrayError, match="centres are"):
        grbray.detect(flight / "100724B.cts", flight / "MAP1000s_45l_30b.exp")
    with pytest.raises(grbray.GrbrayError, match="not a counts map"):
        grbray.detect(flight / "MAP1000s_45l_30b.exp", flight / "MAP1000s_45l_30b.cts")


def test_zero_exposure_gives_a_status_and_no_number():
    row = grbray.detect(counts_with(3), 0, 10.4)[0]
    assert row["status"] == "no_exposure"
    assert all(row[name] is np.ma.masked for name in ("sigma", "p_value", "cv", "flux", "flux_ul"))


@pytest.mark.parametrize(
    ("counts", "exposure", "g_iso", "cause"),
    [
        (-counts_with(1), FLAT, None, "negative"),
        (counts_with(1) / 2, FLAT, None, "fractional"),
        (np.full(GRID.shape, np.nan), FLAT, None, "NaN"),
        (np.zeros((50, 50)), FLAT, None, "shapes are"),
        (np.zeros((5, 5)), 4e4, None, "grid"),
        (None, 4e4, None, "numbers"),
        ([[1], [1, 2]], 4e4, None, "regular array"),
        (counts_with(1) * units.m, 4e4, None, "not a counts map"),
        (np.ma.masked_equal(counts_with(1), 1), 4e4, None, "masked"),
        *((counts_with(1), absurd, None, "limits") for absurd in (1e300, 10**400, 1e-300, FLAT * 1e300)),
        *((counts_with(1), 4e4, absurd, "limits") for absurd in (1e-300, 1e-4, 10**400, np.inf)),
        *((counts_with(1), other, None, "one number") for other in (None, True, 1j, {})),
        (counts_with(1), 4e4, 3 * units.s, "wrong unit"),
        (counts_with(1), 4e4, counts_with(3), "smooth model"),
        (counts_with(1), 4e4, FLAT * units.m, "wrong unit"),
        (counts_with(1), FLAT * np.linspace(1, 2, 100), FLAT * 1e-4, "BUNIT"),
        (counts_with(1) * 10**9, FLAT, None, "limit"),
        (counts_with(1), -FLAT, None, "exposure map has negative"),
        (counts_with(1), float("nan"), None, "limits"),
        (counts_with(1), 3 * units.m, None, "unit"),
        (counts_with(1), FLAT, 0, "limits"),
        (counts_with(1), FLAT, 1e9, "limit"),
        ("missing.fits", FLAT, None, "no such file"),
        (__file__, FLAT, None, "not a whole FITS"),
    ],
)
def test_bad_input_is_named(counts, exposure, g_iso, cause):
    with pytest.raises(grbray.GrbrayError, match=cause):
        grbray.detect(counts, exposure, g_iso)


def test_quantities_are_converted():
    plain = grbray.detect(counts_with(3), 4e4, 10.0, error_radius=2)
    intensity = 1 / units.Unit("m2 s sr")
    for exposure, g_iso in [
        (4 * units.Unit("m2 s"), 1 * intensity),
        (np.full(GRID.shape, 4.0) * units.Unit("m2 s"), 1 * units.ct * intensity),
        (FLAT * units.Unit("cm2 s sr"), plain["g_iso"].quantity[0]),
    ]:
        row = grbray.detect(counts_with(3) * units.ct, exposure, g_iso, error_radius=120 * units.arcmin)[0]
        assert [row["sigma"], row["flux"]] == pytest.approx([plain["sigma"][0], plain["flux"][0]], rel=1e-3)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize(("exposure", "g_iso"), [(1e-6, 0.01), (1e-6, 1e6), (1e-6, None), (9e11, None)])
def test_the_limits_of_the_accepted_numbers_give_finite_rows(exposure, g_iso):
    row = grbray.detect(counts_with(2), exposure, g_iso)[0]
    assert np.isfinite([row["sigma"], row["flux"], row["flux_ul"]]).all()


@pytest.mark.parametrize("g_iso", [None, 10.4])
def test_the_galactic_ridge_gets_no_significance(reference, g_iso):
    row = grbray.detect(*sorted(reference.glob("inputs/galactic-plane.*")), g_iso)[0]
    assert row["status"] == "near_galactic_plane"
    assert all(row[name] is np.ma.masked for name in ("sigma", "p_value", "sigma_lima", "flux", "best_ra"))


def test_a_wide_error_region_may_reach_the_plane(tmp_path):
    counts = write_map(tmp_path / "c.fits", counts_with(2), b=-14.0)
    statuses = [grbray.detect(counts, 4e4, error_radius=radius)["status"][0] for radius in (0, 5)]
    assert statuses == ["ok", "near_galactic_plane"]


def test_a_background_map_gives_true_p_values_and_fluxes_on_the_ridge(cli, tmp_path):
    random, exposure = np.random.default_rng(0), 5 * FLAT * np.linspace(0.5, 1.5, 100)[:, None]
    ridge = 10 + 80 * np.exp(-0.5 * (GRID.centres[1].reshape(GRID.shape) / 2) ** 2)
    expected = 1e-5 * ridge * exposure
    quiet = random.multinomial(30, (expected / expected.sum()).ravel(), 1000).reshape(-1, *GRID.shape)
    assert (grbray.detect(quiet, exposure)["p_value"] < 0.1).mean() > 0.5
    assert (grbray.detect(quiet, exposure, background=ridge)["p_value"] < 0.1).mean() == pytest.approx(
        0.1, abs=0.03
    )

    burst = 3e-4 * exposure * load_response().psf(GRID.offsets).reshape(GRID.shape)
    counts = write_map(tmp_path / "c.fits", random.poisson(expected + burst), b=0.0)
    options = ("--counts", counts, "--exposure", write_map(tmp_path / "e.fits", exposure, b=0.0))
    rows = []
    for values, unit in [(ridge, ""), (1e-5 * ridge, "(cm**2 s sr)**(-1)"), (expected, "counts")]:
        model = write_map(tmp_path / f"{len(rows)}.fits", values, b=0.0, BUNIT=unit)
        assert cli("detect", *options, "--background", model, "--out", tmp_path / "row.ecsv")[0] == 0
        rows.append(Table.read(tmp_path / "row.ecsv")[0])
    assert [row["flux"] for row in rows] == pytest.approx([rows[0]["flux"]] * 3, rel=1e-3)
    assert rows[0]["sigma"] > 5 and rows[0]["flux"] == pytest.approx(3e-4, abs=2 * rows[0]["flux_err"])


def test_a_map_of_fifty_pixels_is_read(reference):
    counts, exposure = sorted(reference.glob("inputs/small-map.*"))
    by_map, flat = (grbray.detect(counts, given)[0] for given in (exposure, 4e4))
    assert by_map["status"] == "ok" and by_map["sigma"] > 3
    assert [flat["sigma"], flat["flux"]] == pytest.approx([by_map["sigma"], by_map["flux"]], rel=0.03)


@pytest.mark.parametrize("shape", [(20, 20), (50, 50), (51, 60), (121, 45), (200, 201)])
def test_a_map_of_any_size_has_its_photons_where_its_header_says(tmp_path, shape):
    counts, pixel = np.zeros(shape), (shape[0] // 2 + 1, shape[1] // 2 - 2)
    counts[pixel] = 30
    path = write_map(tmp_path / "c.fits", counts, CRPIX1=shape[1] / 2 + 0.5, CRPIX2=shape[0] / 2 + 0.5)
    true = WCS(fits.getheader(path)).array_index_to_world(*pixel).fk5
    rows, photons = grbray.detect(path, 4e4, 10.4, return_photons=True)
    assert [photons["ra"][0], photons["dec"][0]] == pytest.approx([true.ra.deg, true.dec.deg], abs=1e-3)
    assert [rows["best_ra"][0], rows["best_dec"][0]] == pytest.approx([true.ra.deg, true.dec.deg], abs=0.1)
    assert rows["exposure"][0] == pytest.approx(4e4)


@pytest.mark.parametrize(
    "card", [{"CRPIX1": 10}, {"CRVAL2": 120}, {"TSTART": "x"}, {"PC1_2": 0.5}, {"BUNIT": "cm?"}]
)
def test_an_unusable_card_is_named(tmp_path, card):
    with pytest.raises(grbray.GrbrayError, match=next(iter(card))):
        grbray.detect(write_map(tmp_path / "c.fits", counts_with(1), **card), 4e4)


def test_a_read_only_install_and_home_still_work(tmp_path):
    # Files in the place of folders stop even the root user.
    package = shutil.copytree(
        Path(grbray.__file__).parent, tmp_path / "grbray", ignore=shutil.ignore_patterns("__pycache__")
    )
    for module in package.rglob("__init__.py"):
        module.with_name("__pycache__").touch()
    (tmp_path / "temporary").mkdir()
    environment = {"HOME": f"{package}/__init__.py", "TMPDIR": str(tmp_path / "temporary")}
    code = "import numba, numpy, grbray.maps.photons as p; p.first_above(numpy.ones(2), numpy.zeros(1))"
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, env=environment, check=True)
    assert not list((tmp_path / "temporary").iterdir())


def test_maps_of_different_times_do_not_match(tmp_path):
    counts = write_map(tmp_path / "c.fits", counts_with(1), TSTART=100.0)
    with pytest.raises(grbray.GrbrayError, match="TSTART"):
        grbray.detect(counts, write_map(tmp_path / "e.fits", FLAT, TSTART=300.0))


@pytest.mark.parametrize("g_iso", [10.4, None])
def test_a_stack_gives_the_rows_of_its_maps_on_every_run(g_iso):
    stack = np.array([counts_with(n) for n in (0, 1, 2, 5)])
    rows = grbray.detect(stack, FLAT, g_iso)
    assert (np.diff(rows["sigma"]) > 0).all()
    assert (np.diff(rows["flux_ul"]) > 0).all()
    assert rows["flux_ul"][0] == pytest.approx(-np.log(0.05) / 40e3, rel=0.02)
    assert (grbray.detect(stack, FLAT, g_iso)["p_value"] == rows["p_value"]).all()
    single = grbray.detect(stack[2], 40e3, g_iso)[0]
    assert [single[name] for name in ("sigma", "flux")] == pytest.approx(
        [rows[name][2] for name in ("sigma", "flux")]
    )


def test_a_long_stack_keeps_each_flux_with_its_map():
    few = np.array([counts_with(n) for n in (0, 1, 2)], np.uint8)
    short, long = (grbray.detect(stack, FLAT, 10.4) for stack in (few, np.tile(few, (700, 1, 1))))
    for name in ("flux", "flux_lo", "flux_hi", "flux_ul"):
        assert list(long[name]) == pytest.approx(list(short[name]) * 700)


def test_one_central_photon_has_the_p_value_of_its_area():
    # Given one photon, the four central pixels are the most burst-like places for it.
    row = grbray.detect(counts_with(1), FLAT)[0]
    assert row["sigma_likelihood"] == pytest.approx(3.35, abs=0.05)


@pytest.mark.parametrize(
    ("exposure", "g_iso", "detector"),
    [(5e3, 3, "cnn"), (2e5, 30, "cnn"), (5, 3, "likelihood"), (1e6, 300, "likelihood")],
)
def test_the_likelihood_ratio_takes_over_outside_the_trained_range(exposure, g_iso, detector):
    row = grbray.detect(counts_with(3), exposure, g_iso)[0]
    assert row["detector"] == detector
    assert (row["cv"] is np.ma.masked) == (detector != "cnn")
    assert row["sigma"] == pytest.approx(row["sigma_likelihood"], abs=0.4)


def test_an_unresolved_significance_is_a_flagged_bound():
    row = grbray.detect(20 * counts_with(5), FLAT, 10.4)[0]
    assert (row["sigma"], row["sigma_is_lower_bound"]) == (pytest.approx(8), True)
    assert row["p_value_err"] is np.ma.masked


def test_a_photon_without_exposure_does_not_count():
    exposure = FLAT.copy()
    exposure[50, 50] = 0
    with_it, without = grbray.detect(np.array([counts_with(1), counts_with(0)]), exposure, 10.4)
    assert (with_it["n_on"], with_it["p_value"]) == (0, without["p_value"])


def test_flux_is_corrected_only_where_the_header_says_dispersion_is_off(tmp_path):
    paths = [write_map(tmp_path / f"{name}.fits", FLAT, EDPFILE=name) for name in ("None", "H0025.edp.gz")]
    off, on, given = (grbray.detect(counts_with(5), exposure, 10.4)[0] for exposure in (*paths, FLAT))
    assert on["flux"] == given["flux"] == pytest.approx(1.23 * off["flux"], rel=0.01)
    assert on["sigma"] == off["sigma"]
    assert on["fluence"] == pytest.approx(on["flux"] * 200 * 6.55e-4, rel=0.01)


@pytest.mark.parametrize(("l", "b"), [(0, 20), (180, -40), (33, 90)])
def test_a_detection_lists_its_position_and_photons_anywhere_on_the_sky(tmp_path, l, b):
    counts = counts_with(5)
    counts[5, 5] = 1
    rows, photons = grbray.detect(
        write_map(tmp_path / "c.fits", counts, l, b), FLAT, 10.4, return_photons=True
    )
    found = Field.towards(unit_vectors(rows["best_ra"][0], rows["best_dec"][0]))
    assert found.galactic_axes[2] @ Field(l, b).galactic_axes[2] > np.cos(np.radians(1))
    assert rows["sigma"][0] == grbray.detect(counts, FLAT, 10.4)["sigma"][0]
    assert sorted(photons["burst_probability"] > 0.9) == [False] + [True] * 5


def test_a_burst_away_from_the_trigger_is_placed_where_it_is():
    row = grbray.detect(np.roll(8 * counts_with(4), 14, axis=0), FLAT, 10.4)[0]
    assert row["best_y"] == pytest.approx(7, abs=0.5)


@pytest.mark.parametrize("suffix", ["ecsv", "csv", "fits", "parquet"])
def test_the_row_is_written_in_the_format_that_its_name_asks_for(cli, tmp_path, suffix):
    counts = write_map(tmp_path / "ç.fits", counts_with(2))
    assert cli("detect", "--counts", counts, "--exposure", "4e4", "--out", tmp_path / f"row.{suffix}")[0] == 0
    assert Table.read(tmp_path / f"row.{suffix}")["n_on"][0] == 2


def test_a_latex_row_has_few_columns_and_an_unknown_format_writes_nothing(cli, tmp_path):
    command = ("detect", "--counts", write_map(tmp_path / "c.fits", counts_with(2)), "--exposure", "4e4")
    assert cli(*command, "--out", tmp_path / "row.tex", "--photons", tmp_path / "p.xlsx")[0] == 2
    assert not (tmp_path / "row.tex").exists()
    assert cli(*command, "--out", tmp_path / "row.tex")[0] == 0
    (row,) = [line for line in (tmp_path / "row.tex").read_text().splitlines() if line.startswith("ok & $2$")]
    assert row.count("&") == 6


def test_an_input_is_not_overwritten(cli, tmp_path):
    counts = write_map(tmp_path / "c.fits", counts_with(2))
    assert cli("detect", "--counts", counts, "--exposure", "4e4", "--out", counts)[0] == 2
    assert fits.getdata(counts).sum() == 2


def test_the_terminal_rounds_neither_a_significance_up_nor_a_position_away(capsys):
    show_result(result_table(1, sigma=4.9996, sigma_is_lower_bound=False, best_ra=217.655, best_y=-2e-16))
    shown = dict(line.split()[:2] for line in capsys.readouterr().out.splitlines() if line.strip())
    assert (shown["sigma"], shown["best_ra"], shown["best_y"]) == ("4.99", "217.655", "0.000")


def test_a_number_that_loses_its_mask_is_not_zero():
    table = result_table(2, flux=np.array([1e-4, np.nan]))
    assert np.isnan([np.asarray(table["flux"])[1], np.asarray(table["flux_ul"])[0]]).all()


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ("simulate --maps ten --out {folder}", "ten is not a positive whole number"),
        ("simulate --maps 10 --out {file}", "is a file, but --out must be a folder"),
        ("sweep --trials 2 --space laptp --out {folder}", "must be laptop, cluster or a file"),
        ("detect --counts {file} --exposure 4e4", "is not a whole FITS image"),
    ],
)
def test_a_slip_is_named_and_nothing_is_written(cli, tmp_path, arguments, complaint):
    (tmp_path / "a.csv").write_text("name,time")
    status, printed = cli(*arguments.format(folder=tmp_path / "out", file=tmp_path / "a.csv").split())
    assert status == 2 and complaint in printed and "=True" not in printed
    assert [path.read_text() for path in tmp_path.iterdir()] == ["name,time"]


def test_imports_stay_light():
    code = (
        "import sys, grbray, grbray.cli\n"
        "assert not {'ray', 'tensorflow', 'numpy'} & set(sys.modules)\n"
        "import numpy; grbray.detect(numpy.zeros((100, 100)), 4e4, 10.4); grbray.search\n"
        "assert not {'ray', 'tensorflow'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    "command",
    "run simulate sweep train calibrate detect search triggers fetch maps simulate-archive study".split(),  # noqa: SIM905
)
def test_every_command_has_help_and_refuses_a_mistyped_option(cli, command):
    assert cli(command, "--help")[0] == 0
    status, printed = cli(command, "--outt")
    assert status == 2
    assert "--outt" in printed
