"""Each protocol has one adapter, which recognises an object and spells the same few operations on it."""

import inspect
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from ..errors import CannotCheck
from ..runtime.passes import attempt, read_request, read_rows
from ..runtime.snapshots import frozen

_BEGINS_EPOCH = re.compile(
    r"re_?shuffle\w*|(on|new|next|start|begin|end|update|advance|step|reset)_\w*epoch\w*"
)
STATE_METHODS = (("state_dict", "load_state_dict"), ("get_state", "set_state"))


@dataclass(frozen=True)
class Protocol:
    name: str
    recognises: Callable[[Any, bool], bool]  # from what was built, and whether a helper returned it
    build: str = "{call}"
    open: str = "iter({sampler})"
    length: str = "length_of({sampler})"
    length_name: str = "len()"
    reader: Callable[[Any], Any] = read_rows
    # Where a training loop looks for `set_epoch`, in this order.
    epoch_owners: tuple[str, ...] = ("",)
    no_passes: str = ""  # why it has none
    no_rows: str = ""
    # It is told the size with each call, may check it in `validate`, and leaves reading to workers.
    is_told_size: bool = False
    is_given_to_loaders: bool = False  # as `sampler=`, so that a loader decides the order of calls
    is_built_for_each_pass: bool = False  # so it has no epochs, and nothing to copy
    runs_in_workers: bool = False  # the gate puts it in a DataLoader
    has_workers: bool = False  # it has its own, and one pass at a time

    @property
    def reads_data(self) -> bool:
        """Say whether it yields the data itself, where a sampler only tells a loader what to read."""
        return self.runs_in_workers or self.has_workers

    def __reduce__(self) -> str:
        """Pickle it by name, since protocols are compared by identity, also after a worker has sent one."""
        return self.name.upper().replace(" ", "_")


def has(built: Any, *names: str) -> bool:
    for name in names:
        if not callable(getattr(type(built), name, None) or getattr(built, "__dict__", {}).get(name)):
            return False
    return True


def _is_named(built: Any, word: str) -> bool:
    return any(word in base.__name__ for base in type(built).__mro__)


def _yields_rows(built: Any, from_helper: bool) -> bool:
    plain_rows = type(built) in (list, tuple, range, np.ndarray) and not from_helper
    is_meant = _is_named(built, "Sampler") or has(built, "set_epoch") or plain_rows
    return has(built, "__iter__") and (is_meant or not has(built, "__len__", "__getitem__"))


def _is_stream(built: Any, _: bool) -> bool:
    data = sys.modules.get("torch.utils.data")
    return bool(data and data.IterableDataset in type(built).__mro__) and not _holds_loader(built)


def _is_loader(built: Any, _: bool) -> bool:
    is_meant = _is_named(built, "Loader") and not _is_named(built, "Sampler")
    return has(built, "__iter__") and (is_meant or _holds_loader(built))


def _holds_loader(built: Any) -> bool:
    """Say whether it holds a DataLoader, as an attribute or as the first stage of a pipeline."""
    held = getattr(built, "__dict__", {}).values()
    firsts = (value[0] if type(value) is list and value else value for value in held)
    return any(_is_named(value, "DataLoader") for value in firsts)


LOAD_REQUEST = Protocol(
    "load request",
    lambda built, _: has(built, "sample", "n_batches"),
    open="iter({sampler}.sample({n}))",
    length="n_batches_of({sampler}, {n})",
    length_name="n_batches()",
    reader=read_request,
    is_told_size=True,
)
STREAM = Protocol("stream", _is_stream, runs_in_workers=True)
LOADER = Protocol(
    "loader",
    _is_loader,
    epoch_owners=("", ".sampler", ".batch_sampler", ".batch_sampler.sampler", ".sampler.sampler", ".dataset"),
    has_workers=True,
)
GENERATOR = Protocol(
    "generator",
    lambda built, from_helper: (
        not from_helper and has(built, "__next__") and type(built).__module__ in ("builtins", "itertools")
    ),
    build="Afresh(lambda: {call})",
    is_built_for_each_pass=True,
)
INDEX = Protocol("index", _yields_rows, is_given_to_loaders=True)
DATASET = Protocol(
    "dataset",
    lambda built, _: has(built, "__len__", "__getitem__"),
    open="samples_of({sampler})",
    reader=frozen,
    no_rows="a dataset has no row numbers",
)
# What a helper may be given or may return: it can be compared, but has no passes.
_NONE = "what it returns has no passes"
OBJECT = Protocol(
    "object", lambda *_: True, open="iter(())", length="None", reader=frozen, no_passes=_NONE, no_rows=_NONE
)
# The first that recognises an object is its protocol.
PROTOCOLS = (LOAD_REQUEST, STREAM, LOADER, GENERATOR, INDEX, DATASET, OBJECT)


@dataclass(frozen=True)
class Offers:
    """This says what a built object can do."""

    protocol: Protocol
    epoch_owner: str | None  # the way from the object to what has `set_epoch`
    validate: bool
    state: tuple[str, str] | None  # the methods that save and load

    @property
    def set_epoch(self) -> bool:
        return self.epoch_owner is not None


def offers_of(built: Any, from_helper: bool, protocol: Protocol | None = None) -> Offers:
    protocol = protocol or next(known for known in PROTOCOLS if known.recognises(built, from_helper))
    owner = next((way for way in protocol.epoch_owners if _takes_an_epoch(reached(built, way))), None)
    return Offers(protocol, owner, protocol.is_told_size and has(built, "validate"), state_methods(built))


def _takes_an_epoch(owner: Any) -> bool:
    """Say whether it has a `set_epoch` that can be called with the epoch alone."""
    if not has(owner, "set_epoch"):
        return False
    if not inspect.ismethod(owner.set_epoch):
        return True
    return attempt(inspect.signature(owner.set_epoch, follow_wrapped=False).bind, 0) is None


def expect_a_plain_set_epoch(built: Any, offers: Offers) -> None:
    """Refuse a `set_epoch` that does not take the epoch alone, since the crash would be the checker's."""
    for owner in () if offers.set_epoch else (reached(built, way) for way in offers.protocol.epoch_owners):
        if has(owner, "set_epoch"):
            raise CannotCheck(
                f"{type(owner).__name__}.set_epoch cannot be called with the epoch alone; declare a method "
                "that can as next_epoch=, or check a subclass whose set_epoch(epoch) calls it"
            )


def offering_epoch(name: str, ways: Sequence[str], epoch: int | str) -> str:
    """Give a line that tells the epoch to any of these parts that gains `set_epoch` as a fault's fix."""
    if list(ways) == [""]:
        return f"if getattr({name}, 'set_epoch', None): {name}.set_epoch({epoch})"
    parts = (f"getattr({name}, {way[1:]!r}, None)" if way else name for way in ways if way.count(".") < 2)
    return f"for part in [{', '.join(parts)}]:\n    {offering_epoch('part', [''], epoch)}"


def epoch_methods(built: Any) -> Iterator[str]:
    """List the methods that may be meant to begin an epoch, as `next_epoch=` would name them."""
    for way in LOADER.epoch_owners:
        owner = reached(built, way)
        for name in (attribute for attribute in dir(type(owner)) if _BEGINS_EPOCH.fullmatch(attribute)):
            method = getattr(type(owner), name)
            if inspect.isfunction(method) and (count := _n_required(inspect.unwrap(method))) <= 2:
                yield f"{way}.{name}"[1:] + ("(epoch)" if count == 2 else "")


def reached(built: Any, way: str) -> Any:
    for name in way.split(".")[1:]:
        built = getattr(built, name, None)
    return built


def state_methods(owner: Any) -> tuple[str, str] | None:
    """Name the methods that save with no argument, and load with the state alone."""
    pairs = (pair for pair in STATE_METHODS if has(owner, *pair))
    return next((pair for pair in pairs if not needs_more_for_a_state(owner, pair)), None)


def needs_more_for_a_state(owner: Any, pair: tuple[str, str]) -> bool:
    save, load = (getattr(type(owner), name, None) for name in pair)
    return any(inspect.isfunction(one) and _n_required(one) > most for one, most in ((save, 1), (load, 2)))


@lru_cache(64)
def _n_required(function: Any) -> int:
    parameters = inspect.signature(function, follow_wrapped=False).parameters.values()
    named = (one for one in parameters if one.default is one.empty)
    return sum(one.kind not in (one.VAR_POSITIONAL, one.VAR_KEYWORD) for one in named)


def is_lack_of_state(error: BaseException, loader: Any) -> bool:
    """Say whether saving failed only because the DataLoader that it wraps keeps no state."""
    inner = error.obj if isinstance(error, AttributeError) else None
    return inner is not loader and _is_named(inner, "DataLoader")


def offers_mask(built: Any, protocol: Protocol) -> bool:
    """Say whether its mask can move. Outside load requests, only a property counts."""
    if not protocol.is_told_size and not isinstance(inspect.getattr_static(built, "mask", 0), property):
        return False
    try:
        return isinstance(built.mask, slice | None)
    except Exception:
        return False
