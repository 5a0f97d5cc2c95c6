"""Which of a batch's items the collate function left out."""

from math import prod

import numpy as np
from numpy.typing import NDArray

from . import batches, contents
from .items import Note


def dropped_items(note: Note, parts: list[batches.Field]) -> NDArray[np.bool_]:
    """Marks the items that hold nothing, and those missing from a batch whose rows are all items.

    A batch that packs or mixes its items has rows of its own, and so shows no loss.
    """
    is_dropped = np.zeros(note.n_items or 0, bool)
    is_dropped[note.empty_items or []] = True
    sizes = {part.shape[0] for part in parts}
    if len(sizes) != 1 or sizes.pop() >= np.count_nonzero(~is_dropped):
        return is_dropped
    delivered = [contents.of_lines(contents.sample(part.rows)) for part in parts if _identifies_rows(part)]
    for column in note.columns or ():
        if of_column := [rows for rows in delivered if np.isin(rows, column).all()]:
            return is_dropped | ~np.isin(column, of_column)
    return is_dropped


def _identifies_rows(part: batches.Field) -> bool:
    return type(part.rows) is np.ndarray and prod(part.shape[1:]) >= contents.WIDE
