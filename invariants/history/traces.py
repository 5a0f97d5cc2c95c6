"""Make the traces that the judges read, from a feed's stretches."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np

from ..trace import layout
from ..trace.feeds import EVALUATION, IDS, INDEX, TRAINING, Data, FeedPass, FeedTrace, Progress
from ..trace.model import Abbreviations
from ..trace.recordings import Recording
from .feeds import Fit
from .identity import RowNames, name_rows
from .inputs import note_inputs
from .laps import may_go_round
from .replicas import note_replicas
from .stretches import EpochStretches, Stretch

# Rows that never came are named if the dataset has at most so many for each that came.
MOST_ROWS_FOR_EACH_SEEN = 8
FLAGGED_STEPS, DRAWING_STEPS = 64, 256  # of a pass. The recorder notes flags and draws only in the first ones


def trace_of(fit: Fit, is_running: bool = False) -> FeedTrace:
    trace = trace_of_runs([fit.epochs])
    trace.lacks_ranks, trace.is_running = bool(fit.attempt.missing_ranks), is_running
    trace.unfinished = {number for number, ranks in enumerate(fit.epochs) if not fit.is_all_in(ranks)}
    trace.world_size = fit.attempt.world_size
    if not trace.names and trace.passes[0].rows[:1].max(initial=0) >= layout.KEY_BITS:
        trace.names = Abbreviations()  # its indices are keys, of which only fingerprints are known
    for stretch, feed_pass in zip(fit.epochs[-1], trace.by_epoch()[-1], strict=True):
        feed_pass.n_empty_after = fit.n_empty_after(stretch)
    if fit.role != EVALUATION:
        note_replicas(trace, fit)
    if fit.role == TRAINING and fit.facts.has_loader:
        note_inputs(trace, fit)
    return trace


def trace_of_runs(runs: Sequence[Sequence[EpochStretches]]) -> FeedTrace:
    """Make one trace of several runs, in all of which a row has one number."""
    named = name_rows([ranks for epochs in runs for ranks in epochs])
    progress = cache(_progress)
    passes = [
        _as_pass(stretch, named, progress(stretch.source.process), run=run, epoch=number)
        for run, epochs in enumerate(runs)
        for number, ranks in enumerate(epochs)
        for stretch in ranks
    ]
    names: Mapping[int, Any] = {}
    if named.column != INDEX or len(set(named.datasets.values())) > 1:
        names = Abbreviations(_ids(named) if named.column == IDS else None)
    expected = None if names else _expected(passes)
    return FeedTrace(passes, expected, names=names, identity=named.column, is_noisy=named.is_noisy)


def _expected(passes: list[FeedPass]) -> range | None:
    """Give the rows that are due, where they are a whole dataset that is not far larger than what came."""
    facts, size = passes[0].facts, passes[0].facts.size
    if (
        facts.subset
        or facts.listed
        or not size
        or size > MOST_ROWS_FOR_EACH_SEEN * sum(len(feed_pass.rows) for feed_pass in passes)
    ):
        return None
    is_inside = all(
        feed_pass.rows.min(initial=0) >= 0 and feed_pass.rows.max(initial=0) < size for feed_pass in passes
    )
    return range(size) if is_inside and len({feed_pass.data for feed_pass in passes}) == 1 else None


def ids_of(stretch: Stretch) -> list[Any]:
    """Give the promised id of each row, or None where a batch has none."""
    sizes = stretch.source.sizes
    given, starts = dict(stretch.source.ids), (np.cumsum(sizes) - sizes)[stretch.steps].tolist()
    pairs = zip(starts, stretch.sizes.tolist(), strict=True)
    return [value for start, size in pairs for value in given.get(start, [None] * size)]


def _ids(named: RowNames) -> dict[int, Any]:
    pairs = (zip(rows.tolist(), ids_of(stretch), strict=True) for stretch, rows in named.rows.items())
    return {row: value for own in pairs for row, value in own}


def _progress(process: Recording) -> Progress:
    backwards, has_exited = int(process.entries["backwards"].sum()), process.ending == "exited"
    is_dry_run = bool(
        (process.entries["flags"][process.entries["kind"] == layout.BATCH] & layout.NOT_LOADED).any()
    )
    subsets = frozenset(
        (recorded.facts.bases[0][0], recorded.facts.size)
        for recorded in process.passes
        if recorded.facts.subset
    )
    last = process.entries[-1:]
    return Progress(
        backwards,
        has_exited,
        process.has_loaded,
        bool(process.loads),
        process.placement.joins,
        is_dry_run,
        subsets,
        bool(((last["kind"] == layout.CALL) & (last["flags"] & layout.WITHOUT_GRAD == 0)).any()),
        n_barriers=process.n_barriers,
        is_at_a_barrier=process.last_barrier == len(process.entries),
    )


def _as_pass(stretch: Stretch, named: RowNames, progress: Progress, **place: int) -> FeedPass:
    recorded, facts, use = stretch.source, stretch.facts, stretch.use
    dataset = named.datasets[stretch]
    is_whole = not stretch.is_lap and not stretch.is_replay and facts.has_loader
    n_discarded = 0 if stretch.is_replay else use.intake.n_discarded(stretch.used_at)
    n_flags = max(FLAGGED_STEPS, 2 * facts.workers) if is_whole else None
    steps = {int(step): at for at, step in enumerate(stretch.steps[:DRAWING_STEPS])} if recorded.draws else {}
    last = next((other for other in reversed(recorded.process.passes) if other.facts.has_loader), None)
    return FeedPass(
        named.rows[stretch],
        stretch.sizes,
        rank=stretch.rank,
        length=recorded.length if is_whole else None,
        ending=stretch.ending,
        # A sampler's indices are not divided among workers, whichever of them loads a batch.
        n_workers=facts.workers if facts.is_stream else 0,
        workers=stretch.workers,
        facts=facts,
        columns=stretch,
        fields=[field for field in stretch.fields if field.column in stretch],
        data=Data(
            dataset, facts.subset if recorded.process.format > 1 else facts.size, dataset in named.untold
        ),
        flags=recorded.flags[:n_flags],
        n_delivered=len(recorded.steps) if is_whole else len(stretch.steps),
        n_discarded=int(stretch.sizes[len(stretch.steps) - n_discarded :].sum()),
        n_cleared=round(use.intake.cleared_share * len(stretch.steps)),
        n_freed=round(use.intake.freed_share * len(stretch.steps)),
        altered=recorded.altered if is_whole else (),
        insides=() if stretch.is_replay or (stretch.is_lap and stretch.steps[0]) else recorded.insides,
        n_reused=use.intake.n_reused if is_whole else 0,
        n_echoes=round(use.intake.echo_share * len(stretch.steps)),
        n_learnt=use.n_learnt if is_whole else 0,
        n_spent=use.intake.n_spent if is_whole else 0,
        n_kept=use.intake.n_kept,
        n_idle=use.intake.n_idle if is_whole else 0,
        n_rescored=use.intake.n_rescored,
        has_items=recorded.has_items,
        is_stale=use.is_stale,
        n_passed_over=round(use.intake.passed_over_share * len(stretch.steps)),
        is_recognised=use.is_exact,
        is_one_tensor=bool((recorded.flags[stretch.steps[1:]] & layout.ADJOINS).all()),
        is_as_held=recorded.held_as is not None,
        n_held=recorded.n_held,
        is_lap=stretch.is_lap,
        draws_of_laps=recorded.draws_of_laps,
        is_replay=stretch.is_replay,
        may_go_round=may_go_round(recorded),
        set_epoch=recorded.epoch if is_whole else None,
        generators={
            steps[step]: draws
            for step, draws in recorded.draws.items()
            if step in steps and not stretch.is_replay
        },
        inputs=use.intake.inputs,
        input_share=use.intake.input_share,
        progress=progress._replace(
            is_last_pass=recorded is last, has_asked_again=recorded.ending is not None
        ),
        n_skipped=int(stretch.steps[0]) if is_whole and len(stretch.steps) else 0,
        **place,  # type: ignore[arg-type]
    )
