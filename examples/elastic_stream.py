"""ElasticSampler's order as a stream, split over ranks and then over DataLoader workers."""

from collections.abc import Iterator
from copy import copy, deepcopy
from itertools import islice
from typing import Any, Self

import torch
from torch.utils.data import IterableDataset, get_worker_info

from samplercheck.reference import ElasticSampler


class ElasticStream(IterableDataset[int]):
    """Yields indices; a real stream would read the sample at each."""

    def __init__(self, n: int, seed: int = 0, rank: int = 0, world_size: int = 1) -> None:
        self._sampler = ElasticSampler(range(n), world_size, rank, seed=seed)
        self._epoch = torch.tensor(0).share_memory_()  # so that set_epoch reaches persistent workers

    def set_epoch(self, epoch: int) -> None:
        self._epoch.fill_(epoch)

    def __copy__(self) -> Self:
        return deepcopy(self)  # so that a copy keeps its own epoch

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._epoch.share_memory_()

    def __len__(self) -> int:
        return len(self._sampler)

    def __iter__(self) -> Iterator[int]:
        worker = get_worker_info()
        first, step = (worker.id, worker.num_workers) if worker else (0, 1)
        sampler = copy(self._sampler)
        sampler.set_epoch(int(self._epoch))
        return islice(sampler, first, None, step)
