"""The report of a search."""

from typing import Any

from astropy.table import Table


def write_search_report(
    folder: str,
    results: Table,
    detections: dict[int, dict[str, Any]],
    rejected: Table,
    controls: Table | None,
) -> None:
    pass
