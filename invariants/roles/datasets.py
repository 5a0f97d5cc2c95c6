"""List the attributes and items that the made-up dataset offers, each with the role that supplies it."""

import re

_LABELS = "targets labels _labels label_list y ys class_ids group_ids pids"
_LENGTHS = "lengths length lens sizes durations seq_lens seq_lengths sample_lengths lengths_list token_counts"

_ATTRIBUTES = {
    **dict.fromkeys(_LABELS.split(), ("labels", "{labels}")),
    **dict.fromkeys(("get_labels", "get_targets"), ("labels", "partial(copy, {labels})")),
    "get_label": ("labels", "partial(getitem, {labels})"),
    "get_cat_ids": ("labels", "partial(getitem, [[label] for label in {labels}])"),
    "classes": ("labels", "list(range(max({labels}) + 1))"),
    "num_classes": ("labels", "max({labels}) + 1"),
    "metainfo": ("labels", "dict(classes=list(range(max({labels}) + 1)))"),
    **dict.fromkeys(("samples", "imgs"), ("labels", "list(enumerate({labels}))")),
    **dict.fromkeys(_LENGTHS.split(), ("lengths", "{lengths}")),
    **dict.fromkeys(("get_lengths", "get_sizes", "get_durations"), ("lengths", "partial(copy, {lengths})")),
    **dict.fromkeys(
        ("get_length", "get_len", "get_duration", "num_tokens", "size"),
        ("lengths", "partial(getitem, {lengths})"),
    ),
    **dict.fromkeys(("weights", "sample_weights"), ("weights", "{weights}")),
    "get_weights": ("weights", "partial(copy, {weights})"),
    "datasets": ("sizes", "sources({sizes})"),
    "cumulative_sizes": ("sizes", "np.cumsum({sizes}).tolist()"),
}

_BY_ENDING = {"labels": "(label|target)s?", "lengths": "(len|length|duration)s?", "weights": "weights"}


def offer(attribute: str) -> tuple[str, str] | None:
    """Return the key of the role that supplies a dataset's attribute, and a template for its source."""
    for key, ending in _BY_ENDING.items():
        if attribute not in _ATTRIBUTES and re.fullmatch(
            rf"(?!max_|min_|num_|n_)\w*_{ending}(_list)?", attribute
        ):
            is_of_one_row = not attribute.endswith("s")
            method = "partial(getitem, {})" if is_of_one_row else "partial(copy, {})"
            return key, (method if attribute.startswith("get_") else "{}").format(f"{{{key}}}")
    return _ATTRIBUTES.get(attribute)


# The items that the dataset can hold in place of row numbers. The keys are the words that a report uses.
ITEMS = {
    "(row, label) pairs": ("labels", "list(enumerate({labels}))"),
    "dicts with a label": (
        "labels",
        "[dict(id=row, label=y, labels=y, target=y) for row, y in enumerate({labels})]",
    ),
    "dicts with a length": (
        "lengths",
        "[dict(id=row, input_ids=range(n), length=n, duration=n) for row, n in enumerate({lengths})]",
    ),
    "sequences": ("lengths", "[range(size) for size in {lengths}]"),
    "(sequence, row) pairs": ("lengths", "[(range(size), row) for row, size in enumerate({lengths})]"),
    "the rows of a ConcatDataset": ("sizes", "ConcatDataset(sources({sizes}))"),
}
