"""Split what a loader yields into columns, each with one value for every row of the batch."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, is_dataclass
from itertools import pairwise
from numbers import Number
from types import SimpleNamespace
from typing import Any, Literal

import numpy as np

from ...redaction import redacted
from ...trace.fingerprints import fingerprint, is_opaque, row_fingerprints
from ...trace.plain import as_array

MOST_COLUMNS, MOST_FIELDS = 16, 8  # a longer tuple holds rows or tokens, not fields
MOST_NESTING = 4  # Fields are looked for within so many levels of nesting.
MOST_IN_A_RECORD = 3  # values of one type in a tuple, as in (input, target, mask); more are a sequence
# In positions and masks, unlike in text, this share of neighbouring values is equal or one apart.
COUNTING_SHARE = 0.7
END_OF_TEXT = 21  # characters that are kept at each end of a long one
ColumnKind = Literal["number", "text", "array", "object", "opaque"]


@dataclass(frozen=True)
class Column:
    source: str  # an expression of `batch`
    kind: ColumnKind
    type_name: str = ""
    padding: float | None = None  # where the rows of a batch are padded to one shape
    width: int = 0  # where a row is a sequence of tokens, the longest that was seen
    is_counter: bool = False  # it counts rows or steps, or its tokens count or mark positions, as masks do
    is_shifted: bool = False  # one token of each row is only a target, or begins the next row too

    @property
    def label(self) -> str:
        keys = re.findall(r"\['([^']*)'\]|(?:batch|row)\.(\w+)|\[(\d+)\]", self.source)
        key, attribute, position = keys[-1] if keys else ("", "", "")
        return key or attribute or (f"item[{position}]" if position else "")

    def fingerprints(self, values: Any) -> Any:
        if self.padding is not None:
            rows = (np.ravel(_numbers(value)) for value in values)
            return np.array([fingerprint(row[row != self.padding]) for row in rows], np.uint64)
        array = as_array(values)
        if array is not None and array.size and array.dtype.kind in "biuf":
            return row_fingerprints(array, np.arange(len(array)))
        return np.array([fingerprint(value) for value in values], np.uint64)

    def tokens(self, values: Any) -> Any:
        array = as_array(values)
        return (
            np.concatenate([np.ravel(_numbers(value)) for value in values])
            if array is None
            else array.ravel()
        )

    def texts(self, values: Any) -> list[str]:
        """Give a short text for each row, by which a finding names it."""
        prefix = f"{self.label}=" if self.label else ""
        if self.kind == "text":
            return [prefix + _shortened(redacted(repr(value))) for value in values]
        if self.kind == "number":
            return [f"{prefix}{_numbers(value).tolist()}" for value in values]
        rows = map(_numbers, values)
        unpadded = (row if self.padding is None else row[row != self.padding] for row in rows)
        return [f"{prefix}{str(row[:4].tolist())[:-1]}, ...]" for row in unpadded]


def columns_of(items: list[Any], sizes: Sequence[int] | None) -> tuple[list[Column], bool]:
    """Find the columns of the first items, and say whether they are batches.

    `sizes` has their rows, if known.
    """
    sizes = sizes or [_leading_length(item) for item in items]
    found = list(_of_batches(items, sizes, "batch")) if all(sizes) else []
    sources = found or [f"[batch{way}]" for way in _fields(items)]
    return described(sources[:MOST_COLUMNS], items, {}), bool(found)


def described(sources: list[str], items: list[Any], names: dict[str, Any]) -> list[Column]:
    values = {
        source: [eval(source, {"np": np, **names, "batch": item}) for item in items] for source in sources
    }
    rows = {source: [row for batch in batches for row in batch] for source, batches in values.items()}
    return [_column(source, values[source], list(rows.values())) for source in sources]


def _shortened(text: str) -> str:
    """Keep both ends of a long text, since paths differ at their end and sentences at their start."""
    return text if len(text) <= 2 * END_OF_TEXT + 4 else f"{text[:END_OF_TEXT]}...{text[-END_OF_TEXT:]}"


def _numbers(value: Any) -> Any:
    array = as_array(value)
    return np.asarray(value) if array is None else array


def _shape(value: Any) -> tuple[int, ...] | None:
    """Give the shape of a number, or of an array or a list of numbers, and None for anything else."""
    if (array := as_array(value)) is not None:
        return array.shape if array.dtype.kind in "biuf" else None
    if isinstance(value, list | tuple):
        return (len(value),) if all(isinstance(number, int | float) for number in value) else None
    return () if isinstance(value, int | float) else None


def _members(values: list[Any]) -> list[tuple[str, list[Any]]] | None:
    """Give the keys or attributes that all these values have, each as source with its values."""
    first = values[0]
    if any(type(value) is not type(first) for value in values):
        return None
    if isinstance(first, Mapping):
        keys = [key for key in first if type(key) in (str, int) and all(key in value for value in values)]
        return [(f"[{key!r}]", [value[key] for value in values]) for key in keys] or None
    if is_dataclass(first) or isinstance(first, SimpleNamespace) or _is_users_record(first):
        names = [name for name in getattr(first, "__dict__", None) or first.__slots__ if name[0] != "_"]
        names = [name for name in names if name.isidentifier() and all(hasattr(v, name) for v in values)]
        return [(f".{name}", [getattr(value, name) for value in values]) for name in names] or None
    return None


def _is_users_record(value: Any) -> bool:
    is_array = hasattr(value, "__array__") or hasattr(value, "__array_interface__")
    return bool(getattr(value, "__dict__", None)) and not (is_array or isinstance(value, Number | str))


def _positions(values: list[Any]) -> list[tuple[str, list[Any]]] | None:
    if not all(isinstance(value, list | tuple) and len(value) == len(values[0]) for value in values):
        return None
    count = len(values[0])
    return (
        [(f"[{at}]", [value[at] for value in values]) for at in range(count)]
        if count <= MOST_FIELDS
        else None
    )


def _fields(rows: list[Any], depth: int = 0) -> Iterator[str]:
    """Give the source that leads from a row to each of its fields, such as `['image']`."""
    parts = _members(rows) or (_positions(rows) if _shape(rows[0]) is None else None)
    if not parts or depth >= MOST_NESTING:
        yield ""
        return
    for way, values in parts:
        yield from (way + more for more in _fields(values, depth + 1))


def _of_batches(values: list[Any], sizes: Sequence[int], source: str) -> Iterator[str]:
    def along(axis: int, parts: list[Any]) -> bool:
        shapes = [
            getattr(one, "shape", (len(one),) if isinstance(one, list | tuple) else ()) for one in parts
        ]
        return all(
            tuple(shape[axis : axis + 1]) == (size,) for shape, size in zip(shapes, sizes, strict=True)
        )

    first, parts = values[0], _members(values)
    if isinstance(first, list | tuple) and first:
        fields = _positions(values)
        # A DataLoader collates lists of numbers position by position.
        is_turned = all(hasattr(part, "shape") and tuple(part.shape) == (sizes[0],) for part in first)
        if (
            is_turned
            and (len(first) > MOST_IN_A_RECORD or source != "batch")
            and len({part.dtype for part in first}) == 1
        ):
            yield f"np.stack({source}, 1)"
            return
        if fields and (not along(0, values) or all(along(0, part) for _, part in fields)):
            parts = fields
        elif along(0, values):
            ways = _fields([row for value in values for row in value])
            yield from (f"[row{way} for row in {source}]" if way else source for way in ways)
    elif hasattr(first, "shape") and (along(0, values) or along(1, values)):
        yield source if along(0, values) else f"{source}.swapaxes(0, 1)"
    for way, part in parts or ():
        yield from _of_batches(part, sizes, source + way) if source.count("[") < MOST_NESTING else ()


def _leading_length(item: Any) -> int:
    """Give the rows of an item that a stream has batched by itself, or 0 where it looks like one row."""
    is_record = (
        isinstance(item, list | tuple)
        and len(item) <= MOST_IN_A_RECORD
        and not isinstance(item[:1] and item[0], Mapping)
    )
    parts = [member[0] for _, member in _members([item]) or ()] or (list(item) if is_record else [item])
    shapes: list[Any] = [
        getattr(part, "shape", (len(part),) if isinstance(part, list) else ()) for part in parts
    ]
    if not all(shapes) or len({shape[0] for shape in shapes}) != 1:
        return 0
    is_image = len(parts) == 1 and len(shapes[0]) == 3
    return 0 if is_image or all(len(_shape(part) or ()) == 1 for part in parts) else int(shapes[0][0])


def length_of_long_record(item: Any) -> int:
    """Give the rows of a ready-made batch of more than three arrays of several kinds, or else 0."""
    if not isinstance(item, list | tuple) or not MOST_IN_A_RECORD < len(item) <= MOST_FIELDS:
        return 0
    arrays = [array for array in map(as_array, item) if array is not None and array.ndim]
    kinds = {(array.ndim, array.dtype) for array in arrays}
    if len(arrays) < len(item) or len(kinds) == 1 or all(array.ndim == 1 for array in arrays):
        return 0
    size = len(min(arrays, key=np.ndim))
    return size if all(size in array.shape[:2] for array in arrays) else 0  # time may be the first axis


def split_further(items: list[Any], columns: list[Column]) -> list[Column]:
    """Give the columns that items would have as batches, where each was taken for one row.

    A batch with a step number looks like an image with a label, and only whole epochs tell them apart.
    """
    if not columns or not all(column.source.startswith("[batch") for column in columns):
        return []
    sizes = []
    for item in items:
        parts = _members([item]) or _positions([item]) or ()
        shapes = sorted(
            (array.shape for _, (part,) in parts if (array := as_array(part)) is not None), key=len
        )
        if not shapes or len(shapes[-1]) < 2:
            return []
        sizes.append(
            Counter(size for shape in shapes for size in dict.fromkeys(shape[:2])).most_common(1)[0][0]
        )
    found, are_batches = columns_of(items, sizes)
    return found if are_batches else []


def _column(source: str, batches: list[Any], all_columns: list[list[Any]]) -> Column:
    rows = [row for batch in batches for row in batch]
    shapes, name = [_shape(row) for row in rows], type(rows[0]).__name__ if rows else ""
    if all(isinstance(row, str | bytes) for row in rows):
        return Column(source, "text")
    if None in shapes:
        return Column(source, "opaque" if all(map(is_opaque, rows)) else "object", name)
    if not any(shapes):
        return Column(source, "number", is_counter=bool((np.diff(np.array(rows, float)) == 1).all()))
    of_batches = [{_shape(row) for row in batch} for batch in batches]
    is_padded = (
        len(set(shapes)) > 1
        and all(len(shapes_of_batch) == 1 for shapes_of_batch in of_batches)
        and len(rows) > len(batches)
    )
    arrays = [_numbers(row) for row in rows]
    padding = _padding(arrays) if is_padded else None
    if any(array.ndim != 1 or (array.size and array.dtype.kind not in "iu") for array in arrays):
        return Column(source, "array", name, padding)
    moves = np.concatenate([np.diff(array.astype(np.int64)) for array in arrays])
    is_counter = bool(np.isin(moves, (0, 1)).sum() > COUNTING_SHARE * len(moves))
    return Column(
        source, "array", name, padding, max(map(len, arrays)), is_counter, _is_shifted(arrays, all_columns)
    )


def _padding(rows: list[Any]) -> float:
    """Give the value that most often stands twice at an end of a row, which is taken for padding."""
    ends = (pair for row in rows for pair in (row.ravel()[:2], row.ravel()[-2:]))
    counts = Counter(pair[0].item() for pair in ends if len(pair) == 2 and pair[0] == pair[1])
    # In a mask, the ones stand as often.
    return 0 if 0 in counts or not counts else counts.most_common(1)[0][0]


def _is_shifted(rows: list[Any], all_columns: list[list[Any]]) -> bool:
    if rows[1:] and sum(np.array_equal(one[-1:], two[:1]) for one, two in pairwise(rows)) > len(rows) / 2:
        return True
    others = [_numbers(column[0]) for column in all_columns if column and _shape(column[0]) == rows[0].shape]
    return any(
        np.array_equal(one[1:], two[:-1]) and not np.array_equal(one, two)
        for other in others
        for one, two in ((rows[0], other), (other, rows[0]))
    )
