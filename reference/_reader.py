"""The DataLoader that reads a pass, and how much of the pass it has handed to the training loop."""

import weakref
from types import GeneratorType
from typing import Any

from . import _callers, _trainers


class Reader:
    """Made as a pass begins. Where no DataLoader is calling, it corrects nothing."""

    def __init__(self, *source: Any) -> None:
        """`source` is whatever a loader may hold of the pass: the sampler, or the iterator itself."""
        callers = _callers.loading()
        self.sharded_by = _trainers.sharding(callers)
        self.fit_epoch, self.fit_batches = _trainers.resumed_by_lightning(callers)
        batches: Any = next((each for name, each in callers.items() if "DataLoaderIter." in name), None)
        stateful = callers.get("StatefulDataLoader._get_iterator")
        self._restored_from = getattr(stateful, "next_iter_state", None)
        self._batches, self._stateful = Watch(batches), Watch(stateful)
        self._accelerated = Watch(callers.get("DataLoaderShard.__iter__"))

        outer = getattr(batches, "_index_sampler", None)
        self.per_batch, self._skipped, self._drops = _batching(outer, source)
        if "DataLoaderDispatcher.__iter__" in callers or not getattr(batches, "_in_order", True):
            self.per_batch = None
        # A restored loader counts on from its saved count. If it saved no sampler, it reads that many again.
        counted = getattr(batches, "_sampler_iter_yielded", 0)
        self.replays = bool(counted and self.per_batch and not hasattr(batches._sampler_iter, "state_dict"))
        self._before = 0 if self.replays else counted
        # The items by which Lightning shortens the pass, unless the loader skips them itself.
        skips = self.replays or (not self.per_batch and (counted or self._restored_from))
        self.cut_by_lightning = 0 if skips else self.fit_batches * (self.per_batch or 1)

    @property
    def counted_epoch(self) -> int | None:
        """The epoch by accelerate's count."""
        return self._accelerated.notes().get("iteration")

    def count_from(self, epoch: int, moves_on: bool) -> None:
        """Set accelerate's count, which no checkpoint holds. It does not count a pass that is empty."""
        if (loader := self._accelerated.target()) is not None:
            loader.iteration = epoch + moves_on

    @property
    def was_finished(self) -> bool:
        """Whether the loader will drop this pass for a new one."""
        return bool(self._restored_from and self._restored_from.get("_iterator_finished"))

    def take_back(self) -> bool:
        """Make a StatefulDataLoader start anew, if it began this pass only to answer state_dict()."""
        loader = self._stateful.target()
        if loader is None or not loader._initial_iter_for_state_dict:
            return False
        if loader._iterator is not self._batches.target():
            return False
        loader.load_state_dict(self._restored_from or {})
        return True

    def received(self, drawn: int, left: int) -> int:
        """How many of the items `drawn` have reached the training loop, with `left` not yet drawn."""
        notes, accelerated = self._batches.notes(), self._accelerated.notes()
        if not notes or _callers.is_loader_saving():
            return drawn
        # accelerate holds one batch back, to learn which is the last.
        batches = max(0, notes["_num_yielded"] - (not accelerated.get("end_of_dataloader", True)))
        if self.per_batch:
            items = (batches - self._before) * self.per_batch + self._skipped
            return drawn if self._drops and drawn + left - items < self.per_batch else min(items, drawn)
        if notes.get("has_ended", not left) and batches - self._before >= notes.get("_send_idx", 0):
            return drawn
        if batches == _length(notes.get("_index_sampler")):  # Lightning stops there, without asking for more
            return drawn
        raise ValueError(
            "state_dict() cannot tell which rows of this pass have reached the training loop; save between "
            "epochs, or give the sampler straight to an in-order DataLoader, or use torchdata's "
            "StatefulDataLoader and call the loader's state_dict()"
        )


class Watch:
    """Reads an object's counters even after it is gone, without keeping it and its workers alive."""

    NOTED = ("_num_yielded", "_send_idx", "_index_sampler", "end_of_dataloader", "iteration")

    def __init__(self, target: Any, notes: dict[str, Any] | None = None) -> None:
        self._notes = notes or {}
        self._live = None if target is None else vars(target)
        self._reference = None if target is None else weakref.ref(target, self._freeze)

    def target(self) -> Any:
        return self._reference and self._reference()

    def notes(self) -> dict[str, Any]:
        if (live := self._live) is None:
            return self._notes
        notes = {name: live[name] for name in self.NOTED if name in live}
        if isinstance(indices := live.get("_sampler_iter"), GeneratorType):
            notes["has_ended"] = indices.gi_frame is None
        return notes

    def _freeze(self, _: object) -> None:
        self._notes, self._live = self.notes(), None

    def __reduce__(self) -> tuple[Any, ...]:
        return Watch, (None, {name: each for name, each in self.notes().items() if isinstance(each, int)})


def _length(sampler: Any) -> int | None:
    try:
        return len(sampler)
    except (TypeError, NotImplementedError):
        return None


def _batching(link: Any, source: tuple[Any, ...]) -> tuple[int | None, int, bool]:
    """The items that a batch stands for, those skipped first, and whether a short batch is dropped.

    The first is None under a wrapper that may reorder or hold items.
    """
    size, skipped, drops = 1, 0, False
    while not any(link is each for each in source):
        method = getattr(type(link), "__iter__", None)
        if str(getattr(method, "__module__", "")).partition(".")[0] not in _callers.LIBRARIES:
            return None, 0, False
        match getattr(method, "__qualname__", ""):
            case "BatchSampler.__iter__":
                factor, drops, link = link.batch_size, link.drop_last, link.sampler
            case "BatchSamplerShard.__iter__":
                factor, link = 1 if link.split_batches else link.num_processes, link.batch_sampler
            case "SkipBatchSampler.__iter__":
                factor, skipped, link = 1, skipped + link.skip_batches, link.batch_sampler
            case _:
                return None, 0, False
        size, skipped = size * factor, skipped * factor
    return size, skipped, drops
