"""Cases of a chosen size, for what small cases cannot show. Each role holds its options for each purpose."""

from collections.abc import Iterator
from random import Random
from typing import Any

from ..roles.role import OMITTED
from .space import REPEATED, Recipe, Space

# Each power of two, and its neighbours where integer types and float rounding change.
LADDER = (
    *(size for power in range(5, 11) for size in (2**power - 1, 2**power, 2**power + 1)),
    *(2049, 4095, 4097, 8193, 16385, 32768, 32769, 65536, 65537, 131073, 262145),
)


def roomy(space: Space, rng: Random, count: int) -> Iterator[Recipe]:
    """Enough rows that two honest shuffles never come out alike.

    The inputs are tidy, which means sorted, so that an order which looks random cannot have come from them.
    """
    return varied(space, rng, count, "roomy", "tidy")


def counted(space: Space, rng: Random, count: int) -> Iterator[Recipe]:
    """Few rows and many draws, so that every row is expected often."""
    return varied(space, rng, count, "counted", "tidy")


def weighed(space: Space, rng: Random, count: int) -> Iterator[Recipe]:
    """Weights that differ, few enough that each share can be measured."""
    return (each | {REPEATED: True} for each in varied(space, rng, count, "weighed", "tidy"))


def rung(space: Space, rng: Random, n: int) -> Iterator[Recipe]:
    """Ways to try one size of the ladder."""
    return varied(space, rng, 8, "rung", n=n)


def measured(space: Space, rng: Random, count: int) -> Iterator[Recipe]:
    """Starting points for `memory-growth`, which sets the sizes itself."""
    return varied(space, rng, count, "measured", n=0, otherwise="given")


def varied(
    space: Space, rng: Random, count: int, *purposes: str, n: int = 0, otherwise: str = "small"
) -> Iterator[Recipe]:
    """Recipes that deal out every option of every axis before repeating one."""
    axes = {key: _options(space, key, purposes, n, otherwise) for key in space.axes}
    decks: dict[str, list[Any]] = {key: [] for key in axes}
    for _ in range(count):
        for key, deck in decks.items():
            deck += [] if deck else rng.sample(axes[key], len(axes[key]))
        yield space.mended({key: deck.pop() for key, deck in decks.items()}, purposes[0])


def _options(space: Space, key: str, purposes: tuple[str, ...], n: int, otherwise: str) -> list[Any]:
    """A role may say "small" for the grid's options, or "given" for those but the default."""
    small, role = space.axes[key], space.free.get(key)
    options = next((role.at_size[each] for each in purposes if role and each in role.at_size), otherwise)
    may_omit = options != "given" and space.may_omit(key)
    options = options(n, space.binding.roles) if callable(options) else options
    return [
        each for each in (small if isinstance(options, str) else options) if may_omit or each is not OMITTED
    ]
