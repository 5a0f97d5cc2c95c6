"""Deal any index sampler over the ranks, with nothing dropped or padded."""

import pickle
import random
import sys
from collections.abc import Iterator
from copy import deepcopy
from itertools import islice
from multiprocessing import current_process
from threading import current_thread, main_thread
from typing import Any, Self

import numpy as np

from ._checks import rank_in_world
from ._elastic import DistributedSampler
from ._frameworks import check_ranks, process_group

ITEMS_COMPARED = 64  # the ranks compare this many first items, which different shuffles do not share


class DistributedEvaluationSampler(DistributedSampler):  # type: ignore[type-arg]
    """Rank r gets items r, r + num_replicas, ... of its own copy of `sampler`.

    That covers every item only if all ranks see one order, so each pass checks this first.
    """

    def __init__(self, sampler: Any, num_replicas: int | None = None, rank: int | None = None) -> None:
        self._sampler = _copy(sampler)
        self.rank, self.num_replicas, self._has_rank = 0, 1, False
        if num_replicas is not None and rank is not None:
            self.set_params(num_replicas, rank)
        elif num_replicas is not None or rank is not None:
            raise ValueError(f"give both or neither of num_replicas={num_replicas} and rank={rank}")

    def set_params(self, num_replicas: int, rank: int) -> None:
        self.rank, self.num_replicas = rank_in_world(rank, num_replicas, "num_replicas")
        self._has_rank = True

    def set_epoch(self, epoch: int) -> None:
        if hasattr(self._sampler, "set_epoch"):
            self._sampler.set_epoch(epoch)

    def __len__(self) -> int:
        return len(range(self.rank, len(self._sampler), self.num_replicas))

    def __iter__(self) -> Iterator[Any]:
        if not self._has_rank:
            raise ValueError("num_replicas=None and rank=None: call set_params before iterating")
        return self._share(self.rank, self.num_replicas)

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), _sampler=_copy(self._sampler))
        return twin

    def _share(self, rank: int, num_replicas: int) -> Iterator[Any]:
        check_ranks(num_replicas, "give the loader the sampler inside it")
        if num_replicas > 1 and not _ranks_agree(self._sampler, num_replicas):
            raise ValueError(
                f"sampler={self._sampler!r} would shuffle differently on each rank, which loses rows; "
                "give it the same seed or generator on every rank"
            )
        yield from islice(self._sampler, rank, None, num_replicas)


def _copy(sampler: Any) -> Any:
    """Return a deep copy that shares the dataset, which may be huge and is only ever measured."""
    shared, link = {}, sampler
    while link is not None:
        for dataset in getattr(link, "data_source", None), getattr(link, "dataset", None):
            shared[id(dataset)] = dataset
        link = getattr(link, "sampler", None)
    return deepcopy(sampler, shared)


def _ranks_agree(sampler: Any, num_replicas: int) -> bool:
    before, head, again = _global_generators(), _head(sampler), _head(sampler)
    # From another thread, or a daemon such as a loader's worker, a collective could hang or cross another.
    dist = current_thread() is main_thread() and not current_process().daemon and process_group()
    if dist and dist.get_world_size() == num_replicas:
        heads = [None] * num_replicas
        dist.all_gather_object(heads, (head, again))
        return all(other == (head, head) for other in heads)
    # With nobody to ask, refuse what is sure to differ: fresh entropy, or a global generator.
    return head == again and before == _global_generators() and getattr(sampler, "_seeded", True)


def _head(sampler: Any) -> bytes:
    items = islice(_copy(sampler), ITEMS_COMPARED)
    return pickle.dumps([item.tolist() if hasattr(item, "tolist") else item for item in items])


def _global_generators() -> Any:
    torch = sys.modules.get("torch")
    return random.getstate(), pickle.dumps(np.random.get_state()), torch and torch.get_rng_state().tolist()
