"""See whether fetching a row changes it in the dataset, as a transform that works in place does."""

from array import array
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import contents
from .datasets import RowMap

MOST_ROWS, MOST_NUMBERS = 8, 2**20  # of a batch, and of a row, that are copied
ROUNDING = 1e-3  # of a row's largest number. Normalising a row again moves its last bits


class RowsBeforeFetch:
    def __init__(self, dataset: RowMap, indices: "array[int]") -> None:
        self.dataset, self.rows = dataset, dataset.rows(indices)[:MOST_ROWS]
        self.fingerprints = dataset.held_fingerprints(self.rows)
        self.copies = [_numbers(dataset.held_value(row)) for row in self.rows]

    def altered(self) -> list[int]:
        """Give the former fingerprints of the rows that now hold other numbers, or another text."""
        changed = np.flatnonzero(self.dataset.held_fingerprints(self.rows) != self.fingerprints).tolist()
        return [
            int(self.fingerprints[at])
            for at in changed
            if not _may_be_alike(self.copies[at], _numbers(self.dataset.held_value(self.rows[at])))
        ]


def _numbers(value: Any) -> NDArray[Any] | None:
    """Give a copy, which is empty for a row that is too long, and None for one that is no numbers."""
    numbers = contents.all_numbers_of(value)
    if numbers is None or numbers.dtype.kind not in "biuf":
        return None
    with np.errstate(all="ignore"):
        return numbers.astype(np.float32).ravel() if numbers.size <= MOST_NUMBERS else np.zeros(0)


def _may_be_alike(before: NDArray[Any] | None, after: NDArray[Any] | None) -> bool:
    """Say whether a row may have kept its content.

    A flip or a shuffle in place loses nothing, however often it is done.
    """
    if before is None or after is None or len(before) != len(after):
        return False
    slack = ROUNDING * np.abs(before[np.isfinite(before)]).max(initial=0)
    with np.errstate(all="ignore"):
        return bool(np.allclose(np.sort(before), np.sort(after), 0, slack, equal_nan=True))
