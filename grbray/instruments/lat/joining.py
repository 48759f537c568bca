"""The photons and the pointing of a stretch of time, joined across files."""

import numpy as np

from grbray.errors import GrbrayError
from grbray.instruments.columns import Columns, concatenated, during_rows, no_rows, take
from grbray.instruments.lat.cuts import Cuts, common
from grbray.instruments.lat.rows import ATTITUDE, PHOTON_COLUMNS
from grbray.instruments.protocol import Share, in_time_order
from grbray.sky.directions import Cone, unit_vectors
from grbray.sky.events import Events
from grbray.sky.intervals import SLIVER, Interval, subtract
from grbray.sky.pointing import Pointing

_NO_ROWS = {
    **dict.fromkeys(("START", "STOP", "LIVE_FRACTION"), np.empty(0)),
    **dict.fromkeys(("FLAGGED", "USABLE"), np.empty(0, bool)),
    **dict.fromkeys(ATTITUDE, np.empty((0, 2, 3))),
}


def shared_cuts(photons: list[Share], cone: Cone | None) -> Cuts:
    """One response serves the whole stretch, so every file takes the narrowest cuts of any."""
    own = [Cuts.from_cards(share.rows["CARDS"].tolist()) for share in photons] or [Cuts.from_cards([])]
    try:
        return common([*own, Cuts(cone=cone)])
    except ValueError as error:
        names = ", ".join(share.file.location for share in photons)
        raise GrbrayError(f"cannot search {names} together: {error}") from None


def rows_within(spacecraft: list[Share], wanted: list[Interval]) -> Columns:
    """The parts of the spacecraft's rows that lie in `wanted`, in time order."""
    parts = [_NO_ROWS]
    for share in spacecraft:
        for start, stop in subtract(share.intervals, subtract(share.intervals, wanted)):
            first = np.searchsorted(share.rows["STOP"], start + SLIVER)
            last = np.searchsorted(share.rows["START"], stop - SLIVER)
            parts.append(_trimmed({name: share.rows[name][first:last] for name in _NO_ROWS}, start, stop))
    rows = concatenated(parts)
    return take(rows, np.argsort(rows["START"], kind="stable"))


def _trimmed(rows: Columns, start: float, stop: float) -> Columns:
    ends = np.column_stack([rows["START"], rows["STOP"]])
    kept = ends.clip(start, stop)
    shares = ((kept - ends[:, :1]) / np.diff(ends))[..., None]
    attitude = {name: rows[name][:, :1] + shares * np.diff(rows[name], axis=1) for name in ATTITUDE}
    return rows | attitude | {"START": kept[:, 0], "STOP": kept[:, 1]}


def runs(start: np.ndarray, stop: np.ndarray) -> list[Interval]:
    opens = start - np.append(-np.inf, stop)[:-1] > SLIVER
    return list(zip(start[opens].tolist(), stop[np.roll(opens, -1)].tolist(), strict=True))


def pointing_of(rows: Columns) -> Pointing:
    start, stop = rows["START"], rows["STOP"]
    is_node = np.column_stack([np.ones(len(start), bool), np.append(start, np.inf)[1:] - stop > SLIVER])
    boresight, zenith = (
        rows[name][is_node] / np.linalg.norm(rows[name][is_node], axis=1, keepdims=True) for name in ATTITUDE
    )
    livetime = rows["LIVE_FRACTION"] * (stop - start)
    return Pointing(start, stop, livetime, np.column_stack([start, stop])[is_node], boresight, -zenith)


def events_of(photons: list[Share], cuts: Cuts, pointing: Pointing) -> Events:
    """Those that pass `cuts`, and came during a row of `pointing`."""
    parts = [no_rows(PHOTON_COLUMNS)]
    for interval, rows in in_time_order(photons):
        inside = slice(*np.searchsorted(rows["TIME"], interval))
        parts.append({name: rows[name][inside] for name in PHOTON_COLUMNS})
    rows = concatenated(parts)
    is_live = during_rows(rows["TIME"], pointing.start, pointing.stop)
    rows = take(rows, cuts.keeps(rows, [cuts.event_class]) & is_live)
    event_type = np.searchsorted(cuts.conversions, rows["CONVERSION_TYPE"]).astype(np.uint8)
    events = Events(
        rows["TIME"], unit_vectors(rows["RA"], rows["DEC"]), rows["ENERGY"].astype(float), event_type
    )
    return events[cuts.cone.depth(events.directions) >= 0] if cuts.cone else events
