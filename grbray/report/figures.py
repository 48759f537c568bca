"""Starting and saving figures. Each is saved as PDF and PNG, with its provenance in the file's metadata."""

import io
import json
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import matplotlib
from matplotlib import font_manager
from matplotlib.figure import Figure

from grbray import storage

DPI = 170
_FONT = "STIXGeneral"  # comes with Matplotlib, and is embedded several times faster than its default
# Many journals refuse the default Type 3 fonts.
_STYLE: Any = {"font.family": _FONT, "mathtext.fontset": "stix", "font.size": 12, "pdf.fonttype": 42}
_LONGEST_NAME = 28  # characters that fit in a title


def new_figure(width: float = 5.6, height: float = 4.2) -> Figure:
    return Figure(figsize=(width, height), dpi=DPI, layout="constrained")


def drawable(name: str) -> str:
    """A user's text, which Matplotlib will neither read as mathematics nor lack a glyph for."""
    glyphs = font_manager.get_font(font_manager.findfont(font_manager.FontProperties(_FONT)))
    text = "".join(
        letter if letter.isprintable() and glyphs.get_char_index(ord(letter)) else ascii(letter)[1:-1]
        for letter in name
    )
    return (text if len(text) <= _LONGEST_NAME else f"{text[: _LONGEST_NAME - 1]}…").replace("$", r"\$")


def flux_label(name: str, typical: float) -> tuple[float, str]:
    """A power of ten to divide fluxes by, and the label of their axis."""
    power = math.floor(math.log10(typical))
    return 10.0**power, f"{name} (1e{power} ph/cm²/s)".replace("-", "−")


@dataclass(frozen=True, eq=False)
class FigureFolder:
    folder: storage.Location
    provenance: dict[str, Any]

    def save(self, name: str, draw: Callable[..., Figure], *arguments: Any) -> bytes:
        """Write `draw(*arguments)` in the common style as `name`.png and `name`.pdf, and return the PNG."""
        record = json.dumps(self.provenance)
        with matplotlib.rc_context(_STYLE):
            figure = draw(*arguments)
            if self.provenance.get("simulated"):
                _mark_as_simulated(figure)
            png = self._write(figure, name, "png", {"Description": record})
            figure.set_layout_engine("none")  # the PNG's layout serves, and is slow to solve again
            self._write(figure, name, "pdf", {"Subject": record})
        return png

    def _write(self, figure: Figure, name: str, kind: str, metadata: dict[str, str]) -> bytes:
        image = io.BytesIO()
        figure.savefig(image, format=kind, dpi=DPI, metadata={"Title": name, **metadata})
        storage.write_bytes(storage.join(self.folder, f"{name}.{kind}"), image.getvalue())
        return image.getvalue()


def _mark_as_simulated(figure: Figure) -> None:
    if layout := figure.get_layout_engine():
        layout.set(rect=(0, 0, 1, 0.965))  # type: ignore[call-arg]
    figure.text(0.99, 0.992, "SIMULATED DATA", ha="right", va="top", size=9, color="firebrick")
