"""Result rows and their numbers as text. A masked value is None here, and is never written as a number."""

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
