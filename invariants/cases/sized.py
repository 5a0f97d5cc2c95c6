"""Cases of a chosen size, for what small cases cannot show. Each role holds its options for each purpose."""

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
    """Enough rows that two honest shuffles never come out alike.

    The inputs are tidy, which means sorted, so that an order which looks random cannot have come from them.
    """
    return varied(space, rng, count, "roomy", "tidy")


def counted(space: Space, rng: Random, count: int) -> Iterator[Recipe]:
    """Few rows and many draws, so that every row is expected often."""
    yield from varied(space, rng, count // 5, "counted", "tidy")
    # Many more sizes, so that some which leave a remainder are within any `assume=`.
    yield from varied(space, rng, 10 * count, "awkward", "counted", "tidy")


def weighed(space: Space, rng: Random, count: int) -> Iterator[Recipe]:
    """Weights that differ, few enough that each share can be measured."""
    return (each | {REPEATED: True} for each in varied(space, rng, count, "weighed", "tidy"))


def running_out(space: Space, rng: Random) -> list[Recipe]:
    """Of three equal sources, the first runs out first, or the last. Each hides another mistake."""
    if not {"sizes", "shares"} <= space.free.keys():
        return []
    return [
        space.mended(recipe | {"sizes": Shape("equal", 3), "shares": Shape(name)}, "weighed")
        for name, recipe in zip(("dipping", "rising"), weighed(space, rng, 2), strict=True)
    ]


def even(space: Space, rng: Random, count: int) -> Iterator[Recipe]:
    """Sizes that divide, on one rank, where a sampler has no remainder to deal with."""
    return varied(space, rng, count, "even", "tidy")


def apart(space: Space, rng: Random, count: int) -> Iterator[Recipe]:
    """Several ranks or workers, each with enough draws that no two agree by chance."""
    return varied(space, rng, count, "apart", "tidy")


def with_workers(space: Space, rng: Random, count: int, has_room: bool) -> Iterator[Recipe]:
    """The few cases that real workers are started for."""
    return varied(space, rng, count, *(["roomy"] if has_room else []), "workers", "tidy")


def ordinary(space: Space, rng: Random, count: int) -> Iterator[Recipe]:
    """As in a real run: about a thousand rows, and several for each rank and class."""
    return varied(space, rng, count, "ordinary")


def sparse(space: Space, rng: Random, count: int) -> Iterator[Recipe]:
    """As many different lengths as real data has, where a tail that each of them drops would add up."""
    return varied(space, rng, count if "lengths" in space.free else 0, "sparse", "ordinary")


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
    if key == "num_workers" and space.binding.learned.real_workers and not {"workers", "apart"} & {*purposes}:
        return small
    options = next((role.at_size[each] for each in purposes if role and each in role.at_size), otherwise)
    may_omit = options != "given" and space.may_omit(key)
    options = options(n, space.binding.roles) if callable(options) else options
    return [
        each for each in (small if isinstance(options, str) else options) if may_omit or each is not OMITTED
    ]
