"""Data is found under any name, and a stage of a pipeline is given a stream."""

import itertools
import random

import pytest
from outcomes import results
from torch.utils.data import IterableDataset, get_worker_info

from samplercheck.invariants import CannotCheck, run

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("project")]


class Stage(IterableDataset):
    def __init__(self, upstream: IterableDataset):
        self.upstream = upstream

    def __iter__(self):
        yield from self.upstream


class Splitting(Stage):
    def __iter__(self):
        worker = get_worker_info()
        return itertools.islice(self.upstream, *((worker.id, None, worker.num_workers) if worker else [None]))


class Lossy(Stage):
    def __iter__(self):
        return itertools.islice(self.upstream, 1, None)


class Insisting(Stage):
    def __init__(self, data):
        if not isinstance(data, IterableDataset):
            raise TypeError("not a stream")
        self.upstream = data


class Unsplit(Stage):
    def __init__(self, zork):
        self.upstream = list(zork)


class Chained(Stage):
    def __init__(self, *datasets: IterableDataset):
        self.datasets = datasets

    def __iter__(self):
        return itertools.chain(*self.datasets)


def misannotated(data_source: str):
    return range(len(data_source))


@pytest.mark.parametrize("design", [Stage, Splitting, Lossy, Insisting, Unsplit, Chained, misannotated])
def test_only_a_stage_may_leave_the_split_by_worker_to_its_source(design):
    report = run(design, only="coverage", jobs=1)
    assert results(report)["coverage"].status == ("failed" if design in (Lossy, Unsplit) else "passed"), (
        report
    )
    assert ("StandInStream" in (results(report)["coverage"].reproducer or "")) == (design is Lossy)


def test_a_list_whose_rows_do_not_come_out_is_no_dataset():
    def counted(zork: list[int]):
        return range(sum(zork))

    with pytest.raises(CannotCheck, match="no role fills zork"):
        run(counted, only="coverage")


class Unbatched:
    def __init__(self, batch_sampler):
        self.rows = batch_sampler.sampler

    def __iter__(self):
        return iter(self.rows)


def test_a_wrapper_that_looks_into_its_batch_sampler_is_given_torchs():
    assert run(Unbatched, only="well-formed", jobs=1).counts == {"passed": 1}


def test_the_samplers_of_a_mixture_yield_batches_where_it_needs_them():
    def joined(datasets, samplers):
        return [[datasets[at][row] for row in batch] for at, each in enumerate(samplers) for batch in each]

    assert run(joined, only="completes", jobs=1).counts == {"passed": 1}


class Saving(Stage):
    def state_dict(self):
        return self.upstream.state_dict()

    def load_state_dict(self, state):
        self.upstream.load_state_dict(state)


def test_a_stage_is_not_blamed_for_what_the_stand_in_lacks():
    with pytest.raises(CannotCheck, match="asks more of its stream"):
        run(Saving, only="resume", jobs=1)


class SeededByWorkers(IterableDataset):
    def __init__(self, n, seed, shuffle=False):
        self.n, self.seed, self.shuffle = n, seed, shuffle

    def __iter__(self):
        worker = get_worker_info()
        rows = list(range(worker.id, self.n, worker.num_workers) if worker else range(self.n))
        if self.shuffle:
            random.Random(worker.seed if worker else self.seed).shuffle(rows)
        return iter(rows)


def test_one_order_in_every_epoch_is_found_where_only_workers_would_change_it():
    found = results(run(SeededByWorkers, only="epochs", jobs=1))["epochs"]
    assert (found.status, found.case["num_workers"]) == ("failed", 0)
