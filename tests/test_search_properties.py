"""Whatever the data and the trigger, a row is consistent with itself."""

import math
from dataclasses import asdict, replace
from functools import cache

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from grbray.analysis.record import record_of
from grbray.analysis.result import Status
from grbray.analysis.sky_limits import sky_limits
from grbray.analysis.stretch import Stretch
from grbray.analysis.trigger import Options, Trigger, analyse_trigger
from grbray.simulation import agile, lat
from grbray.simulation.bursts import add_burst
from grbray.simulation.demo import DEMO_START
from grbray.simulation.sources import Burst
from grbray.sky.directions import longitude_latitude
from grbray.sky.prior import SkyPrior, spread_about
from grbray.sky.windows import DEFAULT_WINDOWS, parse_windows
from grbray.stages.models import load_model

model = cache(load_model)


def odd_outcome(seed):
    rng = np.random.default_rng(seed)
    is_agile, start, seconds = rng.random() < 0.7, DEMO_START + rng.uniform(0, 1e4), 10 ** rng.uniform(0, 4.2)
    observation = (agile if is_agile else lat).simulate_observation(start, start + seconds, seed=seed)
    if not len(observation.pointing.start):
        return None
    observation = replace(
        observation, events=observation.events[: rng.choice([0, 1, 5, 10**6, 10**6, 10**6])]
    )
    time = start + rng.uniform(-0.1, 1.1) * seconds
    boresight = observation.pointing.attitude(np.array([time]))[0][0]
    ra, dec = map(float, longitude_latitude(rng.choice(spread_about(boresight, 80, 50))))
    if rng.random() < 0.6:
        length = 10 ** rng.uniform(-2, 3)
        burst = Burst(time + rng.uniform(-5, 5), ra, dec, 10 ** rng.uniform(-3, 0) / length, length)
        observation = add_burst(observation, burst, rng)
    pairs = [(first, first + 10 ** rng.uniform(-2.9, 4.5)) for first in rng.normal(0, 30, rng.integers(1, 4))]
    prior = SkyPrior.circle(ra, dec, rng.choice([0, 0.05, 1, 6]), resolution=observation.response.resolution)
    trigger = Trigger(time, prior, DEFAULT_WINDOWS if rng.random() < 0.5 else parse_windows(pairs))
    options = Options(index=rng.choice([None, None, 1.5]))
    return analyse_trigger(Stretch(observation), trigger, model(None) if is_agile else None, options)


@settings(max_examples=40)
@given(st.integers(0, 2**31))
def test_a_row_is_finite_and_in_order(seed):
    outcome = odd_outcome(seed)
    if outcome is None or outcome.result.status == Status.NO_EXPOSURE:
        assert outcome is None or outcome.result.sigma is outcome.result.flux_ul is None
        return
    record = record_of(outcome, sky_limits(outcome.view, outcome.photons))
    row = record.result
    blocks = record.details.light_curve if record.details else []
    for part in (row, *record.windows, *blocks):
        assert all(math.isfinite(value) for value in asdict(part).values() if isinstance(value, float)), part
    assert 0 < row.p_value <= 1
    assert row.t_start < row.t_stop
    assert 0 <= row.prior_covered <= 1
    assert row.flux_ul > 0
    assert (row.best_ra is not None) == (row.sigma >= 3)
    if row.flux is not None:
        assert 0 <= row.flux_lo <= row.flux <= row.flux_hi <= row.flux_ul
        assert row.fluence < row.fluence_ul
