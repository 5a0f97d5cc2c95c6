"""Passes as digests, and states as JSON. Stored pins depend on both, so neither may change."""

import base64
import hashlib
import importlib
import math
import sys
from collections import deque
from typing import Any

import numpy as np

from .passes import batches_of, rows_of, show

PARTS = 8
FIRST_ROWS = 8


def fingerprint(steps: list[Any]) -> dict[str, Any]:
    """Each eighth of the pass has six digits of the digest, so that a difference can be placed."""
    batches = batches_of(steps)
    parts = (batches[at * len(batches) // PARTS : (at + 1) * len(batches) // PARTS] for at in range(PARTS))
    digest = "".join(hashlib.sha256(ascii(part).encode()).hexdigest()[:6] for part in parts)
    first = [row if type(row) is int else str(row) for row in rows_of(steps)[:FIRST_ROWS]]
    return {"steps": len(batches), "first": first, "digest": digest}


def unlike_pinned(steps: list[Any], pinned: dict[str, Any]) -> str | None:
    now, size = fingerprint(steps), pinned["steps"]
    if now["first"] != pinned["first"]:
        return f"the first rows are {show(now['first'])}, but {show(pinned['first'])} were pinned"
    if now["steps"] != size:
        return f"there are {now['steps']} steps, but {size} were pinned"
    for at in range(PARTS):
        if now["digest"][6 * at : 6 * at + 6] != pinned["digest"][6 * at : 6 * at + 6]:
            start, stop = at * size // PARTS, (at + 1) * size // PARTS
            where = f"step {start}" if stop == start + 1 else f"steps {start} to {stop - 1}"
            return f"the first difference from the pin is in {where} of {size}, now {show(steps[start:stop])}"
    return None


def stored(value: Any, place: str = "state") -> Any:
    """JSON data, in which a key that starts with $ names a type that JSON lacks."""
    kind, torch = type(value), sys.modules.get("torch")
    if kind is float and not math.isfinite(value):
        return {"$float": str(value)}
    if value is None or kind in (bool, int, float, str):
        return value
    if kind is bytes:
        return {"$bytes": base64.b64encode(value).decode()}
    if kind is range:
        return {"$range": [value.start, value.stop, value.step]}
    if kind in (list, tuple, set) or (kind is deque and value.maxlen is None):
        items = [stored(each, f"{place}[{at}]") for at, each in enumerate(value)]
        return (
            items if kind is list else {f"${kind.__name__}": sorted(items, key=str) if kind is set else items}
        )
    if isinstance(value, dict):
        pairs = [
            [stored(key, f"a key of {place}"), stored(each, f"{place}[{key!r}]")]
            for key, each in value.items()
        ]
        is_plain = all(type(key) is str and key[:1] != "$" for key in value)
        return dict(map(tuple, pairs)) if is_plain else {"$dict": pairs}
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biufU":
        array, tag = np.asarray(value), "$array" if isinstance(value, np.ndarray) else "$scalar"
        flat = array.tobytes() if array.dtype == np.uint8 else array.ravel().tolist()
        return {tag: [array.dtype.str, list(array.shape), stored(flat, place)]}
    if torch and kind is torch.Tensor and value.dtype != torch.bfloat16:
        return {"$tensor": stored(value.numpy(force=True), place)}
    raise TypeError(f"{place} is a {kind.__module__}.{kind.__qualname__}, which JSON cannot hold")


def restored(data: Any) -> Any:
    match data:
        case list():
            return [restored(each) for each in data]
        case {"$float": str(text)}:
            return float(text)
        case {"$bytes": str(text)}:
            return base64.b64decode(text, validate=True)
        case {"$range": [int(start), int(stop), int(step)]}:
            return range(start, stop, step)
        case {"$tuple": list(items)}:
            return tuple(restored(items))
        case {"$set": list(items)}:
            return set(restored(items))
        case {"$deque": list(items)}:
            return deque(restored(items))
        case {"$dict": list(pairs)}:
            return dict(restored(pairs))
        case {"$array": [str(dtype), list(shape), flat]} if np.dtype(dtype).kind in "biufU":
            values = restored(flat)
            return np.array(list(values) if type(values) is bytes else values, dtype).reshape(shape)
        case {"$scalar": parts}:
            return restored({"$array": parts})[()]
        case {"$tensor": array}:
            return importlib.import_module("torch").from_numpy(restored(array))
        case dict() if any(key[:1] == "$" for key in data):
            raise ValueError(f"{show(data)} is not a stored value")
        case dict():
            return {key: restored(each) for key, each in data.items()}
    return data
