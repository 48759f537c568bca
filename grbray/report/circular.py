"""A draft GCN circular, which states only what its result row holds."""

import textwrap
from typing import Any

from grbray.instruments.agile.response import ENERGY_BAND, PHOTON_INDEX
from grbray.maps.grid import APERTURE_RADIUS
from grbray.report import formats
from grbray.report.formats import Row, counted, number

_METHODS = {
    "cnn": "a convolutional network calibrated on this observation",
    "likelihood": "a likelihood ratio calibrated on this observation",
    "on_off": "an exact on/off test against the hours before the trigger",
}
_TO_ASCII = str.maketrans({"≥": ">=", "≤": "<=", "±": "+/-"})


def draft_circular(row: Row, meta: dict[str, Any]) -> str:
    """`meta` is that of the search's results."""
    name = " ".join(str(row["name"]).split())
    label = "SIMULATED " * bool(meta["simulated"])
    paragraphs = [
        "DRAFT, written by grbray. Check every statement, and add the authors, before sending it.",
        "SIMULATED DATA. This is not an observation, and must not be sent." if label else "",
        _search(row, name),
        *(
            text.translate(_TO_ASCII)
            for text in (_excess(row, meta["summary"]["scored"]), _caveat(row), _flux(row), _position(row))
        ),
        f"Analysis: grbray {meta['versions']['grbray']}, model {meta['configuration']['model']}.",
    ]
    filled = [textwrap.fill(text, 78, break_on_hyphens=False) for text in paragraphs if text]
    subject = f"SUBJECT: [DRAFT] {name}: {label}AGILE-GRID candidate counterpart"
    return "\n\n".join([subject, *filled]) + "\n"


def _search(row: Row, name: str) -> str:
    error = f"{'an assumed' if row['error_assumed'] else 'an'} error radius of {row['error_radius']:.3g} deg"
    text = (
        f"We searched AGILE-GRID data at {ENERGY_BAND[0]:g}-{ENERGY_BAND[1]:g} MeV for {name}, at "
        f"RA, Dec (J2000) = {row['ra']:.3f}, {row['dec']:+.3f} deg with {error}, "
        f"in the {row['window']:g} s from {row['trigger_time']} UTC."
    )
    if row["time_uncertainty"]:
        text += f" The trigger may be up to {row['time_uncertainty']:g} s later than that."
    if row["covered"] < row["window"] - 0.5:
        text += f" The data cover {row['covered']:.0f} s of this window."
    return text


def _excess(row: Row, trials: int) -> str:
    text = (
        f"Within {APERTURE_RADIUS:g} deg we find {counted(row['n_on'], 'photon')}, in a mean exposure of "
        f"{row['exposure']:.0f} cm^2 s. By {_METHODS[row['detector']]}, the significance is "
        f"{formats.sigma(row)} sigma (one-sided, for this trigger alone; "
        f"p-value {formats.probability(row, 'p_value')})."
    )
    if trials > 1:
        q_value = formats.probability(row, "q_value")
        text += f" Among the {trials} triggers tested, its false-discovery q-value is {q_value}."
    return text


def _caveat(row: Row) -> str:
    if row["status"] == "ok":
        return ""
    return f"Caution ({row['status'].replace('_', ' ')}){': ' + row['note'] if row['note'] else ''}."


def _flux(row: Row) -> str:
    if row["flux"] is None:
        return "No flux was measured."
    flux, low, high = (number(row[name], ".2e") for name in ("flux", "flux_lo", "flux_hi"))
    return (
        f"For a photon index of {PHOTON_INDEX}, the flux averaged over the exposure is {flux} ph/cm^2/s "
        f"(68% interval {low} to {high}), and the fluence is "
        f"{formats.with_error(row['fluence'], row['fluence_err'])} erg/cm^2."
    )


def _position(row: Row) -> str:
    if row["best_ra"] is None:
        return "No position was measured."
    return (
        f"The best position is RA, Dec (J2000) = {row['best_ra']:.2f}, {row['best_dec']:+.2f} deg, "
        f"with a 90% radius of {row['best_radius']:.2f} deg (statistical only)."
    )
