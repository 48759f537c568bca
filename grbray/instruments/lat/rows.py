"""The rows of one photon or spacecraft file, in time order and on grbray's clock."""

from collections.abc import Iterable

import numpy as np

from grbray.instruments.fits_stream import Columns, FitsStream, open_fits
from grbray.instruments.lat.cuts import Cuts, cards_of
from grbray.instruments.lat.headers import PHOTONS, Headers, require_headers
from grbray.sky.directions import Cone, separations, unit_vectors
from grbray.sky.intervals import subtract
from grbray.sky.time import agile_to_fermi_met, fermi_met_to_agile

# The columns that are cut on stay, since a neighbouring file may call for narrower cuts.
PHOTON_COLUMNS = {
    "TIME": "f8",
    **dict.fromkeys(("ENERGY", "RA", "DEC", "THETA", "ZENITH_ANGLE"), "f4"),
    "EVENT_CLASS": "u4",
    "CONVERSION_TYPE": "u1",
}
ATTITUDE = {"BORESIGHT": ("RA_SCZ", "DEC_SCZ"), "ZENITH": ("RA_ZENITH", "DEC_ZENITH")}
_SPACECRAFT_COLUMNS = (
    *("START", "STOP", "LIVETIME", "DATA_QUAL", "LAT_CONFIG"),
    *(name for pair in ATTITUDE.values() for name in pair),
)
_ABUTTING = 1e-3  # seconds
_TELLING_PHOTONS, _TELLING_SECONDS = 200, 1000.0  # with fewer, a bright burst could look like a cut
_MOST_DIRECTIONS = 10_000
_SKY = Cone(0, 0, 180)
_LONGEST_ROW = 120.0  # seconds; the attitude cannot be followed across a longer one


def read_rows(location: str, kind: str) -> Columns:
    with open_fits(location, read_ahead=2**24) as stream:
        headers = require_headers(stream, kind)
        rows = _photon_rows(stream, headers) if kind == PHOTONS else _spacecraft_rows(stream, headers)
        stream.finish()
    return rows


def take(columns: Columns, chosen: np.ndarray | slice) -> Columns:
    return {name: values[chosen] for name, values in columns.items()}


def joined(parts: Iterable[Columns]) -> Columns:
    parts = list(parts)
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _photon_rows(stream: FitsStream, headers: Headers) -> Columns:
    """PHOTON_COLUMNS, with the file's `CARDS` and the `HOLES` between its good times."""
    cuts = headers.usable_cuts()
    rows = joined(_passing(chunk, cuts) for chunk in stream.chunks(headers.table, tuple(PHOTON_COLUMNS)))
    # Files that were merged from overlapping downloads hold photons twice.
    if not (np.diff(rows["TIME"]) > 0).all():
        rows = take(rows, np.lexsort([rows["RA"], rows["TIME"]]))
        rows = take(rows, np.append(True, (np.diff(rows["TIME"]) != 0) | (np.diff(rows["RA"]) != 0)))
    if np.ptp(headers.span) >= _TELLING_SECONDS and len(rows["TIME"]) >= _TELLING_PHOTONS:
        _require_no_hidden_cut(rows, cuts)
    table = stream.header()
    while table is not None and "GTI" not in str(table.get("EXTNAME")).upper():
        stream.skip(table)
        table = stream.header()
    if table is None:
        raise ValueError("no GTI extension follows its events, so their exposure is unknown")
    good = joined(stream.chunks(table, ("START", "STOP")))
    good_times = fermi_met_to_agile(np.column_stack([good["START"], good["STOP"]]).clip(*cuts.times))
    holes, cards = subtract([headers.span], good_times.tolist()), cards_of(headers.keywords)
    return rows | {"HOLES": np.reshape(holes, (-1, 2)), "CARDS": np.array(cards, str).reshape(-1, 2)}


def _require_no_hidden_cut(rows: Columns, cuts: Cuts) -> None:
    """Rows that were picked by hand leave the cards as they were, and the exposure would count in full."""
    step = len(rows["TIME"]) // _MOST_DIRECTIONS + 1
    directions = unit_vectors(rows["RA"][::step], rows["DEC"][::step])
    centre = directions.sum(axis=0)
    reach = separations(directions, centre / np.linalg.norm(centre)).max()
    signs = {
        f"lie within {reach:.3g}° of one position": 2 * reach
        < min(cuts.max_off_axis, (cuts.cone or _SKY).radius),
        f"have over {rows['ENERGY'].min():.0f} MeV": rows["ENERGY"].min() > 2 * cuts.energies[0],
        "have one CONVERSION_TYPE": len(np.unique(rows["CONVERSION_TYPE"])) < len(cuts.conversions),
    }
    for sign in (sign for sign, is_seen in signs.items() if is_seen):
        raise ValueError(
            f"all its photons {sign}, but no DSS card records that cut: use the uncut file, or gtselect"
        )


def _passing(chunk: Columns, cuts: Cuts) -> Columns:
    time = fermi_met_to_agile(chunk["TIME"])
    # A leap second has no place on grbray's clock, for its photons as for its live time.
    kept = cuts.keeps(chunk) & (np.abs(agile_to_fermi_met(time) - chunk["TIME"]) < _ABUTTING)
    kept &= np.isfinite(chunk["RA"]) & (np.abs(chunk["DEC"]) <= 90)
    return {name: (chunk | {"TIME": time})[name][kept].astype(to) for name, to in PHOTON_COLUMNS.items()}


def _spacecraft_rows(stream: FitsStream, headers: Headers) -> Columns:
    """Disjoint rows. Each direction of ATTITUDE has the shape (row, 2, 3): at the start and at the stop."""
    raw = joined(stream.chunks(headers.table, _SPACECRAFT_COLUMNS))
    sound = np.logical_and.reduce([np.isfinite(values) for values in raw.values()])
    raw = take(raw, sound & (raw["STOP"] > raw["START"]))
    raw = take(raw, np.unique(raw["START"], return_index=True)[1])
    seconds = raw["STOP"] - raw["START"]
    possible = (raw["LIVETIME"] <= seconds + _ABUTTING) & (seconds <= _LONGEST_ROW)
    if 2 * possible.sum() < len(possible):
        raise ValueError(f"most of its rows last over {_LONGEST_ROW:.0f} s, or less than their LIVETIME")
    nominal = possible & (raw["LAT_CONFIG"] == 1)
    stop = np.minimum(raw["STOP"], np.append(raw["START"][1:], np.inf))
    rows = {
        "START": fermi_met_to_agile(raw["START"]),
        "STOP": fermi_met_to_agile(stop),
        "LIVE_FRACTION": raw["LIVETIME"] / seconds,
        "FLAGGED": (raw["DATA_QUAL"] <= 0) | ~nominal,
        # A negative DATA_QUAL marks a flare or a very bright burst, whose photons are real.
        "USABLE": (raw["DATA_QUAL"] != 0) & nominal & (raw["LIVETIME"] > 0),
    }
    for name, (ra, dec) in ATTITUDE.items():
        rows[name] = _at_both_ends(unit_vectors(raw[ra], raw[dec]), raw["START"], stop)
    return take(rows, rows["STOP"] > rows["START"])


def _at_both_ends(directions: np.ndarray, start: np.ndarray, stop: np.ndarray) -> np.ndarray:
    """A row gives the attitude of its start. The last of a run carries on the motion of the one before."""
    seconds = (stop - start)[:, None]
    followed = np.append(start[1:] - stop[:-1] < _ABUTTING, False)[: len(start), None]
    rates = (np.roll(directions, -1, axis=0) - directions) / seconds * followed
    ends = directions + seconds * np.where(followed, rates, np.roll(rates, 1, axis=0))
    return np.stack([directions, ends / np.linalg.norm(ends, axis=1, keepdims=True)], axis=1).astype("f4")
