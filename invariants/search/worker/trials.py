"""Try recipes in a worker, count the verdicts, and turn a failure into its smallest finding."""

import gc
import multiprocessing
import re
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import lru_cache
from typing import Any

import hypothesis
from hypothesis.errors import HypothesisException

from ...cases.case import Case
from ...cases.space import Recipe
from ...runtime.workers import simulating_plain_loaders
from ...scenarios.registry import Invariant, selected
from ..messages import Counts, Survey, Tally, is_avoided
from ..pool import Send
from .diagnosis import Diagnoser, Failure
from .runner import CRASHED, TRIES, Runner, Status, Verdict

Explore = Callable[[Callable[[Recipe], None]], None]
SECONDS_BETWEEN_REPORTS = 0.25  # so that the progress line moves


class _Enough(BaseException):
    """Raising this makes Hypothesis stop."""


@lru_cache
def _without_figures(reason: str) -> str:
    return re.sub(r"\[.*\]|\d+(\.\d+)?", "N", reason.partition("\n")[0])[:200]


class Trials:
    """This tries recipes in one worker, and keeps their verdicts and findings.

    `found` has the key of each fault that is known already, and `avoided` the places of earlier stalls.
    `pace` is the factor on each time limit, and `until` the end of a run of `fuzz`.
    """

    def __init__(
        self,
        runner: Runner,
        survey: Survey,
        send: Send,
        found: set[tuple[str, str]],
        avoided: set[Any],
        pace: float,
        until: float,
    ) -> None:
        self.runner, self.setup, self.survey, self.send = runner, runner.setup, survey, send
        self.found, self.avoided, self.pace, self.until = found, avoided, pace, until
        self.space, self.grid = survey.space(self.setup.binding, runner.settings.seed), survey.grid
        self.tallies: dict[str, Tally] = {}
        self.failed = set[str]()  # the invariants whose search is over
        self.last_seconds, self.last_verdicts = 0.0, dict[str, Verdict]()  # on the last recipe, in CPU time
        self._unasked = {"completes"} - {invariant.id for invariant in selected(runner.settings.only)}
        self._seen: dict[str, set[str]] = {}  # the invariants that have met each case
        self._reported = time.monotonic()
        self._diagnoser = Diagnoser(self.runner, self.space, self.grid, self.avoided)
        self._ranks_crash = False  # at ordinary sizes, so that each further case would start them anew
        self.may_simulate = False  # the workers of a subject that is a loader
        self._has_simulated, self._n_real = False, Counter[str]()
        self.start_method = multiprocessing.get_start_method()  # of the user's DataLoader
        if self.survey.offers.protocol.runs_in_workers:
            multiprocessing.set_start_method("fork", force=True)  # the other ways take seconds a pass
        gc.set_threshold(20_000)  # most of what a case makes is freed when it ends

    @contextmanager
    def in_real_workers(self) -> Iterator[None]:
        """Run a block in real DataLoader workers, where cases that simulated ones met count as new."""
        simulated, self._seen = self._seen, {}
        with self.setup.in_real_workers():
            yield
        self._seen = simulated

    def is_over(self, group: list[Invariant]) -> bool:
        """Say whether to stop. `completes` keeps a shared search going only if it was asked for."""
        ids = {invariant.id for invariant in group}
        have_failed = (ids - self._unasked or ids) <= self.failed
        return have_failed or self._ranks_crash or time.monotonic() > self.until

    def visit(
        self, group: list[Invariant], recipe: Recipe, shrinks: bool = True, must_judge: bool = False
    ) -> list[str]:
        """Try a recipe. List the invariants for which it was not refused, nor skipped if they must judge."""
        accepted, failures = self._judged(group, recipe, must_judge)
        for failure in failures:
            self._diagnose(failure, shrinks)
        return accepted

    def generate(
        self,
        group: list[Invariant],
        explore: Explore,
        is_enough: Callable[[], bool],
        is_wanted: Callable[[Recipe], bool] = lambda _: True,
    ) -> bool:
        """Let Hypothesis choose recipes until one fails, and say whether one did."""
        failures: list[Failure] = []

        def visit(recipe: Recipe) -> None:
            if is_enough() or self.is_over(group):
                raise _Enough
            if is_wanted(recipe):
                accepted, new = self._judged(group, recipe)
                failures.extend(new)
                if new:
                    raise _Enough
                hypothesis.assume(bool(accepted))

        with suppress(_Enough, HypothesisException):
            explore(visit)
        for failure in failures:
            self._diagnose(failure, shrinks=True)
        return bool(failures)

    def report(self) -> None:
        self._reported = time.monotonic()
        setup = self.setup
        self.send(Counts(self.tallies, frozenset(setup.notes), frozenset(setup.cut_short), setup.questions))

    def _judged(
        self, group: list[Invariant], recipe: Recipe, must_judge: bool = False
    ) -> tuple[list[str], list[Failure]]:
        recipe = recipe if group[0].in_workers else self.space.without_workers(recipe)
        case, self.last_seconds, self.last_verdicts = self.space.case(recipe), 0.0, {}
        if case is None or is_avoided(case, self.avoided):
            return [], []
        seen = self._seen.setdefault(case.config.identity, set())
        due = [invariant for invariant in group if invariant.id not in seen]
        accepted, failures, of_all = [], [], None
        for invariant in due:
            # In a shared search `completes` comes first, and decides for the rest even once it has failed.
            if invariant.id in self.failed and invariant.id != "completes":
                continue
            seen.add(invariant.id)
            began = time.process_time()
            verdict = of_all or self._verdict(invariant, case, recipe)
            if (finding := verdict.finding) and finding.key not in self.found:
                if failure := self._confirmed(Failure(finding, recipe, tried={case.config.identity: True})):
                    failures.append(failure)
                if not failure or failure.finding is not finding:
                    verdict = Verdict(Status.SKIPPED, "real workers did otherwise than simulated ones")
            self._count(invariant, case, verdict, time.process_time() - began)
            if not (verdict.outcome is Status.REFUSED or (must_judge and verdict.outcome is Status.SKIPPED)):
                accepted.append(invariant.id)
            if invariant.id == "completes" and verdict.outcome is not Status.HELD:
                crashed = replace(verdict, outcome=Status.SKIPPED, reason=CRASHED)
                of_all = crashed if verdict.outcome is Status.FAILED else verdict
            elif verdict.outcome is Status.REFUSED and not (of_all or case.n_workers) and due[1:]:
                of_all = self.runner.refusal(case, recipe)
        if due and not group[0].search.shared:
            gc.collect()
            gc.freeze()  # what is left is caches, which each dropped pass would otherwise have walked
        if failures or time.monotonic() > self._reported + SECONDS_BETWEEN_REPORTS:
            self.report()
        return accepted, failures

    def _verdict(self, invariant: Invariant, case: Case, recipe: Recipe) -> Verdict:
        """Judge a case. After a loader's first few in real workers, simulated ones may clear the others."""
        if self.may_simulate and case.n_workers:
            if self._n_real[invariant.id] < max(1, invariant.search.n_real):
                self._n_real[invariant.id] += case.n_workers > 1
            else:
                with simulating_plain_loaders() as simulated:
                    verdict = self.runner.verdict(invariant, case, recipe, TRIES)
                self._has_simulated |= bool(simulated)
                if not (verdict.finding and self._has_simulated):
                    return verdict
                self.may_simulate = False
                self.setup.use_real_workers(True)
        return self.runner.verdict(invariant, case, recipe, TRIES)

    def _count(self, invariant: Invariant, case: Case, verdict: Verdict, seconds: float) -> None:
        tally = self.tallies.get(invariant.id) or self.tallies.setdefault(invariant.id, Tally())
        tally.seconds += seconds
        self.last_seconds += seconds
        self.last_verdicts[invariant.id] = verdict
        if verdict.outcome is Status.REFUSED:
            tally.refused[_without_figures(verdict.reason)] += 1
        elif verdict.outcome is Status.SKIPPED:
            tally.skipped[verdict.reason] += 1
        else:
            tally.cases += 1
            tally.largest = tuple(map(max, tally.largest, (case.n or 0, case.world_size, case.n_workers)))

    def _confirmed(self, failure: Failure) -> Failure | None:
        """Give the failure as real workers have it, if that is news."""
        if not (case := self.space.case(failure.recipe)):
            return None
        finding = self.runner.in_reality(failure.finding, case, failure.recipe)
        if finding is not failure.finding:
            self.setup.use_real_workers(True)  # the simulation has been wrong, so it is used no more
        if not finding or finding.key in self.found:
            return None
        self.found.add(finding.key)
        self.failed.add(finding.invariant)
        self.send(finding)  # now, since shrinking may not survive
        return replace(failure, finding=finding)

    def _diagnose(self, failure: Failure, shrinks: bool) -> None:
        with self.setup.journal.limited():
            finding, others = self._diagnoser.diagnosed(failure, shrinks)
        self.send(finding)
        if self.setup.real_ranks and (finding.invariant, finding.severity) == ("completes", "fault"):
            self._ranks_crash = True
        if finding.is_minor:
            self.setup.minor_kinds.add(finding.signature)
            self.failed.discard(finding.invariant)
        for other in others:
            if other.finding.key not in self.found and (confirmed := self._confirmed(other)):
                self._diagnose(confirmed, shrinks=True)
