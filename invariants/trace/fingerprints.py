"""A number for an item's content, the same in every process. The content cannot be read back from it.

The recorder imports this inside a training run, so it needs only numpy, and never imports torch itself.
"""

import marshal
import re
import sys
from collections import UserDict
from contextlib import suppress
from functools import lru_cache
from hashlib import blake2b
from pathlib import PurePath
from typing import Any

import numpy as np
from numpy.typing import NDArray

MOST_ELEMENTS = 1024  # that are read of one array or list: half at its start, half spread over it
MOST_WORDS = 64  # that are read of each row of a column
MOST_PARTS, DEEPEST = 64, 6  # of an item that is made of others
THUMBNAIL = 32, 32
_SCALARS = (int, float, bool, complex, type(None))


def fingerprint(item: Any) -> int:
    """Above 0, and fits an int64. Of a tensor on an accelerator, only the shape counts."""
    return digest(b"\0".join(fields_of(item)))


def digest(data: bytes) -> int:
    return int.from_bytes(blake2b(data, digest_size=8).digest(), "little") >> 1 or 1


def fields_of(item: Any, depth: int = 0) -> list[bytes]:
    """Bytes that stand for each array, text or number in the item."""
    kind = type(item)
    if kind in _SCALARS:
        return [repr(item).encode()]
    if isinstance(item, str | bytes):
        return [_of_text(item)]
    if (array := as_array(item)) is not None and not array.dtype.hasobject:
        return [_of_array(array)]
    if kind is list and item and type(item[0]) in _SCALARS:
        with suppress(ValueError):  # not all of them are numbers
            return [marshal.dumps(_thinned(item, MOST_ELEMENTS), 2)]
    parts = _parts(item) if depth < DEEPEST else None
    if parts is None:
        return [_of_other(item)]
    return [field for each in _thinned(parts, MOST_PARTS) for field in fields_of(each, depth + 1)]


def is_opaque(item: Any) -> bool:
    """Whether its fingerprint says nothing but its type."""
    return all(re.fullmatch(rb"[A-Za-z_]\w*None", each) for each in fields_of(item))


def as_array(value: Any) -> NDArray[Any] | None:
    """An array, or a view of a plain tensor in main memory. Nothing is copied."""
    if isinstance(value, np.ndarray | np.generic):
        return np.asarray(value)
    torch = sys.modules.get("torch")
    if torch is None or not isinstance(value, torch.Tensor) or not value.is_cpu:
        return None
    array: NDArray[Any] | None = None
    with suppress(TypeError, RuntimeError):  # it is sparse, quantized, nested or sharded
        plain = value.detach() if value.requires_grad else value
        array = (plain.view(torch.int16) if plain.dtype is torch.bfloat16 else plain).numpy()
    return array


def row_fingerprints(column: NDArray[Any], rows: NDArray[Any]) -> NDArray[np.uint64]:
    """Of these rows of an array of numbers, all at once. `fingerprint` gives other numbers."""
    width = column[:1].size
    if width <= MOST_WORDS:
        # take() is the quicker, but first copies an array that has gaps.
        picked = column.take(rows, 0) if column.flags.c_contiguous else column[rows]
        picked = picked.reshape(len(rows), width)
    elif column.flags.c_contiguous:
        size = next(each for each in (8, 4, 2, 1) if width * column.itemsize % each == 0)
        words = column.reshape(len(column), width).view(f"u{size}")
        picked = words[rows, :: words.shape[1] // MOST_WORDS | 1]
    else:
        places = np.unravel_index(np.arange(0, width, width // MOST_WORDS | 1), column.shape[1:])
        picked = column[(rows[:, None], *places)]
    size = next(each for each in (8, 4, 2, 1) if picked.shape[1] * picked.itemsize % each == 0)
    numbers = np.ascontiguousarray(picked).view(f"u{size}").astype(np.uint64, copy=False)
    if size == 8:
        numbers = numbers ^ numbers >> np.uint64(32)  # the low bits of a float are often 0
    return mixed(numbers @ _multipliers(numbers.shape[1]))


def mixed(numbers: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """Each bit of the result depends on all those of the number."""
    numbers = (numbers ^ numbers >> np.uint64(31)) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(1)
    return numbers ^ numbers >> np.uint64(29)


@lru_cache(64)
def _multipliers(count: int) -> NDArray[np.uint64]:
    return np.array([digest(b"%d" % at) << 1 | 1 for at in range(count)], np.uint64)


def _thinned(values: Any, most: int) -> Any:
    half = most // 2
    return values if len(values) <= most else values[:half] + values[half :: len(values) // half | 1]


def _of_text(text: str | bytes) -> bytes:
    part = _thinned(text, 8 * MOST_ELEMENTS)
    return b"%d:" % len(text) + (part.encode(errors="replace") if isinstance(part, str) else bytes(part))


def _of_array(array: NDArray[Any]) -> bytes:
    if array.size <= MOST_ELEMENTS:
        return array.tobytes()
    half = MOST_ELEMENTS // 2
    spread = np.arange(half, array.size, array.size // half | 1)
    return b"%d:" % array.size + array.flat[:half].tobytes() + array.flat[spread].tobytes()


def _parts(item: Any) -> list[Any] | None:
    if isinstance(item, tuple | list):
        return list(item)
    if isinstance(item, dict | UserDict):
        return [item[key] for key in sorted(item, key=str)]
    if isinstance(item, set | frozenset):
        return sorted(map(fingerprint, item))
    if isinstance(item, np.ndarray):
        return list(item.flat[:MOST_ELEMENTS])
    if isinstance(item, int | float | PurePath):  # an enumeration or a path
        return [str(item)]
    library = type(item).__module__.partition(".")[0]
    if library == "PIL" and hasattr(item, "resize"):
        return [item.size, item.resize(THUMBNAIL, 0).tobytes()]
    if library == "pandas" and hasattr(item, "to_numpy"):
        return [item.to_numpy()]
    if hasattr(type(item), "__array__") or callable(item):  # reading it may wait for a device or a file
        return None
    slots = getattr(type(item), "__slots__", ())
    names = [*getattr(item, "__dict__", ()), *([slots] if isinstance(slots, str) else slots)]
    return [getattr(item, name, None) for name in sorted(names) if not name.startswith("__")] or None


def _of_other(item: Any) -> bytes:
    if isinstance(item, bytearray | memoryview):
        return _of_text(bytes(item))
    if type(item).__module__ in ("datetime", "decimal", "fractions") or isinstance(item, range | slice):
        return repr(item).encode()
    shape = getattr(item, "shape", None) if hasattr(type(item), "__array__") else None
    return f"{type(item).__name__}{shape}".encode()
