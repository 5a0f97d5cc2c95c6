"""Order the cases that a group of invariants meets, and limit the time that each stage may take."""

import math
import sys
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import count, cycle, islice
from random import Random

from hypothesis import strategies as st

from ...cases import generated, sequences, sized
from ...cases.grid import smallest_first
from ...cases.searches import IN_PROCESSES, LARGE, Search
from ...cases.space import OPERATIONS, Recipe
from ...probe.stopwatch import TimeLimit
from ...scenarios.lifecycle import idle_operations
from ...scenarios.registry import Invariant
from ...stored.saved import Saved
from ...subjects.binding import Binding
from . import ladder, real_workers
from .diagnosis import MOST_REAL_RANKS
from .replaying import replay_saved
from .trials import Explore, Trials

MORE_OF_INDICES = 2  # times the small cases of one pass, for a plain sampler, whose passes cost least
# Each stage has its share of a search's time, so that a slow sampler still meets some cases of each kind.
SMALL, RANDOM, TELLING, SPECIAL = 0.45, 0.2, 0.1, 0.35
MOST_BATCHES = 5  # of cases, for a sampler that refuses most
ENOUGH_ACCEPTED = 0.7  # of the cases that a stage wants, below which it tries another batch
DRAWS_A_CASE = 3  # that Hypothesis may make, since the sampler or `assume=` turns some down
SECONDS_IN_RESERVE = 4  # beside a search's own time, for long cases that run on past the end of their stage
SECONDS_ORDINARY = 2  # for the cases of an ordinary size that may be left out
ROWS_FOR_AN_OPEN_PASS = 3  # with fewer, a pass ends before anything can happen to it
BASES_OF_SEQUENCES = 200  # the first of the grid, which cover every pair of options
MANY_CASES = 10  # in workers; a search that has fewer spends none of them on tiny sizes
SECONDS_IN_WORKERS = 4  # for each invariant
FEWEST_ORDINARY = 3  # cases, and as many again if there is time
FULL_PACE = 1.6  # times the usual limits, which a sampler of ordinary speed never comes near
SLOW_START = 0.003  # seconds to build a sampler and take its first items; a check does so thousands of times
SECONDS_IF_SLOW = 50  # that the searches of a very slow subject take together, roughly


def pace(seconds_planned: float, seconds_to_start: float) -> float:
    """Give the factor on every time limit of a subject. It falls as the subject gets slower, to a floor."""
    floor = SECONDS_IF_SLOW / max(1, seconds_planned)
    return min(FULL_PACE, max(floor, FULL_PACE * SLOW_START / max(SLOW_START, seconds_to_start)))


def usual_seconds(group: list[Invariant], how: Search, binding: Binding) -> float:
    """Add up the time limits of a search at a pace of 1."""
    in_workers = 2 * _seconds_in_workers(group, how, binding)
    return _seconds_alone(group, how) + in_workers + (ladder.SECONDS + SECONDS_ORDINARY) * how.ladder


def _seconds_alone(group: list[Invariant], how: Search) -> float:
    has_cases = bool(how.small or how.n_special)
    return how.seconds * (1 if how.shared else len(group)) * has_cases


def _seconds_in_workers(group: list[Invariant], how: Search, binding: Binding) -> float:
    starts_workers = binding.learned.real_workers and "num_workers" in binding.roles - binding.fixed
    if not (how.n_in_workers and group[0].in_workers and starts_workers):
        return 0
    return SECONDS_IN_WORKERS * (2 if how.shared else len(group))


def search(group: list[Invariant], how: Search, saved: list[Saved], trials: Trials) -> None:
    """Try the saved cases, and then each stage in turn."""
    if how is LARGE:
        trials.failed |= trials.setup.failed
    for case in saved if how not in (IN_PROCESSES, LARGE) else ():
        replay_saved(group, how, case, trials)
    if not trials.runner.settings.replays:
        run_stages(trials, group, how)


def run_stages(trials: Trials, group: list[Invariant], how: Search) -> None:
    space, protocol = trials.space, trials.survey.offers.protocol
    trials.may_simulate = protocol.has_workers and trials.start_method == "fork" and "torch" in sys.modules
    seed = space.seed * 2**32 + zlib.crc32(b"" if how.together else group[0].id.encode())
    rng = Random(seed)
    seconds = _seconds_alone(group, how) * (max(1, trials.pace) if how.keeps_its_time else trials.pace)
    stages, drawn = Stages(trials, group, how, seconds), trials.survey.drawn
    is_cheap = how.shared and protocol.is_given_to_loaders and not trials.setup.real_ranks
    n_small = how.small * (MORE_OF_INDICES if is_cheap else 1)
    stages.in_batches(_sequences(trials, rng) if how.sequences else trials.grid, n_small, seconds * SMALL)
    stages.generated(seed, seconds * RANDOM)
    stages.in_batches(rng.sample(drawn, len(drawn)), how.drawn, seconds * RANDOM)
    # One case that is too close to call can use up a whole stage.
    for recipe in how.telling(space, Random(seed)):
        stages.in_batches([recipe], 1, seconds * TELLING, how.shrinks_special)
    special = how.special(space, rng, MOST_BATCHES * how.n_special)
    stages.in_batches(special, how.n_special, seconds * (SPECIAL if how.small else 1), how.shrinks_special)
    if seconds := _seconds_in_workers(group, how, space.binding):
        wanted, seconds = how.n_in_workers, seconds * min(FULL_PACE, 2 * trials.pace)
        recipes = sized.with_workers(space, rng, MOST_BATCHES * wanted, has_room=wanted < MANY_CASES)
        stages.in_batches(recipes, wanted, seconds, in_order=False)
    real_workers.decide(trials, group, how, rng)
    if how.ladder and space.sized and not space.binding.size_keys:
        stages.ordinary(rng)
        ladder.climb(trials, group, rng)


def _sequences(trials: Trials, rng: Random) -> Iterator[Recipe]:
    """Give each recipe of the grid a sequence of operations, and go round again where the grid is small."""
    bases = [recipe for recipe in trials.grid if trials.space.size(recipe) >= ROWS_FOR_AN_OPEN_PASS]
    idle = idle_operations(trials.setup)
    return (base | {OPERATIONS: sequences.seeded_sequence(rng, idle)} for base in cycle(bases or trials.grid))


def explorer(trials: Trials, how: Search, reach: generated.Reach, seed: int, examples: int) -> Explore:
    recipes = generated.recipes(trials.space, generated.MODEST if how.sequences else reach)
    if how.sequences:
        small = st.sampled_from(smallest_first(trials.space, trials.grid[:BASES_OF_SEQUENCES]))
        recipes = sequences.with_sequences(small | recipes, idle_operations(trials.setup), reach.operations)
    return partial(generated.explore, recipes, seed, examples)


class Stages:
    """Each stage tries a fixed number of cases. Where its time limit ends it first, the report says so."""

    def __init__(self, trials: Trials, group: list[Invariant], how: Search, seconds: float) -> None:
        self.trials, self.group, self.how = trials, group, how
        self._reserve = seconds + SECONDS_IN_RESERVE

    def in_batches(
        self,
        recipes: Iterable[Recipe],
        wanted: int,
        seconds: float,
        shrinks: bool = True,
        in_order: bool = True,
    ) -> None:
        """Try `wanted` recipes, and as many again for each invariant whose cases were mostly refused."""
        trials, remaining, group, accepted = self.trials, iter(recipes), self.group, Counter[str]()
        if self.how.is_lifelike:
            remaining = filter(trials.space.case, remaining)
        if trials.setup.real_ranks:
            cases = ((trials.space.case(recipe), recipe) for recipe in remaining)
            remaining = (recipe for case, recipe in cases if case and 1 < case.world_size <= MOST_REAL_RANKS)
        with self._limited(seconds) as limit:
            for _ in range(MOST_BATCHES):
                for recipe in self._ordered(list(islice(remaining, wanted)), in_order):
                    if trials.is_over(group) or self._is_cut_short(limit, group):
                        return
                    accepted.update(trials.visit(group, recipe, shrinks, must_judge=self.how.is_lifelike))
                wanting = [one for one in group if accepted[one.id] < ENOUGH_ACCEPTED * wanted]
                if not wanting or (self.how.shared and wanting != group):
                    return
                group = wanting

    def generated(self, seed: int, seconds: float) -> None:
        """Let Hypothesis choose the cases, and start it anew after each finding."""
        trials, wanted, draws = self.trials, self.how.generated, count()
        with self._limited(seconds) as limit:

            def is_enough() -> bool:
                return next(draws) >= DRAWS_A_CASE * wanted or self._is_cut_short(limit, self.group)

            for attempt in range(len(self.group) if wanted else 0):
                explore = explorer(trials, self.how, generated.MODEST, seed + attempt, wanted)
                if trials.is_over(self.group) or not trials.generate(self.group, explore, is_enough):
                    return

    def ordinary(self, rng: Random) -> None:
        """Try sizes of a real run. The first few have no time limit, so that no sampler passes without."""
        recipes = list(filter(self.trials.space.case, sized.ordinary(self.trials.space, rng, 30)))
        self.in_batches(recipes[:FEWEST_ORDINARY], FEWEST_ORDINARY, math.inf, in_order=False)
        self.in_batches(recipes[FEWEST_ORDINARY:], FEWEST_ORDINARY, SECONDS_ORDINARY, in_order=False)

    def _ordered(self, batch: list[Recipe], is_by_size: bool) -> list[Recipe]:
        # A slow sampler would never get past the smallest.
        if is_by_size and self.trials.survey.seconds_to_start <= SLOW_START:
            batch = smallest_first(self.trials.space, batch)
        if self.trials.setup.real_ranks:
            batch.sort(key=lambda recipe: str(recipe["world_size"]))  # a new group takes long to start
        return batch

    @contextmanager
    def _limited(self, seconds: float) -> Iterator[TimeLimit]:
        with self.trials.setup.journal.limited(seconds, max(0, self._reserve)) as limit:
            yield limit
        self._reserve -= max(0, limit.seconds - limit.allowed)

    def _is_cut_short(self, limit: TimeLimit, group: list[Invariant]) -> bool:
        if is_up := limit.is_up:
            self.trials.setup.cut_short.update(invariant.id for invariant in group)
        return is_up
