"""Notice that an object has changed."""

import pickle
import random
from collections.abc import Callable, Hashable, Iterable, Mapping, Sized
from contextlib import suppress
from copy import deepcopy
from hashlib import sha256
from inspect import isclass, ismodule, isroutine
from typing import Any

import numpy as np

from .passes import attempt, show


def frozen(value: Any, depth: int = 6) -> Any:
    """Copy a value into plain data, which equals another such copy only if the values were alike."""
    if value is None or isinstance(value, (int, str, bytes, range)):
        return value
    if isinstance(value, float):
        return value if value == value else "nan"
    if not depth or (callable(value) and (isclass(value) or isroutine(value))) or ismodule(value):
        return type(value).__name__
    kind = value.dtype.kind if isinstance(value, np.ndarray) else "O"
    if kind in "biu" or (kind == "f" and not np.count_nonzero(value != value)):
        return value.tolist()
    if isinstance(value, slice):
        return slice(frozen(value.start), frozen(value.stop), frozen(value.step))
    if type(value) in (list, tuple):
        return [entry if type(entry) is int else frozen(entry, depth - 1) for entry in value]
    if type(value) is dict:
        return {key: frozen(entry, depth - 1) for key, entry in value.items()}
    if (state := generator_state(value)) is not None:
        return f"a generator in state {hash(state) % 2**48:x}"
    if hasattr(value, "tolist"):
        return frozen(value.tolist(), depth + getattr(value, "ndim", 0))
    if isinstance(value, Mapping):
        return {key: frozen(entry, depth - 1) for key, entry in value.items()}
    if isinstance(value, list | tuple):
        return [frozen(entry, depth - 1) for entry in value]
    if isinstance(value, set | frozenset):
        return frozenset(value)
    names = [*getattr(value, "__dict__", ()), *getattr(value, "__slots__", ())]
    if not names and isinstance(value, Hashable) and type(value).__hash__ is not object.__hash__:
        return value  # an immutable value, such as a date
    return {name: frozen(getattr(value, name, None), depth - 1) for name in names if name[0] != "_"}


def read_ids(item: Any) -> Any:
    """Read an item that holds no row number. A row is known by a digest; a tuple or a dict is one row."""

    def digest(row: Any) -> str:
        return f"#{sha256(repr(frozen(row)).encode()).hexdigest()[:10]}"

    is_many = isinstance(item, Iterable) and isinstance(item, Sized) and getattr(item, "ndim", None) != 0
    is_batch = is_many and not isinstance(item, str | bytes | tuple | Mapping)
    return list(map(digest, item)) if is_batch else digest(item)


def generator_state(value: Any) -> Any:
    if isinstance(value, np.random.Generator):
        return repr(value.bit_generator.state).encode()
    if isinstance(value, np.random.RandomState):
        return repr(frozen(value.get_state())).encode()
    if type(value) is random.Random:
        return value.getstate()[1]
    return value.get_state().numpy().tobytes() if hasattr(value, "manual_seed") else None


def attributes(value: Any) -> dict[str, Any]:
    found = {"contents": frozen(value)} if isinstance(value, list | dict) or hasattr(value, "tolist") else {}
    for name in [] if hasattr(value, "tolist") else dir(value):
        with suppress(Exception):
            if name[0] != "_" and not isroutine(attribute := getattr(value, name)):
                found[name] = frozen(attribute)
    return found


def changed_names(before: dict[str, Any], after: dict[str, Any]) -> list[str]:
    return [name for name in before | after if before.get(name, ...) != after.get(name, ...)]


def change_of(name: str, before: dict[str, Any], after: dict[str, Any]) -> str:
    return f"{name} from {show(before.get(name, 'nothing'))} to {show(after.get(name, 'nothing'))}"


def generator_names(snapshot: dict[str, Any]) -> list[str]:
    return [name for name, value in snapshot.items() if "a generator in state" in repr(value)]


def copy_fails(value: Any, way: str) -> str | None:
    """Copy a value by "deepcopy" or by "pickle", and give the error that this raises, if any."""
    return attempt(deepcopy if way == "deepcopy" else lambda one: pickle.loads(pickle.dumps(one)), value)


def by_index(dataset: Any) -> list[Any]:
    return [frozen(dataset[at]) for at in range(len(dataset))]


def keep(item: Any) -> tuple[Any, Any]:
    return item, frozen(item)


def mutable_parts(item: Any, way: tuple[Any, ...] = ()) -> list[tuple[tuple[Any, ...], Any]]:
    """Give each list, dict or array in an item, after the keys that lead to it."""
    if isinstance(item, (list, tuple, dict)):
        inside = item.items() if isinstance(item, dict) else enumerate(item)
        holders = ((key, entry) for key, entry in inside if type(entry) not in (int, slice))
        parts = [part for key, entry in holders for part in mutable_parts(entry, (*way, key))]
        return parts if isinstance(item, tuple) else [*parts, (way, item)]
    is_array = hasattr(item, "__array__") and not isinstance(item, np.generic)
    return [(way, np.asarray(item))] if is_array else []


def shared_parts(items: list[Any]) -> tuple[tuple[Any, ...], tuple[Any, ...], bool] | None:
    """Find two items that share memory. Give the keys that lead to each part, and whether it is an array."""
    owners: dict[int, tuple[Any, ...]] = {}
    for position, item in enumerate(items):
        for way, part in mutable_parts(item, (position,)):
            places = [id(part)]
            if is_array := isinstance(part, np.ndarray):
                places = [part.__array_interface__["data"][0]]
                for size, stride in zip(part.shape, part.strides, strict=True):
                    places = [place + at * stride for place in places for at in range(size)]
            for place in places:
                if owners.setdefault(place, way)[0] != position:
                    return owners[place], way, is_array
    return None


def scribbling(read: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Make a reader that overwrites each item once it has read it, as a careless consumer might."""

    def read_and_overwrite(item: Any) -> Any:
        step = read(item)
        for _, part in mutable_parts(item):
            if not isinstance(part, np.ndarray):
                part.clear()
            elif part.flags.writeable:
                part[...] = 0
        return step

    return read_and_overwrite
