"""One HTML file that holds its own styles, script and images."""

import base64
import gzip
import json
from collections.abc import Iterator
from functools import cache
from typing import Any

import jinja2

from grbray import storage
from grbray.report import formats

REPORT, FIGURES = "report.html", "figures"
CIRCULARS, JOURNAL_TABLE = "circulars.txt", "results.tex"


def write_page(folder: str, template: str, **content: Any) -> None:
    page = _environment().get_template(template).render(content)
    storage.write_bytes(storage.join(folder, REPORT), page.encode(errors="backslashreplace"))


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("grbray.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        base64=lambda content: base64.b64encode(content).decode(),
        png_size=lambda png: (int.from_bytes(png[16:20]), int.from_bytes(png[20:24])),
        flattened=_flattened,
        packed=_packed,
        number=formats.number,
        counted=formats.counted,
        band=formats.band,
    )
    return environment


def _packed(value: Any) -> str:
    """For `unpack` in triggers.js."""
    return base64.b64encode(gzip.compress(json.dumps(value).encode(), 6, mtime=0)).decode()


def _flattened(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", ", ".join(map(str, value)) if isinstance(value, list) else str(value)
