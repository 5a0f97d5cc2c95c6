"""Contiguous shards of a load-request sampler."""

from collections.abc import Callable, Iterator
from copy import deepcopy
from typing import Any, Literal

import numpy as np

from ._arguments import rank_in_world
from ._base import LoadRequestSampler
from ._windows import LoadRequest


class DistributedSampler(LoadRequestSampler):
    """This rank's shard of the rows inside the wrapped sampler's mask. `num_samples` counts per rank.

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
        rank, world_size = dist_info() if callable(dist_info) else _torch_dist_info()
        self._rank, self._world_size = rank_in_world(rank, world_size, "world_size")
        self._enforce_equal_batches = bool(enforce_equal_batches)
        self._sampler = deepcopy(sampler)
        self.shuffle = sampler.shuffle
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
        return {
            "wrapped": self._sampler._settings(),
            "rank": self._rank,
            "world_size": self._world_size,
            "enforce_equal_batches": self._enforce_equal_batches,
        }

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
            raise ValueError(
                f"the shard of rank={self._rank} at world_size={self._world_size} cannot be sampled: {error}"
            ) from None

    def _n_batches(self, rows: range) -> int:
        smallest = self._world_size - 1
        rank = smallest if self._enforce_equal_batches else self._rank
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


def _torch_dist_info() -> tuple[int, int]:
    import torch.distributed as dist

    if not dist.is_initialized():
        raise RuntimeError(
            'dist_info="torch" needs torch.distributed.init_process_group() to be called first'
        )
    return dist.get_rank(), dist.get_world_size()
