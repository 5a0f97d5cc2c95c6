"""Judge whether ranks, workers and epochs draw the same rows, or the same numbers for their transforms."""

import sys
from functools import partial
from typing import Any

import numpy as np

from ...contract.loops import recorded_contract
from ...contract.runs import own_repeats
from ...judges.draws import independent_draws
from ...judges.loops import independent_transforms
from ...judges.runs.draws import made_alike
from ...judges.verdicts import Passed, Skipped, Violation
from ...trace.generators import generators_of
from ..findings import Answers
from ..reading import Reader
from ..recording import generators_in
from ..restarts import OPENING_ROWS, Restarted
from ..rows.identity import with_all_content
from ..rows.reads import INDEX
from ..schedule import LoopRun, Schedule
from .passes import contract_of, finding, runs_of, script_of, trace_of
from .scripts import Script


def shared_rows(schedule: Schedule) -> Answers:
    """Judge whether ranks or workers draw the same rows. Where `coverage` is judged, that says more."""
    is_free = schedule.pipeline.binding.promises.coverage in ("any", "subset")
    if not schedule.whole_identity.unjudged and not is_free:
        return
    identity = schedule.identity
    if INDEX not in identity.columns and not schedule.baseline.is_telling(*identity.columns):
        identity = with_all_content(identity)
    for run in schedule.spread:
        if run.as_read and _repeats(run) < (count := _repeats(schedule.base)):
            yield Skipped(f"each row comes {count} times running, and the ranks divide those copies")
            continue
        trace = trace_of(identity, run.epochs[0])
        answer = independent_draws(trace, contract_of(schedule, trace, identity, run.epochs[0]))
        if not isinstance(answer, Violation):
            yield Passed("its ranks and workers draw different rows") if answer is None else answer
            continue
        script, step = script_of(schedule, run, identity), run.layout.num_workers
        if answer.clause == "ranks":
            one, other = (f"{script.call(1, one.rank)}[:16]" for one in answer.passes)
        else:
            one, other = (f"{script.call(1)}[{worker}::{step}][:2]" for worker in answer.limits["workers"])
        lines = script.asserting(f"{one} != {other}", answer.message)
        yield finding(schedule, "independent-draws", run.layout, answer, lines)


def _repeats(run: LoopRun) -> int:
    return own_repeats(run.as_read.passes[0]) if run.as_read else 1


def cloned_transforms(schedule: Schedule) -> Answers:
    base = schedule.baseline
    content = with_all_content(schedule.identity)
    if not schedule.other_order and not schedule.differ(base.first, base.second, content):
        yield Skipped("every epoch has the same rows in the same order, so any noise in them is fixed")
        return
    for run in sorted(runs_of(schedule), key=lambda run: run is schedule.base or not run.epochs[1:]):
        for trace in run.recorded:
            contract = recorded_contract(trace, schedule.pipeline.binding.promises)
            yield from made_alike(trace)
            for name, may_order in generators_in(trace).items():
                tried = partial(_feeds_a_transform, schedule, run, name, may_order)
                answer = independent_transforms(trace, contract, name, tried)
                if not isinstance(answer, Violation):
                    yield answer
                    continue
                script = Script(schedule.pipeline, run.layout, run.first.beginning)
                lines = script.draws(name, len(run.epochs), base.first.ending == "cut", answer.message)
                yield finding(schedule, "independent-draws", run.layout, answer, lines, signature="transform")
    yield Skipped("no generator was seen to be drawn from for its rows")


def _feeds_a_transform(schedule: Schedule, run: LoopRun, name: str, may_order: bool) -> bool:
    """Say whether one more draw from this generator changes the rows' content, and not their order."""
    if not may_order:
        return True
    n_rows = OPENING_ROWS + schedule.baseline.batch_size * run.layout.num_workers
    usual, nudged = (schedule.attempt(run.layout, partial(_nudging, nudged, n_rows)) for nudged in ("", name))
    if not usual or not nudged:
        return False
    rows, content = schedule.identity, with_all_content(schedule.identity)
    if rows.columns and rows.tokens is None:
        return not schedule.differ(usual.first, nudged.first) and schedule.differ(
            usual.first, nudged.first, content
        )
    # With nothing to know a row by: no row is where it was, nor anywhere else.
    one, other = (content.numbered(tried.first) for tried in (usual, nudged))
    return (
        rows.tokens is None
        and not rows.unjudged
        and len(schedule.generators) == 1
        and not np.isin(other[-8:], one).any()
    )


def _nudging(name: str, most_rows: int, reader: Reader) -> Restarted:
    """Read the start of an epoch, with one more draw for each batch from the generator of that name."""
    reader.start()
    reader.begin(0)
    if name and reader.pipeline.inner_loader is not None:
        inner = eval(f"loader{reader.pipeline.inner_loader}", reader.names)
        inner.collate_fn = partial(_collate_after_a_draw, name, inner.dataset, inner.collate_fn)
    reader.open()
    return Restarted([reader.rest(most_rows)])


def _collate_after_a_draw(name: str, dataset: Any, collate: Any, items: Any) -> Any:
    found = generators_of(dataset=dataset, collate_fn=collate).get(name)
    if found and hasattr(found.generator, "manual_seed"):
        sys.modules["torch"].rand((), generator=found.generator)
    elif found:
        found.generator.random()
    return collate(items)
