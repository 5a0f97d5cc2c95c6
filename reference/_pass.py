"""One pass of a load-request sampler: its own generator, rows and position."""

import sys
from collections.abc import Iterator, Mapping
from functools import cache, cached_property
from itertools import islice
from typing import Any, Protocol, Self
from weakref import WeakSet

import numpy as np

from ._arguments import LARGEST, whole
from ._reader import Reader
from ._states import check_format, check_settings, count, digest
from ._windows import LoadRequest

FORMAT = 2
_FIRST_KEYS = ("settings", "entropy", "stream", "rows", "position")
KEYS = {1: _FIRST_KEYS, FORMAT: (*_FIRST_KEYS, "digests", "generator", "worker")}
FIRST_GENERATOR = "7bebca98164a5514"  # the digest of the generator that format 1 was written with


class Source(Protocol):
    """What a pass needs of its sampler."""

    shuffle: bool
    _entropy: list[int]
    _open: WeakSet["Pass"]

    def _settings(self) -> dict[str, Any]: ...
    def _digests(self) -> dict[str, Any]: ...
    def _follow(self, entropy: list[int], epoch: int) -> None: ...
    def _windows(self, rows: range, rng: np.random.Generator) -> Iterator[LoadRequest]: ...


class Pass:
    def __init__(self, sampler: Source, n_obs: int, rows: range, epoch: int) -> None:
        self._sampler, self._n_obs, self._rows = sampler, int(n_obs), rows
        worker = _worker_of_iterable_dataset()
        # DataLoader workers get a new copy of the sampler every epoch, so its count of passes
        # stands still. The loader's base seed is the same in all of them, and new every epoch.
        stream = [epoch, worker.seed - worker.id] if worker else [epoch]
        self._worker: int = worker.id if worker else 0
        self._n_workers: int = worker.num_workers if worker else 1
        self._entropy, self._stream, self._position = sampler._entropy, stream, 0
        self._requests: Iterator[LoadRequest] | None = None  # until the first is asked for
        self._reader: Reader | None = None
        self._start = 0

    def _begin(self) -> Iterator[LoadRequest]:
        self._sampler._open.add(self)
        self._reader, self._start = Reader(self), self._position
        windows = self._sampler._windows(self._rows, _generator(self._entropy, self._stream))
        return islice(windows, self._worker + self._position * self._n_workers, None, self._n_workers)

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> LoadRequest:
        try:
            self._requests = self._requests or self._begin()
            request = next(self._requests)
        except BaseException:
            self.close()
            raise
        self._position += 1
        return request

    def close(self) -> None:
        self._requests = iter(())
        self._sampler._open.discard(self)

    @cached_property
    def _marks(self) -> tuple[dict[str, Any], str | None]:
        # Kept, since a loader with workers saves a state for every batch.
        return self._sampler._digests(), _generator_digest() if self._sampler.shuffle else None

    def state_dict(self) -> dict[str, Any]:
        """Plain data, fit for JSON."""
        position = self._position
        # Only where a DataLoader holds this very pass. A wrapper, such as IndexBatches, counts for itself.
        if self._reader and self._reader.per_batch:
            position = self._start + self._reader.received(position - self._start, LARGEST)
        digests, generator = self._marks
        return {
            "format": FORMAT,
            "settings": {**self._sampler._settings(), "n_obs": self._n_obs},
            "digests": dict(digests),
            "generator": generator,
            "entropy": list(self._entropy),
            "stream": list(self._stream),
            "rows": [self._rows.start, self._rows.stop],
            "worker": [self._worker, self._n_workers],
            "position": position,
        }

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Continue the saved pass. The sampler's later passes follow on from it."""
        _check(state, self.state_dict())
        entropy, stream = ([whole(key, each, 0) for each in state[key]] for key in ("entropy", "stream"))
        self._entropy, self._stream, self._position = entropy, stream, count(state, "position")
        self._requests = self._reader = None
        self._sampler._follow(self._entropy, self._stream[0])


def _check(state: Mapping[str, Any], own: Mapping[str, Any]) -> None:
    check_format(state, KEYS)
    check_settings(state["settings"], own["settings"])
    check_settings({"mask": slice(*state["rows"])}, {"mask": slice(*own["rows"])})
    if state["format"] == 1:
        # It holds no digests and no worker's number. Only a worker's stream has a second part.
        if len(state["stream"]) != len(own["stream"]):
            raise ValueError(
                "state was saved in a DataLoader worker and is loaded outside one, or the reverse"
            )
        state = {**own, "generator": own["generator"] and FIRST_GENERATOR}
    for name, value in own["digests"].items():
        if state["digests"].get(name) != value:
            raise ValueError(f"state was saved from a sampler that differs from this one in its {name}")
    if list(state["worker"]) != own["worker"]:
        raise ValueError(
            "state was saved in DataLoader worker {} of {}, but this is worker {} of {}".format(
                *state["worker"], *own["worker"]
            )
        )
    if state["generator"] != own["generator"]:
        raise ValueError(
            f"the generator of numpy {np.__version__} gives another stream than the one that this state "
            "was saved with; install the numpy that saved it, or start the epoch anew"
        )


def _generator(entropy: list[int], stream: list[int]) -> np.random.Generator:
    return np.random.default_rng(np.random.SeedSequence(entropy, spawn_key=stream))


@cache
def _generator_digest() -> str:
    """Of each kind of draw that the samplers make, since numpy may change any of them in a release."""
    rng = _generator([1, 2, 3, 4], [5, 6])
    rng.shuffle(shuffled := np.arange(64, dtype=np.uint32))
    return digest(
        shuffled,
        rng.permutation(64),
        rng.permuted(np.arange(64).reshape(4, -1), axis=1),
        rng.random(8),
        rng.integers(1000, size=8),
        rng.integers(2**40, size=8),
        rng.integers([3, 1000, 2**40]),
    )


def _worker_of_iterable_dataset() -> Any:
    """Such workers each run the whole dataset, and so must split a pass. A map-style one must not."""
    data = sys.modules.get("torch.utils.data")
    if data and (worker := data.get_worker_info()) and isinstance(worker.dataset, data.IterableDataset):
        return worker
    return None
