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

from . import _callers, _trainers
from ._arguments import integer, rank_in_world, whole
from ._reader import Reader
from ._states import check_format, check_settings, count

Indices = NDArray[np.uint64]
FORMAT = 1  # it covers the order too, so all of `_shuffled` and these two numbers
ROUNDS, LARGEST_SORTED = 8, 8192
PER_BLOCK, PER_LIST = 6144, 1024  # enough to hide numpy's cost per call; a Python int takes 40 bytes


@dataclass
class Progress:
    """How far all ranks together are in an epoch's order, given that they keep in step."""

    epoch: int | None = None  # until the pass begins
    start: int = 0
    listed: int = 0  # the position once `unread` is used up
    unread: Iterator[int] = field(default_factory=lambda: iter(()))
    reader: Reader | None = None
    took_up: Any = None  # the sampler's `_chosen` and `_loaded`, in case the pass is taken back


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

    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        return _callers.class_for_lightning(self, vars(self).get("num_replicas", 1))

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
        epoch = whole("epoch", epoch, 0)
        self._take_back()
        if (loader := _callers.announcing_loader()) is None:
            self.epoch = self._chosen = epoch
        elif self._chosen is None and not self._loaded:  # accelerate's own count gives way to either
            if self.shuffle:
                _trainers.check_announcement(loader, self)
            self.epoch = epoch

    def state_dict(self) -> dict[str, Any]:
        """What the training loop has received of the latest pass: plain JSON, the same on every rank."""
        return self._state(self._latest if self._latest.epoch == self.epoch else Progress())

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Make the next pass the rest of the saved epoch, whatever the number of ranks was."""
        check_format(state, {FORMAT: ("settings", "epoch", "position")})
        check_settings(state["settings"], self._state(Progress())["settings"])
        epoch, position = count(state, "epoch"), count(state, "position", most=self._n)
        self._take_back()
        self._loaded, self._latest = {epoch: position}, Progress()
        # An epoch that has ended gives way to the caller's next one.
        self.epoch = epoch if self._chosen is None or self._steps(position) else self._chosen

    def _state(self, progress: Progress) -> dict[str, Any]:
        epoch, position = self.epoch, self._loaded.get(self.epoch, 0)
        if progress.epoch is not None and progress.reader:
            drawn = (progress.listed - progress.start) // self.num_replicas - length_hint(progress.unread)
            steps = progress.reader.received(drawn, self._steps(progress.start) - drawn)
            epoch, position = progress.epoch, min(self._n, progress.start + steps * self.num_replicas)
        settings = {"len(dataset)": self._n, "shuffle": self.shuffle, "seed": self.seed}
        return {"format": FORMAT, "settings": settings, "epoch": epoch, "position": position}

    def _steps(self, position: int) -> int:
        steps, left = divmod(self._n - position, self.num_replicas)
        return steps + (left > 0 and not self.drop_last)

    def _begin(self, progress: Progress) -> int:
        # Put off until the first index, since loaders make iterators that they never use.
        if progress.epoch is None:
            reader = Reader(self)
            _trainers.refuse_second_sharding(
                reader.sharded_by, self.num_replicas, "build it with num_replicas=1, rank=0"
            )
            self.epoch, start = self._starting_point(reader)
            is_over = reader.was_finished or not self._steps(start)
            reader.count_from(self.epoch, moves_on=is_over and self._chosen is None)
            progress.epoch, progress.start, progress.listed = self.epoch, start, start
            progress.reader, progress.took_up = reader, (self._chosen, self._loaded)
            self._chosen, self._loaded, self._latest = None, {}, progress
        return progress.epoch

    def _starting_point(self, reader: Reader) -> tuple[int, int]:
        epoch = self.epoch
        if reader.fit_epoch is not None:
            epoch = reader.fit_epoch
        elif self._chosen is None and not self._loaded:
            if reader.replays and self.shuffle:
                _trainers.refuse_unknown_epoch()
            epoch = epoch if reader.counted_epoch is None else reader.counted_epoch
        for saved, position in self._loaded.items():
            if epoch < saved and position and self._steps(position):
                raise ValueError(
                    f"set_epoch({epoch}) would throw away the position that was loaded in epoch {saved}; "
                    f"call set_epoch({saved}) to finish that epoch"
                )
        start = 0 if reader.replays else self._loaded.get(epoch, 0)
        if self._steps(start) and start < reader.cut_by_lightning * self.num_replicas:
            raise ValueError(
                f"Lightning will cut epoch {epoch} by the {reader.fit_batches} batches that it has done, but "
                f"the sampler is only at row {start}, so rows would be lost. Resume from the end of an "
                "epoch; or save with torchdata's StatefulDataLoader and resume on no more devices; or call "
                f'sampler.load_state_dict(sampler.state_dict() | {{"epoch": {epoch}, "position": rows_done}})'
            )
        return epoch, start

    def _take_back(self) -> None:
        if self._latest.reader and self._latest.reader.take_back():
            (self._chosen, self._loaded), self._latest = self._latest.took_up, Progress()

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
