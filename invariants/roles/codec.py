"""Convert values to and from JSON, with a tag for each type that JSON lacks. Decoding runs no code.

Stored files depend on every tag, so none may change.
"""

import base64
import importlib
import math
import sys
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..redaction import is_from_environment, is_secret_field


@dataclass(frozen=True)
class Tag:
    """This is the way to store one type that JSON lacks."""

    name: str
    fits: Callable[[Any], bool]
    parts: Callable[[Any], Any]  # takes a value apart into simpler ones
    build: Callable[[Any], Any]  # puts it together again; raises TypeError or ValueError on wrong parts


@dataclass(frozen=True)
class Codec:
    """This is a set of tags, which together are one stored format."""

    prefix: str  # marks a key as a tag. If it is set, a dict that has no such key is written as it is
    tags: tuple[Tag, ...]

    def encode(self, value: Any, place: str = "value") -> Any:
        """Return the value as JSON data. Raises TypeError if JSON cannot hold it, or it may be a secret."""
        kind = type(value)
        if kind is str and is_from_environment(value):
            raise TypeError(f"{place} holds the value of an environment variable")
        if value is None or kind in (bool, int, str) or (kind is float and math.isfinite(value)):
            return value
        if kind is list:
            return [
                item if type(item) is int else self.encode(item, f"{place}[{at}]")
                for at, item in enumerate(value)
            ]
        for key, item in value.items() if isinstance(value, dict) else ():
            if is_secret_field(key, item):
                raise TypeError(f"{place}[{key!r}] may be a secret")
        if self._is_untagged(value):
            return {self.encode(k, place): self.encode(item, f"{place}[{k!r}]") for k, item in value.items()}
        for tag in self.tags:
            if tag.fits(value):
                return {self.prefix + tag.name: self.encode(tag.parts(value), place)}
        raise TypeError(f"{place} is a {kind.__module__}.{kind.__qualname__}, which JSON cannot hold")

    def decode(self, data: Any) -> Any:
        """Return the value that the data stands for. Raises ValueError if `encode` would not write it."""
        if isinstance(data, list):
            return [self.decode(item) for item in data]
        if not isinstance(data, dict):
            return data
        if self._is_untagged(data):
            return {key: self.decode(item) for key, item in data.items()}
        try:
            ((key, parts),) = data.items()
            (tag,) = (tag for tag in self.tags if self.prefix + tag.name == key)
            return tag.build(self.decode(parts))
        except (TypeError, ValueError):
            raise ValueError(f"{str(data)[:80]} is not a stored value") from None

    def _is_untagged(self, value: Any) -> bool:
        if not self.prefix or not isinstance(value, dict):
            return False
        return all(type(key) is str and not key.startswith(self.prefix) for key in value)


def of_type(kind: type) -> Callable[[Any], bool]:
    return lambda value: type(value) is kind


def pairs(mapping: dict[Any, Any]) -> list[list[Any]]:
    return [list(pair) for pair in mapping.items()]


def _is_numpy(kind: type) -> Callable[[Any], bool]:
    return lambda value: isinstance(value, kind) and np.asarray(value).dtype.kind in "biufU"


def _array_parts(value: Any) -> list[Any]:
    array = np.asarray(value)
    flat = array.tobytes() if array.dtype == np.uint8 else array.ravel().tolist()
    return [array.dtype.str, list(array.shape), flat]


def _array(parts: list[Any]) -> Any:
    dtype, shape, flat = parts
    if np.dtype(dtype).kind not in "biufU":
        raise ValueError(dtype)
    return np.array(list(flat), dtype).reshape(shape)


def is_tensor(value: Any) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and type(value) is torch.Tensor and value.dtype != torch.bfloat16


FLOAT = Tag("float", of_type(float), str, float)  # for inf and nan
TUPLE = Tag("tuple", of_type(tuple), list, tuple)

# The format of a sampler's state in a pin. The values of a case have their own, in values.py.
STATES: Codec = Codec(
    "$",
    (
        FLOAT,
        TUPLE,
        Tag("dict", lambda value: isinstance(value, dict), pairs, dict),
        Tag("set", of_type(set), lambda items: sorted(items, key=lambda item: str(STATES.encode(item))), set),
        Tag("deque", lambda value: type(value) is deque and value.maxlen is None, list, deque),
        Tag(
            "range",
            of_type(range),
            lambda span: [span.start, span.stop, span.step],
            lambda parts: range(*parts),
        ),
        Tag(
            "bytes",
            of_type(bytes),
            lambda value: base64.b64encode(value).decode(),
            lambda text: base64.b64decode(text, validate=True),
        ),
        Tag("array", _is_numpy(np.ndarray), _array_parts, _array),
        Tag("scalar", _is_numpy(np.generic), _array_parts, lambda parts: _array(parts)[()]),
        Tag(
            "tensor",
            is_tensor,
            lambda tensor: tensor.numpy(force=True),
            lambda array: importlib.import_module("torch").from_numpy(array),
        ),
    ),
)
