"""Handing one epoch's rows to `coverage`, with the slack that its design explains."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ...contract.terms import Contract
from ...judges.coverage import coverage
from ...judges.draws import independent_draws
from ...judges.verdicts import Answer, Skipped, Violation
from ...trace.counting import count_rows
from ...trace.model import Pass, Trace
from . import causes, terms
from .feeds import Epoch, Fit
from .recordings import Facts, RecordedPass, Run
from .rows import Abbreviations, Rows, by_index, by_own_index, n_repeats, rows_of, share_their_data

MOST_EPOCHS = 6  # that are judged: the first and the last ones


def _chosen(fit: Fit) -> list[tuple[int, Epoch]]:
    numbered = list(enumerate(fit.epochs))
    return numbered if len(numbered) <= MOST_EPOCHS else numbered[: MOST_EPOCHS - 2] + numbered[-2:]


def training_coverage(fit: Fit, run: Run, notes: list[str]) -> Iterator[Answer]:
    # A run that was resumed begins with the rest of an epoch, which may happen to be one part in so many.
    may_be_resumed = fit.facts.skips or any(load["by_torch"] for each in fit.job for load in each.loads)
    losses = []
    for number, epoch in _chosen(fit):
        rows = rows_of(epoch, run)
        ranks = [rows.as_pass(each, epoch=number) for each in epoch]
        # Repeated augmentation hands each row to several ranks, and so reaches fewer rows.
        if not (fit.facts.repeats and len(ranks[0].rows) < 0.9 * (fit.facts.size or 0)):
            yield _identical(rows.trace(ranks), fit.facts)
        repeats = terms.most_repeats(ranks, epoch[0].facts, rows.are_indices)
        overlap = _overlap(rows, ranks, terms.with_slack(0, repeats), fit.facts)
        yield overlap
        if overlap is None and fit.is_all_in(epoch) and all(each.is_finished for each in ranks):
            is_rest = may_be_resumed and not number
            losses.append(_loss(fit, number, run, [] if is_rest else notes, is_training=True))
    if losses and all(losses) and (losses[1:] or not may_be_resumed or len(fit.facts.shards) > 1):
        yield losses[0]


def evaluation_coverage(fit: Fit, run: Run, notes: list[str]) -> Iterator[Answer]:
    for number, epoch in _chosen(fit):
        rows = rows_of(epoch, run)
        ranks = [rows.as_pass(each) for each in epoch]
        if not all(each.is_finished for each in ranks):
            yield Skipped("no pass ran to its end on every rank")
        elif (repeats := terms.most_repeats(ranks, fit.facts, rows.are_indices)).value is None:
            yield Skipped(repeats.because)
        elif not fit.is_all_in(epoch):
            yield Skipped("the trace lacks some ranks")
        else:
            n_again = n_repeats(np.concatenate([each.rows for each in ranks]))
            if rows.are_indices and 0 < n_again <= repeats.value:
                notes.append(f"padding scores {n_again:,} of its rows twice, unless the metric removes them")
            elif n_repeats(ranks[0].rows) > repeats.value:
                notes.append("several workers yield the same rows, so those are scored more than once")
            yield _loss(fit, number, run, notes, is_training=False, each_has_all=n_again > repeats.value)


def _identical(trace: Trace, facts: Facts) -> Answer:
    answer = independent_draws(trace, Contract())
    if not isinstance(answer, Violation):
        return Skipped("no epoch ran to its end on every rank")
    are_ranks = answer.clause == "ranks"
    first = answer.passes[0].rows[:16]
    copies = (
        sum(np.array_equal(each.rows[:16], first) for each in trace.passes) if are_ranks else facts.workers
    )
    return replace(
        answer,
        damage=f"each of these rows is trained on {copies} times in one epoch",
        share=1 - 1 / copies,
        cause=causes.same_ranks(facts) if are_ranks else causes.same_workers(),
    )


def _overlap(rows: Rows, ranks: list[Pass], contract: Contract, facts: Facts) -> Answer:
    """Repeats count in an unfinished epoch too, if it has an end at all."""
    is_whole = all(each.is_finished for each in ranks)
    if not is_whole and (facts.is_stream or any(each.length is None for each in ranks)):
        if facts.is_stream and any(each.ending == "cut" for each in ranks):
            return Skipped("a stream's rows cannot be drawn without loading them; leave --batches out")
        return Skipped("no epoch ran to its end on every rank")
    trace = rows.trace([replace(each, ending="finished") for each in ranks])
    if contract.slack.value:
        contract = replace(contract, slack=replace(contract.slack, value=(2**62, contract.slack.value[1])))
    answer = coverage(trace, contract)
    if isinstance(answer, Violation):
        each_has_all = (ranks[0].length or 0) * ranks[0].rows_before(1) >= (facts.size or 2**62) * 0.9
        return _reworded(answer, "ranks or workers share rows", causes.overlap(facts, each_has_all))
    return answer if is_whole or answer is not None else Skipped("no epoch ran to its end on every rank")


def _reworded(violation: Violation, headline: str, cause: str) -> Violation:
    """The contract is ours, so the message says what happened, and not which promise that breaks."""
    where, _, rest = violation.message.partition("coverage is not ")
    return replace(violation, message=f"{where}{headline}: {rest.partition(': ')[2]}", cause=cause)


def _is_made_up_for(one: RecordedPass, n_lost: int) -> bool:
    """A loader of just the dropped rows is how a script scores each row once, with no padding."""
    subsets = (each.facts for each in one.process.passes if each.facts.subset)
    return any(each.size == n_lost and each.bases == one.facts.bases for each in subsets)


def _hold_shares(epoch: Epoch) -> bool:
    """Whether the ranks' datasets are parts of one. Data that each rank makes up at random differs too."""
    if share_their_data(epoch):
        return False
    facts, world_size = epoch[0].facts, epoch[0].process.placement.world_size
    if facts.cut_from is None or len({each.facts.size for each in epoch}) > 1:
        return True
    signatures = [
        {base[3] for one in each.process.passes for base in one.facts.bases} - {None} for each in epoch
    ]
    cut_from = max(each.facts.cut_from or 0 for each in epoch)  # rows of unequal sizes make it an estimate
    # A table is often mapped through a random function, by each rank for itself.
    has_one_alike = facts.contents == "columns" and bool(set.intersection(*signatures))
    return 0.95 <= cut_from / world_size <= 1.5 or has_one_alike


def _shares_a_dataset_with_training(one: RecordedPass) -> bool:
    """Then its sampler chooses its rows, and the others are for training."""
    trained = (each.facts for each in one.process.passes if each.is_training and each.facts.bases)
    return any((each.bases, each.subset) == (one.facts.bases, one.facts.subset) for each in trained)


def _counted(epoch: Epoch, run: Run, number: int, each_has_all: bool) -> Trace:
    """With rows that can be missed. A stream's have no names, but the data that it holds has a length."""
    if not epoch[0].facts.is_stream:
        epoch = epoch[:1] if each_has_all and not share_their_data(epoch) else epoch
        rows = by_own_index(epoch, run) if _hold_shares(epoch) else by_index(epoch, run)
        return rows.trace([rows.as_pass(each, epoch=number) for each in epoch])
    epoch = epoch[:1] if each_has_all else epoch
    held = {each.facts.held for each in epoch}
    ends = np.cumsum([len(each.contents) for each in epoch])
    numbered = {p: np.arange(end - len(p.contents), end) for p, end in zip(epoch, ends, strict=True)}
    passes = [Rows(numbered).as_pass(each, epoch=number) for each in epoch]
    size = held.pop() if len(held) == 1 else None
    return Trace(passes, range(size) if size else None, len(passes), Abbreviations())


def _loss(
    fit: Fit, number: int, run: Run, notes: list[str], is_training: bool, each_has_all: bool = False
) -> Answer:
    """Any share of the data may be a subset on purpose, but for one rank's part, and evaluation's tail."""
    facts = fit.epochs[number][0].facts
    trace = _counted(fit.epochs[number], run, number if is_training else 0, each_has_all)
    if trace.expected is None:
        return None if is_training else Skipped("nothing says how many rows it has")
    ranks, n_due = list(trace.passes), len(trace.expected)
    n_lost, step = count_rows(ranks, trace.expected).totals()[0], terms.step_rows(ranks)
    if (
        not n_lost
        or facts.is_capped
        or (not is_training and _shares_a_dataset_with_training(fit.epochs[number][0]))
    ):
        return None
    parts = {fit.job[0].placement.world_size, *(each // len(ranks) for each in facts.shards)} - {0, 1}
    may_drop = facts.drops_last or (not facts.is_stream and not terms.ends_short(ranks))
    few = len(ranks) * max(1, facts.workers) + 1
    below, above = few + (step if facts.drops_last else 0), few + (step if facts.framework != "torch" else 0)
    if n_lost >= step and any(-below < n_due - n_lost - n_due / each < above for each in parts):
        headline, cause = "only a part of the data is read", causes.sharded_twice(facts, len(ranks))
    elif not is_training and n_lost < len(ranks) + (step if may_drop else 0):
        if _is_made_up_for(fit.epochs[number][0], n_lost):
            return None
        headline, cause = "evaluation drops its tail", causes.TAIL_DROPPED
    else:
        if n_lost >= step + len(ranks) and not facts.is_stream:
            notes.append(f"a whole pass leaves out {n_lost:,} of {n_due:,} rows, which may be on purpose")
        return None
    answer = coverage(trace, terms.with_slack(0, terms.observed(2**62, "only its losses are judged")))
    if not isinstance(answer, Violation):
        return answer
    violation = _reworded(answer, headline, cause)
    return replace(violation, message=violation.message.partition("; the ")[0].partition(" (?")[0])
