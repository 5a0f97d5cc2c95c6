"""Observe that a sampler of the user's own draws its rows in a recorded run, and does not deal them out."""

from math import exp

import numpy as np

from ..trace import layout
from ..trace.counting import distinct, n_distinct, n_repeats
from ..trace.feeds import INDEX, FeedTrace
from .terms import TOLERATED_SHARE

FIRST_STEPS = 64  # of a pass, that show two streams
WEIGHTED_REACH = 1 / 3  # of the rows that even draws would reach. Balancing even a long tail reaches more
EVEN_DRAWS = 0.8  # of a sampler's, as far as they reach rows. Classes of unequal size explain the rest
FEW_ROWS = 4  # by which chance moves a count that is near zero


def how_it_draws(trace: FeedTrace) -> str:
    """Give the reason why rows may be lost and repeated, if one is seen."""
    if trace.identity != INDEX or trace.facts.is_stock:
        return ""
    if _draws_by_weights(trace):
        return "its sampler draws by weights, with replacement"
    if _has_two_streams(trace):
        return "one end of each batch goes round a part of the data, beside the other rows"
    if _draws_episodes(trace):
        return "its sampler draws with replacement, and reaches the rows as chance would"
    return ""


def _draws_by_weights(trace: FeedTrace) -> bool:
    """Observe the user's own draws by weights. With too few weights, they miss one end of the data."""
    facts, rows = trace.facts, trace.passes[0].rows
    if not facts.has_weights or n_repeats(rows) <= TOLERATED_SHARE * len(rows):
        return False
    size, every = facts.size or 1, [feed_pass.rows for feed_pass in trace.passes]
    n_by_chance = size * (1 - exp(-sum(map(len, every)) / size))
    return bool(
        np.ptp(rows) >= (1 - 2 * TOLERATED_SHARE) * size and n_distinct(every) >= WEIGHTED_REACH * n_by_chance
    )


def _has_two_streams(trace: FeedTrace) -> bool:
    """Observe batches that join rows which come once to fewer that go round, as labelled ones do."""
    first, size = trace.passes[0].part(0, FIRST_STEPS), trace.passes[0].rows_before(1)
    if not size or len(first.rows) != size * first.steps:
        return False
    _, which, counts = np.unique(first.rows, return_inverse=True, return_counts=True)
    batches = which.reshape(-1, size)
    goes_round = (counts[batches] > 1).any(axis=0)  # by place in the batch
    if np.count_nonzero(np.diff(goes_round)) != 1:
        return False
    few = counts[distinct(batches[:, goes_round].ravel())]
    # Rows that stay in a buffer are the same in every batch.
    return bool(
        len(few) > goes_round.sum() and np.ptp(few) <= 1 and few.sum() > (1 + TOLERATED_SHARE) * len(few)
    )


def _draws_episodes(trace: FeedTrace) -> bool:
    """Observe a sampler of the user's own that draws some number of batches at random, as for episodes.

    One that draws as many rows as there are may be meant to give each once, and is not counted.
    """
    first, size = trace.passes[0], trace.facts.size
    if not size or not first.is_finished:
        return False
    n_rows, has_drawn = len(first.rows), first.flags is not None and (first.flags & layout.DREW).any()
    slack = 2 * TOLERATED_SHARE * size + first.rows_before(1) * trace.world_size
    if not has_drawn or any(abs(n_rows * count - size) <= slack for count in range(1, trace.world_size + 1)):
        return False
    # Later on, a rank's share of several laps looks like chance too.
    start = first.rows[: size // trace.world_size]
    n_repeats_by_chance = len(start) - size * (1 - exp(-len(start) / size))
    n_missed, n_missed_by_chance = size - n_distinct([first.rows]), size * exp(-n_rows / size)
    if n_repeats(start) <= n_repeats_by_chance / 2 or n_missed + FEW_ROWS <= n_missed_by_chance / 2:
        return False
    rows = [feed_pass.rows for feed_pass in trace.passes]
    return size - n_distinct(rows) <= size * exp(-EVEN_DRAWS * sum(map(len, rows)) / size) + FEW_ROWS
