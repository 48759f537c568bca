"""The J2000 position and the error radius of a row, in the units and frame that its table gives them."""

import re
from functools import cache, cached_property

import numpy as np
from astropy.coordinates import FK4, FK5, CartesianRepresentation

from grbray.errors import GrbrayError
from grbray.sky.directions import equatorial_to_galactic, longitude_latitude, separations, unit_vectors
from grbray.triggers.cells import DEGREES_IN, Cell, as_text, degrees, is_missing, last_digit, number
from grbray.triggers.headings import FRAME_WORDS, HOURS, PERCENTAGE, Column, qualifiers
from grbray.triggers.sheet import Row, Sheet

_LABELS = {"ra": "RA", "dec": "Dec", "error": "error radius"}
# The units that a description settles. Its other words, such as `rad` or `s`, may mean anything.
_DESCRIBED_UNITS = {"ra": "radians?|hours", "error": "radians?|arc(min|sec)(s|utes?|onds?)?"}
_LEAST_PERCENTAGE = 10  # a containment of 2 or 3 is a number of σ
_SLACK = 0.05  # degrees between two positions in one row, beyond their rounding and the error radius


class AngleColumn:
    def __init__(self, column: Column, role: str, usual_unit: float | None = None) -> None:
        self.column, self._label = column, _LABELS.get(role, role)
        known = DEGREES_IN | {"d": 1.0} | dict.fromkeys(HOURS if role == "ra" else (), 15.0)
        column.require_only({*known, *FRAME_WORDS, "hms", "dms", "decimal", "radius", "galactic"}, role)
        field = column.field
        if field.seconds and (role, field.seconds) != ("ra", 3600):
            raise column.refusal("cannot use a unit of time", role)
        declared = 15.0 if field.seconds else field.degrees
        stated = column.meaning(known) + [declared] * bool(declared)
        stated = stated or [
            known[word]
            for word in qualifiers(field.description)
            if re.fullmatch(_DESCRIBED_UNITS.get(role, "radians?"), word)
        ]
        if stated and not np.allclose(stated, stated[0]):
            raise column.refusal("two units are stated", role)
        self.unit: float | None = stated[0] if stated else usual_unit
        if self.unit and self.unit > 0.5:
            self.unit = round(self.unit, 12)  # astropy's hour is 14.999999999999998 degrees
        self._notation = next((word for word in column.words if word in ("hms", "dms")), "")

    @cached_property
    def containment(self) -> float | None:
        """As the heading, or else the description, states it."""
        words = (*self.column.words, *qualifiers(self.column.field.description))
        return next((float(word[:-1]) / 100 for word in words if PERCENTAGE.fullmatch(word)), None)

    def containment_in(self, cell: Cell) -> float | None:
        """From a row's own cell, a fraction or a percentage, which must not contradict the heading."""
        if is_missing(cell):
            return self.containment
        share = number(as_text(cell).rstrip(" %"), "containment")
        share /= 100 if share >= _LEAST_PERCENTAGE else 1
        if self.containment and abs(self.containment - share) > 0.01:
            raise GrbrayError(f"the containment {cell} contradicts the heading '{self.column.heading}'")
        return share

    def is_missing(self, row: Row) -> bool:
        return is_missing(row[self.column.index])

    def read(self, row: Row) -> float:
        return degrees(row[self.column.index], self._label, self.unit, self._notation)

    def rounding(self, row: Row) -> float:
        cell = row[self.column.index]
        parts = len(re.findall(r"\d+(?:[.,]\d*)?", cell)) if isinstance(cell, str) else 1
        return last_digit(cell) * ((self.unit or 1) if parts == 1 else 15 / 60 ** (parts - 1))


class PositionColumns:
    """A longitude and a latitude in one frame."""

    def __init__(self, first: Column, second: Column, sheet: Sheet, galactic: bool = False) -> None:
        roles = ("l", "b") if galactic else ("ra", "dec")
        self.axes = AngleColumn(first, roles[0]), AngleColumn(second, roles[1])
        if self.axes[0].unit not in (None, 1, 15) and not self.axes[1].unit:
            raise second.refusal(f"'{first.heading}' has a unit, but none is stated", roles[1])
        self.headings = f"'{first.heading}' and '{second.heading}'"
        self.frame = "galactic" if galactic else _equatorial_frame(first, second, sheet)

    def is_missing(self, row: Row) -> bool:
        return any(axis.is_missing(row) for axis in self.axes)

    def read(self, row: Row) -> tuple[float, float]:
        x, y = (axis.read(row) for axis in self.axes)
        if self.frame == "J2000":
            return x, y
        if not (-180 * (self.frame == "galactic") <= x <= 360 and -90 <= y <= 90):
            raise GrbrayError(f"{x}, {y} in {self.headings} is not on the sky")
        ra, dec = longitude_latitude(unit_vectors(x, y) @ _to_j2000(self.frame))
        return round(float(ra), 7), round(float(dec), 7)


def stated_frames(column: Column) -> set[str]:
    stated = {*column.meaning(FRAME_WORDS | {"galactic": "galactic"}), column.field.declared.frame} - {""}
    described = [FRAME_WORDS[word] for word in qualifiers(column.field.description) if word in FRAME_WORDS]
    return stated or set(described[:1])


def _equatorial_frame(ra: Column, dec: Column, sheet: Sheet) -> str:
    frames = stated_frames(ra) | stated_frames(dec) or {sheet.declared.frame or "J2000"}
    frame = " and ".join(sorted(frames))
    if not re.fullmatch(r"[BJ](1[89]|20)\d\d(\.\d+)?", frame):
        raise ra.refusal(f"cannot use the frame {frame}", "ra")
    return frame


@cache
def _to_j2000(frame: str) -> np.ndarray:
    """One rotation serves all rows. It leaves out FK4's elliptic aberration, which is under an arcsecond."""
    if frame == "galactic":
        return equatorial_to_galactic()
    axes = (FK4 if frame[0] == "B" else FK5)(CartesianRepresentation(np.eye(3)), equinox=frame)
    return np.asarray(axes.transform_to(FK5()).cartesian.xyz).T


def read_position(row: Row, pairs: list[PositionColumns], error_radius: float) -> tuple[float, float]:
    """The first of a row's positions, which the others must not contradict."""
    first, *others = [pair for pair in pairs if not pair.is_missing(row)] or pairs[:1]
    place = first.read(row)
    for other in others:
        offset = separations(unit_vectors(*place), unit_vectors(*other.read(row)))
        if offset > _SLACK + error_radius + max(axis.rounding(row) for axis in (*first.axes, *other.axes)):
            raise GrbrayError(f"{first.headings} lie {offset:.2f} deg from {other.headings}")
    return place
