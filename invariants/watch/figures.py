"""Describe a feed in plain figures, and note what else is worth saying of it."""

from typing import Any

import numpy as np

from ..contract.runs import RunContract
from ..history.feeds import Feed, Fit, History
from ..judges.mixing import mixes_of
from ..judges.runs.delivery import indexed_contents
from ..judges.runs.due import n_due, n_reached
from ..judges.runs.sharing import without_peers
from ..judges.runs.unlearnt import dropped_rows
from ..trace.counting import n_distinct, n_repeats
from ..trace.feeds import CONTENT, EVALUATION, HELD, INDEX, TRAINING, FeedPass, FeedTrace

MOST_SAVES = 200  # of an attempt, that are drawn
MOST_SHARES = 32  # labels, whose shares are reported


def typical_epoch(traces: list[FeedTrace]) -> list[FeedPass]:
    """Give the epoch with the most rows, of the first few. Sanity checks and restarts make short ones."""
    epochs = [ranks for trace in traces[:2] + traces[-1:] for ranks in trace.by_epoch()[:3]]
    return max(epochs, key=lambda ranks: sum(len(feed_pass.rows) for feed_pass in ranks))


def figures_of(feed: Feed, traces: list[FeedTrace]) -> dict[str, Any]:
    everyone, facts = typical_epoch(traces), feed.facts
    # Ranks that hold other parts of a model, or take other parts of a batch, are meant to get the same rows.
    replicas = traces[0].replicas[0][0] if traces[0].replicas and traces[0].communicates else None
    ranks = [
        feed_pass for feed_pass in everyone if replicas is None or feed_pass.rank in replicas
    ] or everyone
    ranks = ranks if feed.role == EVALUATION else without_peers(ranks)
    n_rows, due = sum(len(feed_pass.rows) for feed_pass in ranks), n_due(ranks)
    if due and len({feed_pass.data.dataset for feed_pass in ranks}) == 1 and facts.subset and facts.bases:
        # Ranks that each choose their own part of one dataset may choose the same rows.
        due = min(due, max(facts.size or 0, sum(size or due for _, _, size, _ in facts.bases)))
    seen = n_distinct([feed_pass.rows for feed_pass in ranks])
    by_content = _seen_by_content(ranks, seen)
    passes = {stretch.source for fit in feed.fits for stretches in fit.passes for stretch in stretches}
    waited, seconds = (
        sum(recorded.waited for recorded in passes),
        sum(recorded.seconds for recorded in passes),
    )
    mix = next(mixes_of(ranks), None) if feed.role != EVALUATION else None
    steps = _steps_with_receivers(feed.fits[0]) or [feed_pass.steps for feed_pass in everyone]
    seen_at_update = max(0, min(seen, by_content or seen) - sum(own.n_discarded for own in ranks))
    seen_at_update -= len(set(dropped_rows(ranks)))
    return {
        "dataset": facts.dataset,
        "rows": due,
        "ranks": len(steps),
        "workers": facts.workers,
        "epochs": sum(len(fit.epochs) for fit in feed.fits),
        "attempts": len({fit.attempt for fit in feed.fits}),
        "is_whole": all(feed_pass.is_finished for feed_pass in ranks),
        "seen": seen_at_update,
        "seen_by_index": None if facts.is_stream else n_reached(ranks),
        "never_seen": None if due is None else max(0, due - seen_at_update),
        "repeated": n_rows - min(seen, by_content or seen),
        "steps": steps,
        "waited": round(min(1.0, waited / seconds), 3) if seconds > 0 else None,
        "shares": {mix.name: mix.shares} if mix and len(mix.labels) <= MOST_SHARES else None,
    }


def _steps_with_receivers(fit: Fit) -> list[int]:
    """Count each rank's steps from its own backward passes, where some ranks read for all."""
    first = fit.epochs[0][0]
    n_backwards = first.source.process.entries["backwards"].sum()
    if not fit.receivers or not n_backwards:
        return []
    n_steps = len(np.unique(first.used_at))
    trainers = [process for process in fit.attempt.processes if process.entries["backwards"].any()]
    return [
        round(n_steps * int(process.entries["backwards"].sum()) / int(n_backwards)) for process in trainers
    ]


def _seen_by_content(ranks: list[FeedPass], seen: int) -> int | None:
    """Give the different rows that were delivered, where the dataset's own rows differ and those do not."""
    if ranks[0].facts.is_stream or CONTENT not in ranks[0].columns or ranks[0].is_as_held:
        return None
    indices, contents = indexed_contents(ranks)
    is_telling = any(field.kind in ("array", "text") for field in ranks[0].fields)
    if len(indices) != seen or not is_telling:
        return None
    held = [feed_pass.columns[HELD] for feed_pass in ranks if HELD in feed_pass.columns]
    n_copies = seen - n_distinct(held) if len(held) == len(ranks) else 0  # they stand in the data
    return min(seen, n_distinct([contents]) + n_copies)


def notes_of(feed: Feed, traces: list[FeedTrace], contract: RunContract) -> list[str]:
    ranks, trace, notes = typical_epoch(traces), traces[0], []
    n_again = n_repeats(*(feed_pass.rows for feed_pass in ranks)) if feed.role == EVALUATION else 0
    if (
        trace.identity == INDEX
        and len({feed_pass.data for feed_pass in ranks}) == 1
        and 0 < n_again < ranks[0].rows_before(1) * len(ranks)
    ):
        notes.append(f"padding scores {n_again:,} of its rows twice, unless the metric removes them")
    if feed.role != EVALUATION and ranks[0].input_share < 1 and len(without_peers(ranks)) < len(ranks):
        notes.append(
            "ranks give the model different parts of one batch; an overlap of those would not be seen"
        )
    if feed.role == EVALUATION and ranks[0].n_workers > 1:
        shares = [ranks[0].rows_of_worker(worker)[:32] for worker in (0, 1)]
        if len(shares[0]) and np.array_equal(shares[0], shares[1]):
            notes.append("several workers yield the same rows, so those are scored more than once")
    if trace.replicas and len(sets := trace.replicas[0]) > 1:
        notes.append(f"by their weights, its {trace.world_size:,} ranks are {len(sets):,} sets of replicas")
    if (n_models := sum(fit.attempt is feed.fits[0].attempt and fit.number >= 0 for fit in feed.fits)) > 1:
        notes.append(f"it feeds {n_models:,} models, each judged by itself; a passed result quotes one")
    if contract.repeats.source == "observed":
        notes.append(contract.repeats.because)
    return notes


def attempts_of(history: History) -> list[dict[str, Any]]:
    """Give each attempt's ranks, its steps of training, the steps after which it saved, and how it ended."""
    found = []
    for attempt in history.attempts:
        fits = (
            fit
            for feed in history.feeds
            for fit in feed.fits
            if fit.attempt is attempt and fit.role == TRAINING
        )
        stretches = [ranks[0] for fit in fits for ranks in fit.passes]
        process = stretches[0].source.process if stretches else attempt.processes[0]
        used_at = np.sort(
            np.concatenate(
                [[], *(stretch.used_at for stretch in stretches if stretch.source.process is process)]
            )
        )
        saves = [save for save in process.saves.values() if save.is_state] or list(process.saves.values())
        steps = np.unique(np.searchsorted(used_at, [save.at for save in saves])).tolist()
        endings = {process.ending for process in attempt.processes}
        found.append(
            {
                "ranks": attempt.world_size,
                "steps": len(used_at),
                "n_saves": len(steps),
                "saves": steps[:: len(steps) // MOST_SAVES + 1],
                "ending": "failed"
                if "failed" in endings
                else "killed or still going"
                if None in endings
                else "ended",
            }
        )
    return found
