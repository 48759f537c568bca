"""Tables as LaTeX that needs no package."""

import math
import re
import unicodedata
from typing import Any

import numpy as np
from astropy.table import Column, Table

_MISSING = r"\ldots"
_SYMBOLS = {
    **{character: f"\\{character}" for character in "#$%&_{}"},
    **{character: f"{{{character}}}" for character in "[*"},  # after \\ they would be its options
    **{character: f"${character}$" for character in "<>|"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    '"': r"\texttt{\char34}",
    "`": r"\textasciigrave{}",
    "°": r"$^\circ$",
    "±": r"$\pm$",
    "×": r"$\times$",
    "²": "$^2$",
    "−": "$-$",
    "–": "--",
    "ø": r"\o{}",
    "ß": r"\ss{}",
}
_ACCENTS = dict(zip("\u0300\u0301\u0302\u0303\u0308\u030a\u030c\u0327", "`'^~\"rvc", strict=True))
_GREEK = set("αβγδεζηθικλμνξπρστυφχψω")
_FORMATS = {"deg": ".3f", "s": ".12g", "d": ".12g"}  # by unit: four digits would lose a position or a time


def latex_table(table: Table) -> str:
    """A column's own `format`, such as ".1f", replaces the default rounding."""
    columns = list(table.itercols())
    units = [f"({column.unit:latex_inline})" if column.unit else "" for column in columns]
    headings = [[escape(name.replace("_", " ")) for name in table.colnames], *[units] * any(units)]
    cells = [[_cell(value, column) for value in column] for column in columns]
    caption = escape(str(table.meta.get("caption", "Results from grbray.")))
    alignment = "".join("r" if column.dtype.kind in "iuf" else "l" for column in columns)
    lines = [
        r"\begin{table*}",
        r"\centering",
        rf"\caption{{{caption}{' Simulated data.' * bool(table.meta.get('simulated'))}}}",
        rf"\begin{{tabular}}{{{alignment}}}",
        r"\hline\hline",
        *map(_row, headings),
        r"\hline",
        *map(_row, zip(*cells, strict=True)),
        r"\hline",
        r"\end{tabular}",
        r"\end{table*}",
    ]
    return "\n".join([*lines, ""])


def escape(text: str) -> str:
    return "".join(map(_character, unicodedata.normalize("NFC", text)))


def _character(character: str) -> str:
    letter, *marks = list(unicodedata.normalize("NFD", character))
    if character in _SYMBOLS:
        return _SYMBOLS[character]
    if " " <= character <= "~":
        return character
    if character in _GREEK:
        return f"$\\{unicodedata.name(character).split()[-1].lower().replace('lamda', 'lambda')}$"
    if letter.isascii() and letter.isalpha() and len(marks) == 1 and marks[0] in _ACCENTS:
        return f"\\{_ACCENTS[marks[0]]}{{{letter}}}"
    return escape(character.encode("unicode_escape").decode())


def _row(cells: Any) -> str:
    return " & ".join(cells) + r" \\"


def _cell(value: Any, column: Column) -> str:
    kind = column.dtype.kind
    if value is np.ma.masked or (kind == "f" and math.isnan(value)):
        return _MISSING
    if kind == "b":
        return "yes" if value else "no"
    if kind not in "iuf":
        return escape(str(value))
    text = format(value, column.format or ("d" if kind != "f" else _FORMATS.get(str(column.unit), ".4g")))
    text = re.sub(r"e\+?(-?)0*(\d+)", r"\\times 10^{\1\2}", text).replace("inf", r"\infty")
    return f"${text}$"
