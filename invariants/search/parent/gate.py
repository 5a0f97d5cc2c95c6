"""Checking a list of targets."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, replace

from ...cases import generated
from ...cases.searches import PINNED
from ...config.settings import Settings
from ...errors import CannotCheck, ErrorNote, spelled
from ...runtime.memory import process_bytes
from ...scenarios.registry import INVARIANTS, out_of_scope, selected
from ...stored.files import removal
from ...stored.guards import Guards, Stored
from ...subjects.binding import bind
from ...subjects.declaration import Subject
from ...subjects.targets import Target
from ..pool import Pool
from .plan import Plan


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
        self.known = [
            {
                spelled("invariant under known", k, INVARIANTS): v
                for k, v in target.subject.promises.known.items()
            }
            for target in targets
        ]
        self.pool, self.began = Pool(settings), time.monotonic()
        subjects = [target.subject for target in targets]
        uses_pins = for_pinning or any(invariant.search is PINNED for invariant in self.asked)
        self.stored = Stored(subjects, settings, uses_pins)
        self.notes = self.stored.notes + generated.notes_on_repeating()
        if not process_bytes("VmData"):
            self.notes.append("this system has no /proc, so max-memory cannot stop a sampler that takes more")
        self.attempts = [self._attempt(target, subjects, until) for target in targets]
        self.plans = [attempt for attempt in self.attempts if isinstance(attempt, Plan)]
        for plan in self.plans:
            plan.examination.is_for_pin = for_pinning

    def _attempt(self, target: Target, subjects: list[Subject], until: float) -> Plan | CannotCheck:
        guards = self.stored.guards[target.subject] if target.is_guarded else Guards()
        guards.pin = guards.pin and replace(guards.pin, target=target.command_line)
        try:
            scope = out_of_scope(target.subject, subjects)
            return guards.error or Plan(bind(target.subject), self.asked, guards, self.pool, scope, until)
        except CannotCheck as error:
            return error

    def run(self, watch: Watch = lambda _: None) -> "Gate":
        self.pool.run(lambda: watch(self.progress))
        self.note_idle_guards()
        return self

    def note_idle_guards(self) -> None:
        """Report a pin or a saved case that guards nothing, since its subject could not be checked."""
        for target, attempt in zip(self.targets, self.attempts, strict=True):
            guards = self.stored.guards[target.subject] if target.is_guarded else Guards()
            paths = [guard.path for guard in (guards.pin, *guards.cases) if guard]
            error = attempt if isinstance(attempt, CannotCheck) else attempt.error
            if error and target.discovered and (paths or guards.error):
                repair = f"Mend that, or delete what guards it: {removal(*paths)}" if paths else ""
                self.notes.append(ErrorNote(f"{target.name} cannot be checked: {error}\n{repair}".rstrip()))
            elif guards.pin and isinstance(attempt, Plan):
                has_state = any(pinned.states for pinned in guards.pin.cases)
                unused = [invariant.id for invariant in attempt.asked if invariant.search is PINNED]
                unused = [
                    invariant_id for invariant_id in unused if has_state or invariant_id != "pinned-resume"
                ]
                if reason := next(filter(None, map(attempt.inapplicable.get, unused)), None):
                    self.notes.append(
                        ErrorNote(
                            f"the pin of {target.name} cannot be compared: {reason}\n"
                            f"If that is meant, delete it: {removal(guards.pin.path)}"
                        )
                    )

    def progress(self) -> SearchProgress:
        running = [plan for plan in self.plans if plan.n_running]
        if readings := [plan.reading for plan in running if plan.reading]:
            found = sum(len(plan.distinct_findings) for plan in self.plans)
            done = sum(reading.done for reading in readings) + len(self.plans) - len(running)
            return SearchProgress(
                done / len(self.plans), sum(reading.n_rows for reading in readings), found, "row"
            )
        tasks = [task for plan in self.plans for task in plan.tasks]
        left = sum(plan.n_running if plan.survey else 20 * plan.n_running for plan in self.plans)
        return SearchProgress(
            1 - left / max(1, left + sum(task.finished for task in tasks)),
            sum(max((tally.cases for tally in task.counts.tallies.values()), default=0) for task in tasks),
            sum(len(plan.distinct_findings) for plan in self.plans),
        )
