"""Checks of a saved state, so that it loads rightly or not at all."""

from collections.abc import Iterable, Mapping
from hashlib import sha256
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._arguments import LARGEST


def check_format(state: Mapping[str, Any], keys_by_format: Mapping[int, Iterable[str]]) -> None:
    if not isinstance(state, Mapping):
        raise TypeError(f"state must be what state_dict() returned, got {state!r}")
    if (number := state.get("format")) not in list(keys_by_format):
        known = " and ".join(map(str, keys_by_format))
        raise ValueError(f"state has format {number!r}; this release reads {known}")
    if lacking := set(keys_by_format[state["format"]]) - state.keys():
        raise ValueError(f"state lacks {sorted(lacking)}; it was not saved from this kind of pass")


def check_settings(saved: Any, own: Mapping[str, Any]) -> None:
    for name, value in own.items():
        other = saved.get(name) if isinstance(saved, Mapping) else None
        if isinstance(value, Mapping) and other is not None:
            check_settings(other, value)
        elif other != value:
            raise ValueError(f"state was saved with {name}={other!r}, but here it is {value!r}")


def count(state: Mapping[str, Any], name: str, most: int = LARGEST) -> int:
    if not isinstance(value := state[name], Integral) or not 0 <= int(value) <= most:
        raise ValueError(f"state has {name}={value!r}, which is not a whole number from 0 to {most}")
    return int(value)


def digest(*arrays: NDArray[Any]) -> str:
    """Stands in a state for arrays that are too large to store."""
    hashed = sha256()
    for array in arrays:
        hashed.update(f"{len(array)}:".encode())
        hashed.update(np.ascontiguousarray(array, array.dtype.newbyteorder("<")).data)
    return hashed.hexdigest()[:16]
