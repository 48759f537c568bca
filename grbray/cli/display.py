"""Tables on the terminal."""

import sys
from collections import Counter
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from astropy.table import Table


def _cell(value: Any) -> str:
    if value is None:
        return "--"
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def show_rows(title: str, header: list[str], rows: list[list[Any]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table

    shown = Table(*header, title=title, title_justify="left", box=box.SIMPLE_HEAD, show_header=any(header))
    for row in rows:
        shown.add_row(*map(_cell, row))
    # Wide enough that no number is ever cut short.
    Console(markup=False, highlight=False, width=max(Console().width, 160)).print(shown)


def show_table(title: str, table: "Table", names: list[str]) -> None:
    show_rows(
        title, names, [list(row) for row in zip(*(table[name].tolist() for name in names), strict=True)]
    )


def show_result(table: "Table") -> None:
    """One row, downwards, without what was not measured."""
    rows = [[name, column.tolist()[0], column.unit or ""] for name, column in table.columns.items()]
    show_rows("", ["", "", ""], [row for row in rows if row[1] is not None])


def show_search(results: "Table") -> None:
    summary = results.meta["summary"]
    scored = results[~results["sigma"].mask]
    scored.sort("p_value")
    title = "Most significant triggers" + " (simulated archive)" * results.meta["simulated"]
    names = ["name", "status", "detector", "n_on", "sigma", "q_value", "sigma_lima", "flux", "flux_ul"]
    bounds = ["≥" * bool(bound) for bound in scored["sigma_is_lower_bound"]]
    scored["sigma"] = [f"{bound}{sigma:.2f}" for bound, sigma in zip(bounds, scored["sigma"], strict=True)]
    show_table(title, scored[: max(summary["detections"], 10)], names)
    print(", ".join(f"{status}: {count}" for status, count in Counter(results["status"]).most_common()))
    for note in sorted(set(results["note"][results["status"] == "damaged_file"])):
        print(f"warning: {note}", file=sys.stderr)
    print(
        f"{summary['detections']} of {summary['scored']} scored triggers reach 3σ; "
        f"chance gives {summary['expected_by_chance']:.2g}. Set aside as unusable: {summary['set_aside']}"
    )


def show_thresholds(table: "Table") -> None:
    names = ["g_iso", "sigma", "threshold", "one_minus_cv", "n_maps", "n_above", "sampled_threshold"]
    show_table("Thresholds from simulated maps", table, names)


def show_metrics(metrics: dict[str, Any]) -> None:
    names = ["maps", "loss", "accuracy", "auc", "likelihood_auc"]
    show_rows(
        f"Model {metrics['model']} on simulated test maps", names, [[metrics["test"][name] for name in names]]
    )
