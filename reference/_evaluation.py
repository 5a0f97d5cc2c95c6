"""Any index sampler, dealt over ranks with nothing dropped or padded."""

import pickle
import random
import sys
from collections.abc import Iterator
from copy import deepcopy
from itertools import islice
from typing import Any, Self

import numpy as np

from . import _callers, _trainers
from ._arguments import rank_in_world

ITEMS_COMPARED = 64


class DistributedEvaluationSampler:
    """Rank r gets items r, r + num_replicas, ... of its own copy of `sampler`.

    That covers every item only if all ranks see one order, so each pass checks this first.
    """

    def __init__(self, sampler: Any, num_replicas: int | None = None, rank: int | None = None) -> None:
        self._sampler = _copy(sampler)
        self._place: tuple[int, int] | None = None
        if num_replicas is not None and rank is not None:
            self.set_params(num_replicas, rank)
        elif num_replicas is not None or rank is not None:
            raise ValueError(f"give both or neither of num_replicas={num_replicas} and rank={rank}")

    def set_params(self, num_replicas: int, rank: int) -> None:
        self._place = rank_in_world(rank, num_replicas, "num_replicas")

    def set_epoch(self, epoch: int) -> None:
        if hasattr(self._sampler, "set_epoch"):
            self._sampler.set_epoch(epoch)

    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        return _callers.class_for_lightning(self, (vars(self).get("_place") or (0, 1))[1])

    def __len__(self) -> int:
        rank, num_replicas = self._place or (0, 1)
        return len(range(rank, len(self._sampler), num_replicas))

    def __iter__(self) -> Iterator[Any]:
        if self._place is None:
            raise ValueError("num_replicas=None and rank=None: call set_params before iterating")
        return self._share(*self._place)

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), _sampler=_copy(self._sampler))
        return twin

    def _share(self, rank: int, num_replicas: int) -> Iterator[Any]:
        trainer = _trainers.sharding(_callers.loading())
        _trainers.refuse_second_sharding(trainer, num_replicas, "give the loader the sampler inside it")
        if num_replicas > 1 and not _ranks_agree(self._sampler, num_replicas):
            raise ValueError(
                f"sampler={self._sampler!r} would shuffle differently on each rank, which loses rows; "
                "give it the same seed or generator on every rank"
            )
        yield from islice(self._sampler, rank, None, num_replicas)


def _copy(sampler: Any) -> Any:
    """A deep copy that shares the dataset, which may be huge and is only ever measured."""
    shared, link = {}, sampler
    while link is not None:
        for name in ("data_source", "dataset"):
            if hasattr(link, name):
                shared[id(getattr(link, name))] = getattr(link, name)
        link = getattr(link, "sampler", None)
    return deepcopy(sampler, shared)


def _ranks_agree(sampler: Any, num_replicas: int) -> bool:
    before = _global_generators()
    head, again = (pickle.dumps(_plain(islice(_copy(sampler), ITEMS_COMPARED))) for _ in range(2))
    dist = sys.modules.get("torch.distributed")
    if dist and dist.is_available() and dist.is_initialized() and dist.get_world_size() == num_replicas:
        heads = [None] * num_replicas
        dist.all_gather_object(heads, (head, again))
        return all(other == (head, head) for other in heads)
    # With nobody to ask, refuse what is sure to differ: fresh entropy, or a global generator.
    return head == again and before == _global_generators() and getattr(sampler, "_seeded", True)


def _plain(items: Iterator[Any]) -> list[Any]:
    return [item.tolist() if hasattr(item, "tolist") else item for item in items]


def _global_generators() -> Any:
    torch = sys.modules.get("torch")
    return (
        random.getstate(),
        pickle.dumps(np.random.get_state()),
        torch and torch.get_rng_state().numpy().tobytes(),
    )
