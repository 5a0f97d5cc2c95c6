"""Findings that end their worker. Shrinking one takes a process for each attempt."""

import time
from dataclasses import replace

from ...cases.case import Case
from ...cases.space import Recipe
from ...errors import CannotCheck
from ...probe.journal import Journal
from ...rules.registry import INVARIANTS
from ...settings import Settings
from ...subjects.binding import Binding
from ..messages import Stall, Survey
from ..pool import Job, Pool, Send
from .judge import Judge
from .shrink import shrink

SECONDS_TO_SHRINK = 12


def shrink_stall(
    stall: Stall, binding: Binding, survey: Survey, settings: Settings, journal: Journal, send: Send
) -> None:
    space, give_up = survey.space(binding, settings.seed), time.monotonic() + SECONDS_TO_SHRINK
    found_by, _, recipe = stall.trial
    pool = Pool(replace(settings, jobs=1, timeout=min(settings.timeout, 2)))

    def run(case: Case, recipe: Recipe) -> Stall | CannotCheck | None:
        def work(journal: Journal, _: Send) -> None:
            Judge(survey.setup(binding, journal), settings, frozenset()).attempt(
                INVARIANTS[found_by], case, recipe
            )

        endings: list[Stall | CannotCheck | None] = []
        pool.queue.append(Job(work, send, endings.append))
        pool.run(journal.rest)
        return endings[0]

    def fails(recipe: Recipe) -> bool:
        case = space.case(recipe) if time.monotonic() < give_up else None
        ending = run(case, recipe) if case else None
        if isinstance(ending, Stall) and ending.kind == stall.kind:
            send(replace(ending, message=stall.message).finding)
            return True
        return False

    shrink(space, recipe, fails)
