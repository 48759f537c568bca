"""The stretches of a file's span whose rows were lost. Each function gives them as rows of start and stop."""

import numpy as np

from grbray.sky.intervals import Interval, duration, subtract

SILENCE_STEPS = 12  # usual waits between events: chance leaves under 0.1% of the time in such silences
SHORTEST_SILENCE = 10.0  # seconds; between the pulses of a bright burst the usual wait is no guide
LONGEST_WAIT = 100.0  # seconds; AGILE's photons alone come several times as often
_NEIGHBOURS = 32  # a usual wait comes from twice as many events
_FEWEST_EVENTS = 5  # that give a file a rate
_LIVELY_EVENTS, _LIVELY_SHARE = 20, 0.7  # of the rate in the good times
_LOG_GAP = 1.0  # seconds


def lost_events(times: np.ndarray, span: Interval, good_times: list[Interval]) -> np.ndarray:
    """From the `times` of events of every class: gaps in `good_times`, and silences within them."""
    times = np.unique(times[(times >= span[0]) & (times <= span[1])])
    if len(times) < _FEWEST_EVENTS:
        return np.array([span])
    gaps = _quiet(subtract([span], good_times), times, span)
    good = subtract([span], gaps)
    return np.reshape(sorted([*gaps, *_silences(times, good)]), (-1, 2))


def lost_log_rows(times: np.ndarray, span: Interval, row_seconds: float) -> np.ndarray:
    times = np.unique(times[np.isfinite(times)])
    gaps = np.column_stack([np.append(span[0], times + row_seconds), np.append(times, span[1])])
    return gaps[gaps[:, 1] - gaps[:, 0] > _LOG_GAP]


def _quiet(gaps: list[Interval], times: np.ndarray, span: Interval) -> list[Interval]:
    """Flight files have gaps in their good times through which the events go on. Those are no loss."""
    counts = np.diff(np.searchsorted(times, np.reshape(gaps, (-1, 2)))).ravel()
    rate = (len(times) - counts.sum()) / max(span[1] - span[0] - duration(gaps), 1.0)
    return [
        (start, stop)
        for (start, stop), count in zip(gaps, counts, strict=True)
        if count < max(_LIVELY_EVENTS, _LIVELY_SHARE * rate * (stop - start))
    ]


def _silences(times: np.ndarray, good: list[Interval]) -> list[Interval]:
    from scipy.ndimage import median_filter

    if not good:
        return []
    edges = np.ravel(good)
    inside = times[np.searchsorted(edges, times, side="right") % 2 == 1]
    marks = np.concatenate([edges[:1], inside, edges[-1:]])
    # Waits are timed by a clock that stands still outside the good times.
    clock = np.append(0, np.cumsum(np.diff(edges) * (np.arange(len(edges) - 1) % 2 == 0)))
    waits = np.diff(np.interp(marks, edges, clock))
    reach = min(_NEIGHBOURS, (len(waits) - 1) // 2)
    local = np.pad(median_filter(waits, 2 * reach + 1) / np.log(2), reach, mode="edge")
    # The rate follows the orbit and rises in a burst, so the slower side of a wait is its judge.
    usual = np.minimum(np.maximum(local[: len(waits)], local[2 * reach :]), LONGEST_WAIT)
    silent = np.flatnonzero(waits > np.maximum(SILENCE_STEPS * usual, SHORTEST_SILENCE))
    # The event that opens a silence is not part of it.
    return list(zip(np.nextafter(marks[silent], np.inf).tolist(), marks[silent + 1].tolist(), strict=True))
