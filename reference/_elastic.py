"""ElasticSampler deals one order an epoch over any number of ranks, and resumes on any other."""

from collections.abc import Iterator, Mapping, Sized
from copy import deepcopy
from itertools import chain
from typing import Any

from ._checks import check_format, check_settings, count, integer, rank_in_world, whole
from ._frameworks import UNKNOWN_EPOCH, Reader, check_ranks, counting_loader, process_group
from ._order import indices_at
from ._progress import History, Progress, Trackable

try:
    from torch.utils.data import DistributedSampler as DistributedSampler
except ImportError:
    DistributedSampler = object  # type: ignore[assignment, misc]

FORMAT = 1  # of the state; a change to the order would need a new one too
PER_LIST = 1024  # indices are made Python ints this many at a time, since each takes 40 bytes


class ElasticSampler(Trackable, DistributedSampler):  # type: ignore[type-arg]
    """This DistributedSampler runs in constant memory, and any number of ranks can load its state.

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
        self.dataset, self._size = dataset, len(dataset)  # type: ignore[assignment]
        if not self._size:
            raise ValueError("dataset is empty")
        if (rank is None or num_replicas is None) and not process_group():
            name = "rank" if rank is None else "num_replicas"
            raise ValueError(f"{name}=None needs torch.distributed.init_process_group() to be called first")
        rank = process_group().get_rank() if rank is None else rank
        num_replicas = process_group().get_world_size() if num_replicas is None else num_replicas
        self.rank, self.num_replicas = rank_in_world(rank, num_replicas, "num_replicas")
        self.shuffle, self.seed, self.drop_last = bool(shuffle), integer("seed", seed), bool(drop_last)
        self.epoch, self.num_samples = 0, self._steps(0)
        self.total_size = self.num_samples * self.num_replicas
        self._chosen: int | None = None  # by set_epoch, since the last pass began
        self._loaded: dict[int, int] = {}  # the position at which an epoch starts, until that is used up
        self._is_steered = False  # whether the user has ever chosen an epoch or loaded one
        self._is_tentative = False  # whether a loader began the last pass without a call of set_epoch
        self._history = History()
        self._latest: Progress | None = None

    def __len__(self) -> int:
        return self.num_samples

    def __iter__(self) -> Iterator[int]:
        indices: Any = ElasticPass.from_iterable(self._lists(slot := Slot()))
        indices._sampler, indices._slot, self._latest = self, slot, None
        return indices  # type: ignore[no-any-return]

    def __getstate__(self) -> dict[str, Any]:
        history, latest = deepcopy((self._history, self._latest))  # or a copy would follow the open pass
        return {**vars(self), "_history": history, "_latest": latest}

    def set_epoch(self, epoch: int) -> None:
        """Choose the order of later passes. A loaded position holds only for its own epoch."""
        epoch = whole("epoch", epoch, 0)
        if loader := counting_loader(self, self._is_decided() or not self.shuffle):
            self.epoch = self._counted_epoch(loader, epoch)
        else:
            self._chosen = epoch if self._history.choose(epoch) else None
            self.epoch, self._is_steered = epoch, True

    def state_dict(self) -> dict[str, Any]:
        """Return what the training loop has received, as plain JSON that is the same on every rank."""
        return self._state(self._history.trained_on(self._latest, self.epoch))

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Make the next pass the rest of the saved epoch, whatever the number of ranks was."""
        check_format(state, {FORMAT: ("settings", "epoch", "position")})
        check_settings(state["settings"], self._state(None)["settings"])
        epoch, position = count(state, "epoch"), count(state, "position", most=self._size)
        self._history.choose(None)
        self._history.passes, self._history.tracked, self._latest = [], None, None
        self._loaded, self._is_steered = {epoch: position}, True
        # An epoch that has ended gives way to the caller's next one.
        self.epoch = epoch if self._chosen is None or self._steps(position) else self._chosen

    def _state(self, progress: Progress | None) -> dict[str, Any]:
        if progress:
            epoch, position = progress.epoch, progress.start + progress.received() * self.num_replicas
        else:
            epoch, position = self.epoch, self._unused_load(None).get(self.epoch, 0)
        settings = {"len(dataset)": self._size, "shuffle": self.shuffle, "seed": self.seed}
        return {"format": FORMAT, "settings": settings, "epoch": epoch, "position": min(position, self._size)}

    def _steps(self, position: int) -> int:
        steps, left = divmod(self._size - position, self.num_replicas)
        return steps + (left > 0 and not self.drop_last)

    def _is_decided(self) -> bool:
        """Say whether the user has said what the next pass is, by set_epoch or by loading a state."""
        return self._chosen is not None or bool(self._loaded and not self._history.passes)

    def _unused_load(self, loader: int | None) -> dict[int, int]:
        """Return the loaded position, unless the loop has trained on from it.

        A look at one batch does not use it up.
        """
        for last in self._history.passes[-1:] if self._loaded else ():
            is_training = last.is_running() and not (last.is_look() and last.reader.loader in (loader, None))
            # A whole pass before the first set_epoch, such as one that counts the batches, was no training.
            has_trained = last.is_finished() and not (self._is_tentative and last.outdated_by)
            if is_training or has_trained or not (loader or last.reader.loader):
                return {}
        return self._loaded

    def _counted_epoch(self, loader: int, count: int) -> int:
        """Return the epoch for a loader that counts its own. That count goes on from the user's choice."""
        for last in [] if self._is_decided() or not self._is_steered else self._history.passes[::-1]:
            if last.epoch == self.epoch and last.reader.counter == loader:
                has_moved = last.reader.count != count and not last.is_look()
                return self.epoch + (has_moved or last.is_finished())
        return self.epoch if self._is_steered else count

    def _begin(self, slot: "Slot") -> Progress:
        reader = Reader(self, slot, [earlier.reader for earlier in self._history.passes])
        check_ranks(self.num_replicas, "build it with num_replicas=1, rank=0")
        if reader.fit_epoch is not None:
            self.epoch = reader.fit_epoch
        elif reader.replays and self.shuffle and not self._is_decided():
            raise ValueError(UNKNOWN_EPOCH)
        elif reader.counter:  # its own call of set_epoch does not reach every sampler
            self.epoch = self._counted_epoch(reader.counter, reader.count)
        epoch, loaded = self.epoch, self._unused_load(reader.loader)
        for saved, position in loaded.items():
            if epoch < saved and position and self._steps(position):
                raise ValueError(
                    f"set_epoch({epoch}) would throw away the position that was loaded in epoch {saved}; "
                    f"call set_epoch({saved}) to finish that epoch"
                )
        start = 0 if reader.replays else loaded.get(epoch, 0)
        if self._steps(start) and start < reader.cut_by_lightning * self.num_replicas:
            raise ValueError(
                f"Lightning will cut epoch {epoch} by the {reader.fit_batches} batches that it has done, but "
                f"the sampler is only at row {start}, so rows would be lost. Resume from the end of an "
                "epoch; or save with torchdata's StatefulDataLoader and resume on no more devices; or call "
                f'sampler.load_state_dict(sampler.state_dict() | {{"epoch": {epoch}, "position": rows_done}})'
            )
        self._loaded = loaded if epoch in loaded and not reader.will_be_dropped else {}
        self._is_tentative = bool(reader.loader) and self._chosen is None
        self._chosen = self._chosen if reader.will_be_dropped else None
        slot.progress = self._latest = self._history.add(Progress(reader, epoch, start, self._steps(start)))
        return slot.progress

    def _lists(self, slot: "Slot") -> Iterator[Iterator[int]]:
        progress = slot.progress or self._begin(slot)
        reader, start, ranks = progress.reader, progress.start, self.num_replicas
        positions = range(start + (self.rank - start) % ranks, start + progress.length * ranks, ranks)
        for block in indices_at(positions, self._size, self.seed if self.shuffle else None, progress.epoch):
            while len(block):
                reader.watch()
                size = min(len(block), (reader.is_starting and reader.batch_size) or PER_LIST)
                progress.unread, block = iter(block[:size].tolist()), block[size:]
                progress.listed += size
                yield progress.unread
            del block  # an empty view would keep the whole block while the next is made


class Slot:
    """This lets a pass and its generator share their progress, which begins only at the first index."""

    progress: Progress | None = None  # set late, since loaders make iterators that they never use


class ElasticPass(chain[int]):
    """This yields one pass, and runs no Python for an index. StatefulDataLoader saves and loads it too."""

    _sampler: ElasticSampler
    _slot: Slot

    def state_dict(self) -> dict[str, Any]:
        return self._sampler._state(self._slot.progress)

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        if self._slot.progress:
            raise ValueError("this pass has begun; load the state into the sampler, and iterate again")
        self._sampler.load_state_dict(state)
        # The loader hands a state on only when it is iterated, so set_epoch was the later call.
        if self._sampler._chosen is not None:
            self._sampler.epoch = self._sampler._chosen
        self._sampler._begin(self._slot)
