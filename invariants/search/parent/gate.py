"""Checking a list of targets."""

import math
import time
from collections.abc import Callable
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


class Gate:
    def __init__(
        self, targets: list[Target], settings: Settings, until: float = math.inf, for_pinning: bool = False
    ) -> None:
        self.targets, self.settings, self.asked = targets, settings, selected(settings.only)
        self.known = [known_findings(target.subject) for target in targets]
        self.pool, self.began = Pool(settings), time.monotonic()
        uses_pins = for_pinning or any(invariant.search is PINNED for invariant in self.asked)
        self.stored = Stored([target.subject for target in targets], settings, uses_pins)
        self.notes = self.stored.notes + generated.notes_on_repeating()
        if not process_bytes("VmData"):
            self.notes.append("this system has no /proc, so max-memory cannot stop a sampler that takes more")
        self.attempts = [self._attempt(target, until, for_pinning) for target in targets]
        self.plans = [attempt for attempt in self.attempts if isinstance(attempt, Plan)]

    def _guards(self, target: Target) -> Guards:
        return self.stored.guards[target.subject] if target.is_guarded else Guards()

    def _attempt(self, target: Target, until: float, for_pinning: bool) -> Plan | CannotCheck:
        guards, ids = self._guards(target), frozenset(invariant.id for invariant in self.asked)
        guards.pin = guards.pin and replace(guards.pin, target=target.command_line)
        pin = guards.pin if guards.pin and guards.pin.is_of_contents else None
        try:
            scope = out_of_scope(target.subject, self.stored.subjects)
            if guards.error:
                return guards.error
            examination = Examination(bind(target.subject), ids, self.settings, pin, is_for_pin=for_pinning)
            return Plan(examination, self.asked, self.pool, guards, scope, until)
        except CannotCheck as error:
            return error

    def run(self, watch: Watch = lambda _: None) -> "Gate":
        self.pool.run(lambda: watch(partial(progress_of, self.plans)))
        self.note_idle_guards()
        return self

    def note_idle_guards(self) -> None:
        """Report a pin or a saved case that guards nothing, since its subject could not be checked."""
        for target, attempt in zip(self.targets, self.attempts, strict=True):
            guards = self._guards(target)
            paths = [guard.path for guard in (guards.pin, *guards.cases) if guard]
            error = attempt if isinstance(attempt, CannotCheck) else attempt.error
            if error and target.discovered and (paths or guards.error):
                repair = f"Mend that, or delete what guards it: {removal(*paths)}" if paths else ""
                self.notes.append(ErrorNote(f"{target.name} cannot be checked: {error}\n{repair}".rstrip()))
            elif (
                guards.pin
                and isinstance(attempt, Plan)
                and (reason := _why_not_compared(attempt, guards.pin))
            ):
                repair = f"If that is meant, delete it: {removal(guards.pin.path)}"
                self.notes.append(
                    ErrorNote(f"the pin of {target.name} cannot be compared: {reason}\n{repair}")
                )


def _why_not_compared(plan: Plan, pin: Pin) -> str | None:
    has_state = any(case.states for case in pin.cases)
    for invariant in plan.asked:
        if invariant.search is PINNED and (has_state or invariant.id != "pinned-resume"):
            answer = plan.examined.answers.get(invariant.id) if plan.examined else None
            if (
                reason := answer.reason
                if isinstance(answer, Skipped)
                else plan.inapplicable.get(invariant.id)
            ):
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
    running, found = (
        [plan for plan in plans if plan.n_running],
        sum(len(plan.distinct_findings) for plan in plans),
    )
    if readings := [plan.reading for plan in running if plan.reading]:
        done = sum(reading.done for reading in readings) + len(plans) - len(running)
        return SearchProgress(done / len(plans), sum(reading.n_rows for reading in readings), found, "row")
    tasks = [task for plan in plans for task in plan.tasks]
    left = sum(plan.n_running if plan.survey else JOBS_AFTER_A_SURVEY * plan.n_running for plan in plans)
    cases = sum(max((tally.cases for tally in task.counts.tallies.values()), default=0) for task in tasks)
    return SearchProgress(1 - left / max(1, left + sum(task.finished for task in tasks)), cases, found)
