"""The simulated sky against flight data and the official response, and bursts against their stated laws."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats

from benchmarks.validation.search.skies import flight_day
from grbray.errors import GrbrayError
from grbray.instruments.agile.by_energy import IN_BAND, response_by_energy, spectrum
from grbray.instruments.agile.response import RING_SOLID_ANGLES, channel_response, load_response, read_irf
from grbray.simulation.agile import agile_sky, simulate_observation
from grbray.simulation.background import Background
from grbray.simulation.bursts import add_burst, burst_events
from grbray.simulation.demo import visible_position
from grbray.simulation.sources import Burst
from grbray.simulation.spinning import LIVE_FRACTION, SAA_PERIOD, SAA_SECONDS
from grbray.sky.directions import (
    angles_between,
    equatorial_to_galactic,
    longitude_latitude,
    separations,
    unit_vectors,
)

START = 446466000.0
RESPONSE = load_response()
BAND, BY_ENERGY = channel_response(RESPONSE, True), response_by_energy(RESPONSE)
EMPTY = simulate_observation(START, START + 200, g_iso=0)


def counts_by_angle(observation):
    events = observation.events
    boresight, earth = observation.pointing.attitude(events.time)
    latitude = longitude_latitude(events.directions @ equatorial_to_galactic().T)[1]
    return [
        np.histogram(angles_between(events.directions, boresight), [0, 10, 25, 40, 50, 55, 60])[0],
        np.histogram(angles_between(events.directions, earth), [80, 82, 85, 90, 110, 180])[0],
        np.histogram(np.abs(latitude), [0, 5, 10, 20, 40, 90])[0],
    ]


@pytest.mark.parametrize("realistic", [True, False])
def test_only_the_realistic_sky_has_the_flight_days_angles_and_latitudes(reference, realistic):
    flight = flight_day(reference)
    events = agile_sky(g_iso=300, realistic=realistic).events(flight, np.random.default_rng(0))
    tables = zip(counts_by_angle(flight), counts_by_angle(replace(flight, events=events)), strict=True)
    assert [stats.chi2_contingency(table).pvalue > 1e-3 for table in tables] == [realistic] * 3


def test_the_rate_follows_the_orbit():
    observation = simulate_observation(START, START + 2 * SAA_PERIOD, g_iso=0)
    swinging, level = (
        replace(Background.flat(1000), orbit=orbit).events(observation, np.random.default_rng(1)).time
        for orbit in (0.25, 0.0)
    )
    edges = np.linspace(SAA_SECONDS, SAA_PERIOD, 9)
    ratio = np.histogram(swinging % SAA_PERIOD, edges)[0] / np.histogram(level % SAA_PERIOD, edges)[0]
    from_saa = (edges[1:] + edges[:-1] - SAA_SECONDS) / 2
    assert ratio == pytest.approx(1 + 0.25 * np.cos(2 * np.pi * from_saa / SAA_PERIOD), rel=0.05)


def test_the_channels_add_up_to_the_band():
    assert BY_ENERGY.area(2.1).sum(axis=0) == pytest.approx(BAND.area(2.1)[0])
    assert BY_ENERGY.shares(2.1) @ BY_ENERGY.psf[:, 0] == pytest.approx(RESPONSE.psf_rings, rel=1e-3)


@pytest.fixture(scope="module")
def official(reference):
    """At 30° off axis."""
    return [read_irf(str(reference / "irf"), kind)[1][6] for kind in ("sar", "edp", "psd")]


@pytest.mark.parametrize("index", [1.5, 2.1, 2.7])
def test_each_channels_area_follows_the_official_response(official, index):
    area, migration, _ = official
    recorded = area * migration[IN_BAND] * spectrum(index)
    assert BY_ENERGY.area(index)[:, 6].sum() == pytest.approx(recorded.sum(), rel=0.05)
    # The official shares are ragged from channel to channel, and the laws are smooth.
    assert BY_ENERGY.shares(index) == pytest.approx(recorded.sum(axis=1) / recorded.sum(), abs=0.05)


def test_each_channels_psf_follows_the_official_response(official):
    area, migration, psf = official
    enclosed = np.cumsum(area * migration[IN_BAND] * spectrum(2.1) @ psf[:, 0] * RING_SOLID_ANGLES, axis=1)
    errors = np.abs(BY_ENERGY.enclosed[:, 0] - enclosed / enclosed[:, -1:]).max(axis=1)
    assert errors @ BY_ENERGY.shares(2.1) < 0.08


def test_hard_photons_land_closer_and_a_hard_burst_has_more_of_them():
    position, seen_by = visible_position(START), replace(EMPTY, response=BY_ENERGY)
    soft, hard = (
        burst_events(seen_by, Burst(START, *position, 0.5, index=index), np.random.default_rng(2))
        for index in (2.7, 1.5)
    )
    assert np.mean(hard.energy > 1000) > 3 * np.mean(soft.energy > 1000)
    offsets = separations(hard.directions, unit_vectors(*position))
    assert np.median(offsets[hard.energy > 1000]) < np.median(offsets[hard.energy < 173]) / 3


@pytest.mark.parametrize("decay", [0, 0.5, 1, 2])
def test_a_bursts_photons_follow_its_light_curve_and_the_area(decay):
    ra, dec = longitude_latitude(EMPTY.pointing.attitude(np.array([START + 40]))[0][0])
    burst = Burst(START + 10, ra, dec, 1.0, 60, decay=decay, decay_seconds=20)
    uncut = replace(EMPTY, selection=replace(EMPTY.selection, min_earth_angle=0))
    times = add_burst(uncut, burst, np.random.default_rng(3)).events.time - burst.time
    ages = np.arange(0.05, 60, 0.1)
    rates = (1 + ages / 20) ** -decay * RESPONSE.area(0.8 * np.abs(ages - 30), True) * LIVE_FRACTION
    seen, due = np.histogram(times, 12, (0, 60))[0], 0.1 * rates.reshape(12, -1).sum(axis=1)
    assert seen.sum() == len(times)
    assert stats.chi2.sf(((seen - due) ** 2 / due).sum(), 12) > 1e-3


@given(st.sampled_from([0, 0.3, 1, 1.5, 4]), st.floats(0.1, 100), st.floats(-50, 150), st.floats(0, 200))
def test_a_fluence_is_the_integral_of_the_light_curve(decay, decay_seconds, start, length):
    burst = Burst(0, 0, 0, 0.2, 100, decay=decay, decay_seconds=decay_seconds)
    ends = np.clip([start, start + length], 0, 100)
    expected = integrate.quad(lambda age: 0.2 * (1 + age / decay_seconds) ** -decay, *ends)[0]
    assert burst.photon_fluence(start, start + length) == pytest.approx(expected, rel=1e-5, abs=1e-9)


def test_a_fluence_in_erg_follows_the_spectrum():
    assert Burst(0, 0, 0, 0.2, 1).fluence(-5, 5, BAND) == pytest.approx(1.31e-4, rel=0.005)
    assert Burst(0, 0, 0, 1, 1, index=0).fluence(-5, 5, BAND) == pytest.approx(5050 * 1.602e-6, rel=1e-3)


def test_a_burst_leaves_the_other_photons_as_they_were():
    burst = Burst(START, *visible_position(START), 1e-3)
    without, added = (simulate_observation(START, START + 900, bursts=bursts) for bursts in ([], [burst]))
    assert set(without.events.time) < set(added.events.time)
    assert (np.diff(added.events.time) >= 0).all()


def test_nothing_is_recorded_in_the_saa():
    entry = SAA_PERIOD * (START // SAA_PERIOD)
    observation = simulate_observation(entry + 10, entry + 500, bursts=[Burst(entry, 0, 0, 1)])
    assert len(add_burst(observation, Burst(entry, 0, 0, 1), np.random.default_rng(0)).events) == 0


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"flux": -1}, "flux"),
        ({"flux": np.nan}, "flux"),
        ({"duration": 0}, "duration"),
        ({"index": -2}, "write E\\^-2 as 2"),
        ({"decay": -1}, "decay"),
        ({"decay_seconds": 0}, "decay_seconds"),
    ],
)
def test_an_impossible_burst_is_named(change, cause):
    with pytest.raises(GrbrayError, match=cause):
        replace(Burst(START, 0, 0, 1), **change)
