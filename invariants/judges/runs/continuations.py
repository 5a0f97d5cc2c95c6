"""Find rows of one split that go on from rows of the other, as later windows of a series do."""

import numpy as np

from ...trace.counting import are_among, distinct
from ...trace.feeds import ANCHORS, GRAMS, LAST_GRAMS, Columns, FeedTrace
from ...trace.layout import PLACE_BITS
from ...trace.model import Numbers
from ..verdicts import Undecided

FEWEST_ANCHORS = 8  # A border between two blocks of one series gives a few
TIMES_IN_PLACE = 32  # Parts that recur by nature, as word vectors do, recur in the same place too
# This share counts, of the evaluation's anchors that a sample of this size could have shown.
NOTABLE_SHARE = 0.05
# Where ends are trained on as the rest is, so few are found once in 400 runs at most.
FAR_FEWER, MARGIN = 3, 6
_DEALT = "Windows that overlap were dealt to both splits. Split the series first, and then cut windows."


def has_new_ends(trace: FeedTrace) -> bool:
    """Say whether the n-grams that end the evaluation's rows were trained on far less than its others."""
    if not len(ends := distinct(_numbers(trace.first_scored, LAST_GRAMS))):
        return False
    grams = distinct(_numbers(trace.first_scored, GRAMS))  # the ends are among them
    found = grams[are_among(grams, [_numbers(trace.first_trained, GRAMS)])]
    expected = len(found) / len(grams) * len(ends)
    return bool(FAR_FEWER * np.isin(ends, found).sum() + MARGIN < expected)


def later_windows(trace: FeedTrace) -> Undecided | None:
    """Find training windows that overlap an evaluation window and lie later, so hold its future."""
    trained, scored = (np.sort(_numbers(side, ANCHORS)) for side in (trace.first_trained, trace.first_scored))
    if not len(trained) or not len(scored):
        return None
    # Sorted, the first with a fingerprint has it at the earliest place, and so is the latest window.
    anchors = scored >> PLACE_BITS
    latest = trained[np.minimum(np.searchsorted(trained, anchors << PLACE_BITS), len(trained) - 1)]
    is_overtaken = (latest >> PLACE_BITS == anchors) & (latest < scored)
    n_rows = sum(len(feed_pass.rows) for feed_pass in trace.by_epoch()[0])
    could_show = len(distinct(anchors)) * min(1, len(trained) / max(1, n_rows))
    if len(distinct(anchors[is_overtaken])) < max(FEWEST_ANCHORS, NOTABLE_SHARE * could_show):
        return None
    if is_overtaken.sum() < TIMES_IN_PLACE * are_among(distinct(scored), [trained]).sum():
        return None
    return Undecided(
        f"{is_overtaken.sum():,} of {len(scored):,} sampled evaluation rows are windows "
        "that a later training window overlaps",
        cause=_DEALT,
    )


def _numbers(ranks: Columns, column: str) -> Numbers:
    return np.concatenate([np.zeros(0, np.int64), *(own[column] for own in ranks if column in own)])
