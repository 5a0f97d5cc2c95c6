"""Behind prefetchers, looks and second loaders, a state is right or is refused. With `track` it is right."""

import queue
import threading
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from itertools import count, islice

import pytest
from torch.utils.data import BatchSampler, DataLoader

from samplercheck.reference import ElasticSampler, IndexBatches, RandomSampler

ROWS, STEPS = range(22), 6  # in batches of 4
STOPS = (1, 3, STEPS - 1, STEPS, STEPS + 2)
NAMES_TRACK = r"sampler\.track\(loader\)"
WORKERS = {"none": {}, "one": {"num_workers": 1}, "kept": {"num_workers": 1, "persistent_workers": True}}


def flat(batches):
    return [int(row) for batch in batches for row in batch]


def order(*epochs):
    sampler, rows = ElasticSampler(ROWS, 1, 0), []
    for epoch in epochs:
        sampler.set_epoch(epoch)
        rows += sampler
    return rows


def built(state=None, **options):
    sampler = ElasticSampler(ROWS, 1, 0)
    if state:
        sampler.load_state_dict(sampler.state_dict() | state)
    return sampler, DataLoader(ROWS, 4, sampler=sampler, **options)


def in_thread(batches, most=3 * STEPS):
    """Return the batches once a thread has read as far ahead as it may."""
    ready, iterator = queue.SimpleQueue(), iter(batches)
    thread = threading.Thread(target=lambda: [ready.put(batch) for batch in islice(iterator, most)])
    thread.start()
    thread.join()
    ready.put(None)
    return iter(ready.get, None)


def lazy_thread(loader):
    yield from in_thread(loader)


def one_ahead(loader):
    held = deque()
    for batch in loader:
        held.append(batch)
        if len(held) > 1:
            yield held.popleft()
    yield from held


class Preloading:
    def __init__(self, loader):
        self.batches = iter(loader)
        self.held = next(self.batches, None)

    def __iter__(self):
        return self

    def __next__(self):
        batch, self.held = self.held, next(self.batches, None)
        if batch is None:
            raise StopIteration
        return batch


PREFETCHERS = [in_thread, lazy_thread, one_ahead, Preloading]


def train(feed, stop=None, state=None, after_step=lambda sampler, loader: None, **options):
    """Return the rows of two epochs, with a stop and a resume. `feed` makes what the loop iterates."""
    (sampler, loader), rows, steps = built(state, **options), [], count(1)
    for epoch in range(sampler.epoch, 2):
        sampler.set_epoch(epoch)
        for batch in feed(sampler, loader):
            rows += batch.tolist()
            after_step(sampler, loader)
            if next(steps) == stop:
                return rows + train(feed, None, sampler.state_dict(), after_step, **options)
    return rows


@pytest.mark.parametrize("workers", WORKERS)
@pytest.mark.parametrize("prefetch", PREFETCHERS)
def test_a_prefetcher_is_refused_and_track_counts_behind_it(prefetch, workers):
    for stop in STOPS if workers == "none" else (3,):
        with pytest.raises(ValueError, match=NAMES_TRACK):
            train(lambda _, loader: prefetch(loader), stop, **WORKERS[workers])
        tracked = train(lambda sampler, loader: sampler.track(prefetch(loader)), stop, **WORKERS[workers])
        assert tracked == order(0, 1), stop


@pytest.mark.parametrize("drop_last", [False, True])
@pytest.mark.parametrize("prefetch", PREFETCHERS)
def test_track_follows_a_prefetcher_that_runs_on_into_later_epochs(prefetch, drop_last):
    def epochs(sampler, loader):
        for epoch in range(sampler.epoch, 3):
            sampler.set_epoch(epoch)
            yield from loader

    state, rows = None, []
    for steps in (STEPS - 1, 1, STEPS + 1, None):
        sampler, loader = built(state, drop_last=drop_last)
        rows += flat(islice(sampler.track(prefetch(epochs(sampler, loader))), steps))
        state = sampler.state_dict()
    assert rows == [row for epoch in range(3) for row in order(epoch)[: 20 if drop_last else None]]


@pytest.mark.parametrize(
    "score",
    [
        lambda sampler, loader: list(DataLoader(ROWS, 16, sampler=sampler)),
        lambda sampler, loader: list(loader),
        lambda sampler, loader: list(sampler),
        lambda sampler, loader: next(iter(loader), None),
    ],
    ids=["second loader", "same loader", "bare sampler", "look"],
)
def test_a_second_pass_is_refused_and_track_ignores_it(score):
    with pytest.raises(ValueError, match=NAMES_TRACK):
        train(lambda _, loader: loader, 3, after_step=score)
    for stop in STOPS:
        assert train(lambda sampler, loader: sampler.track(loader), stop, after_step=score) == order(0, 1)


def test_a_second_loader_reads_all_of_a_resumed_epoch():
    sampler, loader = built({"position": 8})
    for _ in loader:
        assert flat(DataLoader(ROWS, 16, sampler=sampler)) == order(0)
    assert sampler.state_dict()["position"] == len(ROWS)


@pytest.mark.parametrize("is_tracked", [False, True])
@pytest.mark.parametrize("is_same", [False, True])
def test_scoring_after_the_loop_was_left_does_not_finish_its_epoch(is_same, is_tracked):
    sampler, loader = built()
    list(islice(sampler.track(loader) if is_tracked else loader, 2))
    list(loader if is_same else DataLoader(ROWS, 16, sampler=sampler))
    if is_tracked:
        assert sampler.state_dict()["position"] == 8
    else:
        with pytest.raises(ValueError, match=NAMES_TRACK):
            sampler.state_dict()


@pytest.mark.parametrize("workers", WORKERS)
@pytest.mark.parametrize("position", [4, 20], ids=["early", "one batch left"])
@pytest.mark.parametrize("look", ["dropped", "kept", "tracked", "whole"])
def test_a_look_does_not_use_up_a_loaded_position(look, position, workers):
    sampler, loader = built({"epoch": 1, "position": position}, **WORKERS[workers])
    looking = iter(sampler.track(loader) if look == "tracked" else loader)
    list(islice(looking, None if look == "whole" else 1))
    if look != "kept":
        del looking
    sampler.set_epoch(1)
    rows = []
    for batch in loader:
        rows += batch.tolist()
        assert sampler.state_dict()["position"] == position + len(rows)
    assert rows == order(1)[position:]
    assert sampler.state_dict()["position"] == len(ROWS)
    sampler.set_epoch(1)
    assert flat(loader) == order(1)


def test_one_step_is_not_taken_for_a_look_once_another_loader_has_scored():
    sampler, loader = built()
    next(iter(loader))
    list(DataLoader(ROWS, 16, sampler=sampler))
    with pytest.raises(ValueError, match=NAMES_TRACK):
        sampler.state_dict()


def test_a_look_after_the_epoch_is_not_taken_for_training():
    sampler, loader = built()
    list(loader)
    next(iter(loader))
    with pytest.raises(ValueError, match=NAMES_TRACK):
        sampler.state_dict()
    sampler.set_epoch(1)
    assert sampler.state_dict() == built({"epoch": 1})[0].state_dict()


def test_a_state_taken_inside_a_prefetcher_belongs_to_that_batch():
    sampler, loader = built()
    states = in_thread(sampler.state_dict()["position"] for _ in loader)
    assert list(states) == [4, 8, 12, 16, 20, 22]


def test_a_loop_that_runs_wholly_in_a_thread_needs_no_track():
    with ThreadPoolExecutor() as pool:
        assert pool.submit(train, lambda _, loader: loader, 3).result() == order(0, 1)


def test_track_inside_a_prefetch_thread_is_refused():
    with pytest.raises(ValueError, match=r"the thread .* may be holding some"):
        train(lambda sampler, loader: in_thread(sampler.track(loader)), 3)


def test_track_has_a_length_and_serves_every_epoch():
    sampler, loader = built()
    tracked = sampler.track(loader)
    assert tracked.sampler is sampler
    assert (len(tracked), flat(tracked), flat(tracked)) == (STEPS, order(0), order(0))


def test_track_is_told_the_size_of_batches_that_it_cannot_see():
    class Own(BatchSampler):
        def __iter__(self):
            yield from super().__iter__()

    sampler = ElasticSampler(ROWS, 2, 0)
    loader = DataLoader(ROWS, batch_sampler=Own(sampler, 4, False))
    list(islice(sampler.track(loader), 2))
    with pytest.raises(ValueError, match=r"track\(loader, batch_size="):
        sampler.state_dict()
    list(islice(sampler.track(loader, batch_size=4), 2))
    assert sampler.state_dict()["position"] == 16


def test_track_refuses_the_loader_of_another_sampler():
    with pytest.raises(ValueError, match="not drawn from this sampler"):
        list(built()[0].track(built()[1]))


@pytest.mark.parametrize("prefetch", PREFETCHERS)
def test_a_pass_of_a_chunk_sampler_is_refused_or_tracked_too(prefetch):
    plain, running, resumed = (iter(IndexBatches(RandomSampler(2, 2, 2, rng=0), len(ROWS))) for _ in range(3))
    next(prefetch(DataLoader(ROWS, batch_sampler=plain)))
    with pytest.raises(ValueError, match=NAMES_TRACK):
        plain.state_dict()
    seen = flat(islice(running.track(prefetch(DataLoader(ROWS, batch_sampler=running))), 3))
    resumed.load_state_dict(running.state_dict())
    assert sorted(seen + flat(resumed)) == list(ROWS)


@pytest.mark.parametrize("other_epoch", [False, True])
def test_a_running_pass_is_not_forgotten_for_one_that_was_only_made(other_epoch):
    sampler, loader = built()
    running = iter(loader)
    next(running), next(running)
    if other_epoch:
        sampler.set_epoch(9)
        list(loader)
        sampler.set_epoch(0)
    else:
        iter(DataLoader(ROWS, None, sampler=sampler))
    with pytest.raises(ValueError, match=NAMES_TRACK):
        sampler.state_dict()
