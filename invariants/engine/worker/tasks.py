"""What a worker is started for, once its subject has been surveyed."""

import gc
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ...cases import saved
from ...cases.searches import IN_PROCESSES, LARGE, Search
from ...errors import CannotCheck, spelled
from ...pins.format import Pin
from ...probe.journal import Journal
from ...rules.registry import INVARIANTS, Invariant
from ...settings import Settings
from ...subjects.binding import Binding
from ..messages import SEVERAL_RANKS, Survey
from ..pool import Send
from .judge import Judge
from .search import search
from .trials import Trials


@dataclass(frozen=True)
class Brief:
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


def work(brief: Brief, run: Callable[[Trials], None], journal: Journal, send: Send) -> None:
    setup = brief.survey.setup(
        brief.binding, journal, real_ranks=brief.real_ranks, failed=frozenset(name for name, _ in brief.found)
    )
    judge, space = (
        Judge(setup, brief.settings, brief.applicable),
        brief.survey.space(brief.binding, brief.settings.seed),
    )
    trials = Trials(
        judge,
        space,
        brief.survey.grid,
        send,
        brief.avoided - {SEVERAL_RANKS} if brief.real_ranks else brief.avoided,
        brief.until,
    )
    trials.found |= brief.found
    trials.pace, trials.is_slow = brief.pace, brief.survey.is_slow
    trials.drawn = brief.survey.drawn
    gc.set_threshold(20_000)  # most of what a case makes is freed when it ends
    run(trials)
    trials.report()


def replaying(group: list[Invariant], pin: Pin, trials: Trials) -> None:
    """Every pinned case, however long that takes. Simulated workers could order rows differently."""
    setup = trials.judge.setup
    setup.pin, setup.real_workers = pin, True
    for each in pin.cases:
        if reason := saved.misfit(each.config, trials.space):
            setup.notes.add(f"WARNING: the pin has cases that were not tried, since {reason}; pin again")
        else:
            trials.visit(group, saved.completed(each.config, trials.space), shrinks=False)


def searching(group: list[Invariant], plan: Search, cases: list[saved.Saved], trials: Trials) -> None:
    if plan is LARGE:
        trials.failed |= trials.judge.setup.failed
    for each in cases if plan not in (IN_PROCESSES, LARGE) else ():
        try:
            name = spelled("invariant", each.invariant, INVARIANTS)
            if not (judges := [one for one in group if plan.shared or one.id == name]):
                continue
            reason = saved.misfit(each.config, trials.space)
        except CannotCheck as error:
            reason = str(error)
        if reason:
            trials.judge.setup.notes.add(f"saved case {each.path} was not replayed: {reason}")
        else:
            trials.visit(judges, saved.completed(each.config, trials.space), shrinks=False)
    if not trials.judge.settings.replays:
        search(trials, group, plan)
