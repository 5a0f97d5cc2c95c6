"""How many short tails a case may end on, and how long each may be."""

from itertools import accumulate
from math import prod
from typing import Any

import numpy as np

from ..cases.case import Case
from ..subjects.observed import Effect, Kind
from ..subjects.parameters import Bound
from ..trace.counting import BLOCK
from ..trace.model import Pass
from .terms import Tail, Term

STEPS_OF_A_REAL_RUN = 100


def tail_of(case: Case, acting: list[tuple[Bound, Any, Effect]]) -> Term[Tail]:
    ignored = case.binding.observed.ignored_roles
    groups = len(case.sizes) if case.has("sizes") else _n_distinct(case, "labels", ignored)
    groups *= max(_n_distinct(case, key, ignored) for key in ("lengths", "row_values"))
    groups = max(groups, case.binding.observed.n_tails)
    multiples = [(value, effect) for _, value, effect in acting if effect.kind is Kind.MULTIPLE]
    steps = prod(max(1, int(value)) for value, _ in multiples)
    tail = Tail(groups, steps, case.setting("batch_size") or 0, _most_share(case, steps))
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
    return (
        len(set().union(*(each if isinstance(each, list) else np.unique(each).tolist() for each in blocks)))
        or 1
    )


def _most_share(case: Case, steps: int) -> float:
    """A small case may be all tails. So may one of many classes, which are the search's doing."""
    if case.config.is_real:
        return Tail().most_share
    step = case.batch_size * case.world_size * max(1, case.n_workers) * steps
    is_long = (case.n or 0) >= STEPS_OF_A_REAL_RUN * step and case.has("batch_size") and case.batch_size > 4
    return 0.5 if is_long and not case.has("labels") and not case.has("sizes") else 1


def observed_tail(case: Case, tail: Tail, undropped: Pass) -> Term[Tail]:
    """What was dropped cannot be seen, but one rank that drops nothing shows the batches and the buckets."""
    batches = [] if undropped.sizes is None else undropped.as_lists()
    groups, size = tail.groups, max([tail.batch, *map(len, batches)])
    if case.has("budget") and case.has("lengths"):
        size = max(size, sum(total <= case.budget for total in accumulate(sorted(case.lengths))))
        rows = undropped.rows
        if case.world_size == 1 and batches and all(batches) and 0 <= rows.min() <= rows.max() < case.n:
            longest = (max(case.lengths[row] for row in each) * (len(each) + 1) for each in batches)
            groups = min(groups, 1 + sum(each <= case.budget for each in longest))  # the batches with room
    elif case.has("batch_size") and not case.binding.learned.has_packs:
        groups = max(groups, sum(len(each) < case.batch_size for each in batches))
    because = "one rank that drops nothing ends on that many short batches"
    return Term(tail._replace(groups=groups, batch=size), "observed", because)
