"""Settle the contract of a loop of our own: each term as declared, or else as the passes show it."""

from dataclasses import replace
from math import ceil, log
from typing import Any, NamedTuple

from ..cases.case import Case
from ..errors import CannotCheck
from ..runtime.orders import looks_shuffled
from ..subjects.observed import Kind
from ..subjects.promises import Promises
from ..trace import layout
from ..trace.counting import count_rows
from ..trace.feeds import TRAINING, FeedTrace
from ..trace.model import Trace
from . import runs, settling
from .runs import RunContract, RunPromises
from .terms import MOVING_TAIL, STAYING_TAIL, Contract, Tail, Term

MOST_ORDERED = 100_000  # rows of a pass, that show whether it is shuffled
MOST_LOST = 1024  # rows of an epoch, that show whether its tail moves
ODDS_OF_A_TAIL = 1e-6  # that it stays by chance


class Tails(NamedTuple):
    """This says what a pipeline's passes show of the short ends of its epochs."""

    size: int  # the rows of a batch or, for a packer, the tokens that one worker may be left with
    are_dropped: bool


def recorded_contract(trace: FeedTrace, promises: Promises) -> RunContract:
    """Give the contract that `watch` would hold this feed to, under the subject's promises."""
    if any(callable(promise) for promise in (promises.coverage, promises.equal_steps)):
        raise CannotCheck(
            "for a pipeline with no size, coverage= and equal_steps= must be values, not functions"
        )
    repeats = None if callable(promises.repeats) else promises.repeats
    return runs.contract_of(
        [trace], TRAINING, RunPromises(promises.coverage, repeats, order=promises.order), False
    )


def order_of(recorded: FeedTrace | None, promises: Promises, has_other_order: bool) -> Term[str]:
    """Settle whether it shuffles.

    The loop tries other seeds and epochs, so it sees more than the recorder.
    """
    if has_other_order:
        return Term("shuffled", "observed", "other seeds or epochs gave other orders")
    order = recorded_contract(recorded, promises).order if recorded else Term("fixed")
    if order.source == "assumed":
        return Term("fixed", "observed", "no other seed or epoch gave another order")
    if order.value == "shuffled" and recorded and recorded.facts.is_stream:
        if _draws_go_on(recorded):
            return Term("fixed", "observed", "it draws other numbers in each epoch, and keeps its order")
        return Term("varied", "observed", "it draws whole random numbers, which may be for its order")
    return order


def _draws_go_on(recorded: FeedTrace) -> bool:
    """Say whether it draws whole numbers for every batch, as for a crop, and other ones in the next epoch."""
    first, second = recorded.passes[0], recorded.passes[-1]
    if first.flags is None or not (first.flags[1:] & layout.PICKED).any():
        return False
    earlier, later = (
        {draws for step in one.generators.values() for draws, _ in step.values()} for one in (first, second)
    )
    return bool(earlier and later) and earlier.isdisjoint(later)


def contract_of(
    trace: Trace, promises: Promises, order: Term[str], tails: Tails, unjudged: str = ""
) -> RunContract:
    """Give the contract of the one epoch in `trace`. `unjudged` says why no row is due in it."""
    equal_steps: Term[Any] = Term(True, "observed", "it shuffles, as a loader for training does")
    if promises.equal_steps is not None:
        equal_steps = _declared("equal_steps", promises.equal_steps)
    elif order.value != "shuffled":
        equal_steps = Term(
            "unless exact", "observed", "it is not seen to shuffle, so it may be for evaluation"
        )
    coverage = Term("any", "observed", unjudged) if unjudged else _coverage(trace, order, tails)
    n_tails = runs.ANY_NUMBER if promises.coverage else 1  # they may then add up to their share of the rows
    return RunContract(
        coverage=_declared("coverage", promises.coverage) if promises.coverage else coverage,
        tail=Term(Tail(n_tails, batch=tails.size), "assumed", "each rank and worker may end on a short tail"),
        order=_declared("order", promises.order) if promises.order else order,
        equal_steps=equal_steps,
        length=_declared("length", promises.length) if promises.length else Term("exact"),
        role=Term(TRAINING, "assumed", "the loop reads it as a training loop would"),
    )


def with_dropped_tails(contract: RunContract) -> RunContract:
    """Give the contract that `coverage="dropped"` would."""
    tail = replace(contract.tail, value=contract.tail.value._replace(groups=runs.ANY_NUMBER))
    return replace(contract, coverage=_declared("coverage", "dropped"), tail=tail)


def _declared(name: str, value: Any) -> Term[Any]:
    return Term(value, "declared", f"it declares {name}={value!r}".replace("'", '"'))


def _coverage(trace: Trace, order: Term[str], tails: Tails) -> Term[str]:
    """Settle which tails are allowed.

    Rows lost beside repeated ones are no tail, nor is a copy of the data.
    """
    if trace.tokens is not None:
        return Term("rounded", "observed", "a packer is left with a short tail of tokens")
    n_due = len(trace.expected) if trace.expected is not None else 0
    surplus, has_ranks = sum(len(one.rows) for one in trace.passes) - n_due, trace.world_size > 1
    is_evened = has_ranks and order.value == "shuffled" and len({one.steps for one in trace.passes}) == 1
    if -n_due < surplus < 0 and (tails.are_dropped or is_evened):
        return Term("dropped", "observed", "it drops short tails")
    if 0 < surplus < n_due and has_ranks:
        return Term("padded", "assumed", "ranks may pad to take equal steps")
    return Term("exact")


def repeating_contract(is_seeded: bool) -> Contract:
    """Give the contract of a run beside its repeat or its restart."""
    because = "its order has a seed of its own" if is_seeded else "its order comes from the global generators"
    return Contract(seeded=Term(is_seeded, "observed", because))


def audit_contract(case: Case, trace: Trace | None, is_told_epoch: bool, is_surveyed: bool) -> RunContract:
    """Give an audit's contract. Equal epochs are a fault only where two orders cannot agree by chance."""
    settled, binding = settling.contract_of(case), case.binding
    contract = RunContract(**{name: getattr(settled, name) for name in Contract.__slots__})
    if trace and 0 < epochs_to_settle_tail(case, trace) <= len(trace.whole_epochs()):
        contract = replace(contract, coverage=STAYING_TAIL)
    if not is_told_epoch and (
        contract.length.value == "endless" or Kind.EPOCH in map(binding.kind_of, binding.influential)
    ):
        return replace(contract, order=Term("fixed", "observed", "it is built for one epoch, or one stream"))
    is_meant = contract.order.value == "varied" if is_surveyed else case.has("shuffle") and case.shuffle
    if (
        trace
        and is_meant
        and not binding.promises.order
        and looks_shuffled(trace.passes[0].rows[:MOST_ORDERED].tolist())
    ):
        return replace(contract, order=Term("shuffled", "observed", "it shuffles, into a great many orders"))
    return contract


def epochs_to_settle_tail(case: Case, trace: Trace) -> int:
    """Give how many epochs show that a tail stays, or 0 where these show that it moves.

    A sampler may drop any one of its batches, and so the same one again with the chance of its share.
    """
    epochs = trace.whole_epochs()
    if settling.contract_of(case).coverage != MOVING_TAIL or len(epochs) < 2:
        return 0
    first = count_rows(epochs[0], trace.expected)
    staying = set(lost := first.lost(MOST_LOST))
    for ranks in epochs[1:]:
        staying &= set(count_rows(ranks, trace.expected).lost(MOST_LOST))
        if 2 * len(staying) <= len(lost):
            return 0
    return 1 + ceil(log(ODDS_OF_A_TAIL, min(1 / 2, first.totals()[0] / first.n_due)))


def mixing_contract(contract: RunContract) -> RunContract:
    """Give the contract for `mixing`. It has no `shares`, which `distribution` judges over many passes."""
    order = contract.order
    if order.value == "varied":
        order = replace(order, because="it is not seen to shuffle its rows into a great many orders")
    return replace(contract, order=order, shares=Term(None))
