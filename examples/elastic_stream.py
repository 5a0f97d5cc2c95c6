"""ElasticSampler's order as a stream, split over ranks and then over DataLoader workers."""

from collections.abc import Iterator
from copy import copy
from itertools import islice

from torch.utils.data import IterableDataset, get_worker_info

from samplercheck.reference import ElasticSampler


class ElasticStream(IterableDataset[int]):
    """Yields indices; a real stream would read the sample at each.

    Workers learn the epoch from the copy that they start with, so leave `persistent_workers` off.
    """

    def __init__(self, n: int, seed: int = 0, rank: int = 0, world_size: int = 1) -> None:
        self._sampler = ElasticSampler(range(n), world_size, rank, seed=seed)

    def set_epoch(self, epoch: int) -> None:
        self._sampler = copy(self._sampler)  # so that a copy of this stream keeps its own epoch
        self._sampler.set_epoch(epoch)

    def __len__(self) -> int:
        return len(self._sampler)

    def __iter__(self) -> Iterator[int]:
        worker = get_worker_info()
        first, step = (worker.id, worker.num_workers) if worker else (0, 1)
        return islice(self._sampler, first, None, step)
