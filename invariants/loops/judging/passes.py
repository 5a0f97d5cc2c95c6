"""Judge the steps, order and mix of a real pipeline's epochs."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ...contract import loops as contracts
from ...contract.runs import RunContract
from ...judges import counts, loops
from ...judges.epochs import ROWS_FOR_AN_ORDER
from ...judges.mixing import FEWEST_EACH, MOST_LABELS
from ...judges.mixing import mixing as judge_mixing
from ...judges.runs.epochs import epochs as recorded_epochs
from ...judges.verdicts import Passed, RunAnswer, Skipped, Violation
from ...scripts.calls import Calls
from ...scripts.spelling import Items
from ...search.messages import Finding
from ...trace.feeds import SOURCE, FeedTrace
from ...trace.model import Numbers, Trace
from ..findings import Answers, LoopAnswer, finding_of
from ..mixes import asserting_a_steady_mix, judge_mix
from ..pipeline import Layout
from ..rows.baseline import EpochReads
from ..rows.identity import Identity
from ..rows.reads import INDEX
from ..schedule import LoopRun, Schedule, epochs
from .scripts import Script, checking_again


def script_of(schedule: Schedule, run: LoopRun, identity: Identity | None = None) -> Script:
    return Script(schedule.pipeline, run.layout, run.first.beginning, identity or schedule.identity)


def finding(
    schedule: Schedule, invariant: str, layout: Layout, violation: Violation, lines: list[str], **more: Any
) -> Finding:
    return finding_of(invariant, violation, schedule.pipeline.config(layout), lines, items=Items(), **more)


def trace_of(identity: Identity, *epochs: EpochReads) -> Trace:
    return Trace(
        [identity.as_pass(read) for epoch in epochs for read in epoch], None, len(epochs[0]), identity
    )


def runs_of(schedule: Schedule) -> list[LoopRun]:
    """Give the runs to judge, the simplest first. An audit judges only its own layout."""
    spread = sorted(schedule.spread, key=lambda run: (run.layout.world_size > 1, run.layout.num_workers))
    return spread if schedule.own else [schedule.base, *spread]


def contract_of(schedule: Schedule, trace: Trace, identity: Identity, epoch: EpochReads) -> RunContract:
    base = identity.baseline
    size = base.batch_size if identity.tokens is None else base.token_tail(identity.tokens)
    tails = contracts.Tails(size, base.may_drop or any(read.drops for read in epoch))
    promises = schedule.pipeline.binding.promises
    return contracts.contract_of(trace, promises, schedule.order, tails, identity.unjudged)


def whole_epochs(
    schedule: Schedule, runs: list[LoopRun]
) -> Iterator[tuple[LoopRun, Identity, Trace, RunContract]]:
    """Give each epoch as far as it is known, with the rows that are due in it, and its contract."""
    for run in runs:
        for epoch in run.epochs:
            identity = schedule.identity
            if any(read.indexed for read in (schedule.base.first, *epoch)):
                identity, epoch = schedule.index_identity, [read.whole for read in epoch]
            trace = trace_of(identity, epoch)
            _add_what_is_due(trace, identity, epoch)
            yield run, identity, trace, contract_of(schedule, trace, identity, epoch)


def _add_what_is_due(trace: Trace, identity: Identity, epoch: EpochReads) -> None:
    """Set what the epoch must hold: the baseline's rows or tokens, and any that the baseline dropped."""
    base = identity.baseline
    for one in trace.passes if INDEX in base.numbers else ():
        one.n_workers = 0  # a sampler's indices are not divided among workers
    if (column := identity.tokens) is None:
        trace.expected = identity.numbered(base.whole)
        if identity.may_gain or base.tail:
            surplus = _surplus(trace)
            trace.expected = np.append(trace.expected, surplus if identity.may_gain else surplus[: base.tail])
        return
    for one, read in zip(trace.passes, epoch, strict=True):
        one.tokens = base.token_counts(read, column)
    due = base.token_counts(base.first, column)
    got = [one.tokens for one in trace.passes if one.tokens is not None]
    size = max(map(len, [due, *got]))
    due, *got = (np.pad(own, (0, size - len(own))) for own in (due, *got))
    added = np.minimum(np.cumsum(np.maximum(sum(got) - due, 0)), base.token_tail(column))
    trace.tokens = due + np.diff(added, prepend=0)


def _surplus(trace: Trace) -> Numbers:
    """Give the rows that came more often than they are expected, those that are not expected first."""
    assert isinstance(trace.expected, np.ndarray)
    due, got = np.sort(trace.expected), np.sort(np.concatenate([one.rows for one in trace.passes]))
    copies = np.searchsorted(due, got, "right") - np.searchsorted(due, got)
    surplus: Numbers = got[np.arange(len(got)) - np.searchsorted(got, got) >= copies][::-1]
    return surplus


def equal_steps(schedule: Schedule) -> Answers:
    if not schedule.pipeline.has_ranks:
        yield Skipped("it takes no rank")
        return
    on_ranks = [run for run in runs_of(schedule) if run.layout.world_size > 1]
    for run, identity, trace, contract in whole_epochs(schedule, on_ranks):
        answer = loops.equal_steps(trace, contract)
        if isinstance(answer, Violation):
            script, n_epochs = script_of(schedule, run, identity), trace.passes[0].epoch + 1
            steps = f"{{len({script.call(n_epochs, 'rank')}) for rank in range({trace.world_size})}}"
            lines = script.asserting(f"len({steps}) == 1", answer.message, "None")
            yield finding(schedule, "equal-steps", run.layout, answer, lines, intended="equal_steps=False")
        elif answer is None:
            steps = " or ".join(f"{count:,}" for count in sorted({one.steps for one in trace.passes}))
            yield Passed(f"{trace.world_size} ranks take {steps} steps")
        else:
            yield answer


def length(schedule: Schedule) -> Answers:
    for run, identity, trace, contract in whole_epochs(schedule, runs_of(schedule)):
        answer, first = counts.length(trace, contract), trace.passes[0]
        if isinstance(answer, Violation):
            script, (one,) = script_of(schedule, run, identity), answer.passes
            lines = [*script.defining_run("len(loader)"), f"lengths = {script.call(one.epoch + 1, one.rank)}"]
            lines.append(f"assert lengths[:1] == [len(lengths)], {answer.message!r}")
            yield finding(schedule, "length", run.layout, answer, lines, intended='length="estimate"')
        elif answer is None:
            yield Passed("len() is the number of steps in each pass")
        else:
            is_unseen = first.length is not None and not first.is_finished
            yield Skipped("no pass was read to its end") if is_unseen else answer


def epoch_orders(schedule: Schedule) -> Answers:
    identity, base = schedule.order_identity, schedule.baseline
    is_told_epoch = "epoch" in Calls(base.first.beginning).variables
    for run in (run for run in runs_of(schedule) if run.epochs[1:] and not run.as_read):
        yield from (_orders_of_inner_loader(schedule, run, trace) for trace in schedule.feeds_to_judge(run))
    if not identity.columns:
        yield Skipped(identity.in_words, is_blind=True)
    elif base.first.whole.ending == "cut" and not is_told_epoch and base.first.length is None:
        yield Skipped("it is one stream, whose end was not reached and which is told no epoch")
    else:
        yield from (_orders_of_run(schedule, run) for run in runs_of(schedule) if run.epochs[1:])
        yield Skipped("it ran for one epoch")


def _orders_of_inner_loader(schedule: Schedule, run: LoopRun, trace: FeedTrace) -> LoopAnswer:
    contract = contracts.recorded_contract(trace, schedule.pipeline.binding.promises)
    answer = _as_far_as_told(schedule, run, recorded_epochs(trace, contract))
    if not isinstance(answer, Violation):
        return answer
    lines = checking_again(schedule.pipeline, "epochs", answer.message)
    return finding(schedule, "epochs", run.layout, answer, lines, intended=_allowing_one_order(schedule, run))


def _as_far_as_told(schedule: Schedule, run: LoopRun, answer: RunAnswer) -> RunAnswer:
    if run.first.beginning or run.first.is_of_a_loader:
        return answer
    return loops.of_an_untold_epoch(answer, run.recorded, schedule.pipeline.epoch_method)


def _allowing_one_order(schedule: Schedule, run: LoopRun) -> str:
    """Give the declaration that would allow one order: of a method that the loop never called, if any."""
    method = "" if run.first.beginning else schedule.pipeline.epoch_method
    return f'next_epoch="{method}"' if method else 'order="fixed"'


def _orders_of_run(schedule: Schedule, run: LoopRun) -> LoopAnswer:
    def all_begin_alike(count: int) -> bool:
        more = schedule.attempt(run.layout, partial(epochs, count, 2 * ROWS_FOR_AN_ORDER))
        if more and (not identity.baseline.columns or schedule.differ(more.epochs[1][0], more.first)):
            # Passes that are left early show no indices here, or one iterator goes on through them.
            more = schedule.attempt(run.layout, partial(epochs, count, schedule.most_rows))
        return bool(more and not any(schedule.differ(ranks[0], more.first) for ranks in more.epochs))

    identity, base = schedule.order_identity, schedule.baseline
    trace = trace_of(identity, *run.epochs)
    if identity.is_weak and run.as_read and not run.as_read.facts.is_stream:
        trace = run.as_read  # its labels may keep a pattern while its rows change
    contract = contract_of(schedule, trace, identity, run.epochs[0])
    answer = _as_far_as_told(schedule, run, loops.epochs_differ(trace, contract, all_begin_alike))
    if not isinstance(answer, Violation):
        return Passed(f"{len(run.epochs)} epochs have different orders") if answer is None else answer
    script, (one, other) = script_of(schedule, run, identity), answer.passes
    lines = script.epochs(one.epoch, other.epoch, answer.message)
    cause = (
        "Each worker has its own copy, so an epoch that it counts is thrown away, and a persistent worker "
        "never hears of set_epoch. Set the epoch from the loop, in shared memory if the workers persist."
    )
    is_of_workers = run.layout.num_workers and schedule.differ(base.first, base.second)
    cause, intended = cause if is_of_workers else "", _allowing_one_order(schedule, run)
    return finding(schedule, "epochs", run.layout, answer, lines, cause=cause, intended=intended)


def mixing(schedule: Schedule) -> Answers:
    """Judge the mix of each label. The baseline does not count for a loader that always has workers."""
    base, pipeline = schedule.baseline, schedule.pipeline
    labels = [
        at
        for at, column in enumerate(base.columns)
        if column.kind in ("number", "text")
        and 1 < base.distinct(at) <= min(MOST_LABELS, base.whole.n_rows // FEWEST_EACH)
    ]
    for run in (run for run in runs_of(schedule) if run is not schedule.base or not pipeline.own_workers):
        loaded = [ranks for ranks in run.epochs if all(read.ending == "finished" for read in ranks)]
        yield from (_mix_of_column(schedule, run, loaded, at) for at in labels if loaded)
        if (trace := run.as_read) and SOURCE in trace.passes[0].columns and trace.passes[0].is_finished:
            contract = contract_of(schedule, trace, schedule.identity, run.epochs[0])
            sources = replace(trace, passes=[replace(one, fields=()) for one in trace.passes])
            answer = judge_mixing.function(sources, contracts.mixing_contract(contract))
            if isinstance(answer, Violation):
                lines = checking_again(pipeline, "mixing", answer.message)
                answer = finding(schedule, "mixing", run.layout, answer, lines)
            yield answer
    if labels and base.first.ending == "cut" and schedule.order.value == "shuffled":
        yield Skipped(f"only the first {base.first.n_rows:,} rows of a pass were loaded", is_blind=True)
    yield Skipped(schedule.order.because if labels else "its rows have no label or source")


def _mix_of_column(schedule: Schedule, run: LoopRun, loaded: list[EpochReads], at: int) -> LoopAnswer:
    base, trace = schedule.baseline, trace_of(schedule.identity, *loaded)
    known, firsts = np.unique(base.whole.column(at), return_index=True)
    columns = (read.column(at) for ranks in loaded for read in ranks)
    codes = ((np.searchsorted(known, column) + 1) * np.isin(column, known) for column in columns)
    names = [base.whole.name(at, position) for position in firsts.tolist()]
    contract = contract_of(schedule, trace, schedule.identity, loaded[0])
    answer = judge_mix(trace.passes, codes, base.columns[at].source, names, contract)
    if not isinstance(answer, Violation):
        return answer
    script = script_of(schedule, run, Identity(base, (at,)))
    ranks = f"[{script.call(answer.passes[0].epoch + 1, 'rank')} for rank in range({trace.world_size})]"
    lines = [*script.defining_run(), *asserting_a_steady_mix(ranks, "step", answer)]
    return finding(schedule, "mixing", run.layout, answer, lines)
