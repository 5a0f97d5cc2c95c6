"""Telling shuffles from fixed orders, with room enough that chance cannot confuse them."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

from .passes import rows_of, show


def looks_shuffled(steps: list[Any]) -> bool:
    """Orders made by rule, such as strided or round-robin ones, move by a few distinct amounts."""
    rows = rows_of(steps)
    if not all(type(row) is int for row in rows):
        return False
    return len({after - before for before, after in pairwise(rows)}) >= 16


def n_orders(a_pass: Callable[[int], list[Any]], n_seeds: int) -> int:
    return len({repr(a_pass(seed)) for seed in range(1, n_seeds + 1)})


def all_differ(a_pass: Callable[[int], list[Any]], n_seeds: int) -> bool:
    orders = set()
    for seed in range(1, n_seeds + 1):
        orders.add(repr(a_pass(seed)))
        if len(orders) < seed:
            return False
    return True


def too_few_orders(first_pass: Callable[[int], list[Any]], needed: int, seeds: str) -> str | None:
    orders = set()
    for seed in range(1, 49):
        orders.add(repr(steps := first_pass(seed)))
        if len(orders) >= needed:
            return None
    return f"48 {seeds} give {len(orders)} order{'s' if len(orders) > 1 else ''}, such as {show(steps)}"


def unrepeatable(passes: Callable[[int], Any], tries: int) -> str | None:
    first = passes(0)
    for run in range(1, tries):
        if (again := passes(run)) != first:
            one, other = next((a, b) for a, b in zip(first, again, strict=True) if a != b)
            return f"{show(one)}, and then {show(other)}"
    return None
