"""The two epochs of one rank with no workers, and how other passes differ from them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..trace.fingerprints import mixed
from ..trace.model import Numbers
from .columns import Column
from .reading import INDEX, Read

BLOCK = 2**14
Epoch = Sequence[Read]  # of every rank


def joined(reads: Epoch, columns: Sequence[int]) -> Any:
    """A fingerprint of these columns for each row."""
    rows, at = np.zeros(sum(each.n_rows for each in reads), np.uint64), 0
    for read in reads:
        for number in columns:
            values = read.column(number)
            for start in range(0, len(values), BLOCK):
                part = rows[at + start : at + min(start + BLOCK, len(values))]
                part[:] = mixed(part + values[start : start + BLOCK])
        at += read.n_rows
    return rows


def _sorted(reads: Epoch, columns: Sequence[int]) -> Any:
    rows = joined(reads, columns)
    rows.sort()
    return rows


def _beyond(rows: Any, others: Any) -> tuple[int, int]:
    """How many rows have no match left among the others, and how many never had one. Both are sorted."""
    unmatched = new = 0
    for at in range(0, len(rows), BLOCK):
        part = rows[at : at + BLOCK]
        copies = np.searchsorted(others, part, "right") - np.searchsorted(others, part)
        unmatched += int((at + np.arange(len(part)) - np.searchsorted(rows, part) >= copies).sum())
        new += int((copies == 0).sum())
    return unmatched, new


@dataclass(frozen=True)
class Baseline:
    columns: list[Column]
    first: Read
    second: Read

    @cached_property
    def whole(self) -> Read:
        """The first, unless that lacks rows which the second has."""
        return self.second if self.second.n_rows > 1.1 * self.first.n_rows else self.first

    @cached_property
    def batch_size(self) -> int:
        return int(self.first.sizes().max(initial=1))

    @cached_property
    def may_drop(self) -> bool:
        is_full = self.first.n_rows == self.first.steps * self.batch_size
        return bool(self.first.drops) or (self.first.drops is None and is_full and self.batch_size > 1)

    @cached_property
    def numbers(self) -> list[int]:
        content = [at for at, each in enumerate(self.columns) if each.kind != "opaque"]
        return [*content, INDEX] if self.first.extent and self.second.extent != 0 else content

    def distinct(self, *columns: int) -> int:
        rows = _sorted([self.whole], columns)
        return int(np.count_nonzero(rows[1:] != rows[:-1])) + 1

    def is_telling(self, *columns: int) -> bool:
        return bool(columns) and 2 * self.distinct(*columns) > self.whole.n_rows

    def beyond(self, epoch: Epoch, *columns: int) -> tuple[int, int]:
        if INDEX in columns and any(each.steps and each.extent != self.whole.extent for each in epoch):
            return self.whole.n_rows, self.whole.n_rows  # each rank has a dataset of its own
        return _beyond(_sorted(epoch, columns), _sorted([self.whole], columns))

    @cached_property
    def changes(self) -> dict[int, tuple[int, int]]:
        other = self.first if self.whole is self.second else self.second
        return {number: self.beyond([other], number) for number in self.numbers}

    @cached_property
    def tail(self) -> int:
        """The rows that it may have dropped, and that another pass may therefore bring."""
        unseen = (self.first.extent or self.first.n_rows + self.batch_size) - self.first.n_rows
        return max(0, min(self.batch_size - 1, unseen)) if self.may_drop else 0

    @cached_property
    def stable(self) -> list[int]:
        tail = min(self.tail, self.changes.get(INDEX, (self.tail,))[0])
        return [number for number, (unmatched, _) in self.changes.items() if unmatched <= tail]

    @cached_property
    def tokens(self) -> int | None:
        """The column whose tokens are the same in both epochs, however they are cut into rows."""
        kinds = {
            at: np.count_nonzero(self.first.tokens(at)) for at, each in enumerate(self.columns) if each.width
        }
        ranked = sorted(
            (at for at in kinds if kinds[at] > 2), key=lambda at: (self.columns[at].is_counter, -kinds[at])
        )
        for at in ranked[:1]:
            lost, gained = self.token_changes(self.second, at)
            # Tokens that are drawn or masked leave their number as it is. Those that a packer loses do not.
            if (
                min(lost, gained) <= self.token_tail(at)
                or abs(self.first.n_rows - self.second.n_rows) > self.tail + 1
            ):
                return at
        return None

    def token_counts(self, read: Read, column: int) -> Numbers:
        """Without padding, of which there is more or less as the rows happen to fit."""
        counts = read.tokens(column)
        counts[[each for each in self.padding_tokens(column) if each < len(counts)]] = 0
        return counts

    def padding_tokens(self, column: int) -> list[int]:
        counts, known = self.first.tokens(column), self.columns[column].padding
        commonest = [int(counts.argmax())] if counts.max() > 2 * np.median(counts[counts > 0]) else []
        return sorted({*commonest, *([] if known is None or known < 0 else [int(known)])})

    def token_changes(self, read: Read, column: int) -> tuple[int, int]:
        due, got = (self.token_counts(each, column) for each in (self.first, read))
        matched = int(np.minimum(due[: len(got)], got[: len(due)]).sum())
        return int(due.sum()) - matched, int(got.sum()) - matched

    def token_tail(self, column: int, n_workers: int = 1) -> int:
        """One short block for each worker, or one short batch of blocks."""
        blocks = n_workers * (self.batch_size if self.may_drop else 1)
        own = self.columns[column]
        return blocks * (own.width + 1) + (self.first.n_rows if own.is_shifted else 0)

    def is_permuted_in(self, read: Read) -> bool:
        """Whether that pass has the same data, in whatever order."""
        if INDEX in self.stable or self.is_telling(*self.stable) or self.tokens is None:
            return all(self.beyond([read], each)[0] <= self.tail for each in self.stable)
        return min(self.token_changes(read, self.tokens)) <= self.token_tail(self.tokens)
