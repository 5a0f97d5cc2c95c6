"""The order in which a group of invariants meets its cases, and the time that each stage may take."""

import math
import zlib
from collections import Counter
from collections.abc import Iterable
from functools import partial
from itertools import count, islice
from random import Random

from hypothesis import strategies as st

from ...cases import generated, sequences, sized
from ...cases.grid import smallest_first
from ...cases.searches import Search
from ...cases.space import OPERATIONS, Recipe
from ...drivers.scenarios.lifecycle import idle_operations
from ...drivers.scenarios.registry import Invariant
from ...subjects.binding import Binding
from ..stopwatch import Stopwatch
from . import real_workers
from .diagnosis import MOST_REAL_RANKS
from .trials import Explore, Trials

MOST_BATCHES = 5  # of cases, for a sampler that refuses most
SECONDS_ORDINARY, SECONDS_TO_CLIMB = 2, 8
SECONDS_IN_WORKERS = 4
FEWEST_ORDINARY = 3
LARGEST_TRIED_TWICE = 65_537  # rows, in two cases of the ladder


def usual_seconds(group: list[Invariant], plan: Search, binding: Binding) -> float:
    """The most that `search` takes at a pace of 1, where it finds nothing."""
    in_workers = 2 * _seconds_in_workers(group, plan, binding)
    return _seconds_alone(group, plan) + in_workers + (SECONDS_TO_CLIMB + SECONDS_ORDINARY) * plan.ladder


def _seconds_alone(group: list[Invariant], plan: Search) -> float:
    has_cases = bool(plan.small or plan.n_special)
    return plan.seconds * (1 if plan.shared else len(group)) * has_cases


def _seconds_in_workers(group: list[Invariant], plan: Search, binding: Binding) -> float:
    starts_workers = binding.learned.real_workers and "num_workers" in binding.roles - binding.fixed
    if not (plan.n_in_workers and group[0].in_workers and starts_workers):
        return 0
    return SECONDS_IN_WORKERS * (2 if plan.shared else len(group))


def search(trials: Trials, group: list[Invariant], plan: Search) -> None:
    space, setup = trials.space, trials.runner.setup
    seed = space.seed * 2**32 + zlib.crc32(b"" if plan.together else group[0].id.encode())
    rng = Random(seed)
    small: Iterable[Recipe] = trials.grid
    if plan.sequences:
        # Long enough to hold an open pass, and tried again and again where the grid is small.
        bases = [each for each in trials.grid if space.size(each) >= 3] or trials.grid
        idle = idle_operations(setup)
        small = (
            bases[at % len(bases)] | {OPERATIONS: sequences.seeded_sequence(rng, idle)} for at in count()
        )
    # Each stage has its part of the time, so that a slow sampler still meets some cases of each kind.
    seconds = _seconds_alone(group, plan) * trials.pace
    stages = Stages(trials, group, plan, seconds)
    stages.in_batches(small, plan.small, seconds * 0.45)
    stages.generated(seed, seconds * 0.2)
    stages.in_batches(rng.sample(trials.drawn, len(trials.drawn)), plan.drawn, seconds * 0.2)
    # One case that is too close to call can use up a whole stage.
    for recipe in plan.telling(space, Random(seed)):
        stages.in_batches([recipe], 1, seconds * 0.1, plan.shrinks_special)
    special = plan.special(space, rng, MOST_BATCHES * plan.n_special)
    stages.in_batches(special, plan.n_special, seconds * (0.35 if plan.small else 1), plan.shrinks_special)
    if seconds := _seconds_in_workers(group, plan, space.binding):
        wanted = plan.n_in_workers
        recipes = sized.with_workers(space, rng, MOST_BATCHES * wanted, has_room=wanted < 10)
        stages.in_batches(recipes, wanted, seconds * min(1, 2 * trials.pace), in_order=False)
    real_workers.decide(trials, group, plan, rng)
    if plan.ladder and space.sized and not space.binding.size_keys:
        stages.ordinary(rng)
        _climb(trials, group, rng)


def explorer(trials: Trials, plan: Search, reach: generated.Reach, seed: int, examples: int) -> Explore:
    space = trials.space
    if not plan.sequences:
        return partial(generated.explore, generated.recipes(space, reach), seed, examples)
    bases = st.sampled_from(smallest_first(space, trials.grid[:200])) | generated.recipes(
        space, generated.MODEST
    )
    return partial(sequences.explore, bases, seed, examples, reach.operations)


class Stages:
    def __init__(self, trials: Trials, group: list[Invariant], plan: Search, seconds: float) -> None:
        self.trials, self.group, self.plan = trials, group, plan
        self._reserve = seconds + 4  # for long cases, which run on past the end of their stage

    def in_batches(
        self,
        recipes: Iterable[Recipe],
        wanted: int,
        seconds: float,
        shrinks: bool = True,
        in_order: bool = True,
    ) -> int:
        trials, remaining, watch = self.trials, iter(recipes), self._started(seconds)
        group, accepted = self.group, Counter[str]()
        if self.plan.is_lifelike:
            remaining = filter(trials.space.case, remaining)
        if trials.runner.setup.real_ranks:
            cases = ((trials.space.case(each), each) for each in remaining)
            remaining = (each for case, each in cases if case and 1 < case.world_size <= MOST_REAL_RANKS)
        for _ in range(MOST_BATCHES):
            batch = list(islice(remaining, wanted))
            # A slow sampler would never get past the smallest.
            if in_order and not trials.is_slow:
                batch = smallest_first(trials.space, batch)
            if trials.runner.setup.real_ranks:
                batch.sort(key=lambda recipe: str(recipe["world_size"]))  # a new group takes long to start
            for recipe in batch:
                if trials.is_over(group) or self._is_too_slow(watch, seconds, group):
                    return accepted.total()
                accepted.update(trials.visit(group, recipe, shrinks, must_judge=self.plan.is_lifelike))
            wanting = [each for each in group if accepted[each.id] < 0.7 * wanted]
            if not wanting or (self.plan.shared and wanting != group):
                break
            group = wanting
        return accepted.total()

    def generated(self, seed: int, seconds: float) -> None:
        trials, wanted, watch, tries = self.trials, self.plan.generated, self._started(seconds), count()

        def is_enough() -> bool:
            return next(tries) >= 3 * wanted or self._is_too_slow(watch, seconds, self.group)

        for attempt in range(len(self.group) if wanted else 0):
            explore = explorer(trials, self.plan, generated.MODEST, seed + attempt, wanted)
            if trials.is_over(self.group) or not trials.generate(self.group, explore, is_enough):
                return

    def ordinary(self, rng: Random) -> None:
        trials = self.trials
        recipes = [each for each in sized.ordinary(trials.space, rng, 30) if trials.space.case(each)]
        # No clock may keep it from the first few, or a fault of ordinary sizes would pass on a busy machine.
        self.in_batches(recipes[:FEWEST_ORDINARY], FEWEST_ORDINARY, math.inf, in_order=False)
        self.in_batches(recipes[FEWEST_ORDINARY:], 6 - FEWEST_ORDINARY, SECONDS_ORDINARY, in_order=False)

    def _started(self, seconds: float) -> Stopwatch:
        self.trials.allow(seconds + max(0, self._reserve))
        self._before = self.trials.runner.setup.seconds_uncounted
        return Stopwatch()

    def _is_too_slow(self, watch: Stopwatch, seconds: float, group: list[Invariant]) -> bool:
        seconds += self.trials.runner.setup.seconds_uncounted - self._before
        if is_slow := watch.is_past(seconds):
            self._reserve -= watch.seconds - seconds
            self.trials.cut_short.update(each.id for each in group)
        return is_slow


def _climb(trials: Trials, group: list[Invariant], rng: Random) -> None:
    """The low rungs give the cost of a row. The time left goes to the high rungs that tell most."""
    setup, whole, seconds = trials.runner.setup, Stopwatch(), SECONDS_TO_CLIMB * min(1, 3 * trials.pace)
    timeout, costs, left_out = setup.journal.timeout, {1: 0.0}, list[int]()
    for n in (*sized.LOW_RUNGS, *sized.HIGH_RUNGS):
        reached, is_low = max(costs), n in sized.LOW_RUNGS
        due = costs[reached] * n / reached
        if reached == 4097 and costs[4097] > 0.1 and costs[4097] > 9 * costs.get(1025, 1):
            due *= n / reached  # it is quadratic
        is_extra = is_low and whole.seconds > 1 and n - 1 not in (256, 1024, 4096)
        if is_extra or whole.seconds + due > seconds:
            left_out += [] if is_extra else [n]
            trials.cut_short.update(invariant.id for invariant in group if is_low)
            continue
        setup.journal.timeout = timeout + 20 * due  # slower on more rows is not hanging
        trials.allow(2 * seconds)
        recipes, accepted = list(sized.rung(trials.space, rng, n)), 0
        is_quick = n <= LARGEST_TRIED_TWICE
        try:
            for recipe in (
                recipes if is_quick else sorted(recipes, key=lambda each: str(each.get("world_size")))
            ):
                if trials.is_over(group):
                    return
                if accepted <= is_quick and trials.visit(group, recipe):
                    cost = trials.last_seconds / (2 if n <= 2000 else 1)  # of one epoch
                    accepted, costs[n] = accepted + 1, min(costs.get(n, cost), cost)
        except MemoryError:
            if n < 2000:
                raise
            setup.notes.add(f"the largest case had {max(costs):,} rows, for lack of memory")
            return
    if left_out and max(costs) < max(left_out):
        setup.notes.add(f"the largest case had {max(costs):,} rows, since the sampler is slow")
