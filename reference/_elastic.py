"""One order an epoch, dealt over any number of ranks and resumed on any other."""

import sys
from collections.abc import Callable, Iterator, Mapping, Sized
from copy import deepcopy
from dataclasses import dataclass, field
from hashlib import shake_256
from itertools import chain
from operator import length_hint
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._arguments import integer, rank_in_world, whole
from ._states import check_format, check_settings, count

Indices = NDArray[np.uint64]
FORMAT = 1  # it covers the order too, so all of `_shuffled` and these two numbers
ROUNDS, LARGEST_SORTED = 8, 8192
PER_BLOCK, PER_LIST = 6144, 1024  # enough to hide numpy's cost per call; a Python int takes 40 bytes


@dataclass
class Progress:
    """How far all ranks together are in an epoch's order, given that they keep in step."""

    epoch: int | None = None  # until the pass begins
    listed: int = 0  # the position once `unread` is used up
    unread: Iterator[int] = field(default_factory=lambda: iter(()))


class ElasticSampler:
    """A drop-in for torch's DistributedSampler, in constant memory, with a state that any rank can load.

    Position i of an epoch's order goes to rank `i % num_replicas`. The last step is padded from
    the start of the order, or left out under `drop_last`.
    """

    def __init__(
        self,
        dataset: Sized,
        num_replicas: int | None = None,
        rank: int | None = None,
        shuffle: bool = True,
        seed: int = 0,
        drop_last: bool = False,
    ) -> None:
        self.dataset, self._n = dataset, len(dataset)
        if not self._n:
            raise ValueError("dataset is empty")
        self.rank, self.num_replicas = rank_in_world(
            _process_group("rank").get_rank() if rank is None else rank,
            _process_group("num_replicas").get_world_size() if num_replicas is None else num_replicas,
            "num_replicas",
        )
        self.shuffle, self.seed, self.drop_last = bool(shuffle), integer("seed", seed), bool(drop_last)
        self.num_samples = self._steps(0)
        self.total_size = self.num_samples * self.num_replicas
        self.epoch = 0
        self._chosen: int | None = None  # by set_epoch, since the last pass began
        self._loaded: dict[int, int] = {}  # the position at which the next pass starts, by epoch
        self._latest = Progress()

    def __len__(self) -> int:
        return self.num_samples

    def __iter__(self) -> Iterator[int]:
        self._latest = Progress()
        indices: Any = ElasticPass.from_iterable(self._lists(self._latest))
        indices._sampler, indices._progress = self, self._latest
        return indices  # type: ignore[no-any-return]

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_latest": deepcopy(self._latest)}  # or a copy would follow the open pass

    def set_epoch(self, epoch: int) -> None:
        """Choose the order of later passes. A loaded position holds only for its own epoch."""
        self.epoch = self._chosen = whole("epoch", epoch, 0)

    def state_dict(self) -> dict[str, Any]:
        """The latest pass, as plain JSON data that is the same on every rank."""
        return self._state(self._latest if self._latest.epoch == self.epoch else Progress())

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Make the next pass the rest of the saved epoch, whatever the number of ranks was."""
        check_format(state, {FORMAT: ("settings", "epoch", "position")})
        check_settings(state["settings"], self.state_dict()["settings"])
        epoch, position = count(state, "epoch"), count(state, "position", most=self._n)
        self._loaded, self._latest = {epoch: position}, Progress()
        # An epoch that has ended gives way to the caller's next one.
        self.epoch = epoch if self._chosen is None or self._steps(position) else self._chosen

    def _state(self, progress: Progress) -> dict[str, Any]:
        epoch, position = self.epoch, self._loaded.get(self.epoch, 0)
        if progress.epoch is not None:
            epoch = progress.epoch
            position = min(self._n, progress.listed - length_hint(progress.unread) * self.num_replicas)
        settings = {"len(dataset)": self._n, "shuffle": self.shuffle, "seed": self.seed}
        return {"format": FORMAT, "settings": settings, "epoch": epoch, "position": position}

    def _steps(self, position: int) -> int:
        steps, left = divmod(self._n - position, self.num_replicas)
        return steps + (left > 0 and not self.drop_last)

    def _begin(self, progress: Progress) -> int:
        # Put off until the first index, since loaders make iterators that they never use.
        if progress.epoch is None:
            progress.epoch, progress.listed = self.epoch, self._loaded.get(self.epoch, 0)
            self._chosen, self._loaded, self._latest = None, {}, progress
        return progress.epoch

    def _lists(self, progress: Progress) -> Iterator[Iterator[int]]:
        epoch = self._begin(progress)
        order = _shuffled(self._n, self.seed, epoch) if self.shuffle else np.asarray
        start, ranks = progress.listed, self.num_replicas
        own = range(start + (self.rank - start) % ranks, start + self._steps(start) * ranks, ranks)
        for done in range(0, len(own), PER_BLOCK):
            block = np.arange(min(PER_BLOCK, len(own) - done), dtype=np.uint64) * ranks + own[done]
            # Only the last step is ever padded. numpy 1 would take the remainder in floats.
            block[-1] = int(block[-1]) % self._n
            block = order(block)
            for at in range(0, len(block), PER_LIST):
                progress.unread = iter(block[at : at + PER_LIST].tolist())
                progress.listed += length_hint(progress.unread) * ranks
                yield progress.unread


class ElasticPass(chain[int]):
    """A chain, so that no Python code runs for an index. StatefulDataLoader saves and loads it too."""

    _sampler: ElasticSampler
    _progress: Progress

    def state_dict(self) -> dict[str, Any]:
        return self._sampler._state(self._progress)

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        if self._progress.epoch is not None:
            raise ValueError("this pass has begun; load the state into the sampler, and iterate again")
        self._sampler.load_state_dict(state)
        # The loader hands a state on only when it is iterated, so set_epoch was the later call.
        if self._sampler._chosen is not None:
            self._sampler.epoch = self._sampler._chosen
        self._sampler._begin(self._progress)


def _shuffled(n: int, seed: int, epoch: int) -> Callable[[Indices], Indices]:
    """A permutation of range(n), as a function of positions. No release of numpy can change it."""
    secret = shake_256(f"{n} {seed} {epoch}".encode())
    if n <= LARGEST_SORTED:  # a small Feistel network is not uniform
        order = np.frombuffer(secret.digest(8 * n), "<u8").argsort(kind="stable").astype(np.uint64)
        return order.__getitem__  # numpy 1's `take` refuses unsigned positions
    keys = list(zip(*np.frombuffer(secret.digest(16 * ROUNDS), "<u8").reshape(2, -1), strict=True))
    # A Feistel network over a grid that is barely larger than n, so that few values land outside.
    bits = n.bit_length() // 2
    height = -(-n >> bits)

    def permute(low: Indices) -> Indices:
        """Overwrites its argument: a new array for each operation would cost more than the work."""
        high, noise = low >> bits, np.empty_like(low)
        low &= (1 << bits) - 1
        for turn, (factor, offset) in enumerate(keys):
            np.multiply(low if turn % 2 else high, factor, out=noise)
            noise += offset
            noise *= noise
            if turn % 2:
                noise >>= 16  # its lowest bits are poorly mixed
                high += noise
                np.floor_divide(high, height, out=noise)  # numpy's % is several times slower
                noise *= height
                high -= noise
            else:
                noise >>= 64 - bits
                low ^= noise
        high <<= bits
        low |= high
        if (outside := np.flatnonzero(low >= n)).size:
            low[outside] = permute(low[outside])  # walking the cycle keeps it a permutation
        return low

    return permute


def _process_group(name: str) -> Any:
    dist = sys.modules.get("torch.distributed")
    if not (dist and dist.is_available() and dist.is_initialized()):
        raise ValueError(f"{name}=None needs torch.distributed.init_process_group() to be called first")
    return dist
