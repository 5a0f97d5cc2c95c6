"""Read how a sampler or a stream is built from what it holds, and run none of its code."""

import sys
from itertools import islice
from types import FunctionType
from typing import Any

from ..trace.plain import as_array, as_sequence, attributes, inherited, is_a, length_of, library_of

MOST_PARTS = 24
_SHARES = ("num_replicas", "num_processes", "world_size")  # what samplers call their number of shares
_OWN_SHARE = ("rank", "process_index")


def parts_of(source: Any) -> list[Any]:
    """Give the source, and the samplers or streams that it wraps, outermost first."""
    parts = [source]
    for part in parts:
        values = list(attributes(part).values())
        values += [member for value in values if type(value) in (list, tuple) for member in value[:4]]
        values += [inner for value in values if (inner := _wrapped_by_lightning(value)) is not None]
        for value in values:
            if len(parts) < MOST_PARTS and _is_source(value) and not any(value is other for other in parts):
                parts.append(value)
    return parts


def _wrapped_by_lightning(value: Any) -> Any:
    return attributes(value).get("_sampler")


def is_stream(value: Any) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and torch.utils.data.IterableDataset in type(value).__mro__


def _is_source(value: Any) -> bool:
    if type(inherited(type(value), "__iter__")) is not FunctionType:
        return False
    return is_stream(value) or not inherited(type(value), "__getitem__")


def _is_stock(part: Any) -> bool:
    """Say whether the part orders its rows with the code of torch, or of a trainer that wraps samplers."""
    method = inherited(type(part), "__iter__")
    library = str(getattr(method, "__module__", "")).partition(".")[0] if type(method) is FunctionType else ""
    return library in (
        "torch",
        "torchdata",
        "accelerate",
        "lightning",
        "lightning_fabric",
        "pytorch_lightning",
    )


def design_of(parts: list[Any]) -> dict[str, Any]:
    stock = [attributes(part) for part in parts if _is_stock(part)]
    listed = _listed_indices(parts)
    return {
        "samplers": [type(part).__name__ for part in parts],
        "is_stock": len(stock) + (listed is parts[0]) == len(parts),
        "draws_freely": any(own.get("replacement") is True or "weights" in own for own in stock),
        "n_weights": next((length_of(own["weights"]) for own in stock if "weights" in own), None),
        "is_capped": any(own.get("_num_samples") is not None or own.get("skip_batches") for own in stock),
        "drops_last": any(own.get("drop_last") is True for own in stock),
        "listed": None if listed is None else length_of(listed),
        "shards": [share for part in parts if (share := _share_of(part))],
        "is_shard_sure": all(
            _is_stock(part) or library_of(part) == "datasets" for part in parts if _share_of(part)
        ),
    }


def _listed_indices(parts: list[Any]) -> Any:
    """Give the list or array that stands in for a sampler, or that torch's SubsetRandomSampler was given.

    A list of batches is the work of a sampler of the user's own.
    """
    candidates = [parts[0]]
    for own in (attributes(part) for part in parts if _is_stock(part)):
        candidates += [own.get("sampler"), own.get("indices"), _wrapped_by_lightning(own.get("dataset"))]
    lists = (
        value for value in candidates if type(value) in (list, tuple, range) or as_array(value) is not None
    )
    return next((value for value in lists if not _holds_batches(value)), None)


def _holds_batches(indices: Any) -> bool:
    if (array := as_array(indices)) is not None:
        return array.ndim > 1
    return bool(indices) and type(indices[0]) is not tuple and has_rows(indices[0])


def _share_of(part: Any) -> list[int | None] | None:
    """Give the number of shares that the part says it makes, and which of them it yields."""
    own = attributes(part)
    if library_of(part) == "datasets":
        own = attributes(own.get("_distributed"))
    count, rank = (
        next((own[name] for name in names if type(own.get(name)) is int), None)
        for names in (_SHARES, _OWN_SHARE)
    )
    return [count, rank] if count and count > 1 else None


def epoch_of(parts: list[Any]) -> int | None:
    """Give what `set_epoch` was given last."""
    return next((epoch for part in parts if type(epoch := attributes(part).get("epoch")) is int), None)


def held_size(parts: list[Any]) -> int | None:
    """Give the length of the longest data that a stream holds."""
    values = (value for part in parts for value in islice(attributes(part).values(), 64))
    data = (value for value in values if inherited(type(value), "__getitem__") and not _is_source(value))
    lengths = (length_of(value) for value in data if not is_a(value, str | dict))
    return max(filter(None, lengths), default=None)


def has_rows(value: Any) -> bool:
    return as_sequence(value) is not None or ((array := as_array(value)) is not None and array.ndim > 0)
