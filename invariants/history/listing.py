"""Answer questions to a trace: which rows were in a step, and in which steps a row was."""

from collections.abc import Iterator
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from ..trace import layout
from ..trace.feeds import CONTENT, DROPPED, EVALUATION, IDS
from ..trace.model import Numbers
from ..trace.recordings import Run
from .feeds import History
from .stretches import Stretch
from .timeline import updates_before
from .traces import ids_of

COLUMNS = ("feed", "attempt", "rank", "epoch", "step", "update", "row")
STEPS_AT_ONCE = 4096  # so that memory stays flat
SHOWN_DIGITS = 5  # of a fingerprint, in a report


class Query(NamedTuple):
    steps: range | None = None
    updates: range | None = None
    indices: range | None = None  # where the row was given as a number, or as a span of them
    row: str | None = None


def listed(run: Run, query: Query) -> Iterator[tuple[tuple[Any, ...], list[Any]]]:
    """Give the place of each step that fits, with those of its rows that do."""
    history = History(run, measures_intake=False)
    for feed in history.feeds:
        n_epochs: dict[Any, int] = {}
        for fit in feed.fits:
            attempt, first = history.attempts.index(fit.attempt), n_epochs.get(fit.attempt, 0)
            n_epochs[fit.attempt] = first + len(fit.epochs)
            for epoch, ranks in enumerate(fit.epochs, first):
                for stretch in ranks:
                    for step, update, rows in _steps(stretch, query):
                        yield (feed.name, attempt, stretch.rank, epoch, step, update), rows


def _inside(numbers: Numbers, span: range | None) -> Any:
    return np.ones(len(numbers), bool) if span is None else (numbers >= span.start) & (numbers < span.stop)


def _steps(stretch: Stretch, query: Query) -> Iterator[tuple[int, int | str, list[Any]]]:
    chosen = np.flatnonzero(_inside(stretch.steps + stretch.first_step, query.steps))
    if not len(chosen):
        return
    is_loaded = stretch.source.flags[stretch.steps[chosen]] & layout.NOT_LOADED == 0
    trained, updates = chosen[is_loaded & (stretch.use.role != EVALUATION)], np.full(len(stretch.steps), -1)
    updates[trained] = updates_before(stretch.source.process, stretch.used_at[trained])
    chosen = chosen[_inside(updates[chosen], query.updates)]
    for start in range(0, len(chosen), STEPS_AT_ONCE):
        some = chosen[start : start + STEPS_AT_ONCE]
        part = stretch.part(some)
        places, ids = _rows(part, query)
        if DROPPED in part:
            is_kept = part[DROPPED][places] == 0
            places, ids = places[is_kept], list(compress(ids, is_kept))
        steps = np.searchsorted(np.cumsum(part.sizes), places, side="right")
        firsts = np.flatnonzero(np.diff(steps, prepend=-1)).tolist()
        for first, stop in zip(firsts, [*firsts[1:], len(ids)], strict=False):
            at = some[steps[first]]
            update = int(updates[at])
            yield int(stretch.steps[at]) + stretch.first_step, "" if update < 0 else update, ids[first:stop]


def _rows(stretch: Stretch, query: Query) -> tuple[Numbers, list[Any]]:
    """Give the places and the ids of the rows that fit: a promised id, an index, or a fingerprint."""
    if IDS not in stretch and not stretch.facts.is_stream:
        places = np.flatnonzero(_inside(stretch.indices, query.indices or (range(0) if query.row else None)))
        return places, stretch.indices[places].tolist()
    if IDS in stretch:
        ids = ["" if value is None else value for value in ids_of(stretch)]
    else:
        contents = stretch[CONTENT].tolist() if CONTENT in stretch else [0] * stretch.n_rows
        ids = [f"#{content:010x}" if content else "" for content in contents]
    fitting = [at for at, value in enumerate(ids) if _fits(value, query)]
    return np.array(fitting, np.int64), [ids[at] for at in fitting]


def _fits(value: Any, query: Query) -> bool:
    if query.row is None or str(value) in (query.row, query.row.removeprefix("'")):
        return True
    if isinstance(value, str):  # a report shows only the last digits of a fingerprint
        return (
            value.startswith("#")
            and query.row.startswith("#")
            and len(query.row) > SHOWN_DIGITS
            and value.endswith(query.row[1:])
        )
    return query.indices is not None and value in query.indices
