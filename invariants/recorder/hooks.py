"""These hooks stand between a script and torch. Each passes its call on unchanged."""

import sys
from functools import partial, wraps
from types import FunctionType, MethodType
from typing import Any

from ..runtime import torch_private
from ..runtime.torch_private import LoaderIterator
from ..trace.plain import is_a
from . import built, captures, checkpoints, guards, loaders, models, ranks
from .guards import FOLLOWER, after, around, guarded, uncompiled
from .items import NotingCollate
from .options import MOST_BATCHES

_hooked: set[type] = set()  # the classes of iterator whose batches are followed


def install(torch: Any) -> None:
    guards.hide_from_compiler()
    _hook_loaders(torch)
    models.hook_modules(torch)
    around(torch, "compile", _compile)
    torch_private.wrap_backward_engine(models.run_backward, uncompiled)
    torch_private.after_optimizer_steps(models.note_update)
    captures.hook_graphs(torch)
    checkpoints.hook_torch(torch)
    if torch.distributed.is_available():
        from torch.distributed.algorithms.join import Join

        after(*torch_private.group_announcer(), lambda group: group is not None and ranks.describe())
        after(Join, "__enter__", ranks.note_join)
        for name in ("barrier", "destroy_process_group"):
            around(torch.distributed, name, _meet)


def _meet(original: Any, /, *arguments: Any, **options: Any) -> Any:
    ranks.note_barrier()
    return original(*arguments, **options)


def _compile(original: Any, /, *arguments: Any, **options: Any) -> Any:
    compiled = original(*arguments, **options)
    function = options.get("model", arguments[0] if arguments else None)
    if type(function) not in (FunctionType, MethodType) or type(compiled) is not FunctionType:
        return compiled
    if str(function.__module__).startswith("torch."):  # as `model.compile()` does, whose module is seen
        return compiled
    return wraps(compiled)(models.hook_compiled(compiled, function))


def _hook_loaders(torch: Any) -> None:
    base, kinds, fetchers = torch_private.loader_classes()
    loader = torch.utils.data.DataLoader
    around(loader, "__setattr__", _set_attribute)
    around(loader, "__len__", _length)
    around(base, "__init__", _make_iterator)
    around(base, LoaderIterator.RESET, _reset_iterator)
    _hook_indices(base)
    around(kinds, "create_fetcher", _create_fetcher)
    kinds.create_fetcher = staticmethod(kinds.create_fetcher)
    for fetcher in fetchers:
        _hook_fetcher(fetcher)


def _set_attribute(original: Any, loader: Any, name: str, value: Any) -> None:
    original(loader, name, value)
    if name in ("dataset", "sampler", "batch_sampler"):
        built.note_attribute(loader, name, value)


def _length(original: Any, loader: Any) -> int:
    length: int = original(loader)
    built.note_length(loader, length)
    # Lightning validates only once it has counted up to the length.
    return min(length, MOST_BATCHES) if MOST_BATCHES else length


@guarded
def _follower_of(loader: Any) -> loaders.Follower | None:
    """Give None for a stand-in that borrows torch's iterators, whose batches are then seen at the model."""
    if loaders.is_in_a_worker() or not is_a(loader, sys.modules["torch"].utils.data.DataLoader):
        return None
    return loaders.Follower(loader, torch_private.index_sampler(loader))


def _make_iterator(original: Any, iterator: Any, loader: Any) -> None:
    follower = _follower_of(loader)
    if follower and follower.window:
        with follower.window:  # a sampler may shuffle as soon as it is asked for an iterator
            original(iterator, loader)
    else:
        original(iterator, loader)
    if follower:
        _attach(iterator, follower)


@guarded
def _attach(iterator: Any, follower: loaders.Follower) -> None:
    view = LoaderIterator(iterator)
    _hook_batches(view.class_that_delivers)
    follower.attach(view)
    setattr(iterator, FOLLOWER, follower)


def _reset_iterator(original: Any, iterator: Any, /, *arguments: Any, **options: Any) -> Any:
    follower = getattr(iterator, FOLLOWER, None)
    if follower:
        guarded(follower.forget_indices if follower.window else follower.begin)()
    if not follower or not follower.window:
        return original(iterator, *arguments, **options)
    with follower.window:
        return original(iterator, *arguments, **options)


def _create_fetcher(original: Any, kind: Any, dataset: Any, is_batched: Any, collate: Any, *rest: Any) -> Any:
    create = partial(original, kind, dataset, is_batched, collate, *rest)
    return collate.begin_pass(create, dataset) if type(collate) is NotingCollate else create()


# The hooks below run for each batch, so they do without the layers of `around`.


def _hook_indices(base: Any) -> None:
    original = getattr(base, LoaderIterator.NEXT_INDEX)

    @wraps(original)
    @uncompiled
    def next_index(iterator: Any) -> Any:
        follower = getattr(iterator, FOLLOWER, None)
        return follower.next_index(iterator, original) if follower else original(iterator)

    setattr(base, LoaderIterator.NEXT_INDEX, next_index)


def _hook_fetcher(kind: Any) -> None:
    original = kind.fetch

    @wraps(original)
    @uncompiled
    def fetch(fetcher: Any, index: Any) -> Any:
        collate = fetcher.collate_fn
        if type(collate) is NotingCollate:
            return collate.fetch(original, fetcher, index)
        return original(fetcher, index)

    kind.fetch = fetch


def _hook_batches(owner: Any) -> None:
    original = getattr(owner, LoaderIterator.NEXT_BATCH)

    @wraps(original)
    @uncompiled
    def next_batch(iterator: Any) -> Any:
        follower = getattr(iterator, FOLLOWER, None)
        return follower.fetch(iterator, original) if follower else original(iterator)

    if owner not in _hooked:
        _hooked.add(owner)
        setattr(owner, LoaderIterator.NEXT_BATCH, next_batch)
