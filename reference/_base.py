"""What every load-request sampler shares: a mask, a seed and an epoch.

A subclass is a pure function from a range of rows and a generator to windows.
All that changes while it is iterated lives in a `Pass`.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any
from weakref import WeakSet

import numpy as np

from ._arguments import generator, masked_rows, row_slice, whole
from ._pass import Pass
from ._windows import LoadRequest, Shape


def _entropy_of(rng: Any) -> list[int]:
    entropy: list[int] = generator(rng).integers(2**32, size=4).tolist()
    return entropy


class LoadRequestSampler(ABC):
    shuffle = True
    _mask: slice
    _entropy, _seeded = _entropy_of(0), True  # until `rng` is assigned

    def __init__(self, shape: Shape, num_samples: int | None, mask: slice | None) -> None:
        self._shape = shape
        self._num_samples = None if num_samples is None else whole("num_samples", num_samples)
        self._open: WeakSet[Pass] = WeakSet()  # weak, so that a dropped pass frees the mask
        self._epoch = self._passes = 0
        self.mask = mask

    @property
    def batch_size(self) -> int:
        return self._shape.batch_size

    @property
    def mask(self) -> slice:
        """The rows to sample from. It cannot move while a pass is open."""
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
        """A generator in the next pass's state. Assign a seed or a generator to re-seed."""
        return np.random.default_rng(
            np.random.SeedSequence(self._entropy, spawn_key=(self._epoch + self._passes,))
        )

    @rng.setter
    def rng(self, value: Any) -> None:
        self._entropy, self._seeded, self._passes = _entropy_of(value), value is not None, 0

    def set_epoch(self, epoch: int) -> None:
        """Choose the next pass. Without a call, each pass is the epoch after the last."""
        self._epoch, self._passes = whole("epoch", epoch, 0), 0

    def validate(self, n_obs: int) -> None:
        """Raise ValueError unless a pass over `n_obs` rows is possible."""
        self._check_rows(masked_rows(self._mask, n_obs), n_obs)

    def n_batches(self, n_obs: int) -> int:
        self.validate(n_obs)
        return self._n_batches(masked_rows(self._mask, n_obs))

    def sample(self, n_obs: int) -> Pass:
        self.validate(n_obs)
        self._passes += 1
        return Pass(self, n_obs, masked_rows(self._mask, n_obs), self._epoch + self._passes - 1)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_open": None}  # a copy has no open passes, and a WeakSet does not pickle

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _open=WeakSet())

    def _n_draws(self, rows: range) -> int:
        return self._shape.kept(self._num_samples or len(rows))

    def _n_batches(self, rows: range) -> int:
        return -(-self._n_draws(rows) // self.batch_size)

    def _settings(self) -> dict[str, Any]:
        """What must agree between the sampler that saves a state and the one that loads it."""
        return {"kind": type(self).__name__, **vars(self._shape), "num_samples": self._num_samples}

    def _digests(self) -> dict[str, Any]:
        """The same for arguments too large to store. The first that differs is named."""
        return {}

    def _follow(self, entropy: list[int], epoch: int) -> None:
        """Make the next pass the one after a loaded pass."""
        self._entropy, self._passes = entropy, epoch + 1 - self._epoch

    def _check_mask(self, mask: slice) -> None:  # noqa: B027
        """Refuse a mask early, where that is possible before `n_obs` is known."""

    def _check_rows(self, rows: range, n_obs: int) -> None:  # noqa: B027
        """Refuse rows that cannot be sampled."""

    @abstractmethod
    def _windows(self, rows: range, rng: np.random.Generator) -> Iterator[LoadRequest]: ...
