"""Plan the jobs of one subject, from its survey to its last search, and take in what they say."""

import importlib
import math
import sys
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from typing import Any

from ...cases.case import Case
from ...cases.limits import refuse_real_data
from ...cases.searches import APART, IN_PROCESSES, LARGE, OBSERVED, PINNED, Search
from ...errors import CannotCheck
from ...loops.examination import Examination
from ...probe.collectives import NEEDS_REAL_RANKS
from ...probe.journal import Journal
from ...probe.stopwatch import Stopwatch
from ...runtime.accelerators import NEEDS_GPU, lacks_a_gpu
from ...scenarios import needs
from ...scenarios.lifecycle import BUILDS_ON
from ...scenarios.registry import INVARIANTS, Invariant
from ...stored.guards import Guards
from ...subjects.binding import bind
from ...survey.survey import survey
from ..messages import (
    SEVERAL_RANKS,
    Counts,
    Examined,
    Finding,
    HoldsData,
    ReadProgress,
    Stall,
    Survey,
    Tally,
    Usability,
    place,
)
from ..pool import Job, Pool, Send
from ..worker.replaying import replay_pin
from ..worker.runner import Runner
from ..worker.search import FULL_PACE, SLOW_START, pace, search, usual_seconds
from ..worker.stalls import shrink_stall, skip_hangs
from ..worker.trials import Trials
from ..worker.usability import try_out
from .collected import Collected, Task

# Each stall costs a process, and a hang a whole timeout, so the subject is given up after so many.
MOST_STALLS = {"hang": 2, "memory": 3, "runaway": 4, "death": 6, SEVERAL_RANKS: 12}
MOST_RETRIES = 8  # of one search, which may stall again and again at sizes that are avoided already
USUAL_START = 0.003  # seconds to build a sampler and begin a pass, until the survey has measured that
FIRST = "resume"  # its search is the longest, where there is a state to save
OUT_OF_SCOPE = "only other subjects list it under invariants="


class Plan(Collected):
    """A plan queues one subject's survey, then its searches, and collects what their workers send."""

    def __init__(
        self,
        examination: Examination,
        asked: list[Invariant],
        pool: Pool,
        guards: Guards | None = None,
        out_of_scope: Iterable[str] = (),
        until: float = math.inf,
    ) -> None:
        super().__init__(examination.binding, asked, pool.settings)
        refuse_real_data(self.binding)
        self.examination, self.pool, self.until = examination, pool, until
        self.pin, self._saved = (guards.pin, guards.cases) if guards else (None, [])
        self.inapplicable = dict.fromkeys(out_of_scope, OUT_OF_SCOPE)
        self.reading: ReadProgress | None = None
        self.on_finding: Callable[[Finding], None] = lambda _: None
        self._avoided: set[Any] = set()
        self._stalls = Counter[str]()
        self._seconds_planned = 0.0
        self._later: list[Task] = []
        self._queue(self.tasks[0], self._take_a_first_look)

    @property
    def n_running(self) -> int:
        return sum(task.n_jobs for task in self.tasks)

    @property
    def is_given_up(self) -> bool:
        # The jobs that run when the first hang is seen cannot yet skip the cases that hang.
        unwarned = Counter(hang=self.settings.jobs - 1 if self.survey else 0)
        return any(self._stalls[kind] >= most + unwarned[kind] for kind, most in MOST_STALLS.items())

    @property
    def is_on_first_search(self) -> bool:
        return bool(self._later)

    def submit(self, task: Task, retries: bool = True, is_urgent: bool = False) -> None:
        self.tasks.append(task)
        self._queue(task, partial(self._work, task), retries, is_urgent)

    def _take_a_first_look(self, journal: Journal, send: Send) -> None:
        """Examine a subject that holds real data, and survey any other. This runs in a worker."""
        try:
            examined = self.examination.run(journal, send) if self.examination.may_hold_data else None
            send(examined or self._surveyed(journal))
        except HoldsData as sign:
            sized = self.examination.with_size(bind(self.binding.subject, sign.learned), journal)
            if not (examined := sized.run(journal, send) if sized else None):
                raise CannotCheck(f"{sign} ({sized.failure})") if sized and sized.failure else sign from None
            send(replace(examined, learned=sign.learned))

    def _surveyed(self, journal: Journal) -> Survey | Finding:
        watch = Stopwatch()
        if self._stalls["hang"]:
            skip_hangs(journal, USUAL_START)
        found = survey(self.binding, self.settings, journal, self._avoided)
        if isinstance(found, Survey) and found.seconds_to_start > SLOW_START:
            return replace(found, mostly_waits=watch.cpu_seconds < watch.seconds / 2)
        return found

    def _queue(
        self, task: Task, work: Callable[[Journal, Send], None], retries: bool = True, is_urgent: bool = False
    ) -> None:
        """Queue a job for a task. A job that is not retried is not held back by earlier stalls either."""
        started = False

        def is_wanted() -> bool:
            nonlocal started
            started = not self.error and not (retries and self.is_given_up)
            return started

        def end(ending: Stall | CannotCheck | None) -> None:
            task.finished = started and ending is None
            if isinstance(ending, CannotCheck):
                self.error = self.error or ending
            elif ending and ending.trial is None:
                self.error = CannotCheck(f"before any case was tried, {ending.message}")
            elif ending:
                task.n_stalls += 1
                is_retried = retries and task.n_stalls <= MOST_RETRIES
                self._note_stall(task, ending, is_retried)
                if is_retried:
                    self._queue(task, work)
            task.n_jobs -= 1
            self._submit_later_ones()

        task.n_jobs += 1
        job = Job(work, partial(self._receive, task), end, is_wanted)
        self.pool.queue.appendleft(job) if is_urgent else self.pool.queue.append(job)

    def _submit_later_ones(self) -> None:
        """Start each search that was waiting for others, as soon as those have ended."""
        for later in list(self._later):
            running = (task for task in self.tasks if task.n_jobs and later.is_told_of(task))
            if not any(not task.group or later.builds_on & task.ids for task in running):
                self._later.remove(later)
                self.submit(later, is_urgent=True)

    def _receive(
        self, task: Task, message: Survey | Finding | Counts | Usability | ReadProgress | Examined
    ) -> None:
        match message:
            case ReadProgress():
                self.reading = message
                if message.announcement:
                    print(f"{self.binding.subject.name}: {message.announcement}", file=sys.stderr, flush=True)
            case Examined():
                self.add_examined(message)
                self._note_use_of_the_gpu(message.findings.values())
                if self._for_row_numbers:
                    self._queue(task, self._survey_for_row_numbers, retries=False)
            case Survey():
                self.survey, self.binding = message, bind(self.binding.subject, message.learned)
                self._plan_for_row_numbers() if self.examined else self._plan(message)
            case Counts():
                task.counts = message
                if NEEDS_REAL_RANKS in message.tallies.get("completes", Tally()).skipped:
                    self._start_real_ranks()
            case Usability():
                self.usability = message
                if message.needs_real_ranks:
                    self._start_real_ranks()
            case Finding():
                if message.learned:
                    self.binding = bind(self.binding.subject, message.learned)
                task.findings[message.key] = message
                self._note_use_of_the_gpu([message])
                self.on_finding(message)

    def _note_use_of_the_gpu(self, findings: Iterable[Finding]) -> None:
        if any(lacks_a_gpu(finding.message) for finding in findings):
            self.error = CannotCheck(NEEDS_GPU)

    @property
    def _for_row_numbers(self) -> list[Invariant]:
        """List the invariants that real data cannot judge, and that a search can if its items are numbers."""
        has_pin_of_numbers = bool(self.pin and not self.pin.is_of_contents)
        return [
            invariant
            for invariant in self.asked
            if not invariant.is_builtin or (has_pin_of_numbers and invariant.search is PINNED)
        ]

    def _survey_for_row_numbers(self, journal: Journal, send: Send) -> None:
        with suppress(CannotCheck):
            found = survey(self.binding, self.settings, journal, self._avoided, needs_size=False)
            if isinstance(found, Survey) and not found.offers.protocol.no_rows:
                return send(found)
        if self.pin and any(invariant.search is PINNED for invariant in self._for_row_numbers):
            raise CannotCheck(
                "its pin is of row numbers, and its items hold none; "
                f"if that is meant, pin again: samplercheck pin {self.pin.target}"
            )

    def _plan_for_row_numbers(self) -> None:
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
        task = Task([INVARIANTS["independent-draws"]])

        def work(journal: Journal, send: Send) -> None:
            sized = self.examination.with_size(self.binding, journal)
            answers = sized.of_transforms(journal) if sized else []
            for answer in filter(None, answers):
                send(answer)
            send(Counts({"independent-draws": Tally(len(answers))}))

        self.tasks.append(task)
        self._queue(task, work, retries=False)

    def _note_stall(self, task: Task, stall: Stall, is_retried: bool) -> None:
        """Make a stall's finding, have it shrunk, and keep later jobs away from its case."""
        if stall.waits_for_ranks and is_retried:
            self._avoided.add(SEVERAL_RANKS)
            self._stalls[SEVERAL_RANKS] += 1
            return self._start_real_ranks()
        finding = stall.finding
        case = Case(finding.config, self.binding)
        is_new = all(earlier.key != finding.key for earlier in self.findings)
        self._stalls[stall.kind] += place(case) not in self._avoided
        self._avoided.add(place(case))
        if is_new and self.survey and not task.real_ranks:
            self.tasks.append(task := Task())
            shrinking = partial(shrink_stall, stall, self.binding, self.survey, self.settings)
            self._queue(task, shrinking, retries=False)
        if finding.key not in task.findings:
            self._receive(task, finding)

    def _plan(self, survey: Survey) -> None:
        """Queue a search for each invariant that applies, and hold back those that build on others."""
        for name in survey.imports:
            importlib.import_module(name)
        if survey.mostly_waits:
            self.pool.width = self.settings.jobs + self.settings.spare_jobs
        for invariant in INVARIANTS.values():
            if reason := self._reason_to_skip(invariant):
                self.inapplicable[invariant.id] = reason
        ids = {invariant.id for invariant in self.asked} - self.inapplicable.keys()
        ids |= set(BUILDS_ON) - self.inapplicable.keys() if "lifecycle" in ids else set()
        running = [invariant for invariant in INVARIANTS.values() if invariant.id in ids]
        if has_shared := any(invariant.search.shared for invariant in running):
            self.submit(self._task(of_one_pass(running), OBSERVED))
            if survey.mostly_waits:
                self.submit(self._task(of_one_pass(running), LARGE))
            else:  # large sizes need not look for what small ones have found
                self._hold_back(self._task(of_one_pass(running), LARGE), "completes")
        if (self.settings.processes and has_shared) or SEVERAL_RANKS in self._avoided:
            self._start_real_ranks()
        if self.asked and not self.settings.replays:
            self._hold_back(Task(run=partial(try_out, INVARIANTS["completes"] in self.asked)), "completes")
        if "independent-draws" in ids and survey.offers.protocol.reads_data and survey.has_noise:
            self._watch_transforms()
        for group in _scenario_groups(running, "num_workers" in self.binding.roles, survey.mostly_waits):
            task = self._task(group, group[0].search)
            if group[0].id == "lifecycle":
                self._hold_back(task, *BUILDS_ON)
            else:
                self.submit(task)

    def _hold_back(self, task: Task, *builds_on: str) -> None:
        self._later.append(replace(task, builds_on=frozenset(builds_on)))

    def _start_real_ranks(self) -> None:
        """Queue one job on real ranks, for the invariants that read a pass of every rank."""
        has_started = any(task.real_ranks for task in self.tasks)
        if has_started or not self.survey or "world_size" not in self.binding.roles:
            return
        if not find_spec("torch"):
            raise CannotCheck("--processes needs torch.distributed, but torch is not installed")
        asked = [invariant for invariant in self.asked if invariant.id not in self.inapplicable]
        searches = [(of_one_pass(asked), IN_PROCESSES)]
        searches += [([invariant], APART) for invariant in asked if invariant.search is APART]

        def run(trials: Trials) -> None:
            for group, how in searches:
                search(group, how, [], trials)

        self.submit(Task([invariant for group, _ in searches for invariant in group], run, real_ranks=True))

    def _task(self, group: list[Invariant], how: Search) -> Task:
        if how is PINNED and self.pin:
            return Task(group, partial(replay_pin, group, self.pin))
        self._seconds_planned += usual_seconds(group, how, self.binding)
        return Task(group, partial(search, group, how, self._saved), is_large=how is LARGE)

    def _work(self, task: Task, journal: Journal, send: Send) -> None:
        assert self.survey
        survey, real_ranks = self.survey, task.real_ranks
        # An invariant's own search gives its smallest case, so it looks for a known fault again.
        own = frozenset() if task.builds_on & task.ids else task.ids
        found = {key for other in filter(task.is_told_of, self.tasks) for key in other.findings}
        found = {key for key in found if key[0] not in own}
        failed = frozenset(invariant for invariant, _ in found)
        setup = survey.setup(self.binding, journal, real_ranks=real_ranks, failed=failed)
        runner = Runner(setup, self.settings, frozenset(INVARIANTS.keys() - self.inapplicable.keys()))
        avoided = self._avoided - {SEVERAL_RANKS} if real_ranks else self._avoided
        factor = FULL_PACE if real_ranks else pace(self._seconds_planned, survey.seconds_to_start)
        if self._stalls["hang"]:
            skip_hangs(journal, survey.seconds_to_start)
        trials = Trials(runner, survey, send, found, avoided, factor, self.until)
        task.run(trials)
        trials.report()


def of_one_pass(invariants: list[Invariant]) -> list[Invariant]:
    """Pick the invariants that read the same passes. `completes` always leads them, since it makes those."""
    completes = INVARIANTS["completes"]
    return [completes, *(other for other in invariants if other.search.shared and other is not completes)]


def _scenario_groups(invariants: list[Invariant], has_workers: bool, waits: bool) -> list[list[Invariant]]:
    """Group the other invariants into jobs.

    Short scenarios share one, and those that start workers another. Where the subject leaves the cores idle,
    they go in pairs.
    """
    short = [one for one in invariants if one.search.together]
    groups: dict[object, list[Invariant]] = {}
    for invariant in sorted(invariants, key=lambda one: (one.id != FIRST, one.id not in BUILDS_ON)):
        if invariant.search.together:
            key = invariant.in_workers and has_workers, waits and short.index(invariant) // 2
            groups.setdefault(key, []).append(invariant)
        elif not invariant.search.shared:
            groups[invariant.id] = [invariant]
    return list(groups.values())
