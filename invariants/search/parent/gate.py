"""Checking a list of targets."""

import math
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from ...cases import generated
from ...config.settings import Settings
from ...drivers.scenarios.registry import INVARIANTS, out_of_scope, selected
from ...errors import CannotCheck, spelled
from ...stored import saved
from ...stored.owners import matched
from ...stored.pin_folder import strays
from ...subjects.binding import bind
from ...subjects.targets import Target
from ..pool import Pool
from .plan import Plan


@dataclass(frozen=True)
class Progress:
    done: float  # from 0 to 1
    cases: int
    findings: int


Watch = Callable[[Callable[[], Progress]], None]  # it asks for the figures only when it shows them


def owner_of(target: Target) -> str:
    """Its name in saved cases. One that cannot be bound has none."""
    with suppress(CannotCheck):
        return saved.owner(bind(target.subject))
    return ""


class Gate:
    def __init__(self, targets: list[Target], settings: Settings, until: float = math.inf) -> None:
        self.targets, self.settings, self.asked = targets, settings, selected(settings.only)
        self.known = [
            {
                spelled("invariant under known", k, INVARIANTS): v
                for k, v in each.subject.promises.known.items()
            }
            for each in targets
        ]
        self.pool, self.began = Pool(settings), time.monotonic()
        cases, damaged = (
            ([saved.read(each) for each in settings.replays], [])
            if settings.replays
            else saved.read_all(settings.folder)
        )
        owners = [name for each in targets if cases and (name := owner_of(each))]
        matching = matched(cases, owners, settings.folder.parent, by_request=bool(settings.replays))
        self.notes, self.cases_of_others = damaged + matching.notes, matching.of_others
        self.notes += generated.notes_on_repeating()
        self.attempts: list[Plan | CannotCheck] = []
        subjects = [each.subject for each in targets]
        self.notes += [f"WARNING: {each}" for each in strays(subjects, settings.folder)]
        for target in targets:
            try:
                self.attempts.append(
                    Plan(
                        bind(target.subject),
                        self.asked,
                        matching.cases,
                        self.pool,
                        out_of_scope(target.subject, subjects),
                        until,
                    )
                )
            except CannotCheck as error:
                self.attempts.append(error)
        self.plans = [each for each in self.attempts if isinstance(each, Plan)]

    def run(self, watch: Watch = lambda _: None) -> "Gate":
        self.pool.run(lambda: watch(self.progress))
        return self

    def progress(self) -> Progress:
        tasks = [task for plan in self.plans for task in plan.tasks]
        left = sum(plan.n_running if plan.survey else 20 * plan.n_running for plan in self.plans)
        return Progress(
            1 - left / max(1, left + sum(task.finished for task in tasks)),
            sum(max((each.cases for each in task.counts.tallies.values()), default=0) for task in tasks),
            sum(len(plan.distinct_findings) for plan in self.plans),
        )
