"""This holds all that the samplers know of torch, torchdata, accelerate and Lightning.

No loader tells a sampler who is calling, so this module reads the call stack and the callers'
counters. It imports none of those libraries, and changes nothing in them.
"""

import sys
import weakref
from collections.abc import Iterable, Iterator
from contextlib import suppress
from inspect import CO_GENERATOR
from math import inf
from threading import current_thread
from types import FrameType
from typing import Any

# These libraries hold back no batch, except in the ways that this module allows for.
LIBRARIES = {"torch", "torchdata", "accelerate", "transformers", "tqdm", "rich"}
LIBRARIES |= {"lightning", "lightning_fabric", "pytorch_lightning"}
# These loaders call set_epoch by themselves, with a count that they keep in this attribute.
COUNTERS = {"DataLoaderShard": "iteration", "DataLoaderDispatcher": "iteration"}
COUNTERS |= {"_FabricDataLoader": "_num_iter_calls", "SamplerWrapper": "epoch"}
LOADERLESS = ("SamplerWrapper", "Batcher", "BatchSampler")  # these read a sampler with no DataLoader
ITERATOR_METHODS = ("__init__", "__iter__", "__next__", "next")  # where one iterator draws from another
BATCHES_WATCHED = 8  # by then, a loader is in the hands of whatever will read the rest of it
UNKNOWN_EPOCH = (
    "the loader's state holds a count of batches but not their epoch; call set_epoch(saved_epoch) "
    "on the sampler, or on accelerate's loader, before iterating"
)


class Reader:
    """This describes the loader that begins a pass. With none, each item goes straight to the loop."""

    def __init__(self, sampler: object, own_pass: object, earlier: Iterable["Reader"] = ()) -> None:
        callers = _callers()
        iterator = callers.get("batches", own_pass)
        self._iterator, self._stateful = Fields(iterator), Fields(callers.get("StatefulDataLoader"))
        for reader in earlier:
            if reader._iterator.owner() is iterator:
                reader._iterator = Fields(None)  # persistent workers have reset its counters
        self._accelerate = Fields(callers.get("DataLoaderShard"))
        loader = self._iterator.get("_index_sampler", callers.get("SamplerWrapper"))
        self.loader = None if loader is None else id(loader)
        self.counter, self.count = None, 0  # the id of a loader that counts epochs, and its count
        for name in COUNTERS.keys() & callers:
            self.counter, self.count = id(callers[name]), vars(callers[name]).get(COUNTERS[name], 0)
            self.count -= name == "_FabricDataLoader"  # it has counted this pass already
        self.fit_epoch, self.fit_batches = _resumed_fit(callers)
        self.batch_size, self.skipped, self.drops_last = _batching(callers, sampler, own_pass)

        # A restored loader counts on from its saved count. If it saved no sampler, it reads that many again.
        restored = self._stateful.get("next_iter_state") or {}
        self.will_be_dropped = bool(restored.get("_iterator_finished"))
        self.unseen_batches: int = restored.get("_steps_since_snapshot", 0)
        self._counted: int = self._iterator.get("_sampler_iter_yielded", 0)
        is_saved = hasattr(self._iterator.get("_sampler_iter"), "state_dict")
        self.replays = bool(self._counted and self.batch_size and not is_saved)
        self.skipped += self._counted * self.batch_size * self.replays
        loader_skips = self.replays or (restored and not self.batch_size)
        self.cut_by_lightning = 0 if loader_skips else self.fit_batches * (self.batch_size or 1)
        self.watch()

    def watch(self) -> None:
        """Note the route by which the loader is read, and whether it is still in its first batches."""
        self.route = route() if self.loader else {f"the thread {current_thread().name}"}
        self.is_starting = self._iterator.get("_num_yielded", inf) < self._counted + BATCHES_WATCHED

    def batches(self) -> int | None:
        """Return how many batches the loader has handed on, or None where there is no count."""
        if (yielded := self._iterator.get("_num_yielded")) is None:
            return None
        batches: int = yielded - self._counted
        # accelerate holds one batch back, to know the last, and lowers that flag again for its next pass.
        has_moved_on = self._accelerate.get("iteration", 0) > self.count and self.is_last(batches)
        is_holding = not self._accelerate.get("end_of_dataloader", True) and not has_moved_on
        return max(0, batches - is_holding)

    def is_last(self, batches: int) -> bool:
        """Say whether these batches are all that the loader has, however it makes them."""
        if self._iterator.counters()["has_ended"] and batches >= self._iterator.get("_send_idx", 0):
            return True
        with suppress(TypeError, NotImplementedError):  # Lightning stops at the length, and asks for no more
            return batches + self._counted == len(self._iterator.get("_index_sampler"))
        return False

    def is_open(self) -> bool:
        return self._iterator.owner() is not None

    def is_waiting(self) -> bool:
        """Say whether a StatefulDataLoader began this pass to answer state_dict(), and will go on with it."""
        is_current = self.is_open() and self._stateful.get("_iterator") is self._iterator.owner()
        return is_current and self._stateful.get("_initial_iter_for_state_dict") and not self.will_be_dropped


class Fields:
    """This reads an object's counters even after it is gone, without keeping it and its workers alive."""

    def __init__(self, owner: Any, counters: dict[str, Any] | None = None) -> None:
        self.get: Any = (counters or {} if owner is None else vars(owner)).get
        self.owner = (lambda: None) if owner is None else weakref.ref(owner, self._freeze)

    def counters(self) -> dict[str, Any]:
        names = ("_num_yielded", "_send_idx", "end_of_dataloader", "iteration", "has_ended")
        counters = {name: self.get(name) for name in names if self.get(name) is not None}
        # A batch sampler that has returned holds no more rows.
        return {"has_ended": getattr(self.get("_sampler_iter"), "gi_frame", True) is None} | counters

    def _freeze(self, _: object) -> None:
        self.get = (self.counters() | {"_index_sampler": self.get("_index_sampler")}).get

    def __reduce__(self) -> tuple[Any, ...]:
        return Fields, (None, self.counters())


def check_ranks(num_replicas: int, advice: str, is_torch_sampler: bool = True) -> str | None:
    """Refuse a sampler that would be sharded twice or not at all, and return the trainer that shards it."""
    trainer, ranks = None, 1
    for name, owner in _callers().items():
        if name in ("BatchSamplerShard", "DataLoaderDispatcher"):
            trainer = "accelerate" if getattr(owner, "state", owner).num_processes > 1 else trainer
        elif name.endswith("DistributedSamplerWrapper") and owner.num_replicas > 1:
            trainer, advice = "Lightning", "pass use_distributed_sampler=False, or hand it the sampler itself"
        elif name == "_FabricDataLoader" and process_group():
            ranks = process_group().get_world_size()
        elif name == "Trainer" and (place := getattr(owner, "distributed_sampler_kwargs", None)):
            ranks = place["num_replicas"] if owner._accelerator_connector.use_distributed_sampler else 1
    if trainer and num_replicas > 1:
        raise ValueError(f"{trainer} shards this sampler a second time, which would lose rows; {advice}")
    if is_torch_sampler and not trainer and ranks > 1 and num_replicas == 1:
        raise ValueError(
            "Lightning does not shard a DistributedSampler, so with num_replicas=1 every rank would read "
            "every row; give it the real num_replicas and rank. If that is meant, pass the Trainer "
            "use_distributed_sampler=False, or keep the loader out of Fabric's setup_dataloaders"
        )
    return trainer


def is_loader_saving() -> bool:
    """Say whether torchdata is asking for a state. It asks as it draws, so it wants no correction."""
    saving = ("state_dict", "_get_main_state")
    return any(package == "torchdata" and frame.f_code.co_name in saving for package, _, frame in _stack())


def counting_loader(sampler: object, knows_epoch: bool) -> int | None:
    """Return the id of the loader that is calling set_epoch, if it does so by itself and not for the user."""
    callers = (caller for caller in _stack() if not caller[2].f_code.co_name.endswith("_epoch"))
    package, name, frame = next(callers, ("", "", sys._getframe()))
    if name not in COUNTERS or package not in LIBRARIES:
        return None
    inner: Any = getattr(loader := frame.f_locals["self"], "base_dataloader", None)
    if getattr(inner, "next_iter_state", None) and not knows_epoch:
        outer = inner._index_sampler
        if not (outer is sampler or hasattr(outer, "state_dict") or "torchdata" in type(outer).__module__):
            raise ValueError(UNKNOWN_EPOCH)
    return id(loader)


def route() -> set[str]:
    """Return the current thread, and the iterators of unknown code that lie between it and the loader."""
    names: set[str] = set()
    for package, _, frame in _stack():
        if (code := frame.f_code).co_name in ("_next_data", "_try_put_index"):
            names.clear()  # those were inside the loader, as a batch sampler is
        elif package not in LIBRARIES and (code.co_flags & CO_GENERATOR or code.co_name in ITERATOR_METHODS):
            names.add(f"the iterator {code.co_qualname}")
    return names | {f"the thread {current_thread().name}"}


def process_group() -> Any:
    """Return `torch.distributed` if it has a process group, and otherwise None."""
    dist = sys.modules.get("torch.distributed")
    return dist if dist and dist.is_available() and dist.is_initialized() else None


def stream_worker() -> Any:
    """Return this DataLoader worker, if it runs a whole IterableDataset and so must share each pass."""
    data = sys.modules.get("torch.utils.data")
    worker = data and data.get_worker_info()
    return worker if data and worker and isinstance(worker.dataset, data.IterableDataset) else None


def _stack() -> Iterator[tuple[str, str, FrameType]]:
    """Yield each caller's package, class and frame. The samplers' own frames are left out, and watch's."""
    frame: FrameType | None = sys._getframe(1)
    while frame:
        if (package := str(frame.f_globals.get("__name__")).partition(".")[0]) != "samplercheck":
            yield package, frame.f_code.co_qualname.partition(".")[0], frame
        frame = frame.f_back


def _callers() -> dict[str, Any]:
    """Return the library objects that are drawing, by class name. A DataLoader's iterator is "batches"."""
    callers: dict[str, Any] = {}
    for package, name, frame in _stack() if "torch" in sys.modules else ():
        if name.endswith("DatasetFetcher") or ("batches" in callers and package not in LIBRARIES):
            break  # what lies further out reads another sampler
        if package in LIBRARIES:
            callers.setdefault("batches" if name.endswith("LoaderIter") else name, frame.f_locals.get("self"))
    # Without a DataLoader, a trainer on the stack is only running some hook of the user's.
    return {name: callers[name] for name in callers if "batches" in callers or name in LOADERLESS}


def _batching(callers: dict[str, Any], sampler: object, own_pass: object) -> tuple[int, int, bool]:
    """Return the items in a batch (0 if unknown), those skipped, and whether a short batch is dropped."""
    if "batches" not in callers:
        batcher = callers.get("Batcher") or callers.get("BatchSampler")
        return (batcher.batch_size, 0, batcher.drop_last) if batcher else (0, 0, False)
    if "DataLoaderDispatcher" in callers or not getattr(callers["batches"], "_in_order", True):
        return 0, 0, False
    link, size, skipped, drops_last = callers["batches"]._index_sampler, 1, 0, False
    while link is not sampler and link is not own_pass:
        method: Any = getattr(type(link), "__iter__", None)
        match str(getattr(method, "__module__", "")).partition(".")[0] in LIBRARIES and method.__qualname__:
            case "BatchSampler.__iter__":
                factor, drops_last, link = link.batch_size, link.drop_last, link.sampler
            case "BatchSamplerShard.__iter__":
                factor, link = 1 if link.split_batches else link.num_processes, link.batch_sampler
            case "SkipBatchSampler.__iter__":
                factor, skipped, link = 1, skipped + link.skip_batches, link.batch_sampler
            case _:  # it may reorder items, or hold them
                return 0, 0, False
        size, skipped = size * factor, skipped * factor
    return size, skipped, drops_last


def _resumed_fit(callers: dict[str, Any]) -> tuple[int | None, int]:
    """Return the epoch that a resumed Lightning fit is about to train, and the batches that it has done."""
    fit: Any = callers.get("_FitLoop")  # it starts a loader's workers before it calls set_epoch
    if not getattr(fit, "is_resuming", False) or "_EvaluationLoop" in callers:
        return None, 0
    epochs, batches = fit.epoch_progress.current, fit.epoch_loop.batch_progress
    is_inside = epochs.started > epochs.processed
    if is_inside and batches.is_last_batch and batches.total.completed < batches.total.processed:
        return epochs.processed + 1, 0  # saved on the last batch, from which it goes straight on
    if len(fit._combined_loader.flattened) > 1:  # the shorter ones cycle, so the count is not theirs
        return (None if "_TrainingEpochLoop" in callers else epochs.processed), 0
    return epochs.processed, batches.current.processed if is_inside and not batches.is_last_batch else 0
