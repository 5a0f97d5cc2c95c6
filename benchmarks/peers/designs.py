"""Two yardsticks that no library exports: the obvious class sampler, and a bare shuffle."""

from collections.abc import Iterator
from typing import Any

import numpy as np


class SlicesPerCategory:
    """Keeps a Python list of slices for each category, one slice for each run of its rows."""

    def __init__(
        self, chunk_size: int, preload_nchunks: int, batch_size: int, classes: Any, num_samples: int, rng: Any
    ) -> None:
        self._chunk, self._preload, self._batch = chunk_size, preload_nchunks, batch_size
        self._num_samples, self._rng = num_samples, rng
        self._slices: list[list[slice]] = [[] for _ in classes.categories]
        codes, start = classes.codes, 0
        for stop in map(int, np.append(np.flatnonzero(codes[1:] != codes[:-1]) + 1, len(codes))):
            self._slices[codes[start]].append(slice(start, stop))
            start = stop

    def n_batches(self, n_obs: int) -> int:
        return self._num_samples // self._batch

    def sample(self, n_obs: int) -> Iterator[dict[str, Any]]:
        per_window = self._chunk * self._preload // self._batch
        for done in range(0, self.n_batches(n_obs), per_window):
            n_batches = min(per_window, self.n_batches(n_obs) - done)
            categories = self._rng.integers(len(self._slices), size=n_batches).tolist()
            positions = np.arange(n_batches * self._batch).reshape(n_batches, self._batch)
            yield {
                "requests": [chunk for each in categories for chunk in self._batch_of(self._slices[each])],
                "splits": list(self._rng.permuted(positions, axis=1)),
            }

    def _batch_of(self, runs: list[slice]) -> Iterator[slice]:
        for which, where in self._rng.random((self._batch // self._chunk, 2)).tolist():
            run = runs[int(which * len(runs))]
            start = run.start + int(where * (run.stop - run.start - self._chunk + 1))
            yield slice(start, start + self._chunk)


def bare_shuffle(n: int, chunk_size: int, preload_nchunks: int, batch_size: int, rng: Any) -> Iterator[Any]:
    """The shuffling alone: the chunks once, in 32 bits, and then each window unless chunks are rows."""
    chunks = np.arange(n // chunk_size, dtype=np.uint32)
    rng.shuffle(chunks)
    yield chunks
    if chunk_size > 1:
        window = np.arange(chunk_size * preload_nchunks)
        for _ in range(0, n, len(window)):
            rng.shuffle(window)
            yield window
