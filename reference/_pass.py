"""One pass of a load-request sampler: its own generator, rows and position."""

import sys
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from ._arguments import STATE_FORMAT, check_state
from ._windows import LoadRequest

if TYPE_CHECKING:
    from ._base import LoadRequestSampler


class Pass:
    def __init__(self, sampler: "LoadRequestSampler", n_obs: int, rows: range, epoch: int) -> None:
        self._sampler, self._n_obs = sampler, int(n_obs)
        torch_data = sys.modules.get("torch.utils.data")
        worker = torch_data.get_worker_info() if torch_data else None
        # DataLoader workers get a new copy of the sampler every epoch, so its count of passes
        # stands still. The loader's base seed is the same in all of them, and new every epoch.
        stream = [epoch, worker.seed - worker.id] if worker else [epoch]
        self._worker: int = worker.id if worker else 0
        self._n_workers: int = worker.num_workers if worker else 1
        self._start(sampler._entropy, stream, rows, position=0)

    def _start(self, entropy: list[int], stream: list[int], rows: range, position: int) -> None:
        self._entropy, self._stream, self._rows, self._position = entropy, stream, rows, position
        rng = np.random.default_rng(np.random.SeedSequence(entropy, spawn_key=stream))
        first = self._worker + position * self._n_workers
        self._requests: Iterator[LoadRequest] = islice(
            self._sampler._windows(rows, rng), first, None, self._n_workers
        )

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> LoadRequest:
        self._sampler._open.discard(self)
        request = next(self._requests)
        self._sampler._open.add(self)
        self._position += 1
        return request

    def close(self) -> None:
        self._requests = iter(())
        self._sampler._open.discard(self)

    def state_dict(self) -> dict[str, Any]:
        """Plain data, fit for JSON."""
        return {
            "format": STATE_FORMAT,
            "settings": {**self._sampler._settings(), "n_obs": self._n_obs},
            "entropy": list(self._entropy),
            "stream": list(self._stream),
            "rows": [self._rows.start, self._rows.stop],
            "position": self._position,
        }

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Continue the saved pass. The sampler's later passes follow on from it."""
        check_state(state, own := self.state_dict())
        for name, value in own["settings"].items():
            if (saved := state["settings"].get(name)) != value:
                raise ValueError(f"state was saved with {name}={saved!r}, but here it is {value!r}")
        self._start(list(state["entropy"]), list(state["stream"]), range(*state["rows"]), state["position"])
        self._sampler._entropy = self._entropy
        self._sampler._passes = self._stream[0] + 1 - self._sampler._epoch
