"""Whether ranks, workers and epochs draw alike: the same rows, or the same numbers for their transforms."""

from dataclasses import replace
from functools import partial

import numpy as np

from ...contract.terms import Contract
from ...judges.draws import cloned_randomness, independent_draws
from ...judges.verdicts import Skipped, Violation
from ...trace.fingerprints import fingerprint
from ...trace.model import Pass, Trace
from .identity import with_all_content
from .judging import Answers, finding, runs_of, script_of, trace_of
from .reading import INDEX, Read
from .restarts import SHORT
from .schedule import Run, Schedule, epochs
from .scripts import Script

# The first that applies. Its remedy mends the later ones too.
_CAUSES = {
    "workers": "Each worker has a copy of {name}. Seed it in the worker, from get_worker_info().seed.",
    "epochs": "{name} starts each epoch from the same state. Mix the epoch into its seed, or seed it in the "
    "worker from get_worker_info().seed.",
    "ranks": "Every rank seeds {name} alike. Mix the rank into its seed, or into the loader's generator.",
}


def shared_rows(schedule: Schedule) -> Answers:
    """Where coverage is judged it says more, and it knows which rows are equal in the data."""
    if not schedule.identity.unjudged and schedule.pipeline.binding.promises.coverage not in (
        "any",
        "subset",
    ):
        return
    identity = schedule.identity
    if INDEX not in identity.columns and not schedule.baseline.is_telling(*identity.columns):
        identity = with_all_content(identity)
    for run in schedule.spread:
        if not isinstance(
            answer := independent_draws(trace_of(identity, run.epochs[0]), Contract()), Violation
        ):
            yield answer
            continue
        script, step = script_of(schedule, run, identity), run.layout.num_workers
        if answer.clause == "ranks":
            one, other = (f"{script.call(1, each.rank)}[:16]" for each in answer.passes)
        else:
            one, other = (f"{script.call(1)}[{each}::{step}][:2]" for each in answer.limits["workers"])
        lines = script.asserting(f"{one} != {other}", answer.message)
        yield finding(schedule, "independent-draws", run.layout, answer, lines)


def cloned_transforms(schedule: Schedule) -> Answers:
    base = schedule.baseline
    if not schedule.other_order and not schedule.differ(
        base.first, base.second, with_all_content(schedule.identity)
    ):
        yield Skipped("every epoch has the same rows in the same order, so any noise in them is fixed")
        return
    for run in sorted(runs_of(schedule), key=lambda each: each is schedule.base or not each.epochs[1:]):
        reads = [each for epoch in run.epochs for each in epoch]
        for name, drawn in {each.generator: each for read in reads for each in read.drawn}.items():
            passes = [_draws_of(read, name, base.first.extent) for read in reads]
            answer = cloned_randomness(Trace(passes, world_size=run.layout.world_size))
            if not isinstance(answer, Violation):
                yield answer
            elif not drawn.may_order or _is_transforms(schedule, run, name):
                answer = replace(answer, message=f"{answer.message}, from {name}")
                cause = next((text for each, text in _CAUSES.items() if each in answer.limits["across"]), "")
                script = Script(schedule.pipeline, run.layout, run.first.beginning)
                lines = script.draws(drawn.state, len(run.epochs), base.first.ending == "cut", answer.message)
                yield finding(
                    schedule,
                    "independent-draws",
                    run.layout,
                    answer,
                    lines,
                    cause=cause.format(name=name),
                    signature="transform",
                )
    yield Skipped("no generator was seen to be drawn from for its rows")


def _draws_of(read: Read, name: str, extent: int | None) -> Pass:
    """One step for each worker, which stands for its first batches."""
    drawn = sorted((each for each in read.drawn if each.generator == name), key=lambda each: each.worker)
    rows = [
        fingerprint(first.indices) if first.indices and first.extent == extent else first.key
        for first in (each.first for each in drawn)
    ]
    workers, draws = (
        np.array([getattr(each, key) for each in drawn], np.int64) for key in ("worker", "draws")
    )
    return Pass.of(rows, rank=read.rank, epoch=read.epoch, n_workers=len(drawn), workers=workers, draws=draws)


def _is_transforms(schedule: Schedule, run: Run, name: str) -> bool:
    """A stream may draw its order from it, on which all must agree. So draw from it, and see what changes."""
    work = partial(epochs, 1, SHORT)
    usual, nudged = (schedule.attempt(run.layout, work, each) for each in ("", name))
    if not usual or not nudged:
        return False
    rows, content = schedule.identity, with_all_content(schedule.identity)
    if rows.columns and rows.tokens is None:
        return not schedule.differ(usual.first, nudged.first) and schedule.differ(
            usual.first, nudged.first, content
        )
    # With nothing to know a row by: no row is where it was, nor anywhere else.
    one, other = (content.numbered(each.first) for each in (usual, nudged))
    return (
        rows.tokens is None
        and not rows.unjudged
        and len(schedule.baseline.first.drawn) == 1
        and not np.isin(other[-8:], one).any()
    )
