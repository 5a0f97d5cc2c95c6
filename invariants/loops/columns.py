"""Taking what a loader yields apart into columns, each with one value for every row of the batch."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, is_dataclass
from itertools import pairwise
from numbers import Number
from types import SimpleNamespace
from typing import Any, Literal

import numpy as np

from ..redaction import redacted
from ..trace.fingerprints import fingerprint, is_opaque, row_fingerprints
from ..trace.plain import as_array

MOST_COLUMNS, MOST_FIELDS = 16, 8  # a longer tuple holds rows or tokens, not fields
Kind = Literal["number", "text", "array", "object", "opaque"]


@dataclass(frozen=True)
class Column:
    source: str  # an expression of `batch`
    kind: Kind
    type_name: str = ""
    padding: float | None = None  # where the rows of a batch are padded to one shape
    width: int = 0  # where a row is a sequence of tokens, the longest that was seen
    is_counter: bool = False  # its tokens count or mark positions, as masks do
    is_shifted: bool = False  # one token of each row is only a target, or begins the next row too

    @property
    def label(self) -> str:
        keys = re.findall(r"\['([^']*)'\]|(?:batch|row)\.(\w+)|\[(\d+)\]", self.source)
        key, attribute, position = keys[-1] if keys else ("", "", "")
        return key or attribute or (f"item[{position}]" if position else "")

    def fingerprints(self, values: Any) -> Any:
        if self.padding is not None:
            rows = (np.ravel(_numbers(each)) for each in values)
            return np.array([fingerprint(row[row != self.padding]) for row in rows], np.uint64)
        array = as_array(values)
        if array is not None and array.size and array.dtype.kind in "biuf":
            return row_fingerprints(array, np.arange(len(array)))
        return np.array([fingerprint(each) for each in values], np.uint64)

    def tokens(self, values: Any) -> Any:
        array = as_array(values)
        return (
            np.concatenate([np.ravel(_numbers(each)) for each in values]) if array is None else array.ravel()
        )

    def texts(self, values: Any) -> list[str]:
        """For the user to know each row by."""
        prefix = f"{self.label}=" if self.label else ""
        if self.kind == "text":
            return [prefix + _shortened(redacted(repr(each))) for each in values]
        if self.kind == "number":
            return [f"{prefix}{_numbers(each).tolist()}" for each in values]
        rows = map(_numbers, values)
        unpadded = (each if self.padding is None else each[each != self.padding] for each in rows)
        return [f"{prefix}{str(each[:4].tolist())[:-1]}, ...]" for each in unpadded]


def columns_of(items: list[Any], sizes: Sequence[int] | None) -> tuple[list[Column], bool]:
    """And whether these first items are batches. `sizes` are their rows, where the loader tells."""
    sizes = sizes or [_leading_length(each) for each in items]
    found = list(_of_batches(items, sizes, "batch")) if all(sizes) else []
    sources = found or [f"[batch{way}]" for way in _fields(items)]
    return described(sources[:MOST_COLUMNS], items, {}), bool(found)


def described(sources: list[str], items: list[Any], names: dict[str, Any]) -> list[Column]:
    values = {each: [eval(each, {"np": np, **names, "batch": item}) for item in items] for each in sources}
    rows = {source: [row for batch in batches for row in batch] for source, batches in values.items()}
    return [_column(source, values[source], list(rows.values())) for source in sources]


def _shortened(text: str) -> str:
    """Paths differ at their end, and sentences at their start."""
    return text if len(text) <= 46 else f"{text[:21]}...{text[-22:]}"


def _numbers(value: Any) -> Any:
    array = as_array(value)
    return np.asarray(value) if array is None else array


def _shape(value: Any) -> tuple[int, ...] | None:
    """None unless it is a number, an array of numbers or a list of them."""
    if (array := as_array(value)) is not None:
        return array.shape if array.dtype.kind in "biuf" else None
    if isinstance(value, list | tuple):
        return (len(value),) if all(isinstance(each, int | float) for each in value) else None
    return () if isinstance(value, int | float) else None


def _members(values: list[Any]) -> list[tuple[str, list[Any]]] | None:
    """The named parts that all of them have."""
    first = values[0]
    if any(type(each) is not type(first) for each in values):
        return None
    if isinstance(first, Mapping):
        keys = [key for key in first if type(key) in (str, int) and all(key in each for each in values)]
        return [(f"[{key!r}]", [each[key] for each in values]) for key in keys] or None
    if is_dataclass(first) or isinstance(first, SimpleNamespace) or _is_users_record(first):
        names = [name for name in getattr(first, "__dict__", None) or first.__slots__ if name[0] != "_"]
        names = [name for name in names if name.isidentifier() and all(hasattr(v, name) for v in values)]
        return [(f".{name}", [getattr(each, name) for each in values]) for name in names] or None
    return None


def _is_users_record(value: Any) -> bool:
    is_array = hasattr(value, "__array__") or hasattr(value, "__array_interface__")
    return bool(getattr(value, "__dict__", None)) and not (is_array or isinstance(value, Number | str))


def _positions(values: list[Any]) -> list[tuple[str, list[Any]]] | None:
    if not all(isinstance(each, list | tuple) and len(each) == len(values[0]) for each in values):
        return None
    count = len(values[0])
    return (
        [(f"[{at}]", [each[at] for each in values]) for at in range(count)] if count <= MOST_FIELDS else None
    )


def _fields(rows: list[Any], depth: int = 0) -> Iterator[str]:
    """The way from a row to each of its parts."""
    parts = _members(rows) or (_positions(rows) if _shape(rows[0]) is None else None)
    if not parts or depth > 3:
        yield ""
        return
    for way, values in parts:
        yield from (way + more for more in _fields(values, depth + 1))


def _of_batches(values: list[Any], sizes: Sequence[int], source: str) -> Iterator[str]:
    def along(axis: int, each: list[Any]) -> bool:
        shapes = [getattr(one, "shape", (len(one),) if isinstance(one, list | tuple) else ()) for one in each]
        return all(
            tuple(shape[axis : axis + 1]) == (size,) for shape, size in zip(shapes, sizes, strict=True)
        )

    first, parts = values[0], _members(values)
    if isinstance(first, list | tuple) and first:
        fields = _positions(values)
        # A DataLoader collates lists of numbers position by position.
        is_turned = all(hasattr(each, "shape") and tuple(each.shape) == (sizes[0],) for each in first)
        if is_turned and (len(first) > 3 or source != "batch") and len({each.dtype for each in first}) == 1:
            yield f"np.stack({source}, 1)"
            return
        if fields and (not along(0, values) or all(along(0, each) for _, each in fields)):
            parts = fields
        elif along(0, values):
            ways = _fields([row for each in values for row in each])
            yield from (f"[row{way} for row in {source}]" if way else source for way in ways)
    elif hasattr(first, "shape") and (along(0, values) or along(1, values)):
        yield source if along(0, values) else f"{source}.swapaxes(0, 1)"
    for way, each in parts or ():
        yield from _of_batches(each, sizes, source + way) if source.count("[") < 4 else ()


def _leading_length(item: Any) -> int:
    """The rows of what a stream has batched by itself, or 0 where it looks like one row."""
    is_record = (
        isinstance(item, list | tuple) and len(item) <= 3 and not isinstance(item[:1] and item[0], Mapping)
    )
    parts = [each[0] for _, each in _members([item]) or ()] or (list(item) if is_record else [item])
    shapes: list[Any] = [
        getattr(each, "shape", (len(each),) if isinstance(each, list) else ()) for each in parts
    ]
    if not all(shapes) or len({shape[0] for shape in shapes}) != 1:
        return 0
    is_image = len(parts) == 1 and len(shapes[0]) == 3
    return 0 if is_image or all(len(_shape(each) or ()) == 1 for each in parts) else int(shapes[0][0])


def _column(source: str, batches: list[Any], all_columns: list[list[Any]]) -> Column:
    rows = [row for batch in batches for row in batch]
    shapes, name = [_shape(row) for row in rows], type(rows[0]).__name__ if rows else ""
    if all(isinstance(row, str | bytes) for row in rows):
        return Column(source, "text")
    if None in shapes:
        return Column(source, "opaque" if all(map(is_opaque, rows)) else "object", name)
    if not any(shapes):
        return Column(source, "number")
    of_batches = [{_shape(row) for row in batch} for batch in batches]
    is_padded = (
        len(set(shapes)) > 1 and all(len(each) == 1 for each in of_batches) and len(rows) > len(batches)
    )
    arrays = [_numbers(row) for row in rows]
    padding = _padding(arrays) if is_padded else None
    if any(each.ndim != 1 or (each.size and each.dtype.kind not in "iu") for each in arrays):
        return Column(source, "array", name, padding)
    moves = np.concatenate([np.diff(each.astype(np.int64)) for each in arrays])
    is_counter = bool(np.isin(moves, (0, 1)).sum() > 0.7 * len(moves))
    return Column(
        source, "array", name, padding, max(map(len, arrays)), is_counter, _is_shifted(arrays, all_columns)
    )


def _padding(rows: list[Any]) -> float:
    """What most often stands twice at an end of a row."""
    ends = (pair for row in rows for pair in (row.ravel()[:2], row.ravel()[-2:]))
    counts = Counter(pair[0].item() for pair in ends if len(pair) == 2 and pair[0] == pair[1])
    # In a mask, the ones stand as often.
    return 0 if 0 in counts or not counts else counts.most_common(1)[0][0]


def _is_shifted(rows: list[Any], all_columns: list[list[Any]]) -> bool:
    if rows[1:] and sum(np.array_equal(one[-1:], two[:1]) for one, two in pairwise(rows)) > len(rows) / 2:
        return True
    others = [_numbers(each[0]) for each in all_columns if each and _shape(each[0]) == rows[0].shape]
    return any(
        np.array_equal(one[1:], two[:-1]) and not np.array_equal(one, two)
        for other in others
        for one, two in ((rows[0], other), (other, rows[0]))
    )
