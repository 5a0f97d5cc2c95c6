"""A feed in plain figures."""

from typing import Any

import numpy as np

from ...trace.counting import count_rows
from .feeds import Epoch, Feed
from .recordings import Run
from .rows import rows_of


def typical_epoch(feed: Feed) -> Epoch:
    """The whole one with the most rows, of the first few. Sanity checks and restarts make short ones."""
    epochs = [ranks for fit in feed.fits for ranks in fit.epochs[:3]][:6]
    return max(epochs, key=lambda ranks: sum(len(each.contents) for each in ranks))


def figures_of(feed: Feed, run: Run) -> dict[str, Any]:
    epoch, facts = typical_epoch(feed), feed.facts
    rows = rows_of(epoch, run)
    counts = count_rows([rows.as_pass(each) for each in epoch], rows.expected)
    n_lost, n_repeats = counts.totals()
    passes = [each for fit in feed.fits for each in fit.passes if len(each.loaded) > 1]
    waited = sum(float(each.loaded["waited"].sum(dtype=np.float64)) for each in passes)
    took = sum(float(np.ptp(each.loaded["clock"]) + each.loaded["waited"][0]) for each in passes)
    return {
        "dataset": facts.dataset,
        "rows": facts.size if rows.expected is None else len(rows.expected),
        "ranks": len(epoch),
        "workers": facts.workers,
        "epochs": sum(len(fit.epochs) for fit in feed.fits),
        "is_whole": all(each.ending == "finished" for each in epoch),
        "seen": counts.n_due - n_lost,
        "never_seen": None if rows.expected is None else n_lost,
        "repeated": n_repeats,
        "steps": [len(each.steps) for each in epoch],
        "waited": round(min(1.0, waited / took), 3) if took > 0 else None,
    }
