"""A behaviour that may be meant has a line of its own, which allows that and nothing more."""

import itertools
import random
import threading
from unittest.mock import Mock

import numpy as np
import pytest
import torch
from outcomes import failed, results
from scripts import run_script

from samplercheck.invariants import run
from samplercheck.invariants.runtime.memory import MEGABYTE, peak_bytes

pytestmark = pytest.mark.usefixtures("project")


class EmptyFirst:
    def __init__(self, n, batch_size):
        self.n, self.size = n, batch_size

    def __iter__(self):
        yield []
        yield from (list(range(self.n)[at : at + self.size]) for at in range(0, self.n, self.size))


class EmptyAndTooLarge(EmptyFirst):
    def __init__(self, n, batch_size):
        super().__init__(n, batch_size + 1)


class JoinsItsTail(EmptyFirst):
    def __iter__(self):
        return (part.tolist() for part in np.array_split(np.arange(self.n), max(1, self.n // self.size)))


class DrawsGoOn:
    def __init__(self, n, generator):
        self.n, self.generator, self.epoch = n, generator, 0

    def set_epoch(self, epoch):
        self.epoch = epoch

    def __iter__(self):
        return iter(torch.randperm(self.n, generator=self.generator).roll(self.epoch).tolist())


class EpochsAddUp(DrawsGoOn):
    def set_epoch(self, epoch):
        self.epoch += epoch


class KeepsItsStart:
    def __init__(self, n, seed, epoch=0, start=0):
        self.n, self.seed, self.epoch, self.start = n, seed, epoch, start

    def set_epoch(self, epoch):
        self.epoch = epoch

    def __iter__(self):
        return iter(random.Random(f"{self.seed} {self.epoch}").sample(range(self.n), self.n)[self.start :])


class StartsInEpochZero(KeepsItsStart):
    def __init__(self, n, seed, epoch=0, start=0):
        super().__init__(n, seed, 0 if start else epoch, start)


class Windows:
    def __init__(self, n):
        self.starts = list(range(0, n - 3, 2))

    def __iter__(self):
        return (list(range(start, start + 4)) for start in random.sample(self.starts, len(self.starts)))


class WindowsStopHalfWay(Windows):
    def __init__(self, n):
        self.starts = list(range(0, n // 2 - 3, 2))


class AWindowIsMissing(Windows):
    def __init__(self, n):
        self.starts = [start for start in range(0, n - 3, 2) if start != 4]


class AWindowComesTwice(Windows):
    def __init__(self, n):
        self.starts = [0, *range(0, n - 3, 2)] if n > 3 else []


@pytest.mark.parametrize(
    ("meant", "invariant", "line", "broken"),
    [
        (EmptyFirst, "well-formed", "empty_batches=True", [EmptyAndTooLarge]),
        (JoinsItsTail, "well-formed", "larger_batches=True", [EmptyAndTooLarge]),
        (DrawsGoOn, "epochs", "draws_go_on=True", [EpochsAddUp]),
        (KeepsItsStart, "resume", "caller_clears_start=True", [StartsInEpochZero]),
        (Windows, "coverage", "windows=True", [WindowsStopHalfWay, AWindowIsMissing, AWindowComesTwice]),
    ],
)
def test_the_line_that_is_shown_allows_that_behaviour_alone(meant, invariant, line, broken):
    assert results(run(meant, only=invariant))[invariant].faults[0].if_intended == line
    promise = eval(f"dict({line})")
    report = run(meant, only=[invariant, "lifecycle", "reachable"], **promise)
    assert (report.exit_status, results(report)[invariant].status) == (0, "passed"), report
    for twin in broken:
        result = results(run(twin, only=invariant, **promise))[invariant]
        assert result.status == "failed", twin
        assert run_script(result.reproducer).is_assertion, result.reproducer


class FollowsTheEpoch(KeepsItsStart):
    def __init__(self, n):
        super().__init__(n, 0)


class FollowsNothing(FollowsTheEpoch):
    def set_epoch(self, epoch):
        pass


class NeverShuffles:
    def __init__(self, n, shuffle=False):
        self.n = n

    def __iter__(self):
        return iter(range(self.n))


def test_a_switch_that_a_class_never_offers_has_a_line():
    line = results(run(NeverShuffles, only="switches"))["switches"].faults[0].if_intended
    assert line == 'params={"shuffle": [False]}'
    assert run(NeverShuffles, only="switches,coverage", params={"shuffle": [False]}).exit_status == 0


def test_a_class_whose_only_seed_is_the_epoch_gets_a_note():
    report = run(FollowsTheEpoch, only="seed-matters,epochs")
    assert report.counts == {"passed": 1, "skipped": 1} and "the epoch decides its order" in str(report)


def test_one_order_for_ever_is_offered_no_line():
    assert not results(run(FollowsNothing, only="seed-matters"))["seed-matters"].faults[0].if_intended


class Poisson:
    def __init__(self, n, sample_rate: float, seed, rank, world_size):
        self.rows, self.rate = np.arange(rank, n, world_size), sample_rate
        self.rng = np.random.default_rng([seed, rank])

    def __iter__(self):
        for _ in range(round(1 / self.rate)):
            yield self.rows[self.rng.random(len(self.rows)) < self.rate].tolist()


class PoissonSkipsEmptyBatches(Poisson):
    def __iter__(self):
        return filter(None, super().__iter__())


def test_a_poisson_batch_may_be_empty_and_leaving_it_out_hangs_ranks_at_a_real_rate():
    assert run(Poisson, only="well-formed,equal-steps").counts == {"passed": 2}
    result = results(run(PoissonSkipsEmptyBatches, only="equal-steps"))["equal-steps"]
    assert (result.severity, result.ordinary_case["sample_rate"]) == ("fault", 0.01)


class SplitsByWorker:
    def __init__(self, sampler):
        self.sampler = sampler

    def __iter__(self):
        worker = torch.utils.data.get_worker_info()
        return itertools.islice(self.sampler, *(self.share(worker) if worker else [None]))

    def share(self, worker):
        return worker.id, None, worker.num_workers


class EveryWorkerStartsAtZero(SplitsByWorker):
    def share(self, worker):
        return 0, None, worker.num_workers


def test_a_sampler_that_asks_for_its_worker_runs_in_workers():
    assert run(SplitsByWorker, only="coverage,epochs").counts == {"passed": 1, "skipped": 1}
    assert results(run(EveryWorkerStartsAtZero, only="coverage"))["coverage"].case["num_workers"] == 2


class SeedsByWorker:
    """A map-style sampler, which a DataLoader keeps in the main process."""

    def __init__(self, n, seed):
        self.n, self.seed = n, seed

    def __iter__(self):
        worker = torch.utils.data.get_worker_info()
        return iter(random.Random(self.seed + (worker.id if worker else 0)).sample(range(self.n), self.n))


class RefusesWorkers(SeedsByWorker):
    def __iter__(self):
        assert torch.utils.data.get_worker_info() is None
        return super().__iter__()


@pytest.mark.parametrize("sampler", [SeedsByWorker, RefusesWorkers])
def test_a_sampler_that_only_asks_for_its_worker_is_no_stream(sampler):
    report = run(sampler, only="coverage")
    assert (report.counts, report.subjects[0].protocol) == ({"passed": 1}, "index")
    assert any("not run in workers" in note for note in report.subjects[0].inferred)


class Skips:
    def __init__(self, batch_sampler, skip_batches: int):
        self.batches, self.skip = batch_sampler, skip_batches

    def __iter__(self):
        return itertools.islice(self.batches, self.skip, None)

    def __len__(self):
        return len(self.batches) - self.skip


class SkipsFourByDefault(Skips):
    def __init__(self, batch_sampler, skip_batches=4):
        super().__init__(batch_sampler, skip_batches)


class SkipsTwiceAsMany(Skips):
    def __iter__(self):
        return itertools.islice(self.batches, 2 * self.skip, None)


def test_an_offset_is_tried_where_it_skips():
    assert run(Skips, SkipsFourByDefault, only="completes,length,coverage").counts == {"passed": 6}
    result = results(run(SkipsTwiceAsMany, only="length"))["length"]
    assert result.message.startswith("with skip_batches=2, len() is")
    assert run_script(result.reproducer).is_assertion, result.reproducer


def halved_unless(n, thorough):
    return range(n if thorough else n // 2)


def test_a_switch_with_no_annotation_is_turned_off_too():
    assert results(run(halved_unless, only="coverage"))["coverage"].case["thorough"] is False


def takes_a_helper(n, helper):
    return range(n - 1)


@pytest.mark.parametrize("helper", [Mock(), threading.Lock()], ids=["a mock", "a lock"])
def test_any_object_can_stand_under_params(helper):
    assert list(failed(run(takes_a_helper, params={"helper": [helper]}, only="completes,coverage"))) == [
        "coverage"
    ]


def test_tensors_count_to_the_byte_for_as_long_as_they_live():
    def one_mask_at_a_time():
        for _ in range(50):
            yield int(torch.ones(MEGABYTE, dtype=torch.bool)[0])

    def keeps_its_masks():
        yield [torch.ones(MEGABYTE, dtype=torch.bool) for _ in range(50)]

    assert round(peak_bytes(one_mask_at_a_time, 50) / MEGABYTE) == 1
    assert round(peak_bytes(keeps_its_masks, 1) / MEGABYTE) == 50


class KeepsATensorForEachLabel:
    def __init__(self, labels: torch.Tensor):
        self.masks = [labels == label for label in labels.unique()]

    def __iter__(self):
        return (row for mask in self.masks for row in mask.nonzero()[:, 0].tolist())


def test_the_script_of_a_finding_in_tensors_shows_it():
    result = results(run(KeepsATensorForEachLabel, only="memory-growth"))["memory-growth"]
    assert "peak_bytes" in result.reproducer
    assert run_script(result.reproducer).is_assertion, result.reproducer


ASKS_FOR_ITS_RANK = """
import torch.distributed as dist

def sharded(n):
    return range(dist.get_rank() if dist.is_initialized() else 0, n)
"""


def test_a_library_with_a_folder_named_torch_is_tried_on_ranks(project):
    project.write("toolkit/torch/samplers.py", ASKS_FOR_ITS_RANK)
    assert results(run("toolkit.torch.samplers:sharded", only="coverage"))["coverage"].case["world_size"] == 2


def at_most(n, num_samples):
    return range(min(n, num_samples))


def one_short(n, num_samples):
    return range(min(n, num_samples - 1))


def test_a_cap_at_the_number_of_rows_has_a_line_of_its_own():
    line = results(run(at_most, only="num-samples"))["num-samples"].faults[0].if_intended
    promise = eval(f"dict({line})")
    assert run(at_most, only="num-samples", **promise).counts == {"passed": 1}
    assert run(one_short, only="num-samples", **promise).counts == {"failed": 1}


class KeepsAFlag:
    def __init__(self, n, is_iterating=False):
        self.n, self.is_iterating = n, is_iterating

    def __len__(self):
        return self.n

    def __iter__(self):
        return iter([*range(self.n), *[self.n] * self.is_iterating])


class IsWrongEitherWay(KeepsAFlag):
    def __iter__(self):
        return iter([*range(self.n), *[self.n] * (self.is_iterating or self.n > 3)])


def test_a_switch_that_alone_causes_a_finding_may_be_left_at_its_default():
    (fault,) = results(run(KeepsAFlag, only="well-formed"))["well-formed"].faults
    assert fault.if_intended == 'params={"is_iterating": [False]}'
    assert not failed(run(KeepsAFlag, params={"is_iterating": [False]}))
    faults = results(run(IsWrongEitherWay, only="well-formed"))["well-formed"].faults
    assert {fault.if_intended for fault in faults} == {""}


class IgnoresItsSeed:
    def __init__(self, n, seed, is_sorted=True):
        self.rows = list(range(n)) if is_sorted else random.Random(0).sample(range(n), n)

    def __iter__(self):
        return iter(self.rows)


def test_no_switch_is_offered_that_would_only_have_the_invariant_skipped():
    (fault,) = results(run(IgnoresItsSeed, only="seed-matters"))["seed-matters"].faults
    assert not fault.if_intended
