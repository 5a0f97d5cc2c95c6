"""A load-request sampler as a `batch_sampler` for torch's DataLoader."""

from collections.abc import Iterator, Mapping
from copy import deepcopy
from functools import cached_property
from itertools import islice
from typing import Any, Self

import numpy as np

from ._arguments import STATE_FORMAT, check_state, whole
from ._windows import Rows


class IndexBatches:
    """Yields each batch of its own copy of `sampler` as a list of rows."""

    def __init__(self, sampler: Any, n_obs: int) -> None:
        if not all(hasattr(sampler, name) for name in ("sample", "n_batches", "validate")):
            raise TypeError(f"sampler must have sample, n_batches and validate, got {sampler!r}")
        self._sampler, self._n_obs = deepcopy(sampler), whole("n_obs", n_obs)
        self._seeded = getattr(sampler, "_seeded", True)
        self._sampler.validate(n_obs)

    def set_epoch(self, epoch: int) -> None:
        if hasattr(self._sampler, "set_epoch"):
            self._sampler.set_epoch(epoch)

    def __len__(self) -> int:
        return int(self._sampler.n_batches(self._n_obs))

    def __iter__(self) -> "BatchPass":
        return BatchPass(self._sampler, self._n_obs)

    def __copy__(self) -> Self:
        return deepcopy(self)


class BatchPass:
    def __init__(self, sampler: Any, n_obs: int) -> None:
        self._sampler, self._n_obs, self._position = sampler, n_obs, 0

    @cached_property
    def _requests(self) -> Any:
        # Begun late: DataLoader makes iterators that it never uses, and they must not spend an epoch.
        return self._sampler.sample(self._n_obs)

    @cached_property
    def _batches(self) -> Iterator[Rows]:
        return islice(_batches(self._requests), self._position, None)

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> list[int]:
        batch: list[int] = next(self._batches).tolist()
        self._position += 1
        return batch

    def state_dict(self) -> dict[str, Any]:
        # The requests are replayed from their start, since a batch can be in the middle of one.
        requests = {**self._requests.state_dict(), "position": 0}
        return {"format": STATE_FORMAT, "requests": requests, "position": self._position}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        check_state(state, self.state_dict())
        self._requests.load_state_dict(state["requests"])
        self._position = state["position"]
        vars(self).pop("_batches", None)


def _batches(requests: Any) -> Iterator[Rows]:
    for request in requests:
        rows = request["requests"]
        if not isinstance(rows, np.ndarray):
            rows = np.concatenate([np.arange(chunk.start, chunk.stop) for chunk in rows])
        for split in request["splits"]:
            yield rows[split]
