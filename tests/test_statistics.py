"""Quick, seeded versions of `python -m benchmarks.validation`."""

import pytest

from benchmarks.validation import bursts, false_alarms, fields
from grbray.maps.conditions import PositionPrior
from grbray.stages.models import load_model

TYPICAL = ("pass", 4e4, 10.4)
RANGE = [("pass", 5e3, 3.0), TYPICAL, ("earth", 1e5, 20.0), ("edge", 5e3, 10.4)]
WIDE = PositionPrior.from_error(10)


@pytest.mark.parametrize(("condition", "prior"), [*((one, None) for one in RANGE), (TYPICAL, WIDE)])
def test_false_alarms_with_a_known_background(condition, prior):
    found = false_alarms.known(*condition, 40_000, prior)
    assert [found["3σ"], found["5σ"]] == pytest.approx([1, 1], abs=0.25)
    assert found["error at 7σ"] < 0.1


def test_false_alarms_among_plain_maps():
    assert false_alarms.plain(*TYPICAL, 300_000)["3σ"] == pytest.approx(1, abs=0.25)


# With exposure only in the aperture most maps are empty, and few can reach 3σ at all.
@pytest.mark.parametrize(("shape", "least"), [("pass", 0.75), ("aperture", 0)])
def test_false_alarms_without_a_background(shape, least):
    found = false_alarms.conditioned(shape, 4e4, 10.4, 20_000)
    assert least < found["3σ"] < 1.25
    assert found["5σ"] < 1.25


@pytest.mark.parametrize("condition", [*RANGE, ("pass", 2e5, 30.0)])
def test_the_shipped_network_is_within_3_percent_of_the_limit(condition):
    found = bursts.sensitivity(*condition, 30_000)
    assert max(found["CNN/ideal 3σ"], found["CNN/ideal 5σ"]) <= 1.03


@pytest.mark.parametrize("density", [1e-3, 0.03, 1, 30, 600])
def test_the_shipped_network_is_the_log_likelihood_ratio_in_every_window(density):
    found = bursts.at_density(density, 15_000, load_model())
    assert load_model().covers(density)
    assert max(found["CNN/ideal 3σ"], found["CNN/ideal 5σ"]) <= 1.03
    assert abs(found["mean error"]) < 0.1 and found["scatter"] < 0.7


def test_detectors_rank_as_expected_and_simulated_bursts_agree():
    needed = bursts.f50(bursts.curves(*TYPICAL, 20_000, {"cnn": load_model()}))
    assert needed["cnn", 3] < needed["Poisson count", 3] < needed["Li & Ma, ten-count rule", 3]
    for sigma in (3, 5):
        assert bursts.coverage(*TYPICAL, needed["cnn", sigma], 1500)[f"at {sigma}σ"] == pytest.approx(
            0.5, abs=0.04
        )


@pytest.mark.parametrize(("known", "prior"), [(True, None), (False, None), (True, WIDE)])
def test_coverage_at_ten_photons(known, prior):
    found = bursts.coverage(*TYPICAL, 10, 1000, known, prior)
    assert 0.94 <= found["95% limit"] <= 0.99
    assert 0.87 <= found["90% region"] <= 0.93
    assert found["68% interval"] == pytest.approx(0.68, abs=0.05)
    assert found["mean flux/true"] == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize(("photons", "n"), [(30, 300), (100, 100), (10_000, 3)])
@pytest.mark.parametrize("known", [True, False])
def test_a_bright_burst_is_never_missed(photons, n, known):
    n = n if known else min(n, 8)  # each total count has a calibration of its own
    assert bursts.coverage(*TYPICAL, photons, n, known)["at 5σ"] == 1


def test_a_real_empty_field_follows_the_background_model(reference):
    found = fields.empty_flight_field(reference)
    assert found["g_iso"] == pytest.approx(11.1, abs=0.1)
    assert all(0.5 < found[level] < 1.25 for level in ("p<0.1", "p<0.01", "p<0.00135"))
    assert found["isotropy KS p"] > 0.01
