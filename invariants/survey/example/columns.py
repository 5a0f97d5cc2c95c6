"""Finds the numbers that a real call's objects hold for each row, and what the sampler does by them.

No name has a say. A column counts only where it explains which rows come, or where batches end.
"""

from collections.abc import Iterator
from inspect import isclass, ismodule, isroutine
from itertools import islice
from numbers import Real
from typing import Any, Literal

import numpy as np

from ...subjects.binding import Binding

DEPTH, MOST_PARTS = 4, 32  # objects within objects, and the parts of each, that are looked into
FEWEST_SIZES = 8  # distinct values in a column of sizes; one with fewer holds classes
FEWEST_BATCHES = 8  # that all end as a budget would have it, which another column does not mimic by chance
SHARE_FULL = 0.8  # of the batches, since each pass or bucket ends on a short one
SHARE_OVERRUN = 1 / 3  # of the batches; fewer may overrun since the column is only close to the true sizes


def columns_of(binding: Binding, n_rows: int) -> list[np.ndarray]:
    assert binding.example
    return [column for value in binding.example.objects.values() for column in _columns(value, n_rows, DEPTH)]


def _columns(value: Any, n_rows: int, depth: int) -> Iterator[np.ndarray]:
    """Yield the columns in an object. It reads plain containers and attributes, and calls no method."""
    if type(value).__name__ in ("ndarray", "Tensor", "Series"):
        value = value.tolist() if value.ndim in (1, 2) and len(value) == n_rows >= value.shape[-1] else None
    rows = list(value.values()) if type(value) is dict else value
    if type(rows) in (list, tuple) and len(rows) == n_rows:
        if all(isinstance(row, Real) for row in rows):
            yield np.array(rows)
            return
        if all(type(row) in (list, tuple, str, np.ndarray) and getattr(row, "ndim", 1) for row in rows):
            yield np.array(list(map(len, rows)))
        parts: Any = zip(*map(_parts, rows), strict=False)  # each field of the rows
    else:
        parts = _parts(value)
    for part in parts if depth else ():
        yield from _columns(part, n_rows, depth - 1)


def _parts(value: Any) -> list[Any]:
    if type(value).__name__ == "DataFrame":
        value = dict(value.items())
    elif not isinstance(value, dict | list | tuple):
        value = (
            {} if isclass(value) or ismodule(value) or isroutine(value) else getattr(value, "__dict__", {})
        )
    return list(islice(value.values() if isinstance(value, dict) else value, MOST_PARTS))


def are_sizes(column: np.ndarray) -> bool:
    """Say whether a column may hold the rows' sizes, and not their classes or their places."""
    is_rising = bool((np.diff(column.astype(float)) > 0).all())
    return column.min() > 0 and len(np.unique(column)) >= FEWEST_SIZES and not is_rising


def sizes_under(budget: float, batches: list[list[int]], columns: list[np.ndarray]) -> np.ndarray | None:
    """Find the column that fills these batches up to the budget, or else just past it."""
    batches, overrunning = [batch for batch in batches if len(batch) > 1], None
    for column in filter(are_sizes, columns) if len(batches) >= FEWEST_BATCHES else ():
        totals = np.array([column[batch].sum() for batch in batches])
        if totals.max() <= budget and np.mean(totals + column.max() > budget) >= SHARE_FULL:
            return column
        # The row that is tested too late is the last, and the one that a new batch forgets is the first.
        ends = (column[[batch[at] for batch in batches]] for at in (0, -1))
        if np.mean(totals > budget) >= SHARE_OVERRUN and any((totals - end <= budget).all() for end in ends):
            overrunning = column
    return overrunning


def pattern_of(
    is_kept: np.ndarray, columns: list[np.ndarray], bounds: list[float]
) -> Literal["bounded", "extreme", "scattered"]:
    """Say what sets the rows that are kept apart from the others. `bounds` are the call's numbers."""
    is_extreme = False
    for column in columns:
        kept, lost = column[is_kept], column[~is_kept]
        below, above = lost[lost < kept.min()], lost[lost > kept.max()]
        if len(below) + len(above) < len(lost):
            continue
        gaps = [(below.max(), kept.min())] if len(below) else []
        gaps += [(kept.max(), above.min())] if len(above) else []
        if column.dtype == bool or all(any(low <= at <= high for at in bounds) for low, high in gaps):
            return "bounded"
        is_extreme |= len(np.unique(column)) >= FEWEST_SIZES
    return "extreme" if is_extreme else "scattered"
