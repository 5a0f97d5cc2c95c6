"""The gate on the reference. Seed 0, whole, runs on the installed wheel in tests/installed."""

import pytest
from outcomes import failed, results

from samplercheck.invariants import run
from samplercheck.invariants.subjects import bundled
from samplercheck.invariants.subjects.declaration import declared

SUBJECTS = {name: value for name, value in vars(bundled).items() if declared(value)}
pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("project")]


@pytest.mark.parametrize("name", SUBJECTS)
def test_it_is_strict_and_passes(name, seed):
    promises = SUBJECTS[name].promises
    assert (promises.strict, promises.known) == (True, {})
    if seed:
        assert not failed(run(SUBJECTS[name], seed=seed))


@pytest.mark.parametrize(
    ("name", "only"),
    [
        ("ClassSampler", ["weights-by-label"]),
        ("RandomSampler", ["workers"]),
        ("DistributedRandom", ["completes", "coverage", "equal-steps", "length", "workers"]),
        ("DistributedEvaluationSampler", ["completes", "coverage", "length"]),
    ],
)
def test_with_pandas_and_real_processes(name, only):
    report = run(SUBJECTS[name], only=only, processes=True)
    assert {each.status for each in results(report).values()} == {"passed"}, report
