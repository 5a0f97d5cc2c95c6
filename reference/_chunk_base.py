"""Every chunk sampler has this base, which holds a mask, a seed and an epoch, and makes passes.

A subclass is a pure function from a range of rows and a generator to windows.
All that changes while it is iterated lives in a `Pass`.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from functools import cache, cached_property
from itertools import islice
from typing import Any
from weakref import WeakSet

import numpy as np

from . import _checks
from ._checks import LARGEST, digest, masked_rows, row_slice, whole
from ._frameworks import Reader, stream_worker
from ._progress import History, Progress, Trackable
from ._windows import LoadRequest, Shape

FORMAT = 2
_FIRST_KEYS = ("settings", "entropy", "stream", "rows", "position")
KEYS = {1: _FIRST_KEYS, FORMAT: (*_FIRST_KEYS, "digests", "generator", "worker")}
FIRST_GENERATOR = "7bebca98164a5514"  # the digest of the generator that format 1 was written with


class LoadRequestSampler(ABC):
    shuffle = True
    _mask: slice

    def __init__(self, shape: Shape, num_samples: int | None, mask: slice | None, rng: Any = 0) -> None:
        self._shape = shape
        self._num_samples = None if num_samples is None else whole("num_samples", num_samples)
        self._open: WeakSet[Pass] = WeakSet()  # weak, so that a dropped pass frees the mask
        self._epoch = self._passes = 0
        self.mask, self.rng = mask, rng

    @property
    def batch_size(self) -> int:
        return self._shape.batch_size

    @property
    def mask(self) -> slice:
        """Give the slice of rows to sample from. It cannot move while a pass is open."""
        return self._mask

    @mask.setter
    def mask(self, value: slice | None) -> None:
        mask = row_slice("mask", slice(None) if value is None else value)
        for open_pass in self._open or ():
            if masked_rows(mask, open_pass._n_obs) != masked_rows(self._mask, open_pass._n_obs):
                raise ValueError(f"mask cannot move to {mask} while a pass is open; finish or close it")
        self._check_mask(mask)
        self._mask = mask

    @property
    def rng(self) -> np.random.Generator:
        """Return a generator in the next pass's state. Assign a seed or a generator to re-seed."""
        return _generator(self._entropy, [self._epoch + self._passes])

    @rng.setter
    def rng(self, value: Any) -> None:
        self._entropy: list[int] = _checks.generator(value).integers(2**32, size=4).tolist()
        self._seeded, self._passes = value is not None, 0

    def set_epoch(self, epoch: int) -> None:
        """Choose the next pass. Without a call, each pass is the epoch after the last."""
        self._epoch, self._passes = whole("epoch", epoch, 0), 0

    def validate(self, n_obs: int) -> None:
        """Raise ValueError unless a pass over `n_obs` rows is possible."""
        self._check_rows(masked_rows(self._mask, n_obs), n_obs)

    def n_batches(self, n_obs: int) -> int:
        self.validate(n_obs)
        return self._n_batches(masked_rows(self._mask, n_obs))

    def sample(self, n_obs: int) -> "Pass":
        self.validate(n_obs)
        self._passes += 1
        return Pass(self, n_obs, masked_rows(self._mask, n_obs), self._epoch + self._passes - 1)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_open": None}  # a copy has no open passes, and a WeakSet does not pickle

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _open=WeakSet())

    def _n_draws(self, rows: range) -> int:
        n_rows = self._num_samples or len(rows)
        return n_rows - n_rows % self.batch_size if self._shape.drop_last else n_rows

    def _n_batches(self, rows: range) -> int:
        return -(-self._n_draws(rows) // self.batch_size)

    def _settings(self) -> dict[str, Any]:
        """Return what must agree between the sampler that saves a state and the one that loads it."""
        return {"kind": type(self).__name__, **vars(self._shape), "num_samples": self._num_samples}

    def _digests(self) -> dict[str, Any]:
        """Return digests of the arguments that are too large to store. The first that differs is named."""
        return {}

    def _check_mask(self, mask: slice) -> None:  # noqa: B027
        """Refuse a mask early, where that is possible before `n_obs` is known."""

    def _check_rows(self, rows: range, n_obs: int) -> None:  # noqa: B027
        """Refuse rows that cannot be sampled."""

    @abstractmethod
    def _windows(self, rows: range, rng: np.random.Generator) -> Iterator[LoadRequest]: ...


class Pass(Trackable, Iterator[LoadRequest]):
    """This yields the load requests of one epoch, and saves and loads its position."""

    def __init__(self, sampler: LoadRequestSampler, n_obs: int, rows: range, epoch: int) -> None:
        self._sampler, self._n_obs, self._rows = sampler, int(n_obs), rows
        worker = stream_worker()
        # DataLoader workers get a new copy of the sampler every epoch, so its count of passes
        # stands still. The loader's base seed is the same in all of them, and new every epoch.
        self._stream = [epoch, worker.seed - worker.id] if worker else [epoch]
        self._worker, self._n_workers = (int(worker.id), int(worker.num_workers)) if worker else (0, 1)
        self._entropy, self._position, self._history = sampler._entropy, 0, History()
        self._requests: Iterator[LoadRequest] | None = None  # until the first is asked for

    def _begin(self) -> Iterator[LoadRequest]:
        self._sampler._open.add(self)
        self._history.add(Progress(Reader(self, self), self._stream[0], self._position, LARGEST))
        windows = self._sampler._windows(self._rows, _generator(self._entropy, self._stream))
        return islice(windows, self._worker + self._position * self._n_workers, None, self._n_workers)

    def __next__(self) -> LoadRequest:
        try:
            self._requests = self._requests or self._begin()
            request = next(self._requests)
        except BaseException:
            self.close()
            raise
        self._history.passes[0].draw()
        return request

    def close(self) -> None:
        self._requests = iter(())
        self._sampler._open.discard(self)

    @cached_property
    def _marks(self) -> tuple[dict[str, Any], str | None]:
        # Kept, since a loader with workers saves a state for every batch.
        return self._sampler._digests(), _generator_digest() if self._sampler.shuffle else None

    def state_dict(self) -> dict[str, Any]:
        """Return what the training loop has received, as plain JSON."""
        return self._state_at(self._position + sum(progress.received() for progress in self._history.passes))

    def _state_at(self, position: int) -> dict[str, Any]:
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
        _check(state, self._state_at(0))
        entropy, stream = ([whole(key, part, 0) for part in state[key]] for key in ("entropy", "stream"))
        self._entropy, self._stream, self._position = entropy, stream, _checks.count(state, "position")
        self._requests, self._history.passes, self._history.tracked = None, [], None
        self._sampler._entropy, self._sampler._passes = entropy, stream[0] + 1 - self._sampler._epoch


def _check(state: Mapping[str, Any], own: Mapping[str, Any]) -> None:
    _checks.check_format(state, KEYS)
    _checks.check_settings(state["settings"], own["settings"])
    _checks.check_settings({"mask": slice(*state["rows"])}, {"mask": slice(*own["rows"])})
    if state["format"] == 1:
        # It holds no digests and no worker's number. Only a worker's stream has a second part.
        if len(state["stream"]) != len(own["stream"]):
            raise ValueError("state was saved in a DataLoader worker and loaded outside one, or the reverse")
        state = {**own, "generator": own["generator"] and FIRST_GENERATOR}
    for name, value in own["digests"].items():
        if state["digests"].get(name) != value:
            raise ValueError(f"state was saved from a sampler that differs from this one in its {name}")
    if list(state["worker"]) != own["worker"]:
        saved, here = ("{} of {}".format(*one["worker"]) for one in (state, own))
        raise ValueError(f"state was saved in DataLoader worker {saved}, but this is worker {here}")
    if state["generator"] != own["generator"]:
        raise ValueError(
            f"the generator of numpy {np.__version__} gives another stream than the one that this state "
            "was saved with; install the numpy that saved it, or start the epoch anew"
        )


def _generator(entropy: list[int], stream: list[int]) -> np.random.Generator:
    return np.random.default_rng(np.random.SeedSequence(entropy, spawn_key=stream))


@cache
def _generator_digest() -> str:
    """Digest each kind of draw that the samplers make, since a release of numpy may change any of them."""
    rng = _generator([1, 2, 3, 4], [5, 6])
    rng.shuffle(shuffled := np.arange(64, dtype=np.uint32))
    orders = shuffled, rng.permutation(64), rng.permuted(np.arange(64).reshape(4, -1), axis=1)
    numbers = rng.random(8), rng.integers(1000, size=8), rng.integers(2**40, size=8)
    return digest(*orders, *numbers, rng.integers([3, 1000, 2**40]))
