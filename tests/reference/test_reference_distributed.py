import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from reference_passes import batches_of, rows_of, shard
from torch.utils import data

from samplercheck.reference import (
    ClassSampler,
    DistributedEvaluationSampler,
    DistributedSampler,
    IndexBatches,
    RandomSampler,
    SequentialSampler,
)


def test_shards_are_contiguous_and_inside_the_mask():
    inner = SequentialSampler(2, 1, 2, mask=slice(5, 15))
    shards = [rows_of(shard(inner, rank, 3, enforce_equal_batches=False).sample(20)) for rank in range(3)]
    assert shards == [[5, 6, 7, 8], [9, 10, 11], [12, 13, 14]]


@pytest.mark.parametrize("drop_last", [False, True])
def test_ranks_take_equal_steps_and_share_no_row(drop_last):
    inner = RandomSampler(2, 3, 2, drop_last=drop_last, rng=0)
    for n in range(3, 40):
        ranks = [shard(inner, rank, 3) for rank in range(3)]
        passes = [batches_of(each.sample(n)) for each in ranks]
        rows = [row for batches in passes for batch in batches for row in batch]
        assert len({*map(len, passes), *(each.n_batches(n) for each in ranks)}) == 1
        assert n - 2 * 3 < len(set(rows)) == len(rows)


def test_the_row_dropped_to_even_the_ranks_changes():
    longer = shard(RandomSampler(2, 1, 2, rng=0), 0, 2)
    dropped = [set(range(5)) - set(rows_of(longer.sample(9))) for _ in range(50)]
    assert {len(each) for each in dropped} == {1}
    assert len(set().union(*dropped)) > 1


def test_ranks_shuffle_their_shards_differently():
    first, second = (rows_of(shard(RandomSampler(1, 4, 4, rng=0), rank, 2).sample(40)) for rank in (0, 1))
    assert first != [row - 20 for row in second]


def test_num_samples_counts_for_each_rank():
    inner = ClassSampler(2, 2, 2, classes=np.repeat([0, 1, 2, 3], 5), num_samples=50, rng=0)
    rows = rows_of(shard(inner, 1, 2).sample(20))
    assert len(rows) == 50
    assert min(rows) >= 10


def test_the_wrapped_sampler_is_left_alone():
    inner = RandomSampler(2, 2, 2, rng=0)
    wrapper = shard(inner, 1, 2)
    wrapper.set_epoch(3)
    wrapper.mask = slice(4, 12)
    list(wrapper.sample(20))
    assert rows_of(inner.sample(20)) == rows_of(RandomSampler(2, 2, 2, rng=0).sample(20))


def test_torch_gives_the_rank_once_its_process_group_exists():
    inner = SequentialSampler(2, 1, 2)
    with pytest.raises(RuntimeError, match="init_process_group"):
        DistributedSampler(inner, dist_info="torch")
    from torch.testing._internal.distributed.fake_pg import FakeStore

    torch.distributed.init_process_group("fake", rank=1, world_size=3, store=FakeStore())
    try:
        sampler = DistributedSampler(inner, dist_info="torch")
    finally:
        torch.distributed.destroy_process_group()
    assert rows_of(sampler.sample(12)) == [4, 5, 6, 7]


@pytest.mark.parametrize(("n", "expected"), [(7, [[0, 3, 6], [1, 4], [2, 5]]), (1, [[0], [], []])])
def test_evaluation_interleaves_with_nothing_dropped_or_padded(n, expected):
    ranks = [DistributedEvaluationSampler(range(n), 3, rank) for rank in range(3)]
    assert list(map(list, ranks)) == expected
    assert list(map(len, ranks)) == list(map(len, expected))


def test_evaluation_binds_late():
    sampler = DistributedEvaluationSampler(range(5))
    assert len(sampler) == 5
    with pytest.raises(ValueError, match="call set_params"):
        iter(sampler)
    sampler.set_params(2, 1)
    assert (len(sampler), list(sampler)) == (2, [1, 3])


def test_evaluation_streams():
    items = iter(DistributedEvaluationSampler(range(10**15), 4, 3))
    assert [next(items), next(items)] == [3, 7]


def test_evaluation_covers_a_seeded_shuffle_in_every_epoch():
    inner = data.RandomSampler(range(50), generator=torch.Generator().manual_seed(0))
    ranks = [DistributedEvaluationSampler(inner, 3, rank) for rank in range(3)]
    first, second = ([row for each in ranks for row in each] for _ in range(2))
    assert sorted(first) == sorted(second) == list(range(50))
    assert first != second


def test_evaluation_passes_the_epoch_to_its_own_copy():
    inner = data.DistributedSampler(range(20), num_replicas=1, rank=0)
    sampler = DistributedEvaluationSampler(inner, 2, 0)
    sampler.set_epoch(4)
    assert inner.epoch == 0
    inner.set_epoch(4)
    assert list(sampler) == list(inner)[::2]


class GlobalShuffle:
    def __iter__(self):
        return iter(random.sample(range(20), 20))


@pytest.mark.parametrize(
    "unseeded",
    [data.RandomSampler(range(20)), GlobalShuffle(), IndexBatches(RandomSampler(1, 2, 2), 20)],
    ids=["torch", "random", "reference"],
)
def test_evaluation_refuses_ranks_that_would_shuffle_differently(unseeded):
    with pytest.raises(ValueError, match="would shuffle differently on each rank"):
        next(iter(DistributedEvaluationSampler(unseeded, 2, 0)))


def test_evaluation_asks_the_other_ranks_only_from_the_main_thread(monkeypatch):
    def disagree(heads, own):
        heads[:] = own, "another order"

    monkeypatch.setattr(torch.distributed, "is_initialized", lambda: True)
    monkeypatch.setattr(torch.distributed, "get_world_size", lambda: 2)
    monkeypatch.setattr(torch.distributed, "all_gather_object", disagree)
    sampler = DistributedEvaluationSampler(range(5), 2, 0)
    with pytest.raises(ValueError, match="would shuffle differently on each rank"):
        list(sampler)
    with ThreadPoolExecutor() as pool:
        assert pool.submit(list, sampler).result() == [0, 2, 4]
        with pytest.raises(ValueError, match="would shuffle differently on each rank"):
            pool.submit(list, DistributedEvaluationSampler(GlobalShuffle(), 2, 0)).result()
