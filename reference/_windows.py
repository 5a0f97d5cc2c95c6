"""Turn the starts of chunks into load requests."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypedDict

import numpy as np
from numpy.typing import NDArray

from ._checks import whole

Rows = NDArray[np.int64]
CHUNKS_PER_DRAW = 2048  # enough to hide numpy's cost per call, too few to show in memory


class LoadRequest(TypedDict):
    requests: list[slice] | Rows
    splits: list[Rows]


@dataclass
class Shape:
    chunk_size: int
    preload_nchunks: int
    batch_size: int
    drop_last: bool

    def __post_init__(self) -> None:
        self.chunk_size = whole("chunk_size", self.chunk_size)
        self.preload_nchunks = whole("preload_nchunks", self.preload_nchunks)
        self.batch_size = whole("batch_size", self.batch_size)
        self.drop_last = bool(self.drop_last)
        if self.window % self.batch_size:
            raise ValueError(
                f"batch_size={self.batch_size} must divide the window of chunk_size={self.chunk_size} "
                f"times preload_nchunks={self.preload_nchunks}, which is {self.window} rows"
            )

    @property
    def window(self) -> int:
        return self.chunk_size * self.preload_nchunks


def windows(
    shape: Shape, draw: Callable[[int, int], Rows], n_loaded: int, n_kept: int, order: Callable[[int], Rows]
) -> Iterator[LoadRequest]:
    """Load `n_loaded` rows in chunks, and deal `n_kept` of them into batches.

    `draw(i, j)` gives the starts of chunks i to j, and `order(size)` the order of a window's rows.
    Only the very last chunk can be short. The last window is cut after it is ordered, so the
    rows that it leaves out are not always the same.
    """
    chunk, preload, batch, window = shape.chunk_size, shape.preload_nchunks, shape.batch_size, shape.window
    n_chunks = -(-n_loaded // chunk)
    per_draw = max(1, CHUNKS_PER_DRAW // preload) * preload
    for first in range(0, n_chunks, per_draw):
        block = draw(first, min(first + per_draw, n_chunks))
        for at in range(0, len(block), preload):
            dealt = (first + at) * chunk
            if dealt >= n_kept:
                return
            starts = block[at : at + preload]
            size = min(window, n_loaded - dealt)
            positions = order(size)[: n_kept - dealt]
            yield {
                "requests": starts.copy() if chunk == 1 else _slices(starts, chunk, size),
                "splits": [positions[i : i + batch] for i in range(0, len(positions), batch)],
            }


def _slices(starts: Rows, chunk: int, size: int) -> list[slice]:
    slices = [slice(start, start + chunk) for start in starts.tolist()]
    if lacking := len(slices) * chunk - size:
        slices[-1] = slice(slices[-1].start, slices[-1].stop - lacking)
    return slices


def round_up(count: int, unit: int) -> int:
    return -(-count // unit) * unit


def index_type(largest: int) -> type[np.uint32] | type[np.int64]:
    """Return the narrowest type for a table of rows. Its values are widened before any arithmetic."""
    return np.uint32 if largest < 2**32 else np.int64
