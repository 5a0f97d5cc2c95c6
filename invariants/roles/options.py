"""These roles say how rows are drawn, and for which rank and worker."""

import math
from collections.abc import Mapping
from functools import cache
from typing import Any

from hypothesis import strategies as st

from . import layouts
from .role import AS_IS, OMITTED, Form, Role, Shape, by_size, is_count, named, shapes

AS_GENERATOR = Form("torch.Generator().manual_seed({value})", needs="torch")
AS_RNG = Form("np.random.default_rng({value})")
SEED_FORMS = {
    "a numpy Generator": AS_RNG,
    "a random.Random": Form("random.Random({value})"),
    "a numpy RandomState": Form("np.random.RandomState({value})"),
    "a torch Generator": AS_GENERATOR,
    "a number": AS_IS,
}
AS_RANK = Form("{rank}")
AS_PLACE, AS_PAIR = Form("lambda: ({rank}, {value})"), Form("({rank}, {value})")
AS_SAMPLER, AS_BATCH_SAMPLER = Form("a sampler"), Form("a sampler of batches")
MOST_RANKS, MOST_WORKERS = 1024, 16  # in a saved case, so that a damaged one cannot exhaust the machine
_WEIGHED = {"weights", "class_weights", "sizes"}
_BENCHMARK_WINDOW = 8192  # rows in one load request
_MANY_ROWS = 2000  # from about here on, small batches and many ranks make a case slow


@cache
def _small_or_any(top: int) -> Any:
    return st.integers(1, min(4, top)) | layouts.evenly(top)


def is_bool(value: Any, _: Any = None) -> bool:
    return type(value) is bool


def _switch(key: str, about: str, names: str, **more: Any) -> Role:
    return Role(key, about, named(AS_IS, names), [False, True], plain=False, suits=is_bool, **more)


def _one_draw_without_replacement(recipe: Mapping[str, Any], purpose: str) -> dict[str, Any]:
    """Ask for a single draw, since without replacement only the first follows the weights."""
    is_due = purpose == "weighed" and recipe.get("replacement") is False and "weights" in recipe
    return {"num_samples": 1} if is_due else {}


def _whole_batches(recipe: Mapping[str, Any], _: str) -> dict[str, Any]:
    """Enlarge a load request until it holds a whole number of batches."""
    chunk, preload, batch = (recipe.get(key) for key in ("chunk_size", "preload_nchunks", "batch_size"))
    if not (isinstance(chunk, int) and isinstance(preload, int) and isinstance(batch, int) and batch):
        return {}
    return {"preload_nchunks": math.lcm(chunk * preload, batch) // chunk} if chunk * preload % batch else {}


BATCH_SIZE = Role(
    "batch_size",
    "The rows in a batch",
    named(
        AS_IS,
        "batch_size batchsize bs bsz micro_batch_size mini_batch_size minibatch_size local_batch_size "
        "train_batch_size per_device_batch_size per_device_train_batch_size batch_size_per_gpu "
        "samples_per_gpu samples_per_batch",
    ),
    small=[1, 2, 3, 4],
    plain=1,
    strategy=lambda drawn: _small_or_any(drawn.reach.batch),
    at_size={
        "weighed": lambda _, roles: [2, 3, 4] if roles & _WEIGHED else [1, 2, 3, 4],
        # Batches grow with the rows, to keep the number of steps down.
        "rung": lambda n, _: [7, 32, 100, 256] if n < _MANY_ROWS else [64, 100, 256],
        "measured": [32, 4],
        "awkward": [2, 3, 4, 5, 8, 16],
        "even": [4, 2, 12, 6],
        "workers": [4, 2, 3],
        "sparse": [8],
        "ordinary": [8, 32, 16],
    },
    workload=lambda *_: 256,
)
BUDGET = Role(
    "budget",
    "The most that the lengths of a batch may sum to. One that has a default stays at it",
    named(
        AS_IS,
        "max_tokens max_batch_length max_batch_tokens max_tokens_per_batch tokens_per_batch batch_max_len "
        "max_batch_len batch_tokens token_budget max_frames max_duration max_batch_duration batch_duration "
        "max_atoms max_nodes budget capacity max_length max_len",
    ),
    vague=("budget", "capacity", "max_length", "max_len"),
    patterns={
        r"max_(\w+_)?(tokens|frames|duration|atoms|seconds)(_(in|per)_batch)?|\w+_budget": AS_IS,
        r"(context|pack|packing)_(len|length|size)|(frames|atoms|seconds)_per_batch": AS_IS,
    },
    small=[64, 30, 2048],
)
DROP_LAST = _switch(
    "drop_last",
    "Whether a short last batch, or step, is dropped",
    "drop_last drop_remainder drop_last_batch",
    at_size={"even": [False], "sparse": [True]},
    benchmarks_default=True,
)
SHUFFLE = _switch(
    "shuffle",
    "Whether the order is random",
    "shuffle do_shuffle shuffled",
    at_size={"weighed": [True]},
    workload=lambda *_: True,
)
REPLACEMENT = _switch(
    "replacement",
    "Whether a row may be drawn again",
    "replacement replace with_replacement",
    at_size={"even": [False]},
    workload=lambda *_: True,
    benchmarks_default=True,
)
_DRAWS = {
    "fewer": lambda n: max(1, n - 1 - n // 3),
    "as many": lambda n: n,
    "one more": lambda n: n + 1,
    "over twice": lambda n: 2 * n + 1,
    "ten times": lambda n: 10 * n,
}
NUM_SAMPLES = Role(
    "num_samples",
    "The number of draws in an epoch",
    named(AS_IS, "num_samples num_draws n_draws samples_per_epoch num_samples_per_epoch"),
    small=[1, 2, *shapes("fewer", "as many", "one more", "over twice")],
    strategy=lambda drawn: st.integers(1, 2 * drawn.n + 8),
    at_size={
        **dict.fromkeys(("tidy", "rung"), (OMITTED, *shapes("as many", "fewer"))),
        "counted": [OMITTED, *shapes("ten times", "as many", "fewer")],
        "weighed": lambda _, roles: [96] if roles & _WEIGHED else [OMITTED, Shape("as many")],
        **dict.fromkeys(("measured", "even", "apart"), (OMITTED, Shape("as many"))),
        "ordinary": [OMITTED, *shapes("as many", "fewer", "over twice")],
    },
    resolve=by_size(_DRAWS),
    mend=_one_draw_without_replacement,
    scaled=lambda n, _: n,
    workload=lambda load, _: max(1, load.rows // 10) if load.layout == "scattered" else load.rows,
    benchmarks_default=True,
)
CHUNK_SIZE = Role(
    "chunk_size",
    "The rows that are read together",
    {"chunk_size": AS_IS},
    small=[1, 2, 3, 4],
    plain=1,
    strategy=lambda drawn: _small_or_any(drawn.reach.batch // 4),
    at_size={"weighed": [1, 1, 2], "rung": [1, 4, 16, 25], "measured": [1]},
    workload=lambda load, _: load.chunk,
)
PRELOAD = Role(
    "preload_nchunks",
    "The chunks in one load request",
    {"preload_nchunks": AS_IS},
    small=[1, 2, 3, 4],
    plain=1,
    strategy=lambda _: st.integers(1, 8),
    mend=_whole_batches,
    workload=lambda _, given: max(1, _BENCHMARK_WINDOW // given.get("chunk_size", 1)),
)
SEED = Role(
    "seed",
    "An int. `generator` gets a `torch.Generator`, and `rng` a `numpy.random.Generator`",
    {"seed": AS_IS, "generator": AS_GENERATOR, "rng": AS_RNG}
    | named(AS_IS, "random_seed random_state data_seed base_seed shuffle_seed rng_seed sampler_seed"),
    patterns={r"\w+_seed": AS_IS},
    small=lambda seed: [*(3 * (seed % 10**8) + offset for offset in (1, 2, 3)), 0],
    strategy=lambda _: st.integers(1, 2**31 - 2**16),  # leaves room for `seed + epoch` in a C int
    at_size=dict.fromkeys(("rung", "even", "apart", "workers"), "given"),
    suits=lambda value, _: type(value) is int and 0 <= value <= 2**63,
    default="last",  # without a seed there is little to check
    is_ordered=False,
)
WORLD_SIZE = Role(
    "world_size",
    "Every rank is built, with the same seed and other global generators. "
    "`dist_info` is a function that returns `(rank, world_size)`",
    {
        **dict.fromkeys(("world_size", "num_replicas", "num_processes"), AS_IS),
        **dict.fromkeys(("rank", "process_index"), AS_RANK),
        "dist_info": AS_PLACE,
        "rank_and_world_size": AS_PAIR,
    }
    | named(AS_RANK, "global_rank dp_rank data_parallel_rank shard_id shard_index replica_id rank_id")
    | named(
        AS_IS,
        "dp_world_size dp_size data_parallel_size data_parallel_world_size num_shards shard_count "
        "num_ranks n_replicas process_count",
    ),
    small=[1, 2, 3, 4],
    plain=1,
    strategy=lambda drawn: _small_or_any(drawn.reach.ranks),
    at_size={
        "tidy": [1, 1, 2, 3],
        **dict.fromkeys(("weighed", "even", "sparse"), (1,)),
        "apart": [2, 1, 3],
        "workers": [1, 2, 1, 2, 3],
        "ordinary": [1, 2, 8, 4, 3],
        "rung": lambda n, _: [1, 2, 3] if n > _MANY_ROWS else [1, 2, 3, 5, 7, 8],
        "measured": [1, 2],
    },
    workload=lambda *_: 8,
    suits=lambda value, _: is_count(value) and value <= MOST_RANKS,
    default="last",
)
WORKERS = Role(
    "num_workers",
    "DataLoader workers, from 0 to 4. A stream is run in them whether or not it takes this",
    named(AS_IS, "num_workers n_workers workers worker_count"),
    small=[0, 1, 2, 3, 4],
    plain=0,
    at_size={"workers": [2, 1, 2, 3, 2, 4], "apart": [2, 0, 3], "rung": [0, 0, 2], "measured": [0]},
    suits=lambda value, _: type(value) is int and 0 <= value <= MOST_WORKERS,
    default="never",
)
PERSISTENT = Role(
    "persistent_workers",
    "Whether a loader's workers outlive an epoch",
    named(AS_IS, "persistent_workers"),
    small=[False, True],
    plain=False,
    mend=lambda recipe, _: (
        {"persistent_workers": False}
        if recipe.get("num_workers") == 0 and recipe["persistent_workers"]
        else {}
    ),
    suits=is_bool,
    default="never",
)
INNER = Role(
    "inner",
    "Built from `inner=`. Without it, a sequential sampler and a seeded shuffling one",
    {"sampler": AS_SAMPLER, "batch_sampler": AS_BATCH_SAMPLER, "inner": AS_SAMPLER}
    | named(AS_SAMPLER, "base_sampler inner_sampler wrapped_sampler"),
    patterns={r"\w+_batch_sampler": AS_BATCH_SAMPLER, r"\w+_sampler": AS_SAMPLER},
    small=["in order", "shuffled"],
    suits=lambda value, _: value in ("in order", "shuffled"),
    default="never",
)
