"""Numbers and arrays that users give, with or without units."""

from typing import Any

import numpy as np
from astropy import units

from grbray.errors import GrbrayError


def without_counts(unit: units.UnitBase) -> units.UnitBase:
    """Counts and photons are plain numbers here."""
    powers = dict(zip(unit.bases, unit.powers, strict=True))
    return unit / units.ct ** powers.get(units.ct, 0) / units.ph ** powers.get(units.ph, 0)


def one_number(value: Any, name: str, unit: str, low: float, high: float) -> float:
    """In `unit`, which a Quantity is converted to."""
    try:
        if isinstance(value, units.Quantity):
            value = without_counts(value.unit).to(without_counts(units.Unit(unit)), value.value)
        if np.ndim(value) or np.ma.is_masked(value) or np.asarray(value).dtype.kind in "bc":
            raise TypeError
        number = float(value)
    except units.UnitsError:
        raise GrbrayError(f"{name} has the wrong unit: {value.unit} does not convert to {unit}") from None
    except OverflowError:
        number = np.inf
    except (TypeError, ValueError):
        raise GrbrayError(f"{name} must be one number, not {value!r:.60}") from None
    if not low <= number <= high:
        raise GrbrayError(
            f"{name} must be within the limits of {low:g} and {high:g}, in {unit}, not {number:g}"
        )
    return number
