"""Find leaks of text into a feed that draws random windows of a corpus.

Such a feed draws the same text again and again, so its own repeats are no measure of templates. They measure
how much of the corpus it has covered, and a leak shows as that share of the leaked text.
"""

from math import log, sqrt

import numpy as np

from ...trace.counting import are_among, distinct
from ...trace.feeds import GRAMS, FeedPass
from ...trace.fingerprints import mixed
from ...trace.model import Numbers
from ..verdicts import Undecided, Violation
from .comparable import KEPT_SHARE, MOST_SAMPLED

PASSAGE = 4  # sampled n-grams running, or about 24 tokens. Even letters seldom repeat so many by nature
LEAST_COVERED = 0.05  # of the corpus. Below that, its repeats hide no leak
LEAST_LEAK = 0.2  # of the evaluation's text
FEWEST_FOUND = 32  # passages, which are those of several windows
PASSAGES_OF_A_WINDOW = 8  # So many passages of one window are found or missed together, and count as one.
SURE, LIKELY = 4, 2.5  # standard errors by which it falls short of a sample of the training text itself


def leak_into_windows(trained: list[FeedPass], scored: list[FeedPass]) -> Violation | Undecided | None:
    """Find an evaluation of which a part, but not all, is of the corpus that training draws from."""
    known = np.concatenate([_passages(feed_pass) for feed_pass in trained])
    if not 0 < len(known) <= MOST_SAMPLED:
        return None
    kept, held_out = np.split(known, [int(len(known) * KEPT_SHARE)])
    recurs = are_among(distinct(held_out), [kept])
    covered = 1 - (1 - recurs.mean()) ** (1 / KEPT_SHARE)
    # One line may draw from both splits in turn, so each half stands alone.
    halves = zip(*(np.array_split(_passages(feed_pass), 2) for feed_pass in scored), strict=True)
    lower, higher = sorted(
        (are_among(distinct(np.concatenate(half)), [known]) for half in halves), key=np.sum
    )
    n_found, n_passages = int(lower.sum()), len(lower)
    if covered < LEAST_COVERED or n_found < max(FEWEST_FOUND, LEAST_LEAK * covered * n_passages):
        return None
    share = n_found / n_passages / covered
    shortfall = max(
        _errors(share, n_found, recurs.sum()), _errors(lower.mean() / higher.mean(), n_found, higher.sum())
    )
    message = f"{n_found:,} of {n_passages:,} sampled passages were trained on, "
    message += f"where training has drawn {covered:.0%} of its own"
    if shortfall > SURE:
        return Violation(
            message, tuple(scored), "", f"about {share:.0%} of the scored text is training's", share
        )
    return Undecided(f"{message}; it may score the training set") if shortfall > LIKELY else None


def _errors(ratio: float, count: int, other_count: int) -> float:
    """Give the standard errors by which the ratio of two rates, which rest on these counts, is below one."""
    return -log(ratio) / sqrt(PASSAGES_OF_A_WINDOW / count + PASSAGES_OF_A_WINDOW / other_count)


def _passages(feed_pass: FeedPass) -> Numbers:
    hashes = (
        feed_pass.columns[GRAMS].view(np.uint64) if GRAMS in feed_pass.columns else np.zeros(0, np.uint64)
    )
    for doubling in range(PASSAGE.bit_length() - 1):
        hashes = mixed(hashes[: -(2**doubling)]) + hashes[2**doubling :]
    return hashes.view(np.int64)
