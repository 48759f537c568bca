"""The rows of a table, as one array for each column."""

from collections.abc import Iterable

import numpy as np

Columns = dict[str, np.ndarray]


def no_rows(dtypes: dict[str, str]) -> Columns:
    return {name: np.empty(0, dtype) for name, dtype in dtypes.items()}


def take(columns: Columns, chosen: np.ndarray | slice) -> Columns:
    return {name: values[chosen] for name, values in columns.items()}


def concatenated(parts: Iterable[Columns]) -> Columns:
    """The columns that the first part has."""
    parts = list(parts)
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def all_finite(columns: Columns, names: Iterable[str]) -> np.ndarray:
    return np.logical_and.reduce([np.isfinite(columns[name]) for name in names])


def ordered_once(columns: Columns, identity: tuple[str, ...]) -> Columns:
    """Sorted by the columns `identity`, with one of any rows that agree in them all."""
    if (np.diff(columns[identity[0]]) > 0).all():
        return columns
    order = np.lexsort([columns[name] for name in reversed(identity)])
    differs = np.logical_or.reduce([np.diff(columns[name][order]) != 0 for name in identity])
    return take(columns, order[np.append(True, differs)])


def during_rows(times: np.ndarray, start: np.ndarray, stop: np.ndarray) -> np.ndarray:
    """Whether each time falls in one of the rows, which are in order."""
    return times < np.append(-np.inf, stop)[np.searchsorted(start, times, side="right")]
