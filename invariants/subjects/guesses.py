"""Guess a few small values for a required parameter that has no role."""

import re
from collections.abc import Iterable, Mapping
from enum import Enum
from typing import Any, Literal, get_args, get_origin

import numpy as np

from .signature import alternatives

SMALL_COUNTS, LARGER_COUNTS = [1, 2, 3, 4], [16, 24, 64]
# For a parameter of which nothing is known. A small int could be taken for an open file.
PROBE_VALUES = [39]
_COUNT = re.compile(
    r"^(n|k|num|nb|number|total)_|_(count|num|size|len|length|steps|batches|iters|accum|shots?|ways?)$|_per_"
    r"|^([kmp]|repeats?|steps|episodes|iterations|ways?|shots?|stride|window)$"
)
_START = re.compile(r"^(start|consumed|skip|resume|initial|offset)|^(current_)?(epoch|step|iteration)$")
_SWITCH = re.compile(
    r"^(is|use|with|do|enable|allow|drop|shuffle|sort)_|^(train|training|sort|pad|even)$|sharding$"
)
_FRACTION = re.compile(r"(^|_)(ratio|fraction|frac|alpha|beta|rate|temperature)$")
_OF_DATA = ("dataset", "data", "lens", "probs", "lengths", "labels", "weights", "indices")
_IDENTITY = re.compile(r"_(id|idx|index)$|(?<!_per_)rank$")


def may_be_rows(name: str, annotation: Any) -> bool:
    """Say whether a parameter may take the dataset. A dataset's usual name overrules the annotation."""
    kinds = [get_origin(kind) or kind for kind in alternatives(annotation)]
    return name.lower() in ("dataset", "data_source") or any(
        isinstance(kind, type)
        and (issubclass(kind, Iterable) or kind.__name__ == "Dataset")
        and not issubclass(kind, str | bytes | Mapping)
        for kind in kinds
    )


def guesses(name: str, annotation: Any) -> list[Any] | None:
    """Return values to try, from the annotation and the name, or None where any guess would mislead."""
    name, kinds = name.lower(), alternatives(annotation)
    if isinstance(annotation, str) and re.search(r"\bbool\b", annotation):  # it did not resolve
        return [False, True]
    for kind in kinds:
        if get_origin(kind) is Literal:
            return list(get_args(kind))
        if isinstance(kind, type) and issubclass(kind, Enum):
            return list(kind)
    if bool in kinds or np.bool_ in kinds or (not kinds and _SWITCH.search(name)):
        return [False, True]
    if (int in kinds or not kinds) and _START.search(name):
        return [0]
    if _IDENTITY.search(name):
        return None  # it picks one of several, and nothing says how many there are
    if int in kinds or ((float in kinds or not kinds) and _COUNT.search(name)):
        return [2, 4, 8, 12] if "batch_size" in name else SMALL_COUNTS
    if float in kinds or (not kinds and _FRACTION.search(name)):
        return [1.0, 0.5, 0.25]
    return None if kinds or isinstance(annotation, str) or name.endswith(_OF_DATA) else PROBE_VALUES
