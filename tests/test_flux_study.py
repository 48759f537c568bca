import numpy as np
import pytest
from astropy.table import Table
from scipy.integrate import quad

from grbray.errors import GrbrayError
from grbray.stages.study_fluxes import study_fluxes
from grbray.tables import read_table
from grbray.triggers.lat_fluxes import MIN_FLUX, band_fraction, fit_flux_law, window_flux


def test_band_fraction():
    assert band_fraction([-2, -1]) == pytest.approx([9.9 / 9.99, 2 / 3])


@pytest.mark.parametrize("decay", [-0.2, 0.5, 1.0, 2.7])
def test_window_flux_keeps_the_fluence_of_the_first_200_s(decay):
    early, whole = (quad(lambda t: t**-decay, 5, stop)[0] for stop in (205, 1005))
    assert window_flux(1e-5, 5, 1000, decay) == pytest.approx(1e-5 * 1000 * early / whole / 200)
    assert window_flux(1e-3, 5, 20, decay) == pytest.approx(1e-4)


def test_the_fit_recovers_a_known_law_within_its_error():
    draws = np.random.default_rng(1).exponential(0.523, (60, 400))
    fits = [fit_flux_law(MIN_FLUX / 2 * 10**draw) for draw in draws]
    pulls = np.array([(fit.slope - 0.523) / fit.slope_err for fit in fits])
    assert abs(pulls.mean()) < 0.5
    assert 0.75 < pulls.std() < 1.3
    assert fits[0].expected(fits[0].edges[1:] - 0.125).sum() == pytest.approx(fits[0].counts.sum(), rel=1e-3)


def test_the_lat_catalogue(reference, tmp_path):
    (law,) = study_fluxes(reference / "catalogs" / "gll_2flgc.fits", tmp_path)
    assert abs(law["slope"] - 0.523) < 2 * law["slope_err"] < 0.2
    assert read_table(tmp_path / "flux_law.ecsv")["slope"][0] == law["slope"]
    bursts = read_table(tmp_path / "fluxes.ecsv")
    assert len(bursts) == 170  # of 186: fourteen have no flux, and two more no duration
    assert "GRB090510" in bursts["name"]
    assert law["max_flux"] == bursts["flux_200s"].max()
    for figure in ("flux_duration", "flux_distribution"):
        assert (tmp_path / f"{figure}.png").read_bytes().startswith(b"\x89PNG")
        assert (tmp_path / f"{figure}.pdf").read_bytes().startswith(b"%PDF")


def test_another_table_is_refused_and_nothing_is_written(tmp_path):
    Table({"GCNNAME": ["130427A"]}).write(tmp_path / "other.fits")
    with pytest.raises(GrbrayError, match=r"other\.fits: .* lacks TL0"):
        study_fluxes(tmp_path / "other.fits", tmp_path / "out")
    assert not (tmp_path / "out").exists()
    with pytest.raises(GrbrayError, match="needs 10 bursts"):
        fit_flux_law([1e-5, 1e-3])
