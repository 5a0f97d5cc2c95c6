"""Chunks drawn with replacement from classes, by weight."""

from collections.abc import Iterator
from math import lcm
from typing import Any

import numpy as np

from ._arguments import masked_rows, whole
from ._base import LoadRequestSampler
from ._labels import Labels
from ._starts import StartTable
from ._states import digest
from ._windows import LoadRequest, Rows, Shape, round_up, windows


class WeightedClassSampler(LoadRequestSampler):
    """One class a chunk, so that batches mix the classes by weight.

    Under a mask, the classes that still have a whole chunk share the weight.
    """

    def __init__(
        self,
        chunk_size: int,
        preload_nchunks: int,
        batch_size: int,
        *,
        classes: Any,
        num_samples: int,
        class_weights: Any = None,
        drop_last: bool = False,
        mask: slice | None = None,
        rng: Any = None,
    ) -> None:
        shape = Shape(chunk_size, preload_nchunks, batch_size, drop_last)
        labels, chunk = Labels(classes), shape.chunk_size
        self._n_obs = labels.n_rows
        self._weights = weights = labels.weights(class_weights)
        self._starts = StartTable(lambda: labels.runs(chunk, weights), len(weights), self._n_obs, chunk)
        super().__init__(shape, whole("num_samples", num_samples), mask)
        self.rng = rng

    def _digests(self) -> dict[str, Any]:
        # In this order, since the table leaves out the classes of weight zero.
        return {
            "number of classes": len(self._weights),
            "class_weights": digest(self._weights),
            "classes": self._starts.digest,
        }

    def _check_mask(self, mask: slice) -> None:
        self._check_rows(masked_rows(mask, self._n_obs), self._n_obs)

    def _check_rows(self, rows: range, n_obs: int) -> None:
        if n_obs != self._n_obs:
            raise ValueError(f"n_obs={n_obs}, but classes has {self._n_obs} labels")
        if not self._starts.has_chunk(rows):
            raise ValueError(
                f"mask=slice({rows.start}, {rows.stop}) holds no chunk of "
                f"chunk_size={self._shape.chunk_size} from a class with positive class_weights"
            )

    def _rows_per_class_draw(self) -> int:
        return self._shape.chunk_size

    def _order(self, size: int, rng: np.random.Generator) -> Rows:
        return rng.permutation(size)

    def _windows(self, rows: range, rng: np.random.Generator) -> Iterator[LoadRequest]:
        offsets, counts = self._starts.within(rows)
        cumulative = (self._weights * (counts > 0)).cumsum()
        cumulative /= cumulative[-1]
        stretch = self._rows_per_class_draw()
        repeats = stretch // self._shape.chunk_size

        def draw(first: int, last: int) -> Rows:
            uniform = rng.random((last - first) // repeats)
            drawn = cumulative.searchsorted(uniform, side="right").repeat(repeats)
            return self._starts.at(offsets[drawn] + rng.integers(counts[drawn]))

        n_draws = self._n_draws(rows)
        return windows(
            self._shape, draw, round_up(n_draws, stretch), n_draws, lambda size: self._order(size, rng)
        )


class ClassSampler(WeightedClassSampler):
    """Each batch from one class, drawn by weight once per lcm(chunk_size, batch_size) rows."""

    def _rows_per_class_draw(self) -> int:
        return lcm(self._shape.chunk_size, self._shape.batch_size)

    def _order(self, size: int, rng: np.random.Generator) -> Rows:
        stretches = np.arange(size).reshape(-1, self._rows_per_class_draw())
        return rng.permuted(stretches, axis=1, out=stretches).reshape(-1)
