"""Pick what a running job has added since it was last judged, so that a look need not read every row."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..trace.feeds import EVALUATION
from .feeds import Feed, Fit
from .stretches import EpochStretches

Judged = Mapping[Path, int]  # the entries of each recording that have been judged
FEWEST_FIRST_STEPS = 16  # of a feed, that are kept to compare a later order with


def recent_feeds(feeds: list[Feed], judged: Judged) -> list[Feed]:
    """Keep the new steps, the whole of each pass that has just ended, and the start of training."""
    found = []
    for feed in feeds:
        if fits := [recent for fit in feed.fits if (recent := _recent_fit(fit, judged))]:
            found.append(replace(feed, fits=fits))
    return found


def _recent_fit(fit: Fit, judged: Judged) -> Fit | None:
    passes = [recent for ranks in fit.passes if (recent := _recent_pass(ranks, judged))]
    if passes and fit.role != EVALUATION and passes[0][0].source is not fit.passes[0][0].source:
        passes.insert(0, [stretch.part(slice(FEWEST_FIRST_STEPS), ending="cut") for stretch in fit.passes[0]])
    return replace(fit, passes=passes) if passes else None


def _recent_pass(ranks: EpochStretches, judged: Judged) -> EpochStretches | None:
    first, recorded = ranks[0], ranks[0].source
    n_entries = judged.get(recorded.process.path, 0)
    n_old = int(np.searchsorted(recorded.steps[first.steps], n_entries))
    n_new = len(first.steps) - n_old
    if not n_new:
        return None
    # A pass with no end may begin again, and then its new steps are its first ones.
    n_first = max(FEWEST_FIRST_STEPS, n_new)
    if n_old <= n_first or first.ending == "finished":
        return ranks
    return [
        stretch.part(np.r_[: min(n_first, len(stretch.steps)), n_old : len(stretch.steps)])
        for stretch in ranks
    ]
