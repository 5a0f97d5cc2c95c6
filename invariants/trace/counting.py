"""How often each row came, beside how often it was due."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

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
        """How many rows were lost, and how many came beyond their due."""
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
    """Where the rows are not known, those that came are taken for all."""
    rows: range | Numbers
    due: int | Numbers = repeats
    if expected is None:
        rows = np.unique(np.concatenate([each.rows for each in passes]))
    elif isinstance(expected, range):
        rows = expected
    else:
        rows, copies = np.unique(expected, return_counts=True)
        due = repeats if len(rows) == len(expected) else copies * repeats
    got = np.zeros(len(rows), np.uint32)
    strays: list[Numbers] = [np.zeros(0, np.int64)]
    for block in _blocks(passes):
        places, is_known = _places(rows, block)
        if not is_known.all():
            strays.append(block[~is_known])
            places = places[is_known]
        np.add.at(got, places, np.uint32(1))
    return RowCounts(rows, due, got, np.concatenate(strays), repeats)


def _blocks(passes: Sequence[Pass]) -> list[Numbers]:
    if sum(len(each.rows) for each in passes) <= BLOCK:
        return [np.concatenate([each.rows for each in passes])]
    return [each.rows[at : at + BLOCK] for each in passes for at in range(0, len(each.rows), BLOCK)]


def _places(rows: range | Numbers, block: Numbers) -> tuple[Numbers, Numbers]:
    if isinstance(rows, range):
        return block - rows.start, (block >= rows.start) & (block < rows.stop)  # type: ignore[return-value]
    if not len(rows):
        return block, np.zeros(len(block), bool)
    places = np.minimum(np.searchsorted(rows, block), len(rows) - 1)
    return places, rows[places] == block
