"""Handing a real pipeline's passes to the judges, under the contract that they show."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ...contract.terms import Contract, Term
from ...errors import CannotCheck
from ...judges import counts, repeating
from ...judges.coverage import coverage as judge_coverage
from ...judges.epochs import FEWEST_ROWS
from ...judges.epochs import epochs as judge_epochs
from ...judges.verdicts import Skipped, Violation
from ...runtime.orders import looks_shuffled
from ...scripts.spelling import Items
from ...search.messages import Finding
from ...trace.model import Trace
from .identity import Epoch, Identity
from .pipeline import Layout
from .reading import INDEX
from .restarts import SHORT
from .schedule import Run, Schedule, epochs
from .scripts import Script

# With as few as two orders, so many epochs begin alike with a chance of 2e-6.
EPOCHS_TO_BE_SURE = 20
Answers = Iterator[Finding | Skipped | None]


def script_of(schedule: Schedule, run: Run, identity: Identity | None = None) -> Script:
    return Script(schedule.pipeline, run.layout, run.first.beginning, identity or schedule.identity)


def finding(
    schedule: Schedule, invariant: str, layout: Layout, violation: Violation, lines: list[str], **more: Any
) -> Finding:
    config = schedule.pipeline.config(layout)
    facts: dict[str, Any] = {
        "cause": violation.cause,
        "damage": violation.damage,
        "share": violation.share,
    } | more
    return Finding(
        invariant, invariant, violation.message, config, lines, ordinary=config, items=Items(), **facts
    )


def trace_of(identity: Identity, *epochs: Epoch) -> Trace:
    return Trace(
        [identity.as_pass(each) for epoch in epochs for each in epoch], None, len(epochs[0]), identity
    )


def runs_of(schedule: Schedule) -> list[Run]:
    """The simplest first. An audit is of its own layout alone."""
    spread = sorted(schedule.spread, key=lambda each: (each.layout.world_size > 1, each.layout.num_workers))
    return spread if schedule.own else [schedule.base, *spread]


def contract_of(schedule: Schedule, layout: Layout, epoch: Epoch) -> Contract:
    promises, identity = schedule.pipeline.binding.promises, schedule.identity
    if any(callable(each) for each in (promises.coverage, promises.equal_steps)):
        raise CannotCheck(
            "for a pipeline with no size, coverage= and equal_steps= must be values, not functions"
        )
    order = Term("varied", "observed", "other seeds and epochs gave other orders")
    if not schedule.other_order:
        order = Term("fixed", "observed", "other seeds and epochs gave the same order")
    equal_steps: Term[Any] = Term(True, "observed", "it shuffles, as a loader for training does")
    if promises.equal_steps is not None:
        equal_steps = Term(
            promises.equal_steps, "declared", f"it declares equal_steps={promises.equal_steps}"
        )
    elif not schedule.other_order:
        equal_steps = Term("unless exact", "observed", "it does not shuffle, and so may be for evaluation")
    coverage, slack = _coverage(schedule, layout, epoch)
    return Contract(
        coverage=Term("any", "observed", identity.unjudged)
        if identity.unjudged and not promises.coverage
        else coverage,
        slack=Term(slack, coverage.source, "each rank and each worker may end on a short tail"),
        order=order,
        equal_steps=equal_steps,
        length=Term(promises.length, "declared", "it is declared") if promises.length else Term("exact"),
    )


def _coverage(schedule: Schedule, layout: Layout, epoch: Epoch) -> tuple[Term[str], tuple[int, int]]:
    """With the most that may be lost, and repeated."""
    base, identity, declared = (
        schedule.baseline,
        schedule.identity,
        schedule.pipeline.binding.promises.coverage,
    )
    # The workers of a dataset with indices are dealt whole batches.
    n_tails = layout.world_size * (1 if INDEX in base.numbers else max(1, layout.num_workers))
    size, n_rows, has_ranks = base.batch_size, base.whole.n_rows, layout.world_size > 1
    is_evened = has_ranks and len({each.steps for each in epoch}) == 1 and bool(schedule.other_order)
    drops = base.may_drop or any(each.drops for each in epoch) or is_evened
    tails, unseen = min(n_tails * size - 1, n_rows - 1), base.tail
    if identity.tokens is not None:
        n_rows = int(base.first.tokens(identity.tokens).sum())
        tails, drops = base.token_tail(identity.tokens, n_tails), True
        unseen = base.token_tail(identity.tokens)
    if declared:
        most = max(tails, n_rows // 4)
        slack = {"padded": (0, most), "dropped": (most, unseen), "subset": (n_rows, unseen)}.get(
            declared, (0, 0)
        )
        return Term(declared, "declared", f'it declares coverage="{declared}"'), slack
    most_lost, most_repeats = tails + base.tail if drops else 0, tails if has_ranks else 0
    if identity.tokens is not None:
        most_repeats = tails
    else:
        # Rows that are lost beside others that are repeated are no tail, but for the few that pad the ranks.
        surplus, padding = sum(each.n_rows for each in epoch) - n_rows, layout.world_size - 1
        most_lost = min(most_lost, max(0, -surplus) + padding + unseen)
        most_repeats = min(most_repeats, max(0, surplus) + padding)
    slack = most_lost, 2**62 if identity.may_gain else most_repeats + unseen
    if drops:
        return Term("rounded" if has_ranks else "dropped", "observed", "it drops short tails"), slack
    return Term("padded", "assumed", "ranks may pad to take equal steps") if has_ranks else Term(
        "exact"
    ), slack


def coverage(schedule: Schedule) -> Answers:
    identity, base = schedule.identity, schedule.baseline
    if base.first.ending == "cut":
        yield Skipped(identity.unjudged)
        return
    for run in runs_of(schedule):
        for epoch in run.epochs:
            # One that was cut is far longer than the baseline, which is a fault as it stands.
            trace = trace_of(identity, [replace(each, ending="finished") for each in epoch])
            trace.expected = identity.numbered(base.whole)
            if identity.tokens is not None:
                trace.tokens = base.token_counts(base.first, identity.tokens)
                for one, read in zip(trace.passes, epoch, strict=True):
                    one.tokens = base.token_counts(read, identity.tokens)
            contract = contract_of(schedule, run.layout, epoch)
            if not isinstance(answer := judge_coverage(trace, contract), Violation):
                yield answer
                continue
            most = answer.limits["lost"], answer.limits["repeated"]
            lines = script_of(schedule, run).coverage(schedule.alone, epoch[0].epoch, most, answer.message)
            is_loss = "repeats" not in answer.damage and answer.share <= 0.25
            intended = 'coverage="dropped"' if is_loss else 'coverage="any"'
            yield finding(schedule, "coverage", run.layout, answer, lines, intended=intended)


def equal_steps(schedule: Schedule) -> Answers:
    if not schedule.pipeline.has_ranks:
        yield Skipped("it takes no rank")
    for run in (each for each in runs_of(schedule) if each.layout.world_size > 1):
        for epoch in run.epochs:
            contract, trace = contract_of(schedule, run.layout, epoch), trace_of(schedule.identity, epoch)
            if all(each.ending == "cut" for each in epoch):
                yield Skipped(schedule.identity.unjudged)
                continue
            # Whether they are the right rows is a matter for `coverage`.
            trace.expected = range(sum(each.n_rows for each in epoch))
            if not isinstance(answer := counts.equal_steps(trace, contract), Violation):
                yield answer
                continue
            script = script_of(schedule, run)
            steps = f"{{len({script.call(epoch[0].epoch + 1, 'rank')}) for rank in range({len(epoch)})}}"
            lines = script.asserting(f"len({steps}) == 1", answer.message, "None")
            yield finding(schedule, "equal-steps", run.layout, answer, lines, intended="equal_steps=False")


def length(schedule: Schedule) -> Answers:
    for run in runs_of(schedule):
        for epoch in run.epochs:
            answer = counts.length(
                trace_of(schedule.identity, epoch), contract_of(schedule, run.layout, epoch)
            )
            if not isinstance(answer, Violation):
                yield Skipped(schedule.identity.unjudged) if epoch[0].ending == "cut" else answer
                continue
            script, (one,) = script_of(schedule, run), answer.passes
            lines = [*script.defining_run("len(loader)"), f"lengths = {script.call(one.epoch + 1, one.rank)}"]
            lines.append(f"assert lengths[:1] == [len(lengths)], {answer.message!r}")
            yield finding(schedule, "length", run.layout, answer, lines, intended='length="estimate"')


def epochs_differ(schedule: Schedule) -> Answers:
    identity, first, other = schedule.identity, schedule.baseline.first, schedule.other_order
    is_told = any("set_epoch" in each for each in first.beginning)
    has_shuffled_index = INDEX in schedule.baseline.numbers and not first.is_ascending
    has_many = has_shuffled_index and looks_shuffled(first.column(INDEX)[:1000].tolist())
    if not identity.columns:
        yield Skipped(identity.in_words)
    elif not other and not (is_told and has_many):
        yield Skipped("it does not shuffle")
    elif first.ending == "cut" and not first.beginning and first.length is None:
        yield Skipped("it is one stream, whose end was not reached and which is told no epoch")
    else:
        places = identity.numbered(other)[:1000] if other else np.zeros(0, int)
        has_many |= not identity.unjudged and identity.tokens is None and looks_shuffled(places.tolist())
        yield from (_of_run(schedule, run, has_many) for run in runs_of(schedule) if run.epochs[1:])


def _of_run(schedule: Schedule, run: Run, has_many_orders: bool) -> Finding | Skipped | None:
    contract = Contract(order=Term("shuffled", "observed"))
    answer = judge_epochs(trace_of(schedule.identity, *run.epochs), contract)
    if not isinstance(answer, Violation):
        return answer
    if not has_many_orders:
        more = schedule.attempt(run.layout, partial(epochs, EPOCHS_TO_BE_SURE, 2 * FEWEST_ROWS))
        if not more or any(schedule.differ(each[0], more.first) for each in more.epochs):
            return None
    script, (one, other) = script_of(schedule, run), answer.passes
    lines = script.asserting(
        f"{script.call(one.epoch + 1)} != {script.call(other.epoch + 1)}", answer.message
    )
    cause = (
        "Each worker has its own copy, so an epoch that it counts is thrown away, and a persistent worker "
        "never hears of set_epoch. Set the epoch from the loop, in shared memory if the workers persist."
    )
    is_of_workers = run.layout.num_workers and schedule.differ(
        schedule.baseline.first, schedule.baseline.second
    )
    method = "" if run.first.beginning else schedule.pipeline.epoch_method
    intended = f'next_epoch="{method}"' if method else ""
    return finding(
        schedule, "epochs", run.layout, answer, lines, cause=cause if is_of_workers else "", intended=intended
    )


def is_seeded(schedule: Schedule) -> bool:
    """Whether the global generators have no say in its order."""
    return bool(schedule.repeat and not schedule.differ(schedule.repeat.first, schedule.baseline.first))


def reproducible(schedule: Schedule) -> Answers:
    base, identity = schedule.baseline, schedule.identity
    if not identity.columns:
        identity = replace(identity, columns=tuple(at for at in base.stable if base.distinct(at) > 1))
    if not identity.columns:
        yield Skipped(identity.in_words)
    elif schedule.identity.columns and is_seeded(schedule):
        yield None
    elif again := schedule.attempt(schedule.alone, partial(epochs, 1, 4 * SHORT)):
        passes = [identity.as_pass(base.first), identity.as_pass(again.first, run=1)]
        if isinstance(answer := repeating.reproducible(Trace(passes, names=identity), Contract()), Violation):
            script = script_of(schedule, again, identity)
            lines = script.asserting(f"{script.call(1)} == {script.call(1)}", answer.message)
            yield finding(schedule, "reproducible", again.layout, answer, lines)
            return
        if schedule.pipeline.takes("seed"):
            schedule.notes.append("its rows depend on the global generators, and not on its seed alone")
        yield answer


def resume(schedule: Schedule) -> Answers:
    identity = schedule.identity
    yield Skipped("it keeps no state")
    for run in filter(None, [schedule.repeat, *schedule.spread]):
        # A worker's own seed comes from the global generator, and it is usual to draw from that.
        is_exact = is_seeded(schedule) and not run.layout.num_workers
        script = script_of(schedule, run)
        for rank, own in enumerate(run.ranks):
            is_steady = len({each.steps for each in own.epochs}) == 1 and identity.tokens is None
            for restart in own.restarts:
                before = [identity.as_pass(restart.saved, saved_at=restart.step)]
                before += map(identity.as_pass, restart.unbroken)
                answers = []
                for resumed, *later in restart.ways:
                    after = [identity.as_pass(resumed, run=1, is_resumed=True)]
                    after += (identity.as_pass(each, run=1) for each in later)
                    trace = Trace([*before, *after], world_size=len(run.ranks), names=identity)
                    answer = repeating.resume(trace, Contract(seeded=Term(is_exact)))
                    is_chance = isinstance(answer, Violation) and answer.clause == "length" and not is_steady
                    is_chance |= (
                        isinstance(answer, Violation) and answer.clause == "sticks" and restart.step < 3
                    )
                    answers.append(None if is_chance else answer)
                if not all(answers) or not isinstance(answer := answers[0], Violation):
                    yield None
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


_WHERE = {
    "middle": "saved at step {step:,} of epoch {epoch}",
    "twice": "saved at step {first:,} of epoch {epoch} and again one step after resuming",
    "last step": "saved at the last step of epoch {epoch}",
    "after the end": "saved after the end of epoch {epoch}",
}
