"""Trying recipes in a worker: counting verdicts, and turning a failure into its smallest finding."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import hypothesis
from hypothesis.errors import HypothesisException

from ...cases import generated
from ...cases.grid import smallest_first
from ...cases.space import OPERATIONS, Recipe, Space
from ...rules.registry import INVARIANTS, Invariant
from ..messages import Counts, Finding, Tally, place
from ..pool import Send
from .judge import TRIES, Judge, Outcome
from .shrink import shrink
from .stopwatch import Stopwatch

Explore = Callable[[Callable[[Recipe], None]], None]
SECONDS_TO_SHRINK = 4


class _StillFails(Exception):
    """Makes Hypothesis shrink."""


class _Enough(BaseException):
    """Makes Hypothesis stop."""


@dataclass
class Failure:
    """The smallest form so far of one fault."""

    finding: Finding
    recipe: Recipe
    watch: Stopwatch
    tried: dict[str, bool]  # a sampler may be flaky, so each case is judged once


class Trials:
    def __init__(
        self, judge: Judge, space: Space, grid: list[Recipe], send: Send, avoided: set[Any], until: float
    ) -> None:
        self.judge, self.space, self.grid = judge, space, grid
        self.send, self.avoided, self.until = send, avoided, until
        self.tallies: dict[str, Tally] = {}
        self.found: set[tuple[str, str]] = set()
        self.failed: set[str] = set()
        self._seen: set[tuple[str, str]] = set()
        self._reported = time.monotonic()

    def is_over(self, group: list[Invariant]) -> bool:
        return all(each.id in self.failed for each in group) or time.monotonic() > self.until

    def visit(self, group: list[Invariant], recipe: Recipe, shrinks: bool = True) -> bool:
        """Whether the sampler accepted the recipe."""
        accepted, failures = self._judged(group, recipe)
        for failure in failures:
            self._conclude(failure, shrinks)
        return accepted

    def generate(
        self,
        group: list[Invariant],
        explore: Explore,
        is_enough: Callable[[], bool],
        is_wanted: Callable[[Recipe], bool] = lambda _: True,
    ) -> bool:
        """Lets Hypothesis choose recipes, and shrink the first that fails. Returns whether one did."""
        failures: list[Failure] = []

        def visit(recipe: Recipe) -> None:
            if failures:
                if failures[0].watch.seconds > SECONDS_TO_SHRINK / 2:
                    raise _Enough
                if not self._fails(failures[0], recipe):
                    return
            elif is_enough() or self.is_over(group):
                raise _Enough
            elif is_wanted(recipe):
                accepted, new = self._judged(group, recipe)
                failures.extend(new)
                hypothesis.assume(accepted or new)
            if failures:
                raise _StillFails

        with suppress(_StillFails, _Enough, HypothesisException):
            explore(visit)
        for failure in failures:
            self._conclude(failure, shrinks=True)
        return bool(failures)

    def report(self) -> None:
        self._reported = time.monotonic()
        self.send(Counts(self.tallies, frozenset(self.judge.setup.notes)))

    def _judged(self, group: list[Invariant], recipe: Recipe) -> tuple[bool, list[Failure]]:
        case = self.space.case(recipe)
        if case is None or place(case) in self.avoided or (group[0].id, case.config.identity) in self._seen:
            return False, []
        self._seen.add((group[0].id, case.config.identity))
        accepted, failures, of_completes = False, [], None
        for invariant in group:
            # In a shared search `completes` comes first, and decides for the rest even once it has failed.
            if invariant.id in self.failed and invariant.id != "completes":
                continue
            verdict = of_completes or self.judge.verdict(invariant, case, recipe, TRIES)
            tally = self.tallies.setdefault(invariant.id, Tally())
            tally.cases += verdict.outcome in (Outcome.HELD, Outcome.FAILED)
            tally.refused += verdict.outcome is Outcome.REFUSED
            tally.skipped.update([verdict.reason] * (verdict.outcome is Outcome.SKIPPED))
            accepted |= verdict.outcome is not Outcome.REFUSED
            if (finding := verdict.finding) and finding.key not in self.found:
                self.found.add(finding.key)
                self.failed.add(finding.invariant)
                failures.append(Failure(finding, recipe, Stopwatch(), {case.config.identity: True}))
                self.send(finding)  # now, since shrinking may not survive
                self.report()
            if invariant.id == "completes" and verdict.outcome is not Outcome.HELD:
                crashed = replace(verdict, outcome=Outcome.SKIPPED, reason="its cases already fail completes")
                of_completes = crashed if verdict.outcome is Outcome.FAILED else verdict
        if time.monotonic() > self._reported + 0.25:
            self.report()
        return accepted, failures

    def _fails(self, failure: Failure, recipe: Recipe) -> bool:
        if failure.watch.seconds > SECONDS_TO_SHRINK:
            return False
        case = self.space.case(recipe)
        if case is None or place(case) in self.avoided:
            return False
        if (identity := case.config.identity) not in failure.tried:
            finding = self.judge.verdict(INVARIANTS[failure.finding.found_by], case, recipe).finding
            failure.tried[identity] = bool(finding and finding.key == failure.finding.key)
            if (
                finding
                and failure.tried[identity]
                and _size(self.space, recipe) <= _size(self.space, failure.recipe)
            ):
                failure.finding, failure.recipe = finding, recipe
        return failure.tried[identity]

    def _conclude(self, failure: Failure, shrinks: bool) -> None:
        if shrinks:
            failure.watch = Stopwatch()
            self._shrink(failure)
        finding, case = failure.finding, self.space.case(failure.recipe)
        assert case
        again = self.judge.repeated(INVARIANTS[finding.found_by], case, failure.recipe, 3 * TRIES)
        sometimes = any(each.outcome is not Outcome.FAILED for each in again)
        varies = any(not each.finding or each.finding.message != finding.message for each in again)
        self.send(replace(finding, sometimes=sometimes, varies=varies, intended=self._intended(failure)))

    def _shrink(self, failure: Failure) -> None:
        def fails(recipe: Recipe) -> bool:
            return self._fails(failure, recipe)

        start = failure.recipe
        if OPERATIONS not in start and not self.judge.setup.real_ranks:
            # Two values may have to change together, and the grid holds such neighbours.
            smaller = smallest_first(self.space, [*self.grid, start])
            start = next(
                filter(fails, smaller[: min(150, [each is start for each in smaller].index(True))]), start
            )
        smallest = shrink(self.space, start, fails)
        for key, strategy in generated.strategies_of(self.space.binding).items():
            smallest = generated.simplest(smallest, key, strategy, fails)
        if case := self.space.case(smallest):
            finding = self.judge.verdict(INVARIANTS[failure.finding.found_by], case, smallest).finding
            if finding and finding.key == failure.finding.key:
                failure.finding, failure.recipe = finding, smallest

    def _intended(self, failure: Failure) -> str:
        """The mildest declaration under which the invariant holds, on this case and on many others."""
        invariant, setup = INVARIANTS[failure.finding.invariant], self.judge.setup
        for declaration in (*invariant.permits, *[{"strict": False}] * setup.binding.promises.strict):
            binding = setup.binding.promising(**declaration)
            space = self.space.of(binding)
            judge = Judge(replace(setup, binding=binding), self.judge.settings, self.judge.applicable)
            others = self.grid[: 300 if invariant.search.shared and not setup.real_ranks else 0]
            cases = ((case, each) for each in [failure.recipe, *others] if (case := space.case(each)))
            watch = Stopwatch()
            if declaration == {"length": "estimate"} or not any(
                judge.verdict(invariant, case, recipe).outcome is Outcome.FAILED
                for case, recipe in cases
                if watch.seconds < 2 and place(case) not in self.avoided
            ):
                return ", ".join(f"{k}={v!r}".replace("'", '"') for k, v in declaration.items())
        return ""


def _size(space: Space, recipe: Recipe) -> tuple[int, int]:
    return len(recipe.get(OPERATIONS, ())), space.size(recipe)
