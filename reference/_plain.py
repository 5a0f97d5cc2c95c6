"""Rows in order, and rows at random."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ._base import LoadRequestSampler
from ._windows import LoadRequest, Rows, Shape, index_type, round_up, windows


class SequentialSampler(LoadRequestSampler):
    """Rows in order."""

    shuffle = False

    def __init__(
        self,
        chunk_size: int,
        preload_nchunks: int,
        batch_size: int,
        *,
        drop_last: bool = False,
        mask: slice | None = None,
    ) -> None:
        super().__init__(Shape(chunk_size, preload_nchunks, batch_size, drop_last), None, mask)

    def _windows(self, rows: range, rng: np.random.Generator) -> Iterator[LoadRequest]:
        def draw(first: int, last: int) -> Rows:
            return rows.start + np.arange(first, last) * self._shape.chunk_size

        n_draws = self._n_draws(rows)
        return windows(self._shape, draw, n_draws, n_draws, np.arange)


class RandomSampler(LoadRequestSampler):
    """Chunks in random order, with the rows of each window shuffled into batches."""

    def __init__(
        self,
        chunk_size: int,
        preload_nchunks: int,
        batch_size: int,
        *,
        replacement: bool = False,
        num_samples: int | None = None,
        drop_last: bool = False,
        mask: slice | None = None,
        rng: Any = None,
    ) -> None:
        self._replacement = bool(replacement)
        super().__init__(Shape(chunk_size, preload_nchunks, batch_size, drop_last), num_samples, mask)
        self.rng = rng

    def _settings(self) -> dict[str, Any]:
        return {**super()._settings(), "replacement": self._replacement}

    def _check_rows(self, rows: range, n_obs: int) -> None:
        if self._replacement and len(rows) < self._shape.chunk_size:
            raise ValueError(f"chunk_size={self._shape.chunk_size} exceeds the {len(rows)} rows to draw from")
        if not self._replacement and (self._num_samples or 0) > len(rows):
            raise ValueError(f"num_samples={self._num_samples} of {len(rows)} rows needs replacement=True")

    def _windows(self, rows: range, rng: np.random.Generator) -> Iterator[LoadRequest]:
        chunk = self._shape.chunk_size
        n_loaded = round_up(self._num_samples or len(rows), chunk)
        if self._replacement:

            def draw(first: int, last: int) -> Rows:
                return rng.integers(rows.start, rows.stop - chunk + 1, size=last - first)

        else:
            n_loaded = min(n_loaded, len(rows))
            n_chunks, lacking = -(-len(rows) // chunk), -len(rows) % chunk
            chunks = np.arange(n_chunks, dtype=index_type(n_chunks))
            rng.shuffle(chunks)

            def draw(first: int, last: int) -> Rows:
                # Whichever chunk comes last is the short one, so that every other window is full.
                drawn = chunks[first:last].astype(np.int64)
                return rows.start + drawn * chunk - lacking * (drawn > int(chunks[-1]))

        yield from windows(self._shape, draw, n_loaded, self._n_draws(rows), rng.permutation)
