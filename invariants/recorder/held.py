"""Read the content of a dataset's rows from an array or a list that it holds.

No transform has touched that, so a row has one fingerprint however it is augmented, padded or masked.
"""

import mmap
import os
from collections.abc import Iterator
from itertools import islice
from pathlib import PurePath
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..trace import layout
from ..trace.fingerprints import fingerprint
from ..trace.plain import (
    as_array,
    as_dict,
    as_sequence,
    attributes,
    is_a,
    length_of,
    library_of,
    stored_bytes,
)
from . import contents, tables
from .grams import GRAM

MOST_COLUMNS = 8
MOST_MEMBERS = 32  # a longer list or dict holds rows, and not columns
LEAST_DIFFERENT = 0.75  # A column tells rows apart if this share of the signed rows differ.


class _Column(NamedTuple):
    holder: Any  # an array, a tensor or a list
    field: int | None = None  # of each element of a list

    def fingerprints(self, rows: NDArray[np.int64]) -> NDArray[np.uint64]:
        if (numbers := contents.numbers_of(self.holder)) is not None:
            return contents.of_lines(contents.sample(numbers, rows), numbers[0].size > contents.MOST_WHOLE)
        return contents.of_values(self.values(rows))

    def values(self, rows: NDArray[np.int64]) -> list[Any]:
        array = as_array(self.holder)
        stored: Any = list if is_a(self.holder, list) else tuple
        if array is not None:
            elements = [array[row] for row in rows.tolist()]
        else:
            elements = [stored.__getitem__(self.holder, row) for row in rows.tolist()]
        if self.field is None:
            return elements
        fields = (contents.fields_of_item(element)[self.field : self.field + 1] for element in elements)
        return [field[0][1] if field else None for field in fields]


class HeldRows:
    """This column tells a dataset's rows apart best. Equal datasets have the same `signature`."""

    def __init__(self, dataset: Any, size: int | None) -> None:
        self.size, self.is_telling, self.salt = size or 0, False, np.uint64(0)
        self.kind, self.are_keys = "", False
        self.cut_from: float | None = 1.0  # how many times its size the data has that it is a part of
        self.signature: int | None = None
        if not size or size < 2:
            return
        rows = contents.spread_rows(size)
        columns = [
            column for holder in _holders(dataset, size, 2)[:MOST_COLUMNS] for column in _split(holder)
        ]
        columns = [
            column for column in columns if not (_counts_rows(column, rows) or _is_a_cache(column, rows))
        ]
        columns = columns or _paths_of_a_reader(dataset, size)
        if columns:
            self._choose(dataset, columns, rows)
        elif held := tables.tables_of(dataset):
            self.cut_from, self.signature = tables.cut_from(held, size), tables.signature(held, size)

    def _choose(self, dataset: Any, columns: list[_Column], rows: NDArray[np.int64]) -> None:
        samples = [column.fingerprints(rows) for column in columns]
        firsts = [column.values(rows[:1])[0] for column in columns]
        counts = [len(set(sample.tolist()) - {0}) for sample in samples]
        best = max(range(len(columns)), key=lambda at: (counts[at], not _is_key(firsts[at]), -at))
        self.column, self.is_telling = columns[best], counts[best] > LEAST_DIFFERENT * len(rows)
        self.kind, self.cut_from = contents.kind_of(firsts[best]), _cut_from(columns[best], firsts[best])
        if _is_key(firsts[best]):
            self.salt = np.uint64(_context(dataset, self.size) >> 64 - 8 * layout.FINGERPRINT_BYTES | 2**38)
        self.are_keys = bool(self.salt) or _may_be_offsets(firsts[best])
        self.signature = fingerprint([self.size, int(self.salt), samples[best]])

    def fingerprints(self, rows: NDArray[np.int64]) -> NDArray[np.uint64]:
        if length_of_holder(self.column.holder) != self.size:  # it has grown or shrunk meanwhile
            return np.zeros(len(rows), np.uint64)
        found = self.column.fingerprints(rows)
        return np.where(found > 0, found ^ self.salt, found) if self.salt else found


def rows_of_longer_columns(
    dataset: Any, size: int, rows: NDArray[np.int64]
) -> Iterator[tuple[int, NDArray[np.uint64]]]:
    """Give these rows of each column that has more than `size`, with its length, unless they are equal."""
    own = list(attributes(dataset).values())
    own += [part for value in own for part in islice((as_dict(value) or {}).values(), MOST_COLUMNS)]
    lengths = {
        length_of(value) if library_of(value) == "pandas" else length_of_holder(value) for value in own
    }
    for length in sorted(length for length in lengths if length and length > size)[:MOST_COLUMNS]:
        for holder in _holders(dataset, length, 2)[:MOST_COLUMNS]:
            found = (column.fingerprints(rows) for column in _split(holder))
            yield from ((length, numbers) for numbers in found if len(set(numbers.tolist())) > 1)


def length_of_holder(value: Any) -> int | None:
    if is_a(value, list | tuple):
        return int((list if is_a(value, list) else tuple).__len__(value))
    array = as_array(value)
    return len(array) if array is not None and array.ndim else None


def _holders(value: Any, size: int, depth: int, is_dataset: bool = True) -> list[Any]:
    if length_of_holder(value) == size:
        ends = _Column(value).values(np.array([0, size - 1]))
        # A cache that fills as the run goes on is no content, and reading
        # a mapped file would wait for a disk.
        return [] if any(end is None for end in ends) or _is_mapped(value) else [value]
    if library_of(value) == "pandas" and length_of(value) == size and hasattr(value, "to_numpy"):
        series = [column for _, column in islice(value.items(), MOST_COLUMNS)] if value.ndim == 2 else [value]
        return [column.to_numpy() for column in series if isinstance(column.dtype, np.dtype)]
    if is_a(value, list | tuple | dict) and (length_of(value) or 0) >= MOST_MEMBERS:
        return []
    mapping = as_dict(value) or (attributes(value) if is_dataset else {})
    members = list(mapping.values()) or as_sequence(value) or []
    return [found for member in members if depth for found in _holders(member, size, depth - 1, False)]


def _paths_of_a_reader(dataset: Any, size: int) -> list[_Column]:
    """Find columns of paths in a dataset's helpers.

    A dataset may leave its list of files to a helper, which is no dataset that it could reorder.
    """
    helpers = [value for value in attributes(dataset).values() if attributes(value) and not callable(value)]
    helpers = [
        helper for helper in helpers if "Dataset" not in {kind.__name__ for kind in type(helper).__mro__}
    ]
    columns = (
        column for helper in helpers[:8] for holder in _holders(helper, size, 1) for column in _split(holder)
    )
    return [
        column for column in columns if contents.kind_of(column.values(np.zeros(1, np.int64))[0]) == "path"
    ]


def _is_mapped(value: Any) -> bool:
    while is_a(value, np.ndarray):
        value = np.ndarray.base.__get__(value)
    return is_a(value, mmap.mmap)


def _split(holder: Any) -> list[_Column]:
    if contents.numbers_of(holder) is not None:
        return [_Column(holder)]
    first = _Column(holder).values(np.zeros(1, np.int64))[0]
    return [_Column(holder, at) for at in range(min(MOST_COLUMNS, len(contents.fields_of_item(first))))]


def _is_whole(value: Any) -> bool:
    number = as_array(value)
    return type(value) is int or (number is not None and number.ndim == 0 and number.dtype.kind in "iu")


def _counts_rows(column: _Column, rows: NDArray[np.int64]) -> bool:
    ends = rows[[0, len(rows) // 2, -1]]
    pairs = zip(column.values(ends), ends.tolist(), strict=True)
    return all(_is_whole(value) and int(value) == row for value, row in pairs)


def _is_a_cache(column: _Column, rows: NDArray[np.int64]) -> bool:
    """Say whether some paths have given way to what they name. Each rank may have loaded other ones."""
    if as_array(column.holder) is not None:
        return False
    # The first rows are neighbours, where the others may all be in one rank's share.
    values = column.values(np.append(rows, np.arange(min(len(rows), rows[-1]))))
    return len({is_a(value, str | PurePath) for value in values if value is not None}) > 1 and any(
        contents.kind_of(value) == "path" for value in values
    )


def _is_key(value: Any) -> bool:
    """Say whether it means something only within its dataset, as an id or a bare file name does."""
    if contents.kind_of(value) in ("key", "path"):
        return not os.path.isfile(value)
    return _is_whole(value)


def _may_be_offsets(value: Any) -> bool:
    """Say whether it may only tell where a row lies, or when it was taken."""
    if contents.kind_of(value) == "number":
        return True
    if contents.is_list_of_numbers(value):
        return type(value[0]) is int and len(value) < GRAM
    array = as_array(value)
    return array is not None and array.dtype.kind in "iu" and array.size < GRAM


def _cut_from(column: _Column, first: Any) -> float | None:
    """Give None for text and lists, which are read from somewhere. Arrays may be made up on each rank."""
    if (whole := contents.numbers_of(column.holder)) is not None:
        return round(stored_bytes(whole) / max(1, whole.nbytes), 2)
    if (row := contents.numbers_of(first)) is not None:
        return round(stored_bytes(row) / max(1, row.nbytes * (length_of_holder(column.holder) or 1)), 2)
    return None if is_a(first, str | bytes | PurePath) or contents.is_list_of_numbers(first) else 1.0


def _context(dataset: Any, size: int) -> int:
    """Give a fingerprint of what keys refer to: the dataset's folders and splits, and its other lists."""
    values = list(attributes(dataset).values())
    texts = [value for value in values if is_a(value, str | PurePath)]
    lengths = [(value, length_of_holder(value)) for value in values]
    others = [_Column(value).values(np.arange(min(n, 8))) for value, n in lengths if n and n != size]
    # Bare numbers that refer to nothing in sight are looked up elsewhere, and are of this dataset alone.
    return fingerprint([texts, others] if texts or others else [type(dataset).__name__, size])
