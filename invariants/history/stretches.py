"""A stretch is some steps of one recorded pass: one epoch's, on one rank."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..trace import layout
from ..trace.feeds import (
    ANCHORS,
    CONTENT,
    DROPPED,
    GRAM_STEPS,
    GRAMS,
    GRAMS_DOWN,
    HELD,
    IDS,
    INDEX,
    LAST_GRAMS,
    SOURCE,
    Field,
)
from ..trace.fingerprints import mixed
from ..trace.model import Ending, Numbers
from ..trace.recordings import Facts, RecordedPass
from .roles import Use

WHOLE_ITEM = "whole item"  # the column by which a run is compared with a trace of format 1
TRIAL_STEPS = 2  # a pass that is left after so few, beside longer ones, is a look at a batch
MOST_COMPARED = 2**16  # rows of a pass, that are looked at to find out what a row is
LONGEST_GAP = 256  # steps, whose rows are read although they are not wanted
_STORED_AS = {
    IDS: layout.IDS,
    GRAMS: layout.GRAMS,
    GRAM_STEPS: layout.GRAMS,
    GRAMS_DOWN: layout.GRAMS_DOWN,
    LAST_GRAMS: layout.LAST_GRAMS,
    ANCHORS: layout.ANCHORS,
    DROPPED: layout.DROPPED,
    WHOLE_ITEM: layout.WHOLE_ITEM,
}


@dataclass(eq=False)
class Stretch(Mapping[str, Numbers]):
    """As a mapping, it gives the columns of its rows. They are read from the trace each time."""

    source: RecordedPass
    use: Use
    steps: Numbers  # of the pass
    used_at: Numbers  # the entry at which each of them reached the model
    ending: Ending
    is_lap: bool = False
    is_replay: bool = False
    first_step: int = 0  # the feed's batches on this rank before its pass
    __hash__ = object.__hash__
    __eq__ = object.__eq__

    @classmethod
    def of(cls, recorded: RecordedPass, use: Use) -> "Stretch":
        """Make the stretch of a whole pass.

        It may be finished though it never ended, since Lightning and Keras count the batches, and never ask
        for the one that is not there.
        """
        facts, n_rows = recorded.facts, int(recorded.sizes.sum())
        is_all = len(recorded.steps) == recorded.length or (
            facts.is_stock and not facts.is_capped and n_rows == facts.size
        )
        ending: Ending = "finished" if recorded.ending == "finished" or is_all else "left"
        return cls(
            recorded,
            use,
            np.arange(len(recorded.steps)),
            use.used_at,
            "cut" if recorded.ending == "cut" else ending,
        )

    def part(self, chosen: slice | Numbers, **changes: object) -> "Stretch":
        return replace(self, steps=self.steps[chosen], used_at=self.used_at[chosen], **changes)  # type: ignore[arg-type]

    def first_rows(self) -> "Stretch":
        return self.part(slice(int(np.searchsorted(np.cumsum(self.sizes), MOST_COMPARED)) + 1))

    def of_one_worker(self, column: str) -> Numbers:
        """Give the column's first rows from the first worker."""
        start = self.first_rows()
        rows: Numbers = start[column][np.repeat(start.workers == start.workers[:1], start.sizes)]
        return rows

    @property
    def facts(self) -> Facts:
        return self.source.facts

    @property
    def rank(self) -> int:
        return self.source.rank

    @property
    def at(self) -> int:
        """Give the entry at which it began."""
        return int(self.source.steps[self.steps[0]]) if len(self.steps) else self.source.at

    @cached_property
    def sizes(self) -> Numbers:
        return self.source.sizes[self.steps].astype(np.int32)

    @cached_property
    def n_rows(self) -> int:
        return int(self.sizes.sum())

    @property
    def workers(self) -> Numbers:
        workers: Numbers = self.source.process.entries["worker"][self.source.steps[self.steps]]
        return workers

    @cached_property
    def fields(self) -> list[Field]:
        return [
            Field(f"field {at}", name, kind, (), tuple(shape[1:]))
            for at, (name, kind, shape) in enumerate(self.source.fields)
        ]

    @cached_property
    def indices(self) -> Numbers:
        return self._column(layout.INDEX)

    def _column(self, column: int) -> Numbers:
        sizes, steps = self.source.sizes, self.steps
        if not len(steps):
            return np.zeros(0, np.int64)
        if len(gaps := np.flatnonzero(np.diff(steps) > LONGEST_GAP)) == 1:
            parts = slice(gaps[0] + 1), slice(gaps[0] + 1, None)
            return np.concatenate([self.part(part)._column(column) for part in parts])
        low, high = int(sizes[: steps.min()].sum()), int(sizes[: steps.max() + 1].sum())
        numbers = self.source.column(column, low, high)
        if (np.diff(steps) == 1).all():
            return numbers
        shifts = (np.cumsum(sizes) - sizes)[steps] - low - (np.cumsum(self.sizes) - self.sizes)
        chosen: Numbers = numbers[np.arange(self.n_rows) + np.repeat(shifts, self.sizes)]
        return chosen

    @cached_property
    def _names(self) -> list[str]:
        recorded = self.source
        names = [field.column for at, field in enumerate(self.fields) if recorded.has(layout.FIELD + at)]
        names += [CONTENT] * (
            any(field.kind != "mark" for field in self.fields) or recorded.has(layout.WHOLE_ITEM)
        )
        names += [INDEX] * (not recorded.facts.is_stream) + [SOURCE] * (len(recorded.facts.bases) > 1)
        names += [HELD] * (recorded.has(layout.HELD) or recorded.held_as is not None)
        return names + [name for name, column in _STORED_AS.items() if recorded.has(column)]

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __getitem__(self, name: str) -> Numbers:
        recorded = self.source
        if name not in self._names:
            raise KeyError(name)
        if name == INDEX:
            return self.indices
        if name == SOURCE:
            return np.searchsorted([base[1] for base in recorded.facts.bases], self.indices, side="right")
        if name == HELD:
            held = self._column(layout.HELD)
            return (
                held
                if recorded.held_as is None
                else np.where(held > 0, held, self._column(layout.FIELD + recorded.held_as))
            )
        if name == CONTENT:
            columns = [field.column for field in self.fields if field.kind != "mark"]
            return self.joined(columns) if columns else self._column(layout.WHOLE_ITEM)
        if _STORED_AS.get(name) in layout.BY_STEP:
            grams, steps = recorded.grams(_STORED_AS[name], set(self.steps.tolist()))
            places = np.zeros(len(recorded.steps), np.int64)
            places[self.steps] = np.arange(len(self.steps))
            return places[steps] if name == GRAM_STEPS else grams
        return self._column(_STORED_AS.get(name) or layout.FIELD + int(name.removeprefix("field ")))

    def joined(self, names: list[str]) -> Numbers:
        """Give one fingerprint of several fields, which is 0 if any is unknown.

        Their order counts only among bare numbers, such as a user and an item.
        """
        total, is_known = np.zeros(self.n_rows, np.uint64), np.ones(self.n_rows, bool)
        columns = {name: column for name in names if name in self and (column := self[name]).any()}
        if len(columns) < 2:
            return next(iter(columns.values()), np.zeros(self.n_rows, np.int64))
        numbers = [field.column for field in self.fields if field.kind == "number"]
        for name, column in columns.items():
            place = numbers.index(name) if name in numbers else 0
            total += mixed(column.view(np.uint64)) * np.uint64(2 * place + 1)
            is_known &= column > 0
        return np.where(is_known, (total >> np.uint64(2)).view(np.int64), 0)


EpochStretches = list[Stretch]  # one for each rank that has one
