"""`grbray.search` on LAT's flight data, against the Fermitools and the LAT's own catalogue."""

import shutil

import numpy as np
import pytest
from astropy.coordinates import SkyCoord
from astropy.io import fits
from astropy.table import Table

import grbray
from grbray.simulation.demo import write_demo

BURST = {"time": "MET 243216766.62", "ra": 119.85, "dec": -56.64}  # the position of its afterglow
NOVA = {"time": "2021-06-12T09:00:00", "ra": 284.379, "dec": 16.894}


@pytest.fixture(scope="module")
def lat(reference):
    return reference / "lat"


@pytest.fixture(scope="module")
def catalogued(reference):
    rows = fits.getdata(reference / "catalogs" / "gll_2flgc.fits")
    return rows[rows["GCNNAME"] == "080916C"][0]


def offset(row, ra, dec):
    return SkyCoord(row["best_ra"], row["best_dec"], unit="deg").separation(SkyCoord(ra, dec, unit="deg")).deg


def test_grb_080916c_is_found_from_the_whole_catalogue(cli, reference, lat, catalogued, tmp_path):
    catalogue, sources = reference / "catalogs" / "gll_2flgc.fits", lat / "gll_psc_v35.fit.gz"
    assert (
        cli("search", catalogue, "--archive", lat / "grb080916c", "--sources", sources, "--out", tmp_path)[0]
        == 0
    )
    results = Table.read(tmp_path / "results.ecsv")
    (row,) = results[~results["sigma"].mask]
    assert (row["name"], row["instrument"], row["detector"]) == ("GRB080916C", "Fermi-LAT", "likelihood")
    assert row["sigma"] >= 8
    assert offset(row, BURST["ra"], BURST["dec"]) < 0.2
    assert np.ma.is_masked(row["nearby_sources"])
    assert (row["first_photon"], row["last_photon"]) == pytest.approx(
        (catalogued["TL0"], catalogued["TL1"]), abs=0.1
    )


@pytest.mark.parametrize("official", [False, True])
@pytest.mark.parametrize("interval", ["LIKE_GBM", "LIKE_LAT"])
def test_grb_080916c_has_the_catalogues_flux(lat, catalogued, interval, official):
    window = float(catalogued[f"{interval}_T0"]), float(catalogued[f"{interval}_T1"])
    irf = lat / "caldb" if official else None
    (row,) = grbray.search(archive=lat / "grb080916c", window=[window], irf=irf, **BURST)
    assert (row["t_start"], row["t_stop"]) == pytest.approx(window, abs=1e-3)
    assert row["flux"] == pytest.approx(catalogued[f"{interval}_FLUX"], rel=0.15)
    assert row["photon_index"] == pytest.approx(2.2, abs=0.1)
    assert 0.04 < row["fitted_index_err"] < 0.12


def test_3c_279_has_the_flux_of_gtlike_and_is_named(lat):
    blazar = {"time": "MET 538032601", "ra": 194.0465, "dec": -5.7893}
    (row,) = grbray.search(
        archive=lat / "3c279", window="0:47001", sources=lat / "gll_psc_v35.fit.gz", **blazar
    )
    assert row["flux"] == pytest.approx(1.30e-5, rel=0.15)
    assert row["status"] == "no_background"
    assert row["nearby_sources"] == "4FGL J1256.1-0547 (3C 279)"


def test_the_nova_is_detected_with_no_model_of_the_galaxy(lat):
    (row,) = grbray.search(archive=lat / "nova", window="0:64800", **NOVA)
    assert (row["status"], row["background"]) == ("ok", "measured")
    assert row["sigma"] > 4.5
    assert row["flux_lo"] < 1.4e-6 < row["flux_hi"]
    assert offset(row, NOVA["ra"], NOVA["dec"]) < row["best_radius"]


def test_a_position_outside_the_files_cone_gets_no_limit(lat):
    (row,) = grbray.search(archive=lat / "grb080916c", **BURST | {"dec": -36})
    assert row["status"] == "no_exposure"
    assert "cone" in row["note"]
    assert np.ma.is_masked(row["flux_ul"])


@pytest.mark.parametrize(("quality", "in_gti"), [(-1, True), (0, True), (-1, False)])
def test_a_burst_in_flagged_time_is_reported_as_such(lat, tmp_path, quality, in_gti):
    photons, spacecraft = (
        shutil.copyfile(path, tmp_path / path.name) for path in sorted((lat / "grb080916c").iterdir())
    )
    start, stop = 243216700, 243216900
    with fits.open(spacecraft, "update") as hdus:
        rows = hdus["SC_DATA"].data
        rows["DATA_QUAL"][(rows["STOP"] > start) & (rows["START"] < stop)] = quality
    with fits.open(photons, "update") as hdus:
        if not in_gti:  # as after gtmktime
            hdus["GTI"].data["STOP"] = start
    (row,) = grbray.search(archive=tmp_path, window="0:64", **BURST)
    assert "flag" in row["note"]
    if quality < 0 and in_gti:
        assert (row["status"], row["sigma"]) == ("flagged_time", pytest.approx(8))
    else:
        assert np.ma.is_masked(row["flux_ul"])


def test_the_bursts_of_a_simulated_archive_are_found(tmp_path):
    triggers = write_demo(tmp_path, hours=8, n_triggers=3, instrument="lat")
    results, true = grbray.search(triggers, tmp_path), Table.read(triggers)["true_flux"]
    assert results.meta["simulated"]
    assert (results["sigma"] > 4).tolist() == (true > 0).tolist()
    assert (abs(results["flux"] - true) < 3 * results["flux_err"]).all()
