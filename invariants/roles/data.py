"""The roles that describe the rows."""

from typing import Any

import numpy as np
from hypothesis import strategies as st

from ..values import formula
from . import layouts
from .role import (
    AS_INPUT,
    AS_IS,
    CONTAINERS,
    MOST_ROWS,
    OMITTED,
    Form,
    Role,
    Shape,
    by_size,
    shapes,
    size_of_numbers,
)

AS_ROWS = Form("list(range({value}))", is_input=True)
AS_CATEGORICAL = Form("categorical({value})", needs="pandas", is_input=True)
_PER_ROW: dict[str, Any] = {
    "smaller": lambda values, n: values[:n],
    "suits": lambda value, n: size_of_numbers(value) == n,
    "containers": tuple(CONTAINERS),
    "default": "last",
    "gives_size": True,
    "per_row": True,
}
_SMALL_WEIGHTS = [
    *shapes("equal weights", "zero weights"),
    *(Shape("leading zero", 3), Shape("rising weights", 3), Shape("fractions")),
]
_UNEQUAL_WEIGHTS = [Shape("rising weights", 4), Shape("leading zero", 3), Shape("fractions")]


def _is_list(value: Any, _: Any) -> bool:
    return 0 < size_of_numbers(value) <= MOST_ROWS


SIZE = Role(
    "n",
    "The number of rows, 1 or more. A dataset is a list of n rows",
    {"n": AS_IS, "n_obs": AS_IS, "dataset": AS_ROWS, "data_source": AS_ROWS},
    small=[1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 16, 17],
    aliases={"data_len": AS_IS},
    strategy=lambda drawn: layouts.sizes(drawn.reach.rows),
    at_size={
        "roomy": [96, 101, 120],
        "counted": [24, 25, 26, 29, 47],
        "weighed": lambda _, roles: [24, 30] if "labels" in roles else [4, 6, 8],
        "rung": lambda n, _: [n],
        "measured": [64],
    },
    scaled=lambda n, _: n,
    workload=lambda load, _: load.rows,
    default="never",
    gives_size=True,
)
INDICES = Role(
    "indices",
    "Distinct rows, not only `range(n)`. Coverage is then of these",
    {"indices": AS_INPUT},
    small=shapes("every row", "upper half", "backwards"),
    strategy=lambda drawn: layouts.indices(drawn.n),
    at_size={"tidy": shapes("every row", "upper half"), "measured": shapes("every row")},
    smaller=lambda rows, n: [row for row in rows if row < n] or [0],
    workload=lambda load, _: list(range(load.rows)),
    suits=_is_list,
    containers=tuple(CONTAINERS),
    gives_size=True,
)
LABELS = Role(
    "labels",
    "A class for each row: sorted, in runs or scattered, with rare and unused classes. "
    "`classes` gets a `pandas.Categorical`",
    {"labels": AS_INPUT, "classes": AS_CATEGORICAL},
    small=[
        *(Shape("sorted", k) for k in (1, 2, 3)),
        *shapes("runs", "rare", "unused", "uneven"),
        Shape("scattered", 3),
    ],
    strategy=lambda drawn: layouts.labels(drawn.n, _int_or_1(drawn.recipe.get("chunk_size"))),
    at_size={
        "tidy": [Shape("sorted", k) for k in (3, 8, 12)],
        "counted": [Shape("uneven"), Shape("sorted", 3), Shape("runs", 3, 4)],
        "weighed": [Shape("uneven"), Shape("runs", 3, 4)],
        "rung": lambda n, _: [Shape("sorted", 3), Shape("sorted", min(300, n // 8)), Shape("runs", 130)],
        "measured": [Shape("scattered", 4), Shape("sorted", 4)],
    },
    workload=lambda load, _: load.labels(),
    **_PER_ROW,
)
WEIGHTS = Role(
    "weights",
    "A weight for each row. Zeros are included",
    {"weights": AS_INPUT},
    small=_SMALL_WEIGHTS,
    strategy=lambda drawn: layouts.weights(drawn.n),
    at_size={
        "tidy": [Shape("equal weights"), Shape("rising weights", 3)],
        "counted": _UNEQUAL_WEIGHTS,
        "weighed": _UNEQUAL_WEIGHTS,
        "measured": [Shape("rising weights", 3)],
    },
    makes_sense=lambda case: (
        any(case.weights)
        and (case.replacement or not case.has("replacement") or (case.num_samples or 0) <= case.n)
    ),
    workload=lambda load, _: np.random.default_rng(0).uniform(0.5, 1.5, load.rows).tolist(),
    **_PER_ROW,
)
CLASS_WEIGHTS = Role(
    "class_weights",
    "A weight for each class. Zeros are included",
    {"class_weights": AS_INPUT},
    small=_SMALL_WEIGHTS,
    strategy=lambda _: st.builds(
        Shape,
        st.sampled_from(("equal weights", "zero weights", "leading zero", "rising weights", "steep weights")),
        st.integers(2, 5),
    ),
    at_size={
        "tidy": [OMITTED, Shape("equal weights"), Shape("rising weights", 3)],
        "weighed": _UNEQUAL_WEIGHTS,
        "measured": [OMITTED, Shape("equal weights")],
    },
    resolve=lambda shape, case: formula(
        shape.name, max(case.labels) + 1 if isinstance(case.labels, list) else case.n, shape.k
    ),
    makes_sense=lambda case: (
        not case.has("labels")
        or bool(case.binding.fixed & {"class_weights", "labels"})
        or any(case.class_weights[case.labels[row]] for part in case.ranges or () for row in part)
    ),
    scaled=lambda _, k: formula("equal weights", k),
    workload=lambda load, _: [1.0] * load.categories,
    suits=_is_list,
    containers=("array",),
    benchmarks_default=True,
)
LENGTHS = Role(
    "lengths",
    "A positive int for each row",
    {"lengths": AS_INPUT},
    small=[
        *(Shape("rising lengths", 1), Shape("rising lengths", 8)),
        *(Shape("mixed lengths", 6), Shape("mixed lengths", 23)),
    ],
    strategy=lambda drawn: layouts.lengths(drawn.n),
    at_size={"tidy": [Shape("rising lengths", 8)]},
    workload=lambda load, _: np.random.default_rng(0).integers(1, 512, load.rows, endpoint=True).tolist(),
    **_PER_ROW,
)


def _int_or_1(value: Any) -> int:
    return value if isinstance(value, int) else 1


def _cut(mask: slice, n: int) -> slice:
    return slice(mask.start, None if mask.stop is None else min(mask.stop, n))


def _holds_rows(case: Any) -> bool:
    masks = [each for each in (case.mask, *(case.masks or ())) if each]
    return not case.n or (bool(case.ranges) and all(range(*each.indices(case.n)) for each in masks))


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
    smaller=lambda masks, n: [_cut(each, n) for each in masks if each.start < n] or [slice(0, n)],
    scaled=lambda n, _: [slice(0, n)],
    workload=lambda load, _: load.masks(),
    suits=lambda value, _: isinstance(value, list) and all(isinstance(each, slice) for each in value),
    gives_size=True,
)
