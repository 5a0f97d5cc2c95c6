"""These roles describe a mixture. Its rows are numbered from 0, one source after another."""

from itertools import pairwise
from typing import Any

from .role import AS_INPUT, Form, Role, Shape, named, size_of_numbers

AS_SOURCES = Form("sources({value})", is_input=True)
_SOURCE = "(corpus|corpora|task|domain|dataset|source|lang|language|split|subset|stream|ds)s?"
_SHARE = "(weights|probs|probabilities|ratios|proportions|shares|rates)"
_SHARES = {
    "equal": {2: [0.5, 0.5], 3: [1 / 3] * 3},
    "rising": {2: [0.25, 0.75], 3: [0.125, 0.375, 0.5]},
    "falling": {2: [0.75, 0.25], 3: [0.5, 0.25, 0.25]},
    "dipping": {3: [0.625, 0.125, 0.25]},
}


def _sizes(shape: Shape, case: Any) -> list[int]:
    """Divide the rows among k sources: equally, or in growing or shrinking parts. None is empty."""
    k, power = min(shape.k, case.n), 1 if shape.name == "equal" else 2
    edges = [at + (case.n - k) * at**power // k**power for at in range(k + 1)]
    sizes = [stop - start for start, stop in pairwise(edges)]
    return sizes[::-1] if shape.name == "falling" else sizes


def _shares(shape: Shape, case: Any) -> list[float]:
    count = len(case.sizes)
    return _SHARES[shape.name].get(count, [1 / count] * count)


SIZES = Role(
    "sizes",
    "The rows in each source of a mixture. `datasets` gets a list of rows for each, and `samplers` a sampler",
    named(AS_INPUT, "sizes dataset_sizes source_sizes dataset_lengths dataset_lens source_lengths")
    | named(AS_SOURCES, "datasets sources data_sources datapipes iterables")
    | named(Form("[StandIn(size) for size in {value}]"), "samplers")
    | named(Form("[StandIn(size, batch_size=2) for size in {value}]"), "batch_samplers"),
    patterns={
        rf"{_SOURCE}_(sizes|lengths|lens|counts)|sizes_per_{_SOURCE}": AS_INPUT,
        r"cum(ulative)?_sizes": Form("np.cumsum({value}).tolist()", is_input=True),
        r"\w+_datasets|(dataset|source)s?_list|corpora|streams": AS_SOURCES,
    },
    small=[Shape("equal"), Shape("rising"), Shape("falling"), Shape("equal", 3), Shape("falling", 3)],
    at_size={
        "even": [Shape("equal")],
        "weighed": [Shape("equal", 3), Shape("rising"), Shape("falling"), Shape("falling", 3)],
        "uneven": [Shape("rising"), Shape("falling")],
    },
    resolve=_sizes,
    makes_sense=lambda case: len(case.sizes) > 1,
    scaled=lambda n, _: [n // 4, n - n // 4],
    workload=lambda load, _: [load.rows // 4, load.rows - load.rows // 4],
    suits=lambda value, n: isinstance(value, list) and size_of_numbers(value) > 0 and sum(value) == n,
    default="never",
    gives_size=True,
    is_drawn_by=True,
)
SHARES = Role(
    "shares",
    "Each source's share of the draws, summing to 1. Beside sizes, so is `weights`",
    named(
        AS_INPUT,
        "shares probabilities probs sampling_probs sampling_probabilities sampling_weights proportions "
        "ratios source_weights dataset_weights mixture_weights mixing_weights source_probs dataset_probs "
        "source_ratio dataset_ratio sampling_ratios",
    ),
    patterns={rf"({_SOURCE}|mix\w*|blend\w*)_{_SHARE}": AS_INPUT},
    small=[Shape("equal"), Shape("rising"), Shape("falling")],
    at_size=dict.fromkeys(("even", "weighed"), (Shape("rising"), Shape("falling"))),
    resolve=_shares,
    scaled=lambda *_: [0.5, 0.5],
    workload=lambda _, given: [1 / len(given["sizes"])] * len(given["sizes"]),
    suits=lambda value, _: size_of_numbers(value) > 0,
    default="last",
)
