"""Give a number for the content of any one item, the same in every process.

Pins, and traces of format 1, store these numbers, so they must never change. The recorder imports this
inside a training run, so it needs only numpy, and never imports torch itself.
"""

import marshal
import re
from contextlib import suppress
from functools import lru_cache
from hashlib import blake2b
from pathlib import PurePath
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .plain import as_array, as_dict, as_sequence, as_tensor, attributes, inherited, is_a, library_of, slots

MOST_ELEMENTS = 1024  # that are read of one array or list: half at its start, half spread over it
MOST_WORDS = 64  # that are read of each row of a column
MOST_PARTS, DEEPEST = 64, 6  # of an item that is made of others
THUMBNAIL = 32, 32
_SCALARS = (int, float, bool, complex, type(None))


def fingerprint(item: Any) -> int:
    """Hash an item to a positive int64. Of a tensor on an accelerator, only the shape counts."""
    return digest(b"\0".join(fields_of(item)))


def digest(data: bytes) -> int:
    return int.from_bytes(blake2b(data, digest_size=8).digest(), "little") >> 1 or 1


def fields_of(item: Any, depth: int = 0) -> list[bytes]:
    """Give bytes that stand for each array, text or number in the item."""
    kind = type(item)
    if kind in _SCALARS:
        return [repr(item).encode()]
    if issubclass(kind, str | bytes):
        return [text_sample(item)]
    if (array := as_array(item)) is not None and not array.dtype.hasobject:
        return [_of_array(array)]
    if kind is list and item and type(item[0]) in _SCALARS:
        with suppress(ValueError):  # not all of them are numbers
            return [marshal.dumps(_thinned(item, MOST_ELEMENTS), 2)]
    parts = _parts(item) if depth < DEEPEST else None
    if parts is None:
        return [_of_other(item)]
    return [field for part in _thinned(parts, MOST_PARTS) for field in fields_of(part, depth + 1)]


def is_opaque(item: Any) -> bool:
    """Say whether its fingerprint says nothing but its type."""
    return all(re.fullmatch(rb"[A-Za-z_]\w*None", field) for field in fields_of(item))


def row_fingerprints(column: NDArray[Any], rows: NDArray[Any]) -> NDArray[np.uint64]:
    """Hash these rows of an array of numbers, all at once. `fingerprint` gives other numbers."""
    width = column[:1].size
    if width <= MOST_WORDS:
        # take() is the quicker, but first copies an array that has gaps.
        picked = column.take(rows, 0) if column.flags.c_contiguous else column[rows]
        picked = picked.reshape(len(rows), width)
    elif column.flags.c_contiguous:
        size = next(size for size in (8, 4, 2, 1) if width * column.itemsize % size == 0)
        words = column.reshape(len(column), width).view(f"u{size}")
        picked = words[rows, :: words.shape[1] // MOST_WORDS | 1]
    else:
        places = np.unravel_index(np.arange(0, width, width // MOST_WORDS | 1), column.shape[1:])
        picked = column[(rows[:, None], *places)]
    size = next(size for size in (8, 4, 2, 1) if picked.shape[1] * picked.itemsize % size == 0)
    numbers = np.ascontiguousarray(picked).view(f"u{size}").astype(np.uint64, copy=False)
    if size == 8:
        numbers = numbers ^ numbers >> np.uint64(32)  # the low bits of a float are often 0
    return mixed(numbers @ multipliers(numbers.shape[1]))


_MIXING = tuple(np.array(number, np.uint64) for number in (31, 0x9E3779B97F4A7C15, 1, 29))


def mixed(numbers: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """Scramble each number, so that each bit of the result depends on all of its bits."""
    first, factor, one, second = _MIXING
    numbers = (numbers ^ numbers >> first) * factor + one
    return numbers ^ numbers >> second


@lru_cache(64)
def multipliers(count: int) -> NDArray[np.uint64]:
    return np.array([digest(b"%d" % at) << 1 | 1 for at in range(count)], np.uint64)


def _thinned(values: Any, most: int) -> Any:
    half = most // 2
    return values if len(values) <= most else values[:half] + values[half :: len(values) // half | 1]


def text_sample(text: Any) -> bytes:
    """Give the length of a text or of bytes, and some thousands of its characters."""
    text = str.__str__(text) if is_a(text, str) else bytes.__bytes__(text)
    part = _thinned(text, 8 * MOST_ELEMENTS)
    return b"%d:" % len(text) + (part.encode(errors="replace") if isinstance(part, str) else part)


def _of_array(array: NDArray[Any]) -> bytes:
    if array.size <= MOST_ELEMENTS:
        return array.tobytes()
    half = MOST_ELEMENTS // 2
    spread = np.arange(half, array.size, array.size // half | 1)
    return b"%d:" % array.size + array.flat[:half].tobytes() + array.flat[spread].tobytes()


def _parts(item: Any) -> list[Any] | None:
    if (members := as_sequence(item)) is not None:
        return list(members)
    if (mapping := as_dict(item)) is not None:
        return [mapping[key] for key in sorted(mapping, key=str)]
    if type(item) in (set, frozenset):
        return sorted(map(fingerprint, item))
    if (array := as_array(item)) is not None:
        return list(array.flat[:MOST_ELEMENTS])
    if is_a(item, int | float | PurePath):  # an enumeration or a path
        return [str(item)]
    if library_of(item) == "PIL" and hasattr(item, "resize"):
        return [item.size, item.resize(THUMBNAIL, 0).tobytes()]
    if library_of(item) == "pandas" and hasattr(item, "to_numpy"):
        return [item.to_numpy()]
    if inherited(type(item), "__array__") or callable(item):  # reading it may wait for a device or a file
        return None
    own = attributes(item) | slots(item)
    return [own[name] for name in sorted(own) if not name.startswith("__")] or None


def _of_other(item: Any) -> bytes:
    if type(item) in (bytearray, memoryview):
        return text_sample(bytes(item))
    if type(item).__module__ in ("datetime", "decimal", "fractions") or type(item) in (range, slice):
        return repr(item).encode()
    tensor = as_tensor(item)
    return f"{type(item).__name__}{None if tensor is None else tensor.shape}".encode()
