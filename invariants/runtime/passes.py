"""Read passes. A step is a row, a list of rows, or a load request's rows and batches."""

import reprlib
from collections.abc import Callable, Iterator
from itertools import chain, repeat
from numbers import Integral
from typing import Any

import numpy as np

from .refusals import Refused

MAX_ITEMS = 1_000_000
LONGEST_SHOWN = 240  # letters of one value in a message


class Runaway(Exception):
    """A pass does not end."""


def read_row(value: Any) -> Any:
    if type(value) is int:
        return value
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, Integral) and not isinstance(value, bool):
        return int(value)
    return f"{type(value).__name__} {reprlib.repr(value)}"


def read_rows(item: Any) -> Any:
    if type(item) is int:
        return item
    if type(item) is np.ndarray and item.ndim == 1 and item.dtype.kind in "iu":
        return item.tolist()
    item = item.tolist() if hasattr(item, "tolist") else item
    if isinstance(item, (list, tuple, range)):
        return [row if type(row) is int else read_row(row) for row in item]
    return read_row(item)


def read_request(item: Any) -> Any:
    try:
        requests, splits = item["requests"], item["splits"]
    except (TypeError, LookupError):
        return f"{reprlib.repr(item)}, which lacks requests or splits"
    loaded: list[Any] = []
    holds_numbers = hasattr(requests, "dtype") and not getattr(requests.dtype, "hasobject", False)
    for part in [requests] if holds_numbers or type(requests) is slice else requests:
        if type(part) is slice and part.stop is not None:
            loaded += range(part.start or 0, part.stop, part.step or 1)
        else:
            loaded += rows if type(rows := read_rows(part)) is list else [rows]
    return {"loaded": loaded, "batches": [read_split(read_rows(split), loaded) for split in splits]}


def read_split(positions: Any, loaded: list[Any]) -> list[Any]:
    try:
        if min(positions) >= 0:
            return [loaded[at] for at in positions]
    except (TypeError, ValueError, IndexError):
        pass
    size, positions = len(loaded), positions if type(positions) is list else [f"{positions}"]
    return [
        loaded[at] if type(at) is int and 0 <= at < size else f"position {at} of {size}" for at in positions
    ]


def read_field(field: Any, of_each: bool = False) -> Callable[[Any], Any]:
    """Make a reader for an item that holds its rows under a key or at a position, or a batch of such."""
    return lambda item: [read_row(entry[field]) for entry in item] if of_each else read_rows(item[field])


def read_numerals(*keys: Any) -> Callable[[Any], Any]:
    """Make a reader for rows as text, as files hold them, in the item itself or under a key."""
    return lambda item: np.asarray(item[keys[0]] if keys else item).astype(int).tolist()


def read_packs(item: Any) -> Any:
    return [read_row(row) for pack in item for row in pack]


def read_sources(sizes: list[int], of_each: bool = False) -> Callable[[Any], Any]:
    """Make a reader for pairs of a source and a row in that source."""

    def read(pair: Any) -> Any:
        return read_rows(sum(sizes[: pair[0]]) + np.asarray(pair[1]))

    return (lambda item: list(map(read, item))) if of_each else read


def read_with(rows: Callable[[Any], Any]) -> Callable[[Any], Any]:
    def read(item: Any) -> Any:
        ids = [row.item() if getattr(row, "ndim", None) == 0 else row for row in rows(item)]
        return ids[0] if len(ids) == 1 and not isinstance(item, list | np.ndarray) else ids

    return read


def take(
    items: Iterator[Any],
    count: int | None = None,
    read: Callable[[Any], Any] = read_rows,
    refusal: Any = None,
) -> list[Any]:
    """Take the next `count` steps, or all the rest. `refusal` tells an error at the first from a crash."""
    steps: list[Any] = []
    try:
        # Not islice, whose own call of iter() would restart a sampler that is its own iterator.
        taken = map(next, repeat(items, MAX_ITEMS + 1 if count is None else count))
        steps += (item if type(item) is int and read is read_rows else read(item) for item in taken)
    except Exception as error:
        if steps or refusal is None or not refusal(error):
            raise
        raise Refused from error
    if len(steps) > MAX_ITEMS:
        raise Runaway(f"a pass is still going after {MAX_ITEMS:,} items")
    return steps


def samples_of(dataset: Any) -> Iterator[Any]:
    return iter(dataset) if hasattr(dataset, "__iter__") else (dataset[i] for i in range(len(dataset)))


def length_of(sampler: Any) -> int | None:
    """Give the sampler's length, or None where it has none or says so by raising."""
    try:
        size = sampler.__len__() if hasattr(sampler, "__len__") else None
    except (TypeError, ValueError, RuntimeError):
        return None
    if isinstance(size, Integral) and int(size) >= 0:
        return int(size)
    return None if size in (None, NotImplemented, float("inf")) else len(sampler)


def n_batches_of(sampler: Any, n_obs: int) -> Any:
    try:
        return sampler.n_batches(n_obs)
    except (NotImplementedError, ValueError):
        return None


def attempt(action: Callable[..., Any], *arguments: Any) -> str | None:
    """Run an action, and give the text of the error that it raises, if any."""
    try:
        action(*arguments)
    except Exception as error:
        return f"{type(error).__name__}: {error}"
    return None


def batches_of(steps: list[Any]) -> list[list[Any]]:
    batches = []
    for step in steps:
        if type(step) is dict:
            batches += step["batches"]
        else:
            batches.append(step if type(step) is list else [step])
    return batches


def is_flat(steps: list[Any]) -> bool:
    return {list, dict}.isdisjoint(map(type, steps))


def rows_of(steps: list[Any]) -> list[Any]:
    return steps if is_flat(steps) else list(chain.from_iterable(batches_of(steps)))


def batch_sizes(steps: list[Any]) -> set[int]:
    """Give the sizes of the batches. Single rows are no batches."""
    return set(map(len, batches_of([step for step in steps if type(step) in (list, dict)])))


def count_of(steps: list[Any]) -> int:
    """Count how many times a training loop goes round."""
    return len(batches_of(steps)) if dict in set(map(type, steps)) else len(steps)


def show(value: Any) -> str:
    if isinstance(value, list) and value and all(type(step) is dict and "batches" in step for step in value):
        value = batches_of(value)
    brief = reprlib.Repr()
    brief.maxlist, brief.maxtuple, brief.maxstring, brief.maxother = 16, 16, 120, 120
    text = value if isinstance(value, str) else brief.repr(value)
    return text if len(text) <= LONGEST_SHOWN else text[:LONGEST_SHOWN] + "..."
