"""Judge `coverage` on packed streams: ranks and workers share no text, however it is cut."""

import numpy as np

from ...trace.counting import distinct, n_repeats
from ...trace.feeds import GRAM_STEPS, GRAMS, FeedPass
from ...trace.model import Numbers
from ..draws import DRAWS
from ..verdicts import Undecided, Violation
from ..wording import in_epoch
from . import causes
from .due import ANY

SHARED_TEXT = 0.25  # of the n-grams. Windows that overlap at their edges share fewer
# Less is an open question, since a run that stops early has met only a part of what its readers share.
NOTABLE, FEWEST_SHARED, FAR_MORE = 0.05, 64, 3


def shared_text(ranks: list[FeedPass]) -> Violation | Undecided | None:
    if not (ranks := [feed_pass for feed_pass in ranks if GRAMS in feed_pass.columns]):
        return None
    if ranks[1:] and (found := _text_in_common(ranks, [feed_pass.columns[GRAMS] for feed_pass in ranks])):
        return found
    if (first := ranks[0]).n_workers < 2:
        return None
    grams, workers = first.columns[GRAMS], first.worker_of_steps()[first.columns[GRAM_STEPS]]
    return _text_in_common([first], [grams[workers == worker] for worker in distinct(workers)])


def _text_in_common(ranks: list[FeedPass], parts: list[Numbers]) -> Violation | Undecided | None:
    own = [distinct(part) for part in parts]
    n_shared, total = n_repeats(*own), sum(map(len, own))
    if len(parts) < 2 or n_shared < max(DRAWS, NOTABLE * total):
        return None
    # A template recurs within each rank too, and counts for nothing.
    halves = [distinct(half) for part in parts for half in np.array_split(part, 2)]
    within = sum(n_repeats(*halves[at : at + 2]) for at in range(0, len(halves), 2)) / max(1, total)
    if n_shared / total < 2 * len(parts) * within:
        return None
    reader = "rank" if ranks[1:] else "worker"
    message = f"{in_epoch(ranks[0])}{reader}s share text, however it is packed: "
    message += f"{n_shared:,} of {total:,} sampled n-grams also came to another {reader}"
    cause = causes.overlap(ranks[0].facts, False, len(ranks))
    if n_shared < SHARED_TEXT * total:
        is_unlikely = n_shared >= FEWEST_SHARED and n_shared / total >= FAR_MORE * 2 * len(parts) * within
        return Undecided(f"{message}; the data may hold copies", ANY, cause=cause) if is_unlikely else None
    return Violation(
        message,
        tuple(ranks),
        "overlap" if ranks[1:] else "workers",
        f"about {n_shared / total:.0%} of the tokens are repeats",
        n_shared / total,
        cause,
    )
