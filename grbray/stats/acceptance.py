"""How the background departs from the effective area: off axis, near the Earth's limb, and along the orbit.

The laws are fitted to when each event came, given its direction, so that no steady sky can bias them. Each
event is set against its own direction at random live times, which makes this a conditional logistic fit.
"""

from dataclasses import dataclass

import numpy as np

from grbray.instruments.observation import Selection
from grbray.sky.directions import angles_between
from grbray.sky.exposure import AngularLaw
from grbray.sky.pointing import PointingHistory
from grbray.stats.threads import on_one_thread

_OFF_AXIS_KNOTS = np.array([0, 0.25, 0.5, 0.7, 0.85, 0.93, 1])  # as shares of the field of view
_LIMB_KNOTS = np.array([0.0, 2, 5, 10, 20, 45])  # degrees beyond the cut
_DRIFT_KNOTS = 7  # over the whole stretch
_SIDEREAL_DAY = 86164.09
# Prior widths, in the log of the rate: of a step between knots, and of a term of the orbit.
_ANGLE_STEP, _DRIFT_STEP, _ORBIT_TERM = 0.2, 0.04, 0.1
_CONTROLS = 12  # in view, for each event
_ROUNDS = 256
_NEWTON_STEPS = 4


def _hats(values: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """The weights of linear interpolation, by value and knot."""
    place = np.interp(values, knots, np.arange(len(knots))).astype(np.float32)
    return np.maximum(1 - np.abs(place[:, None] - np.arange(len(knots), dtype=np.float32)), 0)


def _orbit_terms(history: PointingHistory, span: tuple[float, float]) -> np.ndarray:
    """The particle rate follows the satellite's place over the turning Earth, and drifts."""
    phase, height = np.arctan2(history.earth[:, 1], history.earth[:, 0]), history.earth[:, 2]
    longitude = phase - 2 * np.pi * (history.time / _SIDEREAL_DAY % 1)
    angles = np.column_stack([longitude, 2 * longitude, 3 * longitude, phase, 2 * phase]).astype(np.float32)
    tilt = 3 * height[:, None].astype(np.float32)  # near ±1 at the turning points of an inclined orbit
    waves = np.hstack([np.cos(angles), np.sin(angles)])
    return np.hstack(
        [_hats(history.time, np.linspace(*span, _DRIFT_KNOTS)), waves, tilt, tilt**2, tilt * waves[:, ::5]]
    )


@dataclass(frozen=True, eq=False)
class Acceptance:
    """Factors on the effective area, whose product is 1 on average."""

    selection: Selection
    span: tuple[float, float]
    coefficients: np.ndarray  # of the off-axis knots, the limb's knots, and the orbit's terms

    def off_axis(self, angle: np.ndarray) -> np.ndarray:
        knots = _OFF_AXIS_KNOTS * self.selection.max_off_axis
        return np.exp(np.interp(angle, knots, self.coefficients[: len(knots)]))

    def limb(self, earth_angle: np.ndarray) -> np.ndarray:
        values = self.coefficients[len(_OFF_AXIS_KNOTS) :][: len(_LIMB_KNOTS)]
        return np.exp(np.interp(earth_angle - self.selection.min_earth_angle, _LIMB_KNOTS, values))

    def rate(self, history: PointingHistory) -> np.ndarray:
        terms = _orbit_terms(history, self.span)
        return np.exp(terms @ self.coefficients[-terms.shape[1] :])


def angles(directions: np.ndarray, history: PointingHistory) -> tuple[np.ndarray, np.ndarray]:
    """Degrees from each row's boresight, and from the Earth's centre, to that row's direction."""
    return angles_between(directions, history.boresight), angles_between(directions, history.earth)


@on_one_thread
def fit_acceptance(
    directions: np.ndarray,
    channels: np.ndarray,
    arrivals: PointingHistory,
    isotropic_shares: np.ndarray,
    history: PointingHistory,
    area: AngularLaw,
    selection: Selection,
) -> Acceptance:
    """`arrivals` has a row for each event, and `history` rows for the whole stretch.

    The laws act only on an event's isotropic share: sources follow the area.
    """
    span = (history.time[0], history.time[-1] + 1)
    orbit = _orbit_terms(history, span)
    precision = _prior_precision(orbit.shape[1])
    coefficients = np.zeros(len(precision))
    owners, rows = _controls(directions, history, selection)
    own_angles, control_angles = angles(directions, arrivals), angles(directions[owners], history[rows])
    off_axis, earth = map(np.concatenate, zip(own_angles, control_angles, strict=True))
    owners = np.append(np.arange(len(directions)), owners)
    areas = area.off_axis_value(off_axis, channels[owners]) * (earth > selection.min_earth_angle)
    kept = np.flatnonzero((areas > 0) & (areas > 0)[owners])
    if not len(kept):
        return Acceptance(selection, span, coefficients)
    kept = kept[np.argsort(owners[kept], kind="stable")]  # each event, and then its controls
    firsts = np.flatnonzero(kept < len(directions))
    group = np.cumsum(kept < len(directions)) - 1
    terms = np.hstack(
        [
            _hats(off_axis[kept], _OFF_AXIS_KNOTS * selection.max_off_axis),
            _hats(earth[kept] - selection.min_earth_angle, _LIMB_KNOTS),
            np.vstack([_orbit_terms(arrivals, span), orbit])[
                np.append(np.arange(len(directions)), rows + len(directions))[kept]
            ],
        ]
    )
    shares, areas = isotropic_shares[owners[kept]].astype(np.float32), areas[kept]

    for step in range(_NEWTON_STEPS):
        odds = areas * np.exp(shares * (terms @ coefficients.astype(np.float32)))
        chances = odds / np.add.reduceat(odds, firsts)[group]
        if step == 0:  # the curvature hardly changes
            weighted = terms * (shares * chances)[:, None]
            means = np.add.reduceat(weighted, firsts)
            curvature = weighted.T @ (terms * shares[:, None]) - means.T @ means + precision
        slope = shares[firsts] @ terms[firsts] - (shares * chances) @ terms - precision @ coefficients
        coefficients += np.linalg.solve(curvature, slope)
    mean = np.average(np.exp(terms @ coefficients.astype(np.float32)), weights=areas)
    coefficients[: len(_OFF_AXIS_KNOTS)] -= np.log(mean)
    return Acceptance(selection, span, coefficients)


def _controls(
    directions: np.ndarray, history: PointingHistory, selection: Selection
) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of an event and a row, drawn by live time, in which its direction is in view."""
    rng, cumulative = np.random.default_rng(0), np.cumsum(history.livetime)
    cos_edge, cos_limb = np.cos(np.radians([selection.max_off_axis, selection.min_earth_angle]))
    owners, rows = [np.zeros(0, int)], [np.zeros(0, int)]
    # Each round sets a share of the events against one set of times, which is one matrix product.
    parts = [np.arange(first, len(directions), _ROUNDS) for first in range(min(_ROUNDS, len(directions)))]
    times = 4 * _CONTROLS
    for part in parts:
        drawn = np.searchsorted(cumulative, (np.arange(times) + rng.random(times)) / times * cumulative[-1])
        seen = (directions[part] @ history.boresight[drawn].T > cos_edge) & (
            directions[part] @ history.earth[drawn].T < cos_limb
        )
        event, time = np.nonzero(seen)
        owners.append(part[event])
        rows.append(drawn[time])
        times = int(np.clip(_CONTROLS * seen.size / max(len(event), 1), _CONTROLS, 20 * _CONTROLS))
    return np.concatenate(owners), np.concatenate(rows)


def _prior_precision(n_orbit_terms: int) -> np.ndarray:
    from scipy.linalg import block_diag

    def smooth(n_knots: int, step: float) -> np.ndarray:
        differences = np.diff(np.eye(n_knots), axis=0) / step
        return differences.T @ differences + np.eye(n_knots)

    return block_diag(
        smooth(len(_OFF_AXIS_KNOTS), _ANGLE_STEP),
        smooth(len(_LIMB_KNOTS), _ANGLE_STEP),
        smooth(_DRIFT_KNOTS, _DRIFT_STEP),
        np.eye(n_orbit_terms - _DRIFT_KNOTS) / _ORBIT_TERM**2,
    )
