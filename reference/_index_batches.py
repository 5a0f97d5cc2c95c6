"""A load-request sampler as a `batch_sampler` for torch's DataLoader."""

from collections.abc import Iterator, Mapping
from copy import deepcopy
from functools import cached_property
from itertools import islice
from typing import Any, Self

import numpy as np

from ._arguments import whole
from ._states import check_format, count
from ._windows import Rows

FORMAT = 2
KEYS = {1: ("requests", "position"), FORMAT: ("requests", "position")}


class IndexBatches:
    """Yields each batch of its own copy of `sampler` as a list of rows."""

    # The epoch of the last set_epoch, until a pass empties the list. Each call makes a new one.
    _chosen: list[int] = []  # noqa: RUF012

    def __init__(self, sampler: Any, n_obs: int) -> None:
        if not all(hasattr(sampler, name) for name in ("sample", "n_batches", "validate")):
            raise TypeError(f"sampler must have sample, n_batches and validate, got {sampler!r}")
        self._sampler, self._n_obs = deepcopy(sampler), whole("n_obs", n_obs)
        self._seeded = getattr(sampler, "_seeded", True)
        self._sampler.validate(n_obs)

    def set_epoch(self, epoch: int) -> None:
        if hasattr(self._sampler, "set_epoch"):
            self._sampler.set_epoch(epoch)
            self._chosen = [epoch]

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
        self._takes_up: list[int] = []  # the owner's `_chosen`, where this pass is that epoch

    def _sample(self, sampler: Any) -> Any:
        if self._owner._chosen:
            sampler.set_epoch(*self._owner._chosen)  # again, since a loaded state may have moved it
        return sampler.sample(self._owner._n_obs)

    def _begin(self) -> None:
        # Begun late: DataLoader makes iterators that it never uses, and they must not spend an epoch.
        if self._requests is None:
            self._requests = self._sample(self._owner._sampler)
            self._takes_up = self._owner._chosen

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
        return {"format": FORMAT, "requests": replayed, "position": self._position}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        check_format(state, KEYS)
        position = count(state, "position")
        self._begin()
        self._requests.load_state_dict(state["requests"])
        self._position = position
        vars(self).pop("_batches", None)
        # StatefulDataLoader hands a state on only when it is iterated, after the caller's set_epoch.
        # So an ended pass leaves the choice of another epoch to the next one.
        if position < len(self._owner):
            self._owner._chosen.clear()
        elif self._takes_up != state["requests"].get("stream", [])[:1]:
            self._takes_up = []


def _batches(requests: Any) -> Iterator[Rows]:
    for request in requests:
        rows = request["requests"]
        if not isinstance(rows, np.ndarray):
            rows = np.concatenate([np.arange(chunk.start, chunk.stop) for chunk in rows])
        for split in request["splits"]:
            yield rows[split]
