import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reference_passes import batches_of, rows_of, starts_of

from samplercheck.reference import ClassSampler, WeightedClassSampler

LABELS = np.repeat(["b", "a", "c", "a"], [12, 6, 30, 12])
both = pytest.mark.parametrize("kind", [ClassSampler, WeightedClassSampler])


def shares(kind, classes=LABELS, **options):
    sampler = kind(2, 50, 2, classes=classes, num_samples=20_000, rng=0, **options)
    names, counts = np.unique(LABELS[rows_of(sampler.sample(len(LABELS)))], return_counts=True)
    return dict(zip(names.tolist(), counts / 20_000, strict=True))


@pytest.mark.parametrize("shape", [(1, 4, 4), (6, 1, 2), (2, 6, 6), (4, 3, 6), (3, 8, 4)])
def test_each_batch_holds_one_class(shape):
    sampler = ClassSampler(*shape, classes=LABELS, num_samples=301, rng=0)
    batches = batches_of(sampler.sample(len(LABELS)))
    assert {len(set(LABELS[batch])) for batch in batches} == {1}
    assert sum(map(len, batches)) == 301
    assert sampler.n_batches(len(LABELS)) == len(batches)


def test_weighted_batches_mix_classes():
    sampler = WeightedClassSampler(2, 32, 32, classes=LABELS, num_samples=64, rng=0)
    assert [set(LABELS[batch]) for batch in batches_of(sampler.sample(len(LABELS)))] == [set("abc")] * 2


@both
def test_classes_are_equally_likely_whatever_their_size(kind):
    assert shares(kind) == pytest.approx(dict.fromkeys("abc", 1 / 3), abs=0.02)


@both
@pytest.mark.parametrize(
    ("classes", "weights"),
    [
        (LABELS, [3, 1, 0]),
        (LABELS.tolist(), [1.5e308, 0.5e308, 0]),
        (LABELS, {"c": 0, "b": 1, "a": 3}),
        (pd.Series(LABELS), pd.Series({"c": 0, "b": 1, "a": 3})),
        (pd.Categorical(LABELS, categories=["c", "b", "unused", "a"]), [0, 1, 9, 3]),
        (pd.Series(LABELS, dtype="category"), [3, 1, 0]),
    ],
    ids=["sorted labels", "huge", "mapping", "series", "order of categories", "categorical series"],
)
def test_weights_go_to_their_classes(kind, classes, weights):
    assert shares(kind, classes, class_weights=weights) == pytest.approx({"a": 0.75, "b": 0.25}, abs=0.02)


@both
def test_classes_inside_the_mask_share_the_weight(kind):
    drawn = shares(kind, class_weights=[1, 5, 3], mask=slice(11, 40))
    assert drawn == pytest.approx({"a": 0.25, "c": 0.75}, abs=0.02)


def test_a_short_run_is_allowed_in_a_class_of_weight_zero():
    sampler = ClassSampler(2, 1, 2, classes=[0, 0, 1], class_weights=[1, 0], num_samples=20)
    assert set(rows_of(sampler.sample(3))) == {0, 1}


def test_later_edits_of_the_inputs_change_nothing():
    labels, weights = np.array([0, 0, 1, 1]), np.array([1.0, 0.0])
    sampler = ClassSampler(1, 2, 2, classes=labels, class_weights=weights, num_samples=50, rng=0)
    labels[:], weights[:] = [1, 0, 1, 0], [0, 1]
    assert set(rows_of(sampler.sample(4))) == {0, 1}


@settings(max_examples=60, derandomize=True, database=None, deadline=None)
@given(
    runs=st.lists(st.tuples(st.integers(0, 3), st.integers(0, 4)), min_size=1, max_size=8),
    chunk=st.integers(1, 3),
    data=st.data(),
)
def test_the_starts_drawn_are_exactly_those_where_a_chunk_fits(runs, chunk, data):
    labels = [label for label, extra in runs for _ in range(chunk + extra)]
    fits = [at for at in range(len(labels)) if labels[at : at + chunk] == [labels[at]] * chunk]
    inside = data.draw(st.sampled_from(fits))
    start, stop = data.draw(st.integers(0, inside)), data.draw(st.integers(inside + chunk, len(labels)))
    sampler = WeightedClassSampler(
        chunk, 500, 500, classes=labels, num_samples=3000 * chunk, mask=slice(start, stop), rng=0
    )
    assert set(starts_of(sampler.sample(len(labels)))) == {at for at in fits if start <= at <= stop - chunk}


@pytest.mark.parametrize("run", [4, 7, 70_000])
def test_runs_are_whole_across_the_blocks_that_labels_are_read_in(run):
    labels = np.arange(140_000) // run % 3
    around = range(2**16 - 20, 2**16 + 20)
    sampler = WeightedClassSampler(
        4, 500, 500, classes=labels, num_samples=8000, mask=slice(around.start, around.stop), rng=0
    )
    assert set(starts_of(sampler.sample(len(labels)))) == {at for at in around[:-3] if at % run <= run - 4}
