"""Tables on the terminal."""

import sys
from collections import Counter
from typing import TYPE_CHECKING, Any

from grbray.report import formats
from grbray.report.formats import Row

if TYPE_CHECKING:
    from astropy.table import Table

_POSITIONS = ("ra", "dec", "l", "b", "best_ra", "best_dec", "best_x", "best_y")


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


def show_rows(title: str, rows: list[Row], names: list[str]) -> None:
    _show(title, names, [[_cell(name, row) for name in names] for row in rows])


def show_table(title: str, table: "Table", names: list[str]) -> None:
    show_rows(title, formats.rows_of(table), names)


def show_result(table: "Table") -> None:
    """One row, downwards, without what was not measured."""
    (row,) = formats.rows_of(table)
    measured = [name for name, value in row.items() if value is not None]
    _show("", ["", "", ""], [[name, _cell(name, row), str(table[name].unit or "")] for name in measured])


def show_search(results: "Table") -> None:
    from grbray.tables import printable

    summary = results.meta["summary"]
    scored = results[~results["sigma"].mask]
    scored.sort("p_value")
    title = "Most significant triggers" + " (simulated archive)" * results.meta["simulated"]
    names = ["name", "status", "detector", "sigma", "q_value", "t_start", "t_stop", "flux", "flux_ul"]
    if len(scored):
        show_table(title, scored[: max(summary["detections"], 10)], names)
    print(", ".join(f"{status}: {count}" for status, count in Counter(results["status"]).most_common()))
    for note in sorted(set(results["note"][results["status"] == "damaged_file"])):
        print(f"warning: {printable(note)}", file=sys.stderr)
    print(
        f"{summary['detections']} of {summary['scored']} scored triggers reach 3σ; "
        f"chance gives {summary['expected_by_chance']:.2g}. Set aside as unusable: {summary['set_aside']}"
    )


def show_thresholds(table: "Table") -> None:
    names = ["g_iso", "sigma", "threshold", "one_minus_cv", "n_maps", "n_above", "sampled_threshold"]
    show_table("Thresholds from simulated maps", table, names)


def show_metrics(metrics: dict[str, Any]) -> None:
    names = ["maps", "loss", "accuracy", "auc", "likelihood_auc"]
    show_rows(f"Model {metrics['model']} on simulated test maps", [metrics["test"]], names)
