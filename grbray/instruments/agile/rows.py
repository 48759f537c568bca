"""The events and LOG rows of a stretch of time, joined across files."""

import math
from dataclasses import dataclass

import numpy as np

from grbray.errors import GrbrayError
from grbray.instruments.agile.selection import ROW_SECONDS, STORED, passes_phase
from grbray.instruments.columns import Columns, concatenated, during_rows, no_rows, take
from grbray.instruments.protocol import Files, Share, in_time_order, times_of
from grbray.sky.directions import unit_vectors
from grbray.sky.intervals import SLIVER, Interval
from grbray.sky.pointing import DROPOUT, Pointing, PointingHistory
from grbray.sky.time import DAY

MAX_WINDOW_DAYS = 3
_ROWS_PER_NODE = 10


@dataclass(frozen=True, eq=False)
class LiveData:
    """Events and LOG rows of exactly the same times: those when the instrument is known to be live."""

    events: Columns
    log: Columns


def require_window(tmin: float, tmax: float) -> None:
    if not -math.inf < tmin < tmax < math.inf:
        raise GrbrayError(f"a window must end after it starts, but this one runs from {tmin} to {tmax}")
    if tmax - tmin > MAX_WINDOW_DAYS * DAY:
        raise GrbrayError(
            f"the window lasts {(tmax - tmin) / DAY:.4g} days, and the limit is {MAX_WINDOW_DAYS}"
        )


def read_live(archive: Files, tmin: float, tmax: float, phasecode: int) -> LiveData:
    event_shares = archive.shares("EVT", archive.covered(tmin, tmax))
    log = join_rows("LOG", archive.shares("LOG", times_of(event_shares)), phasecode, trim=True)
    events = join_rows("EVT", event_shares, phasecode)
    return LiveData(take(events, during_rows(events["TIME"], log["TIME"], log["END"])), log)


def join_rows(kind: str, shares: list[Share], phasecode: int, trim: bool = False) -> Columns:
    """The rows that start within the shares, in time order.

    With `trim`, LOG rows are instead cut to the part of them that lies within, which `END` closes.
    """
    parts = []
    for (start, stop), rows in in_time_order(shares) or [((0.0, 0.0), no_rows(STORED[kind]))]:
        inside = slice(*np.searchsorted(rows["TIME"], [start - ROW_SECONDS * trim, stop]))
        part = {name: rows[name][inside] for name in STORED[kind]}
        keep = passes_phase(part["PHASE"], phasecode)
        if trim:
            part = _trimmed(part, (start, stop))
            keep &= part["END"] - part["TIME"] > SLIVER
        parts.append(part if keep.all() else take(part, keep))
    return concatenated(parts)


def pointing_history(log: Columns) -> PointingHistory:
    return PointingHistory(
        log["TIME"],
        log["LIVETIME"].astype(float) / 1000,
        unit_vectors(log["ATTITUDE_RA_Y"], log["ATTITUDE_DEC_Y"]),
        unit_vectors(log["EARTH_RA"], log["EARTH_DEC"]),
    )


def pointing_of(log: Columns) -> Pointing:
    """From trimmed rows. The attitude is kept once a second, and at both ends of every run of rows."""
    count = len(log["TIME"])
    is_node = np.zeros(count, bool)
    breaks = np.flatnonzero(log["TIME"][1:] - log["END"][:-1] > DROPOUT)
    is_node[::_ROWS_PER_NODE] = is_node[-1:] = is_node[breaks] = is_node[breaks + 1] = True
    nodes = pointing_history(take(log, np.flatnonzero(is_node)))
    middles = nodes.time + ROW_SECONDS / 2
    return Pointing(log["TIME"], log["END"], log["LIVETIME"] / 1000, middles, nodes.boresight, nodes.earth)


def _trimmed(log: Columns, interval: Interval) -> Columns:
    start, end = np.clip(log["TIME"], *interval), np.clip(log["TIME"] + ROW_SECONDS, *interval)
    livetime = log["LIVETIME"] * ((end - start) / ROW_SECONDS).astype(np.float32)
    return log | {"TIME": start, "END": end, "LIVETIME": livetime}
