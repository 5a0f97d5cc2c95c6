"""Where the recorder stands between a script and torch. Each hook passes its call on unchanged."""

import os
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from typing import Any

from ....runtime.torch_private import LoaderIterator, loader_classes
from . import checkpoints, loaders, ranks
from .items import NotingCollate
from .process import MOST_BATCHES, current, guarded

FOLLOWER = "_samplercheck_follower"  # an attribute of each iterator
_hooked: set[type] = set()  # the classes of iterator whose batches are followed


def install(torch: Any) -> None:
    base, kinds = loader_classes()
    loader = torch.utils.data.DataLoader
    _after(loader, "__setattr__", _attribute_set)
    _after(base, "__init__", _iterator_made)
    _after(base, LoaderIterator.RESET, _iterator_reset)
    _hook_indices(base)
    _around(loader, "__len__", _length)
    _around(kinds, "create_fetcher", _fetcher)
    kinds.create_fetcher = staticmethod(kinds.create_fetcher)
    _around(torch.autograd, "backward", _backward)
    _around(torch, "save", _save)
    _around(torch, "load", _load)
    # pickle finds a function by its module and name, and must find the same one.
    torch.serialization.save, torch.serialization.load = torch.save, torch.load
    _after(torch.optim.Optimizer, "__init__", guarded(lambda self, *_, **__: ranks.note_optimizer(self)))
    if torch.distributed.is_available():
        from torch.distributed.algorithms.join import Join

        replicated = torch.nn.parallel.DistributedDataParallel
        _after(replicated, "__init__", guarded(lambda self, *_, **__: ranks.note_replicas(self)))
        _after(Join, "__enter__", guarded(lambda _: ranks.note_join()))
    sys.addaudithook(checkpoints.audit)
    _at_exit()
    os.register_at_fork(after_in_child=_at_exit)


def _at_exit() -> None:
    checkpoints.unfinished.clear()
    current().at_exit += [checkpoints.note_reads, checkpoints.settle]


def _around(owner: Any, name: str, hook: Callable[..., Any]) -> None:
    original = getattr(owner, name)

    @wraps(original)
    def hooked(*arguments: Any, **options: Any) -> Any:
        return hook(original, *arguments, **options)

    setattr(owner, name, hooked)


def _after(owner: Any, name: str, note: Callable[..., Any]) -> None:
    def hook(original: Any, /, *arguments: Any, **options: Any) -> Any:
        result = original(*arguments, **options)
        note(*arguments, **options)
        return result

    _around(owner, name, hook)


def _attribute_set(loader: Any, name: str, value: Any) -> None:
    if name in ("dataset", "sampler", "batch_sampler"):
        loaders.note_attribute(loader, name, value)


@guarded
def _iterator_made(iterator: Any, loader: Any) -> None:
    if sys.modules["torch"].utils.data.get_worker_info() is not None:
        return
    view = LoaderIterator(iterator)
    _hook_batches(view.class_that_delivers)
    setattr(iterator, FOLLOWER, loaders.Follower(view, loader))


def _iterator_reset(iterator: Any, loader: Any, *_: Any, **__: Any) -> None:
    if follower := getattr(iterator, FOLLOWER, None):
        has_begun = follower.recorded is not None
        follower.restart()
        if has_begun:  # persistent workers begin another pass
            guarded(follower.begin)(LoaderIterator(iterator), loader)


def _hook_indices(base: Any) -> None:
    """This hook and the next run for each batch, so they do without the layers of `_around`."""
    original = getattr(base, LoaderIterator.NEXT_INDEX)

    @wraps(original)
    def next_index(iterator: Any) -> Any:
        follower = getattr(iterator, FOLLOWER, None)
        if follower is None:
            return original(iterator)
        if follower.is_plain:
            index = original(iterator)
            follower.index = index[:] if type(index) is list else index
            return index
        if MOST_BATCHES and follower.is_dry():
            raise StopIteration
        index = original(iterator)
        follower.note_index(LoaderIterator(iterator).next_task if follower.n_workers else 0, index)
        return index

    setattr(base, LoaderIterator.NEXT_INDEX, next_index)


def _hook_batches(owner: Any) -> None:
    original = getattr(owner, LoaderIterator.NEXT_BATCH)

    @wraps(original)
    def next_batch(iterator: Any) -> Any:
        follower = getattr(iterator, FOLLOWER, None)
        return follower.fetch(iterator, original) if follower else original(iterator)

    if owner not in _hooked:
        _hooked.add(owner)
        setattr(owner, LoaderIterator.NEXT_BATCH, next_batch)


def _length(original: Any, loader: Any) -> int:
    length: int = original(loader)
    with suppress(TypeError):  # it cannot be hashed
        loaders.lengths[loader] = length
    # Lightning validates only once it has counted up to the length.
    return min(length, MOST_BATCHES) if MOST_BATCHES else length


def _fetcher(original: Any, kind: Any, dataset: Any, is_batched: Any, collate: Any, *rest: Any) -> Any:
    fetcher = original(kind, dataset, is_batched, collate, *rest)
    if isinstance(collate, NotingCollate):
        collate.begin_pass(dataset)
    return fetcher


def _backward(original: Any, /, *arguments: Any, **options: Any) -> Any:
    _note_backward(arguments[0] if arguments else options.get("tensors"))
    return original(*arguments, **options)


@guarded
def _note_backward(losses: Any) -> None:
    process = current()
    if not process.backwards:
        checkpoints.note_reads()
        ranks.note_activations(losses)
        process.thread_of_backward = threading.get_ident()
    if checkpoints.unfinished:
        checkpoints.settle(are_closed=True)
    process.flush_steps()
    process.backwards += 1
    process.tick_of_backward = process.ticks
    if process.latest:
        process.latest.count_if_trained()


def _save(original: Any, /, *arguments: Any, **options: Any) -> Any:
    result = original(*arguments, **options)
    checkpoints.saving(options.get("f", arguments[1] if arguments[1:] else None))
    checkpoints.settle()
    return result


def _load(original: Any, /, *arguments: Any, **options: Any) -> Any:
    checkpoints.loading(options.get("f", arguments[0] if arguments else None))
    return original(*arguments, **options)
