"""One subject's audit: its survey on small cases, then every rank of the real one."""

import math
from collections import Counter
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from ...config.settings import Settings
from ...errors import CannotCheck
from ...reports.assembly import report_of
from ...reports.model import Report
from ...search.messages import Counts as TaskCounts
from ...search.messages import Finding, Stall, Survey, Tally
from ...search.parent.gate import Gate, Progress, Watch
from ...search.parent.plan import Plan, Task
from ...search.pool import Job, Pool, Send
from ...search.worker.runner import Outcome, Verdict
from ...subjects.binding import bind
from ...subjects.targets import Target
from ..probe.journal import Journal
from ..probe.protocols import INDEX, Offers
from ..probe.setup import Setup
from ..scenarios import needs
from .counting import Counts
from .figures import figures_of
from .judging import Judged
from .ranks import Chunk, Ended, Problem, run_rank
from .run import Run, for_survey, run_of, values_for
from .scripts import Scripts

SECONDS_IN_A_SCRIPT = 86_400  # that a script waits for a pass, where the audit had no limit


@dataclass(frozen=True)
class Audit:
    report: Report
    counts: Counts | None  # None where some rank did not reach its end


def audited(
    target: Target, texts: dict[str, str], epochs: int, usual: Settings, limits: Settings, watch: Watch
) -> Audit:
    """The survey keeps the `usual` limits, which are made for small cases."""
    values = values_for(target.subject, texts)
    small, can_survey = for_survey(target.subject, values)
    gate = Gate([replace(target, subject=small, discovered=False)], usual)
    if isinstance(plan := gate.attempts[0], CannotCheck):
        raise CannotCheck(str(plan).partition(". ")[0] + "; give each with --set NAME=VALUE")
    gate.notes, plan.asked = [], []
    if can_survey:
        gate.run()
    binding = plan.binding if plan.survey else bind(small)
    run = run_of(binding, target.subject, values, epochs)
    ranks = Ranks(run, plan.survey, limits).finished(watch)
    if ranks.failure and (listed := run.with_lists()):
        del ranks
        ranks = Ranks(listed, plan.survey, limits).finished(watch)
    plan.asked = gate.asked = [each for each in gate.asked if each.search.shared]
    if not plan.asked:
        raise CannotCheck("an audit applies only the invariants of one pass, and --only names none")
    _diagnose(plan, ranks)
    report = report_of(gate)
    counts = None if ranks.failure else ranks.counts
    subject = replace(report.subjects[0], figures=figures_of(counts) if counts else None, never_varied=[])
    return Audit(replace(report, subjects=[subject]), counts)


class Ranks:
    """Each rank has a process of its own, as in the real run."""

    def __init__(self, run: Run, survey: Survey | None, settings: Settings) -> None:
        self.run, self.survey, self.pool, self.counts = run, survey, Pool(settings), Counts(run)
        self.offers: Offers | None = survey.offers if survey else None
        self.problems: list[tuple[int, Problem]] = []
        self.failure: tuple[int, Verdict | Stall] | None = None
        self.n_ended = Counter[int]()

    def setup(self, journal: Journal) -> Setup:
        if self.survey:
            return self.survey.setup(self.run.case.binding, journal, real_workers=True)
        return Setup(self.run.case.binding, journal, real_workers=True)

    def finished(self, watch: Watch) -> "Ranks":
        _ = self.run.expected, self.run.lengths  # made once, for the workers to inherit
        for rank in range(self.run.case.world_size):
            work, receive, end = (partial(each, rank) for each in (self._work, self._receive, self._end))
            self.pool.queue.append(Job(work, receive, end, lambda: not self.failure))
        self.pool.run(lambda: watch(self._progress))
        return self

    def _progress(self) -> Progress:
        run, n_passes = self.run, self.n_ended.total()
        by_rows = sum(min(0.99, each.yielded / run.case.n) for each in self.counts.epochs)
        return Progress(
            max(by_rows, n_passes / run.case.world_size) / run.epochs, n_passes, len(self.problems)
        )

    def _work(self, rank: int, journal: Journal, send: Send) -> None:
        run_rank(self.run, rank, self.setup(journal), self.pool.settings, send)

    def _receive(self, rank: int, message: Any) -> None:
        match message:
            case Chunk():
                self.counts.add(rank, message)
            case Ended():
                self.counts.epochs[message.epoch].ranks[rank].length = message.length
                self.n_ended[rank] += 1
            case Problem():
                self.problems.append((rank, message))
            case Offers():
                self.offers = message
            case _:
                self.failure = self.failure or (rank, message)

    def _end(self, rank: int, ending: Stall | CannotCheck | None) -> None:
        if isinstance(ending, CannotCheck):
            raise ending
        if ending:
            self.failure = self.failure or (rank, ending)


def _diagnose(plan: Plan, ranks: Ranks) -> None:
    """Leaves the plan as a search of this one case would, so that the report is the usual one."""
    run, limits = ranks.run, ranks.pool.settings
    offers = ranks.offers or Offers(INDEX, None, False, None)
    plan.notes = run.notes + (
        ["it was not tried on small cases first, so nothing was inferred"] if not plan.survey else []
    )
    plan.binding, plan.error = run.case.binding, None
    plan.survey = plan.survey or Survey(
        learned=plan.binding.learned,
        offers=offers,
        has_mask=False,
        is_torchs=True,
        sized=True,
        samples={},
        grid=[],
        drawn=[],
        imports=[],
    )
    plan.settings = replace(
        limits, timeout=limits.timeout if math.isfinite(limits.timeout) else SECONDS_IN_A_SCRIPT
    )
    facts = needs.Facts(offers.protocol, plan.binding, False)
    reasons = {each.id: next(filter(None, (need(facts) for need in each.needs)), "") for each in plan.asked}
    scripts = Scripts(run, replace(ranks.setup(Journal(math.inf)), offers=offers))
    if ranks.failure:
        findings = [_of_failure(*ranks.failure, ranks.n_ended, scripts)]
        reasons = {name: "the run does not complete" for name in reasons if name != "completes"}
    else:
        judged = Judged(ranks.counts, scripts)
        firsts = {
            each.invariant: (rank, each) for rank, each in sorted(ranks.problems, key=_order, reverse=True)
        }
        findings = [*(scripts.of_problem(*each) for each in firsts.values()), *judged.findings]
        reasons = judged.skipped | {name: reason for name, reason in reasons.items() if reason}
        plan.notes += judged.notes
    plan.inapplicable = reasons
    findings = [replace(each, ordinary=run.case.config) for each in findings]
    task = Task(plan.asked, lambda _: None, finished=True)
    task.counts = TaskCounts(
        {each.id: Tally(1) for each in plan.asked if each.id not in reasons}, frozenset()
    )
    task.findings = {each.key: each for each in reversed(findings) if each.invariant not in reasons}
    plan.tasks = [task]


def _order(found: tuple[int, Problem]) -> tuple[int, int]:
    return found[1].epoch, found[0]


def _of_failure(rank: int, failure: Verdict | Stall, n_ended: Counter[int], scripts: Scripts) -> Finding:
    if isinstance(failure, Verdict) and not failure.finding:
        refuses = "it refuses this configuration: " if failure.outcome is Outcome.REFUSED else ""
        raise CannotCheck(refuses + failure.reason)
    if isinstance(failure, Stall) and failure.trial is None:
        raise CannotCheck(f"before the sampler was built, {failure.message}")
    assert failure.finding
    epoch, config = min(n_ended[rank], scripts.run.epochs - 1), scripts.run.case.config
    return replace(failure.finding, config=config, lines=scripts.lines(epoch, rank))
