"""Making the traces that the judges read, from a feed's stretches."""

from collections import ChainMap
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np

from ..trace import layout
from ..trace.feeds import EVALUATION, IDS, INDEX, TRAINING, FeedPass, FeedTrace, Progress
from ..trace.model import Abbreviations, Numbers
from ..trace.recordings import Recording
from .feeds import Feed, Fit
from .identity import Identity, identity_of
from .replicas import replicas_of
from .stretches import Epoch, Stretch

DENSE = 8  # a dataset may have so many times the rows that came, for those that never came to be named
MOST_ROUNDS = 16  # of evaluation on different rows, that are compared with training
MOST_EPOCHS = 3  # of one dataset, that an evaluation is compared with. They hold the same rows again
SCORED, TRAINED = 1, 0  # the `run` of a pass, in a trace of both


def trace_of(fit: Fit, is_running: bool = False) -> FeedTrace:
    trace = trace_of_runs([fit.epochs])
    trace.lacks_ranks, trace.is_running = bool(fit.attempt.missing_ranks), is_running
    trace.unfinished = {number for number, ranks in enumerate(fit.epochs) if not fit.is_all_in(ranks)}
    trace.world_size = fit.attempt.world_size
    if fit.role != EVALUATION:
        trace.replicas, trace.communicates = replicas_of(fit)
    return trace


def trace_of_runs(runs: Sequence[Sequence[Epoch]]) -> FeedTrace:
    """In all these runs, a row has one number."""
    identity = identity_of([ranks for epochs in runs for ranks in epochs])
    progress = cache(_progress)
    passes = [
        _as_pass(stretch, identity, progress(stretch.source.process), run=run, epoch=number)
        for run, epochs in enumerate(runs)
        for number, ranks in enumerate(epochs)
        for stretch in ranks
    ]
    names: Mapping[int, Any] = {}
    if identity.column != INDEX or len(set(identity.data.values())) > 1:
        names = Abbreviations(_ids(identity) if identity.column == IDS else None)
    expected = None if names else _expected(passes)
    return FeedTrace(passes, expected, names=names, identity=identity.column, is_noisy=identity.is_noisy)


def _expected(passes: list[FeedPass]) -> range | None:
    """Gives the rows that are due, where they are those of a whole
    dataset, and are not far more than came."""
    facts, size = passes[0].facts, passes[0].facts.size
    if facts.subset or facts.listed or not size or size > DENSE * sum(len(one.rows) for one in passes):
        return None
    is_inside = all(one.rows.min(initial=0) >= 0 and one.rows.max(initial=0) < size for one in passes)
    return range(size) if is_inside and len({one.data for one in passes}) == 1 else None


def ids_of(stretch: Stretch) -> list[Any]:
    """Gives the promised id of each row, or None where a batch has none."""
    sizes = stretch.source.sizes
    given, starts = dict(stretch.source.ids), (np.cumsum(sizes) - sizes)[stretch.steps].tolist()
    pairs = zip(starts, stretch.sizes.tolist(), strict=True)
    return [value for start, size in pairs for value in given.get(start, [None] * size)]


def _ids(identity: Identity) -> dict[int, Any]:
    pairs = (zip(rows.tolist(), ids_of(stretch), strict=True) for stretch, rows in identity.rows.items())
    return {row: value for own in pairs for row, value in own}


def _progress(process: Recording) -> Progress:
    backwards, has_exited = int(process.entries["backwards"].sum()), process.ending == "exited"
    is_dry_run = bool(
        (process.entries["flags"][process.entries["kind"] == layout.BATCH] & layout.NOT_LOADED).any()
    )
    subsets = frozenset((one.facts.bases[0][0], one.facts.size) for one in process.passes if one.facts.subset)
    return Progress(
        backwards,
        has_exited,
        process.has_loaded,
        bool(process.loads),
        process.placement.joins,
        is_dry_run,
        subsets,
    )


def _as_pass(stretch: Stretch, identity: Identity, progress: Progress, **place: int) -> FeedPass:
    one, facts, use = stretch.source, stretch.facts, stretch.use
    is_whole = not stretch.is_lap and not stretch.is_replay and facts.site is None
    steps = {int(step): at for at, step in enumerate(stretch.steps[:256])} if one.draws else {}
    last = next((other for other in reversed(one.process.passes) if other.facts.site is None), None)
    return FeedPass(
        identity.rows[stretch],
        stretch.sizes,
        rank=stretch.rank,
        length=one.length if is_whole else None,
        ending=stretch.ending,
        # A sampler's indices are not divided among workers, whichever of them loads a batch.
        n_workers=facts.workers if facts.is_stream else 0,
        workers=stretch.workers,
        facts=facts,
        columns=stretch,
        fields=[field for field in stretch.fields if field.column in stretch],
        data=(identity.data[stretch], facts.subset if one.process.format > 1 else facts.size),
        flags=one.flags if stretch.is_replay or stretch.is_lap else one.flags[: max(64, facts.workers * 2)],
        n_delivered=len(one.steps) if is_whole else len(stretch.steps),
        n_discarded=int(stretch.sizes[len(stretch.steps) - use.n_discarded :].sum()) if is_whole else 0,
        is_as_held=one.held_as is not None,
        is_lap=stretch.is_lap,
        is_replay=stretch.is_replay,
        set_epoch=one.epoch if is_whole else None,
        generators={
            steps[step]: draws for step, draws in one.draws.items() if step in steps and not stretch.is_replay
        },
        inputs=use.inputs,
        input_share=use.input_share,
        progress=progress._replace(is_last_pass=one is last, has_asked_again=one.ending is not None),
        n_skipped=int(stretch.steps[0]) if is_whole and len(stretch.steps) else 0,
        **place,  # type: ignore[arg-type]
    )


def splits_of(fit: Fit, feeds: list[Feed], is_running: bool = False) -> Iterator[FeedTrace]:
    """Gives each round of evaluation on other rows, beside what its model had been trained on by then."""
    trainers = [
        other
        for feed in feeds
        for other in feed.fits
        if other.role == TRAINING and other.attempt is fit.attempt and other.number == fit.number
    ]
    # A look at a batch or two is no evaluation, and one that is under way may still become any.
    rounds = [
        ranks
        for ranks in fit.epochs
        if ranks[0].ending != "left" or (len(ranks[0].steps) > 2 and not is_running)
    ]
    for scored in list({_rows_key(ranks[0]): ranks for ranks in rounds}.values())[-MOST_ROUNDS:]:
        for trainer in trainers:
            if before := _trained_before(trainer, scored):
                yield _split(before, scored)


def _rows_key(stretch: Stretch) -> Any:
    facts = stretch.facts
    if facts.is_stream:
        return stretch.n_rows, int(stretch.source.process.entries["first"][stretch.at]) * (
            facts.site is not None
        )
    return str([facts.subset, [base[1:] for base in facts.bases]]), stretch.n_rows, int(stretch.indices.sum())


def _trained_before(trainer: Fit, scored: Epoch) -> list[Epoch]:
    epochs = []
    ends = {stretch.source.process: stretch.at for stretch in scored}
    for ranks in trainer.epochs:
        own = next((stretch for stretch in ranks if stretch.source.process in ends), None)
        if own and (n_steps := int(np.count_nonzero(own.used_at < ends[own.source.process]))):
            is_whole = n_steps == len(own.steps)
            epochs.append(ranks if is_whole else [one.part(slice(n_steps), ending="left") for one in ranks])
    kept, counts = [], dict[Any, int]()
    for ranks in reversed(epochs):
        key = _rows_key(ranks[0])[0], ranks[0].n_rows
        counts[key] = counts.get(key, 0) + (ranks[0].ending == "finished")
        if ranks[0].facts.is_stream or counts[key] <= MOST_EPOCHS or not ranks[0].facts.is_stock:
            kept.append(ranks)
    return kept[::-1]


def _split(trained: list[Epoch], scored: Epoch) -> FeedTrace:
    """Each side has its own numbers for rows.

    Only where both are cut from one dataset do both have indices.
    """
    training, evaluation = trace_of_runs([trained]), trace_of_runs([[scored]])
    own = next((one for one in trained[-1] if one.source.process is scored[0].source.process), None)
    starts = {number: start for number, start, _, _ in own.facts.bases} if own else {}
    offsets = [
        (start, size, starts[number]) for number, start, size, _ in scored[0].facts.bases if number in starts
    ]
    are_comparable = bool(offsets) and not training.names and not evaluation.names
    for one in evaluation.passes:
        one.run = SCORED
        if are_comparable:
            one.columns = ChainMap({INDEX: _shifted(one.rows, offsets)}, one.columns)  # type: ignore[arg-type]
    identity = INDEX if are_comparable else ""
    return FeedTrace([*training.passes, *evaluation.passes], identity=identity, is_noisy=training.is_noisy)


def _shifted(rows: Numbers, offsets: list[tuple[int, int | None, int]]) -> Numbers:
    """Rows of other datasets become negative, and so meet none."""
    shifted = -1 - rows.astype(np.int64)
    for start, size, other in offsets:
        inside = (rows >= start) & (rows < start + (size or 2**44))
        shifted[inside] = rows[inside].astype(np.int64) - start + other
    return shifted
