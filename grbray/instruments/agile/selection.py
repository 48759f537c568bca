"""What one EVT or LOG file holds: its span, and its rows that pass the standard cuts."""

from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from grbray.errors import GrbrayError
from grbray.instruments.agile.lost_time import lost_events, lost_log_rows
from grbray.instruments.agile.response import ALBEDO_RADIUS, ENERGY_BAND, FIELD_OF_VIEW
from grbray.instruments.columns import Columns, all_finite, concatenated, ordered_once
from grbray.instruments.fits_stream import FitsStream, open_fits, stated_span
from grbray.sky.intervals import Interval
from grbray.sky.time import DAY, EPOCH_MJD

if TYPE_CHECKING:
    from astropy.io.fits import Header

ROW_SECONDS = 0.1  # between the rows of a LOG file
END_OF_POINTING = 182692800.0
ATTITUDE = ("ATTITUDE_RA_Y", "ATTITUDE_DEC_Y", "EARTH_RA", "EARTH_DEC")
# The phase is kept, not cut on, so that one cache entry serves every phasecode.
STORED = {
    "EVT": {"TIME": "f8", "PHASE": "i2", "ENERGY": "f4", "RA": "f4", "DEC": "f4"},
    "LOG": {"TIME": "f8", "PHASE": "i2", "LIVETIME": "f4", **dict.fromkeys(ATTITUDE, "f4")},
}
_CUT_ON = {"EVT": ("THETA", "PH_EARTH", "EVSTATUS"), "LOG": ("MODE", "LOG_STATUS")}
_MAX_LIVETIME = 101.0  # ms in a row of 100
_EPOCH_TOLERANCE = 100.0  # seconds: MJDREFF holds TT - UTC


def standard_phasecode(time: float) -> int:
    return 6 if time >= END_OF_POINTING else 18


def passes_phase(phase: np.ndarray, phasecode: int) -> np.ndarray:
    if not 0 <= phasecode < 32:
        raise GrbrayError(f"the phasecode must be from 0 to 31, not {phasecode}")
    passes = np.ones(len(phase), bool)
    for rejected in range(5):
        if phasecode >> rejected & 1:
            passes &= phase != rejected
    return passes


@lru_cache(maxsize=8192)
def read_span(location: str, kind: str, revision: str) -> Interval:
    """The time that the headers say the file covers. A new `revision` has them read again."""
    with open_fits(location, read_ahead=2**16) as stream:
        return _read_headers(stream, kind)[1]


def read_selected(location: str, kind: str) -> Columns:
    """The STORED columns of the rows that pass, in time order and each once, and `HOLES`."""
    passes = _good_events if kind == "EVT" else _good_log_rows
    with open_fits(location, read_ahead=2**24) as stream:
        header, span = _read_headers(stream, kind)
        times_of_all, kept = [], []
        for chunk in stream.chunks(header, (*STORED[kind], *_CUT_ON[kind])):
            good = passes(chunk)
            times_of_all.append(chunk["TIME"])
            kept.append({name: chunk[name][good].astype(to) for name, to in STORED[kind].items()})
        rows = ordered_once(concatenated(kept), ("TIME", "RA", "DEC") if kind == "EVT" else ("TIME",))
        times = np.concatenate(times_of_all)
        if kind == "EVT":
            good_times = stream.good_times()
            rows["HOLES"] = lost_events(times, span, [span] if good_times is None else good_times.tolist())
        else:
            _require_cadence(times)
            rows["HOLES"] = lost_log_rows(times, span, ROW_SECONDS)
        stream.finish()
    return rows


def _read_headers(stream: FitsStream, kind: str) -> tuple["Header", Interval]:
    primary, table = stream.header(), stream.header()
    if primary is None or table is None:
        raise EOFError
    keywords = {
        name: header[name]
        for header in (primary, table)
        for name in header
        if name.startswith(("MJDREF", "TIMEZERO", "TSTART", "TSTOP")) and header[name] not in (None, "")
    }
    # Nothing shows that flight LOG files state their epoch, so only a wrong one is refused.
    day = keywords.get("MJDREFI", keywords.get("MJDREF", EPOCH_MJD))
    epoch = float(day) + float(keywords.get("MJDREFF", 0))
    if not abs(epoch - EPOCH_MJD) < _EPOCH_TOLERANCE / DAY:
        raise ValueError(f"its epoch (MJDREFI) is MJD {epoch:.10g}, but AGILE's is {EPOCH_MJD}")
    if float(keywords.get("TIMEZERO", 0)):
        raise ValueError(f"its epoch is shifted by a TIMEZERO of {keywords['TIMEZERO']}, but AGILE's is not")
    start, stop = stated_span(keywords)
    # A LOG file's TSTOP is the start of its last row.
    return table, (start, stop + ROW_SECONDS * (kind == "LOG"))


def _good_events(rows: Columns) -> np.ndarray:
    return (
        (rows["EVSTATUS"] == b"G")
        & (rows["ENERGY"] >= ENERGY_BAND[0])
        & (rows["ENERGY"] <= ENERGY_BAND[1])
        & (rows["PH_EARTH"] > ALBEDO_RADIUS)
        & (rows["THETA"] >= 0)
        & (rows["THETA"] < FIELD_OF_VIEW)
        & all_finite(rows, ("TIME", "RA", "DEC"))
    )


def _good_log_rows(rows: Columns) -> np.ndarray:
    return (
        (rows["LIVETIME"] > 0)
        & (rows["LIVETIME"] <= _MAX_LIVETIME)
        & (rows["LOG_STATUS"] == 0)
        & (rows["MODE"] == 2)
        & all_finite(rows, ("TIME", *ATTITUDE))
    )


def _require_cadence(times: np.ndarray) -> None:
    # At another cadence most photons would fall between rows, while the exposure counted in full.
    steps = np.diff(np.unique(times[np.isfinite(times)][:10_000]))
    if len(steps) and not np.isclose(np.median(steps), ROW_SECONDS, rtol=0.01):
        raise ValueError(f"its rows are {np.median(steps):.3g} s apart, not {ROW_SECONDS} s")
