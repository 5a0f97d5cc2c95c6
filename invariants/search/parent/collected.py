"""Hold what searches or a loop have found about one subject. Its report is made from this."""

from collections.abc import Callable
from dataclasses import dataclass, field

from ...cases.searches import MEASURED, PINNED
from ...config.settings import Settings
from ...errors import CannotCheck
from ...judges.verdicts import Passed, RunAnswer, Skipped
from ...judges.wording import plural
from ...runtime.accelerators import lacks_a_gpu
from ...scenarios import needs
from ...scenarios.registry import INVARIANTS, Invariant
from ...subjects.binding import Binding, bind
from ..messages import Counts, Examined, Finding, Survey, Tally, Usability
from ..worker.trials import Trials
from .privacy import without_content

NEEDS_ROW_NUMBERS = "it needs many passes, over rows that carry their index"
NOT_CHECKED = "the subject could not be checked"


@dataclass(eq=False)
class Task:
    """A task is one search, with what its worker has said so far."""

    group: list[Invariant] = field(default_factory=list)
    run: Callable[[Trials], None] = lambda _: None
    real_ranks: bool = False
    counts: Counts = field(default_factory=Counts)
    findings: dict[tuple[str, str], Finding] = field(default_factory=dict)
    finished: bool = False
    n_jobs: int = 0  # queued or running
    n_stalls: int = 0
    builds_on: frozenset[str] = frozenset()  # it waits for what the searches of these invariants find
    is_large: bool = False  # it tries only large sizes

    @property
    def ids(self) -> frozenset[str]:
        return frozenset(invariant.id for invariant in self.group)

    def is_told_of(self, other: "Task") -> bool:
        """Say whether it is given another's findings. Those of large sizes do not bear on `lifecycle`."""
        return not (other.is_large and "lifecycle" in self.ids)


class Collected:
    def __init__(self, binding: Binding, asked: list[Invariant], settings: Settings) -> None:
        self.binding, self.asked, self.settings = binding, asked, settings
        self.survey: Survey | None = None
        self.examined: Examined | None = None
        self.error: CannotCheck | None = None
        self.usability = Usability()
        self.inapplicable: dict[str, str] = {}  # the reason, by invariant
        self.tasks = [Task()]  # the first holds what a survey or a loop has found
        self.notes: list[str] = []

    def add_examined(self, examined: Examined) -> None:
        """Take in what a loop of our own has shown. The invariants that it has no answer for are skipped."""
        self.examined = examined
        if examined.learned:
            self.binding = bind(self.binding.subject, examined.learned)
        self.tasks[0].findings |= examined.findings
        self.tasks[0].counts = Counts({name: Tally(count) for name, count in examined.counts.items()})
        self.notes += examined.notes
        for name, invariant in INVARIANTS.items():
            if name not in examined.answers:
                reason = needs.NO_PIN if invariant.search is PINNED else NEEDS_ROW_NUMBERS
                self.inapplicable.setdefault(name, reason)

    @property
    def findings(self) -> list[Finding]:
        """List one finding for each fault, from the invariant's own search where there is one."""
        ranked = [
            (bool(task.group) and finding.invariant not in task.ids, finding)
            for task in self.tasks
            for finding in task.findings.values()
            if not lacks_a_gpu(finding.message)
        ]
        found: dict[tuple[str, str], Finding] = {}
        for _, finding in sorted(ranked, key=lambda pair: (pair[0], pair[1].config.given.get("n", 0))):
            found.setdefault(finding.key, finding)
        are_numbered = bool(self.survey and not self.survey.offers.protocol.no_rows)
        are_numbered = not self.examined.quotes_rows if self.examined else are_numbered
        return [
            without_content(finding, self.binding, are_numbered, bool(self.examined))
            for finding in found.values()
        ]

    @property
    def distinct_findings(self) -> list[Finding]:
        """List the findings to report: those of the invariants that were asked for, with each crash once.

        A stall counts whatever was asked for, and so does a finding that stopped the survey.
        """
        asked = {one.id for one in self.asked} if self.survey or self.examined else set(INVARIANTS)
        order, claimed, kept = ["completes", *INVARIANTS], set[str](), []
        for finding in sorted(self.findings, key=lambda finding: order.index(finding.invariant)):
            if finding.signature not in claimed and (finding.invariant in asked or finding.is_stall):
                kept.append(finding)
            claimed |= {finding.signature} - {""}
        return kept

    @property
    def unjudged(self) -> str | None:
        """Give the reason why a run with no finding would still not be green, if there is one."""
        task = next((task for task in self.tasks if task.real_ranks and task.finished), None)
        if self.usability.problem or not task:
            return self.usability.problem or None
        tally = task.counts.tallies.get("completes", Tally())
        reasons = (tally.refused + tally.skipped).most_common(1)
        return f"no case ran on several real ranks: {reasons[0][0]}" if reasons and not tally.cases else None

    def tally(self, invariant: Invariant) -> Tally:
        return sum((task.counts.tallies.get(invariant.id, Tally()) for task in self.tasks), Tally())

    def answer(self, invariant: Invariant, is_fuzzing: bool, was_interrupted: bool) -> RunAnswer:
        """Give the answer for an invariant that has no finding to report."""
        if reason := self.inapplicable.get(invariant.id):
            return Skipped(reason)
        if self.error:
            return Skipped(NOT_CHECKED)
        if any(finding.invariant == invariant.id for finding in self.findings):
            return Skipped("it meets a crash that another invariant reports")
        if self.examined and invariant.id in self.examined.answers:
            return self.examined.answers[invariant.id]
        if asking := [task for task in self.tasks if invariant.id in task.counts.questions]:
            return asking[0].counts.questions[invariant.id]
        tally = self.tally(invariant)
        finished = [task.finished for task in self.tasks if invariant in task.group]
        if self.survey and (is_fuzzing or all(finished)):
            reason = self._why_no_case_counts(tally)
        else:
            reason = "too many of its cases already fail completes" if self.findings else "the time ran out"
        if reason and was_interrupted and not (finished and all(finished)):
            reason = f"the check was interrupted after {plural(tally.cases, 'case')}"
        return Skipped(reason) if reason else Passed(_evidence_of(invariant, tally))

    def _why_no_case_counts(self, tally: Tally) -> str | None:
        # It did fail, on cases where the failure is another's, so it has not been seen to hold.
        others = {needs.already_fail(name): name for name in INVARIANTS if name != "completes"}
        blamed = next((others[why] for why in tally.skipped if why in others), None)
        if blamed and all(finding.invariant != blamed for finding in self.distinct_findings):
            return needs.already_fail(blamed)
        if tally.cases:
            return None
        if tally.skipped:
            return tally.skipped.most_common(1)[0][0]
        return "the sampler refuses all of its cases" if tally.refused else "no case was tried"


def _evidence_of(invariant: Invariant, tally: Tally) -> str:
    """Say how many cases an invariant held on, and how far they went."""
    sizes = list(zip(tally.largest, ("rows", "ranks", "workers"), strict=True))
    sizes = sizes[1:] if invariant.search is MEASURED else sizes  # it scales each case up
    reach = ", ".join(f"{count:,} {unit}" for count, unit in sizes if count > 1)
    return plural(tally.cases, "case") + (f", with up to {reach}" if reach else "")
