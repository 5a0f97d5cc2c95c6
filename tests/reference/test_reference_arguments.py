"""A bad argument gets an error that names the argument and the value."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from reference_passes import shard

from samplercheck import reference

SHAPE = {"chunk_size": 2, "preload_nchunks": 2, "batch_size": 2}
sequential = partial(reference.SequentialSampler, **SHAPE)
shuffled = partial(reference.RandomSampler, **SHAPE)
fragmented = partial(reference.FragmentedRandomSampler, **SHAPE, masks=[slice(0, 8)], num_samples=4)
by_class = partial(reference.ClassSampler, **SHAPE, classes=list("aaaabbbb"), num_samples=4)
weighted = partial(reference.WeightedClassSampler, **by_class.keywords)
dataset = partial(reference.MinMaxRandomDataset, num_samples=2, min_shape=(1,), max_shape=(2,))


def samplers(*builds):
    return pytest.mark.parametrize("build", builds, ids=lambda build: build.func.__name__)


every_sampler = samplers(sequential, shuffled, fragmented, by_class, weighted)


def assert_refused(action, *words, error=ValueError):
    with pytest.raises(error) as caught:
        action()
    assert [word for word in words if word not in str(caught.value)] == [], str(caught.value)


@every_sampler
@pytest.mark.parametrize("name", SHAPE)
def test_sizes(build, name):
    for value, error in ((0, ValueError), (-3, ValueError), (2.0, TypeError), (True, TypeError)):
        assert_refused(partial(build, **{name: value}), name, f"got {value}", error=error)


@every_sampler
def test_numpy_integers_are_sizes(build):
    assert build(batch_size=np.int8(4)).batch_size == 4


@samplers(shuffled, fragmented, by_class, weighted, dataset)
def test_num_samples_and_rng(build):
    assert_refused(lambda: build(num_samples=0), "num_samples", "got 0")
    assert_refused(lambda: build(rng=-1), "rng", "got -1")
    assert_refused(lambda: build(rng="seed"), "rng", "got 'seed'", error=TypeError)


@every_sampler
def test_a_window_that_batches_do_not_divide(build):
    assert_refused(lambda: build(batch_size=3), "batch_size=3", "chunk_size=2", "preload_nchunks=2")


@every_sampler
@pytest.mark.parametrize(
    ("mask", "shown"),
    [
        (slice(3, 3), "slice(3, 3"),
        (slice(5, 2), "slice(5, 2"),
        (slice(-1, 4), "got -1"),
        (slice(0, -2), "got -2"),
        (slice(0, 8, 2), "slice(0, 8, 2)"),
        (slice(0, 9), "slice(0, 9"),
        (slice(8, None), "slice(8,"),
    ],
)
def test_masks(build, mask, shown):
    assert_refused(lambda: build(mask=mask).sample(8), "mask", shown)


@every_sampler
def test_a_refused_mask_leaves_the_old_one(build):
    sampler = build(mask=slice(0, 4))
    assert_refused(lambda: setattr(sampler, "mask", (2, 6)), "mask", "(2, 6)", error=TypeError)
    assert sampler.mask == slice(0, 4)


@every_sampler
@pytest.mark.parametrize("method", ["sample", "n_batches", "validate"])
def test_n_obs(build, method):
    assert_refused(lambda: getattr(build(), method)(0), "n_obs", "got 0")


@every_sampler
def test_epoch(build):
    assert_refused(lambda: build().set_epoch(-1), "epoch", "got -1")


def test_too_few_rows_to_draw_from():
    assert_refused(lambda: shuffled(num_samples=9).sample(8), "num_samples=9", "8 rows", "replacement=True")
    assert_refused(lambda: shuffled(replacement=True).sample(1), "chunk_size=2", "1 rows")


@pytest.mark.parametrize(
    ("masks", "words"),
    [
        ([slice(4, 8), slice(0, 5)], ["overlap", "slice(0, 5)", "slice(4, 8)"]),
        ([slice(0, 8), slice(2, 4)], ["overlap", "slice(0, 8)", "slice(2, 4)"]),
        ([slice(0, 4), slice(6, 7)], ["slice(6, 7)", "chunk_size=2"]),
        ([slice(2, 2)], ["slice(2, 2", "empty"]),
        ([slice(2, None)], ["slice(2, None"]),
        ([slice(0, 9)], ["row 9", "n_obs=8"]),
        ([], ["got []"]),
    ],
)
def test_ranges(masks, words):
    assert_refused(lambda: fragmented(masks=masks).sample(8), "masks", *words)


@pytest.mark.parametrize(("masks", "shown"), [(slice(0, 4), "slice(0, 4"), ([(0, 4)], "(0, 4)")])
def test_ranges_that_are_not_a_list_of_slices(masks, shown):
    assert_refused(lambda: fragmented(masks=masks), "masks", shown, error=TypeError)


@samplers(fragmented, by_class, weighted)
def test_a_mask_that_leaves_no_chunk(build):
    assert_refused(lambda: build(mask=slice(3, 4)), "mask=slice(3, 4)", "chunk_size=2")


@samplers(by_class, weighted)
@pytest.mark.parametrize(
    ("classes", "words"),
    [
        ([0, 0, None, None], ["missing", "row 2", "None"]),
        ([0, 0, np.nan, np.nan], ["missing", "row 2", "nan"]),
        (["a", "a", np.nan, np.nan], ["missing", "row 2", "nan"]),
        (["a", "a", pd.NA, pd.NA], ["missing", "row 2", "<NA>"]),
        (pd.Categorical(["a", "a", None, None]), ["missing", "row 2"]),
        (pd.Series([0, 0, None, None], dtype="Int64"), ["missing", "row 2"]),
        (list("aabcc"), ["run of 1", "'b'", "row 2", "chunk_size=2"]),
        ([], ["(0,)"]),
        ([[0, 0], [1, 1]], ["(2, 2)"]),
    ],
)
def test_labels(build, classes, words):
    assert_refused(lambda: build(classes=classes), "classes", *words)


def test_labels_of_mixed_types():
    assert_refused(lambda: by_class(classes=[0, 0, "a", "a"]), "classes", "'str'", "'int'", error=TypeError)


def test_labels_for_another_number_of_rows():
    assert_refused(lambda: by_class().sample(9), "n_obs=9", "classes has 8")


@samplers(by_class, weighted)
@pytest.mark.parametrize(
    ("weights", "words"),
    [
        ([1, np.nan], ["nan", "'b'"]),
        ([np.inf, 1], ["inf", "'a'"]),
        ([1, -2], ["-2", "'b'"]),
        ([0, 0], ["[0. 0.]"]),
        ([1, 2, 3], ["2 classes", "[1. 2. 3.]"]),
        ({"a": 1}, ["no weight", "'b'"]),
        ({"a": 1, "b": 1, "z": 1}, ["'z'"]),
        (pd.Series([1, 2, 3], index=list("aba")), ["twice", "['a', 'b', 'a']"]),
    ],
)
def test_weights(build, weights, words):
    assert_refused(lambda: build(class_weights=weights), "class_weights", *words)


def test_weights_that_are_not_numbers():
    assert_refused(lambda: by_class(class_weights=["x", 1]), "class_weights", "['x', 1]", error=TypeError)


@pytest.mark.parametrize(("rank", "size", "name"), [(2, 2, "rank"), (-1, 2, "rank"), (0, 0, "size")])
def test_a_rank_outside_the_world(rank, size, name):
    evaluation = partial(reference.DistributedEvaluationSampler, range(4))
    for size_name, action in (
        ("world_size", lambda: shard(sequential(), rank, size)),
        ("num_replicas", lambda: evaluation(size, rank)),
        ("num_replicas", lambda: evaluation().set_params(size, rank)),
    ):
        assert_refused(action, *(("rank", f"got {rank}") if name == "rank" else (size_name, f"got {size}")))


def test_a_shard_too_small_to_sample():
    assert_refused(lambda: shard(sequential(), 0, 4).sample(3), "3 rows", "world_size=4")
    assert_refused(lambda: shard(by_class(), 5, 8).sample(8), "rank=5", "world_size=8", "chunk_size=2")


def test_what_the_wrappers_are_given():
    assert_refused(lambda: shard([7], 0, 1), "sampler", "[7]", error=TypeError)
    assert_refused(lambda: reference.IndexBatches([7], 1), "sampler", "[7]", error=TypeError)
    assert_refused(lambda: reference.IndexBatches(by_class(), 9), "n_obs=9")
    assert_refused(lambda: reference.DistributedSampler(sequential(), dist_info="mpi"), "dist_info", "'mpi'")
    assert_refused(lambda: reference.DistributedEvaluationSampler([7], 2), "num_replicas=2", "rank=None")


def test_datasets():
    assert_refused(lambda: dataset(min_shape=(0,)), "min_shape", "got 0")
    assert_refused(lambda: dataset(min_shape=(3,)), "min_shape=(3,)", "max_shape=(2,)")
    assert_refused(lambda: dataset(min_shape=(1, 1)), "min_shape=(1, 1)", "max_shape=(2,)")
    assert_refused(lambda: reference.ensure_enough_samples([1], 0), "num_samples", "got 0")
    assert_refused(lambda: reference.ensure_enough_samples([], 1), "dataset=[]", "empty")
    assert_refused(lambda: reference.ensure_enough_samples(iter([1]), 1), "iterator", error=TypeError)
