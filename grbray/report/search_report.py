"""The report of a search: its page, figures, circulars and journal table.

Matplotlib is imported only if there is something to draw.
"""

import re
from collections import Counter
from collections.abc import Container
from dataclasses import fields
from typing import Any

from astropy.table import Table

from grbray import storage
from grbray.analysis.record import Record
from grbray.analysis.result import Status
from grbray.report import search_listings
from grbray.report.circular import draft_circular
from grbray.report.files import SEARCH_FILES, existing, remove_figures, sky_files
from grbray.report.formats import Row, rows_of
from grbray.report.journal_table import journal_table
from grbray.report.listings import Listing
from grbray.report.page import CIRCULARS, FIGURES, JOURNAL_TABLE, write_page
from grbray.report.verdict import STATUS_MEANINGS, Verdict, is_detection, verdict

MOST_DRAWN = 100  # detections; the others keep their numbers, photon list and circular
MOST_LIMITS = 20  # non-detections that are laid out in the page
MOST_PHOTONS = 300  # listed for one detection
_OWN_FIGURE = r"row\d+-[\w-]*(sky|arrivals|limits)|controls"


def write_search_report(
    folder: str,
    results: Table,
    records: list[Record],
    rejected: Table,
    controls: Table | None,
) -> None:
    """There is a record for each row of `results`. The page links to what is in `folder` by now."""
    rows, meta = rows_of(results), results.meta
    for index, (row, record) in enumerate(zip(rows, records, strict=True)):
        row |= {"row": index, "link": f"#row{index}", "verdict": verdict(row), "figures": {}}
        row["meaning"] = STATUS_MEANINGS[row["status"]]
        row["circular"] = None if row["sigma"] is None else draft_circular(row, record.windows, meta)
    circulars = f"\n{'=' * 78}\n\n".join(row["circular"] for row in rows if row["circular"])
    for name, text in {CIRCULARS: circulars, JOURNAL_TABLE: journal_table(rows, meta)}.items():
        storage.write_bytes(storage.join(folder, name), text.encode(errors="backslashreplace"))

    remove_figures(folder, _OWN_FIGURE)
    present = storage.list_files(folder)
    for row, record in zip(rows, records, strict=True):
        row |= _listings(row, record, present)
    rows.sort(key=_rank)
    detections = [row for row in rows if is_detection(row)]
    laid_out = detections[:MOST_DRAWN] + _limits_to_lay_out(rows)
    provenance = {key: value for key, value in meta.items() if key != "summary"}
    counts = Counter(row["status"] for row in rows)
    write_page(
        folder,
        "search.html",
        images=_draw(storage.join(folder, FIGURES), provenance, laid_out, records, controls),
        provenance=provenance,
        instruments=sorted({row["instrument"] for row in rows} - {None}),
        summary=meta["summary"],
        unrelated=sum(row["verdict"] is Verdict.UNRELATED for row in rows),
        statuses=[(status, counts[status], STATUS_MEANINGS[status]) for status in Status if counts[status]],
        detections=Listing(search_listings.DETECTION_COLUMNS, detections),
        triggers=Listing(search_listings.TRIGGER_COLUMNS, rows),
        set_aside=Listing(search_listings.SET_ASIDE_COLUMNS, rows_of(rejected)),
        controls=None if controls is None else controls.meta["summary"],
        facts=search_listings.FACTS,
        laid_out=laid_out,
        most_drawn=MOST_DRAWN,
        files=existing(SEARCH_FILES, present),
    )


def _rank(row: Row) -> tuple[float, float]:
    """The most significant first, and the unscored last. Bright bursts share one bound."""
    if row["sigma"] is None:
        return 1, 0
    return -round(row["sigma"], 1 if row["sigma_is_lower_bound"] else 9), -(row["n_burst"] or 0)


def _limits_to_lay_out(rows: list[Row]) -> list[Row]:
    limits = [row for row in rows if row["verdict"] is Verdict.LIMIT]
    return limits if len(limits) <= MOST_LIMITS else [row for row in limits if row["skymap"]][:MOST_LIMITS]


def _listings(row: Row, record: Record, present: Container[str]) -> Row:
    photons = record.details.photons if record.details else []
    likeliest = sorted(photons, key=lambda photon: -photon.burst_probability)[:MOST_PHOTONS]
    return {
        "windows": Listing(search_listings.WINDOW_COLUMNS, _as_rows(record.windows)),
        "photons": Listing(
            search_listings.PHOTON_COLUMNS, _as_rows(sorted(likeliest, key=lambda photon: photon.time))
        ),
        "n_photons": len(photons),
        "files": existing(sky_files(row["row"]), present),
    }


def _as_rows(items: list[Any]) -> list[Row]:
    """Several times faster than `dataclasses.asdict`."""
    names = [field.name for field in fields(items[0])] if items else []
    return [{name: getattr(item, name) for name in names} for item in items]


def _file_stem(row: Row) -> str:
    """Names are neither unique nor safe, so the row's number leads and only plain letters follow."""
    return "-".join([f"row{row['row']}", *re.findall(r"[A-Za-z0-9]+", (row["name"] or "")[:32])])


def _draw(
    folder: str, provenance: dict[str, Any], rows: list[Row], records: list[Record], controls: Table | None
) -> dict[str, bytes]:
    """Save the figures, name them in each row's `figures`, and return each one's PNG by its name."""
    p_values = [] if controls is None else controls["p_value"].compressed()
    rows = [row for row in rows if records[row["row"]].details or records[row["row"]].sky]
    if not rows and not len(p_values):
        return {}

    from grbray.report.control_figure import stated_against_observed
    from grbray.report.detection_figures import light_curve, sky_map
    from grbray.report.figures import FigureFolder
    from grbray.report.limits_figure import limits_and_coverage

    images = {}
    for row in rows:
        record = records[row["row"]]
        trigger = {name: row[name] for name in ("row", "name", "trigger_time", "ra", "dec")}
        figures = FigureFolder(folder, provenance | {"trigger": trigger})
        drawn: dict[str, tuple[Any, ...]] = {}
        if record.details:
            drawn = {"sky": (sky_map, row, record.details), "arrivals": (light_curve, row, record.details)}
        if record.sky and (row["skymap"] or not record.details):
            drawn["limits"] = limits_and_coverage, row, record.sky, record.coverage
        for kind, recipe in drawn.items():
            name = row["figures"][kind] = f"{_file_stem(row)}-{kind}"
            images[name] = figures.save(name, *recipe)
    if len(p_values):
        images["controls"] = FigureFolder(folder, provenance).save(
            "controls", stated_against_observed, p_values
        )
    return images
