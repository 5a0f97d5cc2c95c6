"""Find rows that the sampler chose and that were lost on their way to an update, for `coverage`.

A script may mean each of these losses, so they are open questions until `coverage` is promised.
"""

from typing import NamedTuple

import numpy as np

from ...contract.runs import RunContract
from ...contract.terms import TOLERATED_SHARE
from ...trace.counting import n_distinct
from ...trace.feeds import CONTENT, DROPPED, EVALUATION, HELD, INDEX, FeedPass, FeedTrace
from ..verdicts import Undecided, Violation
from ..wording import in_epoch, rows_text
from . import causes
from .comparable import IDENTIFYING_KINDS, MOSTLY
from .delivery import COMPARED_EPOCHS, indexed_contents
from .due import EXACT, SUBSET, n_rows_of

MOST_OF_A_BATCH = 0.75  # of its rows. A model that gets more may lack only a row or two, for an even split
FEWEST_STEPS = 4  # that show a stride
LEAST_CLEARED = 0.25  # of the steps. Fewer may be skipped for overflows


class _Loss(NamedTuple):
    message: str
    share: float
    cause: str


def unlearnt_rows(
    trace: FeedTrace, ranks: list[FeedPass], contract: RunContract
) -> Violation | Undecided | None:
    promise = contract.coverage
    if promise.source == "declared" and promise.value in ("any", "subset"):
        return None
    loss = _dropped(trace, ranks) or _sliced(trace, ranks) or _strided(trace, ranks) or _stood_in_for(ranks)
    if contract.role.value != EVALUATION:
        loss = loss or _cleared(ranks) or _freed(ranks)
    if not loss:
        return None
    message = in_epoch(ranks[0]) + loss.message
    if promise.source != "declared":
        return Undecided(message, SUBSET, EXACT, loss.cause)
    message, damage = f'coverage is not "{promise.value}": {message}', f"loses {loss.share:.0%} of the rows"
    return Violation(message, tuple(ranks), "promise", damage, loss.share, loss.cause)


def dropped_rows(ranks: list[FeedPass]) -> list[int]:
    """Give the rows that the collate function left out."""
    own = (feed_pass for feed_pass in ranks if DROPPED in feed_pass.columns)
    return [row for feed_pass in own for row in feed_pass.rows[feed_pass.columns[DROPPED] > 0].tolist()]


def _dropped(trace: FeedTrace, ranks: list[FeedPass]) -> _Loss | None:
    """Find rows that the collate function left out.

    A stream has no row that is due, so it may filter them anywhere.
    """
    rows, n_rows = dropped_rows(ranks), n_rows_of(ranks)
    if ranks[0].facts.is_stream or len(rows) <= TOLERATED_SHARE * n_rows:
        return None
    message = (
        f"{len(rows):,} of {n_rows:,} rows are fetched, and are not in their batch: {rows_text(trace, rows)}"
    )
    return _Loss(message, len(rows) / n_rows, causes.NOT_COLLATED)


def _sliced(trace: FeedTrace, ranks: list[FeedPass]) -> _Loss | None:
    if trace.row_share > MOST_OF_A_BATCH or ranks[0].epoch:
        return None
    message = f"only {trace.row_share:.0%} of a batch's rows reach the model, on whichever rank"
    return _Loss(message, 1 - trace.row_share, causes.SLICED)


def _strided(trace: FeedTrace, ranks: list[FeedPass]) -> _Loss | None:
    """Find ranks that each train on just one in so many batches, of a stream that is already their own."""
    first, n_ranks = ranks[0], len(ranks)
    if not first.facts.is_stream or first.epoch or n_ranks < 2 or trace.batch_share > MOST_OF_A_BATCH:
        return None
    if first.steps < FEWEST_STEPS or any(abs(own.n_delivered / n_ranks - own.steps) > 1 for own in ranks):
        return None
    message = f"each rank trains on one in {n_ranks} of its batches, and the others reach no rank's model"
    return _Loss(message, 1 - 1 / n_ranks, causes.DIVIDED_TWICE)


def _cleared(ranks: list[FeedPass]) -> _Loss | None:
    n_cleared, n_steps = ranks[0].n_cleared, ranks[0].steps
    if n_cleared < max(1, LEAST_CLEARED * n_steps):
        return None
    message = f"the gradients of {n_cleared:,} of {n_steps:,} steps are cleared before any update"
    return _Loss(message, n_cleared / n_steps, causes.CLEARED)


def _freed(ranks: list[FeedPass]) -> _Loss | None:
    n_freed, n_steps = ranks[0].n_freed, ranks[0].steps
    if n_freed < max(1, LEAST_CLEARED * n_steps):
        return None
    message = (
        f"no backward pass reaches at least {n_freed:,} of {n_steps:,} steps, whose graph is freed first"
    )
    return _Loss(message, n_freed / n_steps, causes.FREED)


def _stood_in_for(ranks: list[FeedPass]) -> _Loss | None:
    """Find indices that give equal rows where the dataset holds different ones."""
    first = ranks[0]
    if (
        first.epoch >= COMPARED_EPOCHS
        or first.facts.held_kind not in (*IDENTIFYING_KINDS, "path")
        or first.is_as_held
    ):
        return None
    wide = [field.column for field in first.fields if field.kind in IDENTIFYING_KINDS]
    if not wide or CONTENT not in first.columns or HELD not in first.columns:
        return None
    indices, contents = indexed_contents([first])
    if not len(indices):
        return None
    is_known = np.isin(first.columns[INDEX], indices)
    held = first.columns[HELD][is_known]
    n_held, n_given = n_distinct([held]), n_distinct([contents])
    most_lost = max(first.rows_before(1), TOLERATED_SHARE * n_held)
    if first.generators:
        # Draws change the other fields, and may choose the row, which with replacement loses 37%.
        own = (first.columns[name][is_known] for name in wide)
        n_given = max(
            (n_distinct([rows]) for rows in own if np.isin(rows, held).mean() > MOSTLY), default=n_held
        )
        most_lost = max(most_lost, n_held / 2)
    if n_held - n_given <= most_lost:
        return None
    message = (
        f"{n_held:,} different rows of the dataset are asked for, and only {n_given:,} different ones come"
    )
    return _Loss(message, 1 - n_given / n_held, causes.MISMAPPED)
