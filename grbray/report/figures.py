"""Starting and saving figures. Each is saved as PDF and PNG, with its provenance in the file's metadata."""

import io
import json
from dataclasses import dataclass
from typing import Any

import matplotlib
from matplotlib import font_manager
from matplotlib.figure import Figure

from grbray import storage

DPI = 170
_LONGEST_NAME = 28  # characters that fit in a title


def new_figure(width: float = 5.6, height: float = 4.2) -> Figure:
    return Figure(figsize=(width, height), dpi=DPI, layout="constrained")


def drawable(name: str) -> str:
    """A user's text, which Matplotlib will neither read as mathematics nor lack a glyph for."""
    glyphs = font_manager.get_font(font_manager.findfont(font_manager.FontProperties()))
    text = "".join(
        letter if letter.isprintable() and glyphs.get_char_index(ord(letter)) else ascii(letter)[1:-1]
        for letter in name
    )
    return (text if len(text) <= _LONGEST_NAME else f"{text[: _LONGEST_NAME - 1]}…").replace("$", r"\$")


@dataclass(frozen=True, eq=False)
class FigureFolder:
    folder: storage.Location
    provenance: dict[str, Any]

    def save(self, name: str, figure: Figure) -> bytes:
        """Write `name`.png and `name`.pdf, and return the PNG."""
        if self.provenance.get("simulated"):
            _mark_as_simulated(figure)
        record = json.dumps(self.provenance)
        png = self._write(figure, name, "png", {"Description": record})
        figure.set_layout_engine("none")  # the PNG's layout serves, and solving it is half of the work
        with matplotlib.rc_context({"pdf.fonttype": 42}):  # journals refuse the default, Type 3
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
    figure.text(0.99, 0.992, "SIMULATED DATA", ha="right", va="top", size=8, color="firebrick")
