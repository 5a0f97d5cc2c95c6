"""Fingerprint rows field by field, for a whole batch at a time.

Equal numbers give equal fingerprints whether they come as a list, an array or a tensor, of whatever width
and on whatever device. Zeros at the end of a row do not count, so most padding does not.
"""

import sys
import zlib
from collections.abc import Sequence
from functools import lru_cache
from math import prod
from pathlib import PurePath
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..trace import layout
from ..trace.fingerprints import digest, fingerprint, is_opaque, mixed, multipliers, text_sample
from ..trace.plain import (
    as_array,
    as_dict,
    as_sequence,
    as_tensor,
    attributes,
    bytes_of,
    inherited,
    is_a,
    is_of_jax,
    slots,
    with_shape,
)

Fingerprints = NDArray[np.uint64]
MOST_WHOLE = 1024  # numbers of a row that are all read. A longer row is read in runs, spread over it
RUNS, RUN = 32, 8
IDENTIFYING_WIDTH = 4  # A field of fewer numbers, such as a label, does not identify a row by itself.
LONG_TEXT = 24  # characters. A shorter text without a space may be a key that means something only locally
SIGNED_NUMBERS = 32  # So many numbers of a tensor make its signature.
SIGNED_ROWS = 64  # of a dataset, that make its signature
MOST_COPIED_BYTES = 2**22  # on a device. Up to here one copy is quicker than making indices
MOST_DEPTH = 4  # Containers are opened to this depth, which bounds the cost of a batch.
SHIFT = np.uint64(64 - 8 * layout.FINGERPRINT_BYTES)
_NUMBERS = (int, float, bool)


def _stride(width: int) -> int:
    """Give the distance between the runs that are read.

    It is no simple part of the width, or every run would begin at the edge of an image.
    """
    return int(width / (RUNS + 0.618)) | 1


@lru_cache(64)
def _places(shape: tuple[int, ...]) -> tuple[Any, ...]:
    places = np.arange(RUNS)[:, None] * _stride(prod(shape)) + np.arange(RUN)
    return np.unravel_index(places.ravel(), shape)


def spread_rows(size: int, count: int = SIGNED_ROWS) -> NDArray[np.int64]:
    """Give the rows that stand for a dataset of this size."""
    return np.linspace(0, size - 1, min(size, count)).astype(np.int64)


def sample(rows: NDArray[Any], chosen: NDArray[np.int64] | None = None) -> NDArray[Any]:
    """Give a copy of the numbers that count, with one line for each row, or for each chosen one."""
    if (width := prod(rows.shape[1:])) > MOST_WHOLE:
        found: NDArray[Any] = rows[
            (slice(None) if chosen is None else chosen[:, None], *_places(rows.shape[1:]))
        ]
        return without_blanks(found)
    copy = rows.copy() if chosen is None else rows[chosen]
    return copy.reshape(len(copy), width)


def without_blanks(lines: NDArray[Any]) -> NDArray[Any]:
    """Zero the samples that hold one value, which makes them unknown.

    Such rows may differ where they were not read.
    """
    lines[(lines == lines[:, :1]).all(1)] = np.zeros((), lines.dtype)
    return lines


def sample_on_device(rows: Any) -> Any:
    """Pick the numbers that `sample` does, on the tensor's own device."""
    n_rows, width = rows.shape[0], prod(rows.shape[1:])
    if width <= MOST_WHOLE:
        return rows.reshape(n_rows, width)
    if is_of_jax(rows):
        return rows[(slice(None), *_places(rows.shape[1:]))]
    return _picked(rows, (n_rows, RUNS, RUN), (width, _stride(width), 1)).reshape(n_rows, -1)


def _picked(tensor: Any, sizes: tuple[int, ...], strides: tuple[int, ...]) -> Any:
    """Give the numbers at these strides of the flattened tensor. A large one is never copied whole."""
    if tensor.is_contiguous() or tensor.nbytes <= MOST_COPIED_BYTES:
        return tensor.contiguous().as_strided(sizes, strides)
    torch, dtype = sys.modules["torch"], tensor.dtype
    # `take` lacks the rarer types, such as uint16 and float8.
    bits = tensor.view(getattr(torch, f"int{8 * dtype.itemsize}", dtype))
    # Indices are made on the device, since a copy from the host would wait for it.
    places: Any = 0
    for axis, (size, stride) in enumerate(zip(sizes, strides, strict=True), 1):
        steps = torch.arange(0, size * stride, stride, device=tensor.device)
        places = steps.view(size, *[1] * (len(sizes) - axis)) + places
    return bits.take(places).view(dtype)


def numbers_of(value: Any) -> NDArray[Any] | None:
    """Give a view of an array or a tensor of numbers in main memory."""
    array = as_array(value)
    if array is None or array.dtype.kind not in "biufc":
        return None
    if array.dtype == np.int16 and (tensor := as_tensor(value)) is not None and tensor.is_floating_point():
        return array.view("V2")  # bfloat16, which `of_lines` widens
    return array


def of_lines(lines: NDArray[Any], is_sampled: bool = False) -> Fingerprints:
    """Give a fingerprint for each line of a sample. In a sample of longer rows, all zeros are unknown."""
    kind = lines.dtype.kind
    if kind == "V":
        words = np.ascontiguousarray(lines).view(np.uint16).astype(np.uint64) << np.uint64(16)
    elif kind in "fc":
        with np.errstate(all="ignore"):
            floats = np.ascontiguousarray(lines, np.float32 if kind == "f" else np.complex64)
        words = floats.view(np.uint32).astype(np.uint64)
    else:
        words = lines.astype(np.int64, copy=False).view(np.uint64)
    total = np.einsum("ij,j->i", words, multipliers(2 * MOST_WHOLE)[: words.shape[1]])
    found: Fingerprints = np.maximum(mixed(total) >> SHIFT, np.uint64(layout.SMALL + 1))
    if kind in "biu" and words.shape[1] == 1:
        return np.where(words[:, 0] < layout.SMALL, words[:, 0] + np.uint64(1), found)
    return np.where(total > 0, found, np.uint64(0)) if is_sampled else found


def of_values(values: Sequence[Any]) -> Fingerprints:
    """Give a fingerprint for each value of one field. The values may differ in length."""
    kinds = set(map(type, values))
    if kinds == {float} or (kinds <= {int, bool} and all(abs(value) < 2**63 for value in values)):
        return of_lines(np.array(values).reshape(-1, 1))
    arrays = [None] if kinds == {str} else [_flat_numbers(value) for value in values]
    known = [array for array in arrays if array is not None]
    if len(known) < len(arrays) or len({array.dtype for array in known}) != 1:
        return np.array(list(map(_of_value, values)), np.uint64)
    lines = np.zeros((len(known), max(1, *map(len, known))), known[0].dtype)
    for line, array in zip(lines, known, strict=True):
        line[: len(array)] = array
    return of_lines(lines, is_sampled=lines.shape[1] == RUNS * RUN)


def all_numbers_of(value: Any) -> NDArray[Any] | None:
    """Give what `numbers_of` does, and also the numbers of a list."""
    if is_list_of_numbers(value) and set(map(type, value)) <= set(_NUMBERS):
        value = np.array(value)
    return numbers_of(value)


def _flat_numbers(value: Any) -> NDArray[Any] | None:
    if (array := all_numbers_of(value)) is None:
        return None
    return sample(array[None])[0] if array.size > MOST_WHOLE else array.ravel()


def _of_value(value: Any) -> int:
    if is_a(value, str | bytes):
        number = digest(text_sample(value))
    elif (array := _flat_numbers([value] if type(value) in _NUMBERS else value)) is not None:
        return int(of_lines(array[None])[0])
    elif is_opaque(value) or as_tensor(value) is not None:
        return 0
    else:
        number = fingerprint(value)
    return max(number >> int(SHIFT) - 1, layout.SMALL + 1)


def is_list_of_numbers(value: Any) -> bool:
    return type(value) is list and bool(value) and type(value[0]) in _NUMBERS


def members_of(value: Any) -> list[tuple[str, Any]] | None:
    """Give the named parts of a tuple, a list, a dict or a plain object, or None for what has no parts."""
    if (members := as_sequence(value)) is not None:
        return [(str(at), member) for at, member in enumerate(members)]
    if (mapping := as_dict(value)) is None:
        is_leaf = is_a(value, (*_NUMBERS, str, bytes, PurePath)) or _is_code(value)
        if is_leaf or inherited(type(value), "__array__") or inherited(type(value), "__array_interface__"):
            return None
        mapping = attributes(value) | slots(value)
    # A key that is no plain name may be data.
    named = (
        (key if type(key) is str and key.isidentifier() and len(key) < 32 else str(at), member)
        for at, (key, member) in enumerate(mapping.items())
    )
    return list(named) or None


def _is_code(value: Any) -> bool:
    """Tell functions, classes and modules from a container that can be called, as a graph of PyG's can."""
    return callable(value) and (
        not (own := attributes(value)) or "_parameters" in own or "__wrapped__" in own
    )


def fields_of_item(item: Any, name: str = "", depth: int = MOST_DEPTH) -> list[tuple[str, Any]]:
    """Give the named fields of one row. A list of numbers, and any long list, is one field."""
    members = members_of(item) if depth and not is_list_of_numbers(item) else None
    if members is None or (len(members) > 2 * layout.MOST_FIELDS and as_sequence(item) is not None):
        return [] if item is None or _is_code(item) else [(name, item)]
    named = ((f"{name}.{key}" if name else key, member) for key, member in members)
    return [field for key, member in named for field in fields_of_item(member, key, depth - 1)]


def kind_of(value: Any) -> str:
    """Say what one row's field is. Only an "array" or a "text" is long enough to identify the row."""
    if is_a(value, str | PurePath):
        text = str.__str__(value) if is_a(value, str) else str(value)
        if " " not in text and ("/" in text or "." in text):
            return "path"
        return "text" if len(text) >= LONG_TEXT or " " in text else "key"
    if (array := with_shape(value)) is not None:
        return "array" if prod(array.shape) >= IDENTIFYING_WIDTH else "number"
    if is_a(value, _NUMBERS) or (is_list_of_numbers(value) and len(value) < IDENTIFYING_WIDTH):
        return "number"
    return "array"


def signature(array: NDArray[Any]) -> int:
    """Give a number by which a batch is recognised at the model, after a move to a device or a reshape."""
    return zlib.crc32(array.flat[:: array.size // SIGNED_NUMBERS | 1].tobytes()) or 1


def signature_of_memory(numbers: memoryview) -> int:
    """Give what `signature` does, from a tensor's memory."""
    return zlib.crc32(numbers[:: len(numbers) // SIGNED_NUMBERS | 1].tobytes()) or 1


def signed_on_device(tensor: Any) -> Any:
    """Pick the numbers that `signature` does, on the tensor's own device."""
    size = tensor.numel()
    stride = size // SIGNED_NUMBERS | 1
    return _picked(tensor, (-(-size // stride),), (stride,))


def signature_of_copy(copy: Any) -> int:
    memory = bytes_of(copy)
    return 0 if memory is None else zlib.crc32(memory) or 1
