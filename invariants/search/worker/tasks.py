"""What a worker is started for, once its subject has been surveyed."""

import gc
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ...cases.searches import IN_PROCESSES, LARGE, Search
from ...config.settings import Settings
from ...drivers.probe.journal import Journal
from ...drivers.scenarios.registry import Invariant
from ...stored import saved
from ...subjects.binding import Binding
from ..messages import SEVERAL_RANKS, Survey
from ..pool import Send
from .replaying import replay_saved
from .runner import Runner
from .search import search
from .trials import Trials


@dataclass(frozen=True)
class Assignment:
    """What the parent knows of the subject when the worker starts."""

    binding: Binding
    survey: Survey
    settings: Settings
    applicable: frozenset[str]
    found: frozenset[tuple[str, str]]  # the key of each fault that is known already
    avoided: set[Any]
    until: float
    real_ranks: bool
    pace: float


def work(assignment: Assignment, run: Callable[[Trials], None], journal: Journal, send: Send) -> None:
    setup = assignment.survey.setup(
        assignment.binding,
        journal,
        real_ranks=assignment.real_ranks,
        failed=frozenset(name for name, _ in assignment.found),
    )
    runner, space = (
        Runner(setup, assignment.settings, assignment.applicable),
        assignment.survey.space(assignment.binding, assignment.settings.seed),
    )
    trials = Trials(
        runner,
        space,
        assignment.survey.grid,
        send,
        assignment.avoided - {SEVERAL_RANKS} if assignment.real_ranks else assignment.avoided,
        assignment.until,
    )
    trials.found |= assignment.found
    trials.pace, trials.is_slow = assignment.pace, assignment.survey.is_slow
    trials.drawn = assignment.survey.drawn
    gc.set_threshold(20_000)  # most of what a case makes is freed when it ends
    run(trials)
    trials.report()


def searching(group: list[Invariant], plan: Search, cases: list[saved.Saved], trials: Trials) -> None:
    if plan is LARGE:
        trials.failed |= trials.runner.setup.failed
    for each in cases if plan not in (IN_PROCESSES, LARGE) else ():
        replay_saved(group, plan, each, trials)
    if not trials.runner.settings.replays:
        search(trials, group, plan)
