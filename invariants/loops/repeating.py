"""A real pipeline's run beside its repeat, and beside its restarts."""

from dataclasses import replace
from functools import partial

from ..contract.loops import repeating_contract
from ..judges import repeating
from ..judges.verdicts import Passed, Skipped, Violation
from ..trace.model import Trace
from .judging import Answers, finding, script_of
from .restarts import SHORT, Restart
from .schedule import Schedule, epochs


def is_seeded(schedule: Schedule) -> bool:
    """Whether the global generators have no say in its order."""
    return bool(schedule.repeat and not schedule.differ(schedule.repeat.first, schedule.baseline.first))


def reproducible(schedule: Schedule) -> Answers:
    base, identity = schedule.baseline, schedule.identity
    if not identity.columns:
        identity = replace(identity, columns=tuple(at for at in base.stable if base.distinct(at) > 1))
    if not identity.columns:
        yield Skipped(identity.in_words, is_blind=True)
    elif schedule.identity.columns and is_seeded(schedule):
        yield Passed("its first epoch is the same under other global seeds")
    elif again := schedule.attempt(schedule.alone, partial(epochs, 1, 4 * SHORT)):
        passes = [identity.as_pass(base.first), identity.as_pass(again.first, run=1)]
        contract = repeating_contract(schedule.pipeline.takes("seed"))
        if isinstance(answer := repeating.reproducible(Trace(passes, names=identity), contract), Violation):
            script = script_of(schedule, again, identity)
            lines = script.asserting(f"{script.call(1)} == {script.call(1)}", answer.message)
            yield finding(schedule, "reproducible", again.layout, answer, lines)
            return
        if schedule.pipeline.takes("seed"):
            schedule.notes.append("its rows depend on the global generators, and not on its seed alone")
        yield Passed(f"its first {again.first.n_rows:,} rows are the same under the same global seeds")


def resume(schedule: Schedule) -> Answers:
    identity = schedule.identity
    has_state = schedule.pipeline.has_state
    yield Skipped("no state could be saved within an epoch" if has_state else "it keeps no state")
    for run in filter(None, [schedule.repeat, *schedule.spread]):
        # A worker's own seed comes from the global generator, and it is usual to draw from that.
        is_exact = is_seeded(schedule) and not run.layout.num_workers
        script = script_of(schedule, run)
        for rank, own in enumerate(run.ranks):
            is_steady = len({each.steps for each in own.epochs}) == 1 and identity.tokens is None
            for restart in (each for each in own.restarts if not _may_have_looked_ahead(schedule, each)):
                before = [identity.as_pass(restart.saved, saved_at=restart.step)]
                before += map(identity.as_pass, restart.unbroken)
                answers = []
                for resumed, *later in restart.ways:
                    after = [identity.as_pass(resumed, run=1, is_resumed=True)]
                    after += (identity.as_pass(each, run=1) for each in later)
                    trace = Trace([*before, *after], world_size=len(run.ranks), names=identity)
                    answer = repeating.resume(trace, repeating_contract(is_exact))
                    is_chance = isinstance(answer, Violation) and answer.clause == "length" and not is_steady
                    is_chance |= (
                        isinstance(answer, Violation) and answer.clause == "sticks" and restart.step < 3
                    )
                    answers.append(None if is_chance else answer)
                if not all(answers) or not isinstance(answer := answers[0], Violation):
                    yield Passed("a new loader goes on from each saved state as the unbroken run does")
                    continue
                assert own.saver
                where = _WHERE[restart.moment].format(
                    step=restart.step, first=restart.step - 1, epoch=restart.saved.epoch
                )
                where = f"on rank {rank}, {where}" if run.ranks[1:] else where
                answer, is_rest = (
                    replace(answer, message=f"{where}, {answer.message}"),
                    answer.clause == "rest",
                )
                lines = script.restart(
                    restart, own.saver, rank, not is_rest, is_rest or is_exact, answer.message
                )
                yield finding(
                    schedule, "resume", run.layout, answer, lines, signature="" if is_rest else answer.clause
                )
                if answer.clause == "sticks":
                    return  # and so any later start does


def _may_have_looked_ahead(schedule: Schedule, restart: Restart) -> bool:
    """Saved at its last step, it may go on with the next epoch at once, but not with the same one again."""
    resumed = restart.ways[0][0]
    if restart.moment != "last step" or not resumed.steps:
        return False
    return schedule.differ(resumed, restart.saved) or not schedule.differ(resumed, restart.unbroken[0])


_WHERE = {
    "middle": "saved at step {step:,} of epoch {epoch}",
    "twice": "saved at step {first:,} of epoch {epoch} and again one step after resuming",
    "last step": "saved at the last step of epoch {epoch}",
    "after the end": "saved after the end of epoch {epoch}",
}
