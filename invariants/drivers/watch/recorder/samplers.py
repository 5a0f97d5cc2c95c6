"""What a sampler or a stream shows of its design, without being run."""

import re
import sys
from functools import lru_cache
from itertools import islice
from types import FunctionType, GeneratorType
from typing import Any

from ....trace.fingerprints import as_array
from ....trace.generators import names_in

MOST_PARTS = 24
_SHUFFLES = {"shuffle", "shuffled", "permutation", "permuted", "randperm"}
_DRAWS = {
    "multinomial",
    "choice",
    "choices",
    "randint",
    "integers",
}  # a stream may make up its rows with these
# In a sampler these shuffle too, with a name from each set. In a stream they may list files, or augment.
_IDIOMS = (
    ({"sample"}, {"random", "Random", "rng", "_rng"}),
    ({"sorted", "sort", "argsort"}, {"rand", "random", "uniform"}),
)
_SWITCH = re.compile("(?!.*(seed|state)).*(shuf|random)", re.IGNORECASE)


def attributes(value: Any) -> dict[str, Any]:
    own = getattr(value, "__dict__", None)
    return own if isinstance(own, dict) else {}


def has_rows(value: Any) -> bool:
    return (array := as_array(value)) is not None and array.ndim > 0


def parts_of(source: Any) -> list[Any]:
    """It, and the samplers or streams that it wraps, outermost first."""
    parts = [source]
    for part in parts:
        values = list(attributes(part).values())
        values += [each for value in values if isinstance(value, list | tuple) for each in value[:4]]
        # Lightning keeps a sampler inside a dataset of its own.
        values += [attributes(each)["_sampler"] for each in values if "_sampler" in attributes(each)]
        for value in values:
            if len(parts) < MOST_PARTS and _is_source(value) and not any(value is each for each in parts):
                parts.append(value)
    return parts


def _is_source(value: Any) -> bool:
    kind = type(value)
    if not isinstance(getattr(kind, "__iter__", None), FunctionType):
        return False
    torch = sys.modules.get("torch")
    is_stream = torch is not None and isinstance(value, torch.utils.data.IterableDataset)
    return is_stream or not hasattr(kind, "__getitem__")


def _torch_name(part: Any) -> str:
    """Of the class of torch's that it derives from, if any."""
    kinds = (each for each in type(part).__mro__ if each.__module__.startswith(("torch.", "torchdata.")))
    return next((each.__name__ for each in kinds if each.__name__ != "Sampler"), "")


def is_stock(parts: list[Any]) -> bool:
    return all(type(each).__module__.startswith("torch.") for each in parts)


def design_of(parts: list[Any], is_stream: bool) -> dict[str, Any]:
    owns = [attributes(each) for each in parts]
    return {
        "samplers": [type(each).__name__ for each in parts],
        "is_stock": is_stock(parts),
        "shuffles": any(_shuffles(each, is_stream) for each in parts),
        "draws_freely": any(own.get("replacement") is True or "weights" in own for own in owns),
        "is_capped": any(
            _torch_name(part) == "RandomSampler" and own.get("_num_samples") is not None
            for part, own in zip(parts, owns, strict=True)
        ),
        "repeats": any(
            "repe" in name and type(value) is int and value > 1 for own in owns for name, value in own.items()
        ),
        "skips": any(own.get("skip_batches") for own in owns),
        "drops_last": any(own.get("drop_last") is True for own in owns),
        "shards": [
            count for own in owns if type(count := own.get("num_replicas", own.get("num_processes"))) is int
        ],
    }


def epoch_of(parts: list[Any]) -> int | None:
    """What `set_epoch` was given last."""
    return next((epoch for each in parts if type(epoch := attributes(each).get("epoch")) is int), None)


def chosen_indices(parts: list[Any]) -> Any:
    """The only positions that the sampler may yield, where it says so."""
    return next((each.indices for each in parts if _torch_name(each) == "SubsetRandomSampler"), None)


def _shuffles(part: Any, is_stream: bool) -> bool:
    """Whether each of its passes shuffles. An order that is fixed on purpose looks just like a stuck one."""
    if isinstance(part, GeneratorType):
        own, names = part.gi_frame.f_locals if part.gi_frame else {}, set(names_in(part.gi_code))
    else:
        kind: Any = type(part)
        own, names = attributes(part), _names_run_by(kind)
    switches = (value for name, value in own.items() if _SWITCH.match(name))
    if any(type(each) in (bool, int) and not each for each in switches):
        return False
    if is_stream or _SHUFFLES & names:
        return bool(_SHUFFLES & names)
    return bool(_DRAWS & names) or any(one & names and other & names for one, other in _IDIOMS)


@lru_cache(256)
def _names_run_by(kind: type) -> set[str]:
    """In `__iter__`, and in the methods and functions that it names."""
    names = {"__iter__"}
    modules = [each.__globals__ for base in kind.__mro__ if (each := _function(vars(base), "__iter__"))]
    for _ in range(3):
        spaces = [*map(vars, kind.__mro__), *modules]
        called = [each for name in names for space in spaces if (each := _function(space, name))]
        names |= {name for each in called for name in names_in(each.__code__)}
    return names


def _function(space: Any, name: str) -> FunctionType | None:
    return found if isinstance(found := space.get(name), FunctionType) else None


def held_size(parts: list[Any]) -> int | None:
    """The length of the data that a stream holds, where it holds one thing that has rows."""
    torch = sys.modules.get("torch")
    sizes = set()
    for value in (each for part in parts for each in islice(attributes(part).values(), 64)):
        is_dataset = torch and isinstance(value, torch.utils.data.Dataset) and not _is_source(value)
        is_array = isinstance(value, list | range) or has_rows(value)
        if is_array or (is_dataset and hasattr(value, "__len__")):
            sizes.add(len(value))
    return max(sizes, default=None)
