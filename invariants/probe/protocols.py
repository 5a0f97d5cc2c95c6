"""One adapter for each protocol: how to spell the same few operations."""

from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Protocol:
    name: str
    open: str
    length: str
    length_name: str
    reader: str

    def __reduce__(self) -> str:
        """Protocols are compared by identity, also after a worker has sent one."""
        return self.name.upper().replace(" ", "_")


INDEX = Protocol("index", "iter({sampler})", "length_of({sampler})", "len()", "read_rows")
LOAD_REQUEST = Protocol(
    "load request",
    "iter({sampler}.sample({n}))",
    "n_batches_of({sampler}, {n})",
    "n_batches()",
    "read_request",
)
DATASET = Protocol("dataset", "samples_of({sampler})", "length_of({sampler})", "len()", "frozen")
# What a helper may be given or may return: it can be compared, but has no passes.
OBJECT = Protocol("object", "iter(())", "None", "", "frozen")


@dataclass(frozen=True)
class Offers:
    protocol: Protocol
    set_epoch: bool
    validate: bool
    state: bool


def offers_of(built: Any, from_helper: bool) -> Offers:
    def has(*names: str) -> bool:
        return all(callable(getattr(type(built), name, None) or _own(built).get(name)) for name in names)

    if has("sample", "n_batches"):
        protocol = LOAD_REQUEST
    elif has("__len__", "__getitem__"):
        named_so = any("Sampler" in base.__name__ for base in type(built).__mro__) or has("set_epoch")
        plain_rows = type(built) in (list, tuple, range, np.ndarray) and not from_helper
        protocol = INDEX if has("__iter__") and (named_so or plain_rows) else DATASET
    else:
        protocol = INDEX if has("__iter__") else OBJECT
    validates = protocol is LOAD_REQUEST and has("validate")
    return Offers(protocol, has("set_epoch"), validates, has("state_dict", "load_state_dict"))


def _own(built: Any) -> dict[str, Any]:
    return getattr(built, "__dict__", {})
