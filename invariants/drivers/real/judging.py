"""Handing a real pipeline's passes to the judges, under the contract that they show."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ...contract.terms import Contract, Term
from ...judges import counts
from ...judges.coverage import coverage as judge_coverage
from ...judges.epochs import FEWEST_ROWS
from ...judges.epochs import epochs as judge_epochs
from ...judges.verdicts import Skipped, Violation
from ...runtime.orders import looks_shuffled
from ...scripts.spelling import Items
from ...search.messages import Finding
from ...trace.model import Trace
from .baseline import Epoch
from .contract import contract_of
from .identity import Identity
from .pipeline import Layout
from .reading import INDEX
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
