from itertools import count

import numpy as np
import pytest

from samplercheck import reference
from samplercheck.invariants import CannotCheck, subject
from samplercheck.invariants.benchmarks import Workloads
from samplercheck.invariants.benchmarks.workload import Workload

MB = 1_000_000


@pytest.fixture(autouse=True)
def full_size(monkeypatch):
    monkeypatch.delenv("SAMPLERCHECK_BENCHMARK_SIZE", raising=False)


def suite(name="Suite", **settings):
    return type(name, (Workloads,), settings)


def set_up(*point, **settings):
    benchmark = suite(**settings)()
    benchmark.setup(*point)
    return benchmark


class Hoarder:
    def __init__(self, lengths):
        self.kept = bytearray(2 * MB)

    def __iter__(self):
        yield 0
        yield len(bytearray(3 * MB)) * 0


def test_memory_is_the_samplers_own_and_not_its_arguments():
    benchmark = set_up(200_000, subject=Hoarder)
    assert benchmark.track_peak_bytes() == pytest.approx(5 * MB, rel=0.01)
    assert benchmark.track_retained_bytes() == pytest.approx(2 * MB, rel=0.01)


def test_each_time_covers_its_own_stage(monkeypatch):
    clock = [0]
    monkeypatch.setattr("time.process_time", lambda: clock[0])

    class Slow:
        def __init__(self, n):
            clock[0] += 100

        def __iter__(self):
            for row in range(7):
                clock[0] += 1
                yield row

    benchmark = set_up(7, subject=Slow)
    assert benchmark.track_build_seconds() == 100
    assert benchmark.track_first_batch_seconds() == 1
    assert benchmark.track_pass_seconds() == 7


@pytest.mark.parametrize(
    ("sampler", "axes"),
    [
        (reference.RandomSampler, ["rows"]),
        (reference.FragmentedRandomSampler, ["rows", "ranges"]),
        (reference.ClassSampler, ["rows", "categories", "layout"]),
        (
            subject(reference.DistributedSampler, inner=reference.ClassSampler),
            ["rows", "categories", "layout"],
        ),
    ],
)
def test_roles_choose_the_axes(sampler, axes):
    assert suite(subject=sampler).param_names == axes


def test_small_sizes_are_asked_for_by_a_variable(monkeypatch):
    assert suite(subject=reference.ClassSampler).params[:2] == [[MB, 10 * MB], [10, 2_000, 100_000]]
    monkeypatch.setenv("SAMPLERCHECK_BENCHMARK_SIZE", "small")
    assert suite(subject=reference.ClassSampler).params[:2] == [[100_000], [10, 2_000]]
    monkeypatch.setenv("SAMPLERCHECK_BENCHMARK_SIZE", "smal")
    with pytest.raises(CannotCheck, match="did you mean 'small'"):
        suite(subject=reference.ClassSampler)


@pytest.mark.parametrize(("layout", "n_runs"), [("sorted", 20), ("runs", 400), ("scattered", 97_280)])
def test_layouts(layout, n_runs):
    labels = Workload(102_400, 20, layout).labels()
    assert np.bincount(labels).tolist() == [5120] * 20
    assert np.count_nonzero(np.diff(labels)) + 1 == pytest.approx(n_runs, rel=0.01)


def test_arguments_replace_the_usual_values():
    seen = set()

    def sampler(n, chunk_size, preload_nchunks, batch_size, world_size, rank):
        seen.add((n, chunk_size, preload_nchunks, batch_size, world_size, rank))
        return range(n)

    set_up(5000, subject=sampler, arguments={"chunk_size": 4})
    assert seen == {(5000, 4, 2048, 256, 8, 0)}


def test_an_endless_sampler_is_measured_for_one_epoch():
    endless = subject(lambda n: (bytearray(MB if row == n - 1 else 1) for row in count()), length="endless")
    assert set_up(1000, subject=endless).track_peak_bytes() == pytest.approx(MB, rel=0.01)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"row": [10]}, "did you mean 'rows'"),
        ({"layouts": ["scatered"]}, "did you mean 'scattered'"),
        ({"arguments": {"chunksize": 1}}, "did you mean 'chunk_size'"),
        ({"arguments": {"classes": [0]}}, "arguments fixes classes"),
        ({"rows": 1000}, "rows must be a list or tuple"),
        ({"rows": [1e6]}, "rows must hold positive integers"),
        ({"rows": [100]}, "100,000 categories do not fit in 100 rows"),
        ({"name": "_Hidden"}, "asv would not run _Hidden"),
    ],
)
def test_a_mistake_is_an_error_where_the_class_is_defined(settings, message):
    with pytest.raises(CannotCheck, match=message):
        suite(subject=reference.ClassSampler, **settings)


def test_a_class_without_a_subject_is_an_error():
    with pytest.raises(CannotCheck, match="subject = MySampler"):
        suite()


def test_only_assume_skips_a_workload():
    def refusing(n):
        raise NotImplementedError

    with pytest.raises(NotImplementedError, match="assume"):  # asv's signal to skip
        set_up(1000, subject=subject(refusing, assume=lambda case: case.n < 500))
    with pytest.raises(CannotCheck, match="refuses this workload"):
        set_up(1000, subject=refusing)


def test_an_empty_pass_is_not_a_fast_one():
    with pytest.raises(CannotCheck, match="yields nothing"):
        set_up(1000, subject=lambda n: iter(()))
