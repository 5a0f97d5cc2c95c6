"""Making a failing recipe smaller, wherever it came from."""

from collections.abc import Callable, Iterator
from typing import Any

from ...cases.grid import position
from ...cases.space import OPERATIONS, Recipe, Space
from ...roles.role import Role, Shape
from ...roles.values import Formula

Fails = Callable[[Recipe], bool]
LONGEST_SCAN = 6000


def shrink(space: Space, recipe: Recipe, fails: Fails) -> Recipe:
    while (smaller := _one_round(space, recipe, fails)) is not recipe:
        recipe = smaller
    if "n" in space.free and recipe["n"] <= LONGEST_SCAN:
        # A fault that needs some remainder is lost by halving, and found by counting.
        sizes = (_with(space, recipe, "n", n) for n in range(1, recipe["n"]))
        recipe = _one_round(space, next(filter(fails, sizes), recipe), fails)
    return recipe


def _one_round(space: Space, recipe: Recipe, fails: Fails) -> Recipe:
    recipe = _fewer_operations(recipe, fails)
    for key in reversed(space.axes):
        while smaller := next(
            filter(fails, (_with(space, recipe, key, each) for each in _simpler(space, key, recipe[key]))),
            None,
        ):
            recipe = smaller
    return recipe


def _fewer_operations(recipe: Recipe, fails: Fails) -> Recipe:
    size = len(recipe.get(OPERATIONS, ()))
    while size:
        at = 0
        while at < len(operations := list(recipe[OPERATIONS])):
            if fails(shorter := recipe | {OPERATIONS: operations[:at] + operations[at + size :]}):
                recipe = shorter
            else:
                at += size if size > 2 else 1
        size = size // 2 if size != 3 else 2
    return recipe


def _simpler(space: Space, key: str, value: Any) -> Iterator[Any]:
    yield from space.axes[key][: position(space, key, value)]
    if type(value) is not int or key not in space.free:
        return
    if space.free[key].is_ordered:
        yield from (value - (value >> shift) for shift in range(1, value.bit_length()))
    elif value > 1:
        yield 1  # a near seed is no likelier to fail


def _with(space: Space, recipe: Recipe, key: str, value: Any) -> Recipe:
    if key != "n":
        return recipe | {key: value}
    return recipe | {k: _cut(role, recipe[k], value) for k, role in space.free.items()} | {"n": value}


def _cut(role: Role, value: Any, n: int) -> Any:
    """A value that was drawn for more rows, cut down to `n`."""
    if isinstance(value, Formula) and role.smaller:
        return Shape(value.name, value.k, value.u)
    return role.smaller(value, n) if role.smaller and isinstance(value, list | slice) else value
