"""The content of a dataset's rows, read from the arrays and lists that it holds.

No transform has touched those, so a row has one fingerprint however it is augmented, padded or masked.
"""

import os
import time
from collections import UserDict
from collections.abc import Callable
from functools import lru_cache
from pathlib import PurePath
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....trace.fingerprints import as_array, fingerprint, mixed, row_fingerprints
from . import tables
from .samplers import attributes, has_rows

MOST_COLUMNS = 8
WIDE = 4  # elements in a row. Narrower columns, such as labels, count only where there is no wide one.
SIGNED_ROWS = 64
FREE_ROWS, MOST_TIME = 4096, 0.02


class Allowance:
    """Python objects are fingerprinted one by one. Beyond the first rows, that gets a share of the time."""

    def __init__(self) -> None:
        self.n_rows, self.spent, self.began = 0, 0.0, time.perf_counter()

    def fingerprints(self, items: Any, of: Callable[[Any], int] = fingerprint) -> list[int]:
        """0 for each, where there is no time."""
        now = time.perf_counter()
        if self.n_rows >= FREE_ROWS and self.spent > MOST_TIME * (now - self.began):
            return [0] * len(items)
        found = [of(each) for each in items]
        self.spent += time.perf_counter() - now if self.n_rows >= FREE_ROWS else 0
        self.n_rows += len(found)
        return found


class Columns:
    def __init__(self, dataset: Any, n: int) -> None:
        self.n = n
        found = [each for each in _columns(dataset, n, 2) if not _counts_rows(each)] if n > 1 else []
        kept = ([each for each in found if _is_wide(each)] or found)[:MOST_COLUMNS]
        self.arrays = [each for each in kept if _is_numeric(each)]
        self.lists = [each for each in kept if not _is_numeric(each)]
        self.salt = _context(dataset, n) if kept and all(map(_holds_keys, kept)) else 0
        # Labels alone do not tell rows apart, and then the items that it yields say more.
        sample = self._sample() if kept else []
        self.are_telling = len(set(sample)) > len(sample) * 3 // 4
        self.cut_from = _cut_from(kept[0]) if kept else 1.0
        self.signature = fingerprint([n, *sample]) if kept else None
        if not kept and n > 1 and (held := tables.tables_of(dataset)):
            self.cut_from, self.signature = tables.cut_from(held, n), tables.signature(held, n)

    def _sample(self) -> list[int]:
        rows = np.unique(np.linspace(0, self.n - 1, SIGNED_ROWS).astype(np.int64))
        own = np.array(
            [fingerprint(each) for each in _Rows(self.lists, rows)] if self.lists else 0, np.uint64
        )
        found: list[int] = (self._of_arrays(rows) + own).tolist()
        return found

    def _of_arrays(self, rows: NDArray[np.int64]) -> NDArray[np.uint64]:
        total = np.full(len(rows), self.salt, np.uint64)
        for column in self.arrays:
            total = total * np.uint64(3) + row_fingerprints(column, rows)
        return total

    def fingerprints(self, rows: NDArray[np.int64]) -> NDArray[np.uint64]:
        """0 where one is not known."""
        if not self.lists:
            return self._of_arrays(rows)
        if any(len(each) != self.n for each in self.lists):  # it has grown or shrunk meanwhile
            return np.zeros(len(rows), np.uint64)
        known, allowance = _known_rows(id(self.lists[0]), self.signature, self.n)
        new = rows[known[rows] == 0]
        for at in range(0, len(new), SIGNED_ROWS):
            some = new[at : at + SIGNED_ROWS]
            known[some] = found = allowance.fingerprints(_Rows(self.lists, some))
            if not found[0]:
                break
        own: NDArray[np.uint64] = known[rows]
        return np.where(own > 0, mixed(self._of_arrays(rows) + own), own)


@lru_cache(4)
def _known_rows(list_id: int, signature: int | None, n: int) -> tuple[NDArray[np.uint64], Allowance]:
    """A list's fingerprints are kept from pass to pass."""
    return np.zeros(n, np.uint64), Allowance()


class _Rows:
    """Looked up only if they are wanted."""

    def __init__(self, lists: list[Any], rows: NDArray[np.int64]) -> None:
        self.lists, self.rows = lists, rows

    def __len__(self) -> int:
        return len(self.rows)

    def __iter__(self) -> Any:
        return (tuple(each[row] for each in self.lists) for row in self.rows.tolist())


def _columns(value: Any, n: int, depth: int, is_dataset: bool = True) -> list[Any]:
    if (array := as_array(value)) is not None:
        return [array] if array.ndim and len(array) == n else []
    if isinstance(value, list | tuple) and len(value) == n:
        # A cache that fills as the run goes on is no content.
        return [] if value[0] is None or value[-1] is None else [value]
    if type(value).__module__.startswith("pandas.") and getattr(value, "shape", ())[:1] == (n,):
        series = [each for _, each in value.items()][:MOST_COLUMNS] if value.ndim == 2 else [value]
        return [each.to_numpy() if each.dtype.kind in "biuf" else each.array for each in series]
    if isinstance(value, list | tuple | dict | UserDict):
        members = (
            list(value.values() if isinstance(value, dict | UserDict) else value) if len(value) < 32 else []
        )
    else:
        members = list(attributes(value).values()) if is_dataset else []
    return [found for each in members if depth for found in _columns(each, n, depth - 1, False)]


def _cut_from(column: Any) -> float | None:
    """How many times its own size the array has that it is a view of. None for what is no array."""
    first = column if _is_numeric(column) else column[0]
    while isinstance(first, tuple | list | dict) and first:
        first = next(iter(first.values() if isinstance(first, dict) else first))
    if (array := as_array(first)) is None:
        return 1.0 if isinstance(first, int | float) else None
    owner: Any = array
    while isinstance(owner, np.ndarray) and owner.base is not None:
        owner = owner.base
    whole = (
        owner.untyped_storage().nbytes() if hasattr(owner, "untyped_storage") else getattr(owner, "nbytes", 0)
    )
    return round(float(whole) / max(1, array.nbytes * (1 if first is column else len(column))), 2)


def _is_numeric(column: Any) -> bool:
    return isinstance(column, np.ndarray) and column.dtype.kind in "biufc" and column.itemsize <= 8


def _is_whole(value: Any) -> bool:
    return isinstance(value, int | np.integer)


def _counts_rows(column: Any) -> bool:
    return all(_is_whole(column[at]) and column[at] == at for at in (0, len(column) // 2, len(column) - 1))


def _is_wide(column: Any) -> bool:
    return (
        column[:1].size >= WIDE if _is_numeric(column) else not isinstance(column[0], int | float | np.number)
    )


def _holds_keys(column: Any) -> bool:
    """Offsets, ids or bare file names, which mean something only within their dataset."""
    first = column[0]
    if isinstance(first, dict) or (isinstance(first, tuple | list) and len(first) < WIDE):
        return all(_holds_keys([each]) for each in (first.values() if isinstance(first, dict) else first))
    if isinstance(first, str | PurePath):
        return " " not in str(first) and not os.path.isfile(first)
    return _is_whole(first)


def _context(dataset: Any, n: int) -> int:
    """What the keys refer to: the dataset's folders and splits, and its other arrays and lists."""
    values = attributes(dataset).values()
    texts = [each for each in values if isinstance(each, str | PurePath)]
    data = [each for each in values if isinstance(each, list) or has_rows(each)]
    others = [each[:SIGNED_ROWS] for each in data if len(each) != n]
    # Bare numbers that refer to nothing in sight are looked up elsewhere, and are of this dataset alone.
    return fingerprint([texts, others] if texts or others else [type(dataset).__name__, n])
