"""Record other libraries' sources of batches. Each adapter names the method that begins a pass."""

import sys
from types import GeneratorType
from typing import Any

from ..trace import layout
from ..trace.plain import attributes, inherited, library_of
from . import iterables
from .guards import FOLLOWER, around, guarded, thread, uncompiled

_hooked: set[type] = set()


def hook_datasets(module: Any) -> None:
    kind = vars(module)["IterableDataset" if module.__name__.endswith("iterable_dataset") else "Dataset"]
    _follow(kind, "iter", "datasets", are_batches=True)


def hook_grain(module: Any) -> None:
    if module.__name__.endswith("data_loader"):
        _follow(module.DataLoader, "__iter__", "grain")
        return
    # Each transformation is a class with an `__iter__` of its own, and most are defined later.
    for base in (module.MapDataset, module.IterDataset):
        _follow_subclasses(base)


def _follow_subclasses(base: Any) -> None:
    def follow(kind: Any) -> None:
        if "__iter__" in vars(kind) and not getattr(kind.__iter__, "__isabstractmethod__", False):
            _follow(kind, "__iter__", "grain")

    kinds = [base]
    for kind in kinds:
        kinds += kind.__subclasses__()
        follow(kind)
    usual = inherited(base, "__init_subclass__")

    def init_subclass(kind: Any, /, **options: Any) -> None:
        usual.__get__(None, kind)(**options)
        follow(kind)

    base.__init_subclass__ = classmethod(init_subclass)


@guarded
def _grain_shuffles(feed: Any) -> bool:
    """Say whether a pipeline of Grain's has a shuffle, which draws no number that could be seen."""
    parts = [feed]
    for part in parts:
        own = attributes(part)
        if library_of(part) == "grain" and ("Shuffle" in type(part).__name__ or own.get("_shuffle") is True):
            return True
        parts += [*own.get("_parents", ()), *([own["_sampler"]] if "_sampler" in own else [])]
    return False


def hook_ray(module: Any) -> None:
    _follow(module._IterableFromIterator, "__iter__", "ray", are_batches=None)


def hook_nodes(module: Any) -> None:
    _follow(module.Loader, "__iter__", "torchdata")


def _follow(kind: Any, method: str, library: str, are_batches: bool | None = None) -> None:
    def begin(original: Any, feed: Any, /, *arguments: Any, **options: Any) -> Any:
        caller = str(sys._getframe(2).f_globals.get("__name__"))
        # A library also iterates for itself, to map, count or wrap.
        is_internal = thread.is_fetching or (caller.partition(".")[0] == library and library != "ray")
        if is_internal or not (facts := iterables.facts_of(feed, library)):
            return original(feed, *arguments, **options)
        follower = iterables.IteratorFollower(feed, facts, are_batches)
        follower.flags = layout.DREW | layout.PICKED if library == "grain" and _grain_shuffles(feed) else 0
        iterator = follower.begin(lambda: original(feed, *arguments, **options))
        if type(iterator) is GeneratorType:
            return iterables.batches_of(follower, iterator)
        _attach(iterator, follower)  # it keeps its class, since its state may be saved
        return iterator

    around(kind, method, begin)


@guarded
def _attach(iterator: Any, follower: iterables.IteratorFollower) -> None:
    if type(iterator) not in _hooked:
        _hooked.add(type(iterator))
        around(type(iterator), "__next__", _next)
    attributes(iterator)[FOLLOWER] = follower


@uncompiled
def _next(original: Any, iterator: Any) -> Any:
    follower = attributes(iterator).get(FOLLOWER)
    return follower.fetch(lambda: original(iterator)) if follower else original(iterator)
