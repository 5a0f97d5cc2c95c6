"""Check arguments and saved states. Every error names what is wrong, and its value."""

from collections.abc import Iterable, Mapping
from hashlib import sha256
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

LARGEST = 2**63 - 1  # rows are computed in 64 bits


def integer(name: str, value: Any) -> int:
    if type(value) is not int and (isinstance(value, bool) or not isinstance(value, Integral)):
        raise TypeError(f"{name} must be an integer, got {value!r}")
    return int(value)


def whole(name: str, value: Any, least: int = 1) -> int:
    """Return the value as an int from `least` to 2**63 - 1, or raise."""
    if (number := integer(name, value)) < least:
        raise ValueError(f"{name} must be at least {least}, got {value}")
    if number > LARGEST:
        raise ValueError(f"{name} must be below 2**63, got {value}")
    return number


def generator(rng: Any) -> np.random.Generator:
    try:
        return np.random.default_rng(rng)
    except (TypeError, ValueError) as error:
        raise type(error)(f"rng must be a seed or a numpy generator, got {rng!r}: {error}") from None


def rank_in_world(rank: int, world_size: int, world_name: str) -> tuple[int, int]:
    rank, world_size = whole("rank", rank, 0), whole(world_name, world_size)
    if rank >= world_size:
        raise ValueError(f"rank must be below {world_name}={world_size}, got {rank}")
    return rank, world_size


def row_slice(name: str, value: Any) -> slice:
    """Return the slice with a plain integer start. Its stop may stay open."""
    if not isinstance(value, slice):
        raise TypeError(f"{name} needs a slice, got {value!r}")
    if value.step not in (None, 1):
        raise ValueError(f"{name} must have step 1, got {value}")
    start = 0 if value.start is None else whole(f"the start of {name}", value.start, 0)
    stop = None if value.stop is None else whole(f"the stop of {name}", value.stop, 0)
    if stop is not None and stop <= start:
        raise ValueError(f"{name}={value} is empty")
    return slice(start, stop)


def masked_rows(mask: slice, n_obs: int) -> range:
    n_obs = whole("n_obs", n_obs)
    rows = range(mask.start, n_obs if mask.stop is None else mask.stop)
    if not rows or rows.stop > n_obs:
        raise ValueError(f"mask={mask} reaches outside the n_obs={n_obs} rows")
    return rows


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
    """Return the state's field as an int from 0 to `most`, or raise."""
    if not isinstance(value := state[name], Integral) or not 0 <= int(value) <= most:
        raise ValueError(f"state has {name}={value!r}, which is not a whole number from 0 to {most}")
    return int(value)


def digest(*arrays: NDArray[Any]) -> str:
    """Return a short text that stands in a state for arrays that are too large to store."""
    hashed = sha256()
    for array in arrays:
        hashed.update(f"{len(array)}:".encode())
        hashed.update(np.ascontiguousarray(array, array.dtype.newbyteorder("<")).data)
    return hashed.hexdigest()[:16]
