"""The font of the figures: the part of Matplotlib's STIX General that they need.

Each PDF reads the whole of its font, which for all of STIX takes as long as drawing the figure.
"""

import atexit
import shutil
import tempfile
from functools import cache
from pathlib import Path

from fontTools import subset
from matplotlib import font_manager

_NAME = "GrbraySerif"
_LETTERS = [*range(0x20, 0x180), *range(0x391, 0x3CA), *map(ord, "–—‘’“”…−≤≥")]  # noqa: RUF001
_NAME_RECORDS = (1, 4, 6)  # the family, the full name, and the PostScript name


@cache
def figure_font() -> str:
    """The name under which Matplotlib knows it."""
    options = subset.Options(glyph_names=True, hinting=False)
    options.drop_tables += ["FFTM", "GDEF", "GPOS", "GSUB", "MATH"]
    folder = tempfile.mkdtemp(prefix="grbray-font-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    with subset.load_font(font_manager.findfont("STIXGeneral"), options) as font:
        subsetter = subset.Subsetter(options)
        subsetter.populate(unicodes=_LETTERS)
        subsetter.subset(font)
        for record in font["name"].names:
            if record.nameID in _NAME_RECORDS:
                record.string = _NAME
        font.save(Path(folder, "font.ttf"))
    font_manager.fontManager.addfont(Path(folder, "font.ttf"))
    return _NAME
