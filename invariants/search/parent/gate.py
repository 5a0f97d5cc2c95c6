"""Check a list of targets."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial

from ...cases import generated
from ...cases.searches import PINNED
from ...config.settings import Settings
from ...errors import CannotCheck, ErrorNote, spelled
from ...judges.verdicts import Skipped
from ...loops.examination import Examination
from ...runtime.memory import process_bytes
from ...scenarios.registry import INVARIANTS, out_of_scope, selected
from ...stored.files import removal
from ...stored.guards import Guards, Stored
from ...stored.pins import Pin
from ...subjects.binding import bind
from ...subjects.declaration import Subject
from ...subjects.targets import Target
from ..messages import Unfinished
from ..pool import Pool
from .plan import Plan

JOBS_AFTER_A_SURVEY = 20  # roughly, for the share that is done


@dataclass(frozen=True)
class SearchProgress:
    done: float  # from 0 to 1
    cases: int
    findings: int
    unit: str = "case"


Watch = Callable[[Callable[[], SearchProgress]], None]  # it asks for the figures only when it shows them


@dataclass(frozen=True)
class PlannedTarget:
    """This is one target of a run, with its plan, or else the reason why it has none."""

    target: Target
    known: dict[str, str]  # the reason for each finding that it waives
    guards: Guards
    plan: Plan | None = None
    refusal: CannotCheck | None = None

    @property
    def error(self) -> CannotCheck | None:
        return self.plan.error if self.plan else self.refusal

    @property
    def is_left_out(self) -> bool:
        """Say whether it cannot be checked, and that is no error, since nobody has named it."""
        is_excused = isinstance(self.error, Unfinished) or bool(self.target.is_optional and self.error)
        return self.target.discovered and is_excused

    @property
    def idle_guards(self) -> ErrorNote | None:
        """Give the error for a pin or a saved case that guards nothing, since it could not be tried."""
        name, pin = self.target.name, self.guards.pin
        paths = [guard.path for guard in (pin, *self.guards.cases) if guard]
        if self.error and self.target.discovered and (paths or self.guards.error):
            repair = f"\nMend that, or delete what guards it: {removal(*paths)}" if paths else ""
            return ErrorNote(f"{name} cannot be checked: {self.error}{repair}")
        if pin and self.plan and (reason := _why_not_compared(self.plan, pin)):
            repair = f"If that is meant, delete it: {removal(pin.path)}"
            return ErrorNote(f"the pin of {name} cannot be compared: {reason}\n{repair}")
        return None


class Gate:
    """A gate makes a plan for each target, and runs their jobs in one pool. `until` ends a run of `fuzz`."""

    def __init__(
        self, targets: list[Target], settings: Settings, until: float = math.inf, for_pinning: bool = False
    ) -> None:
        self.settings, self.until, self.asked = settings, until, selected(settings.only)
        self.pool, self.began, self.was_interrupted = Pool(settings), time.monotonic(), False
        uses_pins = for_pinning or any(invariant.search is PINNED for invariant in self.asked)
        self.stored = Stored([target.subject for target in targets], settings, uses_pins)
        self.entries = [self._entry(target, for_pinning) for target in targets]
        self.plans = [entry.plan for entry in self.entries if entry.plan]

    def _entry(self, target: Target, for_pinning: bool) -> PlannedTarget:
        guards = self.stored.guards[target.subject] if target.is_guarded else Guards()
        guards.pin = guards.pin and replace(guards.pin, target=target.command_line)
        entry = PlannedTarget(target, known_findings(target.subject), guards)
        ids = frozenset(invariant.id for invariant in self.asked)
        pin = guards.pin if guards.pin and guards.pin.is_of_contents else None
        try:
            scope = out_of_scope(target.subject, self.stored.subjects)
            if guards.error:
                raise guards.error
            examination = Examination(bind(target.subject), ids, self.settings, pin, is_for_pin=for_pinning)
            return replace(entry, plan=Plan(examination, self.asked, self.pool, guards, scope, self.until))
        except CannotCheck as error:
            return replace(entry, refusal=error)

    def run(self, watch: Watch = lambda _: None) -> "Gate":
        self.pool.run(lambda: watch(partial(progress_of, self.plans)))
        return self

    @contextmanager
    def until_interrupted(self) -> Iterator[None]:
        """End a block quietly at Ctrl-C, so that what has been found is still reported."""
        try:
            yield
        except KeyboardInterrupt:
            self.was_interrupted = True

    @property
    def notes(self) -> list[str]:
        notes = self.stored.notes + generated.notes_on_repeating()
        if not process_bytes("VmData"):
            notes.append("this system has no /proc, so max-memory cannot stop a sampler that takes more")
        return [*notes, *filter(None, (entry.idle_guards for entry in self.entries))]


def _why_not_compared(plan: Plan, pin: Pin) -> str | None:
    has_state = any(case.states for case in pin.cases)
    for invariant in plan.asked:
        if invariant.search is PINNED and (has_state or invariant.id != "pinned-resume"):
            answer = plan.examined.answers.get(invariant.id) if plan.examined else None
            reason = answer.reason if isinstance(answer, Skipped) else plan.inapplicable.get(invariant.id)
            if reason:
                return reason
    return None


def known_findings(subject: Subject) -> dict[str, str]:
    """Give the reason for each finding that the subject waives, by the invariant's id."""
    known = subject.promises.known
    return {spelled("invariant under known", name, INVARIANTS): known[name] for name in known}


def first_look(examination: Examination, settings: Settings, watch: Watch = lambda _: None) -> Plan:
    """Survey one subject, or examine it if it holds real data. No invariant is searched."""
    plan = Plan(examination, [], Pool(settings))
    plan.pool.run(lambda: watch(partial(progress_of, [plan])))
    return plan


def progress_of(plans: list[Plan]) -> SearchProgress:
    running = [plan for plan in plans if plan.n_running]
    found = sum(len(plan.distinct_findings) for plan in plans)
    if readings := [plan.reading for plan in running if plan.reading]:
        done = sum(reading.done for reading in readings) + len(plans) - len(running)
        return SearchProgress(done / len(plans), sum(reading.n_rows for reading in readings), found, "row")
    tasks = [task for plan in plans for task in plan.tasks]
    left = sum(plan.n_running if plan.survey else JOBS_AFTER_A_SURVEY * plan.n_running for plan in plans)
    cases = sum(max((tally.cases for tally in task.counts.tallies.values()), default=0) for task in tasks)
    return SearchProgress(1 - left / max(1, left + sum(task.finished for task in tasks)), cases, found)
