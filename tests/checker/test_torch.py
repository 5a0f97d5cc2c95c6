"""torch's own samplers are sound, and pass with no configuration."""

import pytest
from outcomes import failed, results

from samplercheck.invariants import run


@pytest.mark.parametrize(
    "name",
    ["SequentialSampler", "RandomSampler", "SubsetRandomSampler", "BatchSampler", "DistributedSampler"],
)
def test_no_false_alarm(name, seed, project):
    report = run(f"torch.utils.data:{name}", seed=seed)
    assert not failed(report), report
    assert all(results(report)[each].cases >= 15 for each in ("length", "coverage", "no-aliasing"))
