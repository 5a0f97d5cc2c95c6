"""Define the values that a case can hold, and how each is written as Python source and as JSON."""

import hashlib
import math
import pickle
from collections import deque
from dataclasses import dataclass, field
from enum import Enum
from typing import Any

import cloudpickle
import numpy as np

from .codec import FLOAT, TUPLE, Codec, Tag, is_tensor, of_type, pairs
from .formulas import FORMULAS, Formula
from .withheld import is_public, withheld

MOST_WRITTEN_ITEMS = 1000
LONGEST_SHOWN_REPR = 80  # characters, so that a case stays on one line of a report


@dataclass(frozen=True)
class Choice:
    """This stands for one of the objects that are listed under `params`, by its position in that list."""

    key: str
    index: int

    @property
    def source(self) -> str:
        return f"{self.key}_options[{self.index}]"


@dataclass(frozen=True)
class Kept:
    """This stands for an argument of a real call, by its name. No case holds the argument's content."""

    name: str

    @property
    def description(self) -> str:
        return f"the {self.name} of a real call"

    @property
    def source(self) -> str:
        return f"fill_in({self.description!r})"


@dataclass(frozen=True)
class Pickled:
    """This holds an object that a strategy under `params` made. A case that has one cannot be saved."""

    data: bytes = field(repr=False)
    kind: str
    is_public: bool

    @property
    def source(self) -> str:
        if self.is_public:
            return f"pickle.loads({self.data!r})"
        digest = hashlib.sha256(self.data).hexdigest()[:8]
        what = f"the {self.kind} that a strategy under params made (draw {digest})"
        return withheld(what, lambda: pickle.loads(self.data))


@dataclass(frozen=True, repr=False, eq=False)
class Loaded:
    """This holds real data, which a script loads once and then names. Pickling leaves the data out."""

    name: str
    text: str  # as the user gave it
    source: str
    value: Any = None

    def __repr__(self) -> str:
        return f"real_{self.name.replace('.', '_')}"

    def __reduce__(self) -> Any:
        return Loaded, (self.name, self.text, self.source)


def is_long(value: Any, most: int = MOST_WRITTEN_ITEMS) -> bool:
    """Say whether it is a collection with too many items to write out in a script."""
    is_array = type(dimensions := getattr(value, "ndim", 0)) is int and dimensions > 0
    return (isinstance(value, list | tuple | dict) or is_array) and len(value) > most


def storable(value: Any) -> Any:
    """Return a value that JSON can hold as it is, and any other as a Pickled."""
    if is_plain(value):
        return value
    return Pickled(cloudpickle.dumps(value), type(value).__name__, is_public(value))


def is_plain(value: Any) -> bool:
    """Say whether a saved case can hold the value as JSON."""
    try:
        to_json(value)
    except TypeError:
        return False
    return True


def source(value: Any) -> str:
    """Write a value of a case as a Python expression."""
    if type(value) in (int, bool):
        return repr(value)
    if type(value) is list and set(map(type, value)) == {int}:
        return repr(value)
    match value:
        case Formula() | Pickled() | Kept():
            return value.source
        case Choice():
            return f"deepcopy({value.source})"
        case float() if not math.isfinite(value):
            return f"float('{value}')"
        case slice():
            return f"slice({value.start}, {value.stop}{'' if value.step is None else f', {value.step}'})"
        case np.ndarray():
            dtype = value.dtype.str if value.dtype.kind == "U" else value.dtype.name
            shape = f".reshape{value.shape}" if value.ndim > 1 and not value.size else ""
            return f"np.array({source(value.tolist())}, dtype={dtype!r}){shape}"
        case list():
            return f"[{', '.join(map(source, value))}]"
        case tuple():
            return f"({', '.join(map(source, value))}{',' if len(value) == 1 else ''})"
        case dict():
            return "{" + ", ".join(f"{source(k)}: {source(v)}" for k, v in value.items()) + "}"
    return repr(value)


def state_source(state: Any) -> str:
    """Write a pinned state as Python source. It may hold more types than a case does."""
    match state:
        case np.generic():
            return f"{source(np.asarray(state))}[()]"
        case list():
            return f"[{', '.join(map(state_source, state))}]"
        case tuple() | set() | deque():
            return f"{type(state).__name__}({state_source(list(state))})"
        case dict():
            return "{" + ", ".join(f"{state_source(k)}: {state_source(v)}" for k, v in state.items()) + "}"
    return f"torch.from_numpy({source(state.numpy())})" if is_tensor(state) else source(state)


def is_showable(value: Any) -> bool:
    """Say whether a report may show an object's repr: it is short, and holds no text of the user's."""
    is_safe = is_public(value) or isinstance(value, Enum | type)
    return is_safe and len(text := repr(value)) <= LONGEST_SHOWN_REPR and text.isprintable()


def _slice(bounds: list[int | None]) -> slice:
    if len(bounds) != 3 or not all(isinstance(bound, int | None) for bound in bounds):
        raise ValueError(bounds)
    return slice(*bounds)


def _nested_array(parts: list[Any]) -> Any:
    items, dtype = parts
    if np.dtype(dtype).kind not in "biuf":
        raise ValueError(dtype)
    return np.array(items, dtype=dtype)


def _formula(parts: list[Any]) -> Formula:
    match parts:
        case [str(name), int(n), int(k), int(u)] if name in FORMULAS and min(n, k, u) > 0:
            return Formula(name, n, k, u)
    raise ValueError(parts)


def _choice(parts: list[Any]) -> Choice:
    match parts:
        case [str(key), int(index)] if key.isidentifier():
            return Choice(key, index)
    raise ValueError(parts)


def _kept(name: Any) -> Kept:
    if not isinstance(name, str) or not name.isidentifier():
        raise ValueError(name)
    return Kept(name)


CASES = Codec(
    "",
    (
        FLOAT,
        TUPLE,
        Tag("dict", of_type(dict), pairs, dict),
        Tag("slice", of_type(slice), lambda part: [part.start, part.stop, part.step], _slice),
        Tag(
            "array",
            lambda value: type(value) is np.ndarray and value.dtype.kind in "biuf",
            lambda array: [array.tolist(), array.dtype.name],
            _nested_array,
        ),
        Tag("formula", of_type(Formula), lambda made: [made.name, made.n, made.k, made.u], _formula),
        Tag("choice", of_type(Choice), lambda choice: [choice.key, choice.index], _choice),
        Tag("kept", of_type(Kept), lambda kept: kept.name, _kept),
    ),
)
to_json, from_json = CASES.encode, CASES.decode
