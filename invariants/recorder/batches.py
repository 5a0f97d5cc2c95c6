"""Split a batch, as it was delivered, into rows and fields."""

from collections.abc import Sequence
from math import prod
from typing import Any, NamedTuple

from ..trace import layout
from ..trace.plain import as_array, as_sequence, is_a, with_shape
from . import contents
from .grams import GRAM

MOST_SIDE_BY_SIDE = 4  # arrays of one shape in a list are fields, as x and y are. More of them are rows


class BatchField(NamedTuple):
    name: str
    rows: Any  # an array, a tensor on a device, or a list, with one element for each row
    shape: tuple[int, ...]  # of a list, only its length


def fields_of_batch(batch: Any, n_rows: int | None = None) -> list[BatchField]:
    """Give the fields that have an element for each row.

    Without `n_rows`, the largest field says how many.
    """
    fields = parts_of_batch(batch, n_rows)
    if n_rows is None:
        n_rows = max(fields, key=size_of).shape[0] if fields else 0
    return [field for field in fields if field.shape[0] == n_rows][: layout.MOST_FIELDS]


def size_of(field: BatchField) -> int:
    return prod(field.shape)


def parts_of_batch(
    batch: Any, n_rows: int | None, name: str = "", depth: int = contents.MOST_DEPTH
) -> list[BatchField]:
    """Give every array and every column in the batch, whatever their lengths."""
    rows = contents.numbers_of(batch)
    if rows is None and (array := as_array(batch)) is not None:
        return fields_of_items(array.tolist(), name) if array.ndim else []
    if rows is not None or (rows := with_shape(batch)) is not None:
        return [BatchField(name, rows, tuple(rows.shape))] if rows.ndim and all(rows.shape[1:]) else []
    if (members := as_sequence(batch)) is not None and _holds_rows(members, n_rows, is_a(batch, tuple)):
        return fields_of_items(members, name)
    fields = []
    for key, member in (contents.members_of(batch) if depth else None) or ():
        fields += parts_of_batch(member, n_rows, f"{name}.{key}" if name else key, depth - 1)
    return fields


def _holds_rows(members: Sequence[Any], n_rows: int | None, is_tuple: bool) -> bool:
    """Say whether the elements of a list are rows. Otherwise they are fields, or groups of fields."""
    if not members or (n_rows is not None and len(members) != n_rows):
        return False
    if is_a(members[0], str | bytes | int | float):
        return not is_tuple or len(set(map(type, members))) == 1
    arrays = map(with_shape, members)
    shapes = [tuple(array.shape) for array in arrays if array is not None]
    if not shapes:
        return not is_tuple or n_rows is not None
    if len(shapes) < len(members):
        return False
    lengths = {shape[:1] for shape in shapes}
    if n_rows is not None:
        return lengths != {(n_rows,)}
    are_unlike = len(set(map(len, shapes))) > 1
    is_side_by_side = len(lengths) == 1 and () not in lengths and len(members) <= MOST_SIDE_BY_SIDE
    return not (is_tuple or are_unlike or is_side_by_side)


def fields_of_items(items: Sequence[Any], name: str = "") -> list[BatchField]:
    """Give the fields of rows that come one by one. Rows of differing structure have one field each."""
    rows = [contents.fields_of_item(item, name) for item in items]
    if not rows:
        return []
    if len(set(map(len, rows))) > 1 or not rows[0]:
        return [BatchField(name, list(items), (len(items),))]
    columns = list(zip(*rows, strict=True))[: layout.MOST_FIELDS]
    return [BatchField(column[0][0], [value for _, value in column], (len(items),)) for column in columns]


def is_ready_made(item: Any) -> bool:
    """Say whether what a loader without a batch size gave is a whole batch, and not one row."""
    fields = [value for _, value in contents.fields_of_item(item)]
    arrays = map(with_shape, fields)
    shapes = [tuple(array.shape) for array in arrays if array is not None]
    if not shapes:
        members = as_sequence(item) if type(item) is list else None
        return bool(members) and contents.members_of(members[0]) is not None  # type: ignore[index]
    has_label = any(is_a(value, int | float) for value in fields) and len(fields) == 2
    lengths = {shape[:1] for shape in shapes if shape or len(shapes) == 2}
    return not has_label and len(lengths) == 1 and any(len(shape) > 1 for shape in shapes)


def described(fields: list[BatchField]) -> list[list[Any]]:
    """Give the name, the kind and the shape of each field, for the trace."""
    found = []
    for name, rows, shape in fields:
        if type(rows) is list:
            kind = contents.kind_of(rows[0])
        else:
            kind = "array" if prod(shape[1:]) >= contents.IDENTIFYING_WIDTH else "number"
        found.append([name, kind, list(shape)])
    return found


def tokens_of(fields: list[BatchField], may_be_transposed: bool) -> BatchField | None:
    """Give the first field that may hold token ids: whole numbers, in rows longer than an n-gram."""
    for field in fields:
        if len(field.shape) == 2 and max(field.shape[not may_be_transposed :]) > GRAM:
            dtype = str(field.rows.dtype).removeprefix("torch.")
            if dtype in ("int16", "uint16", "int32", "uint32", "int64") and not _is_mask(field.rows):
                return field
    return None


def _is_mask(rows: Any) -> bool:
    array = as_array(rows)
    return array is not None and 0 <= array[0].min() <= array[0].max() <= 1
