"""Make a failing recipe smaller, wherever it came from."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

from ...cases import generated
from ...cases.grid import position, smallest_first
from ...cases.space import OPERATIONS, Recipe, Space
from ...probe.stopwatch import TimeLimit
from ...roles.formulas import LONGEST_LITERAL, Formula
from ...roles.role import Role, Shape

Fails = Callable[[Recipe], bool]
Move = Callable[[Recipe], Iterator[Recipe]]  # gives recipes that are smaller in one way, the boldest first
LONGEST_SCAN = 6000  # rows, below which every size is tried; `fuzz` draws none larger
SMALLEST_OF_GRID = 150  # recipes that are tried before any move, which covers the first two or three sizes
NOT_SMALLEST = "for lack of time, the case shown for {} may not be the smallest"
TINY, SMALL = 4, 8  # rows: the smallest of the grid cover the first, and moves are cheap up to the second


def shrink(
    space: Space, recipe: Recipe, fails: Fails, seconds: float, grid: Sequence[Recipe] = ()
) -> tuple[Recipe, bool]:
    """Give the smallest failing recipe that is found in so many seconds, and whether the time ran out."""
    limit = TimeLimit(seconds)
    smallest = smallest_failing(space, recipe, lambda smaller: not limit.is_up and fails(smaller), grid)
    return smallest, limit.is_up


def smallest_failing(space: Space, recipe: Recipe, fails: Fails, grid: Sequence[Recipe] = ()) -> Recipe:
    """Take any move that still fails, until none does.

    Two values may have to change together, so the small cases of `grid` are tried too, where they are cheap.
    """
    quick: list[Move] = [
        _fewer_operations,
        *(partial(_simpler_value, space, key) for key in reversed(space.axes)),
        partial(_fewer_rows, space),
        partial(_smaller_together, space),
        partial(_plainer_entries, space),
    ]
    thorough: list[Move] = [partial(_every_smaller_size, space), partial(_with_other_switches, space, grid)]
    passed: set[str] = set()

    def first_failing(recipes: Iterator[Recipe]) -> Recipe | None:
        for candidate in recipes:
            if (text := repr(candidate)) not in passed and fails(candidate):
                return candidate
            passed.add(text)
        return None

    if "n" in space.free and SMALL < recipe["n"] <= max(space.axes["n"]):  # every later try is then cheaper
        recipe = first_failing(_simpler_value(space, "n", recipe)) or recipe
    recipe = first_failing(_smallest_of_grid(space, grid, recipe)) or recipe
    while True:
        before = recipe
        for move in quick:
            while smaller := first_failing(move(recipe)):
                recipe = smaller
        if recipe is before:
            recipe = first_failing(candidate for move in thorough for candidate in move(before)) or recipe
        if recipe is before:
            break
    for key, strategy in generated.strategies_of(space.binding).items():
        recipe = generated.simplest(recipe, key, strategy, fails)
    return recipe


def _smallest_of_grid(space: Space, grid: Sequence[Recipe], recipe: Recipe) -> Iterator[Recipe]:
    for candidate in smallest_first(space, [*grid, recipe])[:SMALLEST_OF_GRID]:
        if candidate is recipe:
            return
        yield candidate


def _with_other_switches(space: Space, grid: Sequence[Recipe], recipe: Recipe) -> Iterator[Recipe]:
    """Try the grid's cases of a few rows, where other switches may show the fault sooner."""
    if TINY < (size := space.size(recipe)) <= SMALL:
        smaller = [candidate for candidate in grid if 1 < space.size(candidate) < size]
        yield from smaller[: 2 * SMALLEST_OF_GRID]


def _stretches(length: int) -> Iterator[tuple[int, int]]:
    """List parts to leave out of a list: all of it, its halves and so on, down to each pair and entry."""
    size = length
    while size:
        yield from ((at, at + size) for at in range(0, length - size + 1, size if size > 2 else 1))
        size = size // 2 if size != 3 else 2


def _fewer_operations(recipe: Recipe) -> Iterator[Recipe]:
    operations = list(recipe.get(OPERATIONS, ()))
    if any(number for _, number in operations):
        yield recipe | {OPERATIONS: [(name, 0) for name, _ in operations]}
    for kind in dict.fromkeys(name for name, _ in operations):
        yield recipe | {OPERATIONS: [(name, number) for name, number in operations if name != kind]}
    for start, stop in _stretches(len(operations)):
        yield recipe | {OPERATIONS: operations[:start] + operations[stop:]}
    for at, (name, number) in enumerate(operations):
        if number:
            yield recipe | {OPERATIONS: [*operations[:at], (name, 0), *operations[at + 1 :]]}


def _simpler_value(space: Space, key: str, recipe: Recipe) -> Iterator[Recipe]:
    value = recipe[key]
    options = space.axes[key][: position(space, key, value)]
    if type(value) is int and key in space.free:
        if space.free[key].is_ordered:
            options += [value - (value >> shift) for shift in range(1, value.bit_length())]
        elif value > 1:
            options.append(1)  # a near seed is no likelier to fail
    return (_with(space, recipe, key, option) for option in options)


def _drawn_lists(space: Space, recipe: Recipe) -> list[str]:
    """Give the roles that have a value for each row, drawn one by one."""
    return [key for key, role in space.free.items() if role.per_row and isinstance(recipe[key], list)]


def _fewer_rows(space: Space, recipe: Recipe) -> Iterator[Recipe]:
    """Leave out rows anywhere, since a smaller `n` cuts off the end, where those that matter may be."""
    if (keys := _drawn_lists(space, recipe)) and "n" in space.free:
        for start, stop in _stretches(n := recipe["n"]):
            if stop - start < n:
                lists = {key: recipe[key][:start] + recipe[key][stop:] for key in keys}
                yield _with(space, recipe | lists, "n", n - (stop - start))


def _plainer_entries(space: Space, recipe: Recipe) -> Iterator[Recipe]:
    for key in _drawn_lists(space, recipe):
        values = recipe[key]
        for at, value in enumerate(values if len(values) <= LONGEST_LITERAL else ()):
            for plainer in (min(values), type(value)(1), value // 2, value - 1):
                if min(*values, 1) <= plainer < value:
                    yield recipe | {key: [*values[:at], plainer, *values[at + 1 :]]}


def _smaller_together(space: Space, recipe: Recipe) -> Iterator[Recipe]:
    """Shrink the rows and a count such as the batch size together, keeping their ratio or gap."""
    for key, role in space.free.items() if "n" in space.free else ():
        count, n = recipe[key], recipe["n"]
        if key != "n" and role.is_ordered and type(count) is int:
            for fewer in sorted({1, 2, count // 2, count - 1}.intersection(range(1, count))):
                sizes = {n - (count - fewer), n // count * fewer + min(n % count, fewer - 1)}
                yield from (_with(space, recipe | {key: fewer}, "n", size) for size in sizes if size > 0)


def _every_smaller_size(space: Space, recipe: Recipe) -> Iterator[Recipe]:
    """Try every smaller size, since halving loses a fault that needs some remainder."""
    if "n" in space.free and recipe["n"] <= LONGEST_SCAN:
        yield from (_with(space, recipe, "n", n) for n in range(1, recipe["n"]))


def _with(space: Space, recipe: Recipe, key: str, value: Any) -> Recipe:
    if key != "n":
        return recipe | {key: value}
    return recipe | {k: _cut(role, recipe[k], value) for k, role in space.free.items()} | {"n": value}


def _cut(role: Role, value: Any, n: int) -> Any:
    """Cut a value that was drawn for more rows down to `n`."""
    if isinstance(value, Formula) and role.smaller:
        return Shape(value.name, value.k, value.u)
    return role.smaller(value, n) if role.smaller and isinstance(value, list | slice) else value
