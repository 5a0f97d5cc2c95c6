"""One adapter for each protocol: how to recognise an object, and how to spell the same few operations."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..plain.passes import read_request, read_rows
from ..plain.snapshots import frozen


@dataclass(frozen=True)
class Protocol:
    name: str
    recognises: Callable[[Any, bool], bool]  # from what was built, and whether a helper returned it
    open: str = "iter({sampler})"
    length: str = "length_of({sampler})"
    length_name: str = "len()"
    reader: Callable[[Any], Any] = read_rows
    no_passes: str = ""  # why it has none
    no_rows: str = ""
    # It is told the size with each call, may check it in `validate`, and leaves reading to workers.
    is_told_size: bool = False

    def __reduce__(self) -> str:
        """Protocols are compared by identity, also after a worker has sent one."""
        return self.name.upper().replace(" ", "_")


def has(built: Any, *names: str) -> bool:
    own = getattr(built, "__dict__", {})
    return all(callable(getattr(type(built), name, None) or own.get(name)) for name in names)


def _yields_rows(built: Any, from_helper: bool) -> bool:
    named_so = any("Sampler" in base.__name__ for base in type(built).__mro__) or has(built, "set_epoch")
    plain_rows = type(built) in (list, tuple, range, np.ndarray) and not from_helper
    return has(built, "__iter__") and (named_so or plain_rows or not has(built, "__len__", "__getitem__"))


LOAD_REQUEST = Protocol(
    "load request",
    lambda built, _: has(built, "sample", "n_batches"),
    "iter({sampler}.sample({n}))",
    "n_batches_of({sampler}, {n})",
    "n_batches()",
    read_request,
    is_told_size=True,
)
INDEX = Protocol("index", _yields_rows)
DATASET = Protocol(
    "dataset",
    lambda built, _: has(built, "__len__", "__getitem__"),
    "samples_of({sampler})",
    reader=frozen,
    no_rows="a dataset has no row numbers",
)
# What a helper may be given or may return: it can be compared, but has no passes.
_NONE = "what it returns has no passes"
OBJECT = Protocol(
    "object", lambda *_: True, "iter(())", "None", reader=frozen, no_passes=_NONE, no_rows=_NONE
)
PROTOCOLS = (LOAD_REQUEST, INDEX, DATASET, OBJECT)  # the first that recognises an object is its protocol


@dataclass(frozen=True)
class Offers:
    """What a built object can do."""

    protocol: Protocol
    set_epoch: bool
    validate: bool
    state: bool


def offers_of(built: Any, from_helper: bool) -> Offers:
    protocol = next(each for each in PROTOCOLS if each.recognises(built, from_helper))
    validates = protocol.is_told_size and has(built, "validate")
    return Offers(protocol, has(built, "set_epoch"), validates, has(built, "state_dict", "load_state_dict"))


def offers_mask(built: Any, protocol: Protocol) -> bool:
    """Elsewhere a plain attribute is only where an argument is kept."""
    if not protocol.is_told_size and not isinstance(inspect.getattr_static(built, "mask", 0), property):
        return False
    try:
        return isinstance(built.mask, slice | None)
    except Exception:
        return False
