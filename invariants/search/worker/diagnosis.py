"""From a first failure to its finding: its smallest case, severity and script, and what would permit it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from ...cases.case import Case
from ...cases.space import OPERATIONS, Recipe, Space
from ...probe.probe import Probe
from ...probe.record import OUT_OF_TIME
from ...runtime.passes import is_flat, rows_of
from ...runtime.torch_private import set_worker_info
from ...scenarios.registry import INVARIANTS
from ...scripts.calls import Calls
from ...subjects.binding import Binding
from ...subjects.observed import Kind
from ..messages import Finding, is_avoided
from . import severity
from .runner import TRIES, Runner, Status, Verdict
from .shrink import NOT_SMALLEST, shrink
from .trimming import trimmed

SECONDS_TO_SHRINK = 4
SECONDS_FOR_A_DECLARATION = 16  # over all that are tried
NOT_NARROWEST = "for lack of time, `if intended` for {} may be missing or too wide"
CASES_FOR_A_DECLARATION = 120  # of the grid, on which it must hold before it is suggested
MOST_REAL_RANKS = 4  # each is an interpreter that imports torch
# The usual ways to say that an edge is not meant to work, the narrowest first.
_ASSUMPTIONS = {
    "case.n > 1": {"n"},
    "case.n >= case.world_size": {"world_size"},
    "case.n >= case.batch_size": {"batch_size"},
    "case.n >= case.batch_size * case.world_size": {"batch_size", "world_size"},
}
FEWEST_STEPS = 4  # in a shrunk case whose share of lost rows matters, or a tail alone would lose as much


@dataclass
class Failure:
    """The smallest form so far of one fault."""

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
        again = self.runner.repeated(
            invariant, case, failure.recipe, 3 * TRIES * invariant.search.shrinks_special
        )
        again = [verdict for verdict in again if verdict.outcome is not Status.SKIPPED]
        if finding is not first and self.runner.in_reality(finding, case, failure.recipe) is not finding:
            finding = first
        finding = replace(
            finding,
            sometimes=any(verdict.outcome is not Status.FAILED for verdict in again),
            varies=any(
                not verdict.finding or verdict.finding.message != failure.finding.message for verdict in again
            ),
        )
        if failure.least_share:
            finding, others = severity.as_fault(finding, first), list[tuple[Finding, Recipe]]()
        else:
            finding, others = self._measured(finding, first, failure.recipe)
        with self.runner.setup.journal.limited(SECONDS_FOR_A_DECLARATION) as limit:
            intended = self._intended(finding, failure.recipe)
            if limit.is_up:
                self._note(NOT_NARROWEST.format(finding.invariant))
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
                runner = Runner(
                    replace(setup, only_worker=number, memo={}), self.runner.settings, frozenset()
                )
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
        found = {
            name: self.runner.attempt(INVARIANTS[name], case, recipe).finding
            for name in names
            if name in self.runner.applicable
        }
        return tuple(
            name for name, found_there in found.items() if found_there and found_there.invariant == name
        )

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
            return (
                replace(finding, signature=wanted.signature)
                if has_room and finding.share >= failure.least_share
                else None
            )
        return finding if finding and finding.key == wanted.key else None

    def _shrink(self, failure: Failure) -> None:
        start = failure.recipe
        is_cheap = not (self.runner.setup.real_ranks or self.runner.starts_workers(start))
        grid = self.grid if is_cheap and OPERATIONS not in start else ()
        smallest, was_cut_short = shrink(
            self.space, start, partial(self._still_fails, failure), SECONDS_TO_SHRINK, grid
        )
        if was_cut_short:
            self._note(NOT_SMALLEST.format(failure.finding.invariant))
        is_other = smallest is not failure.recipe
        if (
            is_other
            and (case := self.space.case(smallest))
            and (finding := self._again(failure, case, smallest))
        ):
            failure.finding, failure.recipe = finding, smallest

    def _intended(self, finding: Finding, recipe: Recipe) -> str:
        """Give the narrowest declaration under which the invariant holds, on this case and on many others."""
        invariant, setup = INVARIANTS[finding.invariant], self.runner.setup
        binding, is_of_one_pass = setup.binding, invariant.search.shared and not setup.real_ranks
        if invariant.id == "epochs" and binding.learned.epoch_method:
            return f'next_epoch="{binding.learned.epoch_method}"'
        is_told_no_epoch = setup.offers and not setup.offers.set_epoch
        if invariant.id == "epochs" and is_told_no_epoch and _has_a_length_of_its_own(binding):
            return 'known={"epochs": "one pass is the whole run"}'
        declarations = {
            ", ".join(f"{k}={v!r}".replace("'", '"') for k, v in promises.items()): promises
            for promises in (*invariant.permits, *([{"strict": False}] if binding.promises.strict else []))
        }
        if (
            finding.severity == "edge"
            and is_of_one_pass
            and finding.found_by == finding.invariant
            and not binding.promises.assume
        ):
            texts = [
                f"lambda case: {text}"
                for text, roles in _ASSUMPTIONS.items()
                if roles - {"n"} <= binding.roles
            ]
            declarations = {f"assume={text}": {"assume": eval(text)} for text in texts} | declarations
        others = (
            [
                *[recipe | {"n": n, "world_size": 8} for n in (2, 3, 5) if "world_size" in self.space.free],
                *self.grid[:CASES_FOR_A_DECLARATION],
            ]
            if is_of_one_pass
            else []
        )
        if ordinary := finding.ordinary:
            others = ([self.space.recipe_of(ordinary)] if is_of_one_pass else []) + others
        for text, declaration in declarations.items():
            space = self.space.of(binding.promising(**declaration))
            runner = Runner(
                replace(setup, binding=space.binding, cut_short=set()),
                self.runner.settings,
                self.runner.applicable,
            )
            if "assume" in declaration and space.case(recipe):
                continue
            if "windows" in declaration and not self._has_overlapping_windows(finding):
                continue
            cases = ((case, tried) for tried in [recipe, *others] if (case := space.case(tried)))
            verdicts = (
                runner.verdict(invariant, case, tried)
                for case, tried in cases
                if not is_avoided(case, self.avoided)
            )
            if declaration == {"length": "estimate"} or not any(
                verdict.outcome is Status.FAILED or verdict.reason == OUT_OF_TIME for verdict in verdicts
            ):
                return text
        return ""

    def _has_overlapping_windows(self, finding: Finding) -> bool:
        """Say whether batches share rows. Without that, a lost tail would pass for windows."""
        config, overlaps = finding.ordinary or finding.config, list[bool]()

        def look(probe: Probe) -> None:
            steps = probe.build().full_pass().value
            overlaps.append(not is_flat(steps) and len(set(rows_of(steps))) < len(rows_of(steps)))

        case, recipe = Case(config, self.space.binding), self.space.recipe_of(config)
        for tried in (case, *_with_other_options(case)):
            self.runner.attempt(replace(INVARIANTS["completes"], function=look), tried, recipe)
        return any(overlaps)

    def _note(self, text: str) -> None:
        self.runner.setup.notes.add(text)

    def _size(self, recipe: Recipe) -> tuple[int, int]:
        return len(recipe.get(OPERATIONS, ())), self.space.size(recipe)


def _with_other_options(case: Case) -> Iterator[Case]:
    """Give the case with each other value of one parameter that has no role."""
    for key, options in case.binding.fixed_options.items():
        if isinstance(options, list) and key not in case.binding.roles:
            yield from (case.but(**{key: value}) for value in options if type(value) is int)


def _has_a_length_of_its_own(binding: Binding) -> bool:
    """Say whether a parameter sets the length, and rows come again until it is reached."""
    effects = binding.observed.effects.values()
    return any(effect.kind is Kind.CAP and effect.coverage_at(None) == "any" for effect in effects)
