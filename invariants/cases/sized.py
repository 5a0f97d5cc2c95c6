"""Cases of a chosen size, for what small cases cannot show."""

from collections.abc import Iterator
from random import Random
from typing import Any

from ..subjects.roles import DATA, PER_ROW
from .grid import fits_window
from .space import OMITTED, REPEATED, Recipe, Shape, Space

Options = dict[str, list[Any]]

# Each power of two, and its neighbours where integer types and float rounding change.
LADDER = (
    *(size for power in range(5, 11) for size in (2**power - 1, 2**power, 2**power + 1)),
    *(2049, 4095, 4097, 8193, 16385, 32768, 32769, 65536, 65537, 131073, 262145),
)
FIXING_THE_SIZE = {"n", *PER_ROW, *DATA, "classes"}  # where `params` gives their values
# Sorted inputs, so that an order which looks random cannot have come from them.
_TIDY: Options = {
    "labels": [Shape("sorted", k) for k in (3, 8, 12)],
    "lengths": [Shape("rising lengths", 8)],
    "indices": [Shape("every row"), Shape("upper half")],
    "weights": [Shape("equal weights"), Shape("rising weights", 3)],
    "class_weights": [OMITTED, Shape("equal weights"), Shape("rising weights", 3)],
    "num_samples": [OMITTED, Shape("as many"), Shape("fewer")],
    "mask": [OMITTED, Shape("whole")],
}


def varied(space: Space, rng: Random, count: int, options: Options) -> Iterator[Recipe]:
    """Recipes that deal out every option of every axis before repeating one."""
    axes = {
        key: [each for each in options.get(key, small) if each is not OMITTED or _omittable(small)] or small
        if key not in space.fixed
        else small
        for key, small in space.axes.items()
    }
    decks: dict[str, list[Any]] = {key: [] for key in axes}
    for _ in range(count):
        recipe = {}
        for key, deck in decks.items():
            if not deck:
                deck += rng.sample(axes[key], len(axes[key]))
            recipe[key] = deck.pop()
        if not fits_window(recipe) and "preload_nchunks" not in space.fixed:
            recipe["preload_nchunks"] *= recipe["batch_size"]
        yield recipe


def roomy(space: Space, rng: Random, count: int) -> Iterator[Recipe]:
    """Enough rows that two honest shuffles never come out alike."""
    return varied(space, rng, count, _TIDY | {"n": [96, 101, 120], "world_size": [1, 1, 2, 3]})


def counted(space: Space, rng: Random, count: int) -> Iterator[Recipe]:
    """Few rows and many draws, so that every row is expected often."""
    options: Options = _TIDY | {
        "n": [24, 25, 26, 29, 47],
        "labels": [Shape("uneven"), Shape("sorted", 3), Shape("runs", 3, 4)],
        "weights": [Shape("rising weights", 4), Shape("leading zero", 3), Shape("fractions")],
        "num_samples": [OMITTED, Shape("ten times"), Shape("as many"), Shape("fewer")],
        "mask": [OMITTED, OMITTED, Shape("all but the first")],
        "world_size": [1, 1, 2, 3],
    }
    return varied(space, rng, count, options)


def weighed(space: Space, rng: Random, count: int) -> Iterator[Recipe]:
    """Weights that differ, few enough that each share can be measured."""
    weights = [Shape("rising weights", 4), Shape("leading zero", 3), Shape("fractions")]
    options: Options = _TIDY | {
        "n": [24, 30] if "labels" in space.axes else [4, 6, 8],
        "labels": [Shape("uneven"), Shape("runs", 3, 4)],
        "weights": weights,
        "class_weights": weights,
        "num_samples": [96]
        if space.binding.roles & {"weights", "class_weights"}
        else [OMITTED, Shape("as many")],
        "chunk_size": [1, 1, 2],
        "batch_size": [2, 3, 4] if space.binding.roles & {"weights", "class_weights"} else [1, 2, 3, 4],
        "shuffle": [True],
        "world_size": [1],
    }
    for recipe in varied(space, rng, count, options):
        if recipe.get("replacement") is False and "weights" in recipe and "num_samples" in recipe:
            recipe["num_samples"] = 1 if "num_samples" not in space.fixed else recipe["num_samples"]
        yield recipe | {REPEATED: True}


def rung(space: Space, rng: Random, n: int) -> Iterator[Recipe]:
    """Ways to try one size of the ladder. Batches grow with it, to keep the number of steps down."""
    options: Options = {
        "n": [n],
        "labels": [Shape("sorted", 3), Shape("sorted", min(300, n // 8)), Shape("runs", 130)],
        "num_samples": [OMITTED, Shape("as many"), Shape("fewer")],
        "mask": [OMITTED, Shape("all but the first")],
        "world_size": [1, 2, 3] if n > 2000 else [1, 2, 3, 5, 7, 8],
        "seed": space.axes.get("seed", [])[:3],
        "batch_size": [7, 32, 100, 256] if n < 2000 else [64, 100, 256],
        "chunk_size": [1, 4, 16, 25],
    }
    return varied(space, rng, 8, options)


def measured(space: Space, rng: Random, count: int) -> Iterator[Recipe]:
    """Starting points for `memory-growth`, which sets the sizes itself."""
    options: Options = {
        **{key: [each for each in axis if each is not OMITTED] for key, axis in space.axes.items()},
        "n": [64],
        "labels": [Shape("scattered", 4), Shape("sorted", 4)],
        "weights": [Shape("rising weights", 3)],
        "class_weights": [OMITTED, Shape("equal weights")],
        "indices": [Shape("every row")],
        "num_samples": [OMITTED, Shape("as many")],
        "mask": [OMITTED, Shape("whole")],
        "masks": [Shape("one range")],
        "world_size": [1, 2],
        "batch_size": [32, 4],
        "chunk_size": [1],
    }
    return varied(space, rng, count, options)


def _omittable(axis: list[Any]) -> bool:
    return any(each is OMITTED for each in axis)
