"""Find the values that a real call's objects hold for each row, and what the sampler does by them.

No name has a say. A column counts only where it explains which rows come, or what a batch holds.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import is_dataclass
from inspect import isclass, ismodule, isroutine
from itertools import islice
from numbers import Real
from types import SimpleNamespace
from typing import Any

import numpy as np

from ..subjects.binding import Binding

DEPTH, MOST_PARTS = 4, 32  # objects within objects, and the parts of each, that are looked into
FEWEST_SIZES = 8  # distinct values in a column of sizes; one with fewer holds classes
FEWEST_BATCHES = 8  # that all follow a column, which another does not mimic by chance
SHARE_FULL = 0.8  # of the batches, since each pass or bucket ends on a short one
SHARE_OVERRUN = 1 / 3  # of the batches; fewer may overrun since the column is only close to the true sizes


def columns_of(binding: Binding) -> list[np.ndarray]:
    """List the columns of numbers or of text in a call's own data. There are none without such data."""
    if not binding.example or not (n_rows := binding.learned.n_rows) or binding.learned.reads_ids:
        return []
    return [column for value in binding.example.objects.values() for column in _columns(value, n_rows, DEPTH)]


def _columns(value: Any, n_rows: int, depth: int) -> Iterator[np.ndarray]:
    """Yield the columns in an object. It reads containers and attributes, and asks no dataset for an item."""
    if _is_array(value):
        is_narrow = value.ndim == 1 or (value.ndim == 2 and value.shape[1] <= MOST_PARTS)
        value = value.tolist() if is_narrow and len(value) == n_rows else None
    rows = list(value.values()) if type(value) is dict else value
    parts: Any = _parts(value)
    if type(rows) in (list, tuple) and (classes := _classes_of(rows, n_rows)) is not None:
        yield classes
    if type(rows) in (list, tuple) and len(rows) == n_rows:
        if any(are_none := [row is None for row in rows]) and not all(are_none):
            yield np.array(are_none)
            stand_in = rows[are_none.index(False)]
            rows = [stand_in if row is None else row for row in rows]
        if all(isinstance(row, Real) for row in rows) or all(type(row) is str for row in rows):
            yield np.array(rows)
        if all(type(row) in (list, tuple, str) or (_is_array(row) and row.ndim) for row in rows):
            yield np.array(list(map(len, rows)))
            if any(are_blank := list(map(_is_blank, rows))):
                yield np.array(are_blank)
        parts = zip(*map(_parts, rows), strict=False)  # each field of the rows
    for part in parts if depth else ():
        yield from _columns(part, n_rows, depth - 1)


def _classes_of(groups: Any, n_rows: int) -> np.ndarray | None:
    """Give each row's class, where these are the lists of each class's rows."""
    if not 1 < len(groups) < n_rows or not all(
        type(rows) in (list, tuple) or _is_array(rows) for rows in groups
    ):
        return None
    if any(getattr(rows, "ndim", 1) != 1 for rows in groups) or sum(map(len, groups)) != n_rows:
        return None
    groups = [rows.tolist() if _is_array(rows) else rows for rows in groups]
    classes = {row: number for number, rows in enumerate(groups) for row in rows if type(row) is int}
    is_a_partition = classes.keys() == set(range(n_rows))
    return np.array([classes[row] for row in range(n_rows)]) if is_a_partition else None


def _is_array(value: Any) -> bool:
    return type(value).__name__ in ("ndarray", "Tensor", "Series")


def inner_sizes(value: Any) -> Iterator[int]:
    """Yield the length of each array that is or lies in an object, and the last of its whole numbers."""
    for array in [part for part in (value, *_parts(value)) if _is_array(part) and part.ndim and len(part)]:
        yield len(array)
        if array.ndim == 1 and type(end := array[-1:].tolist()[0]) is int:  # as the end of the last episode
            yield end


def plain_values(value: Any, n_rows: int, depth: int = DEPTH) -> Iterator[list[Any]]:
    """Yield the numbers and words in an argument: each by itself, or those of one list together."""
    value = value.tolist() if type(value) is np.ndarray and value.size < n_rows else value
    entries = value if type(value) in (list, tuple, set) and len(value) < n_rows else [value]
    if plain := [entry for entry in entries if type(entry) in (int, float, str)]:
        yield plain
    elif depth and (type(value) in (dict, SimpleNamespace) or is_dataclass(value)):  # a config
        for part in _parts(value):
            yield from plain_values(part, n_rows, depth - 1)
    elif depth == DEPTH:  # a dataset may list its classes for training
        for part in (part for part in _parts(value) if type(part) in (list, tuple, set) and part):
            yield from (own for own in plain_values(part, n_rows, 0) if own[1:])


def _is_blank(row: Any) -> bool:
    """Say whether a sequence is empty, or holds only one negative mark, as ignored labels do."""
    entries = row.tolist() if _is_array(row) and row.ndim == 1 else row
    return all(type(entry) is int and entry == entries[0] < 0 for entry in entries)


def _parts(value: Any) -> list[Any]:
    if type(value).__name__ == "DataFrame":
        value = dict(value.items())
    elif isclass(value) or ismodule(value) or isroutine(value):
        return []
    elif not isinstance(value, dict | list | tuple):
        value = getattr(value, "__dict__", {})
    return list(islice(value.values() if isinstance(value, dict) else value, MOST_PARTS))


def are_sizes(column: np.ndarray) -> bool:
    """Say whether a column may hold the rows' sizes, and not their classes or their places."""
    if column.dtype.kind not in "if" or (np.diff(column) > 0).all():
        return False
    return bool(column.min() > 0 and len(np.unique(column)) >= FEWEST_SIZES)


def sizes_under(budget: float, batches: list[list[int]], columns: list[np.ndarray]) -> np.ndarray | None:
    """Find the column that fills these batches up to the budget, or else just past it."""
    batches, overrunning = [batch for batch in batches if len(batch) > 1], None
    for column in filter(are_sizes, columns) if len(batches) >= FEWEST_BATCHES else ():
        totals = np.array([column[batch].sum() for batch in batches])
        if totals.max() <= budget and np.mean(totals + column.max() > budget) >= SHARE_FULL:
            return column
        # The row that is tested too late is the last, and the one that a new batch forgets is the first.
        ends = [column[[batch[at] for batch in batches]] for at in (0, -1)]
        overruns = np.mean(totals > budget) >= SHARE_OVERRUN
        if overruns and any((totals - end <= budget).all() for end in ends):
            overrunning = column
        # A padded size may be reckoned from one row, which need not be the longest.
        counts = np.array(list(map(len, batches)))
        for end in ends:
            is_full = np.mean((counts + 1) * end > budget) >= SHARE_FULL
            if (counts * end).max() <= budget and (is_full or overruns):
                overrunning = column
    return overrunning


def unit_of(batches: list[list[int]], columns: list[np.ndarray]) -> int:
    """Find what must divide the size of these batches: the number of classes, or the rows of each."""
    for column in columns if len(batches) >= FEWEST_BATCHES else ():
        counts = {count for batch in batches for count in Counter(column[batch].tolist()).values()}
        if len(counts) == 1 and (of_a_class := counts.pop()) < len(batches[0]):
            n_classes = len(batches[0]) // of_a_class
            if (unit := n_classes if n_classes == len(np.unique(column)) else of_a_class) > 1:
                return int(unit)
    return 1
