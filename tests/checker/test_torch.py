"""torch's own samplers are sound, and pass with no configuration."""

import pytest
import torch.distributed as dist
from outcomes import failed, results

from samplercheck.invariants import CannotCheck, run


@pytest.mark.parametrize(
    "name",
    ["SequentialSampler", "RandomSampler", "SubsetRandomSampler", "BatchSampler", "DistributedSampler"],
)
def test_no_false_alarm(name, seed, project):
    report = run(f"torch.utils.data:{name}", seed=seed)
    assert not failed(report), report
    assert all(results(report)[each].cases >= 15 for each in ("length", "coverage", "no-aliasing"))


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
def test_a_sampler_that_needs_a_process_group_is_told_what_to_declare(sampler, project):
    with pytest.raises(CannotCheck, match="process_group=True"):
        run(sampler, only="coverage")
    assert results(run(sampler, only="coverage", process_group=True))["coverage"].status == "passed"
