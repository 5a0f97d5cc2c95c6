"""Judge a real pipeline's run against its repeat, and against its restarts."""

from functools import partial

from ...contract.loops import repeating_contract
from ...judges import loops, repeating
from ...judges.verdicts import Passed, Skipped, Violation
from ...trace.model import Trace
from ..findings import INCOMPLETE, Answers
from ..restarts import OPENING_ROWS, Resumption
from ..rows.identity import Identity
from ..rows.reads import Read
from ..schedule import Schedule, epochs
from .passes import finding, script_of


def is_seeded(schedule: Schedule) -> bool:
    """Say whether the global generators have no say in its order."""
    return bool(schedule.repeat and not schedule.differ(schedule.repeat.first, schedule.baseline.first))


def reproducible(schedule: Schedule) -> Answers:
    first, identity = schedule.baseline.first, schedule.order_identity
    start = partial(epochs, 1, 4 * OPENING_ROWS if identity.baseline.columns else schedule.most_rows)
    if not identity.columns:
        yield Skipped(identity.in_words, is_blind=True)
    elif is_seeded(schedule):
        yield Passed("its first epoch is the same under other global seeds")
    elif again := schedule.attempt(schedule.alone, start):
        if schedule.pipeline.shares_globals:  # its runs have been seeded in another way since the baseline
            if not (other := schedule.attempt(schedule.alone, start)):
                yield INCOMPLETE
                return
            first = other.first
        passes = [identity.as_pass(first), identity.as_pass(again.first, run=1)]
        contract = repeating_contract(schedule.pipeline.takes("seed"))
        if isinstance(answer := repeating.reproducible(Trace(passes, names=identity), contract), Violation):
            script = script_of(schedule, again, identity)
            lines = script.asserting(f"{script.call(1)} == {script.call(1)}", answer.message)
            yield finding(schedule, "reproducible", again.layout, answer, lines)
            return
        if schedule.pipeline.takes("seed"):
            schedule.notes.append("its rows depend on the global generators, and not on its seed alone")
        yield Passed(f"its first {len(passes[1].rows):,} rows are the same under the same global seeds")


def resume(schedule: Schedule) -> Answers:
    identity, has_state = schedule.identity, schedule.pipeline.has_state
    yield Skipped("no state could be saved within an epoch" if has_state else "it keeps no state")
    for run in filter(None, [schedule.repeat, *schedule.spread]):
        # A worker's own seed comes from the global generator, and it is usual to draw from that.
        is_exact = is_seeded(schedule) and not run.layout.num_workers
        for rank, own in enumerate(run.ranks):
            is_steady = len({read.steps for read in own.epochs}) == 1 and identity.tokens is None
            for restart in own.restarts:
                ways = [_trace_of_restart(identity, restart, way, len(run.ranks)) for way in restart.ways]
                answer = loops.resume(ways, repeating_contract(is_exact), restart.moment, is_steady)
                if not isinstance(answer, Violation):
                    yield answer
                    continue
                assert own.saver
                is_of_rest, script = answer.clause == "rest", script_of(schedule, run)
                lines = script.restart(
                    restart, own.saver, rank, not is_of_rest, is_of_rest or is_exact, answer.message
                )
                signature = "" if is_of_rest else answer.clause
                yield finding(schedule, "resume", run.layout, answer, lines, signature=signature)
                if answer.clause == "sticks":
                    return  # every later start would stick too


def _trace_of_restart(identity: Identity, restart: Resumption, way: list[Read], world_size: int) -> Trace:
    """Give the unbroken run as run 0, and the passes that followed the restart as run 1."""
    passes = [
        identity.as_pass(restart.saved, saved_at=restart.step),
        *map(identity.as_pass, restart.unbroken),
        *(identity.as_pass(read, run=1, is_resumed=read is way[0]) for read in way),
    ]
    return Trace(passes, world_size=world_size, names=identity)
