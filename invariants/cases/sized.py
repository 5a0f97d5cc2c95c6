"""Make cases of a chosen size, for what small ones cannot show. Each role holds its options for that."""

from collections.abc import Iterator
from random import Random
from typing import Any

from ..roles.role import OMITTED, Shape
from .space import REPEATED, Recipe, Space

# Each power of two, and its neighbours, where integer types and float rounding change.
LOW_RUNGS = (*(size for power in range(5, 11) for size in (2**power - 1, 2**power, 2**power + 1)), 4097)
# The most telling first: at 65,537 rows, every 16-bit type has wrapped, and so has a square in 32 bits.
HIGH_RUNGS = (65537, 32769, 262145, 65536, 32768, 131073, 16385, 8193, 4095, 2049)


def roomy(space: Space, rng: Random, count: int) -> Iterator[Recipe]:
    """Make recipes with enough rows that two honest shuffles never come out alike.

    The inputs are tidy, which means sorted, so that an order which looks random cannot have come from them.
    """
    return varied(space, rng, count, "roomy", "tidy")


def counted(space: Space, rng: Random, count: int) -> Iterator[Recipe]:
    """Make recipes with few rows and many draws, so that every row is expected often."""
    yield from (first := list(varied(space, rng, count // 5, "counted", "tidy")))
    if first and space.binding.learned.n_rows and "world_size" in space.free:
        # The size of a call's own data cannot vary, so the ranks must leave the remainder.
        yield from (space.mended(first[0] | {"world_size": size}) for size in space.axes["world_size"])
    # Many more sizes, so that some which leave a remainder are within any `assume=`.
    yield from varied(space, rng, 10 * count, "awkward", "counted", "tidy")


def weighed(space: Space, rng: Random, count: int) -> Iterator[Recipe]:
    """Make recipes whose weights differ, and are few enough that each share can be measured."""
    return (recipe | {REPEATED: True} for recipe in varied(space, rng, count, "weighed", "tidy"))


def running_out(space: Space, rng: Random) -> list[Recipe]:
    """Make recipes in which the first of three sources runs out first, and in which the last does."""
    if not {"sizes", "shares"} <= space.free.keys():
        return []
    return [
        space.mended(recipe | {"sizes": Shape("equal", 3), "shares": Shape(name)}, "weighed")
        for name, recipe in zip(("dipping", "rising"), weighed(space, rng, 2), strict=True)
    ]


def apart(space: Space, rng: Random, count: int) -> Iterator[Recipe]:
    """Make recipes with several ranks or workers, each with enough draws that no two agree by chance."""
    return varied(space, rng, count, "apart", "tidy")


def with_workers(space: Space, rng: Random, count: int, has_room: bool) -> Iterator[Recipe]:
    """Make the few recipes that real workers are started for."""
    return varied(space, rng, count, *(["roomy"] if has_room else []), "workers", "tidy")


def ordinary(space: Space, rng: Random, count: int) -> Iterator[Recipe]:
    """Make recipes like a real run: about a thousand rows, and several for each rank and class."""
    return varied(space, rng, count, "ordinary")


def sparse(space: Space, rng: Random, count: int) -> Iterator[Recipe]:
    """Make recipes with as many different lengths as real data has, whose dropped tails would add up."""
    return varied(space, rng, count if "lengths" in space.free else 0, "sparse", "ordinary")


def rung(space: Space, rng: Random, n: int) -> Iterator[Recipe]:
    """Make recipes for one size of the ladder."""
    return varied(space, rng, 8, "rung", n=n)


def measured(space: Space, rng: Random, count: int) -> Iterator[Recipe]:
    """Make recipes for `memory-growth` to start from. It sets the sizes itself."""
    return varied(space, rng, count, "measured", n=0, otherwise="given")


def varied(
    space: Space, rng: Random, count: int, *purposes: str, n: int = 0, otherwise: str = "small"
) -> Iterator[Recipe]:
    """Make recipes that deal out every option of every axis before repeating one."""
    axes = {key: _options(space, key, purposes, n, otherwise) for key in space.axes}
    decks: dict[str, list[Any]] = {key: [] for key in axes}
    for _ in range(count):
        for key, deck in decks.items():
            deck += [] if deck else rng.sample(axes[key], len(axes[key]))
        yield space.mended({key: deck.pop() for key, deck in decks.items()}, purposes[0])


def _options(space: Space, key: str, purposes: tuple[str, ...], n: int, otherwise: str) -> list[Any]:
    """List an axis's options for these purposes: "small" means the grid's, and "given" all but a default."""
    small, role = space.axes[key], space.free.get(key)
    if key == "num_workers" and space.binding.learned.real_workers and not {"workers", "apart"} & {*purposes}:
        return small
    for_purposes = (role.at_size[purpose] for purpose in purposes if role and purpose in role.at_size)
    options = next(for_purposes, otherwise)
    may_omit = options != "given" and space.may_omit(key)
    options = options(n, space.binding.roles) if callable(options) else options
    options = small if isinstance(options, str) else options
    return [option for option in options if may_omit or option is not OMITTED]
