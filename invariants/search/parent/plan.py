"""The jobs of one subject, from its survey to its last search, and what they have said."""

import importlib
import math
import sys
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from typing import Any

from ...cases.case import Case
from ...cases.limits import refuse_real_data
from ...cases.searches import APART, ELSEWHERE, IN_PROCESSES, LARGE, OBSERVED, PINNED, Search
from ...config.settings import Settings
from ...errors import CannotCheck
from ...judges.verdicts import RunAnswer
from ...loops.examination import Examination, may_hold_data
from ...probe.collectives import NEEDS_REAL_RANKS
from ...probe.journal import Journal
from ...probe.placement import SECONDS_TO_START
from ...runtime.accelerators import NEEDS_GPU, is_caused_by_the_fork
from ...scenarios import needs
from ...scenarios.lifecycle import BUILDS_ON
from ...scenarios.registry import INVARIANTS, Invariant
from ...stored.guards import Guards
from ...subjects.binding import Binding, bind
from ...survey.survey import survey
from .. import prestart
from ..messages import (
    SEVERAL_RANKS,
    Counts,
    Examined,
    Finding,
    HoldsData,
    Reading,
    Stall,
    Survey,
    Tally,
    Usability,
    place,
)
from ..pool import Job, Pool, Send
from ..worker.replaying import replay_pin
from ..worker.search import FULL_PACE, pace, search, usual_seconds
from ..worker.stalls import shrink_stall
from ..worker.trials import Assignment, Trials
from ..worker.usability import try_out
from . import real_data
from .privacy import without_content
from .task import Task, distinct, findings_of

# Each stall costs a process, and a hang a whole timeout, so the subject is given up after so many.
MOST_STALLS = {"hang": 2, "memory": 3, "runaway": 4, "death": 6, SEVERAL_RANKS: 12}
MOST_RETRIES = 8  # of one search, which may stall again and again at sizes that are avoided already
FIRST = "resume"  # its search is the longest, where there is a state to save
OUT_OF_SCOPE = "only other subjects list it under invariants="


class Plan:
    """A plan queues one subject's survey, then its searches, and collects what their workers send."""

    def __init__(
        self,
        binding: Binding,
        asked: list[Invariant],
        guards: Guards,
        pool: Pool,
        out_of_scope: set[str],
        until: float = math.inf,
    ) -> None:
        self.binding, self.asked, self.pool, self.until = binding, asked, pool, until
        self.settings: Settings = pool.settings
        refuse_real_data(binding)
        self.pin = guards.pin
        self.survey: Survey | None = None
        self.error: CannotCheck | None = None
        self.inapplicable = dict.fromkeys(out_of_scope, OUT_OF_SCOPE)
        self.tasks = [Task([], lambda _: None)]  # the first holds the survey's findings
        self.notes: list[str] = []
        self.n_running = 0
        self.on_finding: Callable[[Finding], None] = lambda _: None
        self._saved = guards.cases
        self._avoided: set[Any] = set()
        self._stalls = Counter[str]()
        self._seconds_planned = 0.0
        self._later: list[Task] = []
        self._usability = Usability()
        self._on_real_ranks: Task | None = None
        ids = frozenset(invariant.id for invariant in asked)
        of_contents = self.pin if self.pin and self.pin.is_of_contents else None
        self.examination = Examination(binding, ids, self.settings, of_contents)
        self.may_hold_data = may_hold_data(binding) and not binding.example  # or the survey tells
        self.examined: Examined | None = None
        self.answers: dict[str, RunAnswer] = {}  # of the judges, where a loop of our own made the passes
        self.reading: Reading | None = None
        self._start_survey()

    @property
    def is_given_up(self) -> bool:
        return bool(self.error) or any(self._stalls[kind] >= most for kind, most in MOST_STALLS.items())

    @property
    def is_on_first_search(self) -> bool:
        return bool(self._later)

    @property
    def findings(self) -> list[Finding]:
        found = [finding for finding in findings_of(self.tasks) if not is_caused_by_the_fork(finding.message)]
        are_numbered = bool(self.survey and not self.examined and not self.survey.offers.protocol.no_rows)
        return [without_content(finding, self.binding, are_numbered) for finding in found]

    @property
    def distinct_findings(self) -> list[Finding]:
        """List the findings to report. One that stopped the survey counts whatever was asked for."""
        return distinct(
            self.findings, {invariant.id for invariant in self.asked} if self.survey else set(INVARIANTS)
        )

    @property
    def unjudged(self) -> str | None:
        """Give the reason why a run with no finding would still not be green, if there is one."""
        task = self._on_real_ranks
        if self._usability.problem or not (task and task.finished):
            return self._usability.problem or None
        tally = task.counts.tallies.get("completes", Tally())
        reasons = (tally.refused + tally.skipped).most_common(1)
        return f"no case ran on several real ranks: {reasons[0][0]}" if reasons and not tally.cases else None

    def submit(self, task: Task, retries: bool = True, is_urgent: bool = False) -> None:
        self.tasks.append(task)
        retry = partial(self._retry, task) if retries else None
        self._queue(task, partial(self._work, task), retry, is_urgent)

    def _retry(self, task: Task) -> None:
        self._queue(task, partial(self._work, task), partial(self._retry, task))

    def _start_survey(self) -> None:
        def work(journal: Journal, send: Send) -> None:
            try:
                examined = self.examination.run(journal, send) if self.may_hold_data else None
                send(examined or survey(self.binding, self.settings, journal, self._avoided))
            except HoldsData as sign:
                sized = self.examination.with_size(bind(self.binding.subject, sign.learned), journal)
                if not (examined := sized.run(journal, send) if sized else None):
                    raise (
                        CannotCheck(f"{sign} ({sized.failure})") if sized and sized.failure else sign
                    ) from None
                send(replace(examined, learned=sign.learned))

        self._queue(self.tasks[0], work, self._start_survey)

    def _queue(
        self,
        task: Task,
        work: Callable[[Journal, Send], None],
        retry: Callable[[], None] | None,
        is_urgent: bool = False,
    ) -> None:
        """Queue a job for a task. A job that is not retried is not held back by earlier stalls either."""
        started = False

        def is_wanted() -> bool:
            nonlocal started
            started = not self.error and not (retry and self.is_given_up)
            return started

        def end(ending: Stall | CannotCheck | None) -> None:
            task.finished = started and ending is None
            if isinstance(ending, CannotCheck):
                self.error = self.error or ending
            elif ending:
                self._stalled(task, ending, retry)
            if any(is_caused_by_the_fork(finding.message) for finding in findings_of(self.tasks)):
                self.error = CannotCheck(NEEDS_GPU)
            self.n_running -= 1
            task.n_jobs -= 1
            self._submit_later_ones()

        self.n_running += 1
        task.n_jobs += 1
        job = Job(work, partial(self._receive, task), end, is_wanted)
        self.pool.queue.appendleft(job) if is_urgent else self.pool.queue.append(job)

    def _submit_later_ones(self) -> None:
        """Start each search that was waiting for others, as soon as those have ended."""
        for later in list(self._later):
            if not any(task.n_jobs and (not task.group or later.builds_on & task.ids) for task in self.tasks):
                self._later.remove(later)
                self.submit(later, is_urgent=True)

    def _receive(
        self, task: Task, message: Survey | Finding | Counts | Usability | Reading | Examined
    ) -> None:
        if isinstance(message, Reading):
            self.reading = message
            if message.announcement:
                print(f"{self.binding.subject.name}: {message.announcement}", file=sys.stderr, flush=True)
        elif isinstance(message, Examined):
            self._conclude(message)
            self._survey_for_row_numbers()
        elif isinstance(message, Counts):
            task.counts = message
            if NEEDS_REAL_RANKS in message.tallies.get("completes", Tally()).skipped:
                self._start_real_ranks()
        elif isinstance(message, Usability):
            self._usability = message
            if message.needs_real_ranks:
                self._start_real_ranks()
        elif isinstance(message, Finding):
            self.binding = bind(self.binding.subject, message.learned) if message.learned else self.binding
            task.findings[message.key] = message
            self.on_finding(message)
        elif self.examined:
            self._plan_for_row_numbers(message)
        else:
            self.survey, self.binding = message, bind(self.binding.subject, message.learned)
            self._plan(message)

    def _conclude(self, examined: Examined) -> None:
        self.examined, self.survey = examined, real_data.as_survey(examined, self.binding)
        self.binding = bind(self.binding.subject, self.survey.learned)
        self.inapplicable = real_data.reasons_to_skip(examined) | self.inapplicable
        self.tasks.append(real_data.as_task(examined))
        self.notes += examined.notes
        self.answers = examined.answers

    @property
    def _for_row_numbers(self) -> list[Invariant]:
        return real_data.left_for_a_search(self.examination, self.asked, bool(self.pin))

    def _survey_for_row_numbers(self) -> None:
        def work(journal: Journal, send: Send) -> None:
            found = None
            with suppress(CannotCheck):
                found = survey(self.binding, self.settings, journal, self._avoided, needs_size=False)
            if isinstance(found, Survey) and not found.offers.protocol.no_rows:
                send(found)
            elif self.pin and any(invariant.search is PINNED for invariant in self._for_row_numbers):
                raise CannotCheck(
                    "its pin is of row numbers, and its items hold none; "
                    f"if that is meant, pin again: samplercheck pin {self.pin.target}"
                )

        if self._for_row_numbers:
            self._queue(self.tasks[0], work, None)

    def _plan_for_row_numbers(self, survey: Survey) -> None:
        assert self.survey
        self.survey = replace(survey, contract=self.survey.contract)
        self.binding = bind(self.binding.subject, survey.learned)
        for invariant in self._for_row_numbers:
            if reason := self._reason_to_skip(invariant):
                self.inapplicable[invariant.id] = reason
            elif self.inapplicable.get(invariant.id) != OUT_OF_SCOPE:
                del self.inapplicable[invariant.id]
                self.submit(self._task([invariant], invariant.search))

    def _reason_to_skip(self, invariant: Invariant) -> str | None:
        assert self.survey
        protocol, has_mask = self.survey.offers.protocol, self.survey.has_mask
        facts = needs.SubjectFacts(protocol, self.binding, self.settings.processes, has_mask, bool(self.pin))
        return next(filter(None, (need(facts) for need in invariant.needs)), None)

    def _watch_transforms(self) -> None:
        """Queue the passes that look for cloned randomness in the parts of an item beside its rows."""
        task = Task([INVARIANTS["independent-draws"]], lambda _: None)

        def work(journal: Journal, send: Send) -> None:
            sized = self.examination.with_size(self.binding, journal)
            answers = sized.of_transforms(journal) if sized else []
            for answer in filter(None, answers):
                send(answer)
            send(Counts({"independent-draws": Tally(len(answers))}, frozenset()))

        self.tasks.append(task)
        self._queue(task, work, None)

    def _stalled(self, task: Task, stall: Stall, retry: Callable[[], None] | None) -> None:
        if stall.trial is None:
            self.error = CannotCheck(f"before any case was tried, {stall.message}")
            return
        task.n_stalls += 1
        retry = retry if task.n_stalls <= MOST_RETRIES else None
        if stall.waits_for_ranks and retry:
            self._avoided.add(SEVERAL_RANKS)
            self._stalls[SEVERAL_RANKS] += 1
            self._start_real_ranks()
            return retry()
        finding = stall.finding
        case = Case(finding.config, self.binding)
        is_new = all(earlier.key != finding.key for earlier in self.findings)
        self._stalls[stall.kind] += place(case) not in self._avoided
        self._avoided.add(place(case))
        if finding.key not in task.findings:
            self._receive(task, finding)
        if is_new and self.survey and not task.real_ranks:
            self.tasks.append(shrinking := Task([], lambda _: None))
            task.findings.pop(finding.key)
            shrinking.findings[finding.key] = finding
            self._queue(
                shrinking, partial(shrink_stall, stall, self.binding, self.survey, self.settings), None
            )
        if retry:
            retry()

    def _plan(self, survey: Survey) -> None:
        """Queue a search for each invariant that applies, and hold back those that build on others."""
        for name in survey.imports:
            importlib.import_module(name)
        for invariant in INVARIANTS.values():
            if reason := self._reason_to_skip(invariant):
                self.inapplicable[invariant.id] = reason
        ids = {invariant.id for invariant in self.asked} - self.inapplicable.keys()
        ids |= set(BUILDS_ON) - self.inapplicable.keys() if "lifecycle" in ids else set()
        running = [invariant for invariant in INVARIANTS.values() if invariant.id in ids]
        if has_shared := any(invariant.search.shared for invariant in running):
            self.submit(self._task(_of_one_pass(running), OBSERVED))
            self._hold_back(self._task(_of_one_pass(running), LARGE), "completes")
        if (self.settings.processes and has_shared) or SEVERAL_RANKS in self._avoided:
            self._start_real_ranks()
        if not self.settings.replays:
            self._hold_back(Task([], partial(try_out, INVARIANTS["completes"] in self.asked)), "completes")
        if "independent-draws" in ids and survey.offers.protocol.reads_data and survey.has_noise:
            self._watch_transforms()
        for group in _scenario_groups(running, "num_workers" in self.binding.roles):
            task = self._task(group, group[0].search)
            if group[0].id == "lifecycle":
                self._hold_back(task, *BUILDS_ON)
            else:
                self.submit(task)

    def _hold_back(self, task: Task, *builds_on: str) -> None:
        self._later.append(replace(task, builds_on=frozenset(builds_on)))

    def _start_real_ranks(self) -> None:
        """Queue one job on real ranks, for the invariants that read a pass of every rank."""
        if self._on_real_ranks or not self.survey or "world_size" not in self.binding.roles:
            return
        if not find_spec("torch"):
            raise CannotCheck("--processes needs torch.distributed, but torch is not installed")
        asked = [invariant for invariant in self.asked if invariant.id not in self.inapplicable]
        searches = [(_of_one_pass(asked), IN_PROCESSES)]
        searches += [([invariant], APART) for invariant in asked if invariant.search is APART]

        def run(trials: Trials) -> None:
            for group, how in searches:
                search(group, how, [], trials)

        self._on_real_ranks = Task(
            [invariant for group, _ in searches for invariant in group], run, real_ranks=True
        )
        self.submit(self._on_real_ranks)

    def _task(self, group: list[Invariant], how: Search) -> Task:
        if how is PINNED and self.pin:
            return Task(group, partial(replay_pin, group, self.pin))
        task = Task(group, partial(search, group, how, self._saved))
        task.interpreter = prestart.claim() if how is ELSEWHERE else None
        self._seconds_planned += usual_seconds(group, how, self.binding)
        return task

    def _work(self, task: Task, journal: Journal, send: Send) -> None:
        assert self.survey
        applicable = frozenset(INVARIANTS.keys() - self.inapplicable.keys())
        # An invariant's own search gives its smallest case, so it looks for a known fault again.
        own = frozenset() if task.builds_on & task.ids else task.ids
        found = frozenset(earlier.key for earlier in self.findings if earlier.invariant not in own)
        assignment = Assignment(
            self.binding,
            self.survey,
            self.settings,
            applicable,
            found,
            self._avoided,
            self.until,
            task.real_ranks,
            FULL_PACE if task.real_ranks else pace(self._seconds_planned, self.survey.seconds_to_start),
        )
        if task.interpreter:
            journal.expect_progress(SECONDS_TO_START)
            prestart.adopt(task.interpreter)
        Trials(assignment, journal, send).run(task.run)


def _of_one_pass(invariants: list[Invariant]) -> list[Invariant]:
    """Pick the invariants that read the same passes. `completes` always leads them, since it makes those."""
    completes = INVARIANTS["completes"]
    return [completes, *(other for other in invariants if other.search.shared and other is not completes)]


def _scenario_groups(invariants: list[Invariant], has_workers: bool) -> list[list[Invariant]]:
    """Group the other invariants into jobs. Short scenarios share one, or two where some start workers."""
    groups: dict[object, list[Invariant]] = {}
    for invariant in sorted(invariants, key=lambda one: (one.id != FIRST, one.id not in BUILDS_ON)):
        if not invariant.search.shared:
            key = (invariant.in_workers and has_workers) if invariant.search.together else invariant.id
            groups.setdefault(key, []).append(invariant)
    return list(groups.values())
