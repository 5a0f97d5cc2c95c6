"""Findings that end their worker. Each is a fault, and shrinking one takes a process for each attempt."""

from dataclasses import replace
from typing import Any

from ...cases.case import Case
from ...cases.space import OPERATIONS, Recipe
from ...config.settings import Settings
from ...errors import CannotCheck
from ...probe.journal import Journal
from ...scenarios.registry import INVARIANTS
from ...subjects.binding import Binding
from ..messages import Counts, Stall, Survey
from ..pool import Job, Pool, Send
from .runner import Runner
from .shrink import NOT_SMALLEST, shrink

SECONDS_TO_SHRINK = 12
SECONDS_TO_HANG = 2  # for a smaller case of a call that is already known to hang
# Each attempt costs a process, so a case that is this small already is shown as it is.
LARGEST_SMALL, FEW_OPERATIONS = 17, 4


def shrink_stall(
    stall: Stall, binding: Binding, survey: Survey, settings: Settings, journal: Journal, send: Send
) -> None:
    space = survey.space(binding, settings.seed)
    found_by, config, recipe = stall.trial
    pool = Pool(replace(settings, jobs=1, timeout=min(settings.timeout, SECONDS_TO_HANG)))

    def run(case: Case, recipe: Recipe, calls: str = found_by) -> Stall | CannotCheck | None:
        def work(journal: Journal, _: Send) -> None:
            Runner(survey.setup(binding, journal), settings, frozenset()).attempt(
                INVARIANTS[calls], case, recipe
            )

        endings: list[Stall | CannotCheck | None] = []
        pool.queue.append(Job(work, send, endings.append))
        pool.run(journal.rest)
        return endings[0]

    def stalls(recipe: Recipe) -> Stall | None:
        case = space.case(recipe)
        ending = run(case, recipe) if case else None
        return ending if isinstance(ending, Stall) and ending.kind == stall.kind else None

    def fails(recipe: Recipe) -> bool:
        if ending := stalls(recipe):
            send(replace(replace(ending, message=stall.message).finding, **blame))
        return ending is not None

    blame: dict[str, Any] = {}
    # Where a plain pass runs through, the fault lies in what these calls add to it.
    if INVARIANTS[found_by].owns_crashes and not run(Case(config, binding), recipe, "completes"):
        damage = f"a plain pass runs through, and the calls of {found_by} do not"
        blame = {"damage": damage, "cause": INVARIANTS[found_by].fix}
        send(replace(stall.finding, **blame))
    if space.size(recipe) > LARGEST_SMALL or len(recipe.get(OPERATIONS, ())) > FEW_OPERATIONS:
        _, was_cut_short = shrink(space, recipe, fails, SECONDS_TO_SHRINK)
        if was_cut_short:
            send(Counts({}, frozenset({NOT_SMALLEST.format("completes")})))
