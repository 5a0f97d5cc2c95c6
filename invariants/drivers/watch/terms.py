"""The contract of a watched feed. Nobody declared one, so it follows from what the feed shows."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...contract.terms import Contract, Term
from ...trace.model import Pass, Trace
from .feeds import Fit
from .recordings import Facts, RecordedPass
from .rows import n_repeats

OWN_PADDING = 0.1  # the share of repeats that a sampler which is not torch's may add, as by filling buckets
FEWEST_SHUFFLED = 12  # rows, below which two shuffles may well agree
MOST_NATURAL = 0.4  # the share of repeats beyond which equal content says nothing


def observed(value: Any, because: str) -> Term[Any]:
    return Term(value, "observed", because)


def order_of(fit: Fit, trace: Trace) -> Term[str]:
    facts = fit.facts
    if not facts.shuffles or not (facts.is_stream or any(each.descends for each in fit.passes)):
        return observed("fixed", "it is not seen to shuffle")
    if max(len(np.unique(each.rows[:4096])) for each in trace.passes[:64]) < FEWEST_SHUFFLED:
        return observed("fixed", f"a pass needs {FEWEST_SHUFFLED} different rows for its order to count")
    return observed("shuffled", "its sampler or stream shuffles")


def shares_of(one: Pass) -> list[Any]:
    """The rows of each worker of a stream, or else all of them."""
    return [one.rows_of_worker(each) for each in range(one.n_workers)] if one.n_workers > 1 else [one.rows]


def step_rows(ranks: Sequence[Pass]) -> int:
    """The most rows of one step, on all ranks and in all workers of a stream."""
    sizes = (0 if each.sizes is None else int(each.sizes.max(initial=0)) for each in ranks)
    return max(sizes) * len(ranks) * max(1, ranks[0].n_workers)


def ends_short(ranks: Sequence[Pass]) -> bool:
    """Whether its last batch is short, which shows that no batch was dropped or filled up."""
    return all(p.sizes is not None and p.steps > 1 and p.sizes[-1] < p.sizes[:-1].min() for p in ranks)


def _is_repeated_in_step(ranks: Sequence[Pass]) -> bool:
    return n_repeats(np.concatenate([each.part(0, 1).rows for each in ranks])) > 0


def most_repeats(ranks: Sequence[Pass], facts: Facts, are_indices: bool) -> Term[int | None]:
    """That padding, or equal content, explains in one epoch. None where rows are drawn freely."""
    if facts.draws_freely or facts.has_repeats:
        return observed(None, "it draws by weights or with replacement, or holds some rows twice")
    if facts.repeats and not facts.is_stream and _is_repeated_in_step(ranks):
        return observed(None, "it has a count of repeats, and gives a row to several ranks in one step")
    n_rows = sum(len(each.rows) for each in ranks)
    shares = [rows for each in ranks for rows in shares_of(each.part(0, -1) if each.is_finished else each)]
    within = sum(map(n_repeats, shares))
    if are_indices and within:
        return observed(None, "a rank repeats rows within a pass, so it samples with replacement")
    # Rows that are equal by nature fall on different ranks more often than on one.
    natural = 0 if are_indices else 2 * (within + 1) * len(shares) + n_rows // 20
    if within and natural > MOST_NATURAL * n_rows:
        return observed(None, "many rows have equal content, or it samples with replacement")
    natural = min(natural, n_rows // 5) if not within else natural
    if facts.is_stock and not facts.is_stream:
        return observed(len(ranks) - 1 + natural, "the ranks' shares may be padded to one length")
    padding = len(ranks) - 1 if ends_short(ranks) else step_rows(ranks) // max(1, ranks[0].n_workers) - 1
    return observed(max(padding, int(OWN_PADDING * n_rows)) + natural, "the last step may be filled up")


def with_slack(lost: int, repeated: Term[int | None], **terms: Any) -> Contract:
    if repeated.value is None:
        return Contract(coverage=observed("any", repeated.because), **terms)
    slack = observed((lost, repeated.value), repeated.because)
    return Contract(coverage=observed("rounded", repeated.because), slack=slack, **terms)


def equal_steps_of(fit: Fit, is_training: bool) -> Term[Any]:
    """Unequal steps harm where a rank runs dry while another goes on, and waits for it."""
    if any(each.placement.joins for each in fit.job):
        return observed(False, "a Join context lets ranks run dry")
    by_rank: dict[int, list[RecordedPass]] = {}
    for each in fit.passes:
        by_rank.setdefault(each.rank, []).append(each)
    totals = {rank: sum(len(each.steps) for each in passes) for rank, passes in by_rank.items()}
    shortest, longest = (by_rank[pick(totals, key=lambda rank: totals[rank])] for pick in (min, max))
    if all(len({len(each.steps) for each in ranks}) == 1 for ranks in fit.epochs):
        return observed(True, "the ranks go in step")
    short, long = shortest[-1], longest[-1]
    ahead = totals[long.rank] - totals[short.rank]
    if not ahead or short.ending != "finished":
        return observed(False, "no rank ran dry while another went on")
    is_stuck = not long.process.has_exited and long is long.process.passes[-1]
    if not is_training:
        is_waiting = is_stuck and long.ending != "cut" and not long.end and ahead <= 2
        return observed(is_waiting, "ranks may evaluate at their own pace, unless one is left waiting")
    is_dry_run = any(len(each.loaded) < len(each.steps) for each in longest)
    took_more = long.process.backwards != short.process.backwards or is_dry_run
    if is_stuck or (took_more and long.process.placement.averages_gradients):
        return observed(True, "one rank ran dry while another went on")
    return observed(False, "the ranks agreed when to stop, or need not go in step")
