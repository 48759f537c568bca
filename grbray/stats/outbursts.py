"""Finding bursts among the photons that should stand for the background."""

import numpy as np
from scipy.special import gammainc

from grbray.sky.intervals import Interval

_FALSE_ALARMS = 1e-3  # for one list of photons
_LONGEST = 4096.0  # seconds: a slower change is part of the steady sky
_MOST_FOUND = 8
_CLOSE = 0.1  # of the usual wait: a photon this close to a run belongs to it
_MOST_REMOVED = 0.3  # of the exposure
_LEAST_SHARE = 0.3  # of the highest rate, where the clock is too coarse to tell


def find_outbursts(time: np.ndarray, edges: np.ndarray, clock: np.ndarray) -> list[Interval]:
    """The times around runs of photons that came too fast. `clock` is the exposure up to each of `edges`."""
    found: list[Interval] = []
    removed, steps = 0.0, np.diff(edges)
    least_rate = _LEAST_SHARE * (np.diff(clock) / np.maximum(steps, 1e-9)).max(initial=0)
    while len(found) < _MOST_FOUND and len(time) > 4 and clock[-1] > 0:
        lags = np.unique(np.geomspace(3, len(time) - 1, int(2.5 * np.log(len(time)))).astype(int))
        firsts = np.concatenate([np.arange(0, len(time) - lag, lag // 6 + 1) for lag in lags])
        lags = np.repeat(lags, -(-(len(time) - lags) // (lags // 6 + 1)))
        read, seconds = np.interp(time, edges, clock), time[firsts + lags] - time[firsts]
        exposure = np.maximum(
            read[firsts + lags] - read[firsts], least_rate * np.minimum(seconds, np.median(steps))
        )
        expected = (exposure + 1e-12 * clock[-1]) * len(time) / (clock[-1] - removed)
        fast = np.flatnonzero((seconds <= _LONGEST) & (expected < lags))
        if not len(fast):
            break
        best = fast[np.argmax(lags[fast] * np.log(lags[fast] / expected[fast]) + expected[fast] - lags[fast])]
        if gammainc(lags[best], expected[best]) * len(lags) > _FALSE_ALARMS:
            break
        close = np.diff(read) * len(time) / clock[-1] < _CLOSE
        close &= np.diff(time) < seconds[best]
        first = firsts[best] - np.append(close[: firsts[best]][::-1], False).argmin()
        last = firsts[best] + lags[best] + np.append(close[firsts[best] + lags[best] :], False).argmin()
        # Bursts rise fast and fade slowly.
        start, stop = time[first] - 0.25 * seconds[best] - 1, time[last] + seconds[best] + 10
        removed += float(np.diff(np.interp([start, stop], edges, clock))[0])
        if removed > _MOST_REMOVED * clock[-1]:
            break
        found.append((start, stop))
        time = time[(time < start) | (time >= stop)]
    return found
