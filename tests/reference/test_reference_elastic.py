"""ElasticSampler in the place of torch's DistributedSampler."""

import copy
import pickle
import subprocess
import sys
import tracemalloc
from collections import deque
from itertools import islice, product

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader, DistributedSampler

from examples.elastic_stream import ElasticStream
from samplercheck.reference import DistributedEvaluationSampler, ElasticSampler


@pytest.mark.parametrize("drop_last", [False, True])
def test_unshuffled_it_is_torchs_sampler(drop_last):
    for n, ranks in product(range(1, 14), range(1, 7)):
        for rank in range(ranks):
            own, theirs = (
                kind(range(n), ranks, rank, False, 0, drop_last)
                for kind in (ElasticSampler, DistributedSampler)
            )
            assert (list(own), len(own), own.total_size) == (list(theirs), len(theirs), theirs.total_size)


def test_the_usual_guard_calls_set_epoch():
    loader, orders = DataLoader(range(16), 16, sampler=ElasticSampler(range(16), 2, 0)), set()
    for epoch in range(3):
        if isinstance(loader.sampler, DistributedSampler):
            loader.sampler.set_epoch(epoch)
        orders |= {tuple(batch.tolist()) for batch in loader}
    assert len(orders) == 3
    assert issubclass(ElasticSampler, DistributedSampler)
    assert issubclass(DistributedEvaluationSampler, DistributedSampler)


def test_a_pickle_opens_where_torch_cannot_be_imported():
    sampler = ElasticSampler(range(9), 2, 1)
    next(iter(sampler))
    program = "import pickle, sys; sys.modules['torch'] = None; print(list(pickle.load(sys.stdin.buffer)))"
    printed = subprocess.check_output([sys.executable, "-c", program], input=pickle.dumps(sampler))
    assert printed.decode().strip() == str(list(sampler))


@pytest.mark.parametrize("n", [1, 2, 11, 8192, 8193, 2**14, 2**15 + 1, 50_021])
def test_any_number_of_ranks_deals_one_permutation(n):
    order = list(ElasticSampler(range(n), 1, 0))
    assert sorted(order) == list(range(n))
    assert {type(index) for index in order} == {int}
    for ranks, drop_last in product((2, 7), (False, True)):
        shares = [ElasticSampler(range(n), ranks, rank, drop_last=drop_last) for rank in range(ranks)]
        dealt = [index for step in zip(*shares, strict=True) for index in step]
        assert dealt == (order[: n - n % ranks] if drop_last else (order * ranks)[: n + -n % ranks])


@pytest.mark.parametrize("n", [50, 10**12])
def test_seed_and_epoch_alone_choose_the_order(n):
    def head(seed, epoch):
        sampler = ElasticSampler(range(n), 1, 0, seed=seed)
        sampler.set_epoch(epoch)
        assert list(islice(sampler, 20)) == list(islice(sampler, 20))
        return tuple(islice(sampler, 20))

    assert len({head(seed, epoch) for seed in (0, 1, -1, 11, 2**64 - 1) for epoch in (0, 1, 11)}) == 15
    assert head(np.int64(1), np.int8(1)) == head(1, 1)


def test_memory_does_not_grow_with_the_dataset():
    def peak(n):
        tracemalloc.start()
        try:
            deque(islice(ElasticSampler(range(n), 8, 0), 20_000), maxlen=0)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(10**12) < 1.2 * peak(10**6)


@pytest.mark.parametrize("clone", [copy.copy, copy.deepcopy, lambda each: pickle.loads(pickle.dumps(each))])
def test_a_copy_made_during_a_pass_goes_its_own_way(clone):
    sampler = ElasticSampler(range(40), 2, 1)
    running = iter(sampler)
    first = next(running)
    twin, state = clone(sampler), sampler.state_dict()
    whole = [first, *running]
    assert twin.state_dict() == state != sampler.state_dict()
    assert list(twin) == whole


def test_rank_and_world_size_default_to_the_process_groups(monkeypatch):
    for name, answer in {"is_initialized": True, "get_rank": 2, "get_world_size": 3}.items():
        monkeypatch.setattr(torch.distributed, name, lambda answer=answer: answer)
    assert list(ElasticSampler(range(9), shuffle=False)) == [2, 5, 8]
    assert list(ElasticSampler(range(9), rank=0, shuffle=False)) == [0, 3, 6]


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        (([], 2, 0), ValueError, "dataset is empty"),
        (([1], 2, 2), ValueError, "rank must be below num_replicas=2, got 2"),
        (([1], 2, -1), ValueError, "rank must be at least 0, got -1"),
        (([1], 0, 0), ValueError, "num_replicas must be at least 1, got 0"),
        (([1], 2), ValueError, "rank=None needs torch.distributed.init_process_group"),
        (([1], None, 0), ValueError, "num_replicas=None needs torch.distributed.init_process_group"),
        (([1], 2, 0, True, None), TypeError, "seed must be an integer, got None"),
    ],
)
def test_bad_arguments_are_named(arguments, error, message):
    with pytest.raises(error, match=message):
        ElasticSampler(*arguments)


@pytest.mark.parametrize(("workers", "batch_size"), [(0, 3), (2, 3), (2, None)])
def test_a_dataloader_delivers_the_loaded_rest_and_then_the_next_epoch(workers, batch_size):
    original, resumed = ElasticSampler(range(25), 2, 1), ElasticSampler(range(25), 2, 1)
    running = iter(original)
    list(islice(running, 4))
    resumed.load_state_dict(original.state_dict())
    loader = DataLoader(range(25), batch_size, sampler=resumed, num_workers=workers)
    assert np.hstack(list(loader)).tolist() == list(running)
    for sampler in (original, resumed):
        sampler.set_epoch(1)
    assert np.hstack(list(loader)).tolist() == list(original)


@pytest.mark.parametrize("workers", [0, 2])
def test_the_stream_splits_the_same_order_over_ranks_and_workers(workers):
    for epoch, rank in product((0, 1), range(2)):
        stream, sampler = ElasticStream(21, 5, rank, 2), ElasticSampler(range(21), 2, rank, seed=5)
        stream.set_epoch(epoch)
        sampler.set_epoch(epoch)
        loader = DataLoader(stream, batch_size=None, num_workers=workers)
        assert list(loader) == list(sampler)
        assert len(loader) == 11
