from itertools import product

import numpy as np
import pytest
from reference_passes import batches_of, chunks_of, rows_of, starts_of

from samplercheck.reference import RandomSampler, SequentialSampler


def test_sequential_gives_windows_of_chunks_in_order():
    requests = list(SequentialSampler(2, 3, 3).sample(9))
    assert [request["requests"] for request in requests] == [
        [slice(0, 2), slice(2, 4), slice(4, 6)],
        [slice(6, 8), slice(8, 9)],
    ]
    assert batches_of(requests) == [[0, 1, 2], [3, 4, 5], [6, 7, 8]]


@pytest.mark.parametrize(("drop_last", "tail"), [(False, [[9]]), (True, [])])
def test_sequential_keeps_to_its_mask(drop_last, tail):
    sampler = SequentialSampler(2, 3, 3, mask=slice(3, 10), drop_last=drop_last)
    assert batches_of(sampler.sample(20)) == [[3, 4, 5], [6, 7, 8], *tail]


def test_chunks_of_one_row_are_asked_for_as_an_array():
    asked = next(SequentialSampler(1, 4, 2).sample(9))["requests"]
    assert isinstance(asked, np.ndarray)
    assert asked.tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize("shape", [(1, 1, 1), (1, 6, 3), (4, 1, 2), (3, 2, 6), (5, 3, 3)])
def test_a_shuffle_gives_each_row_once_in_full_batches(shape):
    batch = shape[2]
    for n, drop_last in product(range(1, 35), (False, True)):
        sampler = RandomSampler(*shape, drop_last=drop_last, mask=slice(7, None), rng=n)
        batches = batches_of(sampler.sample(7 + n))
        rows = [row for each in batches for row in each]
        tail = [n % batch] if n % batch and not drop_last else []
        assert list(map(len, batches)) == [batch] * (n // batch) + tail
        assert sampler.n_batches(7 + n) == len(batches)
        assert len(set(rows)) == len(rows)
        assert set(rows) <= set(range(7, 7 + n))


def test_a_shuffle_is_whole_over_many_blocks_of_draws():
    assert sorted(rows_of(RandomSampler(3, 7, 21, rng=0).sample(20_000))) == list(range(20_000))


def test_both_the_chunks_and_the_rows_of_a_window_are_shuffled():
    requests = list(RandomSampler(8, 4, 32, rng=0).sample(256))
    assert starts_of(requests) != sorted(starts_of(requests))
    assert rows_of(requests[:1]) != [row for chunk in chunks_of(requests[0]) for row in chunk]


def test_drop_last_can_drop_any_row():
    sampler = RandomSampler(2, 2, 4, drop_last=True, rng=0)
    dropped = {row for _ in range(200) for row in set(range(10)) - set(rows_of(sampler.sample(10)))}
    assert dropped == set(range(10))


def test_num_samples_takes_distinct_rows():
    rows = rows_of(RandomSampler(2, 2, 2, num_samples=7, rng=0).sample(20))
    assert len(set(rows)) == len(rows) == 7


def test_replacement_draws_from_every_start():
    sampler = RandomSampler(3, 2, 2, replacement=True, num_samples=601, mask=slice(2, 9), rng=0)
    requests = list(sampler.sample(12))
    assert len(rows_of(requests)) == 601
    assert set(starts_of(requests)) == {2, 3, 4, 5, 6}
