"""From a sampler's indices to rows, through Subset, ConcatDataset and wrappers like them."""

import operator
import os
import weakref
import zlib
from array import array
from contextlib import suppress
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....trace.fingerprints import as_array, digest
from .columns import Columns
from .process import LAUNCH
from .samplers import attributes

Rows = NDArray[np.int64]
DEEPEST, MOST_BASES, FEW_ROWS = 8, 256, 256
_numbers = count()
_known: dict[int, tuple[Any, int]] = {}


def _number_of(dataset: Any) -> int:
    """The same for as long as the dataset lives, and never given to another."""
    key = id(dataset)
    if key not in _known:
        holder: Any = dataset  # a list has no weak references, so the latest few are kept alive
        with suppress(TypeError):
            holder = weakref.ref(dataset, lambda _: _known.pop(key, None))
        held = [each for each, (other, _) in list(_known.items()) if not isinstance(other, weakref.ref)]
        for each in held[:-3]:
            del _known[each]
        _known[key] = holder, next(_numbers)
    return _known[key][1]


def _size(value: Any) -> int | None:
    with suppress(TypeError, NotImplementedError):
        return len(value)
    return None


def _is_dataset(value: Any) -> bool:
    kinds = type(value).__mro__
    return hasattr(type(value), "__getitem__") and any(each.__name__ == "Dataset" for each in kinds)


def whole_numbers(values: Any) -> Rows | None:
    if isinstance(values, range):
        return np.arange(values.start, values.stop, values.step)
    numbers = as_array(values)
    if numbers is None and isinstance(values, list | tuple):
        with suppress(TypeError, ValueError, OverflowError):
            return np.fromiter(map(_whole, values), np.int64, len(values))
    is_whole = numbers is not None and numbers.dtype.kind in "iu"
    return numbers.astype(np.int64).ravel() if numbers is not None and is_whole else None


def _whole(value: Any) -> int:
    if not getattr(value, "is_cpu", True):
        raise TypeError("it is on an accelerator")
    return operator.index(value)


class Layout:
    """The datasets that hold the rows, which are numbered through, and the row at each position."""

    def __init__(self, dataset: Any, chosen: Any) -> None:
        self.bases: list[tuple[Any, int, int]] = []  # each with its first row and its size
        self.size = _size(dataset)
        self.rows = None if self.size is None else self._resolved(dataset, self.size, DEEPEST)
        if isinstance(self.rows, range) and self.rows.start == 0:
            self.rows = None
        self.columns = [Columns(base, size) for base, _, size in self.bases]
        self.has_columns = bool(self.columns) and all(each.are_telling for each in self.columns)
        self.facts = self._facts(dataset, whole_numbers(chosen))

    def _resolved(self, dataset: Any, size: int, depth: int) -> Any:
        own = attributes(dataset) if depth else {}
        parts = own.get("datasets") if "cumulative_sizes" in own else None
        if parts and len(parts) <= MOST_BASES and sum(map(len, parts)) == size:
            rows = [self._resolved(each, len(each), depth - 1) for each in parts]
            return np.concatenate([whole_numbers(each) for each in rows])
        is_subset = any(each.__name__ == "Subset" for each in type(dataset).__mro__)
        inner = (
            [own["dataset"]] if is_subset and own else [each for each in own.values() if _is_dataset(each)]
        )
        if len(inner) == 1 and (inner_size := _size(inner[0])) is not None:
            lists = [each for name, each in own.items() if "ind" in name or "idx" in name]
            picks = [each for each in map(whole_numbers, lists) if each is not None and len(each) == size > 0]
            if len(picks) == 1 and -inner_size <= picks[0].min() and picks[0].max() < inner_size:
                rows = self._resolved(inner[0], inner_size, depth - 1)
                return rows.start + picks[0] % inner_size if isinstance(rows, range) else rows[picks[0]]
            if inner_size == size and not is_subset:
                return self._resolved(inner[0], size, depth - 1)
        start = next((start for base, start, _ in self.bases if base is dataset), None)
        if start is None:
            start = sum(each[2] for each in self.bases)
            self.bases.append((dataset, start, size))
        return range(start, start + size)

    def _facts(self, dataset: Any, chosen: Rows | None) -> dict[str, Any]:
        rows = self.rows if chosen is None else self.resolve(chosen)
        facts = {
            "dataset": type(self.bases[0][0] if len(self.bases) == 1 else dataset).__name__,
            "size": self.size if rows is None else len(rows),
            "bases": [
                [_number_of(base), start, size, columns.signature]
                for (base, start, size), columns in zip(self.bases, self.columns, strict=True)
            ],
            "cut_from": self.columns[0].cut_from if self.columns else 1.0,
            "contents": "columns" if self.has_columns else "items",
        }
        if rows is None or not len(rows) or rows.min() < 0:
            return facts
        is_held = np.zeros(int(rows.max()) + 1, bool)
        is_held[rows] = True
        repeats = len(rows) > int(is_held.sum())
        return facts | {"subset": _stored(np.packbits(is_held).tobytes()), "has_repeats": repeats}

    def resolve(self, indices: Rows) -> Rows:
        """An index that is out of range means something else to this dataset, and is kept as it is."""
        if self.rows is None or not len(indices) or not self._holds(indices, len(self.rows)):
            return indices
        rows: Rows = self.rows[indices]
        return rows

    def resolve_few(self, indices: "array[int]") -> "array[int]":
        """As `resolve`. For one batch, the calls into numpy would cost more than all the rest."""
        if len(indices) > FEW_ROWS:
            return array("q", self.resolve(np.frombuffer(indices, np.int64)).tobytes())
        try:
            return array("q", map(memoryview(self.rows).__getitem__, indices))  # type: ignore[arg-type]
        except IndexError:
            return indices

    @staticmethod
    def _holds(indices: Rows, size: int) -> bool:
        return bool(-size <= indices.min() and indices.max() < size)

    def contents(self, rows: Rows) -> NDArray[np.uint64]:
        if len(self.bases) == 1 and len(rows) and self._holds(rows, self.bases[0][2]):
            return self.columns[0].fingerprints(rows)
        found = np.zeros(len(rows), np.uint64)
        for (_, start, size), columns in zip(self.bases, self.columns, strict=True):
            if (inside := (rows >= start) & (rows < start + size)).any():
                found[inside] = columns.fingerprints(rows[inside] - start)
        return found


def _stored(bitmap: bytes) -> str:
    name = f"{digest(bitmap):016x}"
    path = os.path.join(os.path.dirname(LAUNCH), f"{name}.rows")
    if not os.path.exists(path):
        draft = f"{path}.{os.urandom(4).hex()}"
        with open(draft, "wb") as file:
            file.write(zlib.compress(bitmap, 1))
        os.replace(draft, path)
    return name
