"""Keep a compact table of the rows at which a chunk may start, by class or range."""

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ._checks import digest
from ._windows import Rows, index_type

# For each run of rows in a block: its group, its first legal start, and how many it has.
Runs = tuple[NDArray[np.integer[Any]], Rows, Rows]


class StartTable:
    """This reads as one array of all legal starts, sorted by group and then by row.

    It costs 8 bytes a run, or 4 bytes a start where that is less.
    """

    def __init__(self, blocks: Callable[[], Iterable[Runs]], n_groups: int, n_rows: int, chunk: int) -> None:
        self._n_rows, self._chunk = n_rows, chunk
        # The last few bisections, since every check and pass of a mask asks for the same.
        self._latest: dict[int, Rows] = {}
        runs, starts = np.zeros(n_groups + 1, np.int64), np.zeros(n_groups + 1, np.int64)
        only: list[Runs] = []  # a lone block need not be made again
        for number, (groups, firsts, counts) in enumerate(blocks()):
            np.add.at(runs[1:], groups, 1)
            np.add.at(starts[1:], groups, counts)
            only = [] if number else [(groups, firsts, counts)]
        self._bounds = starts.cumsum(out=starts)
        spelled_out = starts[-1] <= 2 * runs.sum()
        free = starts.copy() if spelled_out else runs.cumsum(out=runs)
        self._firsts = np.empty(free[-1], index_type(n_rows))
        self._before = None if spelled_out else np.zeros(free[-1] + 1, index_type(n_rows))
        for groups, firsts, counts in only or blocks():
            if spelled_out and counts.sum() > len(counts):
                groups, firsts = groups.repeat(counts), _spread(firsts, counts)
            # A counting sort, a block at a time: sorting all runs at once would triple the peak.
            order = groups.argsort(kind="stable")
            ordered = groups[order]
            edges = np.flatnonzero(np.concatenate(([True], ordered[1:] != ordered[:-1], [len(order) > 0])))
            present, sizes = ordered[edges[:-1]], edges[1:] - edges[:-1]
            slots = _spread(free[present], sizes)
            free[present] += sizes
            self._firsts[slots] = firsts[order]
            if self._before is not None:
                self._before[slots + 1] = counts[order]
        if self._before is not None:
            self._before.cumsum(dtype=self._before.dtype, out=self._before)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self  # what it answers never changes

    @cached_property
    def digest(self) -> str:
        return digest(self._bounds, self._firsts, *([] if self._before is None else [self._before]))

    def at(self, index: Rows) -> Rows:
        if self._before is None:
            return self._firsts[index].astype(np.int64)
        # searchsorted would copy the whole table for a needle of another type.
        run = self._before.searchsorted(index.astype(self._before.dtype), side="right") - 1
        return index - self._before[run] + self._firsts[run]

    def within(self, rows: range) -> tuple[Rows, Rows]:
        """Return for each group the first index and the number of its chunks that lie inside `rows`."""
        first = self._bisect(rows.start) if rows.start else self._bounds[:-1]
        last = self._bisect(rows.stop - self._chunk + 1) if rows.stop < self._n_rows else self._bounds[1:]
        return first, np.maximum(last - first, 0)

    def has_chunk(self, rows: range) -> bool:
        is_whole = not rows.start and rows.stop >= self._n_rows
        return bool(self._bounds[-1] if is_whole else np.count_nonzero(self.within(rows)[1]))

    def _bisect(self, row: int) -> Rows:
        """Return for each group the index of its first start at or after `row`."""
        if (low := self._latest.get(row)) is None:
            low, high = self._bounds[:-1], self._bounds[1:]
            for power in reversed(range(int((high - low).max()).bit_length())):
                ahead = np.minimum(low + (1 << power), high)
                # A group that is done stays where it is, whichever start it looks at.
                low = np.where(self.at(np.maximum(ahead - 1, 0)) < row, ahead, low)
            self._latest = dict([*self._latest.items(), (row, low)][-4:])
        return low


def _spread(firsts: Rows, counts: Rows) -> Rows:
    """Return each range(first, first + count), one after another."""
    shifts: Rows = (firsts - (counts.cumsum() - counts)).repeat(counts)
    return shifts + np.arange(len(shifts))
