"""These roles describe the data: its size, indices, labels, weights and lengths."""

import re
from typing import Any

import numpy as np
from hypothesis import strategies as st

from . import layouts
from .containers import AS_GROUPS, FILE_PATTERNS, GROUPS_PATTERN
from .formulas import formula
from .role import (
    AS_INPUT,
    AS_IS,
    CONTAINERS,
    MOST_ROWS,
    OMITTED,
    Form,
    Role,
    Shape,
    by_formula,
    is_count,
    named,
    shapes,
    size_of_numbers,
)

AS_ROWS = Form("list(range({value}))", is_input=True)
AS_CATEGORICAL = Form("categorical({value})", needs="pandas", is_input=True)
AS_CHANCES = Form("chances({value})", is_input=True)
LABEL_FORMS = {
    "strings": "[f'class {{label:03}}' for label in {}]",
    "gaps": "[3 * label + 2 for label in {}]",
}
_GROUP = (
    "(class|cls|category|cat|group|cluster|speaker|spk|person|identity|domain|task|user|subject|patient"
    "|video|camera|cam|lang|language|source|bucket|scene|session|query)"
)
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
_ANY_CLASS_WEIGHTS = st.builds(
    Shape,
    st.sampled_from(("equal weights", "zero weights", "leading zero", "rising weights", "steep weights")),
    st.integers(2, 5),
)


def _is_list(value: Any, _: Any) -> bool:
    return 0 < size_of_numbers(value) <= MOST_ROWS


SIZE = Role(
    "n",
    "The number of rows, 1 or more. A dataset is a list of n rows, and files hold them",
    {"n": AS_IS, "n_obs": AS_IS, "dataset": AS_ROWS, "data_source": AS_ROWS}
    | named(
        AS_IS,
        "data_len data_size data_length dataset_size dataset_len dataset_length n_rows num_rows "
        "n_items num_items "
        "n_examples num_examples num_records total_samples total_size size length total n_samples",
    )
    | named(
        AS_ROWS,
        "data iterable ds train_dataset train_data dataset_items source items rows samples examples x",
    ),
    small=[1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 16, 17],
    patterns={r"\w+_(dataset|data|ds|set)|corpus|records|documents|docs|texts|sentences|utterances": AS_ROWS}
    | FILE_PATTERNS,
    vague=("size", "length", "total", "total_size", "n_samples", "source", "items", "rows", "samples", "x"),
    strategy=lambda drawn: layouts.sizes(drawn.reach.rows),
    at_size={
        "roomy": [96, 101, 120],
        "counted": [23, 24, 25, 29, 31, 47],
        "awkward": range(22, 132),
        "weighed": lambda _, roles: (
            [240] if "sizes" in roles else [24, 30] if "labels" in roles else [4, 6, 8]
        ),
        "even": [144, 288],
        "apart": [400, 401],
        "workers": [10, 11, 13, 24, 37, 48, 50],
        "ordinary": [1001, 960, 1000, 1023, 1009, 1025],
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
    named(AS_INPUT, "indices indexes idxs subset_indices row_indices"),
    small=shapes("every row", "upper half", "backwards", "unsorted"),
    patterns={r"(train\w*|val\w*|sample|subset|data|valid|allowed)_(indices|indexes|idxs)": AS_INPUT},
    strategy=lambda drawn: layouts.indices(drawn.n),
    at_size={
        "weighed": shapes("unsorted", "every row"),
        "tidy": shapes("every row", "upper half"),
        "measured": shapes("every row"),
    },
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
    {"labels": AS_INPUT, "classes": AS_CATEGORICAL}
    | named(
        AS_INPUT,
        "targets y ys group_ids class_ids class_labels label_list labels_list cluster_ids speaker_ids groups",
    ),
    vague=("groups",),
    patterns={
        GROUPS_PATTERN: AS_GROUPS,
        rf"(?!num_|n_)\w+_(labels|targets)|(\w+_)?{_GROUP}_?(ids|idxs|indices|codes|assignments)": AS_INPUT,
        r"(all_|label_?)(array|vector|ids)|label": AS_INPUT,
        r"pids|speakers|identities|categories|clusters|strata": AS_INPUT,
    },
    small=[
        *(Shape("sorted", k) for k in (1, 2, 3)),
        *shapes("runs", "rare", "unused", "uneven"),
        Shape("scattered", 3),
    ],
    strategy=lambda drawn: layouts.labels(drawn.n, _int_or_1(drawn.recipe.get("chunk_size"))),
    at_size={
        "tidy": [Shape("sorted", k) for k in (3, 8, 12)],
        "counted": [Shape("uneven"), Shape("sorted", 3), Shape("runs", 3, 4)],
        "awkward": [Shape("uneven"), *(Shape("sorted", k) for k in (2, 3, 5))],
        "weighed": [Shape("uneven"), Shape("runs", 3, 4)],
        "even": shapes("uneven"),  # classes of one size would pass a balancing sampler for a partition
        "ordinary": [Shape("uneven"), Shape("scattered", 10), Shape("sorted", 7)],
        "rung": lambda n, _: [Shape("sorted", 3), Shape("sorted", min(300, n // 8)), Shape("runs", 130)],
        "measured": [Shape("scattered", 4), Shape("sorted", 4)],
    },
    workload=lambda load, _: load.labels(),
    is_drawn_by=True,
    **_PER_ROW,
)


def _takes_form(case: Any) -> bool:
    """Say whether the labels' form fits the annotation. Strings do not, where it asks for ints."""
    annotations = " ".join(str(taker.parameter.annotation) for taker in case.binding.by_key.get("labels", ()))
    return case.label_form != "strings" or not re.search(r"\bint\b", annotations) or "str" in annotations


LABEL_FORM = Role(
    "label_form",
    "Labels are also tried as strings, and as ints with gaps, where the sampler takes them",
    {},
    small=[OMITTED, *LABEL_FORMS],
    at_size=dict.fromkeys(("even", "counted", "awkward", "weighed", "measured", "rung"), (OMITTED,)),
    makes_sense=_takes_form,
    suits=lambda value, _: value in tuple(LABEL_FORMS),
    default="mostly",
)
WEIGHTS = Role(
    "weights",
    "A weight for each row. Zeros are included",
    named(AS_INPUT, "weights sample_weights row_weights example_weights"),
    patterns={
        r"(?!class|label|cls|bucket|group|loss)\w+_weights": AS_INPUT,
        r"(per_)?(sample|row|example|item|instance)_(probs|probas|probabilities)": AS_CHANCES,
    },
    small=_SMALL_WEIGHTS,
    strategy=lambda drawn: layouts.weights(drawn.n),
    at_size={
        "tidy": [Shape("equal weights"), Shape("rising weights", 3)],
        "counted": _UNEQUAL_WEIGHTS,
        "even": [Shape("rising weights", 4)],
        "ordinary": [Shape("rising weights", 4), Shape("zero weights")],
        "weighed": _UNEQUAL_WEIGHTS,
        "measured": [Shape("rising weights", 3)],
    },
    makes_sense=lambda case: (
        any(case.weights)
        and (case.replacement or not case.has("replacement") or (case.num_samples or 0) <= case.n)
    ),
    workload=lambda load, _: np.random.default_rng(0).uniform(0.5, 1.5, load.rows).tolist(),
    is_drawn_by=True,
    **_PER_ROW,
)
CLASS_WEIGHTS = Role(
    "class_weights",
    "A weight for each class. Zeros are included",
    {"class_weights": AS_INPUT},
    small=_SMALL_WEIGHTS,
    strategy=lambda _: _ANY_CLASS_WEIGHTS,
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
    is_drawn_by=True,
    benchmarks_default=True,
)


def _lengths(shape: Shape, case: Any) -> Any:
    """Resolve a shape of lengths, scaled to the case's budget.

    A long tail reaches `k` halves of the budget. With no budget it reaches the largest count among the
    subject's other arguments, which may be a bucket's bound.
    """
    if shape.name == "eight lengths":  # up to a quarter of the budget, so that there are batches to shuffle
        return formula(shape.name, case.n, max(1, int(case.budget or 0) // 32))
    if shape.name != "long tail":
        return by_formula(shape, case)
    if case.budget:
        return formula(shape.name, case.n, max(1, int(case.budget * shape.k // 2)))
    values = [getattr(case, parameter.key or parameter.name, None) for parameter in case.binding.influential]
    bounds: list[Any] = [
        item
        for value in values
        for item in (value if isinstance(value, list | tuple) else [value])
        if is_count(item)
    ]
    return formula(shape.name, case.n, max(30, *bounds) if bounds else 250 * shape.k)


LENGTHS = Role(
    "lengths",
    "A positive int for each row. They have a long tail, which reaches any budget",
    named(
        AS_INPUT,
        "lengths durations lengths_list lens seq_lens seq_lengths sequence_lengths sample_lengths "
        "token_counts num_tokens num_frames frame_lengths audio_lengths text_lengths input_lengths",
    ),
    patterns={
        r"(?!bucket|bound|max_|min_|bin_|crop)\w+_(lens|lengths|durations)(_list)?": AS_INPUT,
        r"(length|len|duration)s?_(list|array)|n_?(atoms|frames|tokens)|num_atoms": AS_INPUT,
        r"(frame|atom|node|word|point)_counts|(graph|mol\w*|doc\w*|seq\w*|sample)_sizes": AS_INPUT,
    },
    may_repeat=True,
    small=[
        *(Shape("rising lengths", 1), Shape("rising lengths", 8)),
        *(Shape("mixed lengths", 6), Shape("mixed lengths", 23)),
        *(Shape("long tail", 2), Shape("long tail", 3)),
    ],
    strategy=lambda drawn: (
        layouts.lengths(drawn.n) | st.builds(Shape, st.just("long tail"), st.integers(1, 3))
    ),
    at_size={
        "roomy": shapes("eight lengths"),
        "tidy": [Shape("rising lengths", 8)],
        "sparse": [Shape("mixed lengths", 251)],
        "ordinary": [Shape("long tail"), Shape("rising lengths", 8), Shape("long tail", 1)],
    },
    resolve=_lengths,
    workload=lambda load, _: np.random.default_rng(0).integers(1, 512, load.rows, endpoint=True).tolist(),
    is_sorted_by=True,
    **_PER_ROW,
)


ROW_VALUES = Role(
    "row_values",
    "A positive number for each row, such as a difficulty or an aspect ratio, whose meaning is not known",
    {},
    patterns={
        r"(\w+_)?(difficult(y|ies)|scores|priorities|losses|importances?|costs|areas|widths)": AS_INPUT,
        r"aspect_ratios|aspects|sort_keys|timestamps": AS_INPUT,
        r"(\w+_)?heights": Form("list(reversed({value}))", is_input=True),  # or every image would be square
    },
    may_repeat=True,
    small=[Shape("equal weights"), Shape("fractions"), Shape("rising weights", 3), Shape("mixed lengths", 6)],
    at_size={"tidy": [Shape("rising lengths", 8)], "ordinary": shapes("fractions", "mixed lengths")},
    workload=WEIGHTS.workload,
    is_drawn_by=True,
    is_sorted_by=True,
    **_PER_ROW,
)


def _int_or_1(value: Any) -> int:
    return value if isinstance(value, int) else 1
