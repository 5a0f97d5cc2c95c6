"""Make the traces that hold an evaluation beside what its model had been trained on."""

from collections import ChainMap, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from ..trace import layout
from ..trace.counting import n_repeats
from ..trace.feeds import INDEX, TRAINING, FeedTrace
from ..trace.model import Numbers
from ..trace.recordings import Recording
from .feeds import Feed, Fit
from .identity import INDEX_BITS
from .labels import SELDOM
from .sorting import CALLS_OF_A_STEP, passed_over_loader
from .stretches import MOST_COMPARED, TRIAL_STEPS, EpochStretches, Stretch
from .traces import trace_of_runs

MOST_ROUNDS = 16  # of evaluation on different rows, that are compared with training
MOST_EPOCHS = 3  # of one dataset, that an evaluation is compared with. They hold the same rows again
SCORED = 1  # the `run` of an evaluation's pass, in a trace that holds training too
Ends = dict[Recording, int]  # for each process, the entry up to which its training counts


def splits_of(evaluation: Feed, feeds: list[Feed], is_running: bool = False) -> Iterator[FeedTrace]:
    """Give each round of evaluation on other rows, beside what its model had been trained on by then."""
    training = [other for feed in feeds for other in feed.fits if other.role == TRAINING]
    firsts: dict[Any, FeedTrace] = {}  # by attempt, feed of training and rows that are scored
    for fit in evaluation.fits:
        for key, trace in _splits_of_fit(fit, training, is_running):
            if (first := firsts.setdefault(key, trace)) is not trace:
                trace.trained_by_then = first.by_epoch(run=0)[0]
            yield trace


def _splits_of_fit(fit: Fit, training: list[Fit], is_running: bool) -> Iterator[tuple[Any, FeedTrace]]:
    # A look at a batch or two is no evaluation, and one that is under way may still become any.
    rounds = [
        ranks
        for ranks in fit.epochs
        if ranks[0].ending != "left" or (len(ranks[0].steps) > TRIAL_STEPS and not is_running)
    ]
    by_rows: dict[Any, list[EpochStretches]] = defaultdict(list)
    for ranks in rounds:
        by_rows[_rows_key(ranks[0])].append(ranks)
    for *earlier, scored in list(by_rows.values())[-MOST_ROUNDS:]:
        for trainer, ends in _trainers(fit, scored, training):
            if before := _trained_before(trainer, ends):
                trace = replace(
                    _split(_thinned(before), scored),
                    was_scored_before=bool(earlier),
                    passed_over_loader=passed_over_loader(scored[0].source.process),
                    first_trained=before[0],
                    first_scored=[*earlier, scored][0],
                )
                yield (fit.attempt, trainer.facts.line, _rows_key(scored[0])), trace


def _trainers(fit: Fit, scored: EpochStretches, training: list[Fit]) -> list[tuple[Fit, Ends]]:
    """Give the fits that made the scored weights: its own attempt's, and the one that it went on from."""
    own = [other for other in training if other.attempt is fit.attempt and other.number == fit.number]
    found = [(other, {stretch.source.process: stretch.at for stretch in scored}) for other in own]
    loaded = (own[0].passes[0] if own else scored)[0].use.weights
    for other in (other for other in training if other.attempt is not fit.attempt and loaded):
        first, last = other.passes[0][0], other.passes[-1][0]
        entries = first.source.process.entries
        had_them = (entries["value"] == loaded) & (entries["kind"] != layout.BATCH)
        at = int(had_them.argmax())
        if first.at < at <= last.used_at.max(initial=0) + CALLS_OF_A_STEP:
            found.append((other, {first.source.process: at}))
    return found


def _rows_key(stretch: Stretch) -> Any:
    """Give what is alike for passes over the same rows."""
    facts = stretch.facts
    if facts.is_stream:
        return stretch.n_rows, 0 if facts.has_loader else stretch.source.process.entries["first"][stretch.at]
    return str([facts.subset, [base[1:] for base in facts.bases]]), stretch.n_rows, int(stretch.indices.sum())


def _trained_before(trainer: Fit, ends: Ends) -> list[EpochStretches]:
    """Give its epochs up to there."""
    epochs = []
    for ranks in trainer.epochs:
        own = next((stretch for stretch in ranks if stretch.source.process in ends), None)
        if own and (n_steps := int(np.count_nonzero(own.used_at < ends[own.source.process]))):
            is_whole = n_steps == len(own.steps)
            epochs.append(
                ranks if is_whole else [stretch.part(slice(n_steps), ending="left") for stretch in ranks]
            )
    return epochs


def _thinned(epochs: list[EpochStretches]) -> list[EpochStretches]:
    """Keep a few of the epochs that hold the same rows again."""
    kept, counts = [], dict[Any, int]()
    for ranks in reversed(epochs):
        key = _rows_key(ranks[0])[0], ranks[0].n_rows
        counts[key] = counts.get(key, 0) + (ranks[0].ending == "finished")
        if ranks[0].facts.is_stream or counts[key] <= MOST_EPOCHS or not ranks[0].facts.is_stock:
            kept.append(ranks)
    return kept[::-1]


def _split(trained: list[EpochStretches], scored: EpochStretches) -> FeedTrace:
    """Join training and evaluation in one trace. Their indices compare only within one dataset."""
    training, evaluation = trace_of_runs([trained]), trace_of_runs([[scored]])
    own = next(
        (stretch for stretch in trained[-1] if stretch.source.process is scored[0].source.process), None
    )
    # A dataset that has another size now has been switched to other rows.
    starts = {(number, size): start for number, start, size, _ in own.facts.bases} if own else {}
    offsets = [
        (start, size, starts[number, size])
        for number, start, size, _ in scored[0].facts.bases
        if (number, size) in starts
    ]
    are_comparable = bool(offsets) and not training.names and not evaluation.names
    for feed_pass in evaluation.passes:
        feed_pass.run = SCORED
        if are_comparable:
            feed_pass.columns = ChainMap({INDEX: _shifted(feed_pass.rows, offsets)}, feed_pass.columns)  # type: ignore[arg-type]
    identity, is_noisy = INDEX if are_comparable else "", training.is_noisy or _may_be_augmented(training)
    return FeedTrace([*training.passes, *evaluation.passes], identity=identity, is_noisy=is_noisy)


def _may_be_augmented(training: FeedTrace) -> bool:
    """Say whether a feed with no loader draws random numbers, and none of its rows is seen to come again."""
    first = training.passes[0]
    if first.facts.has_loader or first.flags is None or not (first.flags & layout.DREW).any():
        return False
    rows = [feed_pass.rows[:MOST_COMPARED] for feed_pass in training.passes[:MOST_ROUNDS]]
    return n_repeats(*rows) < SELDOM * sum(map(len, rows))


def _shifted(rows: Numbers, offsets: list[tuple[int, int | None, int]]) -> Numbers:
    """Give evaluation's indices as training counts them. Those of other datasets become negative."""
    shifted = -1 - rows.astype(np.int64)
    for start, size, other in offsets:
        inside = (rows >= start) & (rows < start + (size or 2**INDEX_BITS))
        shifted[inside] = rows[inside].astype(np.int64) - start + other
    return shifted
