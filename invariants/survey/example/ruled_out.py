"""Find what sets apart the rows that a real call never yields: an argument, or a mark in its data."""

from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np

from ...subjects.binding import Binding
from ...subjects.opening import VARIED_ROLES
from ..columns import FEWEST_SIZES, are_sizes, plain_values

MOST_BOUNDS = 32  # in a list of them; a longer list is data
SMALL_CLASS = 8  # rows. No more than that may be too few for a pair or an episode
FAR_ABOVE = 10  # times the number of classes, as the mark 255 is


def ruled_out(is_missing: np.ndarray, columns: list[np.ndarray], binding: Binding) -> np.ndarray:
    """Mark each set of rows that an argument or the data singles out, and of which none comes."""
    arguments, places = _plain_arguments(binding), np.arange(len(is_missing))
    sets = chain(
        _named(places, [values for values in arguments if len(values) > 1]),
        _beyond_bounds(places, arguments),
        *(chain(_marked(one), _named(one, arguments), _beyond_bounds(one, arguments)) for one in columns),
        (_of_small_classes(column, is_missing) for column in filter(_are_classes, columns)),
    )
    found = np.zeros_like(is_missing)
    for rows in sets:
        found |= rows & is_missing[rows].all()
    return found


def _plain_arguments(binding: Binding) -> list[list[Any]]:
    """List the numbers and words in each argument or default that could choose rows."""
    values = (binding.called_with(one) for one in binding.parameters if one.role not in VARIED_ROLES)
    return [plain for value in values for plain in plain_values(value, binding.learned.n_rows or 0)]


def _named(column: np.ndarray, arguments: list[list[Any]]) -> Iterator[np.ndarray]:
    """Yield the rows whose values an argument lists, and those whose values it does not."""
    for values in filter(set(column.tolist()).issuperset, arguments):
        yield ~np.isin(column, values)
        if not are_sizes(column):  # sizes that equal an argument's may lie on the edges between its buckets
            yield np.isin(column, values)


def _beyond_bounds(column: np.ndarray, arguments: list[list[Any]]) -> Iterator[np.ndarray]:
    if column.dtype.kind not in "iuf" or len(np.unique(column)) < FEWEST_SIZES:
        return  # a count would pass for a bound on classes
    least = 0 if column.dtype.kind == "f" else 1  # which stands beside the least value of many a column
    for bound in chain(*(values for values in arguments if len(values) <= MOST_BOUNDS)):
        if not isinstance(bound, str) and bound > least:
            yield from (column < bound, column <= bound, column > bound, column >= bound)


def _marked(column: np.ndarray) -> Iterator[np.ndarray]:
    """Yield the rows with a flag, or with a value that stands for none: NaN, -1, 255, or a size of 0."""
    if column.dtype == bool:
        yield from (column, ~column)
    elif column.dtype.kind in "iuf" and len(values := np.unique(column)) > 1:
        yield np.isnan(column)
        if values[0] < 0 <= values[1] or (values[0] == 0 and values[1] != 1):  # 0 before 1 may be a class
            yield column == values[0]
        if _are_classes(column) and not are_sizes(column) and values[-1] > FAR_ABOVE * (values[-2] + 1):
            yield column == values[-1]


def _of_small_classes(column: np.ndarray, is_missing: np.ndarray) -> np.ndarray:
    _, classes, sizes = np.unique(column, return_inverse=True, return_counts=True)
    rows: np.ndarray = sizes[classes] < sizes[classes][~is_missing].min(initial=SMALL_CLASS + 1)
    return rows


def _are_classes(column: np.ndarray) -> bool:
    return 2 * len(np.unique(column)) < len(column)


def are_extreme(column: np.ndarray, is_missing: np.ndarray) -> bool:
    """Say whether the missing rows have the least or the greatest values of this column."""
    if column.dtype.kind not in "iuf":
        return False
    lost, kept = column[is_missing], column[~is_missing]
    is_a_count_of_none = not lost.any() and _are_classes(column)
    return not is_a_count_of_none and bool(((lost < kept.min()) | (lost > kept.max())).all())
