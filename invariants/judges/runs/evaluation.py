"""Judge `coverage` on a recorded evaluation. Every rank may score every row, so only lost rows count."""

from ...contract.runs import RunContract
from ...trace.counting import n_repeats
from ...trace.feeds import FeedPass, FeedTrace
from ..verdicts import Passed, RunAnswer, Skipped, Undecided, Violation
from ..wording import plural
from . import causes
from .delivery import stale_batch
from .due import (
    EXACT,
    LACKS_RANKS,
    OWN_DATA,
    SUBSET,
    counts_of,
    examples,
    hold_other_data,
    n_rows_of,
    sharded_twice,
)
from .unlearnt import unlearnt_rows


def scores_every_row(trace: FeedTrace, ranks: list[FeedPass], contract: RunContract) -> RunAnswer:
    first, facts, promise = ranks[0], ranks[0].facts, contract.coverage
    if promise.value in ("any", "subset"):
        return Skipped(promise.because)
    if not facts.has_loader:
        return Skipped("it has no loader, so no row was due")
    if not all(feed_pass.is_finished for feed_pass in ranks):
        return Skipped("no pass ran to its end on every rank", is_blind=True)
    if first.epoch in trace.unfinished:
        return LACKS_RANKS
    if not facts.shards and n_repeats(*(feed_pass.rows for feed_pass in ranks[:2])) > first.rows_before(2):
        ranks = ranks[:1]  # each rank scores everything
    if answer := stale_batch(ranks) or sharded_twice(trace, ranks) or unlearnt_rows(trace, ranks, contract):
        return answer
    n_rows, one_step = n_rows_of(ranks), first.rows_before(1) * len(ranks) * max(1, first.n_workers)
    due, n_lost, n_again = counts_of(ranks)
    # What a stream holds is its size only where just about so many rows came.
    if (
        facts.is_stream
        and facts.held
        and 0 <= facts.held - n_rows < (one_step if facts.drops_last else len(ranks))
    ):
        due, n_lost = facts.held, facts.held - n_rows
    if due is None:
        return Skipped("nothing says how many rows it has, so none was due", is_blind=True)
    if promise.value == "exact" and n_again:
        message = f'coverage is not "exact": {n_again:,} of {n_rows:,} rows are repeats'
        return Violation(message, tuple(ranks), "promise")
    drops_batch = n_lost < one_step + len(ranks) and (facts.drops_last or _has_only_full_batches(first))
    is_tail = (n_lost < len(ranks) or drops_batch) and n_again < one_step
    # A loader of just the dropped rows is how a script scores each row once, with no padding.
    is_made_up_for = bool(facts.bases) and (facts.bases[0][0], n_lost) in first.progress.subsets
    if not n_lost or (is_tail and (promise.value == "dropped" or is_made_up_for)):
        return Passed(f"{plural(due, 'row')} by {trace.identity}, on {plural(len(ranks), 'rank')}")
    lost, share = f"{n_lost:,} of {due:,} rows", n_lost / due
    message = f"{lost} never drawn{examples(trace, ranks, are_lost=True)}"
    if is_tail:
        message, meant = f"evaluation drops its tail: {message}", 'coverage = "dropped"'
        return Violation(
            message, tuple(ranks), "tail", f"loses {lost}", share, causes.TAIL_DROPPED, promise=meant
        )
    if hold_other_data(ranks):
        return OWN_DATA
    if promise.source == "declared":
        return Violation(
            f'coverage is not "{promise.value}": {message}', tuple(ranks), "promise", message, share
        )
    return Undecided(message, SUBSET, EXACT, "The sampler leaves rows out of the score.")


def _has_only_full_batches(feed_pass: FeedPass) -> bool:
    return feed_pass.sizes is not None and bool((feed_pass.sizes == feed_pass.sizes[0]).all())
