"""The tested triggers as a LaTeX table that fits a journal's page."""

import math
import statistics
from decimal import Decimal
from string import ascii_lowercase
from typing import Any

from astropy.table import Table

from grbray.analysis.result import Status
from grbray.latex import latex_table
from grbray.report import formats
from grbray.report.formats import Row
from grbray.report.verdict import STATUS_MEANINGS, has_flux

_ROWS_PER_PAGE = 40  # a float cannot run over pages
_NAMES = ("Name", "Trigger (UTC)", "σ", "Interval (s)", "Covered", "Flux", "Fluence", "Index")


def journal_table(rows: list[Row], meta: dict[str, Any]) -> str:
    rows = [row for row in rows if row["sigma"] is not None]
    powers = {name: _power_of_ten([row[f"{name}_ul"] for row in rows]) for name in ("flux", "fluence")}
    cautions = sorted({row["status"] for row in rows} - {Status.OK})
    marks = dict(zip(cautions, ascii_lowercase, strict=False))
    pages = []
    for start in range(0, max(len(rows), 1), _ROWS_PER_PAGE):
        cells = [_cells(row, powers, marks) for row in rows[start : start + _ROWS_PER_PAGE]]
        table = Table(rows=cells or None, names=_NAMES, dtype=[str] * len(_NAMES))
        caption = "Continued." if start else _caption(rows, meta, marks)
        table["Flux"].unit = f"1e{powers['flux']} / (cm2 s)"
        table["Fluence"].unit = f"1e{powers['fluence']} erg / cm2"
        table.meta = {"caption": caption, "simulated": meta["simulated"]}
        pages.append(latex_table(table).replace("\\centering", "\\centering\\footnotesize", 1))
    return "\\clearpage\n".join(pages)


def _power_of_ten(values: list[float]) -> int:
    """At most −5, since astropy would write a larger factor as a decimal fraction."""
    return min(math.floor(math.log10(statistics.median(values or [1]))), -5)


def _cells(row: Row, powers: dict[str, int], marks: dict[str, str]) -> list[str]:
    mark = f" ({marks[row['status']]})" if row["status"] in marks else ""
    return [
        f"{row['name']}{mark}",
        row["trigger_time"].removesuffix(".000").replace("T", " "),
        formats.sigma(row).replace("≥", ">"),
        formats.interval(row["t_start"], row["t_stop"]).replace("-", "−"),
        formats.share(row["prior_covered"]),
        *(_scaled(row, name, power) for name, power in powers.items()),
        formats.photon_index(row),
    ]


def _scaled(row: Row, name: str, power: int) -> str:
    if not has_flux(row):
        return f"< {Decimal(formats.upper_limit(row[f'{name}_ul'])).scaleb(-power):f}"
    value, error = (row[key] / 10**power for key in (name, f"{name}_err"))
    digits = 1 - Decimal(error).adjusted()
    return " ± ".join(f"{round(part, digits):.{max(digits, 0)}f}" for part in (value, error))


def _caption(rows: list[Row], meta: dict[str, Any], marks: dict[str, str]) -> str:
    instruments = ", ".join(sorted({row["instrument"] for row in rows})) or "No"
    meanings = {mark: STATUS_MEANINGS[Status(status)] for status, mark in marks.items()}
    return " ".join(
        [
            f"{instruments} results from {formats.band(meta)}. The significance σ counts the trials over",
            "windows and positions. Mean photon fluxes and fluences belong to the interval, counted from the",
            "trigger, and to a power law of the given index, which is fitted if it has an error. Errors are",
            "68%. Upper limits are 95%, and hold for the covered share of the localisation.",
            *(f"({mark}) {meaning[0].upper()}{meaning[1:]}." for mark, meaning in meanings.items()),
        ]
    )
