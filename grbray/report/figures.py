"""Starting and saving figures. Each is saved as PDF and PNG, with its provenance in the file's metadata."""

import io
import json
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import matplotlib
from matplotlib import font_manager
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from grbray import storage
from grbray.report.font import figure_font

DPI = 170
_STYLE: Any = {
    "mathtext.fontset": "stix",
    "font.size": 12,
    "text.hinting": "no_hinting",
    "pdf.fonttype": 42,  # many journals refuse the default Type 3 fonts
    "ps.fonttype": 42,  # or else a PDF embeds the font a second time, for the letters beyond Latin-1
}
_LONGEST_NAME = 28  # characters that fit in a title


def new_figure(width: float = 5.6, height: float = 4.2) -> Figure:
    return Figure(figsize=(width, height), dpi=DPI, layout="constrained")


def drawable(name: str) -> str:
    """A user's text, which Matplotlib will neither read as mathematics nor lack a glyph for."""
    glyphs = font_manager.get_font(font_manager.findfont(font_manager.FontProperties(family=[figure_font()])))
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
        record, pdf = json.dumps(self.provenance), io.BytesIO()
        with matplotlib.rc_context(_STYLE | {"font.family": figure_font()}):
            figure = draw(*arguments)
            if self.provenance.get("simulated"):
                _mark_as_simulated(figure)
            png = _png(figure, {"Title": name, "Description": record})
            figure.set_layout_engine("none")  # the PNG's layout serves, and is slow to solve again
            figure.savefig(pdf, format="pdf", dpi=DPI, metadata={"Title": name, "Subject": record})
        for kind, content in {"png": png, "pdf": pdf.getvalue()}.items():
            storage.write_bytes(storage.join(self.folder, f"{name}.{kind}"), content)
        return png


def _png(figure: Figure, metadata: dict[str, str]) -> bytes:
    pixels, size = FigureCanvasAgg(figure).print_to_buffer()
    image = Image.frombuffer("RGBA", size, pixels).convert("RGB")
    if not any(axes.images or axes.collections for axes in figure.axes):
        # Lines and letters need few colours, and a palette takes a third of the room and half the time.
        image = image.quantize(method=Image.Quantize.FASTOCTREE)
        image.putpalette([255 if level > 250 else level for level in image.getpalette() or []])
    texts, content = PngInfo(), io.BytesIO()
    for key, text in metadata.items():
        texts.add_text(key, text)
    image.save(content, "png", pnginfo=texts, dpi=(DPI, DPI))
    return content.getvalue()


def _mark_as_simulated(figure: Figure) -> None:
    if layout := figure.get_layout_engine():
        layout.set(rect=(0, 0, 1, 0.965))  # type: ignore[call-arg]
    figure.text(0.99, 0.992, "SIMULATED DATA", ha="right", va="top", size=9, color="firebrick")
