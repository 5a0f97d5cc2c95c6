"""The order in which a group of invariants meets its cases."""

import zlib
from collections.abc import Iterable
from functools import partial
from itertools import count, islice
from random import Random

from hypothesis import strategies as st

from ...cases import generated, sequences, sized
from ...cases.grid import smallest_first
from ...cases.searches import Search
from ...cases.space import OPERATIONS, Recipe
from ...rules.lifecycle import idle_operations
from ...rules.registry import Invariant
from .stopwatch import Stopwatch
from .trials import Explore, Trials

MOST_BATCHES = 5  # of cases, for a sampler that refuses most
SECONDS_A_STAGE = 5
SECONDS_A_RUNG = 1.5


def search(trials: Trials, group: list[Invariant], plan: Search, saved: list[Recipe]) -> None:
    space = trials.space
    seed = space.seed * 2**32 + zlib.crc32(group[0].id.encode())
    rng = Random(seed)
    for recipe in saved:
        trials.visit(group, recipe, shrinks=False)

    small: Iterable[Recipe] = trials.grid
    if plan.sequences:
        # Long enough to hold an open pass, and tried again and again where the grid is small.
        bases = [each for each in trials.grid if space.size(each) >= 3] or trials.grid
        idle = idle_operations(trials.judge.setup)
        small = (
            bases[at % len(bases)] | {OPERATIONS: sequences.seeded_sequence(rng, idle)} for at in count()
        )
    _in_batches(trials, group, plan, small, plan.small, shrinks=True)
    _generated(trials, group, plan, seed)
    special = plan.special(space, rng, MOST_BATCHES * plan.n_special)
    _in_batches(trials, group, plan, special, plan.n_special, plan.shrinks_special)
    if plan.ladder and space.sized and not space.binding.fixing_the_size:
        _climb(trials, group, rng)


def explorer(trials: Trials, plan: Search, reach: generated.Reach, seed: int, examples: int) -> Explore:
    space = trials.space
    if not plan.sequences:
        return partial(generated.explore, generated.recipes(space, reach), seed, examples, shrink=True)
    bases = st.sampled_from(smallest_first(space, trials.grid[:200])) | generated.recipes(
        space, generated.MODEST
    )
    return partial(sequences.explore, bases, seed, examples, reach.operations)


def _in_batches(
    trials: Trials,
    group: list[Invariant],
    plan: Search,
    recipes: Iterable[Recipe],
    wanted: int,
    shrinks: bool,
) -> None:
    remaining, accepted, watch = iter(recipes), 0, Stopwatch()
    for _ in range(MOST_BATCHES):
        batch = smallest_first(trials.space, list(islice(remaining, wanted)))
        if trials.judge.setup.real_ranks:
            batch.sort(key=lambda recipe: str(recipe["world_size"]))  # a new group takes long to start
        for recipe in batch:
            if trials.is_over(group) or _is_too_slow(trials, group, plan, watch):
                return
            accepted += trials.visit(group, recipe, shrinks)
        if accepted >= 0.7 * wanted:
            return


def _generated(trials: Trials, group: list[Invariant], plan: Search, seed: int) -> None:
    watch, tries = Stopwatch(), count()

    def is_enough() -> bool:
        return next(tries) >= 3 * plan.generated or _is_too_slow(trials, group, plan, watch)

    for attempt in range(len(group) if plan.generated else 0):
        explore = explorer(trials, plan, generated.MODEST, seed + attempt, plan.generated)
        if trials.is_over(group) or not trials.generate(group, explore, is_enough):
            return


def _is_too_slow(trials: Trials, group: list[Invariant], plan: Search, watch: Stopwatch) -> bool:
    if slow := watch.seconds > SECONDS_A_STAGE * (3 if plan.shared else 1):
        what = "the invariants of one pass" if plan.shared else group[0].id
        trials.judge.setup.notes.add(f"{what} ran on fewer cases, since the sampler is slow")
    return slow


def _climb(trials: Trials, group: list[Invariant], rng: Random) -> None:
    setup, reached = trials.judge.setup, 0
    timeout = setup.journal.timeout
    for n in sized.LADDER:
        watch, accepted = Stopwatch(), 0
        try:
            for recipe in sized.rung(trials.space, rng, n):
                if trials.is_over(group):
                    return
                if accepted < (1 if n > 100_000 else 2):
                    accepted += trials.visit(group, recipe)
        except MemoryError:
            if n < 2000:
                raise
            setup.notes.add(f"the ladder of sizes stopped at {reached:,} rows, for lack of memory")
            return
        reached = n
        if watch.seconds > SECONDS_A_RUNG and n != sized.LADDER[-1]:
            setup.notes.add(f"the ladder of sizes stopped at {n:,} rows, since the sampler is slow")
            return
        setup.journal.timeout = timeout + 40 * watch.seconds  # slower on more rows is not hanging
