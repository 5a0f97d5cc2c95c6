"""Make long lists of labels, weights, lengths and indices, each named by its formula."""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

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


LONGEST_LITERAL = 40  # a list up to this long is written out, and the shrinker can edit its items


@dataclass(frozen=True)
class Formula:
    """This is a long list, held as the name of its formula and that formula's arguments."""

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
    """Return the list itself if it is short, or else a Formula that stands for it."""
    made = Formula(name, n, k, u)
    return made.value if n <= LONGEST_LITERAL else made
