"""A stall is a finding that ends its worker, so shrinking one takes a process for each attempt."""

import signal
import time
from dataclasses import replace
from itertools import takewhile
from traceback import walk_stack
from types import FrameType

from ...cases.case import Case
from ...cases.space import OPERATIONS, Recipe
from ...config.settings import Settings
from ...errors import CannotCheck
from ...probe.journal import Journal
from ...probe.record import Skip
from ...scenarios.needs import already_fail
from ...scenarios.registry import INVARIANTS
from ...subjects.binding import Binding
from ..messages import Counts, Finding, Stall, Survey
from ..pool import Job, Pool, Send
from .runner import Runner
from .shrink import NOT_SMALLEST, shrink

SECONDS_TO_SHRINK = 12
SECONDS_TO_HANG = 2  # for a smaller case of a call that is already known to hang
# Each attempt costs a process, so a case that is this small already is shown as it is.
LARGEST_SMALL, FEW_OPERATIONS = 17, 4
# Once it is known to hang, a call is given up after this much CPU time, or so many times its usual start.
SECONDS_TO_SPIN, SLOWER_THAN_USUAL = 0.05, 30
CUT_OFF = "since it hangs, the other invariants left out each case in which one call took long"


def skip_hangs(journal: Journal, seconds_to_start: float) -> None:
    """Make this worker skip each case that spins, so that a hang which is reported hides no other fault."""
    last_deadline = 0.0

    def look(_: int, frame: FrameType | None) -> None:
        nonlocal last_deadline
        has_stood_still, last_deadline = journal.deadline == last_deadline, journal.deadline
        is_in_a_call = journal.deadline - time.monotonic() <= journal.timeout
        # An import that is broken off would make later cases crash.
        files = takewhile("<recorded>".__ne__, (outer.f_code.co_filename for outer, _ in walk_stack(frame)))
        is_importing = any("importlib" in file for file in files)
        if has_stood_still and is_in_a_call and not is_importing:
            raise Skip(already_fail("completes"))

    seconds = max(SECONDS_TO_SPIN, SLOWER_THAN_USUAL * seconds_to_start)
    signal.signal(signal.SIGVTALRM, look)
    signal.setitimer(signal.ITIMER_VIRTUAL, seconds, seconds)


def shrink_stall(
    stall: Stall, binding: Binding, survey: Survey, settings: Settings, journal: Journal, send: Send
) -> None:
    """Find whose calls cause the stall, and then its smallest case."""
    space = survey.space(binding, settings.seed)
    found_by, config, recipe = stall.trial
    pool = Pool(replace(settings, jobs=1, timeout=min(settings.timeout, SECONDS_TO_HANG)))

    def run(case: Case, recipe: Recipe, calls: str) -> Stall | CannotCheck | None:
        def work(journal: Journal, _: Send) -> None:
            runner = Runner(survey.setup(binding, journal), settings, frozenset())
            runner.attempt(INVARIANTS[calls], case, recipe)

        endings: list[Stall | CannotCheck | None] = []
        pool.queue.append(Job(work, send, endings.append))
        pool.run(journal.rest)
        return endings[0]

    def finding_of(ending: Stall) -> Finding:
        finding = replace(ending, message=stall.message).finding
        if owner is None:
            return finding
        damage = f"a plain pass runs through, and the calls of {owner.id} do not"
        return replace(finding, invariant=owner.id, damage=damage, cause=owner.fix)

    def fails(recipe: Recipe) -> bool:
        ending = run(case, recipe, found_by) if (case := space.case(recipe)) else None
        if isinstance(ending, Stall) and ending.kind == stall.kind:
            send(finding_of(ending))
            return True
        return False

    # Where a plain pass runs through, the fault lies in what other calls add to it. Many leave a pass open.
    case, owner, shown = Case(config, binding), None, stall
    if found_by != "completes" and not run(case, recipe, "completes"):
        left = stall if found_by == "abandoned-pass" else run(case, recipe, "abandoned-pass")
        if isinstance(left, Stall) and left.kind == stall.kind:
            found_by, shown = "abandoned-pass", left
        owner = INVARIANTS[found_by] if INVARIANTS[found_by].owns_crashes else None
        send(finding_of(shown))
    notes = {CUT_OFF} if stall.kind == "hang" else set()
    if space.size(recipe) > LARGEST_SMALL or len(recipe.get(OPERATIONS, ())) > FEW_OPERATIONS:
        _, was_cut_short = shrink(space, recipe, fails, SECONDS_TO_SHRINK)
        notes |= {NOT_SMALLEST.format("completes")} if was_cut_short else set()
    send(Counts({}, frozenset(notes)))
