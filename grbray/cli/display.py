"""Results and warnings on the terminal."""

import sys
from collections import Counter
from typing import TYPE_CHECKING, Any

from grbray.report import formats, scan_formats
from grbray.report.formats import Row

if TYPE_CHECKING:
    from astropy.table import Table

_LEADERS = 10
_LINES = 40
_POSITIONS = ("ra", "dec", "l", "b", "best_ra", "best_dec", "best_x", "best_y")


def warn(text: str, label: str = "warning") -> None:
    from grbray.tables import printable

    print(f"{label}: {printable(text)}", file=sys.stderr)


def warn_of_each(label: str, lines: list[str], hint: str = "") -> None:
    for line in lines[:_LINES]:
        warn(line, label)
    if len(lines) > _LINES:
        warn(f"{len(lines) - _LINES} more{hint}", label)


def show_rejected(rejected: "Table") -> None:
    lines = [f"{source}: {name}: {reason}" for source, name, reason in rejected]
    warn_of_each("set aside", lines, ", which `grbray triggers --rejected FILE` lists")


def titled(title: str, table: "Table") -> str:
    return title + " (simulated archive)" * table.meta["simulated"]


def _cell(name: str, row: Row) -> str:
    from grbray.tables import printable

    value = row[name]
    if name == "sigma" and "sigma_is_lower_bound" in row:
        return formats.sigma(row)
    if name in ("p_value", "q_value"):
        return formats.probability(row, name)
    if value is None or isinstance(value, float):
        return formats.number(value, "z.3f" if name in _POSITIONS else ".4g")
    return printable(str(value))


def _show(title: str, header: list[str], rows: list[list[str]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table

    shown = Table(*header, title=title, title_justify="left", box=box.SIMPLE_HEAD, show_header=any(header))
    for row in rows:
        shown.add_row(*row)
    # Wide enough that no number is ever cut short.
    Console(markup=False, highlight=False, width=max(Console().width, 160)).print(shown)


def _show_rows(title: str, rows: list[Row], names: list[str]) -> None:
    _show(title, names, [[_cell(name, row) for name in names] for row in rows])


def show_table(title: str, table: "Table", names: list[str]) -> None:
    _show_rows(title, formats.rows_of(table), names)


def show_result(table: "Table", title: str = "") -> None:
    """One row, downwards, without what was not measured."""
    (row,) = formats.rows_of(table)
    measured = [name for name, value in row.items() if value not in (None, "")]
    _show(title, ["", ""], [[name, f"{_cell(name, row)} {table[name].unit or ''}"] for name in measured])


def show_search(results: "Table") -> None:
    summary = results.meta["summary"]
    if len(results) == 1:
        show_result(results, titled("The trigger", results))
    else:
        _show_leaders(results)
    if summary["set_aside"]:
        warn(f"entries of the input that were set aside: {summary['set_aside']}; rejected.ecsv says why")


def _show_leaders(results: "Table") -> None:
    summary = results.meta["summary"]
    scored = results[~results["sigma"].mask]
    scored.sort("p_value")
    names = ["name", "status", "detector", "sigma", "q_value", "t_start", "t_stop", "flux", "flux_ul"]
    if len(scored):
        show_table(
            titled("Most significant triggers", results),
            scored[: max(summary["detections"], _LEADERS)],
            names,
        )
    print(", ".join(f"{status}: {count}" for status, count in Counter(results["status"]).most_common()))
    for note in sorted(set(results["note"][results["status"] == "damaged_file"])):
        warn(note)
    print(
        f"{summary['detections']} of {summary['scored']} scored triggers reach 3σ; "
        f"chance gives {summary['expected_by_chance']:.2g}."
    )


def show_scan(table: "Table", most: int = _LEADERS) -> None:
    rows = formats.rows_of(table[:most])
    for row in rows:
        row["per_year"] = scan_formats.rate(row)
        row["source"] = row["nearby_sources"] and row["nearby_sources"].split("; ")[0]
    names = ["time", "duration", "ra", "dec", "radius", "per_year", "flux", "status"]
    names += [name for name in ("triggers", "source") if any(row[name] for row in rows)]
    if rows:
        _show_rows(titled("Most significant candidates", table), rows, names)
    print(scan_formats.headline(table))
    for name in table.meta["summary"]["damaged"]:
        warn(f"{name} is damaged, and its times were not scanned")
    if set_aside := table.meta["summary"]["set_aside"]:
        warn(f"{set_aside} triggers were set aside; `grbray triggers` says why")


def show_thresholds(table: "Table") -> None:
    names = ["g_iso", "sigma", "threshold", "one_minus_cv", "n_maps", "n_above", "sampled_threshold"]
    show_table("Thresholds from simulated maps", table, names)


def show_metrics(metrics: dict[str, Any]) -> None:
    names = ["maps", "loss", "accuracy", "auc", "likelihood_auc"]
    _show_rows(f"Model {metrics['model']} on simulated test maps", [metrics["test"]], names)
