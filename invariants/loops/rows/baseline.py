"""The baseline is two epochs of one rank with no workers. Other passes are compared with it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ...trace.fingerprints import mixed
from ...trace.model import Numbers
from .columns import Column
from .reads import INDEX, Read

BLOCK_ROWS = 2**14  # So many rows are handled at a time, so that no temporary array is as long as a pass.
CLEARLY_MORE = 1.1  # times the rows. A packer's or a filter's epochs differ by less
# A column is a key if it has more different values than this share of the rows, and else a label.
KEY_SHARE = 0.5
LEAST_RECURRING = 0.25  # Where a packer cuts rows anew, less than this share of them comes again whole.
MASK_VALUES = 2  # a column with no more different tokens is a mask
PADDING_RATIO = 2  # times the median token's count, above which the commonest one may be padding
EpochReads = Sequence[Read]  # of every rank


def joined(reads: EpochReads, columns: Sequence[int]) -> Any:
    """Give one fingerprint for each row of these passes, made of the given columns."""
    rows, at = np.zeros(sum(read.n_rows for read in reads), np.uint64), 0
    for read in reads:
        for number in columns:
            values = read.column(number)
            for start in range(0, len(values), BLOCK_ROWS):
                part = rows[at + start : at + min(start + BLOCK_ROWS, len(values))]
                part[:] = mixed(part + values[start : start + BLOCK_ROWS])
        at += read.n_rows
    return rows


def _sorted(reads: EpochReads, columns: Sequence[int]) -> Any:
    rows = joined(reads, columns)
    rows.sort()
    return rows


def _beyond(rows: Any, others: Any) -> tuple[int, int]:
    """Count the rows that find no match left among the others, and those that never had one.

    Both are sorted.
    """
    unmatched = new = 0
    for at in range(0, len(rows), BLOCK_ROWS):
        part = rows[at : at + BLOCK_ROWS]
        copies = np.searchsorted(others, part, "right") - np.searchsorted(others, part)
        unmatched += int((at + np.arange(len(part)) - np.searchsorted(rows, part) >= copies).sum())
        new += int((copies == 0).sum())
    return unmatched, new


@dataclass(frozen=True)
class Baseline:
    columns: list[Column]
    first: Read
    second: Read
    ignores_index: bool = False  # its dataset draws each row, so an index names none

    @cached_property
    def whole(self) -> Read:
        """Give the pass that says which rows there are: the first, unless the second has clearly more."""
        return self.second if self.second.n_rows > CLEARLY_MORE * self.first.n_rows else self.first

    @cached_property
    def batch_size(self) -> int:
        return int(self.first.sizes().max(initial=1))

    @cached_property
    def may_drop(self) -> bool:
        is_full = self.first.n_rows == self.first.steps * self.batch_size
        return bool(self.first.drops) or (self.first.drops is None and is_full and self.batch_size > 1)

    @cached_property
    def numbers(self) -> list[int]:
        content = [at for at, column in enumerate(self.columns) if column.kind != "opaque"]
        has_indices = self.first.extent and self.second.extent != 0 and not self.ignores_index
        return [*content, INDEX] if has_indices else content

    def distinct(self, *columns: int) -> int:
        rows = _sorted([self.whole], columns)
        return int(np.count_nonzero(rows[1:] != rows[:-1])) + 1

    def is_telling(self, *columns: int) -> bool:
        return bool(columns) and self.distinct(*columns) > KEY_SHARE * self.whole.n_rows

    def beyond(self, epoch: EpochReads, *columns: int) -> tuple[int, int]:
        if INDEX in columns and any(read.steps and read.extent != self.whole.extent for read in epoch):
            return self.whole.n_rows, self.whole.n_rows  # each rank has a dataset of its own
        return _beyond(_sorted(epoch, columns), _sorted([self.whole], columns))

    @cached_property
    def changes(self) -> dict[int, tuple[int, int]]:
        other = self.first if self.whole is self.second else self.second
        return {number: self.beyond([other], number) for number in self.numbers}

    def recurs(self, column: int) -> bool:
        """Say whether many values of one epoch come again in the other."""
        return self.changes[column][1] < (1 - LEAST_RECURRING) * min(self.first.n_rows, self.second.n_rows)

    @cached_property
    def tail(self) -> int:
        """Give the number of rows that the baseline may have dropped, and so another pass may bring."""
        unseen = (self.first.extent or self.first.n_rows + self.batch_size) - self.first.n_rows
        return max(0, min(self.batch_size - 1, unseen)) if self.may_drop else 0

    @cached_property
    def stable(self) -> list[int]:
        tail = min(self.tail, self.changes.get(INDEX, (self.tail,))[0])
        return [number for number, (unmatched, _) in self.changes.items() if unmatched <= tail]

    @cached_property
    def tokens(self) -> int | None:
        """Give the column, if any, whose tokens are the same in both epochs however they are cut."""
        kinds = {
            at: np.count_nonzero(self.first.tokens(at))
            for at, column in enumerate(self.columns)
            if column.width
        }
        ranked = sorted(
            (at for at in kinds if kinds[at] > MASK_VALUES),
            key=lambda at: (self.columns[at].is_counter, -kinds[at]),
        )
        for at in ranked[:1]:
            lost, gained = self.token_changes(self.second, at)
            # Draws and masks leave the number of rows as it is, and a packer's losses do not.
            has_other_size = abs(self.first.n_rows - self.second.n_rows) > self.tail + 1
            if min(lost, gained) <= self.token_tail(at) or (has_other_size and self._may_be_packed(at)):
                return at
        return None

    def _may_be_packed(self, column: int) -> bool:
        """Say whether this column may hold packed tokens.

        The rows of a random filter recur, and those of random windows hold more than tokens.
        """
        return not self.recurs(column) and all(
            other.width or self.distinct(at) == 1 for at, other in enumerate(self.columns)
        )

    def token_counts(self, read: Read, column: int) -> Numbers:
        """Count each token of a pass.

        Padding is left out, since its amount depends on how rows happen to fit.
        """
        counts = read.tokens(column)
        counts[[token for token in self.padding_tokens(column) if token < len(counts)]] = 0
        return counts

    def padding_tokens(self, column: int) -> list[int]:
        counts, known = self.first.tokens(column), self.columns[column].padding
        commonest = (
            [int(counts.argmax())] if counts.max() > PADDING_RATIO * np.median(counts[counts > 0]) else []
        )
        return sorted({*commonest, *([] if known is None or known < 0 else [int(known)])})

    def token_changes(self, read: Read, column: int) -> tuple[int, int]:
        due, got = (self.token_counts(one, column) for one in (self.first, read))
        matched = int(np.minimum(due[: len(got)], got[: len(due)]).sum())
        return int(due.sum()) - matched, int(got.sum()) - matched

    def token_tail(self, column: int, n_workers: int = 1) -> int:
        """Give the tokens that a packer may be left with: a short block or batch for each worker."""
        blocks = n_workers * (self.batch_size if self.may_drop else 1)
        own = self.columns[column]
        return blocks * (own.width + 1) + (self.first.n_rows if own.is_shifted else 0)

    def is_permuted_in(self, read: Read) -> bool:
        """Say whether that pass has the baseline's data, in whatever order."""
        if INDEX in self.stable or self.is_telling(*self.stable) or self.tokens is None:
            return all(self.beyond([read], column)[0] <= self.tail for column in self.stable)
        return min(self.token_changes(read, self.tokens)) <= self.token_tail(self.tokens)
