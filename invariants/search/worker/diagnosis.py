"""Turn a first failure into a finding, with its smallest case, severity, script and `if intended` line."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from ...cases.case import Case
from ...cases.space import OPERATIONS, Recipe, Space
from ...runtime.torch_private import set_worker_info
from ...scenarios.registry import INVARIANTS
from ...scripts.calls import Calls
from ..messages import Finding, is_avoided
from . import severity
from .intended import declaration_for
from .runner import TRIES, Runner, Status, Verdict
from .shrink import NOT_SMALLEST, shrink
from .trimming import trimmed

SECONDS_TO_SHRINK = 4
SECONDS_FOR_A_DECLARATION = 16  # over all that are tried
NOT_NARROWEST = "for lack of time, `if intended` for {} may be missing or too wide"
MOST_REAL_RANKS = 4  # each is an interpreter that imports torch
FEWEST_STEPS = 4  # in a shrunk case whose share of lost rows matters, or a tail alone would lose as much


@dataclass
class Failure:
    """This is the smallest form so far of one fault."""

    finding: Finding
    recipe: Recipe
    tried: dict[str, bool] = field(default_factory=dict)  # each case is judged once, since it may be flaky
    least_share: float = 0  # of the rows, where a smaller case that harms fewer would be another fault


@dataclass(frozen=True)
class Diagnoser:
    runner: Runner
    space: Space
    grid: list[Recipe]
    avoided: set[Any]

    def _still_fails(self, failure: Failure, recipe: Recipe) -> bool:
        if (case := self.space.case(recipe)) is None:
            return False
        if (identity := case.config.identity) not in failure.tried:
            finding = self._again(failure, case, recipe)
            failure.tried[identity] = finding is not None
            if finding and self._size(recipe) <= self._size(failure.recipe):
                failure.finding, failure.recipe = finding, recipe
        return failure.tried[identity]

    def diagnosed(self, failure: Failure, shrinks: bool) -> tuple[Finding, list[Failure]]:
        """Shrink and measure a failure. Also give the other faults that were met on the way."""
        first, invariant = failure.finding, INVARIANTS[failure.finding.found_by]
        if shrinks:
            self._shrink(failure)
        case = self.space.case(failure.recipe)
        assert case
        finding = failure.finding
        tries = 3 * TRIES * invariant.search.shrinks_special
        again = self.runner.repeated(invariant, case, failure.recipe, tries)
        again = [verdict for verdict in again if verdict.outcome is not Status.SKIPPED]
        if finding is not first and self.runner.in_reality(finding, case, failure.recipe) is not finding:
            finding = first
        sometimes = any(verdict.outcome is not Status.FAILED for verdict in again)
        varies = any(not one.finding or one.finding.message != failure.finding.message for one in again)
        finding = replace(finding, sometimes=sometimes, varies=varies)
        if failure.least_share:
            finding, others = severity.as_fault(finding, first), list[tuple[Finding, Recipe]]()
        else:
            finding, others = self._measured(finding, first, failure.recipe)
        with self.runner.setup.journal.limited(SECONDS_FOR_A_DECLARATION) as limit:
            intended = declaration_for(
                finding, failure.recipe, self.runner, self.space, self.grid, self.avoided
            )
            if limit.is_up:
                self.runner.setup.notes.add(NOT_NARROWEST.format(finding.invariant))
        finding = replace(finding, intended=intended, follows=self._follows(finding))
        more = [
            Failure(other, at, least_share=other.share / 2 if other.key[0] == finding.invariant else 0)
            for other, at in others
        ]
        return self._with_short_lines(finding, failure.recipe), more

    def _with_short_lines(self, finding: Finding, recipe: Recipe) -> Finding:
        invariant, setup = INVARIANTS[finding.found_by], self.runner.setup
        case = Case(finding.config, self.space.binding)
        # Without torchdata a script has no loader that keeps states, so it shows what one worker does.
        lacks_loader = "SimulatedStatefulLoader" in Calls(finding.lines).names
        try:
            for number in range(case.n_workers) if lacks_loader else ():
                as_worker = replace(setup, only_worker=number, memo={})
                runner = Runner(as_worker, self.runner.settings, frozenset())
                if (alone := runner.attempt(invariant, case, recipe).finding) and alone.key == finding.key:
                    finding = replace(finding, lines=alone.lines)
                    break
            return trimmed(finding, setup)
        finally:
            if lacks_loader:
                set_worker_info(None)

    def _measured(
        self, finding: Finding, first: Finding, recipe: Recipe
    ) -> tuple[Finding, list[tuple[Finding, Recipe]]]:
        is_costly = self.runner.setup.real_ranks or self.runner.starts_workers(recipe)
        finding, others = severity.measured(finding, recipe, self.space, self._judged_by(finding), is_costly)
        # What was first seen in a large case is a fault, however far there was time to shrink it.
        was_large = severity.is_large(Case(first.config, self.space.binding))
        is_of_guesses = first.kind == "crash" and self.space.binding.guessed
        needs_two_passes = INVARIANTS[finding.found_by].needs_two_passes(finding.config)
        if finding.severity == "edge" and was_large and not (is_of_guesses or needs_two_passes):
            finding = severity.as_fault(finding, first)
        return finding, others

    def _follows(self, finding: Finding) -> tuple[str, ...]:
        """Give the invariants that could be its cause, and fail where it does most harm."""
        config = finding.ordinary or finding.config
        case, recipe = Case(config, self.space.binding), self.space.recipe_of(config)
        names = [] if is_avoided(case, self.avoided) else INVARIANTS[finding.invariant].follows
        applicable = (INVARIANTS[name] for name in names if name in self.runner.applicable)
        found = ((one.id, self.runner.attempt(one, case, recipe).finding) for one in applicable)
        return tuple(name for name, there in found if there and there.invariant == name)

    def _judged_by(self, finding: Finding) -> Callable[[Case, Recipe], Verdict]:
        def judged(case: Case, recipe: Recipe) -> Verdict:
            is_too_many = self.runner.setup.real_ranks and case.world_size > MOST_REAL_RANKS
            if is_too_many or is_avoided(case, self.avoided):
                return Verdict(Status.SKIPPED)
            return self.runner.verdict(INVARIANTS[finding.found_by], case, recipe)

        return judged

    def _again(self, failure: Failure, case: Case, recipe: Recipe) -> Finding | None:
        finding, wanted = self._judged_by(failure.finding)(case, recipe).finding, failure.finding
        if finding and failure.least_share and finding.invariant == wanted.invariant:
            has_room = case.n >= FEWEST_STEPS * case.batch_size * case.world_size
            is_as_bad = has_room and finding.share >= failure.least_share
            return replace(finding, signature=wanted.signature) if is_as_bad else None
        return finding if finding and finding.key == wanted.key else None

    def _shrink(self, failure: Failure) -> None:
        start = failure.recipe
        is_cheap = not (self.runner.setup.real_ranks or self.runner.starts_workers(start))
        grid = self.grid if is_cheap and OPERATIONS not in start else ()
        still_fails = partial(self._still_fails, failure)
        smallest, was_cut_short = shrink(self.space, start, still_fails, SECONDS_TO_SHRINK, grid)
        if was_cut_short:
            self.runner.setup.notes.add(NOT_SMALLEST.format(failure.finding.invariant))
        case = None if smallest is failure.recipe else self.space.case(smallest)
        if case and (finding := self._again(failure, case, smallest)):
            failure.finding, failure.recipe = finding, smallest

    def _size(self, recipe: Recipe) -> tuple[int, int]:
        return len(recipe.get(OPERATIONS, ())), self.space.size(recipe)
