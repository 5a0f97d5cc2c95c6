"""Map a sampler's indices to rows, through Subset, ConcatDataset and wrappers like them.

Each batch's indices are looked up when it comes, so no array is as long as a dataset.
"""

import struct
import sys
import weakref
from array import array
from contextlib import suppress
from itertools import count
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..trace.fingerprints import fingerprint
from ..trace.layout import KEY_BITS
from ..trace.plain import Lengths, as_array, as_sequence, attributes, inherited, length_of
from .contents import SIGNED_ROWS, spread_rows
from .held import HeldRows

Rows = NDArray[np.int64]
DEEPEST, MOST_BASES = 8, 256
UNKNOWN_SIZE = 2**44  # the room that is left for the rows of a dataset whose size was not seen
_numbers = count()
_known: dict[int, tuple[Any, int]] = {}


def number_of(value: Any) -> int:
    """Give a number that stays the object's for as long as it lives, and is never given to another."""
    key = id(value)
    if key not in _known:
        holder: Any = value  # a list has no weak references, so the latest few are kept alive
        with suppress(TypeError):
            holder = weakref.ref(value, lambda _: _known.pop(key, None))
        if holder is value:
            held = [other for other, (kept, _) in list(_known.items()) if type(kept) is not weakref.ref]
            for other in held[:-3]:
                del _known[other]
        _known[key] = holder, next(_numbers)
    return _known[key][1]


def is_dataset(value: Any) -> bool:
    return sys.modules["torch"].utils.data.Dataset in type(value).__mro__


def as_indices(index: Any) -> "array[int]":
    """Give a copy of a batch's indices as numbers, since a sampler may use one list again and again."""
    if type(index) is list and index and type(index[0]) is int:
        try:
            return array("q", struct.pack(f"{len(index)}q", *index))  # several times quicker than from a list
        except struct.error:
            pass
    if type(index) is slice and type(index.stop) is int:
        index = range(index.start or 0, index.stop, index.step or 1)
    if type(index) is range:
        return array("q", index)
    if (numbers := as_array(index)) is not None and numbers.dtype.kind in "iu":
        return array("q", numbers.astype(np.int64).tobytes())
    return array("q", map(_as_number, as_sequence(index) if issubclass(type(index), list) else [index]))


def _as_number(index: Any) -> int:
    if type(index) is int and abs(index) < KEY_BITS:
        return index
    number = as_array(index)
    is_whole = number is not None and number.size == 1 and number.dtype.kind in "iu"
    return int(number.item()) if number is not None and is_whole else fingerprint(index) | KEY_BITS


class _Base(NamedTuple):
    start: int
    size: int | None


class _Choice(NamedTuple):
    indices: Any  # a list, a range, an array or a tensor
    inner: Any


class _Chain(NamedTuple):
    ends: Rows
    parts: list[Any]


class RowMap:
    """This numbers the rows of a loader's datasets through, and maps an index to its row."""

    def __init__(self, dataset: Any, told: Lengths) -> None:
        self.told = told
        self.bases: list[tuple[Any, _Base]] = []
        self.size = length_of(dataset, told)
        self.root = self._node(dataset, self.size, DEEPEST)
        self.is_direct = type(self.root) is _Base
        self.held = [HeldRows(dataset, base.size) for dataset, base in self.bases]
        self.has_held = all(held.is_telling for held in self.held)
        self.facts = {
            "dataset": type(self.bases[0][0] if len(self.bases) == 1 else dataset).__name__,
            "size": self.size,
            "bases": [
                [number_of(dataset), *base, held.signature]
                for (dataset, base), held in zip(self.bases, self.held, strict=True)
            ],
            "cut_from": self.held[0].cut_from,
            "held_kind": self.held[0].kind if self.has_held else None,
            "holds_keys": any(held.are_keys for held in self.held),
            "subset": self._signature() if _chooses(self.root) else None,
        }

    def _node(self, dataset: Any, size: int | None, depth: int) -> Any:
        data, own = sys.modules["torch"].utils.data, attributes(dataset) if depth else {}
        getter = inherited(type(dataset), "__getitem__")
        if getter is data.ConcatDataset.__getitem__ and 0 < len(own.get("datasets", ())) <= MOST_BASES:
            ends = np.array(own["cumulative_sizes"], np.int64)
            sizes = np.diff(ends, prepend=0).tolist()
            parts = [self._node(*part, depth - 1) for part in zip(own["datasets"], sizes, strict=True)]
            return _Chain(ends, parts)
        is_subset = getter is data.Subset.__getitem__ and "dataset" in own
        inner = [own["dataset"]] if is_subset else list(filter(is_dataset, own.values()))
        if len(inner) == 1:
            inner_size = length_of(inner[0], self.told)
            lists = [own["indices"]] if is_subset else list(own.values())
            lists = [value for value in lists if _holds_whole_numbers(value)]
            # A wrapper with other numbers of its own may do anything with them, as Megatron's does.
            if len(lists) == 1 and (is_subset or _are_positions(lists[0], size, inner_size)):
                return _Choice(lists[0], self._node(inner[0], inner_size, depth - 1))
            if not lists and size is not None and size == inner_size:
                return self._node(inner[0], size, depth - 1)
        if not any(known is dataset for known, _ in self.bases):
            start = sum(UNKNOWN_SIZE if base.size is None else base.size for _, base in self.bases)
            self.bases.append((dataset, _Base(start, size)))
        return next(base for known, base in self.bases if known is dataset)

    def _signature(self) -> int:
        size = self.size or 0
        places = spread_rows(size or 0)
        return fingerprint([size, _rows(self.root, places)])

    def rows(self, indices: "array[int]") -> "array[int]":
        """Map a sampler's indices to rows.

        An index that is out of range means something else to this dataset, and is kept as it is.
        """
        if self.is_direct:
            return indices
        try:
            return array("q", _rows(self.root, np.frombuffer(indices, np.int64)).tobytes())
        except IndexError:
            return indices

    def held_fingerprints(self, rows: "array[int]") -> NDArray[np.uint64]:
        numbers = np.frombuffer(rows, np.int64)
        found = np.zeros(len(numbers), np.uint64)
        for (_, (start, size)), held in zip(self.bases, self.held, strict=True):
            if (inside := (numbers >= start) & (numbers < start + (size or 0))).any():
                found[inside] = held.fingerprints(numbers[inside] - start)
        return found

    def held_value(self, row: int) -> Any:
        for (_, (start, size)), held in zip(self.bases, self.held, strict=True):
            if start <= row < start + (size or 0):
                return held.column.values(np.array([row - start]))[0]
        return None


def _rows(node: Any, indices: Rows) -> Rows:
    if type(node) is _Choice:
        return _rows(node.inner, _picked(node.indices, indices))
    if type(node) is _Base:
        return np.where(indices < 0, indices + (node.size or 0), indices) + int(node.start)
    indices = np.where(indices < 0, indices + node.ends[-1], indices)
    parts, rows = np.searchsorted(node.ends, indices, side="right"), np.empty(len(indices), np.int64)
    for part in set(parts.tolist()):
        inside = parts == part
        rows[inside] = _rows(node.parts[part], indices[inside] - (node.ends[part - 1] if part else 0))
    return rows


def _picked(values: Any, places: Rows) -> Rows:
    if (numbers := as_array(values)) is not None:
        picked: Rows = numbers[places].astype(np.int64).ravel()
        return picked
    return np.frombuffer(as_indices([values[place] for place in places.tolist()]), np.int64)


def _chooses(node: Any) -> bool:
    return type(node) is _Choice or (type(node) is _Chain and any(map(_chooses, node.parts)))


def _holds_whole_numbers(value: Any) -> bool:
    if type(value) in (list, tuple, range):
        first = as_array(value[0]) if value and type(value[0]) is not int else None
        return bool(value) and (type(value[0]) is int or (first is not None and first.dtype.kind in "iu"))
    numbers = as_array(value)
    return numbers is not None and numbers.ndim > 0 and numbers.dtype.kind in "iu"


def _are_positions(values: Any, size: int | None, inner_size: int | None) -> bool:
    """Say whether a wrapper's numbers choose its rows: there is one for each, and they all differ."""
    if not size or not inner_size or length_of(values) != size:
        return False
    picked = _picked(values, np.arange(min(size, SIGNED_ROWS)))
    return len(set(picked.tolist())) == len(picked) <= size and 0 <= picked.min() <= picked.max() < inner_size
