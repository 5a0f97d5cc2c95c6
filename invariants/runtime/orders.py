"""Tell shuffles from fixed orders, with room enough that chance cannot confuse them."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

from .passes import rows_of, show

FEWEST_STRIDES = 16  # distinct moves from row to row; a shuffle of 32 rows makes about 22


def looks_shuffled(steps: list[Any]) -> bool:
    """Say whether the rows move by many distinct amounts, which strided and round-robin ones do not."""
    rows = rows_of(steps)
    if not all(type(row) is int for row in rows):
        return False
    return len({after - before for before, after in pairwise(rows)}) >= FEWEST_STRIDES


def has_orders(a_pass: Callable[[int], list[Any]], needed: int, n_seeds: int) -> bool:
    """Say whether the seeds from 1 on give so many orders. It stops as soon as that is clear."""
    orders = set()
    for seed in range(1, n_seeds + 1):
        orders.add(repr(a_pass(seed)))
        if not needed - (n_seeds - seed) <= len(orders) < needed:
            break
    return len(orders) >= needed


def unrepeatable(passes: Callable[[int], Any], tries: int) -> str | None:
    """Describe the first two passes that differ between runs, or give None if all agree."""
    first = passes(0)
    for run in range(1, tries):
        if (again := passes(run)) != first:
            one, other = next((a, b) for a, b in zip(first, again, strict=True) if a != b)
            return f"{show(one)}, and then {show(other)}"
    return None
