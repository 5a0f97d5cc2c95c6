"""Draw whole recipes from Hypothesis, and run it the same way every time."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from random import Random
from typing import Any

import hypothesis
from hypothesis import HealthCheck, Phase, Verbosity
from hypothesis import strategies as st
from hypothesis.configuration import set_hypothesis_home_dir
from hypothesis.errors import HypothesisException

from ..roles.role import OMITTED, Drawn
from ..roles.values import source, storable
from ..subjects.binding import Binding
from ..subjects.promises import is_strategy
from .space import Recipe, Space


@dataclass(frozen=True)
class Reach:
    rows: int
    batch: int
    ranks: int
    operations: int


MODEST = Reach(rows=150, batch=16, ranks=8, operations=20)
WIDE = Reach(rows=6000, batch=300, ranks=64, operations=250)
SHARE_OF_VARIATIONS = 0.1  # that a wide search tries; see `mostly_fresh`


def stand_alone(scratch: str) -> None:
    """Keep Hypothesis from mixing the constants of imported local modules into its examples.

    The verdict would then depend on what else is imported, and no setting turns this off.
    Call it only in a worker process.
    """
    set_hypothesis_home_dir(scratch)
    if found := _constants():
        providers, empty = found
        providers._get_local_constants = lambda: empty


def notes_on_repeating() -> list[str]:
    note = (
        f"Hypothesis {hypothesis.__version__} cannot be kept from drawing on the constants of imported "
        "modules, so the same seed may give other cases once your code changes"
    )
    return [] if _constants() else [note]


def _constants() -> tuple[Any, Any] | None:
    """Give the module that collects them and an empty collection, unless these private names have changed."""
    try:
        providers = import_module("hypothesis.internal.conjecture.providers")
        empty = type(providers._local_constants)()
        return (providers, empty) if providers._get_local_constants.__code__.co_argcount == 0 else None
    except (ImportError, AttributeError, TypeError):
        return None


def settings(examples: int, shrink: bool = False) -> hypothesis.settings:
    """Give every setting explicitly, since the defaults change under CI=true and with users' profiles."""
    return hypothesis.settings(
        max_examples=examples,
        phases=[Phase.generate, Phase.shrink] if shrink else [Phase.generate],
        database=None,
        deadline=None,
        derandomize=False,
        print_blob=False,
        report_multiple_bugs=False,
        suppress_health_check=list(HealthCheck),
        verbosity=Verbosity.quiet,
        backend="hypothesis",
    )


def explore(strategy: Any, seed: int, examples: int, visit: Callable[[Any], None]) -> None:
    @hypothesis.seed(seed)
    @settings(examples)
    @hypothesis.given(strategy)
    def test(value: Any) -> None:
        visit(value)

    test()


def examples(strategy: Any, seed: int, count: int) -> list[Any]:
    found: list[Any] = []
    explore(strategy, seed, count, found.append)
    return found


def mostly_fresh(space: Space, rng: Random) -> Callable[[Recipe], bool]:
    """Make a filter that drops most of the six variations with which Hypothesis follows a fresh draw.

    Judging costs far more than drawing, so a wide search tries only a few of those.
    """
    last_size = None

    def is_wanted(recipe: Recipe) -> bool:
        nonlocal last_size
        is_variation, last_size = recipe["n"] == last_size and "n" in space.free, recipe["n"]
        return not is_variation or rng.random() < SHARE_OF_VARIATIONS

    return is_wanted


def simplest(recipe: Recipe, key: str, strategy: Any, fails: Callable[[Recipe], bool]) -> Recipe:
    """Let Hypothesis shrink a value of a user's strategy, since only it knows which are simpler."""
    try:
        value = hypothesis.find(
            strategy,
            lambda candidate: fails(recipe | {key: candidate}),
            settings=settings(50, shrink=True),
            random=Random(0),
        )
    except HypothesisException:
        return recipe
    return recipe | {key: value}


def strategies_of(binding: Binding) -> dict[str, Any]:
    chosen = binding.fixed_options
    return {key: chosen[key].map(storable) for key in chosen if is_strategy(chosen[key])}


def samples(binding: Binding, seed: int) -> dict[str, list[Any]]:
    """Give a few values of each strategy under `params`, simplest first, to stand on the grid."""
    drawn = {
        key: {source(v): v for v in examples(strategy, seed, 8)}
        for key, strategy in strategies_of(binding).items()
    }
    return {key: list(values.values()) for key, values in drawn.items()}


def recipes(space: Space, reach: Reach) -> st.SearchStrategy[Recipe]:
    chosen = strategies_of(space.binding)
    from_axis = {key: st.sampled_from(axis) for key, axis in space.axes.items()} | chosen
    # An axis that begins with its default takes it more often.
    usually, rarely = st.sampled_from([True, False]), st.sampled_from([False, False, False, False, True])

    @st.composite
    def recipe(draw: st.DrawFn) -> Recipe:
        made: Recipe = {key: draw(from_axis[key]) for key in space.axes if key not in space.free}
        for key, role in space.free.items():
            if space.may_omit(key) and draw(usually if space.axes[key][0] is OMITTED else rarely):
                made[key] = OMITTED
            elif role.strategy:
                made[key] = draw(role.strategy(Drawn(reach, space.size({"n": 1} | made), made)))
            else:
                made[key] = draw(from_axis[key])
        return space.mended(made)

    return recipe()
