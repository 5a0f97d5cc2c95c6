"""Count how often each row came, beside how often it was due."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .model import Numbers, Pass

BLOCK = 2**18  # rows at a time, so that no temporary array is as long as the data


@dataclass(frozen=True)
class RowCounts:
    rows: range | Numbers  # the distinct rows that are expected, in order
    due: int | Numbers
    got: Numbers
    strays: Numbers  # what came and was not expected
    repeats: int

    @property
    def n_due(self) -> int:
        return self.due * len(self.rows) if isinstance(self.due, int) else int(self.due.sum())

    def totals(self) -> tuple[int, int]:
        """Give how many rows were lost, and how many came beyond their due."""
        is_once = isinstance(self.due, int) and self.due == 1
        in_place = int(np.count_nonzero(self.got) if is_once else np.minimum(self.got, self.due).sum())
        n_repeats = int(self.got.sum()) - in_place
        if len(self.strays):
            n_repeats += int(
                np.maximum(np.unique(self.strays, return_counts=True)[1] - self.repeats, 0).sum()
            )
        return self.n_due - in_place, n_repeats

    def lost(self, most: int) -> list[int]:
        return [int(self.rows[at]) for at in np.flatnonzero(self.got < self.due)[:most]]

    def repeated(self, most: int) -> list[int]:
        strays, counts = np.unique(self.strays, return_counts=True)
        own = [int(self.rows[at]) for at in np.flatnonzero(self.got > self.due)[:most]]
        return [*own, *strays[counts > self.repeats][:most].tolist()][:most]


def count_rows(passes: Sequence[Pass], expected: range | Numbers | None, repeats: int = 1) -> RowCounts:
    """Count how often each row came. Where the rows are not known, those that came are taken for all."""
    rows: range | Numbers
    due: int | Numbers = repeats
    if expected is None:
        rows = np.unique(np.concatenate([feed_pass.rows for feed_pass in passes]))
    elif isinstance(expected, range):
        rows = expected
    else:
        rows, copies = np.unique(expected, return_counts=True)
        due = repeats if len(rows) == len(expected) else copies * repeats
    got = np.zeros(len(rows), np.uint32)
    strays: list[Numbers] = [np.zeros(0, np.int64)]
    # Searching is slow among millions of rows, and is not needed where they leave no gap.
    is_gapless = len(rows) > BLOCK and int(rows[-1]) - int(rows[0]) + 1 == len(rows)
    known = range(int(rows[0]), int(rows[-1]) + 1) if is_gapless else rows
    for block in _blocks(passes):
        places, is_known = _places(known, block)
        if not is_known.all():
            strays.append(block[~is_known])
            places = places[is_known]
        np.add.at(got, places, np.uint32(1))
    return RowCounts(rows, due, got, np.concatenate(strays), repeats)


def _blocks(passes: Sequence[Pass]) -> list[Numbers]:
    if sum(len(feed_pass.rows) for feed_pass in passes) <= BLOCK:
        return [np.concatenate([feed_pass.rows for feed_pass in passes])]
    return [
        feed_pass.rows[at : at + BLOCK] for feed_pass in passes for at in range(0, len(feed_pass.rows), BLOCK)
    ]


def _places(rows: range | Numbers, block: Numbers) -> tuple[Numbers, Numbers]:
    if isinstance(rows, range):
        return block - rows.start, (block >= rows.start) & (block < rows.stop)  # type: ignore[return-value]
    if not len(rows):
        return block, np.zeros(len(block), bool)
    places = np.minimum(np.searchsorted(rows, block), len(rows) - 1)
    return places, rows[places] == block


def n_distinct(parts: Sequence[Numbers]) -> int:
    """Count the different rows, in memory that follows the rows that came, however large their numbers."""
    total = sum(map(len, parts))
    if not total:
        return 0
    if total > BLOCK:
        low = min(int(part.min(initial=0)) for part in parts)
        high = max(int(part.max(initial=0)) for part in parts)
        if low >= 0 and high < 8 * total:
            is_seen = np.zeros(high + 1, bool)
            for part in parts:
                is_seen[part] = True
            return int(np.count_nonzero(is_seen))
    rows = np.concatenate(parts)
    rows.sort()
    return 1 + int(np.count_nonzero(rows[1:] != rows[:-1]))


def n_repeats(*parts: Numbers) -> int:
    return sum(map(len, parts)) - n_distinct(parts)


def distinct(rows: Numbers) -> Numbers:
    """Give the sorted distinct numbers, many times quicker than `np.unique` does."""
    ordered = np.sort(rows)
    return ordered[np.append(True, ordered[1:] != ordered[:-1])] if len(rows) else ordered


def equal_pairs(rows: Numbers) -> int:
    ordered = np.sort(rows)
    counts = np.diff(np.flatnonzero(np.append(True, ordered[1:] != ordered[:-1])), append=len(rows))
    return int((counts * (counts - 1) // 2).sum()) if len(rows) else 0


def are_among(wanted: Numbers, parts: Iterable[Numbers]) -> NDArray[np.bool_]:
    """Say of each of these sorted rows whether any part has it. The parts are read one at a time."""
    mask = 2 ** min(26, len(wanted).bit_length() + 6) - 1
    may_be_wanted, is_found = np.zeros(mask + 1, bool), np.zeros(len(wanted), bool)
    may_be_wanted[wanted & mask] = True
    for part in parts if len(wanted) else ():
        places, is_known = _places(wanted, np.sort(part[may_be_wanted[part & mask]]))
        is_found[places[is_known]] = True
    return is_found
