"""Pin a real pipeline's passes and one of its states, and compare today's with those."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ...errors import CannotCheck
from ...judges.pins import matches_pin
from ...judges.verdicts import Passed, Skipped, Violation
from ...roles.codec import STATES
from ...runtime.pinning import digest_of
from ...search.messages import Finding
from ...stored import versions
from ...stored.pins import Pin, PinEntry, PinnedCase
from .. import restarts
from ..findings import Answers
from ..pipeline import Layout
from ..reading import Reader
from ..restarts import OPENING_ROWS, Restarted
from ..rows.baseline import joined
from ..rows.reads import INDEX, Read
from ..runs import Failed
from ..schedule import LoopRun, Schedule, epochs
from .passes import finding, runs_of
from .scripts import checking_again

_SAVED_AT = 2
_OTHER_ROWS = "Its data has changed, or its order. If that is meant, run `samplercheck pin` again."


def _sources(schedule: Schedule) -> dict[str, int]:
    columns = schedule.baseline.columns
    numbers = replace(schedule.baseline, ignores_index=False).numbers
    return {"index" if at == INDEX else columns[at].source: at for at in numbers}


def _entry(read: Read, columns: dict[str, int]) -> PinEntry:
    """Give what a pin holds of a pass: digests, and none of the data."""
    rows, ends = joined([read], list(columns.values())), np.append(0, np.cumsum(read.sizes()))
    digest = digest_of(read.steps, lambda a, b: rows[ends[a] : ends[b]].tobytes() + ends[a:b].tobytes())
    place = {"rank": read.rank, "epoch": read.epoch, "steps": read.steps}
    return place | {"first": [], "digest": digest, "rows": list(columns)}


def _saving(reader: Reader) -> tuple[Any, Read | None, Read | None]:
    reader.start()
    reader.begin(0)
    reader.open()
    for _ in zip(range(_SAVED_AT), reader.items(), strict=False):
        pass
    state = (saver := restarts.saver_of(reader)) and restarts.saved(reader, saver)
    return (
        (None, None, None)
        if state is None
        else (state, reader.rest(OPENING_ROWS), _resumed(state, reader).epochs[0])
    )


def _resumed(state: Any, reader: Reader) -> Restarted:
    reader.start()
    reader.open()
    if not (saver := restarts.saver_of(reader)):
        raise AttributeError("it no longer has a state to load")
    restarts.resume(reader, saver, state, 0)
    return Restarted([reader.rest(OPENING_ROWS)])


def _loaded_runs(schedule: Schedule) -> list[LoopRun]:
    """Give runs that a pin can hold. A long pass stops where loading does, and its sampler is not run on."""
    runs = runs_of(schedule)
    if not schedule.baseline.first.indexed or schedule.baseline.first.ending != "cut":
        return runs
    first_rows = [run.first.n_rows - 1 if run is schedule.base else schedule.most_rows for run in runs]

    def left_early(run: LoopRun, most_rows: int, reader: Reader) -> Restarted:
        first = epochs(1, most_rows, reader).epochs
        return Restarted(first + [reader.epoch(1, schedule.most_rows) for _ in run.epochs[1:]])

    return [
        schedule.run(run.layout, partial(left_early, run, most_rows))
        for run, most_rows in zip(runs, first_rows, strict=True)
    ]


def cases_of(schedule: Schedule) -> list[PinnedCase]:
    columns = {name: at for name, at in _sources(schedule).items() if at in schedule.identity.columns}
    cases = [
        PinnedCase(
            schedule.pipeline.config(run.layout),
            [_entry(read, columns) for epoch in run.epochs for read in epoch],
            [],
        )
        for at, run in enumerate(_loaded_runs(schedule))
        if not at or run.layout not in (schedule.alone, schedule.uneven_workers)
    ]
    try:
        for state, rest, resumed in (
            schedule.runs.of(schedule.pipeline, schedule.alone, _saving)
            if schedule.pipeline.has_state
            else ()
        ):
            if rest and resumed and (entry := _entry(rest, columns)) == _entry(resumed, columns):
                cases[0].states.append(
                    entry
                    | {"saved_at": _SAVED_AT, "of_sampler": STATES.encode(state, "state"), "of_pass": None}
                )
    except (Failed, TypeError, CannotCheck) as error:
        schedule.notes.append(f"its state cannot be pinned: {getattr(error, 'message', error)}")
    return cases


def _today(schedule: Schedule, read: Read, pinned: PinEntry) -> PinEntry | str:
    """Give this pass's entry in the columns that were pinned, or say why it has none."""
    known, names = _sources(schedule), pinned["rows"]
    if missing := [name for name in names if not isinstance(name, str) or name not in known]:
        return f"its items no longer have {missing[0]}"
    return _entry(read, {name: known[name] for name in names})


def _finding(schedule: Schedule, invariant: str, layout: Layout, violation: Violation) -> Finding:
    lines = checking_again(schedule.pipeline, invariant, violation.message)
    cause = violation.cause or (_OTHER_ROWS if invariant == "pinned-order" else "")
    return finding(schedule, invariant, layout, violation, lines, cause=cause)


def pinned_order(pin: Pin, schedule: Schedule) -> Answers:
    runs = {schedule.pipeline.config(run.layout).identity: run for run in _loaded_runs(schedule)[::-1]}
    upgraded = versions.changes(pin.versions)
    for case in pin.cases:
        if not (run := runs.get(case.config.identity)):
            if not schedule.failures:
                raise CannotCheck(
                    f"its pin has a case that it no longer runs, {case.config.given}; "
                    f"if that is meant, pin again: samplercheck pin {pin.target}"
                )
            continue
        reads = {(read.rank, read.epoch): read for epoch in run.epochs for read in epoch}
        for entry in (entry for entry in case.passes if (entry["rank"], entry["epoch"]) in reads):
            now = _today(schedule, reads[entry["rank"], entry["epoch"]], entry)
            where = f"on rank {entry['rank']} in epoch {entry['epoch']}"
            violation = matches_pin(now, entry, where, upgraded)
            yield (
                _finding(schedule, "pinned-order", run.layout, violation)
                if violation
                else Passed("each pass has the digest that was pinned")
            )


def pinned_resume(pin: Pin, schedule: Schedule) -> Answers:
    yield Skipped("its pin holds no state")
    for state in (entry for case in pin.cases for entry in case.states):
        try:
            run = schedule.run(schedule.alone, partial(_resumed, STATES.decode(state["of_sampler"])))
            now = _today(schedule, run.first, state)
        except Failed as failed:
            now = failed.message
        where = f"resumed from the pinned state of step {state['saved_at']}"
        violation = matches_pin(now, state, where, versions.changes(pin.versions))
        yield (
            _finding(schedule, "pinned-resume", schedule.alone, violation)
            if violation
            else Passed("the pinned state gives the rows that were pinned")
        )
