"""Count the short tails that a case may end on, and say how long each may be."""

from dataclasses import replace
from itertools import accumulate
from math import prod
from typing import Any

import numpy as np

from ..cases.case import Case
from ..subjects.observed import Effect, Kind
from ..subjects.parameters import Bound
from ..trace.counting import BLOCK
from ..trace.model import Pass
from .terms import Contract, Tail, Term

STEPS_OF_A_REAL_RUN = 100  # a case with so many counts as long
TINY_BATCH = 4  # rows; buckets of batches that are no larger may hold one batch each


def tail_of(case: Case, acting: list[tuple[Bound, Any, Effect]]) -> Term[Tail]:
    """Give the tails that are allowed. `acting` has the parameters that are set to cause something."""
    ignored = case.binding.observed.ignored_roles
    groups = len(case.sizes) if case.has("sizes") else _n_distinct(case, "labels", ignored)
    groups *= max(_n_distinct(case, key, ignored) for key in ("lengths", "row_values"))
    groups = max(groups, case.binding.observed.n_tails)
    multiples = [(value, effect) for _, value, effect in acting if effect.kind is Kind.MULTIPLE]
    steps = prod(max(1, int(value)) for value, _ in multiples)
    # The data of a call may come in wholes, such as volumes or videos, which a rank cannot split.
    fills_shares = bool(case.binding.learned.n_rows) and not case.binding.promises.coverage
    tail = Tail(groups, steps, case.setting("batch_size") or 0, _most_share(case, steps), fills_shares)
    if multiples:
        return Term(tail, "observed", multiples[0][1].because)
    if groups > 1:
        return Term(tail, "assumed", "each class, bucket or source may end on a short step of its own")
    return Term(tail, "assumed", "the last step may be short")


def _n_distinct(case: Case, role: str, ignored: frozenset[str]) -> int:
    if role in ignored or not case.has(role):
        return 1
    values = getattr(case, role)
    blocks = (values[at : at + BLOCK] for at in range(0, len(values), BLOCK))
    distinct = (block if isinstance(block, list) else np.unique(block).tolist() for block in blocks)
    return len(set().union(*distinct)) or 1


def _most_share(case: Case, steps: int) -> float:
    """Give the share of the rows that all tails may take.

    It is a quarter at the user's own sizes. The checker's lengths may fill buckets worse than real ones, so a
    long case may lose half. In any other, each small class or bucket may be nothing but a tail.
    """
    if case.config.is_real:
        return Tail().most_share
    step = case.batch_size * case.world_size * max(1, case.n_workers) * steps
    is_long = (case.n or 0) >= STEPS_OF_A_REAL_RUN * step and case.batch_size > TINY_BATCH
    return 0.5 if is_long and not case.has("labels") and not case.has("sizes") else 1


def with_observed_tail(contract: Contract, case: Case, undropped: Pass) -> Contract:
    """Work out the tails from the batches of one rank that drops nothing."""
    tail = contract.tail.value
    batches = [] if undropped.sizes is None else undropped.as_lists()
    groups, size = tail.groups, max([tail.batch, *map(len, batches)])
    if case.has("budget") and case.has("lengths"):
        size = max(size, sum(total <= case.budget for total in accumulate(sorted(case.lengths))))
        rows = undropped.rows
        if case.world_size == 1 and batches and all(batches) and 0 <= rows.min() <= rows.max() < case.n:
            with_one_more = (max(case.lengths[row] for row in batch) * (len(batch) + 1) for batch in batches)
            groups = min(groups, 1 + sum(cost <= case.budget for cost in with_one_more))  # those with room
    elif case.has("batch_size") and not case.binding.learned.has_packs:
        groups = max(groups, sum(len(batch) < case.batch_size for batch in batches))
    because = "one rank that drops nothing ends on that many short batches"
    return replace(contract, tail=Term(tail._replace(groups=groups, batch=size), "observed", because))
