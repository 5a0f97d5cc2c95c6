"""A load-request sampler as a `batch_sampler` for torch's DataLoader."""

from collections.abc import Iterator, Mapping
from copy import deepcopy
from functools import cached_property
from itertools import islice
from types import SimpleNamespace
from typing import Any, Self

import numpy as np

from . import _callers, _trainers
from ._arguments import whole
from ._reader import Reader
from ._states import check_format, count
from ._windows import Rows

FORMAT = 2
KEYS = {1: ("requests", "position"), FORMAT: ("requests", "position")}


class IndexBatches:
    """Yields each batch of its own copy of `sampler` as a list of rows."""

    # The epoch of the last set_epoch, until a pass empties the list. Each call makes a new one.
    _chosen: list[int] = []  # noqa: RUF012
    _latest: tuple[Reader, list[int]] | None = None  # of the last pass, with the choice that it took up

    def __init__(self, sampler: Any, n_obs: int) -> None:
        if not all(hasattr(sampler, name) for name in ("sample", "n_batches", "validate")):
            raise TypeError(f"sampler must have sample, n_batches and validate, got {sampler!r}")
        self._sampler, self._n_obs = deepcopy(sampler), whole("n_obs", n_obs)
        self._seeded = getattr(sampler, "_seeded", True)
        self._sampler.validate(n_obs)

    def set_epoch(self, epoch: int) -> None:
        if not hasattr(self._sampler, "set_epoch"):
            return
        if self._latest and self._latest[0].take_back():
            self._chosen = self._latest[1]
        if (loader := _callers.announcing_loader()) is None:
            self._sampler.set_epoch(epoch)
            self._chosen = [epoch]
        elif not self._chosen:  # accelerate's own count gives way to a choice
            if getattr(self._sampler, "shuffle", True):
                _trainers.check_announcement(loader, self)
            self._sampler.set_epoch(epoch)

    @property
    def sampler(self) -> SimpleNamespace:
        """Where Lightning and accelerate look for a batch sampler's set_epoch."""
        return SimpleNamespace(set_epoch=self.set_epoch)

    def __len__(self) -> int:
        return int(self._sampler.n_batches(self._n_obs))

    def __iter__(self) -> "BatchPass":
        return BatchPass(self)

    def __copy__(self) -> Self:
        return deepcopy(self)


class BatchPass:
    def __init__(self, owner: IndexBatches) -> None:
        self._owner, self._position = owner, 0
        self._requests: Any = None
        self._reader: Reader | None = None
        self._start = 0
        self._takes_up: list[int] = []  # the owner's `_chosen`, where this pass is that epoch

    def _sample(self, sampler: Any) -> Any:
        if self._owner._chosen:
            sampler.set_epoch(*self._owner._chosen)  # again, since a loaded state may have moved it
        return sampler.sample(self._owner._n_obs)

    def _begin(self, is_loading: bool = False) -> Reader:
        # Begun late: DataLoader makes iterators that it never uses, and they must not spend an epoch.
        if self._reader is None:
            owner, reader = self._owner, Reader(self._owner, self)
            _check(owner, reader, is_loading)
            epoch = reader.counted_epoch if reader.fit_epoch is None else reader.fit_epoch
            if owner._chosen:
                reader.count_from(owner._chosen[0], moves_on=False)
            elif epoch is not None and hasattr(owner._sampler, "set_epoch"):
                owner._sampler.set_epoch(epoch)
            self._requests = self._sample(owner._sampler)
            self._reader, self._takes_up = reader, owner._chosen
            self._start = self._position = reader.cut_by_lightning
            owner._latest = reader, list(owner._chosen)
        return self._reader

    @cached_property
    def _length(self) -> int:
        return len(self._owner)

    @cached_property
    def _batches(self) -> Iterator[Rows]:
        self._begin()
        self._takes_up.clear()
        return islice(_batches(self._requests), self._position, None)

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> list[int]:
        batch: list[int] = next(self._batches).tolist()
        self._position += 1
        return batch

    def state_dict(self) -> dict[str, Any]:
        requests = self._requests
        if requests is None:  # on a copy, so that a later set_epoch still chooses this pass
            requests = self._sample(deepcopy(self._owner._sampler))
        # The requests are replayed from their start, since a batch can be in the middle of one.
        replayed = {**requests.state_dict(), "position": 0}
        position = self._position
        if self._reader:
            position = self._start + self._reader.received(position - self._start, self._length - position)
        return {"format": FORMAT, "requests": replayed, "position": position}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        check_format(state, KEYS)
        position = count(state, "position")
        reader = self._begin(is_loading=True)
        self._requests.load_state_dict(state["requests"])
        self._start = self._position = position
        vars(self).pop("_batches", None)
        # StatefulDataLoader hands a state on only when it is iterated, after the caller's set_epoch.
        # So the next pass keeps the choice of a later epoch, and after an ended pass that of any other.
        saved, is_over = state["requests"].get("stream", [])[:1], position >= self._length
        if not is_over and self._owner._chosen <= saved:
            self._owner._chosen.clear()
        elif self._takes_up != saved:
            self._takes_up = []
        if saved:
            reader.count_from(saved[0], moves_on=is_over or reader.was_finished)
        if saved and reader.fit_epoch is not None and reader.fit_epoch > saved[0]:
            # Lightning has gone on to its next epoch, and would count an empty pass as that one.
            self._owner._sampler.set_epoch(reader.fit_epoch)
            self._requests, self._start, self._position = self._sample(self._owner._sampler), 0, 0


def _check(owner: IndexBatches, reader: Reader, is_loading: bool) -> None:
    shards = getattr(owner._sampler, "_world_size", 1)
    _trainers.refuse_second_sharding(reader.sharded_by, shards, "leave out the DistributedSampler")
    if not owner._seeded and reader.sharded_by:
        raise ValueError(
            f"{reader.sharded_by} deals out one order, but with rng=None each process has its own, "
            "which would lose rows; pass the same rng on every rank"
        )
    if not owner._seeded and reader.cut_by_lightning and not is_loading:
        raise ValueError(
            "with rng=None the order of the interrupted epoch is gone; resume from the end of an epoch, "
            "and pass an rng or use torchdata's StatefulDataLoader"
        )


def _batches(requests: Any) -> Iterator[Rows]:
    for request in requests:
        rows = request["requests"]
        if not isinstance(rows, np.ndarray):
            rows = np.concatenate([np.arange(chunk.start, chunk.stop) for chunk in rows])
        for split in request["splits"]:
            yield rows[split]
