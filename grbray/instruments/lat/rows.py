"""The rows of one photon or spacecraft file, in time order and on grbray's clock."""

import numpy as np

from grbray.instruments.columns import Columns, all_finite, concatenated, ordered_once, take
from grbray.instruments.fits_stream import FitsStream, open_fits
from grbray.instruments.lat.cuts import Cuts, cards_of
from grbray.instruments.lat.headers import PHOTONS, Headers, require_headers
from grbray.sky.directions import separations, unit_vectors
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
_LONGEST_ROW = 120.0  # seconds; the attitude cannot be followed across a longer one


def read_rows(location: str, kind: str) -> Columns:
    with open_fits(location, read_ahead=2**24) as stream:
        headers = require_headers(stream, kind)
        rows = _photon_rows(stream, headers) if kind == PHOTONS else _spacecraft_rows(stream, headers)
        stream.finish()
    return rows


def _photon_rows(stream: FitsStream, headers: Headers) -> Columns:
    """PHOTON_COLUMNS, with the file's `CARDS` and the `HOLES` between its good times."""
    cuts = headers.usable_cuts()
    chunks = stream.chunks(headers.table, tuple(PHOTON_COLUMNS))
    # Files that were merged from overlapping downloads hold photons twice.
    rows = ordered_once(concatenated(_passing(chunk, cuts) for chunk in chunks), ("TIME", "RA", "DEC"))
    if np.ptp(headers.span) >= _TELLING_SECONDS and len(rows["TIME"]) >= _TELLING_PHOTONS:
        _require_no_hidden_cut(rows, cuts)
    if (good_times := stream.good_times()) is None:
        raise ValueError("no GTI extension follows its events, so their exposure is unknown")
    holes = subtract([headers.span], fermi_met_to_agile(good_times.clip(*cuts.times)).tolist())
    cards = cards_of(headers.keywords)
    return rows | {"HOLES": np.reshape(holes, (-1, 2)), "CARDS": np.array(cards, str).reshape(-1, 2)}


def _require_no_hidden_cut(rows: Columns, cuts: Cuts) -> None:
    """Rows that were picked by hand leave the cards as they were, and the exposure would count in full."""
    step = len(rows["TIME"]) // _MOST_DIRECTIONS + 1
    directions = unit_vectors(rows["RA"][::step], rows["DEC"][::step])
    centre = directions.sum(axis=0)
    reach = separations(directions, centre / np.linalg.norm(centre)).max()
    if 2 * reach < min(cuts.max_off_axis, cuts.cone.radius if cuts.cone else 180):
        sign = f"lie within {reach:.3g}° of one position"
    elif rows["ENERGY"].min() > 2 * cuts.energies[0]:
        sign = f"have over {rows['ENERGY'].min():.0f} MeV"
    elif len(np.unique(rows["CONVERSION_TYPE"])) < len(cuts.conversions):
        sign = "have one CONVERSION_TYPE"
    else:
        return
    raise ValueError(
        f"all its photons {sign}, but no DSS card records that cut: use the uncut file, or gtselect"
    )


def _passing(chunk: Columns, cuts: Cuts) -> Columns:
    time = fermi_met_to_agile(chunk["TIME"])
    # A neighbouring file may call for any of the classes, and the first does not contain the second.
    kept = cuts.keeps(chunk, cuts.classes)
    # A leap second has no place on grbray's clock, for its photons as for its live time.
    kept &= np.abs(agile_to_fermi_met(time) - chunk["TIME"]) < _ABUTTING
    kept &= np.isfinite(chunk["RA"]) & (np.abs(chunk["DEC"]) <= 90)
    return {name: (chunk | {"TIME": time})[name][kept].astype(to) for name, to in PHOTON_COLUMNS.items()}


def _spacecraft_rows(stream: FitsStream, headers: Headers) -> Columns:
    """Disjoint rows. Each direction of ATTITUDE has the shape (row, 2, 3): at the start and at the stop."""
    raw = concatenated(stream.chunks(headers.table, _SPACECRAFT_COLUMNS))
    raw = take(raw, all_finite(raw, _SPACECRAFT_COLUMNS) & (raw["STOP"] > raw["START"]))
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
    rows = take(rows, rows["STOP"] > rows["START"])
    # Headers can claim times before and after the rows. The gaps between rows are the SAA, and no loss.
    holes = subtract([headers.span], zip(rows["START"][:1], rows["STOP"][-1:], strict=True))
    return rows | {"HOLES": np.reshape(holes, (-1, 2))}


def _at_both_ends(directions: np.ndarray, start: np.ndarray, stop: np.ndarray) -> np.ndarray:
    """A row gives the attitude of its start. The last of a run carries on the motion of the one before."""
    seconds = (stop - start)[:, None]
    followed = np.append(start[1:] - stop[:-1] < _ABUTTING, False)[: len(start), None]
    rates = (np.roll(directions, -1, axis=0) - directions) / seconds * followed
    ends = directions + seconds * np.where(followed, rates, np.roll(rates, 1, axis=0))
    return np.stack([directions, ends / np.linalg.norm(ends, axis=1, keepdims=True)], axis=1).astype("f4")
