"""The report of a scan: the sky map, the rate curve against chance, and a page for each of the best."""

from astropy.table import Table

from grbray import storage
from grbray.analysis.record import Details
from grbray.report import formats, scan_formats
from grbray.report.detection_figures import light_curve, sky_map
from grbray.report.figures import FigureFolder
from grbray.report.files import SCAN_FILES, remove_figures
from grbray.report.formats import MISSING, Row
from grbray.report.listings import Cell, Column, Listing, interval_column, number_column, text_column
from grbray.report.page import FIGURES, write_page
from grbray.report.scan_figures import candidate_map, rate_curve

MOST_DRAWN, MOST_LISTED = 20, 2000
_OWN_FIGURE = r"candidate\d+-(sky|arrivals)"


def _measurement(title: str, name: str, unit: str) -> Column:
    def cell(row: Row) -> Cell:
        value = row[name]
        return Cell(MISSING if value is None else formats.with_error(value, row[f"{name}_err"]), value)

    return Column(title, cell, unit)


def _chance(title: str, name: str, unit: str) -> Column:
    return Column(title, lambda row: Cell(scan_formats.rate(row, name), row[name]), unit)


_POSITION = Column(
    "Position",
    lambda row: Cell(formats.region(row["ra"], row["dec"], row["radius"]), row["ra"]),
    "RA, Dec, 90%",
)
_MEASURES = (
    number_column("Duration", "duration", ".0f", "s"),
    _chance("False alarms", "false_alarm_rate", "per year"),
    _POSITION,
    _measurement("Flux", "flux", "ph/cm²/s"),
    number_column("Photons", "n_burst", ".1f", "above the background"),
)
_MATCHES = (
    text_column("Triggers", "triggers", kind="prose"),
    text_column("Sources nearby", "nearby_sources", kind="prose"),
)
_LISTED = (
    Column("Rank", lambda row: Cell(str(row["rank"]), row["rank"], row["link"])),
    text_column("Start", "time", "UTC"),
    *_MEASURES,
    text_column("Status", "status"),
    *_MATCHES,
)
_FACTS = (
    *_MEASURES,
    _chance("By chance", "expected_by_chance", "in this scan"),
    interval_column("Flux interval", "t_start", "t_stop", "s from the start"),
    _measurement("Fluence", "fluence", "erg/cm²"),
    number_column("Index of the flux", "photon_index"),
    number_column("Most energetic", "max_energy", ".0f", "MeV"),
    number_column("Off axis", "off_axis", ".0f", "deg"),
    number_column("Galactic latitude", "b", "z.1f", "deg"),
    *_MATCHES,
)


def write_scan_report(folder: str, table: Table, details: list[Details | None], always_drawn: int) -> None:
    """The first `always_drawn` get a page, and so do later ones that chance would not give."""
    provenance = {key: value for key, value in table.meta.items() if key != "summary"}
    figures = FigureFolder(storage.join(folder, FIGURES), provenance)
    remove_figures(folder, _OWN_FIGURE)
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
        files=SCAN_FILES,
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
