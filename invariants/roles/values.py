"""The values that a case can hold, as Python source and as JSON."""

import math
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import cloudpickle
import numpy as np

# A long list is named by its formula, which keeps scripts and saved cases short.
# n is the length, k a number of distinct values, and u the length of a run.
FORMULAS = {
    "sorted": "[i * {k} // {n} for i in range({n})]",
    "runs": "[min(i // {u}, max({n} // {u} - 1, 0)) % {k} for i in range({n})]",
    "scattered": "[i * 7919 % {n} % {k} for i in range({n})]",
    "rare": "[int(0 < {n} - {u} <= i) for i in range({n})]",
    "unused": "[i * 2 // {n} * 2 for i in range({n})]",
    "skewed": "[min(({n} // (i + 1)).bit_length(), {k}) - 1 for i in range({n})]",
    "uneven": "[(2, 0, 0, 1, 1, 1)[i * 6 // {n}] for i in range({n})]",
    "equal weights": "[1.0] * {n}",
    "rising weights": "[1.0 + i % {k} for i in range({n})]",
    "fractions": "[(0.75, 0.25, 0.5, 1.5)[i * 4 // {n}] for i in range({n})]",
    "zero weights": "[float(i % {k} != 1) for i in range({n})]",
    "leading zero": "[float(i % {k} or {n} == 1) for i in range({n})]",
    "steep weights": "[10.0 ** -(i % {k}) for i in range({n})]",
    "rising lengths": "[1 + i * {k} // {n} for i in range({n})]",
    "eight lengths": "[(1 + i * 8 // {n}) * {k} for i in range({n})]",
    "mixed lengths": "[1 + (i * 37 + 2) % {k} for i in range({n})]",
    "long tail": "[max(1, {k} // (1 + (i * 11 + 3) % 29)) for i in range({n})]",
    "unsorted": "sorted(range({n}), key=lambda i: (i * 37 + 50) % 101)",
    "every row": "list(range({n}))",
    "upper half": "list(range({n} // 2, {n}))",
    "backwards": "list(range({n} - 1, -1, -{k}))",
}
LONGEST_LITERAL = 40


@dataclass(frozen=True)
class Formula:
    name: str
    n: int
    k: int = 2
    u: int = 1

    @property
    def source(self) -> str:
        return FORMULAS[self.name].format(n=self.n, k=self.k, u=self.u)

    @cached_property
    def value(self) -> list[Any]:
        values: list[Any] = _function(self.name)(self.n, self.k, self.u)
        return values

    def __len__(self) -> int:
        return len(self.value)

    def __getstate__(self) -> dict[str, Any]:
        return {"name": self.name, "n": self.n, "k": self.k, "u": self.u}


@cache
def _function(name: str) -> Any:
    return eval("lambda n, k, u: " + FORMULAS[name].format(n="n", k="k", u="u"))


def formula(name: str, n: int, k: int = 2, u: int = 1) -> Formula | list[Any]:
    made = Formula(name, n, k, u)
    return made.value if n <= LONGEST_LITERAL else made


@dataclass(frozen=True)
class Choice:
    """One of the objects listed under `params`, by its position."""

    key: str
    index: int


@dataclass(frozen=True)
class Pickled:
    """An object that a strategy under `params` made. It can be scripted, but not saved."""

    data: bytes


@dataclass(frozen=True, repr=False, eq=False)
class Loaded:
    """A value of a real run, which a script loads once and then names. No other process is sent it."""

    name: str
    text: str  # as the user gave it
    source: str
    value: Any = None

    def __repr__(self) -> str:
        return f"real_{self.name.replace('.', '_')}"

    def __reduce__(self) -> Any:
        return Loaded, (self.name, self.text, self.source)


def is_long(value: Any, most: int = 1000) -> bool:
    """Too long to be written out in a script."""
    is_many = isinstance(value, list | tuple | dict) or bool(getattr(value, "ndim", 0))
    return is_many and len(value) > most


def held(value: Any) -> Any:
    return value if is_plain(value) else Pickled(cloudpickle.dumps(value))


def is_plain(value: Any) -> bool:
    try:
        to_json(value)
    except TypeError:
        return False
    return True


def source(value: Any) -> str:
    if type(value) in (int, bool):
        return repr(value)
    if type(value) is list and set(map(type, value)) == {int}:
        return repr(value)
    match value:
        case Formula():
            return value.source
        case Choice():
            return f"deepcopy({value.key}_options[{value.index}])"
        case Pickled():
            return f"pickle.loads({value.data!r})"
        case float() if not math.isfinite(value):
            return f"float('{value}')"
        case slice():
            return f"slice({value.start}, {value.stop}{'' if value.step is None else f', {value.step}'})"
        case np.ndarray():
            return f"np.array({source(value.tolist())}, dtype={value.dtype.name!r})"
        case list():
            return f"[{', '.join(map(source, value))}]"
        case tuple():
            return f"({', '.join(map(source, value))}{',' if len(value) == 1 else ''})"
        case dict():
            return "{" + ", ".join(f"{source(k)}: {source(v)}" for k, v in value.items()) + "}"
    return repr(value)


def to_json(value: Any) -> Any:
    kind = type(value)
    if kind is float and not math.isfinite(value):
        return {"float": str(value)}
    if value is None or kind in (bool, int, float, str):
        return value
    if kind is list:
        return [to_json(each) for each in value]
    if kind is tuple:
        return {"tuple": to_json(list(value))}
    if kind is dict:
        return {"dict": to_json([list(pair) for pair in value.items()])}
    if kind is slice:
        return {"slice": to_json([value.start, value.stop, value.step])}
    if kind is np.ndarray and value.dtype.kind in "biuf":
        return {"array": [to_json(value.tolist()), value.dtype.name]}
    if kind is Formula:
        return {"formula": [value.name, value.n, value.k, value.u]}
    if kind is Choice:
        return {"choice": [value.key, value.index]}
    raise TypeError(f"a {kind.__name__} cannot be stored as data")


def from_json(data: Any) -> Any:
    match data:
        case list():
            return [from_json(each) for each in data]
        case {"float": str(text)}:
            return float(text)
        case {"tuple": list(items)}:
            return tuple(from_json(items))
        case {"dict": list(pairs)}:
            return dict(from_json(pairs))
        case {"slice": [int() | None, int() | None, int() | None] as bounds}:
            return slice(*bounds)
        case {"array": [items, str(dtype)]} if np.dtype(dtype).kind in "biuf":
            return np.array(from_json(items), dtype=dtype)
        case {"formula": [str(name), int(n), int(k), int(u)]} if name in FORMULAS and min(n, k, u) > 0:
            return Formula(name, n, k, u)
        case {"choice": [str(key), int(index)]} if key.isidentifier():
            return Choice(key, index)
        case dict():
            raise ValueError(f"{str(data)[:80]} is not a stored value")
    return data
