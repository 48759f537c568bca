"""Any table as typed cells, beside all that its file declares about each column."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

from grbray.sky.time import Clock
from grbray.triggers.cells import Cell

Row: TypeAlias = Sequence[Cell]


@dataclass(frozen=True)
class Declared:
    """What a file says of its times and positions. What cannot be used is refused only when needed."""

    scale: str = ""
    clock: Clock | None = None
    frame: str = ""  # "galactic", or an equinox such as "J2000" or "B1950"
    telescope: str = ""


@dataclass(frozen=True)
class Field:
    heading: str
    unit: str = ""  # as written, where astropy does not know it as an angle or a time
    degrees: float | None = None
    seconds: float | None = None
    resolution: float = 0.0  # of single-precision numbers
    description: str = ""
    ucd: str = ""
    declared: Declared = Declared()

    @property
    def bare(self) -> str:
        """The heading in lower case, without what it has in brackets."""
        return re.sub(r"\s*[(\[].*", "", " ".join(self.heading.lower().split()))


@dataclass(frozen=True)
class Sheet:
    fields: list[Field]
    rows: list[Row]
    declared: Declared = Declared()  # for the columns that say nothing else
    remarks: str = ""  # titles and comments
    faults: dict[int, str] = field(default_factory=dict)  # by row


def is_commented_out(row: Row) -> bool:
    return str(row[0]).startswith("#")
