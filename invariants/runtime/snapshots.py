"""Noticing that an object has changed."""

import pickle
import random
from collections.abc import Callable, Hashable, Mapping
from contextlib import suppress
from copy import deepcopy
from inspect import isclass, ismodule, isroutine
from typing import Any

import numpy as np

from .passes import attempt, show


def frozen(value: Any, depth: int = 6) -> Any:
    """A copy made of plain data, equal to another copy only if the values were alike."""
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
        return [each if type(each) is int else frozen(each, depth - 1) for each in value]
    if type(value) is dict:
        return {key: frozen(each, depth - 1) for key, each in value.items()}
    if (state := generator_state(value)) is not None:
        return f"a generator in state {hash(state) % 2**48:x}"
    if hasattr(value, "tolist"):
        return frozen(value.tolist(), depth + getattr(value, "ndim", 0))
    if isinstance(value, Mapping):
        return {key: frozen(each, depth - 1) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [frozen(each, depth - 1) for each in value]
    if isinstance(value, set | frozenset):
        return frozenset(value)
    names = [*getattr(value, "__dict__", ()), *getattr(value, "__slots__", ())]
    if not names and isinstance(value, Hashable) and type(value).__hash__ is not object.__hash__:
        return value  # an immutable value, such as a date
    return {name: frozen(getattr(value, name, None), depth - 1) for name in names if name[0] != "_"}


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


def first_change(before: dict[str, Any], after: dict[str, Any], but: Any = ()) -> str | None:
    for name in changed_names(before, after):
        if name not in but:
            return f"{name} from {show(before.get(name, 'nothing'))} to {show(after.get(name, 'nothing'))}"
    return None


def generator_names(snapshot: dict[str, Any]) -> list[str]:
    return [name for name, value in snapshot.items() if "a generator in state" in repr(value)]


def copy_fails(value: Any, way: str) -> str | None:
    return attempt(deepcopy if way == "deepcopy" else lambda each: pickle.loads(pickle.dumps(each)), value)


def by_index(dataset: Any) -> list[Any]:
    return [frozen(dataset[at]) for at in range(len(dataset))]


def keep(item: Any) -> tuple[Any, Any]:
    return item, frozen(item)


def changed_item(kept: list[tuple[Any, Any]]) -> str | None:
    for position, (item, then) in enumerate(kept):
        if (now := frozen(item)) != then:
            if isinstance(then, dict) and (change := first_change(then, now)):
                return f"item {position} changed after it was yielded: {change}"
            return f"item {position} was {show(then)} when it was yielded, and is {show(now)} later"
    return None


def mutable_parts(item: Any) -> list[Any]:
    if isinstance(item, (list, tuple, dict)):
        inside = item.values() if isinstance(item, dict) else item
        parts = [part for each in inside if type(each) not in (int, slice) for part in mutable_parts(each)]
        return parts if isinstance(item, tuple) else [*parts, item]
    return [np.asarray(item)] if hasattr(item, "__array__") and not isinstance(item, np.generic) else []


def shared_memory(kept: list[tuple[Any, Any]]) -> str | None:
    owners: dict[int, int] = {}
    for position, (item, _) in enumerate(kept):
        for part in mutable_parts(item):
            places = [id(part)]
            if isinstance(part, np.ndarray):
                places = [part.__array_interface__["data"][0]]
                for size, stride in zip(part.shape, part.strides, strict=True):
                    places = [place + at * stride for place in places for at in range(size)]
            for place in places:
                if owners.setdefault(place, position) != position:
                    return f"items {owners[place]} and {position} share memory"
    return None


def scribbling(read: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Reads an item, then overwrites it as a careless consumer might."""

    def read_and_overwrite(item: Any) -> Any:
        step = read(item)
        for part in mutable_parts(item):
            if not isinstance(part, np.ndarray):
                part.clear()
            elif part.flags.writeable:
                part[...] = 0
        return step

    return read_and_overwrite


def overwrite(values: Any) -> None:
    """Edits an input in place, as its owner might."""
    for position in range(len(values)):
        values[position] = values[-1]
