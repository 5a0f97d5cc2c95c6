"""Checking a list of targets."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass

from ..cases import saved
from ..errors import CannotCheck, spelled
from ..reports.model import Report, Result, SubjectReport
from ..rules.registry import INVARIANTS, selected
from ..settings import Settings
from ..subjects.binding import bind
from ..subjects.targets import Target
from .examination import Examination
from .isolation import Pool
from .results import distinct_findings, subject_report
from .survey import Unfinished


@dataclass(frozen=True)
class Progress:
    done: float  # from 0 to 1
    cases: int
    findings: int


Watch = Callable[[Progress], None]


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
        cases, self.notes = saved.read_all(settings.folder)
        self.attempts: list[Examination | CannotCheck] = []
        for target in targets:
            try:
                self.attempts.append(Examination(bind(target.subject), self.asked, cases, self.pool, until))
            except CannotCheck as error:
                self.attempts.append(error)
        self.exams = [each for each in self.attempts if isinstance(each, Examination)]

    def run(self, watch: Watch = lambda _: None) -> Report:
        self.pool.run(lambda: watch(self.progress()))
        return self.report()

    def progress(self) -> Progress:
        tasks = [task for exam in self.exams for task in exam.tasks]
        left = sum(exam.n_running if exam.survey else 20 * exam.n_running for exam in self.exams)
        return Progress(
            1 - left / max(1, left + sum(task.finished for task in tasks)),
            sum(max((each.cases for each in task.counts.tallies.values()), default=0) for task in tasks),
            sum(len(distinct_findings(exam)) for exam in self.exams),
        )

    def report(self, fuzzing: bool = False) -> Report:
        subjects, notes = [], list(self.notes)
        for target, known, attempt in zip(self.targets, self.known, self.attempts, strict=True):
            if isinstance(attempt, CannotCheck):
                rows = [
                    Result(each.id, "skipped", message="the subject could not be checked")
                    for each in self.asked
                ]
                subjects.append(SubjectReport(target.name, rows, error=str(attempt)))
            elif target.discovered and isinstance(attempt.error, Unfinished):
                notes.append(f"{target.name} was left out: {attempt.error}")
            else:
                subjects.append(subject_report(target.name, attempt, known, fuzzing))
        return Report(subjects, self.settings.seed, time.monotonic() - self.began, notes)
