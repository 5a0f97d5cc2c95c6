"""These roles confine a sampler to some of the rows."""

from typing import Any

from . import layouts
from .role import AS_INPUT, AS_IS, OMITTED, Role, Shape, by_size, shapes


def _cut(mask: slice, n: int) -> slice:
    return slice(mask.start, None if mask.stop is None else min(mask.stop, n))


def _holds_rows(case: Any) -> bool:
    """Say whether every mask of the case selects at least one row."""
    masks = [mask for mask in (case.mask, *(case.masks or ())) if mask]
    return not case.n or (bool(case.ranges) and all(range(*mask.indices(case.n)) for mask in masks))


_MASKS = {
    "whole": lambda n: slice(0, n),
    "all but the first": lambda n: slice(1, None),
    "all but the last": lambda n: slice(0, n - 1),
    "middle": lambda n: slice(n // 3, n - n // 4),
}
MASK = Role(
    "mask",
    "A slice of the rows",
    {"mask": AS_IS},
    small=shapes(*_MASKS),
    strategy=lambda drawn: layouts.mask(drawn.n),
    at_size={
        **dict.fromkeys(("tidy", "measured"), (OMITTED, Shape("whole"))),
        "counted": [OMITTED, OMITTED, Shape("all but the first")],
        "rung": [OMITTED, Shape("all but the first")],
    },
    resolve=by_size(_MASKS),
    makes_sense=_holds_rows,
    smaller=_cut,
    scaled=lambda n, _: slice(0, n),
    workload=lambda load, _: slice(0, load.rows),
    suits=lambda value, _: isinstance(value, slice),
    default="mostly",  # masks make small cases smaller still, and then most are refused
    benchmarks_default=True,
)
_RANGES = {
    "one range": lambda n: [slice(0, n)],
    "adjacent": lambda n: [slice(0, n // 2), slice(n // 2, n)],
    "apart": lambda n: [slice(0, n // 3), slice(n // 2, n)],
    "unsorted": lambda n: [slice(n - n // 3, n), slice(1, n // 2)],
}
MASKS = Role(
    "masks",
    "A list of disjoint slices",
    {"masks": AS_INPUT},
    small=shapes(*_RANGES),
    strategy=lambda drawn: layouts.masks(drawn.n),
    at_size={"measured": shapes("one range")},
    resolve=by_size(_RANGES),
    makes_sense=_holds_rows,
    smaller=lambda masks, n: [_cut(mask, n) for mask in masks if mask.start < n] or [slice(0, n)],
    scaled=lambda n, _: [slice(0, n)],
    workload=lambda load, _: load.masks(),
    suits=lambda value, _: isinstance(value, list) and all(isinstance(mask, slice) for mask in value),
    gives_size=True,
)
