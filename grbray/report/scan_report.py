"""The report of a scan: the sky map, the rate curve against chance, and a page for each of the best."""

import re

from astropy.table import Table

from grbray import storage
from grbray.analysis.record import Details
from grbray.report import formats, scan_formats
from grbray.report.detection_figures import light_curve, sky_map
from grbray.report.figures import FigureFolder
from grbray.report.formats import MISSING, Row
from grbray.report.listings import Cell, Column, Listing, number_column, text_column
from grbray.report.page import FIGURES, write_page
from grbray.report.scan_figures import candidate_map, rate_curve

MOST_DRAWN, MOST_LISTED = 20, 2000
_OWN_FIGURE = re.compile(r"candidate\d+-(sky|arrivals)\.(png|pdf)")
_FILES = {
    "candidates.ecsv": "a row for each candidate, with every column",
    "rates.ecsv": "the false-alarm rate and the number of candidates, against the score",
}


def _measurement(title: str, name: str, unit: str) -> Column:
    def cell(row: Row) -> Cell:
        value = row[name]
        return Cell(MISSING if value is None else formats.with_error(value, row[f"{name}_err"]), value)

    return Column(title, cell, unit)


def _chance(title: str, name: str, unit: str) -> Column:
    return Column(title, lambda row: Cell(scan_formats.rate(row, name), row[name]), unit)


def _position(row: Row) -> Cell:
    return Cell(f"{formats.position(row['ra'], row['dec'], row['radius'])} ± {row['radius']:.2g}°", row["ra"])


_LISTED = (
    Column("Rank", lambda row: Cell(str(row["rank"]), row["rank"], row["link"])),
    text_column("Start", "time", "UTC"),
    number_column("Duration", "duration", ".0f", "s"),
    _chance("False alarms", "false_alarm_rate", "per year"),
    Column("Position", _position, "RA, Dec, 90%"),
    _measurement("Flux", "flux", "ph/cm²/s"),
    number_column("Photons", "n_burst", ".1f", "above the background"),
    text_column("Status", "status"),
    text_column("Triggers", "triggers", kind="prose"),
    text_column("Sources nearby", "nearby_sources", kind="prose"),
)
_FACTS = (
    *_LISTED[2:7],
    _chance("By chance", "expected_by_chance", "in this scan"),
    Column(
        "Flux interval", lambda row: Cell(formats.interval(row["t_start"], row["t_stop"])), "s from the start"
    ),
    _measurement("Fluence", "fluence", "erg/cm²"),
    number_column("Index of the flux", "photon_index"),
    number_column("Most energetic", "max_energy", ".0f", "MeV"),
    number_column("Off axis", "off_axis", ".0f", "deg"),
    number_column("Galactic latitude", "b", "z.1f", "deg"),
    *_LISTED[8:],
)


def write_scan_report(folder: str, table: Table, details: list[Details | None], always_drawn: int) -> None:
    """The first `always_drawn` get a page, and so do later ones that chance would not give."""
    provenance = {key: value for key, value in table.meta.items() if key != "summary"}
    figures = FigureFolder(storage.join(folder, FIGURES), provenance)
    # After the archive has changed, an earlier figure could show a candidate that no longer stands.
    for name in filter(_OWN_FIGURE.fullmatch, storage.list_files(figures.folder)):
        storage.remove(storage.join(figures.folder, name))
    images = {
        "sky": figures.save("sky", candidate_map, table),
        "rates": figures.save("rates", rate_curve, table),
    }
    rows = formats.rows_of(table[:MOST_LISTED])
    for rank, (row, shown) in enumerate(zip(rows, details, strict=False), 1):
        row |= {"rank": rank, "link": None}
        if shown and rank <= MOST_DRAWN and (rank <= always_drawn or row["expected_by_chance"] < 1):
            row["link"] = f"#candidate{rank}"
            images |= _draw(figures, row, shown)
    write_page(
        folder,
        "scan.html",
        images=images,
        provenance=provenance,
        summary=table.meta["summary"],
        headline=scan_formats.headline(table),
        candidates=Listing(_LISTED, rows),
        unlisted=len(table) - len(rows),
        facts=_FACTS,
        files=_FILES,
    )


def _draw(figures: FigureFolder, row: Row, details: Details) -> dict[str, bytes]:
    title = f"Candidate {row['rank']}: {scan_formats.rate(row)} false alarms a year"
    # As for a sky map, there is no trigger's circle to draw.
    shown = row | {f"best_{name}": row[name] for name in ("ra", "dec", "radius")} | {"skymap": True}
    sky, arrivals = (f"candidate{row['rank']}-{kind}" for kind in ("sky", "arrivals"))
    return {
        sky: figures.save(sky, sky_map, shown, details, title),
        arrivals: figures.save(arrivals, light_curve, shown, details, title, "its start"),
    }
