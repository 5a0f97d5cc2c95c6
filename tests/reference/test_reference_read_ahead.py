"""A state taken under a DataLoader counts what the training loop has received."""

import copy
import multiprocessing
import pickle
from inspect import signature
from itertools import islice

import numpy as np
import pytest
from reference_passes import batches_of
from torch.utils.data import BatchSampler, DataLoader

from examples.elastic_stream import ElasticStream
from samplercheck.reference import ElasticSampler, IndexBatches, RandomSampler

ROWS = range(46)
LOADERS = {
    "batched": lambda sampler, **options: DataLoader(ROWS, 4, sampler=sampler, **options),
    "single": lambda sampler, **options: DataLoader(ROWS, None, sampler=sampler, **options),
    "batch_sampler": lambda sampler, **options: DataLoader(
        ROWS, batch_sampler=BatchSampler(sampler, 4, False), **options
    ),
}


def flat(batches):
    return [int(row) for batch in batches for row in np.ravel(batch)]


def rest(state, ranks=1):
    sampler = ElasticSampler(ROWS, ranks, 0)
    sampler.load_state_dict(state)
    return list(sampler)


@pytest.mark.parametrize("kind", LOADERS)
@pytest.mark.parametrize("options", [{}, {"num_workers": 2}, {"num_workers": 1, "persistent_workers": True}])
def test_the_state_after_every_batch_resumes_at_the_next(kind, options):
    sampler = ElasticSampler(ROWS, 2, 0)
    loader = LOADERS[kind](sampler, **options)
    for epoch in range(2):
        sampler.set_epoch(epoch)
        order, seen = list(sampler), []
        for batch in loader:
            seen += flat([batch])
            assert seen + rest(sampler.state_dict(), 2) == order
        assert rest(sampler.state_dict()) == []


def test_a_loop_that_was_left_keeps_its_count_and_frees_its_workers():
    before, seen, state = set(multiprocessing.active_children()), [], None
    for _ in range(2):
        sampler = ElasticSampler(ROWS, 1, 0)
        if state:
            sampler.load_state_dict(state)
        seen += flat(islice(LOADERS["batched"](sampler, num_workers=2), 3))
        state = sampler.state_dict()
        assert set(multiprocessing.active_children()) <= before
    assert seen + rest(state) == list(ElasticSampler(ROWS, 1, 0))


def test_a_copy_has_the_same_state():
    sampler = ElasticSampler(ROWS, 1, 0)
    next(batches := iter(LOADERS["batched"](sampler, num_workers=1)))
    twins = [copy.copy(sampler), pickle.loads(pickle.dumps(sampler))]
    next(batches)
    assert [each.state_dict()["position"] for each in (*twins, sampler)] == [4, 4, 8]


@pytest.mark.parametrize("workers", [0, 1])
def test_a_dropped_last_batch_ends_the_epoch(workers):
    sampler = ElasticSampler(ROWS, 1, 0)
    list(LOADERS["batched"](sampler, num_workers=workers, drop_last=True))
    assert rest(sampler.state_dict()) == []


def test_a_batch_that_failed_to_load_is_not_counted():
    sampler = ElasticSampler(ROWS, 1, 0, shuffle=False)
    with pytest.raises(IndexError):
        list(DataLoader(range(10), 4, sampler=sampler))
    assert sampler.state_dict()["position"] == 8


class Sorting(BatchSampler):
    def __iter__(self):
        yield from BatchSampler(sorted(self.sampler), self.batch_size, False)


@pytest.mark.parametrize(
    "build",
    [
        lambda sampler: DataLoader(ROWS, batch_sampler=Sorting(sampler, 4, False)),
        lambda sampler: DataLoader(ROWS, batch_sampler=Sorting(sampler, 4, False), num_workers=1),
        pytest.param(
            lambda sampler: LOADERS["batched"](sampler, num_workers=2, in_order=False),
            marks=pytest.mark.skipif("in_order" not in signature(DataLoader).parameters, reason="torch 2.6"),
        ),
    ],
)
def test_rows_that_cannot_be_counted_are_refused_until_the_pass_ends(build):
    loader = build(sampler := ElasticSampler(ROWS, 1, 0))
    next(batches := iter(loader))
    with pytest.raises(ValueError, match="save between epochs"):
        sampler.state_dict()
    list(islice(batches, len(loader) - 1))
    assert rest(sampler.state_dict()) == []


def test_an_iterator_of_batches_counts_what_was_received():
    running, resumed = (iter(IndexBatches(RandomSampler(2, 2, 2, rng=0), 46)) for _ in range(2))
    seen = flat(islice(DataLoader(ROWS, batch_sampler=running, num_workers=2), 3))
    resumed.load_state_dict(running.state_dict())
    assert sorted(seen + flat(resumed)) == list(ROWS)


class Loading:
    def __getitem__(self, request):
        return flat(batches_of([request]))


def test_an_iterator_of_requests_counts_what_was_received():
    running, resumed = (RandomSampler(2, 2, 2, rng=0).sample(46) for _ in range(2))
    seen = flat(islice(DataLoader(Loading(), None, sampler=running, num_workers=2), 3))
    resumed.load_state_dict(running.state_dict())
    assert sorted(seen + flat(batches_of(resumed))) == list(ROWS)


def test_a_loop_that_counts_from_zero_does_not_throw_a_position_away():
    sampler = ElasticSampler(ROWS, 1, 0)
    sampler.load_state_dict(state := sampler.state_dict() | {"epoch": 3, "position": 8})
    sampler.set_epoch(0)
    with pytest.raises(ValueError, match=r"call set_epoch\(3\)"):
        list(sampler)
    sampler.set_epoch(3)
    assert list(sampler) == rest(state)


def test_the_streams_epoch_reaches_persistent_workers():
    stream, sampler = ElasticStream(21), ElasticSampler(range(21), 1, 0)
    loader = DataLoader(stream, batch_size=None, num_workers=2, persistent_workers=True)
    for epoch in range(2):
        stream.set_epoch(epoch)
        sampler.set_epoch(epoch)
        assert list(loader) == list(sampler)
