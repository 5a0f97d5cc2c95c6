"""torch's own samplers are sound, and pass with no configuration."""

from pathlib import Path

import pytest
import torch.distributed as dist
from outcomes import failed, results

from samplercheck.invariants import run

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    "name",
    ["SequentialSampler", "RandomSampler", "SubsetRandomSampler", "BatchSampler", "DistributedSampler"],
)
def test_no_false_alarm(name, seed, project):
    report = run(f"torch.utils.data:{name}", seed=seed)
    assert not failed(report), report
    assert all(results(report)[each].cases >= 8 for each in ("length", "coverage", "no-aliasing"))


def test_the_promises_of_the_example_hold(project):
    example = Path(__file__).parents[2] / "examples/torch_subjects.py"
    promised = {
        "RandomSampler": "distribution",
        "SubsetRandomSampler": "distribution",
        "DistributedSampler": "equal-steps",
    }
    for name, invariant in promised.items():
        assert run(f"{example}:{name}", only=invariant).counts == {"passed": 1}, name


def by_default_group(n):
    return range(n)[dist.get_rank() :: dist.get_world_size()]


class Guarded:
    def __init__(self, n):
        self.n = n

    def __iter__(self):
        if not dist.is_initialized():
            raise RuntimeError("torch.distributed must be initialized")
        return iter(by_default_group(self.n))


@pytest.mark.parametrize("sampler", [by_default_group, Guarded])
def test_a_process_group_is_inferred_as_if_it_were_declared(sampler, project):
    for promises in ({}, {"process_group": True}):
        report = run(sampler, only="coverage,equal-steps", **promises)
        assert report.counts == {"passed": 2}
        assert bool(report.subjects[0].inferred) == (not promises)


def overriding(n, rank=0, world_size=1):
    return by_default_group(n) if dist.is_initialized() else range(n)


def only_logging(n):
    print(dist.get_rank() if dist.is_initialized() else 0)
    return range(n)


@pytest.mark.parametrize(("sampler", "is_inferred"), [(overriding, True), (only_logging, False)])
def test_a_group_is_inferred_only_where_it_changes_the_rows(sampler, is_inferred, project):
    report = run(sampler, only="coverage")
    assert (report.counts, bool(report.subjects[0].inferred)) == ({"passed": 1}, is_inferred)


MEETS_THE_OTHERS = """
import time
import torch.distributed as dist

def rows(n):
    if dist.get_world_size() > 1 and dist.get_backend() == "fake":
        time.sleep(1000)
    return range(0, n, dist.get_world_size())
"""


def test_a_factory_that_waits_for_the_other_ranks_gets_real_ones(project):
    project.write("lib.py", MEETS_THE_OTHERS)
    report = run("lib.py:rows", only="coverage", timeout=2, assume=lambda case: case.world_size < 3)
    assert list(failed(report)) == ["coverage"], report
    assert results(report)["coverage"].case["world_size"] == 2


KEEPS_ITS_GROUP = """
import functools
import torch.distributed as dist

@functools.cache
def group():
    return dist.group.WORLD

def rows(n):
    if dist.get_world_size() > 1:
        assert dist.get_backend(group()) in ("gloo", "nccl")
        dist.barrier(group())
    return range(dist.get_rank(), n, dist.get_world_size())
"""


def test_code_that_keeps_its_group_and_knows_only_real_backends_gets_real_ranks(project):
    project.write("kept.py", KEEPS_ITS_GROUP)
    report = run("kept.py:rows", only="completes,coverage", jobs=1, assume=lambda case: case.world_size < 4)
    assert report.counts == {"passed": 2}, report
