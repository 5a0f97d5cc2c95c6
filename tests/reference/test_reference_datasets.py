from types import SimpleNamespace

import numpy as np
import pytest

from samplercheck.reference import MinMaxRandomDataset, ensure_enough_samples


def values(dataset):
    return [sample.tolist() for sample in dataset]


def test_shapes_run_from_the_minimum_to_the_maximum():
    shapes = [sample.shape for sample in MinMaxRandomDataset(60, (1, 3), (2, 5), rng=0)]
    assert len(shapes) == 60
    assert shapes[:2] == [(1, 3), (2, 5)]
    assert set(shapes[2:]) == {(rows, columns) for rows in (1, 2) for columns in (3, 4, 5)}


def test_the_seed_decides_the_samples():
    first, again, other = (values(MinMaxRandomDataset(4, (1,), (3,), rng=seed)) for seed in (0, 0, 1))
    assert first == again != other


def test_iteration_and_indexing_show_one_store():
    dataset = MinMaxRandomDataset(2, (1,), (3,), rng=0)
    dataset[1] = [7, 8]
    dataset[1][0] = 0
    assert values(dataset) == [dataset[0].tolist(), [7, 8]]
    assert dataset[1].tolist() == [7, 8]


@pytest.mark.parametrize("dataset", [[0, 1, 2], {0: "a", 1: "b", 2: "c"}.keys()], ids=["indexed", "iterable"])
@pytest.mark.parametrize("expected", [[0, 1], [0, 1, 2], [0, 1, 2, 0, 1, 2, 0]])
def test_a_dataset_is_trimmed_or_cycled(dataset, expected):
    resized = ensure_enough_samples(dataset, len(expected))
    assert (len(resized), list(resized)) == (len(expected), expected)


def test_a_holder_is_copied_and_keeps_its_dataset():
    holder = SimpleNamespace(dataset=[0, 1, 2], batch_size=4)
    resized = ensure_enough_samples(holder, 2)
    assert (list(resized.dataset), resized.batch_size) == ([0, 1], 4)
    assert holder.dataset == [0, 1, 2]


def test_resized_samples_share_nothing():
    original = [np.zeros(1)]
    resized = ensure_enough_samples(original, 2)
    original[0] += 1
    resized[0][0] = 5
    assert values(resized) == [[0], [0]]
    assert values(original) == [[1]]
