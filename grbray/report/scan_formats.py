"""A scan's numbers as text, for the terminal and the page."""

from typing import TYPE_CHECKING

from grbray.report import formats
from grbray.report.formats import Row

if TYPE_CHECKING:
    from astropy.table import Table


def _rounded_up(value: float) -> str:
    return formats.number(float(formats.upper_limit(value)))


def rate(row: Row, name: str = "false_alarm_rate") -> str:
    return "≤ " * row["rate_is_upper_bound"] + _rounded_up(row[name])


def headline(table: "Table") -> str:
    summary = table.meta["summary"]
    beyond, redraws = sum(table["rate_is_upper_bound"].tolist()), summary["redraws"]
    return (
        f"{beyond} of {formats.counted(len(table), 'candidate')} in {summary['days']:.4g} days of "
        f"{summary['instrument']} data beat {formats.counted(redraws, 'redraw')} of the times; chance gives "
        f"{1 / redraws:.2g}. Rates are resolved down to {_rounded_up(summary['least_rate'])} a year."
    )
