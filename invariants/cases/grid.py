"""List the small configurations, or a sample where there are too many. New pairs of options come first."""

import math
from itertools import combinations, compress, count, product
from random import Random
from typing import Any

from .space import Recipe, Space

GRID_SIZE = 3000  # recipes, of which a search takes the first few hundred
PICKS_FOR_PAIRS = 800  # among which new pairs of options are looked for; later ones hardly add any
ONE_UNSOUND_IN = 16  # is kept of the recipes whose roles disagree, which a sampler may refuse


def grid(space: Space) -> list[Recipe]:
    """List the small recipes, the most telling first, so that any prefix is a fair sample."""
    rng, keys = Random(space.seed), list(space.axes)
    sizes = [len(space.axes[key]) for key in keys]
    if math.prod(sizes) <= GRID_SIZE:
        picks = list(product(*map(range, sizes)))
        rng.shuffle(picks)
    else:
        columns = [
            rng.choices(range(size), _leaning(space, key), k=2 * GRID_SIZE)
            for key, size in zip(keys, sizes, strict=True)
        ]
        picks = list(dict.fromkeys([(0,) * len(keys), *zip(*columns, strict=True)]))
    recipes = [{key: space.axes[key][at] for key, at in zip(keys, pick, strict=True)} for pick in picks]

    seen: set[Any] = set()
    novel, rest = list[Recipe](), list[Recipe]()
    for position, (pick, recipe) in enumerate(zip(picks, recipes, strict=True)):
        if space.mended(recipe) is not recipe and position % ONE_UNSOUND_IN:
            continue
        pairs = set(combinations(enumerate(pick), 2)) if position < PICKS_FOR_PAIRS else set()
        (novel if pairs - seen else rest).append(recipe)
        seen |= pairs
    return (novel + rest)[:GRID_SIZE]


def smallest_first(space: Space, recipes: list[Recipe]) -> list[Recipe]:
    def size(recipe: Recipe) -> tuple[int, int]:
        places = [position(space, key, recipe[key]) for key in space.axes]
        return places[0], sum(places)  # the first axis is the number of rows

    return sorted(recipes, key=size)


def position(space: Space, key: str, option: Any) -> int:
    """Give the index of an option on its axis, or of the next larger count. With none, it is past the end."""
    options = space.axes[key]
    if type(option) is int and key in space.free:
        matches = (type(candidate) is int and candidate >= option for candidate in options)
    else:
        shown = repr(option)  # since arrays do not compare to one truth value
        matches = (candidate is option or repr(candidate) == shown for candidate in options)
    return next(compress(count(), matches), len(options))


def _leaning(space: Space, key: str) -> list[int]:
    """Give the weight of each option on an axis. A default that most users keep comes more often."""
    is_mostly_default = key in space.free and space.free[key].default == "mostly"
    return [3 if is_mostly_default else 1, *[1] * (len(space.axes[key]) - 1)]
