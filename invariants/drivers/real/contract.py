"""What a real pipeline promises: what it declares, or else what its passes show."""

from typing import Any

from ...contract.terms import Contract, Term
from ...errors import CannotCheck
from .baseline import Epoch
from .pipeline import Layout
from .reading import INDEX
from .schedule import Schedule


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
