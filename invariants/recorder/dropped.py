"""Find which of a batch's items the collate function left out."""

from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..trace import layout
from . import batches, contents
from .items import Note
from .passes import OpenPass


def note_dropped(recording: OpenPass, note: Note, parts: list[batches.BatchField]) -> None:
    """Mark the items that hold nothing, and those missing from a batch whose rows are all items.

    A batch that packs or mixes its items has rows of its own, and so shows no loss.
    """
    first, is_empty = recording.first_row, np.zeros(note.n_items or 0, bool)
    is_empty[note.empty_items or []] = True
    delivered: list[contents.Fingerprints] = []

    def take(lines: NDArray[Any]) -> None:
        delivered.append(contents.of_lines(lines))

    def compare() -> None:
        if (is_dropped := is_empty | _are_missing(note, delivered)).any():
            recording.add_column(layout.DROPPED, is_dropped.astype(np.uint64), first)

    sizes = {part.shape[0] for part in parts}
    if len(sizes) == 1 and sizes.pop() < np.count_nonzero(~is_empty):
        for part in filter(_identifies_rows, parts):
            recording.read_sample(part.rows, take)
        recording.after_reads(compare)
    else:
        compare()


def _are_missing(note: Note, delivered: list[contents.Fingerprints]) -> NDArray[np.bool_] | bool:
    for column in (note.columns or ()) if delivered else ():
        if of_column := [rows for rows in delivered if np.isin(rows, column).all()]:
            return ~np.isin(column, of_column)
    return False


def _identifies_rows(part: batches.BatchField) -> bool:
    return type(part.rows) is not list and prod(part.shape[1:]) >= contents.IDENTIFYING_WIDTH
