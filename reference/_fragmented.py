"""Chunks drawn with replacement from disjoint ranges."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

import numpy as np

from ._arguments import row_slice, whole
from ._base import LoadRequestSampler
from ._starts import StartTable
from ._windows import LoadRequest, Rows, Shape, round_up, windows


class FragmentedRandomSampler(LoadRequestSampler):
    """Every start at which a chunk fits into one of `masks`, and into `mask`, is equally likely."""

    def __init__(
        self,
        chunk_size: int,
        preload_nchunks: int,
        batch_size: int,
        *,
        masks: Iterable[slice],
        num_samples: int,
        drop_last: bool = False,
        mask: slice | None = None,
        rng: Any = None,
    ) -> None:
        shape = Shape(chunk_size, preload_nchunks, batch_size, drop_last)
        starts, stops = _merged(masks)
        counts = stops - starts - shape.chunk_size + 1
        if counts[shortest := counts.argmin()] < 1:
            raise ValueError(
                f"masks holds slice({starts[shortest]}, {stops[shortest]}), "
                f"which is shorter than chunk_size={chunk_size}"
            )
        self._end = int(stops[-1])
        runs = (np.zeros(len(starts), np.int8), starts, counts)
        self._starts = StartTable(lambda: [runs], 1, self._end, shape.chunk_size)
        super().__init__(shape, whole("num_samples", num_samples), mask)
        self.rng = rng

    def _digests(self) -> dict[str, Any]:
        return {"masks": self._starts.digest}

    def _check_mask(self, mask: slice) -> None:
        self._check_rows(range(mask.start, mask.stop or self._end), self._end)

    def _check_rows(self, rows: range, n_obs: int) -> None:
        if self._end > n_obs:
            raise ValueError(f"masks reach row {self._end}, outside the n_obs={n_obs} rows")
        if not self._starts.has_chunk(rows):
            raise ValueError(
                f"mask=slice({rows.start}, {rows.stop}) leaves no chunk of "
                f"chunk_size={self._shape.chunk_size} in masks"
            )

    def _windows(self, rows: range, rng: np.random.Generator) -> Iterator[LoadRequest]:
        (offset,), (count,) = self._starts.within(rows)

        def draw(first: int, last: int) -> Rows:
            return self._starts.at(offset + rng.integers(count, size=last - first))

        n_draws = self._n_draws(rows)
        return windows(self._shape, draw, round_up(n_draws, self._shape.chunk_size), n_draws, rng.permutation)


def _merged(masks: Iterable[slice]) -> tuple[Rows, Rows]:
    """The sorted starts and stops of the ranges, with adjacent ones joined."""
    if not isinstance(masks, Iterable):
        raise TypeError(f"masks must be a list of slices, got {masks!r}")
    bounds = np.fromiter(chain.from_iterable(map(_bounds, masks)), np.int64).reshape(-1, 2)
    if not len(bounds):
        raise ValueError(f"masks must hold at least one slice, got {masks!r}")
    starts, stops = bounds[bounds[:, 0].argsort()].T
    gaps = starts[1:] - stops[:-1]
    if (gaps < 0).any():
        at = gaps.argmin()
        raise ValueError(
            f"masks overlap: slice({starts[at]}, {stops[at]}) and slice({starts[at + 1]}, {stops[at + 1]})"
        )
    is_edge = np.concatenate(([True], gaps > 0, [True]))
    return starts[is_edge[:-1]], stops[is_edge[1:]]


def _bounds(value: slice) -> tuple[int, int]:
    checked = row_slice("masks", value)
    if checked.stop is None:
        raise ValueError(f"every slice in masks needs a stop, got {value}")
    return checked.start, checked.stop
