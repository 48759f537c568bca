"""The report of a search. Matplotlib is imported only if there is something to draw."""

import re
from dataclasses import asdict
from typing import Any

from astropy.table import Table

from grbray import storage
from grbray.analysis.record import Details, Record
from grbray.report import listings
from grbray.report.circular import draft_circular
from grbray.report.formats import Row, rows_of
from grbray.report.listings import Listing
from grbray.report.page import FIGURES, write_page

MOST_DRAWN = 100  # detections; the others keep their photon list and circular
MOST_PHOTONS = 300  # listed for one detection
_OWN_FIGURE = re.compile(r"(row\d+-[\w-]*(sky|arrivals)|controls)\.(png|pdf)")


def write_search_report(
    folder: str,
    results: Table,
    records: list[Record],
    rejected: Table,
    controls: Table | None,
) -> None:
    """There is a record for each row of `results`."""
    detections = {row: record.details for row, record in enumerate(records) if record.details}
    rows = rows_of(results)
    for index, row in enumerate(rows):
        row["row"] = index
    found = [rows[index] for index in detections]
    # Bright bursts share one bound on the significance.
    found.sort(
        key=lambda row: (-round(row["sigma"], 1 if row["sigma_is_lower_bound"] else 9), -row["n_burst"])
    )
    for row in found:
        details = detections[row["row"]]
        row["anchor"] = _file_stem(row)
        row["circular"] = draft_circular(row, results.meta)
        row["photons"], row["n_photons"] = _photon_listing(details), len(details.photons)

    provenance = {key: value for key, value in results.meta.items() if key != "summary"}
    images = _draw(storage.join(folder, FIGURES), provenance, found[:MOST_DRAWN], detections, controls)
    write_page(
        folder,
        "search.html",
        provenance=provenance,
        summary=results.meta["summary"],
        statuses=listings.status_counts(rows),
        detections=Listing(listings.DETECTION_COLUMNS, found),
        measured=listings.MEASURED_COLUMNS,
        triggers=Listing(listings.TRIGGER_COLUMNS, rows),
        set_aside=Listing(listings.SET_ASIDE_COLUMNS, rows_of(rejected)),
        controls=None if controls is None else controls.meta["summary"],
        images=images,
        most_drawn=MOST_DRAWN,
    )


def _file_stem(row: Row) -> str:
    """Names are neither unique nor safe, so the row's number leads and only plain letters follow."""
    return "-".join([f"row{row['row']}", *re.findall(r"[A-Za-z0-9]+", (row["name"] or "")[:32])])


def _photon_listing(details: Details) -> Listing:
    photons = [asdict(photon) for photon in details.photons]
    photons.sort(key=lambda photon: -(photon["burst_probability"] or 0))
    return Listing(listings.PHOTON_COLUMNS, sorted(photons[:MOST_PHOTONS], key=lambda photon: photon["time"]))


def _draw(
    folder: str,
    provenance: dict[str, Any],
    rows: list[Row],
    detections: dict[int, Details],
    controls: Table | None,
) -> dict[str, bytes]:
    """Save the figures, and return each one's PNG by its name."""
    # After the archive has changed, an earlier figure could show a detection that no longer stands.
    for name in filter(_OWN_FIGURE.fullmatch, storage.list_files(folder)):
        storage.remove(storage.join(folder, name))
    p_values = [] if controls is None else controls["p_value"].compressed()
    if not rows and not len(p_values):
        return {}

    from grbray.report.control_figure import stated_against_observed
    from grbray.report.detection_figures import exposure_and_arrivals, sky_map
    from grbray.report.figures import FigureFolder

    images = {}
    for row in rows:
        trigger = {name: row[name] for name in ("row", "name", "trigger_time", "ra", "dec")}
        figures = FigureFolder(folder, provenance | {"trigger": trigger})
        for kind, draw in {"sky": sky_map, "arrivals": exposure_and_arrivals}.items():
            name = f"{row['anchor']}-{kind}"
            images[name] = figures.save(name, draw, row, detections[row["row"]])
    if len(p_values):
        images["controls"] = FigureFolder(folder, provenance).save(
            "controls", stated_against_observed, p_values
        )
    return images
