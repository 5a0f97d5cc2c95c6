"""Define a trace and its passes. They hold no live object, so they can be stored, merged or typed in."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate, chain, pairwise
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

Numbers = NDArray[np.integer[Any]]
# "left": its consumer stopped early. "cut": it has no end, or the recording stopped.
Ending = Literal["finished", "left", "cut"]
KnownBy = Literal["index", "content", "count"]  # what tells the rows of real data apart


@dataclass(eq=False, slots=True)
class Pass:
    """This is one iteration on one rank. A row is an index, or a fingerprint of its content."""

    rows: Numbers
    sizes: Numbers | None = None  # the rows in each step; None where each step is one row
    rank: int = 0
    epoch: int = 0
    run: int = 0  # another number is a repeat of the run, a run with another seed, or a restart
    length: int | None = None  # what len() said
    ending: Ending = "finished"
    n_workers: int = 0
    workers: Numbers | None = None  # the worker of each step; None where they take turns
    draws: Numbers | None = None  # for each step, a fingerprint of the randomness that made it, or 0
    fetched: Numbers | None = None  # all that a load request read, yielded or not
    tokens: Numbers | None = None  # how often each token came, where its rows are packs of them
    saved_at: int | None = None  # the steps that had been taken when a state was saved
    is_resumed: bool = False  # it began from a loaded state

    @classmethod
    def of(cls, steps: Sequence[Any], **facts: Any) -> "Pass":
        """Make a pass from a list of rows, or a list of batches."""
        if not steps or not isinstance(steps[0], list):
            return cls(np.array(steps, np.int64), **facts)
        rows = np.array(list(chain.from_iterable(steps)), np.int64)
        return cls(rows, np.array(list(map(len, steps)), np.int64), **facts)

    @property
    def steps(self) -> int:
        return len(self.rows if self.sizes is None else self.sizes)

    @property
    def is_finished(self) -> bool:
        return self.ending == "finished"

    def rows_before(self, step: int) -> int:
        return min(step, len(self.rows)) if self.sizes is None else int(self.sizes[:step].sum())

    def part(self, start: int, stop: int | None = None) -> "Pass":
        """Give a pass that has only these steps."""
        rows = self.rows[self.rows_before(start) : None if stop is None else self.rows_before(stop)]
        sizes, workers, draws = (
            None if column is None else column[start:stop]
            for column in (self.sizes, self.workers, self.draws)
        )
        return replace(self, rows=rows, sizes=sizes, workers=workers, draws=draws)

    def worker_of_steps(self) -> Numbers:
        return np.arange(self.steps) % max(1, self.n_workers) if self.workers is None else self.workers

    def rows_of_worker(self, worker: int) -> Numbers:
        is_own = self.worker_of_steps() == worker
        rows: Numbers = self.rows[is_own if self.sizes is None else np.repeat(is_own, self.sizes)]
        return rows

    def as_lists(self) -> list[Any]:
        """Give its steps: rows, or lists of rows."""
        rows: list[int] = self.rows.tolist()
        if self.sizes is None:
            return rows
        return [rows[start:stop] for start, stop in pairwise(accumulate(self.sizes.tolist(), initial=0))]

    def first_difference(self, other: "Pass") -> int | None:
        """Give the first step that differs. A pass that did not finish says nothing of later steps."""
        common = min(self.steps, other.steps)
        mine, its = (np.ones(common, int) if p.sizes is None else p.sizes[:common] for p in (self, other))
        resized = np.flatnonzero(mine != its)
        alike = int(resized[0]) if len(resized) else common
        n_rows = self.rows_before(alike)
        if len(changed := np.flatnonzero(self.rows[:n_rows] != other.rows[:n_rows])):
            return int(np.searchsorted(np.cumsum(mine), changed[0], side="right"))
        shorter = min(self, other, key=lambda feed_pass: feed_pass.steps)
        return alike if alike < common or (self.steps != other.steps and shorter.is_finished) else None


@dataclass(eq=False, slots=True)
class Trace:
    """This holds passes, and what is known of the data that they were drawn from."""

    passes: Sequence[Pass]
    # The rows that there are, or None where that is not known. Equal rows stand as often as they occur.
    expected: range | Numbers | None = None
    world_size: int = 0  # 0 where it follows from the passes
    names: Mapping[int, Any] = field(default_factory=dict)  # for rows that are not indices
    labels: Any = None  # a class for each row
    lengths: Any = None  # a length for each row
    sources: Sequence[int] | None = None  # the sizes of a mixture's sources, whose rows are numbered through
    tokens: Numbers | None = None  # how often each token is due, in place of rows

    def __post_init__(self) -> None:
        self.world_size = self.world_size or 1 + max((feed_pass.rank for feed_pass in self.passes), default=0)

    def epochs(self) -> list[list[Pass]]:
        """Give the passes of each epoch of each run, one for each rank that made one."""
        found: dict[tuple[int, int], list[Pass]] = {}
        for feed_pass in self.passes:
            found.setdefault((feed_pass.run, feed_pass.epoch), []).append(feed_pass)
        return [found[key] for key in sorted(found)]

    def whole_epochs(self) -> list[list[Pass]]:
        """List the epochs that every rank ran from start to end."""
        return [
            ranks
            for ranks in self.epochs()
            if len(ranks) >= self.world_size and all(p.is_finished and not p.is_resumed for p in ranks)
        ]

    def runs(self) -> list[list[Pass]]:
        found: dict[int, list[Pass]] = {}
        for feed_pass in self.passes:
            found.setdefault(feed_pass.run, []).append(feed_pass)
        return [found[key] for key in sorted(found)]


class Abbreviations(Mapping[int, Any]):
    """This holds names for fingerprints, such as #3fa9c, or the ids that a promised function gave."""

    def __init__(self, ids: Mapping[int, Any] | None = None) -> None:
        self.ids = ids or {}

    def __getitem__(self, row: int) -> Any:
        return self.ids[row] if row in self.ids else _Bare(f"#{row & 0xFFFFF:05x}")

    def __iter__(self) -> Iterator[int]:
        return iter(())

    def __len__(self) -> int:
        return 1


class _Bare(str):
    def __repr__(self) -> str:
        return str(self)
