"""Result rows and their numbers as text. A masked value is None here, and is never written as a number."""

import math
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from astropy.table import Table

MISSING = "—"
Row = dict[str, Any]


def rows_of(table: "Table") -> list[Row]:
    columns = [column.tolist() for column in table.columns.values()]
    return [dict(zip(table.colnames, values, strict=True)) for values in zip(*columns, strict=True)]


def number(value: float | None, spec: str = "g") -> str:
    return MISSING if value is None else format(value, spec).replace("e-0", "e-").replace("e+0", "e")


def upper_limit(value: float) -> str:
    """Two digits, rounded up so that the limit still holds."""
    return number(float(Context(2, ROUND_CEILING).create_decimal(str(value))), ".1e")


def with_error(value: float, error: float) -> str:
    """As (8.9 ± 1.3)e-4, to two digits of the error."""
    exponent = Decimal(max(value, error)).adjusted()
    digits = exponent - Decimal(error).adjusted() + 1
    return f"({value / 10**exponent:.{digits}f} ± {error / 10**exponent:.{digits}f})e{exponent}"


def sigma(row: Row) -> str:
    """Rounded down, so that a bound still holds and no row seems to reach a threshold that it missed."""
    if row["sigma"] is None:
        return MISSING
    shown = Decimal(f"{row['sigma']:.9f}").quantize(Decimal("0.01"), ROUND_FLOOR)
    return f"{'≥ ' * bool(row['sigma_is_lower_bound'])}{shown}"


def probability(row: Row, name: str) -> str:
    """A p-value or a q-value, which is an upper bound where the significance is a lower one."""
    value = row[name]
    if value is not None and row["sigma_is_lower_bound"]:
        return f"≤ {upper_limit(value)}"
    return number(value, "#.2g" if value and value >= 1e-3 else ".1e")


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def share(value: float | None) -> str:
    """Rounded down, so that nothing is claimed for more of a localisation than was seen."""
    if value is None:
        return MISSING
    percent = math.floor(100 * value + 1e-6)
    return "under 1%" if value and not percent else f"{percent}%"


def seconds(time: float, length: float = 10.0) -> str:
    """To a tenth of a second, or finer for an end of a short interval."""
    digits = max(1, 2 - math.floor(math.log10(max(length, 1e-3))))
    return f"{round(time, digits):z.12g}"


def interval(start: float | None, stop: float | None) -> str:
    if start is None or stop is None:
        return MISSING
    return f"{seconds(start, stop - start)} to {seconds(stop, stop - start)}"


def times_in_view(row: Row) -> str:
    passes = (row["times_in_view"] or MISSING).replace(" ", ", ").replace(":", " to ")
    return passes.replace(", ...", " and later")


def position(ra: float, dec: float, radius: float) -> str:
    """With the digits that an error of `radius` degrees deserves."""
    digits = 2 if radius >= 0.3 else 3 if radius >= 0.03 else 4
    return f"{round(ra, digits) % 360:.{digits}f}, {dec:+z.{digits}f}"


def region(ra: float, dec: float, radius: float) -> str:
    return f"{position(ra, dec, radius)} ± {radius:.2g}°"


def containment(value: float) -> str:
    """To two digits of the share that lies outside, so that 99.73% does not become 100%."""
    return f"{round(100 * value, 1 - math.floor(math.log10(100 * (1 - value)))):.12g}%"


def band(meta: dict[str, Any]) -> str:
    low, high = meta["band"]
    return f"{low:g} MeV to {high / 1e3:g} GeV"


def fitted_index(row: Row) -> str:
    return f"{row['fitted_index']:.2f} ± {row['fitted_index_err']:.2f}"


def photon_index(row: Row) -> str:
    """That of `flux` and `fluence`."""
    return fitted_index(row) if is_index_fitted(row) else number(row["photon_index"])


def is_index_fitted(row: Row) -> bool:
    return row["fitted_index"] is not None and row["fitted_index"] == row["photon_index"]


def rough(value: float) -> str:
    return f"{value:.2g}" if value < 10 else f"{value:.0f}"
