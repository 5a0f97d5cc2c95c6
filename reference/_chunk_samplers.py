"""These samplers yield chunks in order, at random, from disjoint ranges, or from one rank's shard."""

from collections.abc import Callable, Iterable, Iterator
from copy import deepcopy
from itertools import chain
from typing import Any, Literal

import numpy as np

from ._checks import rank_in_world, row_slice, whole
from ._chunk_base import LoadRequestSampler
from ._frameworks import process_group
from ._starts import StartTable
from ._windows import LoadRequest, Rows, Shape, index_type, round_up, windows


class SequentialSampler(LoadRequestSampler):
    """This yields the rows in order."""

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

        return windows(self._shape, draw, self._n_draws(rows), self._n_draws(rows), np.arange)


class RandomSampler(LoadRequestSampler):
    """This draws chunks in random order, and shuffles the rows of each window into batches."""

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
        super().__init__(Shape(chunk_size, preload_nchunks, batch_size, drop_last), num_samples, mask, rng)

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


class FragmentedRandomSampler(LoadRequestSampler):
    """This draws chunks with replacement, uniformly from all that fit into one of `masks` and into `mask`."""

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
            fragment = f"slice({starts[shortest]}, {stops[shortest]})"
            raise ValueError(f"masks holds {fragment}, which is shorter than chunk_size={chunk_size}")
        self._end = int(stops[-1])
        runs = (np.zeros(len(starts), np.int8), starts, counts)
        self._starts = StartTable(lambda: [runs], 1, self._end, shape.chunk_size)
        super().__init__(shape, whole("num_samples", num_samples), mask, rng)

    def _digests(self) -> dict[str, Any]:
        return {"masks": self._starts.digest}

    def _check_mask(self, mask: slice) -> None:
        self._check_rows(range(mask.start, mask.stop or self._end), self._end)

    def _check_rows(self, rows: range, n_obs: int) -> None:
        if self._end > n_obs:
            raise ValueError(f"masks reach row {self._end}, outside the n_obs={n_obs} rows")
        if not self._starts.has_chunk(rows):
            mask = f"mask=slice({rows.start}, {rows.stop})"
            raise ValueError(f"{mask} leaves no chunk of chunk_size={self._shape.chunk_size} in masks")

    def _windows(self, rows: range, rng: np.random.Generator) -> Iterator[LoadRequest]:
        (offset,), (count,) = self._starts.within(rows)

        def draw(first: int, last: int) -> Rows:
            return self._starts.at(offset + rng.integers(count, size=last - first))

        n_draws = self._n_draws(rows)
        return windows(self._shape, draw, round_up(n_draws, self._shape.chunk_size), n_draws, rng.permutation)


class DistributedSampler(LoadRequestSampler):
    """This samples one rank's shard of the wrapped sampler's mask. `num_samples` counts per rank.

    Shards differ by one row at most. With `enforce_equal_batches`, a rank whose extra row would
    make an extra batch leaves its last batch out; under a shuffle that is other rows each epoch.
    """

    def __init__(
        self,
        sampler: LoadRequestSampler,
        *,
        dist_info: Literal["torch"] | Callable[[], tuple[int, int]],
        enforce_equal_batches: bool = True,
    ) -> None:
        if not isinstance(sampler, LoadRequestSampler):
            raise TypeError(f"sampler must be a load-request sampler of this package, got {sampler!r}")
        if not callable(dist_info) and dist_info != "torch":
            raise ValueError(f'dist_info must be "torch" or a callable, got {dist_info!r}')
        if not callable(dist_info) and not (group := process_group()):
            raise RuntimeError('dist_info="torch" needs torch.distributed.init_process_group() first')
        rank, world_size = dist_info() if callable(dist_info) else (group.get_rank(), group.get_world_size())
        self._rank, self._world_size = rank_in_world(rank, world_size, "world_size")
        self._is_equal = bool(enforce_equal_batches)
        self._sampler, self.shuffle = deepcopy(sampler), sampler.shuffle
        super().__init__(sampler._shape, sampler._num_samples, sampler.mask)
        self._entropy, self._seeded = sampler._entropy, sampler._seeded
        self._epoch, self._passes = sampler._epoch, sampler._passes

    def set_epoch(self, epoch: int) -> None:
        super().set_epoch(epoch)
        self._sampler.set_epoch(epoch)

    def _shard(self, rows: range, rank: int) -> range:
        size, extra = divmod(len(rows), self._world_size)
        return rows[rank * size + min(rank, extra) :][: size + (rank < extra)]

    def _settings(self) -> dict[str, Any]:
        place = {"rank": self._rank, "world_size": self._world_size}
        return {"wrapped": self._sampler._settings(), **place, "enforce_equal_batches": self._is_equal}

    def _digests(self) -> dict[str, Any]:
        return self._sampler._digests()

    def _check_mask(self, mask: slice) -> None:
        self._sampler._check_mask(mask)

    def _check_rows(self, rows: range, n_obs: int) -> None:
        if len(rows) < self._world_size:
            raise ValueError(f"{len(rows)} rows leave an empty shard at world_size={self._world_size}")
        try:
            self._sampler._check_rows(self._shard(rows, self._rank), n_obs)
        except ValueError as error:
            shard = f"the shard of rank={self._rank} at world_size={self._world_size}"
            raise ValueError(f"{shard} cannot be sampled: {error}") from None

    def _n_batches(self, rows: range) -> int:
        rank = self._world_size - 1 if self._is_equal else self._rank  # the last is smallest
        return self._sampler._n_batches(self._shard(rows, rank))

    def _windows(self, rows: range, rng: np.random.Generator) -> Iterator[LoadRequest]:
        left = self._n_batches(rows)
        own_stream = np.random.default_rng([*rng.integers(2**32, size=4).tolist(), self._rank])
        for request in self._sampler._windows(self._shard(rows, self._rank), own_stream):
            if not left:
                return
            del request["splits"][left:]
            left -= len(request["splits"])
            yield request


def _merged(masks: Iterable[slice]) -> tuple[Rows, Rows]:
    """Return the sorted starts and stops of the ranges, with adjacent ones joined."""
    if not isinstance(masks, Iterable):
        raise TypeError(f"masks must be a list of slices, got {masks!r}")
    bounds = np.fromiter(chain.from_iterable(map(_bounds, masks)), np.int64).reshape(-1, 2)
    if not len(bounds):
        raise ValueError(f"masks must hold at least one slice, got {masks!r}")
    starts, stops = bounds[bounds[:, 0].argsort()].T
    gaps = starts[1:] - stops[:-1]
    if (gaps < 0).any():
        pair = (f"slice({starts[at]}, {stops[at]})" for at in (gaps.argmin(), gaps.argmin() + 1))
        raise ValueError(f"masks overlap: {' and '.join(pair)}")
    is_edge = np.concatenate(([True], gaps > 0, [True]))
    return starts[is_edge[:-1]], stops[is_edge[1:]]


def _bounds(value: slice) -> tuple[int, int]:
    checked = row_slice("masks", value)
    if checked.stop is None:
        raise ValueError(f"every slice in masks needs a stop, got {value}")
    return checked.start, checked.stop
