"""A draft GCN circular for a scored trigger. It states only what the trigger's row and windows hold."""

import textwrap
from collections.abc import Sequence
from typing import Any

from grbray.analysis.result import Status, WindowResult
from grbray.analysis.row import PROBABLE
from grbray.report import formats
from grbray.report.formats import Row, counted, number
from grbray.report.verdict import Verdict, has_flux, is_detection, verdict
from grbray.tables import printable

_METHODS = {"cnn": "a convolutional network", "likelihood": "a likelihood ratio"}
_TO_ASCII = str.maketrans({"≥": ">=", "≤": "<=", "±": "+/-"})
_POINT_LIKE = 1.0  # degrees: the searched positions all come into view together


def draft_circular(row: Row, windows: Sequence[WindowResult], meta: dict[str, Any]) -> str:
    """`meta` is that of the search's results."""
    name = _one_line(str(row["name"]))
    label = "SIMULATED " * bool(meta["simulated"])
    band = formats.band(meta)
    findings = [
        _view(row),
        _test(row, windows, meta["summary"]["scored"]),
        _position(row),
        f"{_counts(row)} {_burst_photons(row)}",
        f"{_spectrum(row)} {_flux(row, band) if has_flux(row) else _limit(row, band)}",
    ]
    uses_model = "cnn" in {row["detector"], *(window.detector for window in windows)}
    paragraphs = [
        "DRAFT, written by grbray. Check every statement, and add the authors, before sending it.",
        "SIMULATED DATA. This is not an observation, and must not be sent." if label else "",
        _search(row, name),
        *(text.strip().translate(_TO_ASCII) for text in findings),
        _one_line(_caveats(row)),
        f"Analysis: grbray {meta['versions']['grbray']}"
        + (f", model {meta['configuration']['model']}." if uses_model else "."),
    ]
    filled = [textwrap.fill(text, 78, break_on_hyphens=False) for text in paragraphs if text]
    subject = f"SUBJECT: [DRAFT] {name}: {label}{row['instrument']} {verdict(row)}"
    return "\n\n".join([subject, *filled]) + "\n"


def _one_line(text: str) -> str:
    return printable(" ".join(text.split()))


def _search(row: Row, name: str) -> str:
    text = f"We searched {row['instrument']} data for {name}, with T0 = {row['trigger_time']} UTC, "
    if row["skymap"]:
        text += "over its sky map."
    else:
        place = formats.position(row["ra"], row["dec"], row["error_radius"])
        text += f"at RA, Dec (J2000) = {place} deg with {_error(row)}."
        if row["search_radius"] > _POINT_LIKE:
            text += f" Positions up to {row['search_radius']:.3g} deg from there were searched."
    if row["time_uncertainty"]:
        text += f" The trigger may be up to {row['time_uncertainty']:g} s later than T0."
    return text


def _error(row: Row) -> str:
    if not row["error_radius"]:
        return "no error radius"
    kind = "an assumed" if row["error_assumed"] else f"a {formats.containment(row['error_containment'])}"
    return f"{kind} error radius of {row['error_radius']:.3g} deg"


def _is_wide(row: Row) -> bool:
    return bool(row["skymap"]) or row["search_radius"] > _POINT_LIKE


def _view(row: Row) -> str:
    angle, seen = row["off_axis_at_trigger"], row["in_view_at_trigger"]
    if angle is None:
        text = "The instrument has no usable data at T0."
    elif _is_wide(row):
        text = (
            f"At T0, {'at least' if seen else 'less than'} half of the localisation was in view, and its "
            f"most probable position was {angle:.0f} deg off axis."
        )
    else:
        text = f"At T0 the position was {'in' if seen else 'out of'} view, {angle:.0f} deg off axis."
    what = "the localisation was best" if _is_wide(row) else "the position was"
    return f"{text} Within our windows, {what} in view from {formats.times_in_view(row)} (seconds from T0)."


def _test(row: Row, windows: Sequence[WindowResult], triggers: int) -> str:
    spans = [formats.interval(one.window_start, one.window_stop) for one in windows if one.sigma is not None]
    text = f"We tested {counted(len(spans), 'window')}: {', '.join(spans)} s."
    if unexposed := len(windows) - len(spans):
        text += f" {unexposed} more had no exposure."
    if row["covered"] < row["window"] - 0.5:
        span = formats.interval(row["window_start"], row["window_start"] + row["window"])
        text += f" The data cover only {row['covered']:.0f} s of the window from {span} s."
    text += (
        f" We find {'an' if is_detection(row) else 'no significant'} excess: {formats.sigma(row)} sigma "
        f"(one-sided; p-value {formats.probability(row, 'p_value')}), by {_METHODS[row['detector']]} "
        "calibrated on this observation. That counts the trials over windows and positions."
    )
    if triggers > 1 and is_detection(row):
        q_value = formats.probability(row, "q_value")
        text += f" Among the {triggers} triggers tested, its false-discovery q-value is {q_value}."
    return text


def _position(row: Row) -> str:
    if row["best_ra"] is None:
        return ""
    text = (
        "The best position is RA, Dec (J2000) = "
        f"{formats.position(row['best_ra'], row['best_dec'], row['best_radius'])} deg, with a 90% radius of "
        f"{row['best_radius']:.2g} deg, which includes the instrument's own error."
    )
    if verdict(row) is Verdict.UNRELATED:
        text += " The trigger's localisation excludes it. What follows describes this excess, not the burst."
    return text


def _counts(row: Row) -> str:
    if is_detection(row) and not has_flux(row):
        return "That position was not in view, so the limits below are for the rest of the localisation."
    place = "the most probable position" if _is_wide(row) else "the position"
    place = place if row["best_ra"] is None else "the best position"
    text = (
        f"From {formats.interval(row['t_start'], row['t_stop'])} s, {place} was on average "
        f"{row['off_axis']:.0f} deg off axis. In that interval we count {counted(row['n_near'], 'photon')} "
        f"within {row['near_radius']:.2g} deg of it"
    )
    if row["n_near_expected"] is None:
        return f"{text}."
    return f"{text}, where the background would give {formats.rough(row['n_near_expected'])}."


def _burst_photons(row: Row) -> str:
    if row["n_burst"] is None:
        return ""
    text = f"Over all windows, we attribute about {counted(round(row['n_burst']), 'photon')} to the excess."
    if row["first_photon"] is None:
        return text
    hardest = (
        f"{row['max_energy']:.0f} MeV, came at {formats.seconds(row['max_energy_time'], row['duration'])} s"
    )
    if not row["duration"]:
        return f"{text} The only one that is {PROBABLE:.0%} likely to belong to it, of {hardest}."
    return (
        f"{text} Those that are {PROBABLE:.0%} likely to belong to it came from "
        f"{formats.interval(row['first_photon'], row['last_photon'])} s. The most energetic, of {hardest}."
    )


def _spectrum(row: Row) -> str:
    kind = "a fitted" if formats.is_index_fitted(row) else "an assumed"
    return (
        f"For a power law with {kind} photon index of {formats.photon_index(row)}, and from "
        f"{formats.interval(row['t_start'], row['t_stop'])} s,"
    )


def _flux(row: Row, band: str) -> str:
    flux, low, high = (number(row[name], ".2e") for name in ("flux", "flux_lo", "flux_hi"))
    return (
        f"the mean flux is {flux} ph/cm^2/s (68% interval {low} to {high}), and the fluence is "
        f"{formats.with_error(row['fluence'], row['fluence_err'])} erg/cm^2, both for {band}. The errors "
        f"are statistical. In that interval we saw {formats.share(row['prior_covered'])} of the "
        f"localisation. {_other_spectrum(row)}"
    )


def _other_spectrum(row: Row) -> str:
    if row["fitted_index"] is None or formats.is_index_fitted(row):
        return ""
    return (
        f"A fit gives a photon index of {formats.fitted_index(row)}, and with it a flux of "
        f"{formats.with_error(row['fitted_flux'], row['fitted_flux_err'])} ph/cm^2/s."
    )


def _limit(row: Row, band: str) -> str:
    return (
        f"the 95% upper limits are {formats.upper_limit(row['flux_ul'])} ph/cm^2/s on the mean flux and "
        f"{formats.upper_limit(row['fluence_ul'])} erg/cm^2 on the fluence, both for {band}. They hold "
        f"for {formats.share(row['prior_covered'])} of the localisation, and for that interval only."
    )


def _caveats(row: Row) -> str:
    sentences = []
    if row["status"] != Status.OK:
        sentences.append(f"Caution ({row['status'].replace('_', ' ')}): {row['note']}.")
    elif row["note"]:
        sentences.append(f"Note: {row['note']}.")
    if row["nearby_sources"]:
        sentences.append(f"Catalogued steady sources that could cause the excess: {row['nearby_sources']}.")
    return " ".join(sentences)
